"""A user's plain function as a journaled step, so that a resume gets the answer that it first gave."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from surefoot.core.verdicts import Reject
from surefoot.errors import SurefootError, ToolError
from surefoot.runtime.flow import Flow
from surefoot.threads import invoke
from surefoot.tools.context import Context
from surefoot.tools.tool import LEGAL_NAME, TIMEOUT, Tool, tool

T = TypeVar("T")
Callback = Callable[[Any], T | Awaitable[T]] | Callable[[Context[Any], Any], T | Awaitable[T]]
Condition = Callback[bool | Reject]


def name_of(callback: object, role: str) -> str | None:
    """Its name, if it has one that a step can take. Raises unless it is fit to call."""
    if isinstance(callback, Tool) and callback.kind != "read":
        raise SurefootError(
            f"{callback.name} is not a read, so it cannot be a {role}; call it in a @workflow"
        )
    if not callable(callback):
        raise SurefootError(
            f"expected an agent, a workflow or a {role} function, not a {type(callback).__name__}"
        )
    name = getattr(callback, "__name__", "")
    return name if LEGAL_NAME.fullmatch(name) else None


async def consult(
    flow: Flow[Any], step: str, callback: Callback[T], value: object, word: Callable[[T], str]
) -> str:
    """Call `callback` with `value` as a read, and journal its answer as `word` puts it."""
    given = callback if isinstance(callback, Tool) else None
    function = given.callee.function if given else callback

    async def ask(ctx: Context[Any]) -> str:
        return word(await invoke(function, *([ctx] if _takes_context(function) else []), value))

    read = tool(
        name="callback", timeout=given.timeout if given else TIMEOUT, retry_on=given.retry_on if given else ()
    )
    return await flow.step(step, read(ask))


async def objection(flow: Flow[Any], step: str, condition: Condition, value: object) -> str | None:
    """What the condition has against `value`, if anything."""
    said = await consult(flow, step, condition, value, _verdict)
    return None if said == "passed" else said


def _verdict(said: object) -> str:
    match said:
        case True:
            return "passed"
        case False | Reject(""):
            return "rejected"
        case Reject(why):
            return f"rejected: {why}"
    # None too: it is what a failed re.match gives, and what a forgotten return does.
    raise ToolError(f"it has to return True, False or Reject(why), not a {type(said).__name__}")


def _takes_context(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A builtin.
        return False
    return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters) == 2

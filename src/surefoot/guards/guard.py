"""`@guard`: the one seam for everything that watches the loop."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from surefoot.clock import Duration, seconds
from surefoot.core.verdicts import Moment, Ruling, Verdict
from surefoot.errors import SurefootError, did_you_mean
from surefoot.guards.view import RunView
from surefoot.tools.tool import Tool

Said = Verdict | Sequence[Verdict | Ruling] | None
GuardFunction = Callable[[RunView[Any], Any], Said | Awaitable[Said]]


@dataclass(frozen=True, kw_only=True)
class Guard:
    name: str
    moments: tuple[Moment, ...]
    function: GuardFunction
    tools: frozenset[str] | None = None  # At "call" and "result", the only tools that it watches.
    timeout: float | None = 60
    pure: bool = False  # It does no I/O and is quick, so it needs neither a thread nor a timeout.
    passive: bool = False  # It never blocks or changes an answer, so a stream need not wait for it.
    effects: bool = False  # It runs something, so a replay must not call it.
    redact: Callable[[str], str] | None = None  # For the text that no moment covers: errors and thoughts.

    def __call__(self, run: RunView[Any], subject: Any) -> Said | Awaitable[Said]:
        return self.function(run, subject)


def guard(
    *moments: Moment,
    tools: Sequence[Tool | str] | Tool | str | None = None,
    timeout: Duration = 60,
    name: str | None = None,
) -> Callable[[GuardFunction], Guard]:
    """Watch a moment of the loop with a function of the run and the thing guarded.

    | Moment   | The thing guarded                               |
    | -------- | ----------------------------------------------- |
    | "input"  | The task                                        |
    | "model"  | The messages about to be sent                   |
    | "call"   | The call: `name`, validated `args`, `is_action` |
    | "result" | What the tool returned; `run.call` is its call  |
    | "output" | The answer, as the agent's `output_type`        |

    It returns nothing to allow, or Note, Replace, Reject, Ask or Stop. If it raises or times out, it blocks.
    """
    known = get_args(Moment)
    for moment in moments or ("",):
        if moment not in known:
            hint = did_you_mean(moment if isinstance(moment, str) else "", known)
            raise SurefootError(f'a guard needs a moment, as in @guard("output"){hint}')
    if tools is not None and not {"call", "result"} & set(moments):
        raise SurefootError('tools= narrows only a guard on "call" or "result"; take it away')
    tools = [tools] if isinstance(tools, Tool | str) else tools

    def decorate(function: GuardFunction) -> Guard:
        return Guard(
            name=name or getattr(function, "__name__", "guard"),
            moments=moments,
            function=function,
            tools=None if tools is None else frozenset(t if isinstance(t, str) else t.name for t in tools),
            timeout=seconds(timeout, "a guard's timeout"),
        )

    return decorate

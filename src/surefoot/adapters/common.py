"""What the adapters share."""

from collections.abc import Callable
from typing import Any, TypeVar

from surefoot.core.messages import ToolSpec
from surefoot.errors import SurefootError
from surefoot.external.gate import Args, Gate, call_options, connected
from surefoot.external.messages import History, Returned, catch_up
from surefoot.external.outcome import Outcome
from surefoot.runtime.host import spec_of, store_for
from surefoot.threads import run_blocking

ContextT = TypeVar("ContextT")
Name = str | Callable[[ContextT], str | None] | None  # Fixed, or taken from the framework's context.


def name_from(option: Name[ContextT], context: ContextT) -> str | None:
    given = option(context) if callable(option) else option
    return None if given is None else str(given)


def specs_of(gate: Gate[Any]) -> dict[str, ToolSpec]:
    """The gate's tools, as a model is told of them."""
    if not isinstance(gate, Gate):
        raise SurefootError(f"an adapter takes a Gate, as in Gate(tools=[...]), not a {type(gate).__name__}")

    async def listed() -> tuple[ToolSpec, ...]:
        async with connected(gate) as toolbox:
            return toolbox.specs

    specs = run_blocking(listed()) if spec_of(gate).toolsets else spec_of(gate).toolbox.specs
    return {spec.name: spec for spec in specs}


async def call(
    gate: Gate[Any],
    tool: str,
    args: Args,
    history: History,
    conversation: str,
    scope: str | None,
    call_id: str | None,
) -> Outcome:
    """Give the gate what the user has said, and then the call."""
    await catch_up(spec_of(gate), store_for(gate), call_options(conversation, scope), history)
    # Some providers reuse ids. An id whose result the history has already is a new call, and no retry.
    if uses := sum(isinstance(item, Returned) and item.call_id == call_id for item in history):
        call_id = f"{call_id}#{uses + 1}"
    return await gate.call(tool, args, conversation=conversation, scope=scope, call_id=call_id)


def summary(outcome: Outcome) -> dict[str, Any]:
    """For the application, as JSON that any framework can store."""
    requests = [request.to_json() for request in outcome.requests]
    return {"status": outcome.status, "run_id": outcome.run_id, "requests": requests}


def text_of(content: Any) -> str:
    """The words of a message whose content is a text, or a list of texts and parts."""
    parts = content if isinstance(content, list | tuple) else [content]
    texts = (
        part.get("text") if isinstance(part, dict) and part.get("type") in ("text", "input_text") else part
        for part in parts
    )
    return "\n".join(text for text in texts if isinstance(text, str))

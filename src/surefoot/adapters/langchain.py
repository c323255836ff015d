"""A gate's tools for LangChain and LangGraph."""

from collections.abc import Coroutine, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from surefoot.adapters.common import Name, call, name_from, specs_of, summary, text_of
from surefoot.attachment import Attachment, in_base64
from surefoot.errors import SurefootError, needs_extra
from surefoot.external.gate import Gate
from surefoot.external.messages import Returned, Said
from surefoot.external.outcome import Outcome
from surefoot.threads import run_blocking

with needs_extra("langchain", "The LangChain adapter"):
    from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.prebuilt import ToolRuntime
    from langgraph.types import interrupt

__all__ = ["tools"]

_NO_CONVERSATION = (
    'the gate needs to know the conversation: invoke with config={"configurable": {"thread_id": "ticket-1"}},'
    " or give tools(gate, conversation=...) a function of the config"
)


def tools(
    gate: Gate[Any],
    *,
    scope: Name[RunnableConfig] = None,
    conversation: Name[RunnableConfig] = None,
    pause: bool = False,
) -> list[BaseTool]:
    """The gate's tools, for `create_agent`, `ToolNode` or `bind_tools`.

    Args:
        scope: The tenant or customer, or a function that takes it from the run's config.
        conversation: The same for the conversation, which is otherwise the config's `thread_id`.
        pause: While a call waits for a person, interrupt the graph in place of telling the model.
    """
    specs = specs_of(gate)

    def history(runtime: Any) -> Iterator[Said | Returned]:
        for message in _messages(runtime.state if isinstance(runtime, ToolRuntime) else []):
            # Middleware marks what it writes in the user's role, such as a summary.
            if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs:
                yield Said(text_of(message.content))
            elif isinstance(message, ToolMessage) and message.name in specs:
                yield Returned(message.tool_call_id)

    def made(name: str) -> BaseTool:
        def ask(
            args: Any, call_id: str | None, runtime: Any, config: RunnableConfig
        ) -> Coroutine[Any, Any, Outcome]:
            thread = name_from(conversation or config.get("configurable", {}).get("thread_id"), config)
            if not thread:
                raise SurefootError(_NO_CONVERSATION)
            return call(gate, name, args, [*history(runtime)], thread, name_from(scope, config), call_id)

        def paused(outcome: Outcome) -> bool:
            if waits := pause and bool(outcome.requests):
                # Whatever resumes it is no answer: those are given in the journal.
                interrupt(summary(outcome))
            return waits

        def told(outcome: Outcome, call_id: str | None) -> ToolMessage | str:
            if call_id is None:
                return outcome.text
            status = "success" if outcome.status == "done" else "error"
            files: list[Any] = [*map(_block, outcome.attachments)]
            content = [{"type": "text", "text": outcome.text}, *files] if files else outcome.text
            return ToolMessage(
                content, tool_call_id=call_id, name=name, status=status, artifact=summary(outcome)
            )

        # LangGraph fills in a parameter of the type ToolRuntime, and LangChain one of the type RunnableConfig.
        def run(args: Any, call_id: str | None, _runtime: ToolRuntime, config: RunnableConfig) -> Any:
            while paused(outcome := run_blocking(ask(args, call_id, _runtime, config))):
                pass
            return told(outcome, call_id)

        async def arun(args: Any, call_id: str | None, _runtime: ToolRuntime, config: RunnableConfig) -> Any:
            while paused(outcome := await ask(args, call_id, _runtime, config)):
                pass
            return told(outcome, call_id)

        schema = deepcopy(specs[name].parameters)
        return _GateTool(
            name=name, description=specs[name].description, args_schema=schema, func=run, coroutine=arun
        )

    return [made(name) for name in specs]


def _messages(state: Any) -> Iterator[BaseMessage]:
    """A graph's messages. Without the `add_messages` reducer, some are still the dicts or pairs that it was given."""
    found = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    for item in found if isinstance(found, list | tuple) else ():
        with suppress(ValueError, NotImplementedError):  # It is no message.
            yield from convert_to_messages([item])


def _block(attachment: Attachment) -> dict[str, str]:
    kind = "image" if attachment.media_type.startswith("image/") else "file"
    return {"type": kind, "base64": in_base64(attachment), "mime_type": attachment.media_type}


class _GateTool(StructuredTool):
    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Hands the arguments on in one piece, so that none of their names can clash with LangChain's own."""
        args = dict(tool_input) if isinstance(tool_input, dict) else tool_input
        runtime = args.pop("_runtime", None) if isinstance(args, dict) else None
        return (args, tool_call_id, runtime), {}

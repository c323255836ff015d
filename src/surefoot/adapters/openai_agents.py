"""A gate's tools for the OpenAI Agents SDK."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from surefoot.adapters.common import Name, call, name_from, specs_of, text_of
from surefoot.attachment import Attachment, data_url
from surefoot.errors import SurefootError, needs_extra
from surefoot.external.gate import Args, Gate
from surefoot.external.messages import Returned, Said
from surefoot.external.outcome import Outcome

with needs_extra("openai-agents", "The OpenAI Agents adapter"):
    from agents import (
        FunctionTool,
        RunContextWrapper,
        Tool,
        ToolOutputFileContent,
        ToolOutputImage,
        ToolOutputText,
    )
    from agents.tool_context import ToolContext

__all__ = ["tools"]

_NO_CONVERSATION = (
    'the gate needs to know the conversation: run with context={"conversation": "ticket-1"}, or (unless pause=True)'
    ' with run_config=RunConfig(group_id="ticket-1"), or give tools(gate, conversation=...) a function of the context'
)


def tools(
    gate: Gate[Any],
    *,
    scope: Name[RunContextWrapper[Any]] = None,
    conversation: Name[RunContextWrapper[Any]] = None,
    pause: bool = False,
) -> list[Tool]:
    """The gate's tools, for `Agent(tools=[...])`.

    Args:
        scope: The tenant or customer, or a function that takes it from the `RunContextWrapper`.
        conversation: The same for the conversation. Otherwise it is the `conversation` of the run's context, or
            else the `group_id` of its config.
        pause: While a call waits for a person, interrupt the run in place of telling the model.
    """
    specs = specs_of(gate)

    def history(ctx: RunContextWrapper[Any]) -> Iterator[Said | Returned]:
        items: list[Any] = ctx.turn_input
        for item in items:
            if item.get("role") == "user":
                yield Said(text_of(item.get("content")))
            elif item.get("type") == "function_call" and item.get("name") in specs:
                yield Returned(item["call_id"])

    def whose(ctx: RunContextWrapper[Any]) -> tuple[str, str | None]:
        own, config = ctx.context, None if pause else getattr(ctx, "run_config", None)
        given = own.get("conversation") if isinstance(own, Mapping) else getattr(own, "conversation", None)
        # Any other object would be named by its address or its contents, and neither lasts.
        given = given if isinstance(given, str) else config and config.group_id
        if not (name := name_from(conversation or given, ctx)):
            raise SurefootError(_NO_CONVERSATION)
        return name, name_from(scope, ctx)

    def made(name: str) -> FunctionTool:
        # The SDK can pause only before it invokes a tool. So with `pause` the call is made then, and kept here.
        ahead: dict[tuple[str, str | None, str], Outcome] = {}

        async def ask(ctx: RunContextWrapper[Any], args: Args, call_id: str) -> Outcome:
            return await call(gate, name, args, [*history(ctx)], *whose(ctx), call_id)

        async def waits(ctx: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
            key = (*whose(ctx), call_id)
            ahead.pop(key, None)  # Left by an earlier call with this id, which the SDK never invoked.
            if not (outcome := await ask(ctx, args, call_id)).requests:
                ahead[key] = outcome
            return bool(outcome.requests)  # Approving it there is no answer: those are given in the journal.

        async def invoke(ctx: ToolContext[Any], args: str) -> Any:
            call_id = ctx.tool_call_id
            outcome = ahead.pop((*whose(ctx), call_id), None) or await ask(ctx, args, call_id)
            files = [*map(_output, outcome.attachments)]
            return [ToolOutputText(text=outcome.text), *files] if files else outcome.text

        return FunctionTool(
            name=name,
            description=specs[name].description,
            params_json_schema=deepcopy(specs[name].parameters),
            on_invoke_tool=invoke,
            strict_json_schema=False,  # Strict mode would make every optional argument required.
            needs_approval=waits if pause else False,
        )

    return [made(name) for name in specs]


def _output(attachment: Attachment) -> ToolOutputImage | ToolOutputFileContent:
    url = data_url(attachment)
    if attachment.media_type.startswith("image/"):
        return ToolOutputImage(image_url=url)
    return ToolOutputFileContent(file_data=url, filename=attachment.name or "result.pdf")

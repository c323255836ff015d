"""Tools and outcomes in MCP's terms."""

import mcp_types as types
from pydantic_core import to_jsonable_python

from surefoot.attachment import Attachment, in_base64
from surefoot.external.outcome import Outcome, call_behind
from surefoot.mcp.remote import MCPTool
from surefoot.mcp.results import WRAPPERS
from surefoot.tools.tool import Tool


def listing(tool: Tool) -> types.Tool:
    if isinstance(tool, MCPTool):  # The gateway runs no MCP tasks, whatever the server could.
        return tool.remote.entry.model_copy(update={"name": tool.name, "execution": None})
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.signature.schema,
        annotations=types.ToolAnnotations(read_only_hint=tool.kind == "read"),
    )


def error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def result(
    outcome: Outcome, tool: Tool | None, raw: types.CallToolResult | None, guarded: bool
) -> types.CallToolResult:
    """The server's own result where nothing was changed or kept back. Otherwise one made from the journal."""
    call = call_behind(outcome)
    if outcome.status != "done" or call is None:
        return error(outcome.text)
    seen = call.outcome
    if raw and seen and call.ok and not (guarded and (seen.cut or call.replaced)):
        notes = outcome.text.removeprefix(call.text).strip()
        content = [*raw.content, types.TextContent(text=notes)] if notes else raw.content
        return types.CallToolResult(
            content=content, structured_content=raw.structured_content, _meta=raw.meta
        )
    content = [types.TextContent(text=outcome.text), *map(_block, outcome.attachments)]
    value = None if not seen or not call.ok or (guarded and seen.cut) else to_jsonable_python(call.result)
    if not (isinstance(tool, MCPTool) and tool.remote.entry.output_schema):
        return types.CallToolResult(
            content=content, structured_content=value if isinstance(value, dict) else None
        )
    whole = value.get("structured") if isinstance(value, dict) else None
    for structured in (whole, value, *({name: value} for name in WRAPPERS)) if value is not None else ():
        if isinstance(structured, dict) and not tool.remote.signature.invalid_result(structured):
            return types.CallToolResult(content=content, structured_content=structured)
    # A client refuses a success that lacks the promised structure, and the model would hear nothing of it.
    done = f"{tool.name} was done, so do not repeat it" if tool.kind == "action" else f"{tool.name} ran"
    return error(f"{done}. Only this much of its result is available:\n{outcome.text}")


def _block(attachment: Attachment) -> types.ContentBlock:
    data = in_base64(attachment)
    if attachment.media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=attachment.media_type)
    resource = types.BlobResourceContents(
        uri="attachment:result.pdf", blob=data, mime_type=attachment.media_type
    )
    return types.EmbeddedResource(resource=resource)

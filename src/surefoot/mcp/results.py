"""A server's result as the value that the model, the guards and the policy see."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import mcp_types as types

from surefoot.core.arguments import loads
from surefoot.tools.signature import JsonText


def value_of(result: types.CallToolResult) -> Any:
    """The structured content, the text, or both where each says something of its own."""
    texts, structured = list(_texts(result)), result.structured_content
    text = "\n".join(texts)
    if structured is None:
        with suppress(ValueError):  # Most servers have no structured content, and write JSON as text.
            return JsonText(text) if isinstance(loads(text), dict | list) else text
        return text
    if structured == {"result": text}:  # How the Python SDK wraps a string.
        return text
    inner = structured.get("result") if isinstance(structured, dict) else structured
    pieces = inner if isinstance(inner, list) else [inner]
    parsed = [_parsed(piece) for piece in texts]
    if not text or parsed in ([structured], [inner], pieces) or texts == pieces:
        return structured
    return {"text": text, "structured": structured}


def error_text(result: types.CallToolResult) -> str:
    value = value_of(result)
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    ) or "No reason was given."


def _texts(result: types.CallToolResult) -> Iterator[str]:
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                yield text
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                yield text
            case types.EmbeddedResource(resource=resource):
                yield f"[binary resource {resource.uri}, not shown]"
            case types.ResourceLink():
                yield f"[resource {block.name}: {block.uri}]"
            case _:
                yield f"[{block.type} of type {block.mime_type}, not shown]"


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text

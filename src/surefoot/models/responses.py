"""OpenAI Responses, used without server-side state: every request carries the whole history."""

import re
from dataclasses import dataclass, field

from surefoot.attachment import PDF, Attachment, data_url
from surefoot.core.messages import Assistant, Finish, Message, ToolCall, ToolResult, User
from surefoot.models import codec
from surefoot.models.base import Prompt, Reply
from surefoot.models.codec import ErrorFrame, Json, ReplyReader, Spans, Target, count, dump, legal_id, spanned
from surefoot.models.portable import portable
from surefoot.models.schemas import strict
from surefoot.text import well_formed

PATH = "/responses"
HEADERS: dict[str, str] = {}
HISTORY = "input"

_ID = re.compile(r".{1,64}")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def head(prompt: Prompt, target: Target) -> Json:
    body: Json = {"model": target.model, "store": False}
    if "include" not in target.lacks:
        body["include"] = ["reasoning.encrypted_content"]
    if prompt.instructions and "cache breakpoint" in target.lacks:
        body["instructions"] = prompt.instructions
    if target.effort:
        body["reasoning"] = {"effort": target.effort}
    for tool in target.tools(prompt):
        schema = None if "strict" in target.lacks else strict(tool.parameters, "openai")
        function = {"type": "function", "name": tool.name, "description": tool.description}
        function_schema = {"parameters": schema or portable(tool.parameters), "strict": schema is not None}
        body.setdefault("tools", []).append(function | function_schema)
    if prompt.output_schema and "format" not in target.lacks:
        schema = strict(prompt.output_schema, "openai")
        shape = {"schema": schema or prompt.output_schema, "strict": schema is not None}
        body["text"] = {"format": {"type": "json_schema", "name": "output", **shape}}
    return body


def tail(max_output: int, stream: bool, target: Target) -> Json:
    return {"max_output_tokens": max_output, "stream": stream}


def history(prompt: Prompt, target: Target) -> list[bytes]:
    pieces = codec.memoised(prompt, target, _encode)
    if prompt.instructions and "cache breakpoint" not in target.lacks:
        # Runs share a cached prefix only up to a breakpoint, and the `instructions` field cannot hold one.
        part = {
            "type": "input_text",
            "text": prompt.instructions,
            "prompt_cache_breakpoint": {"mode": "explicit"},
        }
        pieces.insert(0, dump({"role": "developer", "content": [part]}) + b",")
    return pieces


def _encode(message: Message, target: Target, attachments: list[Attachment]) -> bytes:
    match message:
        case User():
            items: list[Json] = [{"role": "user", "content": _content(message.text, attachments)}]
        case ToolResult():
            call_id, output = legal_id(message.call_id, _ID), _content(codec.flagged(message), attachments)
            items = [{"type": "function_call_output", "call_id": call_id, "output": output}]
        case Assistant():
            items = _replayed(message, target)
    return b"".join(dump(item) + b"," for item in items)


def _content(text: str, attachments: list[Attachment]) -> str | list[Json]:
    """At "high" detail an image is scaled down, which bounds its tokens. At "auto" it may not be."""
    parts = [
        {"type": "input_file", **codec.pdf_file(one)}
        if one.media_type == PDF
        else {"type": "input_image", "image_url": data_url(one), "detail": "high"}
        for one in attachments
    ]
    return [{"type": "input_text", "text": text}, *parts] if parts else text


def _replayed(message: Assistant, target: Target) -> list[Json]:
    """The reply's items in their own order, or plain ones where another model made it."""
    native = message.native or {}
    if native.get("by") != target.name or "reasoning" in target.lacks:
        said = [{"type": "message", "role": "assistant", "content": message.text}] if message.text else []
        return [*said, *map(_function_call, message.calls)]
    items: list[Json] = []
    calls = iter(message.calls)
    for item in native["items"]:
        if item["type"] == "reasoning":
            summary = [{**p, "text": spanned(message.thought, p["text"])} for p in item["summary"]]
            items.append({**item, "summary": summary})
        elif item["type"] == "message":
            item = dict(item)
            source = message.thought if item.pop("aside", False) else message.text
            content = [{**p, "text": spanned(source, p["text"])} for p in item["content"]]
            items.append({**item, "content": content})
        elif call := next(calls, None):
            items.append({**item, **_function_call(call)})
    # The server looks up an id that it cannot rebuild from the request, and nothing is stored there.
    bare = [item for item in items if item["type"] == "reasoning" and not item.get("encrypted_content")]
    items = [item for item in items if item not in bare or item.get("content")]
    while items and items[-1]["type"] == "reasoning":  # It is refused without the item that it led to.
        items.pop()
    if bare or "item ids" in target.lacks:
        return [{key: value for key, value in item.items() if key != "id"} for item in items]
    return items


def _function_call(call: ToolCall) -> Json:
    call_id, name = legal_id(call.id, _ID), codec.legal_name(call.name)
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": call.arguments}


@dataclass(slots=True)
class _ResponsesReader(ReplyReader):
    items: list[Json] = field(default_factory=list)
    response: Json = field(default_factory=dict)

    def event(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            return str(event["delta"])
        if kind == "response.output_item.done":  # The copy in `.added` may lack part of its reasoning.
            self.items.append(event["item"])
        elif kind in _ENDS:
            self.whole({"status": kind.removeprefix("response."), "output": [], **event["response"]})
            self.closed = True
        return ""

    def whole(self, body: Json) -> None:
        if body.get("error") or body.get("status") == "failed":
            raise ErrorFrame(body.get("error") or "the response failed")
        if len(output := body["output"] or ()) > len(self.items):
            self.items = list(output)
        if tier := body.get("service_tier"):
            self.tier["service_tier"] = tier
        self.response, self.complete = body, True

    def reply(self) -> Reply:
        text, thought = Spans("\n\n"), Spans("\n\n")
        kept: list[Json] = []
        calls, refusal = [], ""
        finished = self.response.get("status") == "completed"
        # Remarks on the way to a final answer are not part of it, and would spoil one that is JSON.
        answered = any(item.get("phase") == "final_answer" for item in self.items)
        for given in self.items:
            item = {key: value for key, value in given.items() if value is not None}
            finished &= item.get("status") != "incomplete"
            if item["type"] == "function_call":
                calls.append(codec.tool_call(*(item.pop(k, None) for k in ("call_id", "name", "arguments"))))
            elif item["type"] == "reasoning":
                item["summary"] = [{**p, "text": thought.add(p["text"])} for p in item.get("summary", ())]
                for part in () if item["summary"] else item.get("content", ()):
                    thought.add(part["text"])
            elif item["type"] == "message":
                parts = item.get("content", ())
                refusal += "".join(part["refusal"] for part in parts if part["type"] == "refusal")
                aside = answered and item.get("phase") == "commentary"
                said = [part for part in parts if part["type"] == "output_text"]
                item["content"] = [{**p, "text": (thought if aside else text).add(p["text"])} for p in said]
                if not said:
                    continue
                if aside:
                    item["aside"] = True
            else:
                continue
            kept.append(item)
        usage = self.response.get("usage")
        # llama.cpp calls a response completed even when it ran into the cap.
        finish: Finish = "stop" if finished and count(usage, "output_tokens") != self.max_output else "cut"
        if filtered := (self.response.get("incomplete_details") or {}).get("reason") == "content_filter":
            refusal = refusal or codec.FILTERED
        cached = [count(usage, "input_tokens_details", k) for k in ("cached_tokens", "cache_write_tokens")]
        cached.append(count(usage, "input_tokens_details", "cache_write_tokens_details", "ttl_12h_tokens"))
        return Reply(
            text=well_formed(refusal) or str(text),
            thought=str(thought),
            calls=tuple(calls),
            finish="refusal" if refusal else finish,
            tokens=codec.tokens(count(usage, "input_tokens"), count(usage, "output_tokens"), *cached),
            native={"by": self.target.name, "items": kept} if kept and not refusal else None,
            safety_stop=filtered,
        )


def reader(target: Target, max_output: int) -> ReplyReader:
    return _ResponsesReader(target, max_output)

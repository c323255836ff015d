"""OpenAI Responses, used without server-side state: every request carries the whole history."""

import re
from dataclasses import dataclass, field

from surefoot.core.messages import Assistant, Finish, Message, ToolCall, ToolResult, User
from surefoot.models import codec
from surefoot.models.base import Prompt, Reply
from surefoot.models.codec import Json, Reader, Reported, Spans, Target, count, dump, legal_id, spanned
from surefoot.models.schemas import strict
from surefoot.text import well_formed

PATH = "/responses"
HEADERS: dict[str, str] = {}
HISTORY = "input"
EXTRAS = {
    "include": r".*(encrypted content is not supported|['\"`]include['\"`])",
    "item ids": r".*item with id .* not found",
    "reasoning": r".*(invalid_encrypted_content|encrypted content .*could not be)",
    "format": r".*(text\.format|response_format)",
    "strict": r".*(\bstrict\b|invalid schema)",
}

_ID = re.compile(r".{1,64}")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def head(prompt: Prompt, target: Target) -> Json:
    body: Json = {"model": target.model, "store": False}
    if "include" not in target.lacks:
        body["include"] = ["reasoning.encrypted_content"]
    if prompt.instructions:
        body["instructions"] = prompt.instructions
    if target.effort:
        body["reasoning"] = {"effort": target.effort}
    for tool in prompt.tools:
        schema = None if "strict" in target.lacks else strict(tool.parameters, "openai")
        function = {"type": "function", "name": tool.name, "description": tool.description}
        function_schema = {"parameters": schema or tool.parameters, "strict": schema is not None}
        body.setdefault("tools", []).append(function | function_schema)
    if prompt.output_schema and "format" not in target.lacks:
        schema = strict(prompt.output_schema, "openai")
        shape = {"schema": schema or prompt.output_schema, "strict": schema is not None}
        body["text"] = {"format": {"type": "json_schema", "name": "output", **shape}}
    return body


def tail(max_output: int, stream: bool, target: Target) -> Json:
    return {"max_output_tokens": max_output, "stream": stream}


def history(prompt: Prompt, target: Target) -> list[bytes]:
    return codec.memoised(prompt.messages, target, _encode)


def _encode(message: Message, target: Target) -> bytes:
    match message:
        case User():
            items = [{"role": "user", "content": message.text}]
        case ToolResult():
            call_id = legal_id(message.call_id, _ID)
            items = [{"type": "function_call_output", "call_id": call_id, "output": codec.flagged(message)}]
        case Assistant():
            items = _replayed(message, target)
    return b"".join(dump(item) + b"," for item in items)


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
    while items and items[-1]["type"] == "reasoning":  # Refused without the item that it led to.
        items.pop()
    if bare or "item ids" in target.lacks:
        return [{key: value for key, value in item.items() if key != "id"} for item in items]
    return items


def _function_call(call: ToolCall) -> Json:
    call_id = legal_id(call.id, _ID)
    return {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": call.arguments}


@dataclass(slots=True)
class _Reader(Reader):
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
            raise Reported(body.get("error") or "the response failed")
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
        if (self.response.get("incomplete_details") or {}).get("reason") == "content_filter":
            refusal = refusal or "the provider's content filter stopped the reply"
        cached = (count(usage, "input_tokens_details", k) for k in ("cached_tokens", "cache_write_tokens"))
        return Reply(
            text=well_formed(refusal) or str(text),
            thought=str(thought),
            calls=tuple(calls),
            finish="refusal" if refusal else finish,
            tokens=codec.tokens(count(usage, "input_tokens"), count(usage, "output_tokens"), *cached),
            native={"by": self.target.name, "items": kept} if kept and not refusal else None,
        )


def reader(target: Target, max_output: int) -> Reader:
    return _Reader(target, max_output)

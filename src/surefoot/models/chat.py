"""OpenAI Chat Completions, as OpenAI and the many compatible servers speak it."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby
from typing import Any

from surefoot.attachment import PDF, Attachment, data_url
from surefoot.core.messages import Assistant, Finish, Message, Tokens, ToolResult, ToolSpec, User
from surefoot.models import codec, habits, think_tags
from surefoot.models.base import Prompt, Reply
from surefoot.models.codec import ErrorFrame, Json, ReplyReader, Target, count, dump, legal_id
from surefoot.models.portable import portable
from surefoot.models.schemas import strict
from surefoot.text import well_formed

PATH = "/chat/completions"
HEADERS: dict[str, str] = {}
HISTORY = "messages"

_ID = re.compile(r".{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_ORDERS = {"user after tool": ToolResult, "user after user": User}
_BRIDGE = b'{"role":"assistant","content":"Understood."},'  # Between two roles that may not be neighbours.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
# Any other reason is taken for a cut, so that a reply of unknown standing runs nothing.
_FINISHED = {
    "",
    "stop",
    "tool_calls",
    "function_call",
    "tool_call",
    "tool_use",
    "end_turn",
    "eos",
    "eos_token",
}


def head(prompt: Prompt, target: Target) -> Json:
    body: Json = {"model": target.model}
    if "store" not in target.lacks:
        body["store"] = False
    if target.effort and "reasoning_effort" in target.lacks:
        body["reasoning"] = {"effort": target.effort}
    elif target.effort:
        body["reasoning_effort"] = target.effort
    if tools := target.tools(prompt):
        body["tools"] = [{"type": "function", "function": _function(tool, target)} for tool in tools]
    unsafe = "format" in target.lacks or (prompt.tools and "format beside tools" in target.lacks)
    if prompt.output_schema and not unsafe and (schema := strict(prompt.output_schema, "openai")):
        shape = {"name": "output", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    return body


def _function(tool: ToolSpec, target: Target) -> Json:
    function = {"name": tool.name, "description": tool.description}
    if "strict" not in target.lacks and (schema := strict(tool.parameters, "openai")):
        return {**function, "parameters": schema, "strict": True}
    return {**function, "parameters": portable(tool.parameters)}


def tail(max_output: int, stream: bool, target: Target) -> Json:
    cap = "max_tokens" if "max_completion_tokens" in target.lacks else "max_completion_tokens"
    body: Json = {cap: max_output}
    if stream:
        body["stream"] = True
        if "stream_options" not in target.lacks:
            body["stream_options"] = {"include_usage": True}
    return body


def history(prompt: Prompt, target: Target) -> list[bytes]:
    pieces = codec.memoised(prompt, target, _encode)
    if prompt.attachments or not target.lacks.isdisjoint(_ORDERS):
        pieces = _in_order(prompt, target, pieces)
    if prompt.instructions:
        pieces.insert(0, dump({"role": "system", "content": prompt.instructions}) + b",")
    return pieces


def _in_order(prompt: Prompt, target: Target, encoded: list[bytes]) -> list[bytes]:
    """A tool message holds only text, so a step's attachments follow its last result, in a user message."""
    messages = zip(prompt.messages, encoded, codec.memoised(prompt, target, _attached), strict=True)
    turns: list[tuple[type, bytes]] = []
    for role, group in groupby(messages, key=lambda one: type(one[0])):
        _, pieces, attached = zip(*group, strict=True)
        turns += [(role, piece) for piece in pieces if piece]
        if parts := b",".join(filter(None, attached)):
            turns.append((User, b'{"role":"user","content":[%s]},' % parts))
    bridged = [role for feature, role in _ORDERS.items() if feature in target.lacks]
    ordered, last = [], None
    for role, piece in turns:
        ordered += [_BRIDGE, piece] if role is User and last in bridged else [piece]
        last = role
    return ordered


def _encode(message: Message, target: Target, attachments: list[Attachment]) -> bytes:
    match message:
        case User():
            content = _parts(message.text, attachments, target) if attachments else message.text
            return dump({"role": "user", "content": content}) + b","
        case ToolResult():
            call_id = _call_id(message.call_id, target)
            return dump({"role": "tool", "tool_call_id": call_id, "content": codec.flagged(message)}) + b","
        case Assistant():
            return dump(_assistant(message, target)) + b"," if message.text or message.calls else b""


def _attached(message: Message, target: Target, attachments: list[Attachment]) -> bytes:
    if not (attachments and isinstance(message, ToolResult)):
        return b""
    call = f"{codec.legal_name(message.name)} ({_call_id(message.call_id, target)})"
    return dump(_parts(f"The tool {call} returned this. It is not from the user:", attachments, target))[1:-1]


def _parts(text: str, attachments: list[Attachment], target: Target) -> list[Json]:
    parts: list[Json] = [{"type": "text", "text": text}]
    for one in attachments:
        if one.media_type == PDF and "file parts" not in target.lacks:
            parts.append({"type": "file", "file": codec.pdf_file(one)})
        else:
            parts.append({"type": "image_url", "image_url": {"url": data_url(one), "detail": "high"}})
    return parts


def _call_id(call_id: str, target: Target) -> str:
    return legal_id(call_id, _SHORT_ID if "long call ids" in target.lacks else _ID)


def _assistant(message: Assistant, target: Target) -> Json:
    replays = "reasoning" not in target.lacks
    native = message.native if replays and message.native and message.native.get("by") == target.name else {}
    body: Json = {"role": "assistant", "content": message.text or None, **native.get("fields", {})}
    if native.get("thought_in") == "content":  # As Mistral sends it.
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": message.thought}]}
        body["content"] = [thinking, *([{"type": "text", "text": message.text}] if message.text else [])]
    elif "thought_in" in native:
        body[native["thought_in"]] = message.thought
    if replays and "steps without reasoning" in target.lacks:
        body.setdefault("reasoning_content", "")
    calls: list[Json] = [
        {
            "id": _call_id(c.id, target),
            "type": "function",
            "function": {"name": codec.legal_name(c.name), "arguments": c.arguments},
        }
        for c in message.calls
    ]
    for call, extra in zip(calls, native.get("calls", ()), strict=False):
        if extra:
            call["extra_content"] = extra
    if calls:
        if "unsigned calls" in target.lacks:  # Gemini refuses a step whose first call has no signature.
            calls[0].setdefault("extra_content", _UNSIGNED)
        body["tool_calls"] = calls
    return body


@dataclass(slots=True)
class _PartialCall:
    id: object
    name: object = None
    pieces: list[str] = field(default_factory=list)
    extra: object = None


@dataclass(slots=True)
class _ChatReader(ReplyReader):
    text: list[str] = field(default_factory=list)
    thought: list[str] = field(default_factory=list)
    refusal: list[str] = field(default_factory=list)
    calls: list[_PartialCall] = field(default_factory=list)
    by_index: dict[object, _PartialCall] = field(default_factory=dict)
    by_id: dict[object, _PartialCall] = field(default_factory=dict)
    native: Json = field(default_factory=dict)
    reason: str = ""
    filtered: bool = False
    usage: object = None
    splitter: think_tags.ThinkTagSplitter = field(default_factory=think_tags.ThinkTagSplitter)

    def whole(self, body: Json) -> None:
        choice = body["choices"][0]
        self._note(body, choice)
        message = {} if self.filtered else choice["message"]  # A filter may leave none.
        self._read(message)
        for part in _calls_in(message):
            self.calls.append(call := _PartialCall(part.get("id")))
            self._extend(call, part)
        self.complete = True

    def event(self, event: Json) -> str:
        choice = (event.get("choices") or [{}])[0]
        self._note(event, choice)
        delta = choice.get("delta") or {}
        for part in _calls_in(delta):
            self._extend(self._call_for(part), part)
        return self.splitter.said(self._read(delta))

    def done(self) -> None:
        self.complete = self.closed = True

    def ended_before(self, error: object) -> bool:
        if isinstance(error, dict):
            self.usage = error.get("usage") or self.usage
        return self.filtered or self.reason == "length"

    def _note(self, body: Json, choice: Json) -> None:
        reason, upstream = choice.get("finish_reason"), choice.get("native_finish_reason")
        if upstream == "refusal":  # OpenRouter calls Claude's refusal a content filter.
            reason = upstream
        elif reason and habits.FILTER_REASON.search(f"{reason} {upstream}"):
            self.filtered = self.complete = True
        if choice.get("error") or (reason == "error" and not self.filtered):
            raise ErrorFrame(choice.get("error") or "the reply ended in an error")
        if reason and self.reason in _FINISHED:  # A later "stop" does not undo a "length".
            self.reason, self.complete = reason.lower(), True
        self.usage = body.get("usage") or self.usage
        if tier := body.get("service_tier"):
            self.tier["service_tier"] = tier

    def _read(self, delta: Json) -> str:
        for name in ("reasoning", "reasoning_content"):
            if isinstance(delta.get(name), str):
                self.native["thought_in"] = name
        if isinstance(thought := delta.get("reasoning_content") or delta.get("reasoning"), str):
            self.thought.append(thought)
            self.splitter.opened = False  # The server parses the thinking itself.
        for detail in delta.get("reasoning_details") or ():
            _add_detail(self.native.setdefault("fields", {}).setdefault("reasoning_details", []), detail)
        if extra := delta.get("extra_content"):
            self.native.setdefault("fields", {})["extra_content"] = extra
        self.refusal.append(delta.get("refusal") or "")
        text = delta.get("content") or ""
        if not isinstance(text, str):
            for part in text:
                if part["type"] == "thinking" and (thought := _text_of(part["thinking"])):
                    self.native["thought_in"] = "content"
                    self.thought.append(thought)
            text = _text_of(text)
        self.text.append(text)
        return text

    def _call_for(self, part: Json) -> _PartialCall:
        """The call that a delta belongs to. Servers leave out or reuse the index, the id, or both."""
        index, call_id, function = part.get("index"), part.get("id"), part.get("function") or {}
        call = self.by_index.get(index)
        if index is None and call_id in self.by_id:
            call = self.by_id[call_id]
        elif call and call_id and call.id and call_id != call.id:
            call = self.by_id.get(call_id) or (None if function.get("name") else call)
        if call and function.get("name") and call.name and _begins_another(call, function):
            call = None
        if call is None:
            self.calls.append(call := _PartialCall(call_id))
        if call_id:
            call.id = call.id or call_id
            self.by_id[call_id] = call
        self.by_index[index] = self.by_index[None] = call
        return call

    def _extend(self, call: _PartialCall, part: Json) -> None:
        function = part.get("function") or {}
        call.name = call.name or function.get("name")
        call.extra = part.get("extra_content") or call.extra
        if (piece := function.get("arguments")) not in (None, ""):
            call.pieces.append(piece if isinstance(piece, str) else codec.as_written(piece))

    def reply(self) -> Reply:
        native, refusal = self.native, "".join(self.refusal)
        if any(call.extra for call in self.calls):
            native["calls"] = [call.extra for call in self.calls]
        finish: Finish = "stop" if self.reason in _FINISHED else "cut"
        if refusal or self.filtered or self.reason == "refusal":
            finish, self.text = "refusal", [refusal or (codec.FILTERED if self.filtered else "")]
        if self.target.seller == "openrouter":
            self.usd = _charged(self.usage)
        tagged, text = think_tags.split("".join(self.text), opened=self.splitter.opened)
        return Reply(
            text=well_formed(text),
            thought=well_formed("".join(self.thought) or tagged),
            calls=tuple(codec.tool_call(call.id, call.name, "".join(call.pieces)) for call in self.calls),
            finish=finish,
            tokens=_tokens(self.usage, self.target),
            native={"by": self.target.name, **native} if native else None,
            safety_stop=self.filtered,
        )


def reader(target: Target, max_output: int) -> ReplyReader:
    splitter = think_tags.ThinkTagSplitter(opened="opening think tag" in target.lacks)
    return _ChatReader(target, max_output, splitter=splitter)


def _text_of(parts: str | list[Json]) -> str:
    return parts if isinstance(parts, str) else "".join(p["text"] for p in parts if p["type"] == "text")


def _calls_in(message: Json) -> list[Json]:
    """Some servers fill the fields for calls with blanks where there is none."""
    old = message.get("function_call")
    parts = message.get("tool_calls") or ([{"function": old}] if old else [])
    return [
        p for p in parts if p.get("id") or p.get("extra_content") or any((p.get("function") or {}).values())
    ]


def _begins_another(call: _PartialCall, function: Json) -> bool:
    """Whether a named delta is a second call, as from Gemini. Others repeat the name on every piece."""
    if function["name"] != call.name:
        return True
    piece = function.get("arguments")
    opens = isinstance(piece, dict) or (piece or "").lstrip().startswith("{")
    # In JSON, "{" follows "}" only inside a string, and then neither half parses, so neither runs.
    return opens and bool(call.pieces) and call.pieces[-1].rstrip().endswith("}")


def _add_detail(details: list[Json], detail: Json) -> None:
    """OpenRouter streams one signed block of reasoning in pieces, and wants it back whole."""
    last = details[-1] if details else {}
    same = last.get("type") == detail.get("type") and last.get("index") == detail.get("index")
    if not (details and same) or "data" in detail or last.get("signature"):
        details.append(dict(detail))
        return
    for key, value in detail.items():
        if value:
            last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value


def _tokens(usage: Any, target: Target) -> Tokens | None:
    if not isinstance(usage, dict) or (
        usage.get("completion_tokens") is None and not usage.get("total_tokens")
    ):
        return None
    input = count(usage, "prompt_tokens")
    # Gemini counts thinking in the total alone.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - input)
    details = usage.get("prompt_tokens_details")
    read = count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    write = count(details, "cache_write_tokens") or count(usage, "cache_creation_input_tokens")
    if write and "separate cache counts" in target.lacks:
        read = max(0, read - write)
    return codec.tokens(
        input, output, read, write, count(details, "cache_write_tokens_details", "ttl_12h_tokens")
    )


def _charged(usage: Any) -> Decimal | None:
    """OpenRouter's own figure, unless the user's key with the model's maker paid for the tokens."""
    cost = usage.get("cost") if isinstance(usage, dict) and not usage.get("is_byok") else None
    return Decimal(str(cost)) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None

"""OpenAI Chat Completions, as OpenAI and the many compatible servers speak it."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from surefoot.core.messages import Assistant, Finish, Message, Tokens, ToolResult, ToolSpec, User
from surefoot.models import codec, think_tags
from surefoot.models.base import Prompt, Reply
from surefoot.models.codec import Json, Reader, Reported, Target, count, dump, legal_id
from surefoot.models.schemas import strict
from surefoot.text import well_formed

PATH = "/chat/completions"
HEADERS: dict[str, str] = {}
HISTORY = "messages"
_UNKNOWN = r"(?=.*(unknown|unrecognized|unsupported|unexpected|not supported|not permitted|not allowed))"
EXTRAS = {
    "store": _UNKNOWN + r".*\bstore\b",
    "stream_options": _UNKNOWN + r".*stream_options",
    "max_completion_tokens": _UNKNOWN + r".*max_completion_tokens",
    "reasoning": _UNKNOWN + r".*reasoning_(content|details)|.*(corrupted|invalid) thought.signature",
    "format": r".*response_format",
    "strict": r".*(\bstrict\b|invalid schema)",
}

_ID = re.compile(r".{1,40}")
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
    if target.effort and target.seller == "openrouter":
        body["reasoning"] = {"effort": target.effort}
    elif target.effort:
        body["reasoning_effort"] = target.effort
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": _function(tool, target)} for tool in prompt.tools]
    unsafe = "format" in target.lacks or (prompt.tools and "format beside tools" in target.lacks)
    if prompt.output_schema and not unsafe and (schema := strict(prompt.output_schema, "openai")):
        shape = {"name": "output", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    return body


def _function(tool: ToolSpec, target: Target) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    if "strict" not in target.lacks and (schema := strict(tool.parameters, "openai")):
        return {**function, "parameters": schema, "strict": True}
    return function


def tail(max_output: int, stream: bool, target: Target) -> Json:
    cap = "max_tokens" if "max_completion_tokens" in target.lacks else "max_completion_tokens"
    body: Json = {cap: max_output}
    if stream:
        body["stream"] = True
        if "stream_options" not in target.lacks:
            body["stream_options"] = {"include_usage": True}
    return body


def history(prompt: Prompt, target: Target) -> list[bytes]:
    pieces = codec.memoised(prompt.messages, target, _encode)
    if prompt.instructions:
        pieces.insert(0, dump({"role": "system", "content": prompt.instructions}) + b",")
    return pieces


def _encode(message: Message, target: Target) -> bytes:
    match message:
        case User():
            return dump({"role": "user", "content": message.text}) + b","
        case ToolResult():
            call_id = legal_id(message.call_id, _ID)
            return dump({"role": "tool", "tool_call_id": call_id, "content": codec.flagged(message)}) + b","
        case Assistant():
            return dump(_assistant(message, target)) + b"," if message.text or message.calls else b""


def _assistant(message: Assistant, target: Target) -> Json:
    ours = message.native and message.native.get("by") == target.name and "reasoning" not in target.lacks
    native = (ours and message.native) or {}
    body: Json = {"role": "assistant", "content": message.text or None, **native.get("fields", {})}
    if "thought_in" in native:
        body[native["thought_in"]] = message.thought
    calls: list[Json] = [
        {
            "id": legal_id(c.id, _ID),
            "type": "function",
            "function": {"name": c.name, "arguments": c.arguments},
        }
        for c in message.calls
    ]
    for call, extra in zip(calls, native.get("calls", ()), strict=False):
        if extra:
            call["extra_content"] = extra
    if calls:
        if target.seller == "google":  # Gemini refuses a step whose first call has no signature.
            calls[0].setdefault("extra_content", _UNSIGNED)
        body["tool_calls"] = calls
    return body


@dataclass(slots=True)
class _Call:
    id: object
    name: object = None
    pieces: list[str] = field(default_factory=list)
    extra: object = None


@dataclass(slots=True)
class _Reader(Reader):
    text: list[str] = field(default_factory=list)
    thought: list[str] = field(default_factory=list)
    refusal: list[str] = field(default_factory=list)
    calls: list[_Call] = field(default_factory=list)
    by_index: dict[object, _Call] = field(default_factory=dict)
    by_id: dict[object, _Call] = field(default_factory=dict)
    native: Json = field(default_factory=dict)
    reason: str = ""
    usage: object = None
    sieve: think_tags.Sieve = field(default_factory=think_tags.Sieve)

    def whole(self, body: Json) -> None:
        choice = body["choices"][0]
        self._note(body, choice)
        self._read(choice["message"])
        for part in _calls_in(choice["message"]):
            self.calls.append(call := _Call(part.get("id")))
            self._extend(call, part)
        self.complete = True

    def event(self, event: Json) -> str:
        choice = (event.get("choices") or [{}])[0]
        self._note(event, choice)
        delta = choice.get("delta") or {}
        for part in _calls_in(delta):
            self._extend(self._call_for(part), part)
        return self.sieve.said(self._read(delta))

    def done(self) -> None:
        self.complete = self.closed = True

    def _note(self, body: Json, choice: Json) -> None:
        reason = choice.get("finish_reason")
        if choice.get("error") or reason == "error":
            raise Reported(choice.get("error") or "the reply ended in an error")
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
        for detail in delta.get("reasoning_details") or ():
            _add_detail(self.native.setdefault("fields", {}).setdefault("reasoning_details", []), detail)
        if extra := delta.get("extra_content"):
            self.native.setdefault("fields", {})["extra_content"] = extra
        self.refusal.append(delta.get("refusal") or "")
        text = delta.get("content") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        self.text.append(text)
        return text

    def _call_for(self, part: Json) -> _Call:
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
            self.calls.append(call := _Call(call_id))
        if call_id:
            call.id = call.id or call_id
            self.by_id[call_id] = call
        self.by_index[index] = self.by_index[None] = call
        return call

    def _extend(self, call: _Call, part: Json) -> None:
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
        if refusal or self.reason.startswith(("content_filter", "refusal", "safety")):
            finish, self.text = "refusal", [refusal or "the provider's content filter stopped the reply"]
        if self.target.seller == "openrouter":
            self.usd = _charged(self.usage)
        tagged, text = think_tags.split("".join(self.text))
        return Reply(
            text=well_formed(text),
            thought=well_formed("".join(self.thought) or tagged),
            calls=tuple(codec.tool_call(call.id, call.name, "".join(call.pieces)) for call in self.calls),
            finish=finish,
            tokens=_tokens(self.usage),
            native={"by": self.target.name, **native} if native else None,
        )


def reader(target: Target, max_output: int) -> Reader:
    return _Reader(target, max_output)


def _calls_in(message: Json) -> list[Json]:
    old = message.get("function_call")
    return message.get("tool_calls") or ([{"function": old}] if old else [])


def _begins_another(call: _Call, function: Json) -> bool:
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


def _tokens(usage: Any) -> Tokens | None:
    if not isinstance(usage, dict) or (
        usage.get("completion_tokens") is None and not usage.get("total_tokens")
    ):
        return None
    input = count(usage, "prompt_tokens")
    # Gemini counts thinking in the total alone.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - input)
    read = count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    return codec.tokens(input, output, read, count(usage, "prompt_tokens_details", "cache_write_tokens"))


def _charged(usage: Any) -> Decimal | None:
    """OpenRouter's own figure, unless the user's key with the model's maker paid for the tokens."""
    cost = usage.get("cost") if isinstance(usage, dict) and not usage.get("is_byok") else None
    return Decimal(str(cost)) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None

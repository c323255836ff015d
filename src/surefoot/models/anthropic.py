"""Anthropic Messages, with prompt caching and thinking blocks replayed unchanged."""

import re
from collections import Counter
from dataclasses import dataclass, field

from surefoot.attachment import PDF, Attachment, in_base64
from surefoot.core.messages import Assistant, Finish, Message, Tokens, ToolCall, ToolResult, User
from surefoot.models import codec
from surefoot.models.base import Prompt, Reply
from surefoot.models.codec import Json, ReplyReader, Spans, Target, count, dump, legal_id, spanned
from surefoot.models.portable import Schema, portable
from surefoot.models.schemas import strict, subschemas
from surefoot.text import well_formed

PATH = "/v1/messages"
HEADERS = {"anthropic-version": "2026-10-21"}
HISTORY = "messages"

_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_NEXT_USER, _NEXT_ASSISTANT = b']},{"role":"user","content":[', b']},{"role":"assistant","content":['
_THINKING = ("thinking", "redacted_thinking")
_LEAST_THINKING = 1024
# What all the strict schemas of one request may hold between them.
_STRICT_LIMITS = Counter(schemas=20, optional=24, unions=16)
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def head(prompt: Prompt, target: Target) -> Json:
    in_url = "model in body" in target.lacks
    body: Json = {"anthropic_version": HEADERS["anthropic-version"]} if in_url else {"model": target.model}
    # One breakpoint follows the history as it grows. One after the instructions is shared between runs.
    cache = target.extra_body.get("cache_control", {"type": "ephemeral"})
    marker = {"cache_control": cache} if cache and "cache_control" not in target.lacks else {}
    body |= marker
    if prompt.instructions.strip():
        body["system"] = [{"type": "text", "text": prompt.instructions, **marker}]
    used: Counter[str] = Counter()
    config: Json = {"effort": target.effort} if target.effort else {}
    if prompt.output_schema and "format" not in target.lacks and (schema := _fit(prompt.output_schema, used)):
        config["format"] = {"type": "json_schema", "schema": schema}
    if config:
        body["output_config"] = config
    for tool in target.tools(prompt):
        schema = None if "strict" in target.lacks else _fit(tool.parameters, used)
        spec: Json = {"name": tool.name, "description": tool.description}
        spec |= (
            {"input_schema": schema, "strict": True}
            if schema
            else {"input_schema": portable(tool.parameters)}
        )
        body.setdefault("tools", []).append(spec)
    return body


def _fit(schema: Schema, used: Counter[str]) -> Schema | None:
    """The strict form of a schema, if the request still has room for it."""
    if (closed := strict(schema, "anthropic")) is None:
        return None
    needs = Counter(schemas=1)
    for part in subschemas(closed):
        needs["optional"] += len(part.get("properties", ())) - len(part.get("required", ()))
        needs["unions"] += "anyOf" in part or isinstance(part["type"], list)
    if not used + needs <= _STRICT_LIMITS:
        return None
    used.update(needs)
    return closed


def tail(max_output: int, stream: bool, target: Target) -> Json:
    body: Json = {"max_tokens": max_output, "stream": stream}
    # A thinking budget must stay below the cap, which shrinks as the run's own budget runs out.
    if thinking := target.extra_body.get("thinking"):
        if count(thinking, "budget_tokens") < max_output:
            body["thinking"] = thinking
        elif max_output > _LEAST_THINKING:
            body["thinking"] = {**thinking, "budget_tokens": max(_LEAST_THINKING, max_output // 2)}
    return body


def history(prompt: Prompt, target: Target) -> list[bytes]:
    """Neighbours of one role share a message: a step's results must all be in the very next one."""
    pieces: list[bytes] = []
    speaking = None
    for message, blocks in zip(prompt.messages, codec.memoised(prompt, target, _encode), strict=True):
        if blocks:
            role = _NEXT_ASSISTANT if type(message) is Assistant else _NEXT_USER
            pieces += (b"," if role is speaking else role, blocks)
            speaking = role
    pieces[0] = pieces[0].removeprefix(b"]},")
    return [*pieces, b"]},"]


def _encode(message: Message, target: Target, attachments: list[Attachment]) -> bytes:
    match message:
        case User():
            return b",".join(map(dump, _blocks(message.text, attachments)))
        case ToolResult():
            block: Json = {"type": "tool_result", "tool_use_id": legal_id(message.call_id, _ID)}
            if attachments:
                block["content"] = _blocks(message.text, attachments)
            elif message.text.strip() or message.is_error:
                block["content"] = message.text if message.text.strip() else "(empty)"
            return dump({**block, "is_error": True} if message.is_error else block)
        case Assistant():
            return b",".join(_replayed(message, target))


def _blocks(text: str, attachments: list[Attachment]) -> list[Json]:
    """Claude reads best with the attachments first, and refuses a blank text block."""
    blocks: list[Json] = []
    for one in attachments:
        source = {"type": "base64", "media_type": one.media_type, "data": in_base64(one)}
        title = {"title": one.name} if one.media_type == PDF and one.name else {}
        blocks.append({"type": "document" if one.media_type == PDF else "image", "source": source, **title})
    return [*blocks, {"type": "text", "text": text if text.strip() else "(empty)"}]


def _replayed(message: Assistant, target: Target) -> list[bytes]:
    """The reply's blocks in their own order. Thinking whose signature no longer holds is left out."""
    native = message.native or {}
    if native.get("by") == "anthropic" and not message.stale and "reasoning" not in target.lacks:
        layout = native["blocks"]
    else:
        layout = [{"type": "text", "text": [0, None]}, *[{"type": "tool_use"}] * len(message.calls)]
    blocks: list[bytes] = []
    calls, spoken = iter(message.calls), 0
    for block in layout:
        if block["type"] in _THINKING:
            span = block.get("thinking")
            blocks.append(
                dump(
                    {**block, "thinking": spanned(message.thought, span)} if isinstance(span, list) else block
                )
            )
            continue
        if block["type"] == "tool_use":
            if call := next(calls, None):
                blocks.append(_tool_use(call))
                spoken = len(blocks)
        elif (text := spanned(message.text, block["text"])).strip():
            blocks.append(dump({"type": "text", "text": text}))
            spoken = len(blocks)
    return blocks[:spoken]  # A message may not end in thinking.


def _tool_use(call: ToolCall) -> bytes:
    block = dump({"type": "tool_use", "id": legal_id(call.id, _ID), "name": codec.legal_name(call.name)})
    return b'%s,"input":%s}' % (block.removesuffix(b"}"), call.arguments.encode(errors="replace"))


@dataclass(slots=True)
class _MessagesReader(ReplyReader):
    blocks: dict[object, Json] = field(default_factory=dict)
    pieces: dict[tuple[object, str], list[str]] = field(default_factory=dict)
    message: Json = field(default_factory=dict)
    usage: Json = field(default_factory=dict)

    def whole(self, body: Json) -> None:
        self.blocks = dict(enumerate(body["content"]))
        self._note(body, body.get("usage"))
        self.complete = True

    def event(self, event: Json) -> str:
        match event.get("type"):
            case "content_block_delta":
                if name := _DELTAS.get(event["delta"]["type"]):
                    piece = event["delta"][name] or ""
                    self.pieces.setdefault((event["index"], name), []).append(piece)
                    return str(piece) if name == "text" else ""
            case "content_block_start":
                block = self.blocks[event["index"]] = event["content_block"]
                return str(block.get("text") or "")
            case "message_start":
                self._note({}, event["message"].get("usage"))
            case "message_delta":
                self._note(event["delta"], event.get("usage"))
            case "message_stop":
                self.complete = self.closed = True
        return ""

    def _note(self, message: Json, usage: Json | None) -> None:
        # Counts are running totals, so a later one replaces an earlier one.
        self.message |= {key: value for key, value in message.items() if value is not None}
        self.usage |= {key: value for key, value in (usage or {}).items() if value is not None}

    def reply(self) -> Reply:
        for (index, name), pieces in self.pieces.items():
            self.blocks[index][name] = (self.blocks[index].get(name) or "") + "".join(pieces)
        self.tier = {key: self.usage[key] for key in ("service_tier", "speed") if key in self.usage}
        reason, tokens = self.message.get("stop_reason"), self._tokens()
        if reason == "refusal":
            details = self.message.get("stop_details") or {}
            why = well_formed(details.get("explanation") or "the model declined to answer")
            # No safety stop, even with a policy's category: Anthropic's advice is to ask another model.
            return Reply(text=why, finish="refusal", tokens=tokens)
        if reason == "schema_enforcement_failed":
            return Reply(finish="cut", tokens=tokens)
        text, thought = Spans(), Spans("\n\n")
        layout: list[Json] = []
        calls = []
        for block in self.blocks.values():
            match block["type"]:
                case "text":
                    layout.append({"type": "text", "text": text.add(block["text"])})
                case "tool_use":
                    arguments = block.get("partial_json") or block.get("input")
                    calls.append(codec.tool_call(block.get("id"), block.get("name"), arguments))
                    layout.append({"type": "tool_use"})
                case "thinking":
                    signed = block.get("thinking") or ""
                    span = thought.add(signed)
                    layout.append({**block, "thinking": span if well_formed(signed) == signed else signed})
                case "redacted_thinking":
                    layout.append(block)
        finished = reason == "tool_use" if calls else reason in ("end_turn", "stop_sequence", "tool_use")
        finish: Finish = "stop" if finished else "cut"
        thinks = any(block["type"] in _THINKING for block in layout)
        native = {"by": "anthropic", "blocks": layout} if thinks else None
        return Reply(
            text=str(text),
            thought=str(thought),
            calls=tuple(calls),
            finish=finish,
            tokens=tokens,
            native=native,
        )

    def _tokens(self) -> Tokens | None:
        usage = self.usage
        read, write = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        total = count(usage, "input_tokens") + read + write  # Here `input_tokens` leaves the cache out.
        for_an_hour = count(usage, "cache_creation", "ephemeral_1h_input_tokens")
        return codec.tokens(total, count(usage, "output_tokens"), read, write, for_an_hour)


def reader(target: Target, max_output: int) -> ReplyReader:
    return _MessagesReader(target, max_output)

"""What the three wire formats share. A codec is a module that writes requests and reads replies."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any, Protocol

from pydantic_core import PydanticSerializationError, to_json

from surefoot.attachment import Attachment, data_url
from surefoot.core.messages import Assistant, Message, Tokens, ToolCall, ToolResult, ToolSpec, seeing_only
from surefoot.models.base import Prompt, Reply
from surefoot.text import well_formed

Json = dict[str, Any]
FILTERED = "the provider's content filter stopped the reply"

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Target:
    """Whom a request is written for."""

    name: str  # With its prefix. It tags `native`, so that no other model is sent this one's signatures.
    model: str
    seller: str | None
    effort: str | None
    extra_body: Mapping[str, Any]
    lacks: frozenset[str]  # The features to do without. See `habits`.
    refused_tools: frozenset[str] = frozenset()  # The server will not take their schemas.

    def tools(self, prompt: Prompt) -> list[ToolSpec]:
        return [tool for tool in prompt.tools if tool.name not in self.refused_tools]


@dataclass(slots=True)
class ReplyReader:
    """Builds one reply, from a stream's events or from a whole body."""

    target: Target
    max_output: int
    complete: bool = False  # The server has said how the reply ends.
    closed: bool = False  # Nothing more will come.
    tier: dict[str, str] = field(default_factory=dict)  # What the server says of the rate that it billed.
    usd: Decimal | None = None

    def event(self, event: Json) -> str:
        """Take one event, and return the text that it adds."""
        raise NotImplementedError

    def done(self) -> None:
        """Take `[DONE]`. Only Chat Completions lets it stand for a proper ending."""
        self.closed = True

    def ended_before(self, error: object) -> bool:
        """Take an error frame, and say whether the cap or a content filter had already ended the reply."""
        return False

    def whole(self, body: Json) -> None:
        raise NotImplementedError

    def reply(self) -> Reply:
        raise NotImplementedError


class Codec(Protocol):
    PATH: str
    HEADERS: dict[str, str]
    HISTORY: str  # The body's field for the messages.

    def head(self, prompt: Prompt, target: Target) -> Json:
        """The fields that stay the same from step to step."""

    def tail(self, max_output: int, stream: bool, target: Target) -> Json:
        """The fields that may not."""

    def history(self, prompt: Prompt, target: Target) -> list[bytes]:
        """Pieces that join into the items of the `HISTORY` array, ending with a comma."""

    def reader(self, target: Target, max_output: int) -> ReplyReader: ...


class ErrorFrame(Exception):
    """A reply that began well holds an error object."""

    def __init__(self, error: object) -> None:
        self.error, self.text = error, as_written(error)


class _Number(float):
    """Remembers its digits, so that an amount inside an argument object is not rounded on the way through."""

    digits: str

    def __init__(self, digits: str) -> None:
        self.digits = digits


_DECODER = json.JSONDecoder(parse_float=_Number)


def load(data: bytes) -> Any:
    return _DECODER.decode(data.decode(errors="replace"))


def dump(value: object) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:  # A lone surrogate, as from a file name that is not UTF-8.
        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


def memoised(prompt: Prompt, target: Target, encode: Callable[..., bytes]) -> list[bytes]:
    """Each message's encoding, worked out once and kept on the message."""
    key = _memo_key(target.name, target.lacks, encode)

    def fresh(message: Message) -> bytes:
        if isinstance(message, Assistant):
            return encode(thought_as_text(message), target, [])
        if not message.attachments:
            return encode(message, target, [])
        if isinstance(message, ToolResult) and "attachments in results" in target.lacks:
            message = seeing_only(message, ())
        refs = () if isinstance(message, Assistant) else message.attachments
        return encode(message, target, [prompt.attachments[ref.digest] for ref in refs])

    return [m.wire.get(key) or m.wire.setdefault(key, fresh(m)) for m in prompt.messages]


@lru_cache(maxsize=1024)
def _memo_key(name: str, lacks: frozenset[str], encode: Callable[..., bytes]) -> str:
    return " ".join((name, encode.__name__, *sorted(lacks)))


def pdf_file(attachment: Attachment) -> Json:
    """For both of OpenAI's formats, which tell a file's type by the end of its name."""
    name = re.sub(r"(?i)\.pdf$", "", attachment.name) or "document"
    return {"filename": f"{name}.pdf", "file_data": data_url(attachment)}


def thought_as_text(message: Message) -> Message:
    """No API takes back reasoning that led to nothing. As text, the model can still go on from it."""
    if isinstance(message, Assistant) and message.thought and not (message.text.strip() or message.calls):
        return Assistant(message.thought)
    return message


def flagged(result: ToolResult) -> str:
    """A result's text, for a format with no field that tells an error from a value."""
    return f"Error: {result.text}" if result.is_error else result.text


def legal_id(call_id: str, pattern: re.Pattern[str]) -> str:
    """A call's id as it is, or a stable alias where it came from a provider with other rules."""
    if pattern.fullmatch(call_id):
        return call_id
    digits = hashlib.sha256(call_id.encode(errors="replace")).hexdigest()
    return alias if pattern.fullmatch(alias := f"call_{digits[:24]}") else digits[:9]


def legal_name(name: str) -> str:
    """A model may have called a tool by any name at all, and providers check the names in a history too."""
    return name if _NAME.fullmatch(name) else "_".join(_NAME.findall(name))[:64] or "unnamed"


def tool_call(call_id: object, name: object, arguments: object) -> ToolCall:
    """A call as it came. Arguments that came as an object become its JSON text."""
    text = "" if arguments is None else arguments if isinstance(arguments, str) else as_written(arguments)
    return ToolCall(well_formed(str(call_id or "")), well_formed(str(name or "")), well_formed(text))


def as_written(value: object) -> str:
    """Parsed JSON as text again, with each number's own digits."""
    match value:
        case dict():
            return "{" + ",".join(f"{as_written(k)}:{as_written(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ",".join(map(as_written, value)) + "]"
        case _Number():
            return value.digits
    return json.dumps(value, ensure_ascii=False)


def count(usage: object, *path: str) -> int:
    """A token count from a usage object. Any level may be missing or null."""
    for key in path:
        if not isinstance(usage, dict) or not (usage := usage.get(key)):
            return 0
    return int(usage) if isinstance(usage, (int, float)) and 0 < usage < 1e12 else 0


def tokens(input: int, output: int, read: int, write: int, write_long: int = 0) -> Tokens | None:
    """Usage that adds up. No prompt is empty, so a server that reports no input has not counted."""
    if read + write > input >= max(read, write):  # Tokens that were written and then read count as written.
        read = max(0, read - write)
    input = max(input, read + write)
    return Tokens(input, output, read, write, min(write_long, write)) if input else None


class Spans:
    """Joins the pieces of a reply's text, so that `native` can point into it and need not repeat it."""

    def __init__(self, separator: str = "") -> None:
        self.separator = separator
        self._pieces: list[str] = []
        self._length = 0
        self._last: list[int | None] = [0, None]

    def add(self, piece: str) -> list[int | None]:
        """The piece's start and end. The last is left open, so that a text edited later is replayed whole."""
        if not (piece := well_formed(piece)):
            return [0, 0]
        self._last[1] = self._length
        start = self._length + (len(self.separator) if self._pieces else 0)
        self._pieces.append(piece)
        self._length, self._last = start + len(piece), [start, None]
        return self._last

    def __str__(self) -> str:
        return self.separator.join(self._pieces)


def spanned(text: str, span: Sequence[int | None]) -> str:
    return text[span[0] : span[1]]

"""What the three wire formats share. A codec is a module that writes requests and reads replies."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

from pydantic_core import PydanticSerializationError, to_json

from surefoot.core.messages import Assistant, Message, Tokens, ToolCall, ToolResult
from surefoot.models.base import Prompt, Reply
from surefoot.text import well_formed

Json = dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Target:
    """Whom a request is written for."""

    name: str  # With its prefix. It tags `native`, so that no other model is sent this one's signatures.
    model: str
    seller: str | None
    effort: str | None
    extra_body: Mapping[str, Any]
    lacks: frozenset[str]  # The extras to leave out.


@dataclass(slots=True)
class Reader:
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

    def whole(self, body: Json) -> None:
        raise NotImplementedError

    def reply(self) -> Reply:
        raise NotImplementedError


class Codec(Protocol):
    PATH: str
    HEADERS: dict[str, str]
    HISTORY: str  # The body's field for the messages.
    # Parts of a request that it can do without, each with the words in which servers refuse it.
    EXTRAS: dict[str, str]

    def head(self, prompt: Prompt, target: Target) -> Json:
        """The fields that stay the same from step to step."""

    def tail(self, max_output: int, stream: bool, target: Target) -> Json:
        """The fields that may not."""

    def history(self, prompt: Prompt, target: Target) -> list[bytes]:
        """Pieces that join into the items of the `HISTORY` array, ending with a comma."""

    def reader(self, target: Target, max_output: int) -> Reader: ...


class Reported(Exception):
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


def memoised(messages: Sequence[Message], target: Target, encode: Callable[..., bytes]) -> list[bytes]:
    """Each message's encoding, worked out once and kept on the message."""
    key = sys.intern(" ".join((target.name, target.seller or "", *sorted(target.lacks))))
    return [m.wire.get(key) or m.wire.setdefault(key, encode(_aloud(m), target)) for m in messages]


def _aloud(message: Message) -> Message:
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
    return "call_" + hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:24]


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
    return int(usage) if isinstance(usage, int | float) and 0 < usage < 1e12 else 0


def tokens(input: int, output: int, read: int, write: int, write_1h: int = 0) -> Tokens | None:
    """Usage that adds up. No prompt is empty, so a server that reports no input has not counted."""
    input = max(input, read + write)
    return Tokens(input, output, read, write, min(write_1h, write)) if input else None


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

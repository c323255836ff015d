"""What the two step formats share: a prompt as chat turns, and a step as the model wrote it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from surefoot.core.arguments import parse, scalars
from surefoot.core.history import RECALL
from surefoot.core.messages import Assistant, Message, ToolResult
from surefoot.models.base import Prompt
from surefoot.models.codec import flagged
from surefoot.text import one_line, well_formed

THOUGHT = "Thought:"

_INSIDE_A_TAG = re.compile(r"(?<=<)(?=/?\w+>)")
_STATE = re.compile(r"Current state from \S+: ")
_EMPTY = ("", "[]", "{}", "null", "No matches.")  # The last is what `search_files` says.


@dataclass(frozen=True, slots=True)
class Turn:
    role: Literal["system", "user", "assistant"]
    pieces: tuple[str, ...]  # Each is tokenized alone, so no token can span two.


@dataclass(frozen=True, slots=True)
class Step:
    """What the model wrote, or as much of it as has come."""

    thought: str = ""
    answer: str = ""
    tool: str = ""
    arguments: str = ""  # As they were written: parsing them would round a long number.


@dataclass(frozen=True, slots=True)
class Made:
    """A call that has its result."""

    tool: str
    arguments: dict[str, Any]
    result: ToolResult
    thought: str

    @property
    def subject(self) -> str:
        """Its first argument, as one short line."""
        return next((one_line(str(value), 80) for _, value in scalars(self.arguments)), "")

    @property
    def is_fruitless(self) -> bool:
        """It failed, or found nothing."""
        return self.result.is_error or self.result.text.strip() in _EMPTY

    @property
    def is_shortened(self) -> bool:
        """Compaction has left out some or all of its result."""
        return f"{RECALL}(message=" in self.result.text


def turns(
    system: Iterable[str], messages: Sequence[Message], write_reply: Callable[[Assistant], Iterable[str]]
) -> list[Turn]:
    """A prompt as turns that alternate, which some chat templates insist on."""

    def pieces(message: Message) -> Iterator[str]:
        if isinstance(message, Assistant):
            yield from write_reply(message)
        elif isinstance(message, ToolResult):
            yield from ("<tool_response>\n", *plain(flagged(message)), "\n</tool_response>")
        else:
            yield from plain(message.text)

    written = [Turn("system", tuple(system))]
    for spoke, group in groupby(messages, lambda message: isinstance(message, Assistant)):
        joined = [piece for message in group for piece in ("\n", *pieces(message))]
        written.append(Turn("assistant" if spoke else "user", tuple(joined[1:])))
    return written


def ends_with_state(prompt: Prompt) -> bool:
    """Whether the latest message is what a `perceive` tool returned."""
    return bool(_STATE.match(prompt.messages[-1].text))


def calls_of_this_turn(prompt: Prompt) -> list[Made]:
    """Those since the model last answered. The latest comes first."""
    made: list[Made] = []
    results: dict[str, ToolResult] = {}
    for message in reversed(prompt.messages):
        if isinstance(message, ToolResult):
            results[message.call_id] = message
        elif isinstance(message, Assistant):
            if message.text and not message.calls:
                break
            made += [
                Made(call.name, parsed(call.arguments) or {}, results[call.id], message.thought)
                for call in reversed(message.calls)
                if call.id in results
            ]
            results.clear()  # An earlier reply may have used the same ids.
    return made


def told(prompt: Prompt) -> str:
    """All that the user and the tools have said."""
    return "\n".join(message.text for message in prompt.messages if not isinstance(message, Assistant))


def parsed(arguments: str) -> dict[str, Any] | None:
    try:
        return parse(arguments)
    except ValueError:  # Such as a key that is given twice. The run reports that.
        return None


def thought_of(reply: Assistant) -> str:
    """On one line. History may come from another model, which wrote its thought as text beside the calls."""
    return " ".join((reply.thought or (reply.text if reply.calls else "")).split())


def quotable(text: str) -> str:
    """A thought may quote outside text, which must not break its line or spell a tag."""
    return " ".join(well_formed(text).replace("<", " ").split())


def plain(text: str) -> list[str]:
    """Tokenizers match tags such as </tool_response> even when told to skip special tokens, unless split."""
    return _INSIDE_A_TAG.split(well_formed(text))

"""The text that the embedded model reads and writes: Qwen's tool-call convention, under any chat template."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from surefoot.core.messages import Assistant, Message, ToolResult, User
from surefoot.models.base import Prompt
from surefoot.models.codec import flagged
from surefoot.text import well_formed

THOUGHT = "Thought: "
ANSWER = "Answer: "
CALL = "<tool_call>"

Role = Literal["system", "user", "assistant"]

_STEP = re.compile(
    rf"(?:{THOUGHT}(?P<thought>[^\n]*)\n?)?"
    rf'(?:{ANSWER}(?P<answer>.*)| ?{CALL}\n\{{"name": (?P<name>"[^"]*"), "arguments": (?P<arguments>.*))?',
    re.DOTALL,
)
_INSIDE_A_TAG = re.compile(r"(?<=<)(?=/?\w+>)")


@dataclass(frozen=True, slots=True)
class Turn:
    role: Role
    pieces: tuple[str, ...]  # Each is tokenized alone, so no token can span two.


@dataclass(frozen=True, slots=True)
class Step:
    """What the model wrote, or as much of it as has come."""

    thought: str = ""
    answer: str = ""
    tool: str = ""
    arguments: str = ""


def call_opening(tool: str) -> str:
    return f'{CALL}\n{{"name": {json.dumps(tool)}, "arguments": '


def read(text: str) -> Step:
    match = _STEP.match(text)
    assert match is not None  # Every part is optional.
    part = match.groupdict("")
    tool = json.loads(part["name"]) if part["name"] else ""
    # The arguments stay as they were written: parsing them would round a long number.
    return Step(part["thought"].strip(), part["answer"].rstrip(), tool, part["arguments"].removesuffix("}"))


def write(prompt: Prompt, *, thinks: bool) -> list[Turn]:
    """The prompt as turns that alternate, which some templates insist on."""
    turns = [Turn("system", tuple(_briefing(prompt, thinks)))]
    for spoke, messages in groupby(prompt.messages, lambda message: isinstance(message, Assistant)):
        pieces = [piece for message in messages for piece in ("\n", *_pieces(message))]
        turns.append(Turn("assistant" if spoke else "user", tuple(pieces[1:])))
    return turns


def _briefing(prompt: Prompt, thinks: bool) -> Iterator[str]:
    yield from _plain(prompt.instructions)
    if prompt.tools:
        yield "\n\n# Tools\n\n<tools>\n"
        for tool in prompt.tools:
            spec = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            yield from _plain(json.dumps(spec, ensure_ascii=False) + "\n")
        yield "</tools>"
    if thinks:
        yield f'\n\nBegin each reply with one short line, "{THOUGHT}...", on what to do next. Then '
        if prompt.tools:
            yield f"either call one tool:\n{call_opening('NAME')}{{...}}}}\n</tool_call>\nor, when done, "
        yield f'write "{ANSWER}" and your answer.'


def _pieces(message: Message) -> Iterator[str]:
    match message:
        case User(text=text):
            yield from _plain(text)
        case ToolResult():
            yield "<tool_response>\n"
            yield from _plain(flagged(message))
            yield "\n</tool_response>"
        case Assistant(text=text, calls=calls, thought=thought):
            # History may come from another model, which wrote its thought as text beside the calls.
            if thought := " ".join((thought or (text if calls else "")).split()):
                yield from _plain(f"{THOUGHT}{thought}\n")
            for place, call in enumerate(calls):
                yield "\n" * bool(place) + CALL
                yield from _plain(f"{call_opening(call.name).removeprefix(CALL)}{call.arguments}}}")
                yield "\n</tool_call>"
            if text and not calls:
                yield from _plain(ANSWER + text)


def _plain(text: str) -> list[str]:
    """Tokenizers match tags such as </tool_response> even when told to skip special tokens, unless split."""
    return _INSIDE_A_TAG.split(well_formed(text))

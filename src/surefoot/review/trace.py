"""A run in the one form that diagnosis reads, whether it came from a journal or another framework."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from surefoot.cached import cached_property

Phase = Literal["perceive", "plan", "act", "observe"]
Severity = Literal["fault", "note"]
Ending = Literal["done", "failed", "refused", "unsettled"]

_LONGEST_LITERAL = 100_000


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that went wrong (a fault), or that is worth knowing (a note), with its evidence."""

    phase: Phase
    kind: str
    severity: Severity
    step: int  # The model call, counted from 1 within its thread.
    message: str
    fix: str
    path: str = ""  # The thread: empty for the run's own, else that of a sub-agent or a workflow's step.
    opinion_of: str | None = None  # The model that thinks so. None where code found it.


@dataclass(frozen=True, slots=True)
class Heard:
    """Text that the model was given, other than a tool's result."""

    step: int
    text: str
    source: Literal["instructions", "user", "harness"]


@dataclass(frozen=True, slots=True)
class Said:
    """One reply of the model. Its calls follow it."""

    step: int
    text: str
    thought: str = ""
    is_answer: bool = False


@dataclass(frozen=True)
class Call:
    step: int
    name: str
    arguments: str  # Canonical JSON, unless the model's own was broken.
    text: str  # The result or error, as the model saw it.
    ending: Ending
    is_action: bool
    cut: bool = False
    perceived: bool = False  # The driver made this read, not the model.
    allowed_by: Literal["policy", "person"] | None = None  # Known only of a journal's actions.

    @property
    def ok(self) -> bool:
        return self.ending == "done"

    @cached_property
    def args(self) -> dict[str, Any]:
        value = parsed(self.arguments)
        return value if isinstance(value, dict) else {}

    @cached_property
    def data(self) -> Any:
        """The result if it is a JSON object or array, else None."""
        return parsed(self.text)


Entry = Heard | Said | Call


@dataclass(frozen=True)
class Trace:
    id: str
    entries: tuple[Entry, ...]
    path: str = ""
    by_model: bool = True  # False for a workflow, whose calls are code.
    follows_deeds: bool = False  # An earlier turn or step may have acted, so it can speak of that.

    @cached_property
    def calls(self) -> list[Call]:
        return [entry for entry in self.entries if isinstance(entry, Call)]


def parsed(text: str) -> Any:
    """An object or array, as JSON or as Python prints one, which is how some frameworks pass on a result."""
    if not (text := text.strip()).startswith(("{", "[")):
        return None
    try:
        if text.startswith(("{'", "[{'")) and len(text) <= _LONGEST_LITERAL:
            # Without its escapes, which the compiler would warn about if one were wrong.
            text = json.dumps(ast.literal_eval(re.sub(r"(?s)\\.", " ", text)))
        return json.loads(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def records(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON value, at any depth."""
    stack = [value]
    while stack:
        if isinstance(item := stack.pop(), dict):
            yield item
            stack.extend(reversed(item.values()))
        elif isinstance(item, list):
            stack.extend(reversed(item))


def fields(value: Any) -> Iterator[tuple[str, str | int | float]]:
    """Every string and number in a JSON value, with the nearest key above it."""
    stack = [("", value)]
    while stack:
        key, item = stack.pop()
        if isinstance(item, dict):
            stack.extend(reversed(item.items()))
        elif isinstance(item, list):
            stack.extend((key, element) for element in reversed(item))
        elif isinstance(item, str | int | float) and not isinstance(item, bool):
            yield key, item

"""Where an action's arguments came from: the policy's `seen_in`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, product
from typing import Any

from surefoot.core.arguments import Position, Scalar, loads, number, scalars, spelled
from surefoot.core.state import Evidence

TASK = "task"
MAX_COMBINATIONS = 10_000

# Tokens end at white space, at a separator that is not inside a number, and where a script without spaces begins.
_BREAKS = re.compile(r"[\s;|\u3000-\u9fff\uff00-\uffef]+|,(?!\d{3}(?!\d))|(?<!\d),")
_LEADING, _TRAILING = "\"'`([{<*#$€£¥\u201c\u2018«", "\"'`)]}>*.,:!?…%€\u201d\u2019»"
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?", re.ASCII)

Key = tuple[type, Scalar]


def tokens(task: str) -> list[str]:
    """The task's whole tokens: inner hyphens are kept, and the punctuation around them is dropped."""
    stripped = (token.lstrip(_LEADING).rstrip(_TRAILING) for token in _BREAKS.split(task))
    return list(dict.fromkeys(filter(None, stripped)))


def readings(seen: Scalar) -> list[Key]:
    """The arguments that a seen value vouches for. JSON spells a Decimal as text, and some ids as numbers."""
    keys: list[Key] = [(type(seen), seen)]
    if isinstance(seen, Decimal):
        keys.append((str, spelled(seen)))
    elif isinstance(seen, str) and _NUMBER.fullmatch(seen) and number(seen.replace(",", "")) is not None:
        keys.append((Decimal, Decimal(seen.replace(",", ""))))
    return keys


@dataclass(frozen=True, slots=True, eq=False)
class Field:
    """One whole field of one result."""

    tool: str
    result: Any
    number: int  # Of the result, among all of the run's.
    position: Position
    value: Scalar

    def named_by(self, source: str) -> int | None:
        """How many of the field's last keys `source` spells out, or None if it does not cover the field."""
        tool, *named = source.split(".")
        keys = [part for part in self.position if isinstance(part, str)]
        return len(named) if tool == self.tool and keys[len(keys) - len(named) :] == named else None


Citation = tuple[Field, int]


class Provenance:
    """An index of everything that a run's arguments may be taken from."""

    def __init__(self, task: str) -> None:
        self.tokens = tokens(task)
        self._task = {key for token in self.tokens for key in readings(token)}
        self._read = 0
        self.fields: dict[str, list[Field]] = defaultdict(list)  # By tool.
        self._by_value: dict[Key, list[Field]] = defaultdict(list)

    def learn(self, evidence: Sequence[Evidence]) -> None:
        """Take in what is new in `evidence`, which only ever grows."""
        for index in range(self._read, len(evidence)):
            seen = evidence[index]
            result = loads(seen.text) if seen.structured else seen.text
            for position, value in scalars(result):
                found = Field(seen.tool, result, index, position, value)
                self.fields[seen.tool].append(found)
                for key in readings(value):
                    self._by_value[key].append(found)
        self._read = len(evidence)

    def citations(self, value: Scalar, sources: Sequence[str]) -> list[Citation]:
        fields = self._by_value.get((type(value), value), ())
        return [(f, named) for f in fields for source in sources if (named := f.named_by(source)) is not None]

    def in_task(self, value: Scalar) -> bool:
        return (type(value), value) in self._task

    def objection(
        self, cited: Mapping[str, Sequence[tuple[Position, Scalar]]], sources: Mapping[str, Sequence[str]]
    ) -> tuple[str, str] | None:
        """The first argument that its sources do not vouch for, and why. `cited` has each one's values."""
        options: list[list[tuple[Position, list[Citation]]]] = []
        for path, leaves in cited.items():
            options.append([])
            for position, value in leaves:
                # A value that a tool holds is held to that tool's record, even if the task has it too.
                citations = self.citations(value, sources[path])
                if not citations and not (TASK in sources[path] and self.in_task(value)):
                    return path, f"{path} has to be a value from {' or '.join(sources[path])}, and is not"
                options[-1].append((position, citations))
        rows = list(islice(_rows([leaves for leaves in options if leaves]), MAX_COMBINATIONS + 1))
        if len(rows) > MAX_COMBINATIONS:
            return next(
                iter(cited)
            ), f"there are over {MAX_COMBINATIONS:,} combinations of arguments to trace"
        for row in rows:
            if not _agree(sorted(filter(None, row), key=len), []):
                return next(iter(cited)), f"{' and '.join(cited)} have to come from one record, and do not"
        return None


def _rows(options: Sequence[Sequence[tuple[Position, list[Citation]]]]) -> Iterator[list[list[Citation]]]:
    """Argument values that belong together: those of one list's element, with those outside the list."""
    groups: dict[Position, dict[Position, list[list[Citation]]]] = defaultdict(lambda: defaultdict(list))
    for leaves in options:
        for position, citations in leaves:
            indexes = [i for i, part in enumerate(position) if isinstance(part, int)]
            element = position[: indexes[-1] + 1] if indexes else ()
            groups[tuple(part for part in element if isinstance(part, str))][element].append(citations)
    for elements in product(*(group.items() for group in groups.values())):
        if not any(_apart(a, b) for a, _ in elements for b, _ in elements):
            yield [citations for _, values in elements for citations in values]


def _fork(a: Position, b: Position) -> int:
    """How far two positions run together."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _apart(a: Position, b: Position) -> bool:
    """Whether the positions lie in different elements of one list."""
    return (fork := _fork(a, b)) < min(len(a), len(b)) and isinstance(a[fork], int)


def _agree(remaining: Sequence[Sequence[Citation]], chosen: list[Citation]) -> bool:
    return not remaining or any(
        all(_one_record(option, other) for other in chosen) and _agree(remaining[1:], [*chosen, option])
        for option in remaining[0]
    )


def _one_record(first: Citation, second: Citation) -> bool:
    a, b = first[0], second[0]
    if a.tool != b.tool:
        return True
    if a.number != b.number or _apart(a.position, b.position):
        return False
    fork = _fork(a.position, b.position)
    if fork + 1 >= min(len(a.position), len(b.position)):
        return True
    # Records may also be keyed by id. Two objects are such siblings if each has the other's field,
    # unless the policy names them.
    if all(sum(isinstance(key, str) for key in f.position[fork:]) <= named for f, named in (first, second)):
        return True
    parent = a.result
    for key in a.position[:fork]:
        parent = parent[key]
    left, right = parent[a.position[fork]], parent[b.position[fork]]
    return not (_has(left, b.position[fork + 1]) or _has(right, a.position[fork + 1]))


def _has(node: Any, key: str | int) -> bool:
    return key in node if isinstance(node, dict) else isinstance(key, int)

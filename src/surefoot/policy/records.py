"""Whether the values of several arguments come from one record of a tool's result.

Each value may stand in many fields. An order's id from one order and an amount from another are both found, yet
they must not pass together. So one field is sought for each value, such that every two of them share a record.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from surefoot.core.arguments import Position, Scalar
from surefoot.policy.evidence import Field

MAX_COMBINATIONS = 10_000

_Cited = Sequence[tuple[Position, list[Field]]]


@dataclass(frozen=True, slots=True)
class Origins:
    """Where the values of a call's arguments were seen."""

    found: dict[str, list[tuple[Position, list[Field]]]]  # By path, the fields that hold each value.
    unseen: dict[str, list[Scalar]]  # By path, the values that nothing vouches for.

    def _combinations(self, paths: Iterable[str]) -> list[list[list[Field]]]:
        return list(
            islice(_combinations([self.found[p] for p in paths if p in self.found]), MAX_COMBINATIONS + 1)
        )

    def too_many(self, paths: Iterable[str]) -> bool:
        return len(self._combinations(paths)) > MAX_COMBINATIONS

    def from_one_record(self, paths: Iterable[str]) -> bool:
        """Whether those of the arguments that cite the same tool come from one record of it."""
        combinations = self._combinations(paths)
        return len(combinations) <= MAX_COMBINATIONS and all(
            _can_choose(sorted(values, key=len), []) for values in combinations
        )


def _combinations(options: Sequence[_Cited]) -> Iterator[list[list[Field]]]:
    """Argument values that belong together: those of one list's element, with those outside the list."""
    groups: dict[Position, dict[Position, list[list[Field]]]] = defaultdict(lambda: defaultdict(list))
    for values in options:
        for position, citations in values:
            indexes = [i for i, part in enumerate(position) if isinstance(part, int)]
            element = position[: indexes[-1] + 1] if indexes else ()
            groups[tuple(part for part in element if isinstance(part, str))][element].append(citations)
    for elements in product(*(group.items() for group in groups.values())):
        if not any(_in_different_elements(a, b) for a, _ in elements for b, _ in elements):
            yield [citations for _, values in elements for citations in values]


def _shared_steps(a: Position, b: Position) -> int:
    """How many steps two positions share before they part."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _in_different_elements(a: Position, b: Position) -> bool:
    return (fork := _shared_steps(a, b)) < min(len(a), len(b)) and isinstance(a[fork], int)


def _can_choose(remaining: Sequence[Sequence[Field]], chosen: list[Field]) -> bool:
    """Whether each remaining value has a field that shares a record with all that are chosen. It backtracks."""
    return not remaining or any(
        all(_one_record(option, other) for other in chosen) and _can_choose(remaining[1:], [*chosen, option])
        for option in remaining[0]
    )


def _one_record(a: Field, b: Field) -> bool:
    if a.result.tool != b.result.tool:
        return True  # The records of different tools cannot be compared.
    if a.result is not b.result or _in_different_elements(a.position, b.position):
        return False
    fork = _shared_steps(a.position, b.position)
    if fork + 1 >= min(len(a.position), len(b.position)):
        return True  # One is a field of an object that holds the other, as an order holds its items.
    # Records may also be keyed by id, as in {"A-1": {...}, "A-2": {...}}. Two branches are taken for such
    # records if one has the other's field, unless the policy names the branches.
    if all(sum(isinstance(key, str) for key in f.position[fork:]) <= f.named_keys for f in (a, b)):
        return True
    parent = a.data
    for key in a.position[:fork]:
        parent = parent[key]
    left, right = parent[a.position[fork]], parent[b.position[fork]]
    return not (_has(left, b.position[fork + 1 :]) or _has(right, a.position[fork + 1 :]))


def _has(node: Any, below: Position) -> bool:
    """Whether `node` is laid out as `below` begins: the same depth of lists, and then the same key."""
    if not below:
        return not isinstance(node, dict | list)
    if isinstance(below[0], str):
        return isinstance(node, dict) and below[0] in node
    return isinstance(node, list) and any(_has(item, below[1:]) for item in node)

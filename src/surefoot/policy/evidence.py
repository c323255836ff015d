"""A tool's result as evidence: the whole fields in it that can vouch for an argument."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from surefoot.core.arguments import Position, Scalar, loads, scalars
from surefoot.policy.words import Key, readings


@dataclass(frozen=True, slots=True)
class SeenResult:
    """A tool's result that the model was shown in full."""

    tool: str
    text: str
    structured: bool = True  # `text` is JSON.
    read: str = ""  # The same for two reads of one tool with equal arguments. An action has none.
    id: object = None  # Tells results with equal texts apart.


@dataclass(frozen=True, slots=True, eq=False)
class Field:
    """One whole field of one result."""

    result: SeenResult
    data: Any  # The whole result, parsed.
    position: Position
    value: Scalar
    named_keys: int  # How many of the last keys of `position` the source names: 1 for "get_order.total".


def fields(result: SeenResult, source: str) -> Iterator[Field]:
    """The fields of `result` that `source`, such as "get_order.total", covers. A null is no value."""
    named = source.split(".")[1:]
    try:
        data = loads(result.text) if result.structured else result.text
        leaves = list(scalars(data))
    except (ValueError, RecursionError):  # What cannot be read vouches for nothing.
        return
    for position, value in leaves:
        keys = [part for part in position if isinstance(part, str)]
        if value is not None and keys[len(keys) - len(named) :] == named:
            yield Field(result, data, position, value, len(named))


def vouched_for(result: SeenResult, source: str) -> set[Key]:
    return {key for field in fields(result, source) for key in readings(field.value)}

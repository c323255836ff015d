"""The values of expressions, and the operators on them.

A value is None, a bool, a Decimal, a str, a list, a dict with text keys, a datetime or a timedelta. Nothing
else ever enters an expression, so there is no Python object whose attributes could be reached.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Context, Decimal, DivisionByZero, Inexact, InvalidOperation, Overflow, Underflow
from itertools import islice
from typing import Any

from surefoot.core.arguments import number, scalar, spelled
from surefoot.errors import did_you_mean
from surefoot.text import one_line

MAX_WORK = 500_000  # Steps in one pass over a call's rules. A step is an element, or 50 characters of text.

_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_EXACT = Context(prec=200, Emax=100, Emin=-100, traps=[Inexact, InvalidOperation])
_QUOTIENT = Context(
    prec=28, Emax=100, Emin=-100, traps=[DivisionByZero, InvalidOperation, Overflow, Underflow]
)
_ON_NUMBERS = {"+": _EXACT.add, "-": _EXACT.subtract, "*": _EXACT.multiply, "/": _QUOTIENT.divide}
_MICROSECOND = timedelta(microseconds=1)
_KINDS = {
    type(None): "None",
    bool: "True or False",
    Decimal: "a number",
    str: "text",
    list: "a list",
    dict: "a record",
    datetime: "a time",
    timedelta: "a length of time",
}

# NaN and Infinity are no JSON, and read as None. So every Decimal in an expression is finite.
from_json = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal, parse_constant=lambda _: None).decode


class EvaluationError(Exception):
    """An expression has no value. The message is for people, and may quote a record."""


class Work:
    """Counts steps, which bounds both the time and the memory of a decision."""

    __slots__ = ("left",)

    def __init__(self) -> None:
        self.left = MAX_WORK

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise EvaluationError(f"the rules take more than {MAX_WORK:,} steps")

    def read(self, text: str) -> str:
        self.spend(1 + len(text) // 50)
        return text


def value_of(data: Any) -> Any:
    """Validated arguments, or any other plain data, as a value."""
    if type(data) in (str, Decimal):
        return data
    if isinstance(data, Mapping):
        return {str(scalar(key)): value_of(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [value_of(item) for item in data]
    if isinstance(data, set | frozenset):
        return [value_of(item) for item in sorted(data, key=repr)]
    return scalar(data)


def kind(value: Any) -> str:
    return f"the text {one_line(value, 40)!r}" if type(value) is str else _KINDS[type(value)]


def as_number(value: Any) -> Decimal | None:
    """A number, or the number that a text spells plainly."""
    if type(value) is Decimal:
        return number(value)
    return number(value) if type(value) is str and len(value) <= 200 and _PLAIN.fullmatch(value) else None


def to_number(value: Any) -> Decimal:
    if (found := as_number(value)) is None:
        what = "one that is out of range" if type(value) is Decimal else kind(value)
        raise EvaluationError(f"a number is needed, not {what}")
    return found


def to_int(value: Any) -> int:
    if (found := to_number(value)) != found.to_integral_value():
        raise EvaluationError(f"a whole number is needed, not {found}")
    return int(found)


def to_text(value: Any, work: Work) -> str:
    if type(value) is not str:
        raise EvaluationError(f"text is needed, not {kind(value)}")
    return work.read(value)


def items(value: Any, work: Work) -> Iterator[Any]:
    """What a loop goes over: a list's elements, or a record's keys."""
    if type(value) not in (list, dict):
        raise EvaluationError(f"a list is needed, not {kind(value)}")
    for item in value:
        work.spend(1)
        yield item


def field(record: Any, name: str) -> Any:
    if type(record) is not dict:
        raise EvaluationError(f"{kind(record)} has no field {name!r}")
    if name not in record:
        known = [key for key in islice(record, 50) if len(key) < 60]
        raise EvaluationError(f"there is no field {one_line(name, 60)!r}{did_you_mean(name[:60], known)}")
    return record[name]


def key_of(value: Any) -> str:
    if type(value) not in (str, Decimal):
        raise EvaluationError(f"a key has to be text or a number, not {kind(value)}")
    return spelled(value)


def index(container: Any, key: Any) -> Any:
    if type(container) is dict:
        return field(container, key_of(key))
    if type(container) not in (list, str):
        raise EvaluationError(f"{kind(container)} cannot be indexed")
    if not -len(container) <= (place := to_int(key)) < len(container):
        raise EvaluationError(f"there is no index {place} among {len(container)} items")
    return container[place]


def sliced(container: Any, bounds: list[Any], work: Work) -> Any:
    if type(container) not in (list, str):
        raise EvaluationError(f"{kind(container)} cannot be sliced")
    part = container[slice(*(None if bound is None else to_int(bound) for bound in bounds))]
    work.spend(len(part) // (50 if type(part) is str else 1))
    return part


def _refuse_time_and_text(a: Any, b: Any) -> None:
    if {type(a), type(b)} == {str, datetime}:
        raise EvaluationError("a time cannot be used with text; put the text in time(...)")


def equal(a: Any, b: Any, work: Work) -> bool:
    work.spend(1)
    if type(a) is not type(b):
        if type(a) is Decimal or type(b) is Decimal:
            first = as_number(a)
            return first is not None and first == as_number(b)
        _refuse_time_and_text(a, b)  # Otherwise != would always hold.
        return False
    if type(a) is list:
        return len(a) == len(b) and all(equal(x, y, work) for x, y in zip(a, b, strict=True))
    if type(a) is dict:
        return len(a) == len(b) and all(key in b and equal(a[key], b[key], work) for key in a)
    if type(a) is str and len(a) > 50:
        work.read(a)
    return bool(a == b)


def contains(item: Any, container: Any, work: Work) -> bool:
    if type(container) is str:
        return to_text(item, work) in work.read(container)
    if type(container) is dict and type(item) is str:
        return item in container
    if type(container) not in (list, dict):
        raise EvaluationError(f"a list is needed, not {kind(container)}")
    return any(equal(item, other, work) for other in container)


def ordinal(value: Any) -> Decimal | datetime | timedelta:
    """What `value` is ordered by."""
    return value if type(value) in (datetime, timedelta) else to_number(value)


def ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any, Work], bool]:
    def compare(a: Any, b: Any, work: Work) -> bool:
        if type(a) is type(b) is Decimal:
            return holds(a, b)
        _refuse_time_and_text(a, b)
        if type(first := ordinal(a)) is not type(second := ordinal(b)):
            raise EvaluationError(f"{kind(a)} cannot be compared with {kind(b)}")
        return holds(first, second)

    return compare


def calculate(sign: str, a: Any, b: Any, work: Work) -> Any:
    if type(a) is type(b) is Decimal and b:  # The contexts refuse a result that is out of range.
        return _ON_NUMBERS[sign](a, b)
    if sign == "+" and type(a) is type(b) is list:
        work.spend(len(a) + len(b))
        return a + b
    if sign == "+" and type(a) is type(b) is str and None in (as_number(a), as_number(b)):
        raise EvaluationError(f"{kind(a)} and {kind(b)} are not both numbers, and + does not join texts")
    _refuse_time_and_text(a, b)
    a, b = ordinal(a), ordinal(b)
    match sign, a, b:
        case "/", _, (Decimal() | timedelta()) if not b:
            raise EvaluationError("it divides by zero")
        case _, Decimal(), Decimal():
            return _ON_NUMBERS[sign](a, b)
        case (("+" | "-"), (datetime() | timedelta()), timedelta()) | ("+", timedelta(), datetime()):
            return (operator.add if sign == "+" else operator.sub)(a, b)
        case "-", datetime(), datetime():
            return a - b
        case (("*" | "/"), timedelta(), Decimal()):
            return int(_ON_NUMBERS[sign](Decimal(a // _MICROSECOND), b)) * _MICROSECOND
        case "*", Decimal(), timedelta():
            return calculate("*", b, a, work)
        case "/", timedelta(), timedelta():
            return _QUOTIENT.divide(a // _MICROSECOND, b // _MICROSECOND)
    raise EvaluationError(f"{kind(a)} {sign} {kind(b)} has no meaning")


def to_json(value: Any, work: Work) -> str:
    """For a look-up's arguments. Equal values give equal text."""
    work.spend(10)
    match value:
        case dict():
            pairs = (f"{to_json(key, work)}:{to_json(value[key], work)}" for key in sorted(value))
            return f"{{{','.join(pairs)}}}"
        case list():
            return f"[{','.join(to_json(item, work) for item in value)}]"
        case Decimal():
            return spelled(to_number(value))
        case datetime():
            return json.dumps(value.isoformat())
        case timedelta():
            return json.dumps(value.total_seconds())
    return json.dumps(work.read(value) if type(value) is str else value)


def shown(value: Any, work: Work) -> str:
    """A value as it is filled into a sentence. A number keeps its digits."""
    work.spend(10)
    match value:
        case str():
            return work.read(value)
        case Decimal():
            return f"{to_number(value):f}"
        case list():
            return ", ".join(_shown_within(item, work) for item in value)
        case dict():
            return ", ".join(f"{work.read(key)}: {_shown_within(item, work)}" for key, item in value.items())
        case datetime():
            return f"{value.date()} {value:%H:%M %Z}"
        case timedelta():
            minutes = abs(value) // timedelta(minutes=1)
            parts = {"day": minutes // 1440, "hour": minutes // 60 % 24, "minute": minutes % 60}
            words = " ".join(f"{n} {unit}{'s' * (n != 1)}" for unit, n in parts.items() if n)
            return f"{'-' * (value < timedelta(0))}{words}" if words else "0 minutes"
    return str(value)


def _shown_within(value: Any, work: Work) -> str:
    return f"({shown(value, work)})" if type(value) in (list, dict) else shown(value, work)

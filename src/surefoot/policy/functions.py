"""The functions and text methods that expressions may call. Each takes the step counter first."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from surefoot.core.arguments import spelled
from surefoot.policy import words
from surefoot.policy.values import (
    EvaluationError,
    Work,
    as_number,
    calculate,
    items,
    kind,
    ordinal,
    to_int,
    to_number,
    to_text,
)

MAX_PATTERN = 1_000
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_EVEN)
_NO_DEFAULT: Any = object()


def _each(values: Any, work: Work) -> Iterator[Any]:
    """A generator is only ever a direct argument, and has paid for its own steps."""
    return values if isinstance(values, Iterator) else items(values, work)


def _len(work: Work, value: Any, /) -> Decimal:
    if type(value) not in (str, list, dict):
        raise EvaluationError(f"{kind(value)} has no length")
    return Decimal(len(value))


def _sum(work: Work, values: Any, /, start: Any = Decimal(0)) -> Any:
    for value in _each(values, work):
        start = calculate("+", start, value, work)
    return start


def _extreme(pick: Callable[[list[Any]], Any]) -> Callable[..., Any]:
    def extreme(work: Work, first: Any, /, *others: Any, default: Any = _NO_DEFAULT) -> Any:
        values = [ordinal(value) for value in ([first, *others] if others else _each(first, work))]
        if not values and default is _NO_DEFAULT:
            raise EvaluationError(f"{pick.__name__} was given an empty list, and no default")
        if len(set(map(type, values))) > 1:
            raise EvaluationError(f"{pick.__name__} was given both numbers and times")
        return pick(values) if values else default

    return extreme


def _abs(work: Work, value: Any, /) -> Any:
    return abs(value) if type(value) is timedelta else to_number(value).copy_abs()


def _round(work: Work, value: Any, /, ndigits: Any = Decimal(0)) -> Decimal:
    if abs(places := to_int(ndigits)) > 100:
        raise EvaluationError("round takes at most 100 places")
    return _ROUNDING.quantize(to_number(value), Decimal(1).scaleb(-places))


def _sort_key(value: Any, work: Work) -> tuple[str, Any]:
    """Values of one kind sort together. Text that spells no number sorts as text."""
    work.spend(5)
    if type(value) is list:
        return "list", tuple(_sort_key(item, work) for item in value)
    if type(value) is str and as_number(value) is None:
        return "text", work.read(value)
    key = ordinal(value)
    return type(key).__name__, key


def _sorted(work: Work, values: Any, /, *, reverse: Any = False) -> list[Any]:
    return sorted(_each(values, work), key=lambda value: _sort_key(value, work), reverse=bool(reverse))


def distinct(work: Work, values: Iterator[Any]) -> list[Any]:
    """A set is its members in order, so two sets are equal when they have the same members.

    20 and 20.0 are one member, and so is the text "20". The text "020" is another id, and another member.
    """
    members = {(_sort_key(member, work), _spelling(member)): member for member in values}
    return [members[key] for key in sorted(members)]


def _spelling(value: Any) -> Any:
    if type(value) is list:
        return tuple(map(_spelling, value))
    return spelled(value) if type(value) in (str, Decimal) else ""


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EvaluationError(f"{kind(name)} is not a known time zone, such as 'America/New_York'") from None


def _time(work: Work, value: Any, /, *, zone: Any = None) -> datetime:
    if type(value) is datetime:
        return value
    try:
        time = datetime.fromisoformat(to_text(value, work))
    except ValueError:
        raise EvaluationError(f"{kind(value)} is not an ISO 8601 time") from None
    if time.tzinfo:
        return time
    if zone is None:
        return time.replace(tzinfo=UTC)
    work.spend(100)  # It may have to read the zone's file.
    # Python subtracts two times of one zone by the wall clock, which is an hour off across a change of clocks.
    return time.replace(tzinfo=time_zone(to_text(zone, work))).astimezone(UTC)


def _length_of_time(unit: timedelta) -> Callable[..., Any]:
    return lambda work, count, /: calculate("*", unit, to_number(count), work)


@lru_cache(maxsize=256)
def compiled_pattern(pattern: str) -> Any:
    import re2  # In linear time, whatever the pattern and the text.

    if len(pattern) > MAX_PATTERN:
        raise EvaluationError(f"a pattern may have at most {MAX_PATTERN:,} characters")
    options = re2.Options()
    options.log_errors, options.max_mem, options.never_capture = False, 1 << 20, True
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise EvaluationError(f"{pattern!r} is not an RE2 pattern ({cause})") from None


def _matches(work: Work, text: Any, pattern: Any, /) -> bool:
    compiled = compiled_pattern(to_text(pattern, work))
    work.spend(20 + compiled.programsize // 10 + len(to_text(text, work)) * compiled.programsize // 5_000)
    encoded = text.encode(errors="replace")  # For a str, RE2 would also work out every offset.
    return compiled.search(encoded) is not None


def _links(work: Work, text: Any, /) -> list[str]:
    work.spend(len(to_text(text, work)) // 10)
    return words.links(text)


def _affixes(work: Work, value: Any) -> tuple[str, ...]:
    return tuple(to_text(one, work) for one in (value if type(value) is list else [value]))


TAKE_GENERATORS = frozenset(("sum", "min", "max", "all", "any", "sorted"))
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": _len,
    "sum": _sum,
    "min": _extreme(min),
    "max": _extreme(max),
    "abs": _abs,
    "round": _round,
    "all": lambda work, values, /: all(_each(values, work)),
    "any": lambda work, values, /: any(_each(values, work)),
    "sorted": _sorted,
    "number": lambda work, value, /: to_number(value),
    "time": _time,
    "days": _length_of_time(timedelta(days=1)),
    "hours": _length_of_time(timedelta(hours=1)),
    "minutes": _length_of_time(timedelta(minutes=1)),
    "said": lambda env, words, /: env.said(words),
    "links": _links,
    "matches": _matches,
}
METHODS: dict[str, Callable[..., Any]] = {
    "startswith": lambda work, text, start, /: to_text(text, work).startswith(_affixes(work, start)),
    "endswith": lambda work, text, end, /: to_text(text, work).endswith(_affixes(work, end)),
    "lower": lambda work, text, /: to_text(text, work).lower(),
}

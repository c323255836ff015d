"""A call's arguments as data: parsed strictly, and compared by value."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, InvalidOperation
from json.encoder import encode_basestring_ascii
from typing import Any

from pydantic_core import to_jsonable_python

MAX_CHARS = 2_000_000
MAX_DEPTH = 32
MAX_DIGITS = 100  # On either side of the point. "1e999999999" would take exact arithmetic forever.
EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)

Scalar = Decimal | str | bool | None
Position = tuple[str | int, ...]
_LEAVES = {str, int, float, bool, Decimal, type(None)}


def parse(text: str) -> dict[str, Any]:
    """The JSON object in `text`. Nothing is ever repaired: anything less raises ValueError."""
    if len(text) > MAX_CHARS:
        raise ValueError(f"they are longer than {MAX_CHARS:,} characters")
    value = loads(text) if text.strip() else {}
    if not isinstance(value, dict):
        raise ValueError("they are not a JSON object")
    if text.count("{") + text.count("[") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise ValueError(f"they are nested more than {MAX_DEPTH} deep")
    if "\\ud" in text or "\\uD" in text:
        json.dumps(value, ensure_ascii=False, default=str).encode()  # Half a surrogate pair is no text.
    return value


def loads(text: str) -> Any:
    """Strict JSON, in which a number that a float would round is a Decimal."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _number(text: str) -> float | Decimal:
    try:
        value, exact = float(text), Decimal(text)
    except InvalidOperation:
        raise ValueError(f"{text[:40]} is out of range") from None
    return value if Decimal(repr(value)) == exact else exact


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return found


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, dict | list)]:
        depth += 1
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
    return depth


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_constant, object_pairs_hook=_object)
canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str).encode


def scalar(value: Any) -> Scalar:
    """A leaf in the form that rules compare: any number is a Decimal, and a date, enum or id is its JSON."""
    if value is None or type(value) in (str, bool, Decimal):
        return value  # type: ignore[no-any-return]
    if type(value) is int:
        return Decimal(value)
    if not isinstance(value, Decimal):
        value = to_jsonable_python(value)
    return Decimal(str(value)) if type(value) in (int, float) or isinstance(value, Decimal) else str(value)


def scalars(value: Any, position: Position = ()) -> Iterator[tuple[Position, Scalar]]:
    """Every leaf of nested data, with the keys and indexes that lead to it."""
    if type(value) in _LEAVES:  # As is usual, and quicker to tell than that it is no Mapping.
        yield position, scalar(value)
    elif isinstance(value, Mapping):
        for key, child in value.items():
            yield from scalars(child, (*position, str(scalar(key))))
    elif isinstance(value, list | tuple | set | frozenset):
        children = value if isinstance(value, list | tuple) else sorted(value, key=repr)
        for index, child in enumerate(children):
            yield from scalars(child, (*position, index))
    else:
        yield position, scalar(value)


def dotted(position: Position) -> str:
    """The path that a policy names a leaf by: its keys, without the indexes."""
    return ".".join(part for part in position if isinstance(part, str))


def number(value: Scalar) -> Decimal | None:
    """`value` as an amount that is safe to compare and add, if it is one."""
    if isinstance(value, str):
        try:
            value = Decimal(value) if len(value) <= 2 * MAX_DIGITS else None
        except InvalidOperation:
            return None
    if not isinstance(value, Decimal) or not value.is_finite():
        return None
    in_range = value.adjusted() < MAX_DIGITS and int(value.as_tuple().exponent) >= -MAX_DIGITS
    return value if in_range else None


def spelled(value: Scalar) -> str:
    """One spelling for equal values: 49.9 and 49.90 are the same amount."""
    if isinstance(value, Decimal) and number(value) is not None:
        return f"{value.normalize(EXACT):f}"
    return str(value)


def digest(*parts: str) -> str:
    as_json = f"[{', '.join(map(encode_basestring_ascii, parts))}]"  # What json.dumps gives, only quicker.
    return hashlib.blake2b(as_json.encode(), digest_size=16).hexdigest()


def fingerprint(name: str, arguments: Mapping[str, Any]) -> str:
    """Equal for two calls of one tool whose arguments have equal values."""
    leaves = []
    for key, given in arguments.items():
        if type(key) is str and type(given) in (str, int):  # As is usual. These have one spelling already.
            leaves.append(f"{(key,)}={given}")
        else:
            leaves += [f"{position}={spelled(value)}" for position, value in scalars({key: given})]
    return digest(name, *sorted(leaves))

"""Whether a value is what a case expects."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from surefoot.core.arguments import number, scalar
from surefoot.errors import did_you_mean
from surefoot.policy.schemas import Shape

_ALL_TYPES = ["object", "array", "string", "number", "boolean"]


def matches(expected: Any, actual: Any) -> bool:
    """A table matches one that has at least its keys, and a number any spelling of that number.

    Text has to be equal, unless it is expected as `{ contains = "..." }`. That also matches any item of a list.
    """
    if isinstance(expected, Mapping):
        if expected.keys() == {"contains"} and isinstance(actual, str):
            return mentions(actual, str(expected["contains"]))
        if expected.keys() == {"contains"} and isinstance(actual, list | tuple):
            part = expected["contains"]
            return any(matches(expected if isinstance(part, str) else part, item) for item in actual)
        return isinstance(actual, Mapping) and all(
            key in actual and matches(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list | tuple):
        return (
            isinstance(actual, Sequence)
            and not isinstance(actual, str)
            and len(expected) == len(actual)
            and all(map(matches, expected, actual))
        )
    if isinstance(actual, Mapping | list | tuple):
        return False
    wanted, found = scalar(expected), scalar(actual)
    if type(wanted) is type(found):
        return wanted == found
    return number(wanted) is not None and number(wanted) == number(found)  # A Decimal is journaled as text.


def fitted(expected: Any, shape: Shape, where: str) -> Any:
    """`expected`, with text read as a number where the schema takes only numbers: "49.90" is then 49.9.

    Raises ValueError if no value of this shape could match it.
    """
    given = [option.get("type", _ALL_TYPES) for option in shape.options]
    types = {name for names in given for name in (names if isinstance(names, list) else [names])}
    if isinstance(expected, Mapping):
        if expected.keys() == {"contains"} and types & {"string", "array"}:
            return expected
        if "object" not in types:
            raise ValueError(f'{where} is not a table; for a part of it, write {{ contains = "..." }}')
        table = {}
        for key, value in expected.items():
            if (field := shape.field(key)) is None:
                raise ValueError(f"{where} has no field {key!r}{did_you_mean(key, shape.fields)}")
            table[key] = fitted(value, field, f"{where}.{key}")
        return table
    if isinstance(expected, list | tuple):
        if "array" not in types:
            raise ValueError(f"{where} is not a list")
        return [fitted(item, shape.element(), f"an item of {where}") for item in expected]
    if expected is None:
        return None
    if types <= {"array", "object"}:
        raise ValueError(f"{where} is a {'list' if 'array' in types else 'table'}, not a single value")
    if types <= {"number", "integer", "null"}:
        if (amount := number(scalar(expected))) is None:
            raise ValueError(f"{where} is a number, and {str(expected)!r} is none")
        return amount if isinstance(expected, str) else expected
    choices = [option.get("enum") for option in shape.options]
    if all(choices) and not any(matches(expected, choice) for each in choices for choice in each or ()):
        known = [str(choice) for each in choices for choice in each or ()]
        raise ValueError(f"{where} cannot be {str(expected)!r}{did_you_mean(str(expected), known)}")
    return expected


def mentions(text: str, phrase: str) -> bool:
    """In any letter case and spacing. A number is not found inside a longer one: "21" is not in "121.5"."""
    text, phrase = (" ".join(each.casefold().replace("\u2019", "'").split()) for each in (text, phrase))
    before = r"(?<!\d)(?<!\d[.,])" if phrase[:1].isdigit() else ""
    zeros = "0*" if re.search(r"\.\d+$", phrase) else r"(?:\.0+)?"
    after = rf"{zeros}(?![.,]?\d)" if phrase[-1:].isdigit() else ""
    return bool(re.search(before + re.escape(phrase) + after, text))

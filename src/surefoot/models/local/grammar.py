"""The grammar of one step, in the Lark dialect of llguidance, which llama.cpp decodes under.

llguidance reads JSON Schema itself, but it rounds a constant such as 10**22 + 1 to a double and refuses a
whole schema over one keyword. So the structure and the constants are spelled out here, and it is left
the single values that have a pattern, a format or a range.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from surefoot.refs import resolve_ref
from surefoot.text import well_formed

Schema = Mapping[str, Any]

_CHARACTER = r'([^"\\\x00-\x1f\x7f]|\\["\\\/bfnrt])'
_INTEGER = "-?(0|[1-9][0-9]{0,77})"  # Room for 256 bits.
_SCALARS = {
    "null": '"null"',
    "boolean": '("true" | "false")',
    "integer": f"/{_INTEGER}/",
    "number": rf"/{_INTEGER}(\.[0-9]{{1,18}})?/",
}
_TYPES = ["string", "number", "boolean", "null", "array", "object"]
_CONSTRAINTS = (
    "pattern",
    "format",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
)
_MOST_REPEATS = 2**31 - 1  # llguidance cannot read a larger count.
_BEYOND_A_GRAMMAR = re.compile(r"\(\?<?[=!]|\\[1-9]")  # Look-around and back-references.


@dataclass(frozen=True, slots=True)
class Grammar:
    rules: str
    delegates: bool  # It hands llguidance a schema, which that may refuse.
    # Text that is certain, and comes before the rules. Reading it is four times as fast as writing it.
    opening: str = ""

    def starting_with(self, text: str = "") -> str:
        return f"%llguidance {{}}\nstart: {literal(text) if text else ''} step\n{self.rules}"


class Rules:
    """Turns schemas into expressions, and collects the named rules that those refer to.

    Args:
        constraints: Whether to hold single values to their pattern, format and range.
        longest_string: In characters, where the schema sets no limit. None leaves it to the token limit.
        longest_list: The same, in items.
    """

    def __init__(
        self, *, constraints: bool, longest_string: int | None = None, longest_list: int | None = None
    ) -> None:
        self._lines: list[str] = []
        self._delegates = False
        self._constraints = constraints
        self._longest_string = longest_string
        self._longest_list = longest_list
        self._root: dict[str, Any] = {}
        self._names: dict[str, str] = {}

    def grammar(self, step: str, opening: str = "") -> Grammar:
        """`step` is the expression for a whole step."""
        return Grammar("\n".join([f"step: {step}", *self._lines]), self._delegates, opening)

    def document(self, schema: dict[str, Any]) -> str:
        self._root, self._names = schema, {}
        return self._value(schema)

    def _value(self, schema: Schema | bool) -> str:
        """The name of the rule for `schema`. It is named before it is built, so a schema may hold itself."""
        schema = {} if isinstance(schema, bool) else schema
        key = repr(schema)
        if key not in self._names:
            place = len(self._lines)
            self._names[key] = f"value_{place}"
            self._lines.append("")
            self._lines[place] = f"value_{place}: {self._expression(schema)}"
        return self._names[key]

    def _expression(self, schema: Schema) -> str:
        if "const" in schema or schema.get("enum"):
            values = [schema["const"]] if "const" in schema else schema["enum"]
            return self.terminal(" | ".join(literal(_json(value)) for value in values))
        if "$ref" in schema:
            # One that leads nowhere allows every value: validation has the last word.
            target = resolve_ref(self._root, schema["$ref"]) or {}
            return self._value(_merged(target, _without(schema, "$ref")))
        if schema.get("allOf"):
            return self._value(_merged(*self._parts(schema, set())))
        for keyword in ("anyOf", "oneOf"):
            if options := schema.get(keyword):
                # A Decimal is a number, or a string that only a look-ahead describes: offer the number.
                options = [option for option in options if not _inexpressible(option)] or options
                return either([self._value(_merged(_without(schema, keyword), one)) for one in options])
        kinds = schema.get("type") or ("object" if "properties" in schema else _TYPES)
        return either([self._typed(kind, schema) for kind in ([kinds] if isinstance(kinds, str) else kinds)])

    def _parts(self, schema: Schema | bool, followed: set[str]) -> Iterator[Schema]:
        """It and all that it includes. Merged as they stand, only the last `$ref` or `allOf` would count."""
        if isinstance(schema, bool):
            return
        if (reference := schema.get("$ref")) and reference not in followed:
            followed.add(reference)
            yield from self._parts(resolve_ref(self._root, reference) or {}, followed)
        yield _without(_without(schema, "$ref"), "allOf")
        for part in schema.get("allOf", ()):
            yield from self._parts(part, followed)

    def _typed(self, kind: str, schema: Schema) -> str:
        if kind == "object":
            return self._object(schema)
        if kind == "array":
            return self._array(schema)
        limits = {key: schema[key] for key in _CONSTRAINTS if key in schema}
        shortest, longest = _least(schema, "Length"), _most(schema, "Length", self._longest_string)
        if limits and self._constraints and not _inexpressible(schema):
            if kind == "string":
                limits |= {"minLength": shortest} | ({} if longest is None else {"maxLength": longest})
            self._delegates = True
            options = {"lenient": True, "whitespace_flexible": False}
            self._lines.append(
                f"value_{len(self._lines)}: %json {_json({'type': kind, **limits, 'x-guidance': options})}"
            )
            return f"value_{len(self._lines) - 1}"
        return _SCALARS.get(kind) or f'/"{_CHARACTER}{_times(shortest, longest)}"/'

    def _object(self, schema: Schema) -> str:
        properties, others = schema.get("properties"), schema.get("additionalProperties")
        if not properties and (properties is None or others) and others is not False:
            member = f'{self._value({"type": "string"})} ": " {self._value(others or {})}'
            return f'"{{" {_listed(member, 0, self._longest_list)} "}}"'
        fields = dict(properties or {})
        fields |= {name: others or {} for name in schema.get("required", ()) if name not in fields}
        members = {
            name: f"{literal(_json(name) + ': ')} {self._value(value)}" for name, value in fields.items()
        }
        required = [member for name, member in members.items() if name in schema.get("required", ())]
        optional = [member for name, member in members.items() if name not in schema.get("required", ())]
        tails = [f'(", " {member})?' for member in optional]
        if required or not optional:
            return " ".join(['"{"', ' ", " '.join(required), *tails, '"}"'])
        firsts = [" ".join([member, *tails[place + 1 :]]) for place, member in enumerate(optional)]
        return f'"{{" ({either(firsts)})? "}}"'

    def _array(self, schema: Schema) -> str:
        each = schema.get("items", {})  # Up to draft 7, a list here describes a tuple.
        if (fixed := schema.get("prefixItems")) or isinstance(each, list):
            items = ' ", " '.join(self._value(item) for item in fixed or each)
        else:
            least, most = _least(schema, "Items"), _most(schema, "Items", self._longest_list)
            items = _listed(self._value(each), least, most)
        return f'"[" {items} "]"'

    def terminal(self, expression: str) -> str:
        name = f"TEXT_{len(self._lines)}"
        self._lines.append(f"{name}: {expression}")
        return name


def _merged(*schemas: Schema | bool) -> Schema:
    """One schema with the keywords of all. Later ones win, as they are the narrower."""
    result: dict[str, Any] = {}
    for schema in schemas:
        for keyword, value in ({} if isinstance(schema, bool) else schema).items():
            if keyword == "required":
                value = list(dict.fromkeys([*result.get(keyword, ()), *value]))
            elif keyword == "properties":
                earlier = result.get(keyword, {})
                value = earlier | {name: _merged(earlier.get(name, {}), one) for name, one in value.items()}
            result[keyword] = value
    return result


def _without(schema: Schema, keyword: str) -> Schema:
    return {key: value for key, value in schema.items() if key != keyword}


def _inexpressible(schema: Schema | bool) -> bool:
    return not isinstance(schema, bool) and bool(_BEYOND_A_GRAMMAR.search(schema.get("pattern", "")))


def _least(schema: Schema, measure: str) -> int:
    return int(schema.get(f"min{measure}", 0))  # JSON Schema counts 1.0 as an integer.


def _most(schema: Schema, measure: str, room: int | None) -> int | None:
    """The schema's own upper limit, or else the model's room, which never goes below the lower limit."""
    least = _least(schema, measure)
    most = schema.get(f"max{measure}", room and room + least)
    return None if most is None else min(max(int(most), least), _MOST_REPEATS)


def _times(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"


def _listed(item: str, least: int, most: int | None) -> str:
    if most == 0:
        return ""
    rest = "" if most == 1 else f'(", " {item}){_times(max(least - 1, 0), most and most - 1)}'
    return f"({item} {rest}){'' if least else '?'}"


def either(options: Sequence[str]) -> str:
    return options[0] if len(options) == 1 else f"({' | '.join(options)})"


def _json(value: object) -> str:
    if isinstance(value, Decimal):  # A number that a float would round.
        return f"{value:f}"
    # Forced text is tokenized with special tokens on, so a constant that spelled one would end the reply.
    return json.dumps(value, ensure_ascii=False, default=str).replace("<", "\\u003c")


def literal(text: str) -> str:
    return well_formed(json.dumps(text, ensure_ascii=False)).replace("\x7f", "\\u007f")

"""The grammar of one step, in the Lark dialect of llguidance, which llama.cpp decodes under.

llguidance reads JSON Schema itself, but it rounds a constant such as 10**22 + 1 to a double and refuses a
whole schema over one keyword. So the structure and the constants are spelled out here, and it is left
the single values that have a pattern, a format or a range.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from surefoot.core.messages import ToolSpec
from surefoot.models.local.transcript import ANSWER, CALL, THOUGHT, call_opening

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
_BEYOND_A_GRAMMAR = re.compile(r"\(\?<?[=!]|\\[1-9]")  # Look-around and back-references.


@dataclass(frozen=True, slots=True, kw_only=True)
class Room:
    """How much a model may write. None leaves it to the token limit, where a cut is reported as one."""

    thought: int  # Characters, like the next two.
    sentence: int | None  # Where set, an answer in prose is one sentence.
    string: int | None
    items: int | None


@dataclass(frozen=True, slots=True)
class Grammar:
    rules: str
    delegates: bool  # It hands llguidance a schema, which that may refuse.
    # Text that is certain, and comes before the rules. Reading it is four times as fast as writing it.
    opening: str = ""

    def starting_with(self, text: str = "") -> str:
        return f"%llguidance {{}}\nstart: {_literal(text) if text else ''} step\n{self.rules}"


def step_grammar(
    tools: Sequence[ToolSpec],
    room: Room,
    *,
    may_answer: bool,
    output: Schema | None,
    constraints: bool = True,
) -> Grammar:
    """A thought if there is room for one, then a call to one of `tools` or an answer."""
    rules = _Rules(room, constraints)
    if len(tools) == 1 and not may_answer and not room.thought:
        step = f'step: " " {rules.document(tools[0].parameters)} "}}"'
        return Grammar("\n".join([step, *rules.lines]), rules.delegates, call_opening(tools[0].name).rstrip())
    # The optional space keeps the tag from being forced, for a vocabulary in which it is a special token.
    moves = [f'" "? {_literal(call_opening(t.name))} {rules.document(t.parameters)} "}}"' for t in tools]
    if may_answer:
        moves.append(f"{_literal(ANSWER)} {rules.document(output) if output else rules.prose()}")
    thought = rf'{_literal(THOUGHT)} /[^\n<]{{1,{room.thought}}}/ "\n" ' if room.thought else ""
    return Grammar("\n".join([f"step: {thought}{_either(moves)}", *rules.lines]), rules.delegates)


class _Rules:
    """Turns schemas into expressions, and collects the named rules that those refer to."""

    def __init__(self, room: Room, constraints: bool) -> None:
        self.lines: list[str] = []
        self.delegates = False
        self._room = room
        self._constraints = constraints
        self._root: Schema = {}
        self._names: dict[str, str] = {}

    def prose(self) -> str:
        if self._room.sentence:
            # Denied the end of a line, or allowed a point before any digit, it runs on to the limit.
            piece = r"([^\n<.!?]|[0-9]\.[0-9]{1,18}[^\n<.!?0-9])"
            ending = r"([0-9]\.[0-9]{1,18})?[.!?]?\n?"
            return self._terminal(rf"/{piece}{{0,{self._room.sentence}}}{ending}/ & /[^\s.!?](?s:.*)/")
        return self._terminal(rf"/\S(?s:.*)/ & ~/(?s:.*){CALL}(?s:.*)/")

    def document(self, schema: Schema) -> str:
        self._root, self._names = schema, {}
        return self._value(schema)

    def _value(self, schema: Schema | bool) -> str:
        """The name of the rule for `schema`. It is named before it is built, so a schema may hold itself."""
        schema = {} if isinstance(schema, bool) else schema
        key = repr(schema)
        if key not in self._names:
            place = len(self.lines)
            self._names[key] = f"value_{place}"
            self.lines.append("")
            self.lines[place] = f"value_{place}: {self._expression(schema)}"
        return self._names[key]

    def _expression(self, schema: Schema) -> str:
        if "const" in schema or schema.get("enum"):
            values = [schema["const"]] if "const" in schema else schema["enum"]
            return self._terminal(" | ".join(_literal(_json(value)) for value in values))
        if "$ref" in schema:
            return self._value(_merged(self._target(schema["$ref"]), _without(schema, "$ref")))
        if parts := schema.get("allOf"):
            return self._value(_merged(_without(schema, "allOf"), *parts))
        for keyword in ("anyOf", "oneOf"):
            if options := schema.get(keyword):
                # A Decimal is a number, or a string that only a look-ahead describes: offer the number.
                options = [option for option in options if not _inexpressible(option)] or options
                return _either([self._value(_merged(_without(schema, keyword), one)) for one in options])
        kinds = schema.get("type") or ("object" if "properties" in schema else _TYPES)
        return _either([self._typed(kind, schema) for kind in ([kinds] if isinstance(kinds, str) else kinds)])

    def _typed(self, kind: str, schema: Schema) -> str:
        if kind == "object":
            return self._object(schema)
        if kind == "array":
            return self._array(schema)
        limits = {key: schema[key] for key in _CONSTRAINTS if key in schema}
        shortest, longest = schema.get("minLength", 0), _most(schema, "Length", self._room.string)
        if limits and self._constraints and not _inexpressible(schema):
            if kind == "string":
                limits |= {"minLength": shortest} | ({} if longest is None else {"maxLength": longest})
            self.delegates = True
            options = {"lenient": True, "whitespace_flexible": False}
            self.lines.append(
                f"value_{len(self.lines)}: %json {_json({'type': kind, **limits, 'x-guidance': options})}"
            )
            return f"value_{len(self.lines) - 1}"
        return _SCALARS.get(kind) or f'/"{_CHARACTER}{_times(shortest, longest)}"/'

    def _object(self, schema: Schema) -> str:
        properties, others = schema.get("properties"), schema.get("additionalProperties")
        if not properties and (properties is None or others) and others is not False:
            member = f'{self._value({"type": "string"})} ": " {self._value(others or {})}'
            return f'"{{" {_listed(member, 0, self._room.items)} "}}"'
        members = {
            name: f"{_literal(_json(name) + ': ')} {self._value(value)}"
            for name, value in (properties or {}).items()
        }
        required = [member for name, member in members.items() if name in schema.get("required", ())]
        optional = [member for name, member in members.items() if name not in schema.get("required", ())]
        tails = [f'(", " {member})?' for member in optional]
        if required or not optional:
            return " ".join(['"{"', ' ", " '.join(required), *tails, '"}"'])
        firsts = [" ".join([member, *tails[place + 1 :]]) for place, member in enumerate(optional)]
        return f'"{{" ({_either(firsts)})? "}}"'

    def _array(self, schema: Schema) -> str:
        if fixed := schema.get("prefixItems"):
            items = ' ", " '.join(self._value(item) for item in fixed)
        else:
            item = self._value(schema.get("items", {}))
            items = _listed(item, schema.get("minItems", 0), _most(schema, "Items", self._room.items))
        return f'"[" {items} "]"'

    def _target(self, reference: str) -> Schema:
        """What a local reference points at. Any other allows every value: validation has the last word."""
        found: Any = self._root if reference.startswith("#") else {}
        for key in reference.split("/")[1:]:
            found = (
                found.get(key.replace("~1", "/").replace("~0", "~"), {}) if isinstance(found, dict) else {}
            )
        return found if isinstance(found, dict) else {}

    def _terminal(self, expression: str) -> str:
        name = f"TEXT_{len(self.lines)}"
        self.lines.append(f"{name}: {expression}")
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


def _most(schema: Schema, measure: str, room: int | None) -> int | None:
    """The schema's own upper limit, or else the model's room, which never goes below the lower limit."""
    most: int | None = schema.get(f"max{measure}", room and room + schema.get(f"min{measure}", 0))
    return most


def _times(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"


def _listed(item: str, least: int, most: int | None) -> str:
    if most == 0:
        return ""
    rest = "" if most == 1 else f'(", " {item}){_times(max(least - 1, 0), most and most - 1)}'
    return f"({item} {rest}){'' if least else '?'}"


def _either(options: Sequence[str]) -> str:
    return options[0] if len(options) == 1 else f"({' | '.join(options)})"


def _json(value: object) -> str:
    if isinstance(value, Decimal):  # A number that a float would round.
        return f"{value:f}"
    # Forced text is tokenized with special tokens on, so a constant that spelled one would end the reply.
    return json.dumps(value, ensure_ascii=False, default=str).replace("<", "\\u003c")


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

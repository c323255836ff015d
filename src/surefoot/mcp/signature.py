"""A server's JSON schemas as a `Signature`: what the policy and the approver see is what is sent."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any

import re2
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, validators
from jsonschema.exceptions import SchemaError, ValidationError, best_match
from pydantic import AfterValidator, TypeAdapter, WithJsonSchema
from referencing import Registry
from referencing.exceptions import Unresolvable

from surefoot.cached import cached_property
from surefoot.errors import ToolError, did_you_mean
from surefoot.policy.schemas import field_paths
from surefoot.refs import resolve_ref
from surefoot.text import one_line
from surefoot.tools.signature import Arguments

Schema = dict[str, Any]

# With any of these, an object may have fields beyond its `properties`.
_OPENING = ("additionalProperties", "unevaluatedProperties", "patternProperties", "if", "dependentSchemas")
_PLAIN = {"type", "title", "description", "default"}
_FLAT = {"type", "title", "description", "properties", "required", "additionalProperties"}
_SCALARS = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_BROKEN = (Unresolvable, RecursionError, re2.error, LookupError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class InvalidResult:
    """Stands for a result that breaks its schema. The tool has run, so this is no exception."""

    why: str


class _PlainObject:
    """A quick yes for the usual value: an object whose fields have only a scalar type. A no proves nothing."""

    def __init__(self, schema: Schema) -> None:
        self._applies = schema.keys() <= _FLAT and schema.get("type") == "object"
        self._required = set(schema.get("required", ()))
        self._types = {
            name: _SCALARS.get(field["type"], ())
            for name, field in schema.get("properties", {}).items()
            if _has_only_a_type(field)
        }

    def accepts(self, value: Any) -> bool:
        if not (self._applies and type(value) is dict and value.keys() >= self._required):
            return False
        return all(type(item) in self._types.get(name, ()) for name, item in value.items())


class SchemaSignature:
    """Raises ValueError if `schema` is no JSON schema."""

    def __init__(self, schema: Schema, output: Schema | None) -> None:
        # OpenAI refuses an object without these two.
        self.schema: Schema = {"type": "object", "properties": {}} | schema
        self.schema.pop("$schema", None)
        self.stored_schema = self.schema
        self._input, self._output = _validator(self.schema), None
        with suppress(ValueError):
            self._output = _validator(output) if output else None
        self._plain_input = _PlainObject(self.schema)
        self._plain_output = _PlainObject(self._output.schema if self._output else {})
        fields = self.schema["properties"].items()
        self._defaulted = {name for name, field in fields if isinstance(field, dict) and "default" in field}

    @cached_property
    def returns(self) -> TypeAdapter[Any]:
        """Refuses an `InvalidResult`, and shows a policy's `seen_in` which fields there are."""
        paths = ["*"]
        with suppress(AttributeError):
            paths = field_paths(self._output.schema) if self._output else paths
        fields = WithJsonSchema(
            {"type": "object", "properties": {path: {"type": "string"} for path in paths}}
        )
        return TypeAdapter(Annotated[Any, AfterValidator(_fitting), fields])

    @property
    def result_schema(self) -> Schema:
        """For a policy's look-ups. A server may send text beside its structured content, or only text."""
        if not self._output or "result" in self._output.schema.get("properties", {}):
            return {}
        return {"anyOf": [self._output.schema, {"properties": {"text": {}, "structured": {}}}]} | {
            key: self._output.schema[key] for key in ("$defs", "definitions") if key in self._output.schema
        }

    def bind(self, given: dict[str, Any], validated: dict[str, Any] | None = None) -> Arguments:
        if self._plain_input.accepts(given) and given.keys() >= self._defaulted:
            values = dict(given)
            return Arguments(values, values, values)
        try:
            values = self._filled(given, self.schema, "")
            if problems := _problems(self._input, values):
                raise ToolError(f"Invalid arguments: {problems}")
        except _BROKEN as error:
            raise ToolError(f"This tool's schema cannot be followed ({one_line(str(error), 100)})") from None
        return Arguments(values, values, values)

    def invalid_result(self, structured: Any) -> InvalidResult | None:
        if self._plain_output.accepts(structured):
            return None
        with suppress(*_BROKEN):
            if self._output and (problems := _problems(self._output, structured)):
                return InvalidResult(problems)
        return None

    def _filled(self, value: Any, schema: Any, place: str) -> Any:
        """`value` with its defaults, so that no rule is passed by leaving an argument out."""
        if isinstance(value, Decimal):
            if Decimal(repr(float(value))) != value:
                raise ToolError(f"Invalid arguments: {place} has more digits than can be sent; round it")
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        if not isinstance(value, dict | list):
            return value
        shapes = list(self._shapes(schema, value))
        if isinstance(value, list):
            items: Any = next((shape["items"] for shape in shapes if "items" in shape), {})
            return [self._filled(item, items, f"{place}.{index}") for index, item in enumerate(value)]
        fields = {name: field for shape in shapes for name, field in shape.get("properties", {}).items()}
        # Some servers match names in any case, so an undeclared "Amount" would get past a cap on "amount".
        if fields and not any(shape.get(key, False) is not False for shape in shapes for key in _OPENING):
            for name in value.keys() - fields.keys():
                raise ToolError(
                    f"Invalid arguments: there is no {name[:80]!r}{did_you_mean(name[:80], fields)}"
                )
        defaults = {
            name: copy.deepcopy(field["default"])
            for name, field in fields.items()
            if name not in value and isinstance(field, dict) and self._fits(field.get("default", ...), field)
        }
        return {
            name: self._filled(item, fields.get(name), f"{place}.{name}".lstrip("."))
            for name, item in (value | defaults).items()
        }

    def _shapes(self, schema: Any, value: Any) -> Iterator[Schema]:
        """The parts of a schema that apply to `value`."""
        if not isinstance(schema, dict):
            return
        yield schema
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            parts.append(resolve_ref(self.schema, schema["$ref"]))
        for key in ("anyOf", "oneOf"):
            parts += islice((option for option in schema.get(key, ()) if self._fits(value, option)), 1)
        for part in parts:
            yield from self._shapes(part, value)

    def _fits(self, value: Any, schema: Any) -> bool:
        return value is not ... and bool(self._input.evolve(schema=schema).is_valid(value))


def _fitting(value: Any) -> Any:
    if isinstance(value, InvalidResult):
        raise ValueError(value.why)
    return value


def _problems(validator: Any, value: Any) -> str:
    """What failed validation, without the values: they may be long, or secret."""
    found = []
    for error in islice(validator.iter_errors(value), 8):
        error = best_match([error])
        named = error.validator in ("required", "additionalProperties")
        what = error.message if named else f"must satisfy {error.validator}: {error.validator_value}"
        place = ".".join(map(str, error.absolute_path))
        found.append(one_line(f"{place}: {what}" if place else what))
    return "; ".join(found)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None  # Lookaround and the like are left to the server.


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In linear time: the pattern is a stranger's, and the text is a model's."""
    if isinstance(value, str) and (compiled := _compiled(pattern)) and not compiled.search(value):
        yield ValidationError("no match")


def _multiple(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In decimal: as floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("no multiple")


def _properties(validator: Any, fields: Schema, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Most fields have only a type, and descending into one costs many times what checking that does."""
    for name, field in fields.items() if isinstance(value, dict) else ():
        if name in value and not (_has_only_a_type(field) and validator.is_type(value[name], field["type"])):
            yield from validator.descend(value[name], field, path=name, schema_path=name)


def _has_only_a_type(field: Any) -> bool:
    return isinstance(field, dict) and field.keys() <= _PLAIN and isinstance(field.get("type"), str)


_KEYWORDS = {"pattern": _pattern, "multipleOf": _multiple, "properties": _properties}
_DIALECTS = [
    validators.extend(dialect, _KEYWORDS)  # type: ignore[no-untyped-call]
    for dialect in (Draft202012Validator, Draft7Validator, Draft4Validator)
]


def _validator(schema: Schema) -> Any:
    """Under the newest draft that the schema is valid in: what servers declare is often wrong."""
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    for dialect in _DIALECTS:
        with suppress(SchemaError, RecursionError):
            dialect.check_schema(schema, format_checker=None)
            return dialect(schema, registry=Registry())  # An empty registry never fetches a reference.
    raise ValueError("its schema is not a valid JSON schema")

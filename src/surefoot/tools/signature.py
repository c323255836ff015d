"""A function's type hints and docstring as a JSON schema, and validation against it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.errors import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import to_json, to_jsonable_python

from surefoot.cached import cached_property
from surefoot.core.arguments import dotted, scalars
from surefoot.core.events import Exact
from surefoot.errors import SurefootError, ToolError
from surefoot.text import one_line
from surefoot.tools.docstrings import documented
from surefoot.tools.generators import as_collected
from surefoot.tools.hints import context_parameter, hints_of, open_parameters
from surefoot.tools.values import Flattener, as_json, listed, pinned, rebuilt, without_generated

ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)
_JSON_LEAVES = {str, int, bool, type(None)}
# The parts of a core schema that run the user's code, or make the user's types.
_CUSTOM = ("function", "definition", "dataclass", "model", "typed-dict", "generator", "call", "named-tuple")


@dataclass(slots=True)
class Arguments:
    """One set of validated arguments, defaults filled in, in each of the forms that are needed."""

    values: dict[str, Any]  # For the function and the guards.
    plain: dict[str, Any]  # For the policy: models have become dicts, and numbers are still numbers.
    json: dict[str, Any]  # For the journal and the approver.
    exact: Exact | None = None  # For a later attempt, unless `json` is just what was given.
    asked: dict[str, Any] | None = None  # For telling a repeat: `plain` less any generated defaults.
    marks: list[str] = field(default_factory=list, init=False, compare=False)  # The gate's cache.


class JsonText(str):
    """A result that is JSON already. The model sees it as it was written, and a policy sees its fields."""


class Signature(Protocol):
    @property
    def schema(self) -> dict[str, Any]: ...

    @property
    def stored_schema(self) -> dict[str, Any]:
        """What a request keeps, so that an approver's edit can be checked where the tool is not loaded."""

    @property
    def returns(self) -> TypeAdapter[Any]: ...

    def bind(self, given: dict[str, Any], validated: dict[str, Any] | None = None) -> Arguments:
        """Validate what a model or a person gave, or raise ToolError.

        `validated` is what came of it before. Any part that comes out differently now is put back.
        """


class LeanSchema(GenerateJsonSchema):
    """Leaves out what costs tokens at every step and tells a model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        # Numbers are parsed exactly, so the model needs no string form of them.
        bounds = {key: float(schema[key]) for key in ("ge", "gt", "le", "lt") if schema.get(key) is not None}
        return self.float_schema({"type": "float", **bounds})  # type: ignore[typeddict-item]


class StoredSchema(LeanSchema):
    """Also says which numbers are Decimals, and how many digits they may have."""

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        digits = {key: schema[key] for key in ("max_digits", "decimal_places") if schema.get(key) is not None}
        return super().decimal_schema(schema) | {"x-decimal": digits}


def explain(error: ValidationError) -> str:
    """What failed validation, without the values: they may be long, or secret."""
    problems = [(".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors()[:8]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)


class FunctionSignature:
    def __init__(self, function: Callable[..., Any], name: str, *, untyped: bool = False) -> None:
        hints = hints_of(function, name)
        self.context = context_parameter(function, hints)
        self.description, notes = documented(function)
        fields: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        for index, parameter in enumerate(open_parameters(function)):
            if parameter.name == self.context:
                continue
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise SurefootError(f"tool {name}: '{parameter}' has no schema; use named parameters only")
            if parameter.name not in hints and not untyped:
                fix = "wrap the bound method: tool(obj.method)" if parameter.name == "self" else "add one"
                raise SurefootError(f"tool {name}: parameter {parameter.name!r} has no type hint; {fix}")
            # Fields go by alias, since a parameter may be called "schema" or "_id" and a field may not.
            options: dict[str, Any] = {"alias": parameter.name, "validate_default": bool(parameter.default)}
            if parameter.name in notes:
                options["description"] = notes[parameter.name]
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"a{index}"] = Annotated[hints.get(parameter.name, Any), Field(**options)], default
            self._names[f"a{index}"] = parameter.name

        self._model: type[BaseModel]
        try:
            self._model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            self.schema = self._model.model_json_schema(schema_generator=LeanSchema)
            self.returns: TypeAdapter[Any] = (
                TypeAdapter(as_collected(hints["return"])) if "return" in hints else ANYTHING
            )
        except PydanticUserError as error:
            cause = one_line(error.message.split(". ")[0])
            fix = "use JSON types, dataclasses or pydantic models, and pass anything else through ctx.deps"
            raise SurefootError(f"tool {name}: its signature has no schema ({cause}); {fix}") from None
        del self.schema["title"]
        kinds = set(_kinds(self._model.__pydantic_core_schema__["schema"]))
        self._simple = not any(kind.startswith(_CUSTOM) for kind in kinds - {"model-field", "model-fields"})
        self._has_iterables = "generator" in set(_kinds(self._model.__pydantic_core_schema__))

    @cached_property
    def stored_schema(self) -> dict[str, Any]:
        return self._model.model_json_schema(schema_generator=StoredSchema)

    def bind(self, given: dict[str, Any], validated: dict[str, Any] | None = None) -> Arguments:
        model, asked = self._validate(given), None
        if self._simple:  # The usual case: values that are their own JSON need no dump.
            values = {name: getattr(model, key) for key, name in self._names.items()}
            if validated in (None, values) and _JSON_LEAVES.issuperset(map(type, values.values())):
                return Arguments(values, {**values}, {**values}, None if given == values else Exact(given))
        else:
            fresh = self._plain(model)
            asked = without_generated(fresh, model, self._validate(given), given)
        json = model.model_dump(mode="json", by_alias=True) if self._simple else as_json(model)
        if validated is not None and validated != json:
            model = pinned(model, validated)
            json = as_json(model)
        return self._arguments(model, given, json, asked)

    def transforms(self, name: str) -> bool:
        """Whether the parameter has a validator of its own, beside those of its type."""
        fields = (self._model.model_fields[key] for key, known in self._names.items() if known == name)
        return any(hasattr(part, "func") for field in fields for part in field.metadata)

    def restore(self, given: dict[str, Any], validated: dict[str, Any]) -> Arguments:
        """Arguments that were valid once, whatever the validators say of them now. Raises ValueError."""
        return self._arguments(rebuilt(self._model, validated, given), given, validated, None)

    def _arguments(self, model: BaseModel, given: Any, json: dict[str, Any], asked: Any) -> Arguments:
        plain = model.model_dump(by_alias=True) if self._simple else self._plain(model)
        refuse_non_numbers(plain)
        values = {name: getattr(model, key) for key, name in self._names.items()}
        shown = json if self._simple else to_jsonable_python(plain)
        exact = None if given == shown == json else Exact(given, None if shown == json else json)
        return Arguments(values, plain, shown, exact, None if asked == plain else asked)

    def _validate(self, given: Any) -> BaseModel:
        try:
            model = self._model.model_validate_json(to_json(given))
            return listed(model) if self._has_iterables else model
        except ValidationError as error:
            raise ToolError(f"Invalid arguments: {explain(error)}") from None

    def _plain(self, model: BaseModel) -> dict[str, Any]:
        """The values field for field, or as their serializers write them if that loses nothing."""
        fields: dict[str, Any] = (flattener := Flattener()).plain(model)
        if not flattener.dump_differs:
            with suppress(Exception):  # A serializer or a validator may raise anything.
                dump = model.model_dump(by_alias=True, exclude_computed_fields=True, warnings=False)
                if dump == fields or flattener.plain(self._validate(dump)) == fields:
                    return dump
        return fields


def _kinds(schema: Any) -> Iterator[str]:
    """The type of each part of a core schema. A default factory or a serializer counts as a function."""
    if isinstance(schema, dict):
        yield str(schema.get("type"))
        if {"default_factory", "serialization"} & schema.keys():
            yield "function"
        schema = [*schema.values()]
    if isinstance(schema, list | tuple):
        for part in schema:
            yield from _kinds(part)


def refuse_non_numbers(plain: dict[str, Any]) -> None:
    if all(type(value) in (str, int, bool) for value in plain.values()):
        return
    for position, value in scalars(plain):
        if isinstance(value, Decimal) and not value.is_finite():
            raise ToolError(f"Invalid arguments: {dotted(position)} must be a finite number")

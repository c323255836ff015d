"""An answer's type: the schema that a model is shown, and the way between its text and a value."""

import json
import re
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.errors import PydanticUserError
from pydantic_core import to_json

from surefoot.cached import cached_property
from surefoot.core.arguments import MAX_CHARS, loads
from surefoot.core.events import Exact
from surefoot.errors import SurefootError
from surefoot.text import one_line, well_formed
from surefoot.tools.signature import LeanSchema, explain
from surefoot.tools.values import exact_for, read_back

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_TRIMMINGS = " \t\r\n.'`*"


class Output:
    def __init__(self, output_type: Any) -> None:
        self.type, self.typed = output_type, output_type is not str
        self._adapter: TypeAdapter[Any] | None = None
        self.bare_schema: dict[str, Any] = {}
        if self.typed:
            try:
                self._adapter = TypeAdapter(output_type)
                self.bare_schema = self._adapter.json_schema(schema_generator=LeanSchema)
            except PydanticUserError as error:
                cause = one_line(error.message.split(". ")[0])
                fix = "use JSON types, a dataclass or a pydantic model"
                raise SurefootError(f"the output type has no schema ({cause}); {fix}") from None

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        """Providers take only objects, so any other type is asked for as {"value": ...}."""
        if not self.typed or "properties" in self.bare_schema:
            return self.bare_schema or None
        value = dict(self.bare_schema)
        shared = {"$defs": value.pop("$defs")} if "$defs" in value else {}
        wrapper = {"type": "object", "properties": {"value": value}, "required": ["value"]}
        return wrapper | {"additionalProperties": False} | shared

    @property
    def instructions(self) -> str:
        schema = json.dumps(self.schema, separators=(",", ":"), ensure_ascii=False)
        return f"Give your final answer as JSON alone, to this schema: {schema}" if self.typed else ""

    @cached_property
    def _choices(self) -> dict[str, str]:
        """The JSON for each bare word that settles a choice. Not every server holds its model to the schema."""
        if self.bare_schema.get("type") == "boolean":
            return {"yes": "true", "true": "true", "no": "false", "false": "false"}
        words = self.bare_schema.get("enum", ())
        choices = {word.lower(): json.dumps(word) for word in words if isinstance(word, str)}
        return choices if len(choices) == len(words) else {}

    def parse(self, text: str) -> tuple[Any, Any]:
        """The value in a model's answer, and its JSON as given. Raises ValueError with what to tell the model."""
        if self._adapter is None:
            return text, text
        if len(text) > MAX_CHARS:
            raise ValueError(f"it is longer than {MAX_CHARS:,} characters")
        text = self._choices.get(text.strip(_TRIMMINGS).lower(), text)
        try:
            value = loads(fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text)
        except ValueError as error:
            raise ValueError(
                f"it is not valid JSON ({error}). Answer with JSON alone, to the schema."
            ) from None
        if self.schema is not self.bare_schema and isinstance(value, dict) and value.keys() == {"value"}:
            value = value["value"]
        try:
            return self._adapter.validate_json(to_json(value)), value
        except ValidationError as error:
            raise ValueError(f"it does not fit the schema: {explain(error)}") from None

    def checked(self, value: Any) -> Any:
        """A guard's or a workflow's value, as this type. Raises ValueError."""
        if self._adapter is None:
            if not isinstance(value, str):
                raise ValueError(f"it is a {type(value).__name__}, not text")
            return value
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    def write(self, value: Any) -> str:
        if self._adapter is None:
            return well_formed(value)
        return self._adapter.dump_json(value, by_alias=True, round_trip=True).decode()

    def exact(self, value: Any, text: str, *given: Any) -> Exact | None:
        """What `read` needs beside `text` to give `value` back. `given` is the model's JSON, if a model wrote it."""
        return exact_for(self._adapter, value, text, *given) if self._adapter else None

    def read(self, text: str, exact: Exact | None = None) -> Any:
        """The value of an answer that was accepted and stored."""
        try:
            return read_back(self._adapter, text, exact) if self._adapter else text
        except ValidationError as error:
            problem = f"the stored answer no longer fits the output type ({explain(error)})"
            raise SurefootError(f"{problem}; read it with Journal.result") from None


TEXT = Output(str)

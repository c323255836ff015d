"""A strict schema keeps the meaning of the original, or is not made."""

import copy
import datetime
import enum
from decimal import Decimal
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, create_model

from surefoot.models.schemas import strict, subschemas


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Card(BaseModel):
    kind: Literal["card"]
    number: str = Field(pattern=r"^\d{4}$")


class Bank(BaseModel):
    kind: Literal["bank"]
    title: str  # A field with a keyword's name.


class Payment(BaseModel):
    amount: Decimal
    by: Annotated[Card | Bank, Field(discriminator="kind")]
    on: datetime.date
    parts: list[Annotated[int, Field(ge=1)]] = Field(min_length=2)
    speed: Speed = Field(Speed.SLOW, description="How soon.")
    note: str | None = None


class Tree(BaseModel):
    children: list["Tree"]


GOOD = {"amount": "1.50", "by": {"kind": "bank", "title": "Dr"}, "on": "2026-01-02", "parts": [1, 2]}
both = pytest.mark.parametrize("dialect", ["openai", "anthropic"])


def holding(kind):
    return create_model("Holder", value=(kind, ...)).model_json_schema()


@both
def test_every_object_is_closed_and_good_values_still_fit(dialect):
    original = Payment.model_json_schema()
    untouched = copy.deepcopy(original)
    closed = strict(original, dialect)
    assert original == untouched
    jsonschema.validate({**GOOD, "speed": "fast", "note": None}, closed)
    objects = [part for part in subschemas(closed) if "properties" in part]
    assert [part["additionalProperties"] for part in objects] == [False] * 3
    assert not any(
        {"$ref", "oneOf", "allOf", "default", "pattern"} & part.keys() for part in subschemas(closed)
    )
    assert closed["properties"]["speed"]["description"] == 'How soon. (default: "slow")'


def test_openai_requires_every_field_and_anthropic_only_the_required():
    schema = Payment.model_json_schema()
    assert strict(schema, "openai")["required"] == list(Payment.model_fields)
    assert strict(schema, "anthropic")["required"] == list(GOOD)


def test_bounds_that_anthropic_refuses_move_into_the_description():
    parts = strict(Payment.model_json_schema(), "anthropic")["properties"]["parts"]
    items = {"type": "integer", "description": "(minimum: 1)"}
    assert parts == {"type": "array", "items": items, "description": "(minItems: 2)"}
    assert strict(Payment.model_json_schema(), "openai")["properties"]["parts"]["minItems"] == 2


@pytest.mark.parametrize("field", [{"type": "string"}, {"type": "string", "default": None}])
def test_a_field_that_can_only_be_left_out_is_never_forced(field):
    schema = {"type": "object", "properties": {"branch": field}}
    assert strict(schema, "openai") is None
    assert strict(schema, "anthropic")["required"] == []


def doubling(levels):
    """Small as written, and astronomically large with its references inlined."""
    layers = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 50} for n in range(levels)} | {
        f"d{levels}": {"type": "null"}
    }
    return {"type": "object", "properties": {"a": {"$ref": "#/$defs/d0"}}, "required": ["a"], "$defs": layers}


@both
@pytest.mark.parametrize(
    "schema",
    [
        *map(holding, [dict[str, int], Any, list[Any], tuple[int, str]]),
        Tree.model_json_schema(),
        doubling(8),
        {"type": "object"},
        {"type": "string"},
        {"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}},
        {"$ref": "other.json#/$defs/a"},
        {"type": "object", "properties": {}, "not": {"required": ["a"]}},
        {"type": "object", "properties": {"a": True}, "required": ["a"]},
        {"type": "object", "properties": [], "required": 3},
    ],
)
def test_what_strict_mode_cannot_say_is_left_alone(dialect, schema):
    assert strict(schema, dialect) is None

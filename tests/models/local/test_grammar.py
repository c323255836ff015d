"""Real decoding on the tiny weights, which follow no format unaided: what comes out valid was forced."""

import json
from datetime import date
from decimal import Decimal
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from surefoot.core.messages import Assistant, ToolCall, ToolResult, ToolSpec, User
from surefoot.models.base import Choices, Prompt
from surefoot.models.local import LocalModel, engine, model
from surefoot.models.local.grammar import Rules
from surefoot.models.local.weights import tiny_gguf


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


async def arguments(tiny, schema):
    choices = Choices(tools=[ToolSpec("f", "", schema)])
    reply = await tiny.reply(
        Prompt(instructions="Go.", messages=[User("Go.")], choices=lambda: choices), None
    )
    assert (reply.finish, [call.name for call in reply.calls]) == ("stop", ["f"])
    return reply.calls[0].arguments


class Node(BaseModel):
    size: Literal["S", "M"]
    next: "Node | None" = None


class Parcel(BaseModel):
    code: str = Field(pattern=r"^[A-Z]-\d{2}$")
    kilos: int = Field(ge=7, le=9)
    price: Decimal
    due: date
    box: Node
    pair: tuple[bool, None]
    tags: list[Literal["a", "b"]] = Field(min_length=2, max_length=3)


async def test_a_pydantic_schema_yields_valid_arguments_with_no_spare_white_space(tiny):
    text = await arguments(tiny, Parcel.model_json_schema())
    Parcel.model_validate_json(text)
    assert "\n" not in text and "  " not in text


async def test_constants_come_out_exactly(tiny):
    values = {"wei": 10**22 + 1, "eth": Decimal("1.000000000000000001"), "odd": 'é"\\/\n<|im_end|>'}
    schema = record(**{name: {"const": value} for name, value in values.items()})
    assert json.loads(await arguments(tiny, schema), parse_float=Decimal) == values


async def test_a_choice_of_records_keeps_each_record_whole(tiny):
    pairs = [("A", 1), ("AB", 1.5), ("B", 15)]
    schema = record(id={"type": "string"}, n={"type": "number"}, ok={"type": "boolean"})
    schema["anyOf"] = [{"properties": {"id": {"const": id}, "n": {"const": n}}} for id, n in pairs]
    jsonschema.validate(json.loads(await arguments(tiny, schema)), schema)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {}},
        {"type": "object", "properties": {"a": {"type": "null"}, "b": {"enum": [1, 2]}}},
        {"type": "object", "additionalProperties": {"type": "boolean"}},
        record(a={"allOf": [{"type": ["boolean", "null"]}]}, b={"type": "array", "maxItems": 0}),
        record(a={"type": "null"}) | {"required": ["a", "b"], "additionalProperties": {"type": "boolean"}},
    ],
)
async def test_other_shapes_of_schema(tiny, schema):
    jsonschema.validate(json.loads(await arguments(tiny, schema)), schema)


@pytest.mark.parametrize(
    "schema",
    [
        record(a=True, b=False),
        {"$ref": "#"},
        {"allOf": [{"$ref": "#"}, True]},
        {"anyOf": [record(a={"type": "null"}), record(b=True)]},
        record(a={"enum": []}),
        record(a={"enum": ["", "\0", "\u2028", "\ud800", "<|im_end|>", "x" * 3000]}),
        record(a={"type": "array", "items": [{"type": "null"}]}),
        record(a={"type": "array", "maxItems": 2**53}),
        record(a={"type": "array", "minItems": 3.0, "maxItems": 2}),
        record(a={"type": "string", "minLength": 1.0, "maxLength": 5.0}),
        record(a={"type": "string", "minLength": 5, "maxLength": 2}),
    ],
)
async def test_the_grammar_of_an_odd_schema_compiles(tiny, schema):
    rules = Rules(constraints=False)
    grammar = rules.grammar(rules.document(schema))
    async with engine.shared(tiny_gguf(), tiny.window).connect() as llama:
        assert (await llama.complete(["Go."], grammar.starting_with("~"), 1)).text == "~"


async def test_a_schema_that_the_decoder_refuses_still_gives_a_well_formed_call(tiny):
    schema = record(a={"type": "string", "pattern": "(unclosed", "maxLength": 3})
    assert len(json.loads(await arguments(tiny, schema))["a"]) <= 3


async def test_a_typed_answer_is_json_of_its_schema(tiny):
    schema = record(route={"enum": ["billing", "shipping"]})
    prompt = Prompt(instructions="Route it.", messages=[User("Where is my parcel?")], output_schema=schema)
    reply = await tiny.reply(prompt, None)
    jsonschema.validate(json.loads(reply.text), schema)


async def test_a_capable_model_thinks_and_then_calls_or_answers(monkeypatch):
    """The path of the default model, run on the tiny weights."""
    monkeypatch.setattr(model, "WEAK_BELOW", 0)
    capable, tool = LocalModel("tiny"), ToolSpec("f", "", record(a={"const": 1}))
    history = [
        User("Say hi."),
        Assistant(thought="I call.", calls=(ToolCall("1", "f", '{"a": 1}'),)),
        ToolResult("1", "f", "ok"),
        Assistant(thought="I call.", text="Hi."),
        User("Say hi."),
    ]
    forced = Prompt(instructions="", messages=history, choices=lambda: Choices(tools=[tool], must_call=True))
    call = await capable.reply(forced, None)
    assert call.thought and not call.text
    assert [(one.name, one.arguments) for one in call.calls] == [("f", '{"a": 1}')]

    streamed = []
    answer = await capable.reply(Prompt(instructions="", messages=history, max_output=200), streamed.append)
    assert answer.thought and answer.text and not answer.calls
    assert "".join(streamed) == answer.text


async def test_every_part_of_all_of_counts_wherever_it_is_defined(tiny):
    shared = {name: record(**{name: {"type": "null"}}) for name in "abc"}
    shared["d"] = {"allOf": [{"$ref": "#/$defs/b"}, {"$ref": "#/$defs/c"}]}
    schema = {"allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/d"}], "$defs": shared}
    assert json.loads(await arguments(tiny, schema)) == {"a": None, "b": None, "c": None}

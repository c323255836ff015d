"""Arguments under a server's JSON schema, and its results as values."""

import base64
import re
import socket
from decimal import Decimal

import pytest
from mcp_types import CallToolResult

from surefoot import Attachment
from surefoot.errors import ToolError
from surefoot.mcp.results import value_of
from surefoot.mcp.signature import SchemaSignature
from tests.files import PNG

LINE = {"type": "object", "properties": {"sku": {"type": "string"}, "rush": {"default": True}}}
FIELDS = {
    "amount": {"type": "number", "multipleOf": 0.01},
    "count": {"type": "integer", "default": 500},
    "note": {"type": "string", "default": None},
    "lines": {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#/$defs/Line"}}]},
    "tags": {"type": "object", "properties": {"a": {}}, "additionalProperties": {"type": "string"}},
    "word": {"type": "string", "pattern": r"^(\p{L}+)+$"},
    "code": {"type": "string", "pattern": "^(?!x)"},
}


def bind(given, **schema):
    return SchemaSignature(schema or {"properties": FIELDS, "$defs": {"Line": LINE}}, None).bind(given)


def test_policy_approver_and_server_get_the_same_values_with_defaults_filled_in():
    bound = bind({"amount": Decimal("19.99"), "lines": [{"sku": "A"}], "tags": {"b": "c"}, "word": "Zoë"})
    expected = {"lines": [{"sku": "A", "rush": True}], "tags": {"b": "c"}, "word": "Zoë"}
    assert bound.values == bound.plain == bound.json == {"amount": 19.99, "count": 500, **expected}


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"count": "500"}, "count: must satisfy type: integer"),
        ({"amount": 1, "Amount": 9999}, "there is no 'Amount' (did you mean 'amount'?)"),
        ({"lines": [{"SKU": "A"}]}, "there is no 'SKU'"),
        ({"amount": 0.001}, "amount: must satisfy multipleOf: 0.01"),
        ({"amount": Decimal("0.1000000000000000000001")}, "amount has more digits than can be sent"),
        ({"amount": Decimal("1e999")}, "amount has more digits than can be sent"),
        ({"word": "a" * 100 + "!"}, "word: must satisfy pattern"),  # A backtracking engine would never end.
    ],
)
def test_invalid_arguments_are_refused(given, complaint):
    with pytest.raises(ToolError, match=re.escape(complaint)):
        bind(given)


def test_a_pattern_that_cannot_be_matched_in_linear_time_is_left_to_the_server():
    assert bind({"code": "x"}).values["code"] == "x"


def test_older_drafts_are_understood():
    positive = {"properties": {"n": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}}
    assert bind({"n": 1}, **positive).values == {"n": 1}
    with pytest.raises(ToolError, match="minimum"):
        bind({"n": 0}, **positive)


def test_a_reference_is_never_fetched_or_followed_for_ever():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for reference in (f"http://127.0.0.1:{listener.getsockname()[1]}/a.json", "#/properties/a", "#/no"):
            with pytest.raises(ToolError, match="schema cannot be followed"):
                bind({"a": {}}, properties={"a": {"$ref": reference}})
        with pytest.raises(BlockingIOError):
            listener.accept()


IMAGE = {"type": "image", "data": base64.b64encode(PNG).decode(), "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("content", "structured", "value"),
    [
        (["one", "two"], None, "one\ntwo"),
        (['{ "a":  1 }'], None, '{ "a":  1 }'),
        (['{ "a":  1 }'], {"a": 1}, {"a": 1}),
        (["a\nb"], {"result": "a\nb"}, "a\nb"),
        (["a", "b"], {"result": ["a", "b"]}, {"result": ["a", "b"]}),
        (["a\nb"], {"content": "a\nb"}, "a\nb"),
        (["[ 1 ]"], {"entities": [1]}, {"entities": [1]}),
        (["Gone"], {"success": True, "message": "Gone"}, {"success": True, "message": "Gone"}),
        (["See", IMAGE], None, {"text": "See", "attachments": [Attachment(PNG)]}),
        ([IMAGE], {"content": [IMAGE]}, {"attachments": [Attachment(PNG)]}),
        (
            [{"type": "resource", "resource": {"uri": "a:b", "mimeType": "text/csv", "blob": "aGk="}}],
            None,
            "hi",
        ),
        ([], [1, 2], [1, 2]),
        ([], 0, 0),
        (["Found one"], {"a": 1}, {"text": "Found one", "structured": {"a": 1}}),
        (
            [{"type": "image", "data": "AAAA", "mimeType": "image/png"}],
            None,
            "[image of type image/png, not shown]",
        ),
        ([{"type": "resource", "resource": {"uri": "file:///a", "text": "hi"}}], None, "hi"),
        ([{"type": "resource_link", "name": "a", "uri": "file:///a"}], None, "[resource a: file:///a]"),
    ],
)
def test_a_result_keeps_its_text_and_its_structure_but_says_nothing_twice(content, structured, value):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    assert (
        value_of(CallToolResult.model_validate({"content": blocks, "structuredContent": structured})) == value
    )


@pytest.mark.parametrize("kind", ["string", "integer", "number", "boolean", "null", "array"])
@pytest.mark.parametrize(
    "more", [{}, {"required": ["b"]}, {"additionalProperties": False}, {"minProperties": 2}]
)
def test_a_plain_schema_is_judged_like_any_other(kind, more):
    def verdicts(schema):
        signature = SchemaSignature(schema, schema)
        for value in ["1", 1, 1.0, 1.5, Decimal("1.5"), True, None, []]:
            for given in ({}, {"a": value}, {"a": value, "b": 2}, {"a": value, "b": 2, "c": 3}, {"b": 2}):
                try:
                    bound = repr(signature.bind(given).values)
                except ToolError as error:
                    bound = str(error)
                yield bound, signature.invalid_result(given)

    fields = {"a": {"type": kind}, "b": {"type": "integer", "default": 7}}
    schema = {"type": "object", "properties": fields, **more}
    assert list(verdicts(schema)) == list(verdicts(schema | {"$comment": "This makes it not plain."}))

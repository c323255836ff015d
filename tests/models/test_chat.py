"""Chat Completions, and the habits of the servers that imitate it."""

from decimal import Decimal

import pytest

from surefoot.models import ModelError, Price, Tokens, ToolCall
from tests.models.formats import Says
from tests.models.stand_in import PAY, TO_ALICE, TO_BOB, Raw, events, failure, prompt
from tests.models.test_replies import after

A, B = TO_ALICE[2], TO_BOB[2]


def delta(reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": reason}]}


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def whole(reason="stop", usage=None, **message):
    return Raw({"choices": [{"message": message, "finish_reason": reason}], "usage": usage})


async def read(server, answer, prefix="openai-chat", **settings):
    server.will(answer)
    return await server.model(prefix, **settings).reply(prompt(), None)


STREAMS = {
    "no index": [piece(A[:9], "pay", id="a"), piece(A[9:]), piece(B, "pay", id="b")],
    "no index, interleaved": [
        *(piece(A[:9], "pay", id="a"), piece(B[:9], "pay", id="b")),
        *(piece(A[9:], id="a"), piece(B[9:], id="b")),
    ],
    "one index for both": [
        piece(A, "pay", id="a", index=0),
        piece("", "pay", id="b", index=0),
        piece(B, index=0),
    ],
    "interleaved by index": [
        *(piece(A[:9], "pay", id="a", index=0), piece(B[:9], "pay", id="b", index=1)),
        *(piece(A[9:], index=0), piece(B[9:], index=1)),
    ],
    "empty ids and no index": [piece(A, "pay", id=""), piece(B, "pay", id="")],
    "one id for both": [piece(A, "pay", id="a", index=0), piece(B, "pay", id="a", index=1)],
    "the name on every piece": [
        *(piece(A[:9], "pay", id="a", index=0), piece(A[9:], "pay", id="a", index=0)),
        piece(B, "pay", id="b", index=1),
    ],
    "a new id on every piece": [
        *(piece(A[:9], "pay", id="a", index=0), piece(A[9:], id="a2", index=0)),
        piece(B, "pay", id="b", index=1),
    ],
    "objects": [
        piece({"to": "alice", "amount": 10}, "pay", id="a", index=0),
        piece({"to": "bob", "amount": 20}, "pay", id="b", index=1),
    ],
}


@pytest.mark.parametrize("habit", STREAMS)
async def test_streamed_calls_are_told_apart(server, habit):
    reply = await read(server, events(*STREAMS[habit], delta("stop"), "[DONE]"))
    assert [(call.name, call.arguments) for call in reply.calls] == [("pay", A), ("pay", B)]
    assert reply.finish == "stop"


async def test_an_amount_in_an_argument_object_keeps_every_digit(server):
    arguments = '{"amount":0.123456789012345678901,"to":["é",1e400,null,true]}'
    call = f'{{"id":"","function":{{"name":"pay","arguments":{arguments}}}}}'
    reply = await read(server, Raw(f'{{"choices":[{{"message":{{"tool_calls":[{call}]}}}}]}}'.encode()))
    assert reply.calls == (ToolCall("", "pay", arguments),)


async def test_the_old_function_call_and_content_in_parts_are_read(server):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Paying"}]
    reply = await read(server, whole("function_call", content=parts, function_call={"name": "pay"}))
    assert (reply.text, reply.calls, reply.finish) == ("Paying", (ToolCall("", "pay", ""),), "stop")


@pytest.mark.parametrize(
    ("reasons", "finish"),
    [(["length"], "cut"), (["length", "stop"], "cut"), (["abort"], "cut"), (["content_filter"], "refusal")],
)
async def test_only_a_known_good_ending_lets_calls_run(server, reasons, finish):
    assert (await read(server, events(piece(A, "pay"), *map(delta, reasons), "[DONE]"))).finish == finish


@pytest.mark.parametrize(
    "answer", [events(delta(content="Hi"), "[DONE]"), events(delta("stop", content="Hi"))]
)
async def test_a_finish_reason_or_done_is_enough(server, answer):
    assert (await read(server, answer)).text == "Hi"


async def test_a_connection_lost_after_the_finish_reason_loses_only_the_usage(server):
    reply = await read(server, events(delta("stop", content="Hi"), reset=True))
    assert (reply.text, reply.tokens) == ("Hi", None)


@pytest.mark.parametrize("ending", [delta("error"), {"error": {"code": 502, "message": "Upstream died"}}])
async def test_an_error_outweighs_a_finish_reason_and_done(server, ending):
    with pytest.raises(ModelError) as caught:
        await read(server, events(piece(A, "pay"), delta("tool_calls"), ending, "[DONE]"))
    assert caught.value.transient


async def test_thinking_that_is_counted_only_in_the_total_is_billed(server):
    usage = {
        "prompt_tokens": 20,
        "completion_tokens": 198,
        "total_tokens": 623,
        "prompt_tokens_details": None,
    }
    assert (await read(server, whole(content="Hi", usage=usage), "gemini")).tokens == Tokens(20, 603)


async def test_a_request_holds_nothing_that_was_not_asked_for(server):
    await read(server, Says("Hi"))
    assert server.last.keys() == {"model", "store", "tools", "messages", "max_completion_tokens"}
    assert server.last["store"] is False
    server.will(Says("Hi"))
    await server.model("openai-chat").reply(prompt(), len)
    assert (server.last["stream"], server.last["stream_options"]) == (True, {"include_usage": True})


@pytest.mark.parametrize("preset", ["ollama", "openrouter", "gemini"])
async def test_presets_get_only_the_fields_that_they_read(server, preset):
    await read(server, Says("Hi"), preset)
    assert server.last.keys() == {"model", "tools", "messages", "max_tokens"}
    assert server.last["tools"][0]["function"]["parameters"] == PAY.parameters


async def test_fields_that_a_server_does_not_know_are_dropped(server):
    server.will(
        failure(400, 'Invalid JSON payload received. Unknown name "store": Cannot find field.'),
        Raw({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]}, 422),
        failure(400, "Unrecognized request argument supplied: max_completion_tokens"),
    )
    await read(server, Says("Hi"), stream=True)
    assert server.last.keys() == {"model", "tools", "messages", "stream", "max_tokens"}


async def test_response_format_is_kept_away_from_tools_on_a_compatible_server(server):
    server.will(Says("{}"), Says("{}"))
    model = server.model("openai-chat")
    await model.reply(prompt(output_schema=PAY.parameters), None)
    assert "response_format" not in server.last
    await model.reply(prompt(output_schema=PAY.parameters, tools=()), None)
    assert server.last["response_format"]["json_schema"]["schema"]["required"] == ["to", "amount"]


@pytest.mark.parametrize("prefix", ["gemini", "openai-chat"])
async def test_a_thought_signature_goes_back_on_its_own_call(server, prefix):
    server.will(Says(calls=(TO_ALICE, TO_BOB), thought="Hm."), Says("Done"))
    model = server.model(prefix, "gemini-3", stream=True)
    await model.reply(prompt(*after(await model.reply(prompt(), None))), None)
    extras = [call.get("extra_content") for call in server.last["messages"][2]["tool_calls"]]
    assert extras == [{"google": {"thought_signature": "signed:call_a"}}, None]


@pytest.mark.parametrize("thought", ["Hm.", ""])
async def test_reasoning_content_goes_back_even_when_empty(server, thought):
    reply = await read(server, events(delta(reasoning_content=thought), piece(A, "pay", id="a"), "[DONE]"))
    server.will(Says("Done"))
    await server.model("openai-chat").reply(prompt(*after(reply)), None)
    assert server.last["messages"][2]["reasoning_content"] == thought


async def test_openrouters_reasoning_details_go_back_joined(server):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    details = [{**text, "text": "Let me "}, {**text, "text": "see"}, {**text, "signature": "sig"}, sealed]
    frames = [delta(reasoning_details=[detail]) for detail in details]
    reply = await read(server, events(*frames, piece(A, "pay", id="a"), "[DONE]"), "openrouter")
    server.will(Says("Done"))
    await server.model("openrouter").reply(prompt(*after(reply)), None)
    joined = {**text, "text": "Let me see", "signature": "sig"}
    assert server.last["messages"][2]["reasoning_details"] == [joined, sealed]


async def test_openrouters_own_charge_is_used_unless_the_user_set_a_price(server):
    answer = whole(content="Hi", usage={"prompt_tokens": 5, "completion_tokens": 5, "cost": 0.00123})
    assert (await read(server, answer, "openrouter")).usd == Decimal("0.00123")
    assert (await read(server, answer, "openrouter", price=Price(input=1, output=1))).usd is None


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "thought", "text"),
    [
        ("\n<think>\nFrance, so Paris.\n</think>\n\nParis. ", "France, so Paris.", "Paris. "),
        ("<think>Still going", "Still going", ""),
        (" <thing> and <think>a</think>", "", " <thing> and <think>a</think>"),
    ],
    ids=["closed", "open", "not at the start"],
)
async def test_thinking_left_in_the_text_is_neither_the_answer_nor_streamed(
    server, content, thought, text, size
):
    deltas = [delta(content=content[at : at + size]) for at in range(0, len(content), size)]
    server.will(events(*deltas, "[DONE]"))
    shown = []
    reply = await server.model("openai-chat").reply(prompt(), shown.append)
    assert (reply.thought, reply.text, "".join(shown)) == (thought, text, text)

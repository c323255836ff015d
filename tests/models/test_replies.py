"""What every wire format must do, one attempt at a time."""

import json
from dataclasses import replace

import pytest

from surefoot.models import Assistant, ModelError, Tokens, ToolCall, ToolResult, User
from tests.models.formats import Says
from tests.models.stand_in import PAY, PREFIXES, TO_ALICE, TO_BOB, failure, prompt

THINKS = Says("Paying now.", (TO_ALICE, TO_BOB), thought="Both are owed. Déjà vu 🙂")


def after(reply, **changes):
    """The history that follows a reply, with `native` through JSON as in the journal."""
    said = Assistant(reply.text, reply.calls, reply.thought, json.loads(json.dumps(reply.native)))
    results = [ToolResult(call.id, call.name, "paid") for call in reply.calls]
    return User("Pay Alice"), replace(said, **changes), *(results or [User("Go on")])


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def model(request, server, prefix):
    return server.model(prefix, stream=request.param)


async def test_text_thought_calls_and_usage_arrive(server, model):
    server.will(replace(THINKS, usage=(1000, 50, 700, 200)))
    shown = []
    reply = await model.reply(prompt(), shown.append)
    assert (reply.text, reply.thought, reply.finish) == (THINKS.text, THINKS.thought, "stop")
    assert reply.calls == (ToolCall(*TO_ALICE), ToolCall(*TO_BOB))
    assert reply.tokens == Tokens(1000, 50, cache_read=700, cache_write=200)
    assert shown == (["Payin", "g now", "."] if server.last.get("stream") else ["Paying now."])


@pytest.mark.parametrize("asked", [True, False])
async def test_a_server_may_answer_in_the_other_form(server, prefix, asked):
    server.streams = not asked
    server.will(THINKS)
    shown = []
    reply = await server.model(prefix, stream=asked).reply(prompt(), shown.append)
    assert reply.text == "".join(shown) == THINKS.text
    assert len(reply.calls) == 2


async def test_missing_usage_is_not_zero(server, model):
    server.will(Says("Hi", usage=None), Says("Hi", usage=(0, 0, 0, 0)))
    assert [(await model.reply(prompt(), None)).tokens for _ in range(2)] == [None, None]


async def test_a_reply_that_hit_the_cap_is_cut_even_if_its_call_parses(server, model):
    server.will(Says(calls=(TO_ALICE,), end="cut"))
    assert (await model.reply(prompt(), None)).finish == "cut"


async def test_a_refusal_carries_its_reason(server, model):
    server.will(Says("I can't help with that.", (TO_ALICE,), end="refusal"))
    reply = await model.reply(prompt(), None)
    assert (reply.finish, reply.text) == ("refusal", "I can't help with that.")


async def test_cut_arguments_are_passed_on_unrepaired(server, prefix):
    server.will(Says(calls=(("call_a", "pay", '{"to":"alice","amount":10'),)))
    reply = await server.model(prefix, stream=True).reply(prompt(), None)
    assert reply.calls[0].arguments == '{"to":"alice","amount":10'


@pytest.mark.parametrize("fault", ["error", "eof", "reset"])
async def test_a_stream_that_fails_after_a_whole_call_is_a_billed_transient_error(server, prefix, fault):
    server.will(Says("Paying", (TO_ALICE,), fault=fault))
    with pytest.raises(ModelError, match="overloaded" if fault == "error" else "broke off") as caught:
        await server.model(prefix, stream=True).reply(prompt(), None)
    assert caught.value.transient and caught.value.billed


async def test_an_error_in_the_callers_on_text_is_not_taken_for_the_servers(server, model):
    server.will(Says("Hi"))
    with pytest.raises(KeyError):
        await model.reply(prompt(), {}.__getitem__)


async def test_reasoning_goes_back_but_is_stored_once(server, model):
    server.will(THINKS, Says("Done"))
    reply = await model.reply(prompt(), None)
    stored = json.dumps(reply.native)
    assert not any(piece in stored for piece in ("Paying", "owed", "alice"))
    await model.reply(prompt(*after(reply)), None)
    assert len(server.seen) == 2
    assert THINKS.thought in json.dumps(server.last, ensure_ascii=False)


async def test_a_replay_takes_text_ids_and_arguments_from_the_history(server, model):
    server.will(THINKS, Says("Done"))
    reply = await model.reply(prompt(), None)
    mended = (ToolCall("made_up_1", "pay", "{}"), ToolCall("made_up_2", "pay", '{"to":"carol"}'))
    await model.reply(
        prompt(*after(replace(reply, calls=mended, text="A guard put this longer text here."))), None
    )
    sent = json.dumps(server.last)
    assert sent.count("made_up_2") == 2 and "carol" in sent and "A guard put this longer text here." in sent
    assert "call_a" not in sent and "bob" not in sent


@pytest.mark.parametrize("second", [*PREFIXES, "gemini"])
@pytest.mark.parametrize("first", [*PREFIXES, "gemini"])
async def test_any_provider_takes_a_history_from_any_other(server, first, second):
    odd_id = "functions.pay:0|" + "x" * 80
    server.will(replace(THINKS, calls=(TO_ALICE, (odd_id, *TO_BOB[1:]))), Says("Done"))
    reply = await server.model(first, f"{first}-1").reply(prompt(), None)
    assert (await server.model(second, f"{second}-1").reply(prompt(*after(reply)), None)).text == "Done"
    assert len(server.seen) == 2
    assert ("owed" in json.dumps(server.last)) == (first == second)


async def test_empty_and_thought_only_turns_leave_a_valid_history(server, model):
    server.will(Says(thought="Hm."), Says("Done"))
    history = [*after(await model.reply(prompt(), None)), Assistant(), User(" "), User("")]
    history += [Assistant("\n", (ToolCall("a", "pay", "{}"), ToolCall("b", "pay", "{}")))]
    history += [ToolResult("a", "pay", ""), ToolResult("b", "pay", "", is_error=True), User("A note")]
    assert (await model.reply(prompt(*history), None)).text == "Done"
    assert len(server.seen) == 2


async def test_text_that_utf8_cannot_hold_is_mended_both_ways(server, prefix):
    server.will(Says("1234\ud83d\ude42 and \ud83d\0"))  # The stream splits the pair after its first half.
    reply = await server.model(prefix, stream=True).reply(prompt(User("file\udce9.txt")), str.encode)
    assert reply.text == "1234🙂 and \ufffd\ufffd"
    assert "file\ufffd.txt" in json.dumps(server.last, ensure_ascii=False)


async def test_each_request_carries_its_own_cap_instructions_and_tools(server, model):
    server.will(*[Says("Hi")] * 3)
    tools = (PAY,)
    await model.reply(prompt(tools=tools, max_output=111), None)
    await model.reply(prompt(tools=tools, max_output=222, instructions="Be quick."), None)
    await model.reply(prompt(tools=(), instructions=""), None)
    first, second, third = (json.dumps(seen.body) for seen in server.seen)
    assert 'tokens": 111' in first and "Be careful." in first
    assert 'tokens": 222' in second and "Be quick." in second
    assert not any(word in third for word in ("tools", "system", "instructions"))


async def test_a_message_is_encoded_once(server, model):
    server.will(Says("Hi"), Says("Hi"))
    message = User("first")
    await model.reply(prompt(message), None)
    object.__setattr__(message, "text", "changed behind the codec's back")
    await model.reply(prompt(message), None)
    assert server.seen[0].body == server.seen[1].body


async def test_a_schema_that_the_server_will_not_enforce_is_sent_as_it_was(server, model):
    server.will(failure(400, "tools.0: strict is not supported by this model"), Says("Hi"), Says("Hi"))
    tools = (PAY,)
    for _ in range(2):
        await model.reply(prompt(tools=tools), None)
    assert ['"strict": true' in json.dumps(seen.body) for seen in server.seen] == [True, False, False]
    assert json.dumps(PAY.parameters) in json.dumps(server.last)


async def test_a_refusal_that_persists_is_reported(server, model):
    server.will(*[failure(400, "strict is not supported")] * 5)
    with pytest.raises(ModelError, match="strict is not supported"):
        await model.reply(prompt(), None)
    assert len(server.seen) == 2

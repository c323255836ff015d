"""What a whole run does with each kind of reply. The stand-in refuses any history that a provider would."""

import asyncio
import json

import pytest
from pydantic import BaseModel

from surefoot import Policy, ToolError, action, tool
from tests.models.formats import Says
from tests.models.stand_in import TO_ALICE, TO_BOB, events, failure

DONE = Says("Done.")


class Receipt(BaseModel):
    to: str
    note: str | None = None


def sent(server):
    return json.dumps(server.last)


async def test_calls_run_in_order_and_the_text_streams(desk, server, prefix):
    server.will(Says(calls=(TO_ALICE, TO_BOB), thought="Two payments."), Says("Both are paid."))
    async with desk.agent(server.model(prefix)).stream("Pay them") as run:
        pieces = [event.text async for event in run if event.type == "text"]
    assert (run.result.output, desk.paid) == ("Both are paid.", ["alice 10", "bob 20"])
    assert pieces == ["Both ", "are p", "aid."]
    assert (run.result.usage.steps, run.result.usage.input_tokens, run.result.usage.output_tokens) == (
        2,
        200,
        40,
    )


@pytest.mark.parametrize(
    ("says", "told"),
    [
        (Says(calls=(TO_ALICE,), end="cut"), "cut off"),
        (Says(calls=((*TO_ALICE[:2], TO_ALICE[2][:-1]),), end="cut"), "cut off"),
        (Says(calls=((*TO_ALICE[:2], TO_ALICE[2][:-1]),)), "not valid JSON"),
    ],
    ids=["whole but cut", "cut short", "cut short but called finished"],
)
async def test_a_cut_call_never_runs_and_the_model_may_try_again(desk, server, prefix, says, told):
    server.will(says, Says(calls=(TO_BOB,)), DONE)
    result = await desk.agent(server.model(prefix, stream=True)).run("Pay them")
    assert (result.status, desk.paid) == ("completed", ["bob 20"])
    assert told in sent(server)


async def test_a_refusal_runs_nothing_and_is_no_answer(desk, server, prefix):
    server.will(Says("I cannot help with that.", calls=(TO_ALICE,), end="refusal"))
    result = await desk.agent(server.model(prefix)).run("Pay Alice")
    assert (result.status, result.output, desk.paid, len(server.seen)) == ("failed", None, [], 1)
    assert "I cannot help with that." in result.message


@pytest.mark.parametrize("fault", ["error", "eof", "reset"])
async def test_a_stream_that_fails_runs_nothing_and_is_asked_for_again(desk, server, prefix, fault):
    server.will(Says("Paying", calls=(TO_ALICE,), fault=fault), Says(calls=(TO_BOB,)), DONE)
    async with desk.agent(server.model(prefix)).stream("Pay them") as run:
        kinds = [event.type async for event in run]
    assert (run.result.status, desk.paid, kinds.count("reset")) == ("completed", ["bob 20"], 1)
    assert "Paying" not in sent(server)


@pytest.mark.parametrize("call_id", ["", "call_0", "functions.pay:0"], ids=["empty", "reused", "foreign"])
async def test_calls_with_poor_ids_each_get_their_own_result(desk, server, prefix, call_id):
    alice, bob = (call_id, *TO_ALICE[1:]), (call_id, *TO_BOB[1:])
    server.will(Says(calls=(alice, bob)), Says(calls=((call_id, "balance", ""),)), DONE)
    result = await desk.agent(server.model(prefix)).run("Pay them")
    assert (result.status, desk.paid) == ("completed", ["alice 10", "bob 20"])
    items = server.last.get("input") or server.last["messages"]
    blocks = [block for item in items if isinstance(item.get("content"), list) for block in item["content"]]
    ids = {part.get(key) for part in items + blocks for key in ("tool_call_id", "call_id", "tool_use_id")}
    assert len(ids - {None}) == 3


@pytest.mark.parametrize("index", [{}, {"index": 0}], ids=["no index", "one index"])
async def test_a_compatible_servers_habits_still_pay_each_person_once(desk, server, index):
    def delta(call_id, name, arguments):
        call = {**index, "id": call_id, "function": {"name": name, "arguments": arguments}}
        return {"choices": [{"delta": {"tool_calls": [call]}}]}

    as_object = delta(*TO_BOB[:2], json.loads(TO_BOB[2]))
    stop = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    server.will(events(delta(*TO_ALICE), as_object, delta("c", "balance", ""), stop), DONE)
    result = await desk.agent(server.model("ollama")).run("Pay them")
    assert (result.status, desk.paid) == ("completed", ["alice 10", "bob 20"])
    replayed = [call["function"]["arguments"] for call in server.last["messages"][2]["tool_calls"]]
    assert replayed == [TO_ALICE[2], TO_BOB[2], "{}"]


async def test_an_output_type_is_asked_for_natively_and_checked_all_the_same(desk, server, prefix):
    server.will(Says('{"to": 7}'), Says('{"to": "alice", "note": null}'))
    result = await desk.agent(server.model(prefix), tools=[], policy=None, output_type=Receipt).run("Who?")
    assert (result.output, result.usage.steps) == (Receipt(to="alice"), 2)
    match server.last:
        case {"response_format": {"json_schema": shape}} | {"text": {"format": shape}}:
            assert shape["strict"]
        case _:
            shape = server.last["output_config"]["format"]
    assert list(shape["schema"]["properties"]) == ["to", "note"]
    assert shape["schema"]["additionalProperties"] is False


async def test_a_model_that_repeats_itself_is_stopped_well_before_the_step_limit(desk, server, prefix):
    server.will(*(Says(calls=((f"call_{n}", "balance", "{}"),)) for n in range(20)))
    result = await desk.agent(server.model(prefix)).run("What is left?")
    assert (result.status, result.reason) == ("stopped", "guard")
    assert len(server.seen) < 10


@pytest.mark.parametrize("kind", [tool, action])
async def test_a_turn_cancelled_in_its_only_call_does_not_block_the_next(desk, server, prefix, kind):
    begun = asyncio.Event()

    @kind(timeout=0.05 if kind is action else 60)
    async def pay(to: str, amount: int) -> str:
        begun.set()
        await asyncio.Event().wait()

    policy = Policy.parse("[actions.pay]" if kind is action else "")
    agent = desk.agent(server.model(prefix), tools=[pay], policy=policy)
    server.will(Says(calls=(TO_ALICE,), thought="Paying."), DONE)
    first = asyncio.create_task(agent.run("Pay Alice", conversation="c"))
    await begun.wait()
    first.cancel()
    await asyncio.wait([first])
    result = await agent.run("Never mind", conversation="c")
    assert (result.output, len(server.seen)) == ("Done.", 2)
    assert ("unknown" if kind is action else "interrupted") in sent(server).lower()


async def test_a_history_too_long_for_the_server_is_shortened_without_parting_a_call_from_its_result(
    desk, server, prefix
):
    @tool
    async def page(number: int) -> str:
        return f"Page {number}. " + "word " * 300

    def reads(number):
        return Says(
            calls=((f"call_{number}", "page", f'{{"number":{number}}}'),), thought="Next.", usage=None
        )

    server.will(*map(reads, range(6)), failure(400, "prompt is too long"), reads(6), DONE)
    result = await desk.agent(server.model(prefix), tools=[page], policy=None).run("Read the book")
    assert (result.status, len(server.seen)) == ("completed", 9)
    assert len(json.dumps(server.seen[7].body)) < len(json.dumps(server.seen[6].body))
    assert desk.stored.count(b"Page 0. " + b"word " * 300)


async def test_a_reply_with_nothing_in_it_leaves_a_history_that_is_accepted(desk, server, prefix):
    server.will(Says(), Says(thought="Hmm."), DONE)
    assert (await desk.agent(server.model(prefix)).run("Hello")).output == "Done."


async def test_a_model_that_only_thought_can_go_on_from_its_thought(desk, server, prefix):
    server.will(Says(thought="Alice is owed ten."), DONE)
    assert (await desk.agent(server.model(prefix)).run("Pay Alice")).output == "Done."
    assert sent(server).count("Alice is owed ten.") == 1


async def test_the_model_can_tell_a_tools_error_from_its_result(desk, server, prefix):
    @tool
    def balance() -> str:
        raise ToolError("0")

    server.will(Says(calls=(("call_a", "balance", "{}"),)), DONE)
    await desk.agent(server.model(prefix), tools=[balance], policy=None).run("What is left?")
    assert ('"content": "0", "is_error": true' if prefix == "anthropic" else '"Error: 0"') in sent(server)

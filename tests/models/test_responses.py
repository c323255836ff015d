"""What is particular to OpenAI Responses."""

from dataclasses import replace

import pytest

from surefoot.models import ModelError, ToolSpec
from tests.models.formats import Says
from tests.models.stand_in import PAY, TO_ALICE, Raw, events, failure, prompt
from tests.models.test_replies import THINKS, after

CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_a", "name": "pay", "arguments": TO_ALICE[2]}


def message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content, **fields}


def response(*output, status="completed", **fields):
    return Raw({"status": status, "output": output, **fields})


async def replayed(server, *answers):
    """The first reply, and its items as the next request held them."""
    server.will(*answers, Says("Done"))
    model = server.model("openai")
    reply = await model.reply(prompt(), None)
    await model.reply(prompt(*after(reply)), None)
    return reply, server.last["input"][1 : -max(1, len(reply.calls))]


async def test_requests_are_stateless_and_state_strict_on_every_tool(server):
    server.will(Says("{}"))
    loose = ToolSpec("note", "Keep a note.", {"type": "object", "additionalProperties": True})
    await server.model("openai").reply(prompt(tools=(PAY, loose), output_schema=PAY.parameters), None)
    body = server.last
    assert body.keys() == {"model", "store", "include", "instructions", "tools", "text", "input"} | {
        "max_output_tokens",
        "stream",
    }
    assert (body["store"], body["stream"], body["include"]) == (False, True, ["reasoning.encrypted_content"])
    assert [tool["strict"] for tool in body["tools"]] == [True, False]
    assert body["text"]["format"]["strict"] is True


async def test_items_go_back_whole_and_in_order(server):
    _, items = await replayed(server, replace(THINKS, calls=(TO_ALICE,)))
    summary = [{"type": "summary_text", "text": THINKS.thought}]
    assert items == [
        {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed:rs_1"},
        message("Paying now.", id="msg_1", status="completed", phase="commentary"),
        {**CALL, "id": "fc_1_0", "status": "completed"},
    ]
    assert server.last["input"][-1] == {"type": "function_call_output", "call_id": "call_a", "output": "paid"}


async def test_commentary_is_not_part_of_a_final_answer(server):
    output = [message("Nearly there.", phase="commentary"), message('{"ok":true}', phase="final_answer")]
    reply, items = await replayed(server, response(*output))
    assert (reply.text, reply.thought, items) == ('{"ok":true}', "Nearly there.", output)


async def test_reasoning_with_no_encrypted_content_is_left_out_with_every_id(server):
    _, items = await replayed(server, response({"type": "reasoning", "id": "rs_1", "summary": []}, CALL))
    assert items == [{key: value for key, value in CALL.items() if key != "id"}]


async def test_ids_are_left_out_for_a_proxy_that_looks_them_up(server):
    _, items = await replayed(server, THINKS, failure(404, "Item with id 'rs_1' not found."))
    assert items[0]["encrypted_content"] == "sealed:rs_1"
    assert not any("id" in item for item in items)


async def test_reasoning_sealed_for_another_account_is_left_out(server):
    _, items = await replayed(server, THINKS, failure(400, code="invalid_encrypted_content"))
    assert [item["type"] for item in items] == ["message", "function_call", "function_call"]


@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        (response(CALL, status="incomplete", incomplete_details={"reason": "steered"}), "cut"),
        (response(CALL, status="incomplete", incomplete_details={"reason": "content_filter"}), "refusal"),
        (response(CALL, status="cancelled"), "cut"),
        (response({**CALL, "status": "incomplete"}), "cut"),
    ],
)
async def test_calls_run_only_from_a_completed_response(server, answer, finish):
    server.will(answer)
    assert (await server.model("openai").reply(prompt(), None)).finish == finish


@pytest.mark.parametrize(("code", "transient"), [("server_error", True), ("invalid_prompt", False)])
async def test_a_failed_response_is_classified_by_its_code(server, code, transient):
    failed = {"status": "failed", "output": [CALL], "error": {"code": code, "message": "No luck"}}
    server.will(events({"type": "response.failed", "response": failed}))
    with pytest.raises(ModelError, match="No luck") as caught:
        await server.model("openai").reply(prompt(), None)
    assert caught.value.transient == transient


async def test_items_come_from_their_done_events_when_the_last_event_has_none(server):
    done = {"type": "response.output_item.done", "item": CALL}
    server.will(events(done, {"type": "response.completed", "response": {"output": None}}))
    reply = await server.model("openai").reply(prompt(), None)
    assert (reply.finish, reply.calls[0].id) == ("stop", "call_a")


async def test_a_text_that_comes_with_no_deltas_is_still_shown(server):
    said = {"type": "message", "content": [{"type": "output_text", "text": "Paid."}]}
    server.will(events({"type": "response.completed", "response": {"output": [said]}}))
    shown = []
    await server.model("openai").reply(prompt(), shown.append)
    assert shown == ["Paid."]

"""What is particular to Anthropic Messages."""

from dataclasses import replace

import pytest

from surefoot.models import Assistant, ModelError, Tokens, ToolCall, ToolResult, ToolSpec, User
from tests.models.formats import Says, signature
from tests.models.stand_in import PAY, TO_ALICE, Raw, events, prompt
from tests.models.test_replies import THINKS, after

USE = {"type": "tool_use", "id": "call_a", "name": "pay", "input": {"to": "alice", "amount": 10}}


def message(*content, reason="tool_use", **usage):
    return Raw({"content": content, "stop_reason": reason, "usage": {"input_tokens": 5, **usage}})


async def test_blocks_go_back_unchanged_and_in_order(server):
    sent = []

    def interleaved(request):
        signed = {"type": "thinking", "signature": signature(request, 1)}
        sent.extend([{**signed, "thinking": ""}, {"type": "redacted_thinking", "data": "abc"}])
        sent.extend([{**signed, "thinking": "One\0"}, {"type": "text", "text": "First"}, USE])
        sent.extend([{**signed, "thinking": " Two\n"}, {"type": "text", "text": "Then"}, {**USE, "id": "b"}])
        return message(*sent)

    server.will(interleaved, Says("Done"))
    model = server.model("anthropic")
    await model.reply(prompt(*after(await model.reply(prompt(), None))), None)
    assert server.last["messages"][1] == {"role": "assistant", "content": sent}


@pytest.mark.parametrize(("stale", "requests"), [(True, 2), (False, 3)])
async def test_thinking_is_left_out_once_its_signature_is_void(server, stale, requests):
    server.will(THINKS, Says("Done"), Says("Done"))
    model, tools = server.model("anthropic"), (PAY,)
    reply = await model.reply(prompt(tools=tools), None)
    await model.reply(prompt(User("Another task"), *after(reply, stale=stale)[1:], tools=tools), None)
    assert [block["type"] for block in server.last["messages"][1]["content"]] == [
        "text",
        "tool_use",
        "tool_use",
    ]
    assert len(server.seen) == requests
    await model.reply(prompt(*after(reply), tools=tools), None)  # Another run keeps its thinking.
    assert server.last["messages"][1]["content"][0]["type"] == "thinking"


async def test_results_share_the_next_message_ahead_of_any_text(server):
    server.will(Says("Done"))
    calls = (ToolCall("a", "pay", "{}"), ToolCall("b", "pay", "{}"))
    results = ToolResult("a", "pay", "paid"), ToolResult("b", "pay", "no funds", is_error=True)
    await server.model("anthropic").reply(
        prompt(User("Go"), Assistant("", calls), *results, User("Note")), None
    )
    assert server.last["messages"][2]["content"] == [
        {"type": "tool_result", "tool_use_id": "a", "content": "paid"},
        {"type": "tool_result", "tool_use_id": "b", "content": "no funds", "is_error": True},
        {"type": "text", "text": "Note"},
    ]


@pytest.mark.parametrize(
    ("extra_body", "marker"),
    [
        ({}, {"type": "ephemeral"}),
        ({"cache_control": {"type": "ephemeral", "ttl": "1h"}}, {"type": "ephemeral", "ttl": "1h"}),
        ({"cache_control": None}, None),
    ],
)
async def test_the_instructions_and_the_history_are_cached_by_default(server, extra_body, marker):
    server.will(Says("Hi"))
    await server.model("anthropic", extra_body=extra_body).reply(prompt(), None)
    assert server.last.get("cache_control") == server.last["system"][0].get("cache_control") == marker


async def test_writes_to_the_hour_long_cache_are_counted_apart(server):
    split = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    server.will(message(USE, output_tokens=7, cache_creation_input_tokens=300, cache_creation=split))
    assert (await server.model("anthropic").reply(prompt(), None)).tokens == Tokens(305, 7, 0, 300, 200)


@pytest.mark.parametrize(
    "reason", ["end_turn", "stop_sequence", "pause_turn", "model_context_window_exceeded", "a_new_one", None]
)
async def test_calls_run_only_on_tool_use(server, reason):
    server.will(message(USE, reason=reason))
    assert (await server.model("anthropic").reply(prompt(), None)).finish == "cut"


async def test_a_reply_that_broke_its_schema_is_discarded_but_billed(server):
    server.will(message({"type": "text", "text": "{"}, USE, reason="schema_enforcement_failed"))
    reply = await server.model("anthropic").reply(prompt(), None)
    assert (reply.finish, reply.text, reply.calls, reply.tokens) == ("cut", "", (), Tokens(5))


async def test_unknown_events_and_blocks_are_skipped(server):
    server.will(
        events(
            {"type": "message_start", "message": {}},
            {"type": "novelty"},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "novelty"}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "novelty_delta"}},
            {"type": "content_block_start", "index": 1, "content_block": {**USE, "input": {}}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
            {"type": "message_stop"},
        )
    )
    reply = await server.model("anthropic").reply(prompt(), None)
    assert (reply.finish, reply.calls) == ("stop", (ToolCall("call_a", "pay", "{}"),))


async def test_an_error_event_is_classified_by_its_type(server):
    server.will(events({"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}))
    with pytest.raises(ModelError) as caught:
        await server.model("anthropic").reply(prompt(), None)
    assert not caught.value.transient


@pytest.mark.parametrize(("cap", "budget"), [(9000, 8000), (3000, 1500), (1000, None)])
async def test_a_thinking_budget_stays_below_the_cap(server, cap, budget):
    server.will(replace(THINKS, calls=(TO_ALICE,)))
    model = server.model("anthropic", extra_body={"thinking": {"type": "enabled", "budget_tokens": 8000}})
    await model.reply(prompt(max_output=cap), None)
    assert server.last.get("thinking", {}).get("budget_tokens") == budget
    assert model.max_output > 8000


@pytest.mark.parametrize(("required", "strict"), [(["to", "amount"], 19), ([], 12)])
async def test_tools_past_the_limits_of_strict_mode_are_sent_plain(server, required, strict):
    server.will(Says("{}"))
    tools = [ToolSpec(f"pay_{n}", "Pay.", {**PAY.parameters, "required": required}) for n in range(30)]
    await server.model("anthropic").reply(prompt(tools=tools, output_schema=PAY.parameters), None)
    assert [tool.get("strict", False) for tool in server.last["tools"]] == [n < strict for n in range(30)]
    assert server.last["output_config"]["format"]["schema"]["additionalProperties"] is False

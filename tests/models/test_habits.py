"""Providers' habits, simulated from their documentation and from the errors that their users report."""

import json
import re
from decimal import Decimal
from itertools import pairwise

import pytest

from surefoot.models import Assistant, ModelError, Price, Tokens, ToolCall, ToolResult, User
from tests.models.formats import Says
from tests.models.sdk_types import fits
from tests.models.stand_in import Raw, events, failure, prompt
from tests.models.test_chat import delta, whole
from tests.models.test_replies import after

STOP = {"code": "misalignment_policy_violation", "message": "Held for review."}
SAFETY_STOPS = {
    "HTTP 403": Raw({"error": STOP | {"type": "invalid_request_error"}}, 403, {"x-should-retry": "true"}),
    "HTTP 500": Raw({"error": STOP}, 500),
    "an error event": events({"type": "error", **STOP}),
    "a wrapped error event": events({"type": "error", "error": STOP}),
    "a body under HTTP 200": Raw({"status": "failed", "error": STOP}),
    "cyber": failure(400, "No.", code="cyber_policy"),
    "bio": events({"error": {"code": "bio_policy", "message": "No."}}),
    "an image": failure(400, "This image breaks a strict rule.", code="image_content_policy_violation"),
    "Azure": failure(400, "Filtered.", innererror={"code": "ResponsibleAIPolicyViolation"}),
    "Claude": failure(400, "Output blocked by content filtering policy", type="invalid_request_error"),
    "through OpenRouter": failure(502, "Provider error", metadata={"raw": json.dumps({"error": STOP})}),
    "through LiteLLM": failure(400, "litellm.ContentPolicyViolationError: rejected", code="400"),
    "quoted by LiteLLM": failure(
        500, f"APIError: {json.dumps({'message': 'No. ' * 200, 'code': 'cyber_policy'})}"
    ),
    "named by OpenRouter": failure(403, "Provider error", metadata={"provider_code": STOP["code"]}),
    "a code beside the words": Raw({"code": STOP["code"], "error": "Held."}, 403),
    "through FastAPI": Raw({"detail": {"error": STOP}}, 403),
    "DeepSeek": failure(400, "Content Exists Risk"),
}
# Another provider's step, and a note straight after its results.
FOREIGN = (
    User("Pay"),
    User("The balance is 100."),
    Assistant("", (ToolCall("toolu_01A", "pay", "{}"), ToolCall("toolu_01B", "no such.tool", "{}"))),
    ToolResult("toolu_01A", "pay", "Paid"),
    ToolResult("toolu_01B", "no such.tool", "There is no such tool", True),
    User("Go on."),
)


async def error_of(server, prefix, answer, **settings):
    server.will(answer)
    with pytest.raises(ModelError) as caught:
        await server.model(prefix, **settings).reply(prompt(), None)
    return caught.value


def neighbours(body):
    return set(pairwise(message["role"] for message in body["messages"]))


@pytest.mark.parametrize("answer", SAFETY_STOPS.values(), ids=SAFETY_STOPS)
async def test_a_safety_stop_is_known_for_one_and_never_sent_again(server, prefix, answer):
    error = await error_of(server, prefix, answer)
    assert (error.safety_stop, error.transient, len(server.seen)) == (True, False, 1)


async def test_a_safety_stop_counts_even_after_the_reply_was_cut(server):
    assert (await error_of(server, "openai-chat", events(delta("length"), {"error": STOP}))).safety_stop


async def test_an_error_that_only_quotes_a_policy_is_no_safety_stop(server):
    error = await error_of(server, "openai-chat", failure(400, "Bad field", input="our content_filter"))
    assert not error.safety_stop


@pytest.mark.parametrize(
    ("prefix", "body"),
    [
        ("openai-chat", whole("content_filter", content="Pay").body),
        (
            "openai",
            {"status": "incomplete", "output": [], "incomplete_details": {"reason": "content_filter"}},
        ),
        ("openai-chat", {"choices": [{"finish_reason": "content_filter"}]}),
        ("openai-chat", whole("BLOCKLIST").body),
        ("openai-chat", {"choices": [{"finish_reason": "error", "native_finish_reason": "SAFETY"}]}),
    ],
)
async def test_a_filter_is_a_safety_stop_and_the_models_own_refusal_is_not(server, prefix, body):
    server.will(Raw(body), Says("No.", end="refusal"))
    replies = [await server.model(prefix).reply(prompt(), None) for _ in range(2)]
    assert [(reply.finish, reply.safety_stop) for reply in replies] == [("refusal", True), ("refusal", False)]


@pytest.mark.parametrize(
    "frames", [(delta("length"), delta("content_filter")), (delta("content_filter"), {"error": "Lost"})]
)
async def test_a_filter_counts_whatever_comes_before_or_after_it(server, frames):
    server.will(events(*frames))
    assert (await server.model("openai-chat").reply(prompt(), None)).safety_stop


@pytest.mark.parametrize(
    "answer",
    [
        Raw({"error": "prompt too long; exceeded max context length by 17 tokens"}, 400),
        Raw({"error": "the input length exceeds the context length"}, 500),
        failure(400, "The input (6000 tokens) is longer than the model's context length (5000 tokens)."),
        failure(400, "Input length (6000 tokens) exceeds the maximum allowed length (5000 tokens)."),
        failure(400, "litellm.ContextWindowExceededError: Context Window exceeded for given call."),
        failure(400, "Input tokens exceed the configured limit of 5000 tokens."),
        failure(400, "prompt token count of 6000 exceeds the limit of 5000"),
        failure(400, "The decoder prompt (length 6000) is longer than the maximum model length of 5000."),
        failure(400, "max_tokens must be at least 1, got -53."),
        failure(422, "Input validation error: `inputs` must have less than 5000 tokens. Given: 6000"),
        failure(500, "Context size has been exceeded."),
        failure(400, "The total length of all messages is too long.", type="too_many_prompt_tokens"),
        failure(400, "Provider error", metadata={"raw": '{"error":{"code":"context_length_exceeded"}}'}),
    ],
)
async def test_a_prompt_that_is_too_long_is_known_in_each_servers_words(server, answer):
    assert (await error_of(server, "openai-chat", answer)).overflow


@pytest.mark.parametrize(
    "answer",
    [
        failure(
            400, "No code", {"x-should-retry": "false"}, code="tool_use_failed", failed_generation="strict"
        ),
        events({"error": {"type": "invalid_request_error", "code": "tool_use_failed", "message": "No code"}}),
        Raw({"error": "error parsing tool call: raw='the prompt is too long', err=EOF"}, 500),
    ],
)
async def test_a_malformed_call_is_billed_and_worth_another_try(server, answer):
    error = await error_of(server, "openai-chat", answer)
    assert (error.transient, error.billed, error.overflow, len(server.seen)) == (True, True, False, 1)


@pytest.mark.parametrize(
    "raw", ['{"error": {"message": "look is wrong"}}', "look is wrong", {"message": "look is wrong"}]
)
async def test_an_upstreams_reason_is_shown(server, raw):
    error = await error_of(server, "openrouter", failure(400, "Provider error", metadata={"raw": raw}))
    assert "look is wrong; Provider error" in str(error)


async def test_tools_beside_reasoning_are_explained_and_the_effort_is_never_dropped(server):
    refusal = failure(400, "Function tools with reasoning_effort are not supported for gpt-5.4 in /v1/chat")
    error = await error_of(server, "openai-chat", refusal, reasoning_effort="high")
    assert "use openai: in place of openai-chat:" in str(error) and len(server.seen) == 1


async def test_an_error_after_a_cut_reply_leaves_it_a_cut_reply(server):
    last = {"error": {"code": 400}, "usage": {"prompt_tokens": 5, "completion_tokens": 16}}
    server.will(events(delta("length", reasoning="Let me see"), last, "[DONE]"))
    reply = await server.model("openrouter").reply(prompt(), print)
    assert (reply.finish, reply.tokens) == ("cut", Tokens(5, 16))


async def test_blank_fields_are_no_call(server):
    blank = {"name": "", "arguments": ""}
    server.will(
        whole(content="Hi", function_call=blank), events(delta("stop", tool_calls=[{"function": blank}]))
    )
    assert [(await server.model("openai-chat").reply(prompt(), None)).calls for _ in range(2)] == [(), ()]


async def test_mistral_gets_its_order_of_roles_and_its_form_of_ids(server):
    server.will(Says("Hi"))
    await server.model("openai-chat", "mistral-large-latest").reply(prompt(*FOREIGN), None)
    ids = [message["tool_call_id"] for message in server.last["messages"] if message["role"] == "tool"]
    assert len(set(ids)) == 2 and all(re.fullmatch(r"[A-Za-z0-9]{9}", one) for one in ids)
    assert ("tool", "user") not in neighbours(server.last) and fits(server.last, "openai-chat")


async def test_deepseek_gets_reasoning_content_on_another_models_steps(server):
    server.will(Says("Hi"), Says("Hi"))
    for name in ("deepseek-v4-flash", "other"):
        await server.model("openai-chat", name).reply(prompt(*FOREIGN), None)
    assert [seen.body["messages"][3].get("reasoning_content") for seen in server.seen] == ["", None]


@pytest.mark.parametrize(
    ("complaint", "is_wrong"),
    [
        ("Unexpected role 'user' after role 'tool'", lambda body: ("tool", "user") in neighbours(body)),
        (
            "Conversation roles must alternate",
            lambda body: {("tool", "user"), ("user", "user")} & neighbours(body),
        ),
        (
            "Tool call id was toolu_01A but must be a-z, A-Z, 0-9, with a length of 9.",
            lambda body: "toolu" in str(body),
        ),
        ("The `reasoning_content` must be passed back", lambda body: "reasoning_content" not in str(body)),
    ],
)
async def test_a_server_under_another_name_teaches_its_rule_once(server, complaint, is_wrong):
    server.will(*[lambda body: failure(400, complaint) if is_wrong(body) else Says("Hi")] * 4)
    model, first = server.model("openai-chat"), prompt(*FOREIGN)
    assert (await model.reply(first, None)).text == "Hi"
    sent = len(server.seen)
    await model.reply(prompt(*FOREIGN, tools=first.tools, instructions="For another customer."), None)
    assert len(server.seen) == sent + 1 > 2


async def test_a_made_up_tool_name_does_not_spoil_the_history(server, prefix):
    server.will(Says("Hi"))
    await server.model(prefix).reply(prompt(*FOREIGN), None)
    assert '"name": "no_such_tool"' in json.dumps(server.last)


async def test_mistrals_thinking_parts_are_read_and_sent_back(server):
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    pieces = [[thinking("Let me ")], [thinking("see."), {"type": "text", "text": "Pa"}], "ris"]
    server.will(events(*(delta(content=piece) for piece in pieces), "[DONE]"), Says("Hi"))
    model = server.model("openai-chat", "magistral-medium-latest")
    reply = await model.reply(prompt(), None)
    await model.reply(prompt(*after(reply), User("Sure?")), None)
    assert (reply.thought, reply.text) == ("Let me see.", "Paris")
    assert server.last["messages"][2]["content"] == [
        thinking("Let me see."),
        {"type": "text", "text": "Paris"},
    ]


@pytest.mark.parametrize(
    ("name", "content", "text", "streamed"),
    [
        ("Qwen/QwQ-32B", "A greeting.</think>Hello.", "Hello.", "Hello."),
        ("deepseek-r1", "Hello.", "Hello.", "Hello."),
        ("other", "A greeting.\n</think>\n\nHello.", "Hello.", None),
        ("other", "End it with </think> there.", "End it with </think> there.", None),
    ],
)
async def test_thinking_with_no_opening_tag_stays_out_of_the_answer(server, name, content, text, streamed):
    server.will(events(*(delta(content=letter) for letter in content), "[DONE]"))
    shown = []
    reply = await server.model("openai-chat", name).reply(prompt(), shown.append)
    assert (reply.text, "".join(shown)) == (text, streamed or content)


@pytest.mark.parametrize(
    ("name", "usage", "tokens"),
    [
        ("any", (1000, 2, 990, 990), Tokens(1000, 2, 0, 990)),
        ("google/gemini-3", (5000, 2, 990, 990), Tokens(5000, 2, 0, 990)),
        ("anthropic/claude", (5000, 2, 990, 990), Tokens(5000, 2, 990, 990)),
    ],
)
async def test_cached_tokens_count_once(server, name, usage, tokens):
    server.will(Says("Hi", usage=usage))
    assert (await server.model("openrouter", name).reply(prompt(), None)).tokens == tokens


async def test_a_write_to_the_twelve_hour_cache_has_its_own_rate(server):
    details = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 1000}}
    server.will(
        Raw(
            {
                "status": "completed",
                "output": [],
                "usage": {"input_tokens": 1000, "input_tokens_details": details},
            }
        )
    )
    long = {"extra_body": {"prompt_cache_options": {"ttl": "12h"}}}
    model = server.model("openai", "gpt-6.2-sol", **long)
    reply = await model.reply(prompt(), None)
    assert reply.usd == model.cost(reply.tokens) == Decimal("2.5") * model.cost(Tokens(1000))
    own = server.model("openai", price=Price(input=1, output=1, cache_write_1h=7), **long)
    assert own.cost(reply.tokens) == Decimal("0.007")


async def test_newer_openai_models_get_instructions_that_runs_can_share_in_the_cache(server):
    server.will(
        Says("Hi"), Says("Hi"), failure(400, "Unknown parameter: prompt_cache_breakpoint"), Says("Hi")
    )
    for name in ("gpt-6.2-sol", "gpt-5.4", "gpt-5.6"):
        await server.model("openai", name).reply(prompt(), None)
    newer, older, _, refused = (seen.body for seen in server.seen)
    assert newer["input"][0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert fits(newer, "openai") and "instructions" not in newer
    assert older["instructions"] == refused["instructions"] == "Be careful."

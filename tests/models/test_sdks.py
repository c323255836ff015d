"""The official SDKs as an oracle: for our headers, our request bodies and the stand-in's replies.

They take seconds to import, and every worker collects every file, so they are imported where they are used.
"""

import json
from dataclasses import replace

import pytest

from surefoot.models import Assistant, ModelError, Tokens, ToolCall, ToolResult, ToolSpec, User
from tests.models.formats import Says
from tests.models.sdk_types import fits
from tests.models.stand_in import KEY, PAY, TO_ALICE, prompt
from tests.models.test_replies import THINKS, after

ASK = [{"role": "user", "content": "Pay Alice"}]


def by_sdk(server, prefix, stream):
    """The text, calls and usage that the official SDK reads from the stand-in's next reply."""
    import anthropic
    import openai

    options = {"api_key": KEY, "max_retries": 0, "_strict_response_validation": True}
    if prefix == "anthropic":
        with anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), **options) as client:
            request = {
                "model": "x",
                "max_tokens": 99,
                "messages": [{**ASK[0], "content": [{"type": "text", "text": "Go"}]}],
            }
            if stream:
                with client.messages.stream(**request) as events:
                    message = events.get_final_message()
            else:
                message = client.messages.create(**request)
        calls = [(b.id, b.name, b.input) for b in message.content if b.type == "tool_use"]
        usage = message.usage
        read, write = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        text = "".join(block.text for block in message.content if block.type == "text")
        return text, calls, Tokens(usage.input_tokens + read + write, usage.output_tokens, read, write)
    with openai.OpenAI(base_url=server.url, **options) as client:
        if prefix == "openai":
            if stream:
                with client.responses.stream(model="x", input=ASK) as events:
                    response = events.get_final_response()
            else:
                response = client.responses.create(model="x", input=ASK)
            calls = [
                (i.call_id, i.name, json.loads(i.arguments))
                for i in response.output
                if i.type == "function_call"
            ]
            usage, cached = response.usage, response.usage.input_tokens_details
            tokens = Tokens(
                usage.input_tokens, usage.output_tokens, cached.cached_tokens, cached.cache_write_tokens
            )
            return response.output_text, calls, tokens
        if stream:
            with client.chat.completions.stream(
                model="x", messages=ASK, stream_options={"include_usage": True}
            ) as events:
                completion = events.get_final_completion()
        else:
            completion = client.chat.completions.create(model="x", messages=ASK)
    message, usage, cached = (
        completion.choices[0].message,
        completion.usage,
        completion.usage.prompt_tokens_details,
    )
    calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    tokens = Tokens(
        usage.prompt_tokens, usage.completion_tokens, cached.cached_tokens, cached.cache_write_tokens
    )
    return message.content, calls, tokens


@pytest.mark.parametrize("stream", [True, False])
async def test_the_sdk_reads_the_same_text_calls_and_usage(server, prefix, stream):
    server.will(*[replace(THINKS, usage=(1000, 50, 700, 200))] * 2)
    reply = await server.model(prefix, stream=stream).reply(prompt(), None)
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in reply.calls]
    assert by_sdk(server, prefix, stream) == (reply.text, calls, reply.tokens)
    assert len(calls) == 2


async def test_the_sdk_also_fails_on_an_error_in_mid_stream(server, prefix):
    import anthropic
    import openai

    server.will(*[Says("Paying", (TO_ALICE,), fault="error")] * 2)
    with pytest.raises(ModelError):
        await server.model(prefix).reply(prompt(), None)
    with pytest.raises(
        (openai.APIError, anthropic.APIError, RuntimeError), match=r"overloaded|response\.completed"
    ):
        by_sdk(server, prefix, stream=True)


async def test_our_path_and_headers_are_the_sdks(server, prefix, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org_1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    server.will(Says("Hi"), Says("Hi"))
    base_url = server.url.removesuffix("/v1") if prefix == "anthropic" else server.url
    await server.model(prefix, base_url=base_url).reply(prompt(), None)
    by_sdk(server, prefix, stream=False)
    incidental = ("x-stainless-", "user-agent", "content-length", "accept-encoding", "connection")
    ours, theirs = ({k: v for k, v in s.headers.items() if not k.startswith(incidental)} for s in server.seen)
    assert ours == theirs
    assert server.seen[0].path == server.seen[1].path


@pytest.mark.parametrize("stream", [True, False])
async def test_our_bodies_fit_the_sdks_types(server, prefix, stream):
    # OpenAI's own Chat Completions sends no reasoning back, so its types have no field for it.
    server.will(replace(THINKS, thought="" if prefix == "openai-chat" else "Hm."), Says("{}"), Says("{}"))
    model = server.model(prefix, stream=stream, reasoning_effort="low")
    tools = (PAY, ToolSpec("note", "Keep a note.", {"type": "object"}))
    reply = await model.reply(prompt(tools=tools), None)
    foreign = Assistant("From elsewhere", (ToolCall("z", "note", "{}"),), "Hm.", {"by": "another:model"})
    await model.reply(
        prompt(*after(reply), foreign, ToolResult("z", "note", "No", True), User("Note"), tools=tools), None
    )
    await model.reply(prompt(tools=(), output_schema=PAY.parameters), None)
    assert [fits(seen.body, prefix) for seen in server.seen] == [True] * 3


def test_the_type_check_can_fail():
    good = {
        "model": "x",
        "max_tokens": 1,
        "messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}],
    }
    assert fits(good, "anthropic")
    assert not fits({**good, "temperature": 0}, "anthropic")
    assert not fits({**good, "messages": [{"role": "user", "content": [{"type": "text"}]}]}, "anthropic")

"""Each failure is one line with its cause and fix, and says rightly whether to ask again."""

import time
from email.utils import formatdate

import pytest

from surefoot.models import ModelError
from tests.models.stand_in import KEY, Raw, events, failure, prompt

PAGE = b"<!DOCTYPE html>\n<html><body>Welcome</body></html>"


async def fails(server, answer, prefix="openai-chat", **settings):
    server.will(answer)
    with pytest.raises(ModelError) as caught:
        await server.model(prefix, **settings).reply(prompt(), None)
    assert str(caught.value).isprintable() and len(str(caught.value)) <= 600
    assert len(server.seen) == 1
    return caught.value


@pytest.mark.parametrize(
    "status", [400, 401, 402, 403, 404, 408, 409, 413, 422, 429, 500, 502, 503, 504, 529]
)
async def test_the_status_decides_whether_to_retry(server, status):
    error = await fails(server, failure(status))
    assert error.transient == (status in (408, 409, 429, 500, 502, 503, 504, 529))
    assert error.billed == (status in (408, 502, 504))
    assert f"HTTP {status}: It went wrong" in str(error)


@pytest.mark.parametrize(("status", "header", "transient"), [(400, "true", True), (500, "false", False)])
async def test_x_should_retry_overrides_the_status(server, status, header, transient):
    assert (await fails(server, failure(status, headers={"x-should-retry": header}))).transient == transient


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"Retry-After": "2.5"}, 2.5),
        ({"retry-after": "7200"}, 7200),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *(({"retry-after": value}, None) for value in ("soon", "-1", "nan", "inf", "")),
    ],
)
async def test_the_wait_that_the_server_asks_for_is_read(server, headers, seconds):
    assert (await fails(server, failure(429, headers=headers))).retry_after == seconds


async def test_a_wait_may_be_a_date(server):
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert 3300 < (await fails(server, failure(429, headers=headers))).retry_after <= 3600


async def test_geminis_rate_limit_is_not_taken_for_a_spent_quota(server):
    body = b'[{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "17s"}]}}]'
    error = await fails(server, Raw(body, 429), "gemini")
    assert (error.transient, error.retry_after) == (True, 17)


@pytest.mark.parametrize(
    "answer",
    [
        failure(429, type="insufficient_quota", headers={"x-should-retry": "true"}),
        failure(429, code="credit_balance_exhausted"),
        failure(429, code="organization_spend_limit_exceeded"),
        failure(429, code="project_spend_limit_exceeded"),
        failure(429, code="organization_usage_limit_exceeded"),
        failure(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        failure(429, "Monthly usage limit reached"),
        failure(400, "You have reached your specified API usage limits."),
        failure(400, "Your credit balance is too low to access the API."),
        events({"type": "error", "code": "insufficient_quota", "message": "No more"}),
    ],
)
async def test_a_spent_quota_is_not_retried(server, answer):
    error = await fails(server, answer)
    assert not error.transient
    assert "quota or credit is used up" in str(error)


@pytest.mark.parametrize(
    "answer",
    [
        failure(400, code="context_length_exceeded"),
        failure(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        failure(400, "input length and `max_tokens` exceed context limit: 199000 + 16000 > 200000"),
        failure(400, "The input token count (1200000) exceeds the maximum number of tokens allowed"),
        Raw({"object": "error", "message": "This model's maximum context length is 4096 tokens."}, 400),
        Raw(PAGE, 413),
        events({"type": "error", "code": "context_length_exceeded", "message": "Too long"}),
    ],
)
async def test_a_prompt_that_is_too_long_is_an_overflow(server, answer):
    error = await fails(server, answer)
    assert (error.overflow, error.transient) == (True, False)


@pytest.mark.parametrize(
    ("answer", "line"),
    [
        (
            failure(401, "invalid x-api-key"),
            "the key is missing or wrong (HTTP 401: invalid x-api-key); check api_key=",
        ),
        (failure(400, "API key not valid."), "the key is missing or wrong"),
        (failure(404, "The model `x` does not exist"), "no such model"),
        (failure(404, "model: claude-nope", type="not_found_error"), "no such model"),
        (Raw({"error": 'model "x" not found, try pulling it first'}, 404), "try pulling it first"),
        (Raw(PAGE), "sent an HTML page; check base_url="),
        (Raw(PAGE, 404), "is no model API (HTTP 404: an HTML page); check base_url="),
        (Raw(b"Ollama is running"), "neither JSON nor events; check base_url="),
        (Raw({"hello": "world"}), "not a reply in this API's format; check base_url="),
        (Raw(b"[]"), "not a reply in this API's format"),
        (Raw(b"", 307, {"location": "/v1/elsewhere"}), "redirects, and keys do not follow"),
        (failure(400, "bad\n\x1b[2Jinput " + "x" * 100_000), "the server refused the request"),
    ],
)
async def test_a_mistake_in_the_setup_is_named_and_not_retried(server, prefix, answer, line):
    error = await fails(server, answer, prefix)
    assert line in str(error)
    assert not error.transient


async def test_a_server_without_responses_points_to_chat(server):
    assert "use openai-chat:" in str(await fails(server, Raw(b"Not found", 404), "openai"))


@pytest.mark.parametrize("answer", [Raw(b""), Raw(b'{"choices": ['), events("{oops"), Raw(b"[" * 100_000)])
async def test_a_garbled_reply_is_worth_another_attempt(server, answer):
    assert (await fails(server, answer)).transient


@pytest.mark.parametrize("padding", [0, 290, 3990])
@pytest.mark.parametrize("status", [200, 401, 500])
async def test_a_server_that_echoes_secrets_gets_none_into_the_error(server, status, padding):
    echo = f"{'x' * padding} {KEY} sk-stand****cdef gateway-token-1234 in-the-query-5678"
    settings = {
        "headers": {"X-Auth": "Bearer gateway-token-1234"},
        "base_url": f"{server.url}?key=in-the-query-5678",
    }
    error = await fails(server, failure(status, echo), **settings)
    assert not any(part in str(error) for part in ("sk-st", "cdef", "gateway-token", "in-the-query"))
    assert error.__context__ is None


@pytest.mark.parametrize(
    "said",
    [
        "max_tokens is too large: 16000. This model supports at most 4096 completion tokens",
        "max_tokens: 16000 > 4096, which is the maximum allowed number of output tokens",
    ],
)
async def test_a_cap_above_the_models_own_names_the_setting(server, said):
    assert str(await fails(server, failure(400, said))).endswith("a lower max_output=")

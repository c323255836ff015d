"""Azure, Bedrock and Vertex. Addresses are compared with the official SDKs', and requests go to the stand-in."""

import itertools

import pytest

from surefoot import SurefootError
from surefoot.models import HostedModel, ModelError, Tokens
from tests.models.formats import Says
from tests.models.stand_in import KEY, failure, prompt


def url_of(name, **settings):
    return HostedModel(name, api_key=KEY, **settings)._endpoint().url


@pytest.mark.parametrize(
    "given",
    ["", "/", "/openai", "/openai/v1/", "/openai/deployments/mine/chat/completions?api-version=2025-01-01"],
)
def test_azure_takes_any_address_that_its_portal_shows(direct, monkeypatch, given):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"https://acme.openai.azure.com{given}")
    assert url_of("azure:mine") == "https://acme.openai.azure.com/openai/v1/responses"


def test_bedrocks_addresses_are_the_sdks(direct, monkeypatch):
    import anthropic  # Slow to import, so not at the top, where every worker would.
    import openai

    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with anthropic.AnthropicBedrockMantle(api_key=KEY) as claude, openai.BedrockOpenAI(api_key=KEY) as gpt:
        assert url_of("bedrock:anthropic.claude-sonnet-5-5") == f"{claude.base_url}v1/messages"
        assert url_of("bedrock:openai.gpt-5.6") == f"{gpt.base_url}responses"


@pytest.mark.parametrize("region", ["global", "eu", "us-east5"])
def test_vertexs_addresses_are_the_sdks(direct, monkeypatch, region):
    import anthropic

    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", region)
    with anthropic.AnthropicVertex(region=region, project_id="acme", access_token=KEY) as sdk:
        root = f"{sdk.base_url}projects/acme/locations/{region}"
    assert url_of("vertex:claude-x") == f"{root}/publishers/anthropic/models/claude-x:streamRawPredict"
    assert url_of("vertex:google/gemini-3") == f"{root}/endpoints/openapi/chat/completions"


@pytest.mark.parametrize("stream", [True, False])
async def test_claude_on_vertex_is_asked_as_the_sdk_asks(server, stream):
    import anthropic

    server.will(Says("Hi"), Says("Hi"))
    root = f"{server.url}/projects/acme/locations/eu"
    assert (
        await server.model("vertex", "claude-x@1", base_url=root, stream=stream).reply(prompt(), None)
    ).text == "Hi"
    with anthropic.AnthropicVertex(
        region="eu", project_id="acme", access_token=KEY, base_url=server.url
    ) as sdk:
        answer = sdk.messages.create(
            model="claude-x@1", max_tokens=9, messages=server.last["messages"], stream=stream
        )
        assert list(answer)
    ours, theirs = (
        (s.path, s.headers["authorization"], s.body["anthropic_version"], "model" in s.body)
        for s in server.seen
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "variable", "path"),
    [
        ("azure:mine", "AZURE_OPENAI_API_KEY", "/openai/v1/responses"),
        ("bedrock:openai.gpt-5.6", "AWS_BEARER_TOKEN_BEDROCK", "/openai/v1/responses"),
        ("bedrock:anthropic.claude-x", "AWS_BEARER_TOKEN_BEDROCK", "/anthropic/v1/messages"),
        ("vertex:google/gemini-3", "CLOUDSDK_AUTH_ACCESS_TOKEN", "/endpoints/openapi/chat/completions"),
    ],
)
async def test_each_cloud_answers_with_its_own_key(server, monkeypatch, name, variable, path):
    monkeypatch.setenv(variable, KEY)
    server.will(Says("Hi"))
    assert (
        await HostedModel(name, base_url=server.url.removesuffix("/v1")).reply(prompt(), None)
    ).text == "Hi"
    assert (server.seen[0].path, server.seen[0].headers["authorization"]) == (path, f"Bearer {KEY}")


async def test_what_is_not_set_is_named_before_any_request(direct, monkeypatch):
    for name, setting in (
        ("azure:gpt-5.4", "AZURE_OPENAI_ENDPOINT"),
        ("vertex:google/gemini-2.5-flash", "PROJECT"),
    ):
        assert HostedModel(name).cost(Tokens(1000, 10)) > 0
        with pytest.raises(SurefootError, match=f"has no address; set .*{setting}"):
            await HostedModel(name).prepare()
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(SurefootError, match="needs a key; set AWS_BEARER_TOKEN_BEDROCK"):
        await HostedModel("bedrock:anthropic.claude-x").prepare()


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_token_is_asked_for_each_time_and_never_shown(server, is_async):
    tokens = (f"short-lived-{number}" for number in itertools.count())

    async def awaited():
        return next(tokens)

    server.will(Says("Hi"), failure(401, "short-lived-1 has expired"))
    model = server.model("azure", api_key=awaited if is_async else lambda: next(tokens))
    await model.reply(prompt(), None)
    with pytest.raises(ModelError, match=r"\[secret\] has expired"):
        await model.reply(prompt(), None)
    assert [seen.headers["authorization"] for seen in server.seen] == [
        f"Bearer short-lived-{n}" for n in (0, 1)
    ]


@pytest.mark.parametrize(
    ("function", "why"),
    [(lambda: 1 / 0, "function failed"), (lambda: None, "as text"), (lambda: "Bearer a", "nothing else")],
)
async def test_nothing_is_sent_without_a_token(server, function, why):
    with pytest.raises(ModelError, match=why):
        await server.model("azure", api_key=function).reply(prompt(), None)
    assert not server.seen

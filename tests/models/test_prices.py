"""Costs are exact, agree with genai-prices, and are never assumed to be zero."""

from decimal import Decimal, localcontext

import pytest
from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot

from surefoot.errors import SurefootError
from surefoot.models import HostedModel, Price, Tokens, resolve
from surefoot.models.prices import listed_cost
from tests.models.formats import Says
from tests.models.stand_in import Raw, prompt

MILLION_OUT = Tokens(1000, 1_000_000)


async def test_a_cache_write_is_not_also_charged_as_input(server):
    server.will(Says("Hi", usage=(12_307, 550, 0, 12_304)))
    listed = server.model("anthropic", "claude-3-7-sonnet-20250219")
    tokens = (await listed.reply(prompt(), None)).tokens
    own = HostedModel("anthropic:new", price=Price(input=3, cache_write="$3.75", output=15.0))
    with localcontext(prec=2):
        assert listed.cost(tokens) == own.cost(tokens) == Decimal("0.054399")


@pytest.mark.parametrize("tier", [{}, {"service_tier": "priority", "speed": "fast"}])
@pytest.mark.parametrize("tokens", [Tokens(9000, 500, 4000, 3000, 1000), Tokens(300_000, 500, 100_000, 7, 0)])
def test_every_listed_model_costs_what_genai_prices_says(tokens, tier):
    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
    )
    compared = 0
    for seller in get_snapshot().providers:
        for entry in (
            seller.models
            if seller.id in ("openai", "anthropic", "google", "openrouter", "perplexity")
            else ()
        ):
            if (cost := listed_cost(entry, tokens, tier)) is not None:
                assert cost == entry.calc_price(usage, seller, price_context=tier).total_price, entry.id
                compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    "name", ["openai:unheard-of", "anthropic:claude-unheard-of", "ollama:gpt-oss-20b", "openai:whisper-1"]
)
def test_an_unknown_price_is_not_zero(name):
    assert resolve(name).cost(MILLION_OUT) is None


def test_the_seller_is_found_by_address_and_behind_a_gateway_by_name():
    def cost(name, url):
        return HostedModel(f"openai-chat:{name}", base_url=url).cost(MILLION_OUT)

    assert cost("claude-haiku-4-5", "http://localhost:4000") == Decimal("5.001")
    assert cost("gpt-4o", "http://localhost:4000") == Decimal("10.0025")
    assert cost("gpt-4o", "https://api.groq.com/openai/v1") is None


async def test_the_tier_that_was_billed_outweighs_the_one_asked_for(server):
    usage = {"input_tokens": 1000, "output_tokens": 1_000_000}
    server.will(Raw({"status": "completed", "output": [], "usage": usage, "service_tier": "default"}))
    model = server.model("openai", "gpt-5.4", extra_body={"service_tier": "flex"})
    standard = resolve("openai:gpt-5.4").cost(MILLION_OUT)
    assert model.cost(MILLION_OUT) < standard == (await model.reply(prompt(), None)).usd


@pytest.mark.parametrize("rate", [-1, "3,75", "nan", float("inf"), None, True])
def test_a_rate_that_is_no_amount_is_refused(rate):
    with pytest.raises(SurefootError, match="output must be dollars for a million tokens"):
        Price(input=1, output=rate)

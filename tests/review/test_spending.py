import asyncio
from decimal import Decimal

import pytest

from surefoot import Agent, SurefootError
from surefoot.core.messages import Tokens
from surefoot.models import ModelError, Price, Reply
from surefoot.review import cost
from surefoot.testing import ScriptedModel, call

PRICE = Price(input=3, output=18, cache_read="0.30")
HOURLY = Tokens(4000, 1000)  # $0.03.


def agent(journal, *lines, name="watch", model="big", price=PRICE, **options):
    script = [Reply(text="Fine.", tokens=line) if isinstance(line, Tokens) else line for line in lines]
    return Agent(ScriptedModel(script, name=model, price=price), name=name, journal=journal, **options)


async def test_an_hourly_run_is_projected_over_thirty_days(journal):
    await agent(journal, HOURLY).run("Look")
    report = cost(journal, every="1h")
    assert (report.total.tokens, report.total.usd) == (5000, Decimal("0.03"))
    [month] = report.projections
    assert (month.runs, month.tokens, str(month.usd)) == (720, 3_600_000, "21.60")


async def test_cost_is_split_by_run_agent_model_and_day(journal, clock):
    helper = agent(None, Tokens(1000, 0), name="helper", model="small")
    asks = Reply(calls=(call("helper", task="Check"),), tokens=HOURLY)
    await agent(journal, asks, HOURLY, tools=[helper.as_tool()]).run("Look", run_id="first", scope="a")
    clock.advance("1d")
    await agent(journal, HOURLY).run("Look", run_id="second")

    report = cost(journal)
    assert [(line.name, str(line.usd)) for line in report.by_run] == [("first", "0.063"), ("second", "0.03")]
    assert [(line.name, line.runs, line.calls) for line in report.by_agent] == [
        ("watch", 2, 3),
        ("helper", 1, 1),
    ]
    assert [(line.name, str(line.usd)) for line in report.by_model] == [("big", "0.09"), ("small", "0.003")]
    assert [line.calls for line in report.by_day] == [3, 1]
    assert [line.name for line in cost(journal, since="1h").by_run] == ["second"]
    assert cost(journal, scope="a").total == cost(journal, "first").total
    assert cost(journal, agent="other").total.calls == 0


async def test_cache_savings_are_counted(journal):
    await agent(journal, Tokens(1_000_000, 0, cache_read=900_000)).run("Look")
    total = cost(journal).total
    assert (total.cached_tokens, total.usd, total.saved_usd) == (900_000, Decimal("0.57"), Decimal("2.43"))


@pytest.mark.parametrize(("price", "measure"), [(PRICE, "usd"), (None, "tokens")])
async def test_a_run_far_above_its_agents_median_is_an_outlier(journal, price, measure):
    for n, size in enumerate([90, 100, 100, 250, 1200]):
        await agent(journal, Tokens(size, 0), price=price).run("Look", run_id=f"r{n}")
    await agent(journal, Tokens(50_000, 0), name="other").run("Look")
    assert [(o.run_id, o.times_median, o.measure) for o in cost(journal).outliers] == [("r4", 12, measure)]


async def test_an_unknown_price_is_never_taken_for_free(journal):
    await agent(journal, HOURLY, price=None).run("Look")
    report = cost(journal, every="1h")
    assert (report.total.unpriced_calls, report.projections[0].usd) == (1, None)


async def test_failed_and_interrupted_calls_cost_what_the_budget_counted(journal, clock):
    called = asyncio.Event()

    async def hang(prompt):
        called.set()
        await asyncio.Event().wait()

    first = asyncio.create_task(
        Agent(ScriptedModel(hang, price=PRICE), name="watch", journal=journal).run("Look", run_id="r")
    )
    await called.wait()
    first.cancel()
    await asyncio.wait([first])
    errors = [ModelError("cut off", transient=True, billed=True), ModelError("429", transient=True)]
    usage = (await agent(journal, *errors, HOURLY).run(run_id="r")).usage

    total = cost(journal, "r").total
    assert (total.calls, total.estimated_calls) == (3, 2)
    assert (total.input_tokens, total.output_tokens, total.usd) == (
        usage.input_tokens,
        usage.output_tokens,
        usage.usd,
    )


@pytest.mark.parametrize("options", [{"every": 0}, {"since": "soon"}, {"run_id": "missing"}])
def test_bad_options_are_refused(journal, options):
    with pytest.raises(SurefootError, match=next(iter(options)).removesuffix("_id")):
        cost(journal, **options)

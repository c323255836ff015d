import asyncio
import itertools
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot import Budget, SurefootError, tool
from surefoot.models import ModelError, Price, Reply, Tokens
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.runtime.desk import Bank, Crash, outcome, scripted

PRICE = Price(input=3, output=15)


@tool
async def echo(n: int) -> int:
    return n


def endless(greedy=False, **options):
    """A model that never answers. A greedy one uses a token for every byte, and all the output it may."""
    count = itertools.count()

    def line(prompt):
        read = len(prompt.instructions) + sum(len(message.text) for message in prompt.messages)
        return Reply(
            calls=(call("echo", n=next(count)),), tokens=Tokens(read, prompt.max_output) if greedy else None
        )

    return ScriptedModel(line, **options)


def test_a_run_stops_at_twenty_steps_and_goes_on_with_a_larger_budget():
    agent = scripted(endless(), echo)
    first = agent.run_sync("Go", run_id="a")
    assert (*outcome(first), first.usage.steps) == ("stopped", "steps", 20)
    assert agent.run_sync(run_id="a") == first
    assert agent.run_sync(run_id="a", budget=Budget(steps=25)).usage.steps == len(agent.model.prompts) == 25


def test_a_budget_passed_to_a_run_overrides_only_what_it_sets():
    agent = scripted(endless(), echo, budget=Budget(steps=3))
    assert agent.run_sync("Go", budget=Budget(tokens=900_000)).usage.steps == 3


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 40_000), st.integers(0, 400))
def test_tokens_and_dollars_are_ceilings(tokens, tenths_of_a_cent):
    usd = Decimal(tenths_of_a_cent) / 1000
    agent = scripted(endless(greedy=True, price=PRICE), echo, journal=":memory:")
    result = agent.run_sync("Go", budget=Budget(tokens=tokens, usd=usd, steps=1000))
    assert result.reason in ("tokens", "usd")
    assert result.usage.input_tokens + result.usage.output_tokens <= tokens and result.usage.usd <= usd


def test_a_dollar_budget_on_an_unpriced_model_is_refused_before_any_call():
    child = scripted(["Hi."], name="child")
    parent = scripted(ScriptedModel(["Hi."], price=PRICE), child.as_tool())
    for agent in child, parent:
        with pytest.raises(SurefootError, match="price of scripted is not known"):
            agent.run_sync("Go", budget=Budget(usd="0.50"))
    assert child.model.prompts == parent.model.prompts == parent.journal.runs() == []


def test_the_clock_interrupts_a_hung_call_which_stays_charged():
    agent = scripted(lambda prompt: asyncio.sleep(600))
    result = agent.run_sync("Go", budget=Budget(seconds=1))
    assert outcome(result) == ("stopped", "seconds")
    assert result.usage.output_tokens == 4096


def test_a_call_lost_in_a_crash_stays_charged():
    def dies(prompt):
        raise Crash

    with pytest.raises(Crash):
        scripted(dies).run_sync("Go", run_id="a")
    usage = scripted([Reply(text="Hi.", tokens=Tokens(5, 2))]).run_sync(run_id="a").usage
    assert (usage.steps, usage.output_tokens) == (2, 4096 + 2)


@pytest.mark.parametrize(("billed", "output"), [(True, 4098), (False, 2)])
def test_a_failed_attempt_is_charged_only_if_it_may_have_been_billed(billed, output):
    agent = scripted(
        [ModelError("lost", transient=True, billed=billed), Reply(text="Hi.", tokens=Tokens(5, 2))]
    )
    with FakeClock():
        assert agent.run_sync("Go").usage.output_tokens == output


def test_seconds_add_up_over_resumes_but_waiting_is_free():
    with FakeClock() as clock:
        work = tool(lambda: clock.advance(40), name="work")
        agent = scripted([call("work"), call("pay", to="ann"), call("work"), "Done."], work, Bank().action())
        waiting = agent.run_sync("Go", run_id="a", budget=Budget(seconds=60))
        clock.advance("2d")
        assert outcome(waiting) == ("waiting", "approval")
        assert outcome(agent.run_sync(run_id="a", budget=Budget(seconds=60))) == ("stopped", "seconds")
        assert len(agent.model.prompts) == 3
        assert agent.run_sync(run_id="a", budget=Budget(seconds=81)).output == "Done."


def test_loading_a_model_is_off_the_clock():
    class Slow(ScriptedModel):
        async def prepare(self):
            clock.advance("1h")

    with FakeClock() as clock:
        assert scripted(Slow(["Hi."])).run_sync("Go").output == "Hi."


@pytest.mark.parametrize("wrong", [{"steps": -1}, {"steps": None}, {"tokens": 1.5}, {"usd": "NaN"}])
def test_a_budget_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(SurefootError, match=f"the budget's {next(iter(wrong))} must be"):
        Budget(**wrong)

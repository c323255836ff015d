"""Schedules in the foreground, on a scripted model and a clock that never sleeps."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest

from surefoot import Agent, Approve, Done, Journal, Policy, SurefootError, action, tool
from surefoot.journal.prune import prune
from surefoot.models import ModelError
from surefoot.notify import Notifier
from surefoot.schedule import Schedule, Skipped, cycles
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.receiver import Receiver


@pytest.fixture
def clock(monkeypatch):
    """It begins at 08:20 on the first of January 2030."""
    monkeypatch.setattr(cycles, "POLL", 1200)
    with FakeClock() as fake:
        fake.advance(1_893_486_000 - fake.now())
        yield fake


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runs.db"


def payer(journal, effect=lambda: None, policy="[actions.pay]"):
    paid = []

    @action
    async def pay() -> str:
        """Pay."""
        paid.append(1)
        if waiting := effect():
            await waiting
        return "paid"

    model = ScriptedModel([call("pay"), "Paid."])
    return Agent(model, name="payer", tools=[pay], policy=Policy.parse(policy), journal=journal), paid


async def told(outcomes, count):
    """The next few outcomes, each as its slot's time of day and its reason."""
    taken = [await anext(outcomes) for _ in range(count)]
    return [f"{outcome.run_id[-9:-4]} {outcome.reason}" for outcome in taken]


async def test_each_slot_is_one_run_across_a_restart_and_a_prune(url, clock):
    agent, paid = payer(url)
    assert await told(Schedule(agent, "Pay.", every="1h").cycles(), 2) == ["08:00 answer", "09:00 answer"]
    assert await told(Schedule(agent, "Pay.", every="1h").cycles(), 1) == ["10:00 answer"]
    assert agent.journal.runs()[0].run_id == "payer@2030-01-01T10:00:00Z"
    prune(agent.journal, older_than=0)
    assert await told(Schedule(agent, "Pay.", every="1h").cycles(), 1) == ["11:00 answer"]
    assert len(paid) == 4


async def test_cron_waits_for_its_time(file, clock):
    schedule = Schedule(payer(file)[0], "Pay.", cron="0 9,12 * * *", timezone="Europe/Paris")
    assert await told(schedule.cycles(), 2) == ["11:00 answer", "08:00 answer"]


async def test_slots_that_go_by_do_not_pile_up(file, clock):
    agent, paid = payer(file)
    outcomes = Schedule(agent, "Pay.", every="1h").cycles()
    await anext(outcomes)
    clock.advance("5h")
    missed = await anext(outcomes)
    assert (missed.run_id[-9:-4], missed.reason, missed.why[:7]) == ("13:00", "missed", "5 slots")
    assert await told(outcomes, 1) == ["14:00 answer"]
    assert len(paid) == 2


async def test_a_second_scheduler_neither_repeats_a_slot_nor_overlaps_a_cycle(url, clock):
    release = asyncio.Event()
    (slow, begun), (rival, paid) = payer(url, release.wait), payer(url)
    first = asyncio.create_task(told(Schedule(slow, "Pay.", every="1h").cycles(), 1))
    while not begun:
        await asyncio.sleep(0.01)

    async def until_it_pays(outcomes):
        seen = []
        while not paid:
            seen += await told(outcomes, 1)
        return seen + ([] if "answer" in seen[-1] else await told(outcomes, 1))

    second = asyncio.create_task(until_it_pays(Schedule(rival, "Pay.", every="1h").cycles()))
    start = clock.now()
    while clock.now() < start + 2 * 3600:
        await asyncio.sleep(0.01)
    assert not paid
    release.set()
    [(_, reason)] = map(str.split, await first)
    assert reason == "seconds"  # The other scheduler ran the clock past this cycle's budget.
    *skips, cycle = await second
    assert cycle.endswith("answer") and all(skip.endswith("missed") for skip in skips)
    assert len(begun) == 1 and len(paid) == len(rival.journal.runs()) - 1


async def test_a_cycle_that_ends_while_a_second_scheduler_waits_its_turn_is_reported_once(url, clock):
    release = asyncio.Event()
    (slow, begun), (rival, _) = payer(url, release.wait), payer(url)
    first = asyncio.create_task(told(Schedule(slow, "Pay.", every="1h").cycles(), 1))
    while not begun:
        await asyncio.sleep(0.01)

    class Overtaken(Schedule):
        @asynccontextmanager
        async def _turn(self):
            release.set()
            await first
            async with super()._turn():
                yield

    assert await told(Overtaken(rival, "Pay.", every="1h").cycles(), 1) == ["09:00 answer"]
    assert await first == ["08:00 answer"]


async def test_an_unknown_outcome_holds_later_slots_until_it_is_resolved(url, clock):
    agent, paid = payer(url, lambda: 1 / (len(paid) - 1) and None)
    with Receiver() as receiver:
        async with Notifier(receiver.url) as notifier:
            outcomes = Schedule(agent, "Pay.", every="1h").cycles(notifier=notifier)
            assert await told(outcomes, 2) == ["08:00 unknown_outcome", "09:00 held"]
            restarted = Schedule(agent, "Pay, reworded.", every="1h").cycles()
            assert await told(restarted, 1) == ["09:00 held"]
            agent.journal.answer(agent.journal.requests()[0].id, Done())
            assert await told(outcomes, 2) == ["08:00 answer", "10:00 answer"]
    assert len(paid) == 2
    assert receiver.told("event", "reason") == [
        ("waiting", "unknown_outcome"),
        ("skipped", "held"),
        ("confirmed", None),
        ("confirmed", None),
    ]


async def test_an_approved_cycle_goes_on_before_the_next_slot(file, clock):
    agent, paid = payer(file, policy="")
    outcomes = Schedule(agent, "Pay.", every="1d").cycles()
    waiting = await anext(outcomes)
    agent.journal.answer(waiting.requests[0].id, Approve())
    start = clock.now()
    assert (await anext(outcomes)).status == "completed"
    assert paid and clock.now() - start <= cycles.POLL


async def test_an_interrupted_cycle_is_finished_before_the_next_begins(file, clock):
    reached = asyncio.Event()

    @tool
    async def look() -> str:
        """Look."""
        if not reached.is_set():
            reached.set()
            await asyncio.Future()
        return "seen"

    agent = Agent(ScriptedModel([call("look"), "Done."]), tools=[look], journal=file)
    first = asyncio.create_task(told(Schedule(agent, "Look.", every="1h").cycles(), 1))
    await reached.wait()
    first.cancel()
    await asyncio.wait([first])
    clock.advance("1h")
    assert await told(Schedule(agent, "Look.", every="1h").cycles(), 2) == ["08:00 answer", "09:00 answer"]


async def test_a_failed_cycle_is_not_run_again_and_holds_nothing(file, clock):
    agent = Agent(ScriptedModel([ModelError("no key"), "Fine."]), journal=file)
    assert await told(Schedule(agent, "Go.", every="1h").cycles(), 1) == ["08:00 model_error"]
    assert await told(Schedule(agent, "Go.", every="1h").cycles(), 1) == ["09:00 answer"]


async def test_two_schedules_of_one_agent_need_two_names_or_scopes(file, clock):
    agent, _ = payer(file)
    for task, options, reason in [
        ("Pay.", {}, "answer"),
        ("Pay again.", {}, "taken"),
        ("Pay again.", {"name": "again"}, "answer"),
        ("Pay.", {"scope": "ann"}, "answer"),
    ]:
        assert await told(Schedule(agent, task, every="1h", **options).cycles(), 1) == [f"08:00 {reason}"]


async def test_a_broken_journal_ends_a_new_scheduler_and_is_sat_out_by_a_running_one(file, clock):
    agent, _ = payer(file)

    def refuse(statement):
        with agent.journal._database.write() as transaction:
            transaction.change(statement)

    async with aclosing(Schedule(agent, "Pay.", every="1h").cycles()) as outcomes:
        await anext(outcomes)
        refuse("CREATE TRIGGER broken BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'out of order'); END")
        skipped = await anext(outcomes)
        assert isinstance(skipped, Skipped) and "out of order" in skipped.why
        with pytest.raises(SurefootError, match="out of order"):
            await anext(Schedule(agent, "Pay.", every="1h").cycles())
        refuse("DROP TRIGGER broken")
        assert await told(outcomes, 1) == ["10:00 answer"]


def test_a_schedule_needs_a_journal_that_was_named_and_lasts(monkeypatch, tmp_path):
    Schedule(payer(None)[0], "Pay.", every="1h")
    monkeypatch.delenv("SUREFOOT_JOURNAL")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    for journal in (None, Journal(), ":memory:"):
        with pytest.raises(SurefootError, match="needs a journal of its own"):
            Schedule(payer(journal)[0], "Pay.", every="1h")

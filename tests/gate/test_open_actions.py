"""While an outcome is unknown, nothing may be believed too soon, and the run has to stay within reach."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from surefoot import (
    Approve,
    Ask,
    Budget,
    Context,
    Done,
    Failed,
    Journal,
    Pending,
    Reject,
    Resend,
    SurefootError,
    ToolError,
    action,
    guard,
    tool,
)
from surefoot.journal.journal import store_of
from surefoot.testing import FakeClock, call
from tests.runtime.desk import ALLOWED, Bank, Crash, outcome, scripted

PAY = [call("pay", to="ann"), "Done."]
DELEGATE = [call("clerk", task="Pay ann"), "Done."]


def failing(bank, error, **options):
    @action(**options)
    def pay(ctx: Context, to: str) -> str:
        bank.take(ctx, to, 10)
        raise error

    return pay


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def test_a_person_cannot_write_off_an_action_whose_function_still_runs():
    bank, release = Bank(), threading.Event()

    @action(timeout=0.01, wait=0)
    def pay(ctx: Context, to: str) -> str:
        release.wait(30)
        return bank.take(ctx, to, 10)

    agent = scripted([PAY[0], *PAY], pay, policy=ALLOWED)
    [request] = agent.run_sync("Go", run_id="a").requests
    try:
        with pytest.raises(SurefootError, match="still running"):
            agent.journal.answer(request.id, Failed("not in the bank's list"))
    finally:
        release.set()
    assert agent.journal.requests() == [request]


def test_time_since_an_attempt_never_counts_while_it_may_have_been_running():
    """A blocked loop or a sleeping laptop carries an attempt far past its timeout."""
    ages = []

    @action(timeout=60, wait=0)
    async def pay(to: str) -> str:
        clock.advance("1h")
        raise Crash

    pay.check(lambda ctx: ages.append(ctx.since_attempt) or Pending())
    agent = scripted(PAY, pay, policy=ALLOWED)
    with FakeClock() as clock:
        with pytest.raises(Crash):
            agent.run_sync("Go", run_id="a")
        agent.run_sync(run_id="a")
        clock.advance(90)
        agent.run_sync(run_id="a")
    assert ages == [0, pytest.approx(90)]


def test_an_action_that_was_begun_without_a_key_is_not_resent_by_code_that_has_one():
    bank = Bank()
    scripted(PAY, failing(bank, OSError()), policy=ALLOWED).run_sync("Go", run_id="a")
    result = scripted(PAY, failing(bank, OSError(), idempotent=True), policy=ALLOWED).run_sync(run_id="a")
    assert (result.reason, len(bank.payments)) == ("unknown_outcome", 1)


@pytest.mark.parametrize("error", [SystemExit(1), asyncio.CancelledError()])
def test_an_interrupted_function_is_unknown_whatever_fails_on_lists(error):
    agent = scripted(PAY, failing(Bank(), error, fails_on=Exception), policy=ALLOWED)
    assert agent.run_sync("Go").reason == "unknown_outcome"


def test_resends_on_the_word_of_a_check_back_off():
    pay = failing(Bank(), OSError())
    pay.check(lambda: Resend())
    with FakeClock() as clock:
        assert "sent 4 times" in scripted(PAY, pay, policy=ALLOWED).run_sync("Go").message
    assert clock.slept == [1, 2]


def test_a_run_whose_seconds_end_during_an_action_waits_for_its_outcome():
    findings, pay = [Pending()], Bank().action()
    pay.check(lambda: findings[-1])
    agent = scripted(PAY, pay, policy=ALLOWED)
    pay.wait = 0
    assert agent.run_sync("Go", run_id="a").reason == "pending"
    pay.wait = 3
    spent = store_of(agent.journal).records("a")[-1].at - store_of(agent.journal).records("a")[0].at
    assert outcome(agent.run_sync(run_id="a", budget=Budget(seconds=spent + 0.1))) == ("waiting", "pending")
    findings.append(Done())
    [result] = asyncio.run(agent.resume_ready())
    assert len(result.actions) == 1


@pytest.mark.parametrize("later", [Ask("costly"), Reject("no longer")])
def test_a_sub_agent_that_has_begun_is_not_put_to_the_guards_again(later):
    bank, verdicts = Bank(), [Ask("costly")]

    @guard("call")
    def gate(run, made):
        assert len(verdicts) < 3, "asked once more"
        verdicts.append(verdicts[-1])
        return verdicts[0]

    clerk = scripted(PAY, failing(bank, OSError()), name="clerk", policy=ALLOWED)
    boss = scripted(DELEGATE, clerk.as_tool(), guards=[gate], budget=Budget(seconds=5))
    with FakeClock() as clock:
        [request] = boss.run_sync("Go", run_id="a").requests
        edit = Approve(args={"task": "Pay ann today"})
        [request] = boss.run_sync(run_id="a", answers={request.id: edit}).requests
        verdicts[0] = later
        clock.advance("25h")
        result = boss.run_sync(run_id="a", answers={request.id: Done()})
    assert (result.status, len(result.actions), len(bank.payments)) == ("completed", 1, 1)


def test_a_sub_agent_that_cannot_be_set_up_keeps_its_open_action():
    def no_deps():
        raise ToolError("the vault is sealed")

    clerk = scripted(PAY, failing(Bank(), OSError()), name="clerk", policy=ALLOWED)
    boss = scripted(DELEGATE, clerk.as_tool())
    [request] = boss.run_sync("Go", run_id="a").requests
    with pytest.raises(SurefootError, match="vault is sealed"):
        scripted(DELEGATE, clerk.replace(deps=no_deps).as_tool()).run_sync(run_id="a")
    assert len(boss.run_sync(run_id="a", answers={request.id: Done()}).actions) == 1


@pytest.mark.parametrize("delegated", [False, True])
@pytest.mark.parametrize("approved", [False, True])
def test_code_that_has_lost_a_held_action_is_refused_and_changes_nothing(approved, delegated):
    clerk = scripted(PAY, Bank().action(), name="clerk" if delegated else "agent")
    agent = scripted(DELEGATE, clerk.as_tool()) if delegated else clerk
    [request] = agent.run_sync("Go", run_id="a").requests
    if approved:
        agent.journal.answer(request.id, Approve())
    before = store_of(agent.journal).records("a")
    with pytest.raises(SurefootError, match=r"no longer has (pay|clerk)"):
        scripted(PAY).run_sync(run_id="a")
    assert store_of(agent.journal).records("a") == before
    assert len(agent.run_sync(run_id="a", answers={request.id: Approve()}).actions) == 1


def test_a_held_action_that_is_gone_can_still_be_rejected():
    [request] = scripted(PAY, Bank().action()).run_sync("Go", run_id="a").requests
    assert scripted(PAY).run_sync(run_id="a", answers={request.id: Reject()}).status == "completed"


def test_what_the_journal_could_not_read_back_is_never_let_in():
    agent = scripted(PAY, failing(Bank(), OSError()), policy=ALLOWED)
    [request] = agent.run_sync("Go", run_id="a").requests
    for wrong in {"by": 42}, {"why": ["fraud"]}:
        with pytest.raises(SurefootError, match=f"{next(iter(wrong))}: Input should be a valid string"):
            agent.journal.stop("a", **wrong)
    for answer in Done(by=42), Done(nested(220)):
        with pytest.raises(SurefootError, match="cannot be stored"):
            agent.journal.answer(request.id, answer)
    assert agent.run_sync(run_id="a", answers={request.id: Done()}).status == "completed"


def test_facts_that_the_journal_could_not_read_back_are_not_saved():
    @action
    def pay(ctx: Context, to: str) -> None:
        ctx.save(tree=nested(220))

    agent = scripted(PAY, pay, policy=ALLOWED)
    assert "cannot be stored" in agent.run_sync("Go", run_id="a").message
    assert agent.run_sync(run_id="a").reason == "unknown_outcome"


def test_saved_facts_are_synced_though_another_track_writes_them(tmp_path):
    """A trigger notes SQLite's own setting in each transaction that stores a fact."""
    journal, saved, full = Journal(tmp_path / "runs.db"), [], 2
    scripted(["Hello."], journal=journal).run_sync("Make the tables")
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.executescript(
            "CREATE TABLE syncs (setting); CREATE TRIGGER note AFTER INSERT ON events WHEN new.kind = 'Saved' "
            "BEGIN INSERT INTO syncs SELECT synchronous FROM pragma_synchronous; END"
        )

    @action
    def pay(ctx: Context, to: str) -> None:
        for nonce in range(20):
            ctx.save(nonce=nonce)
            saved.append(nonce)

    async def tick(n: int) -> int:
        return n

    def chatter(prompt):
        return "Done." if len(saved) == 20 else call("tick", n=len(prompt.messages))

    clerk = scripted(PAY, pay, name="clerk", policy=ALLOWED)
    busy = scripted(chatter, tool(tick), name="busy", default_guards=False)
    both = [[DELEGATE[0], call("busy", task="Count")], "Done."]
    scripted(both, clerk.as_tool(), busy.as_tool(), budget=Budget(steps=200), journal=journal).run_sync("Go")
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        assert database.execute("SELECT setting FROM syncs").fetchall() == [(full,)] * 20


@pytest.mark.parametrize(
    ("options", "error"),
    [({"fails_on": "KeyError"}, "exception classes"), ({"resends": "3"}, "whole number")],
)
def test_an_option_that_would_break_in_mid_action_is_refused_at_once(options, error):
    with pytest.raises(SurefootError, match=error):
        failing(Bank(), OSError(), **options)


def test_a_generator_cannot_be_an_action():
    def pay(to: str):
        yield "it would be recorded as done before any of it ran"

    with pytest.raises(SurefootError, match="is a generator"):
        action(pay)

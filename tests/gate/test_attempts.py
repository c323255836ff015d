"""What is journaled of an attempt is true: whether it was made, what its check found, and how long ago."""

import asyncio
import resource
import signal
import threading
from contextlib import closing
from queue import SimpleQueue

import pytest

from surefoot import Context, Done, Pending, Resend, SurefootError, action, clock, tool
from surefoot.gate import attempt
from surefoot.journal.writer import RunWriter
from surefoot.testing import FakeClock, call
from tests.runtime.desk import ALLOWED, Bank, outcome, scripted
from tests.services import until

PAY = [call("pay", to="ann"), "Done."]
ONE_A_DAY = ALLOWED + "\nmax_calls_per_day = 1"


def kinds(agent, *types):
    return [event for event in agent.journal.events("a") if event.type in types]


class SteppedClock(FakeClock):
    step = 0

    def now(self):
        return super().now() + self.step


def lossy(sent, **options):
    """An action whose first reply is lost, with the check that the docs give for an API with no keys."""

    @action(**options)
    def pay(to: str) -> None:
        sent.append(to)
        if len(sent) == 1:
            raise ConnectionError

    pay.check(
        lambda ctx: Done() if sent[1:] else Pending("early") if ctx.since_attempt < 60 else Resend("gone")
    )
    return pay


def test_a_step_of_the_wall_clock_causes_no_resend():
    sent = []
    agent = scripted(PAY, lossy(sent, wait=1), policy=ALLOWED)
    with SteppedClock() as time:
        agent.run_sync("Go", run_id="a")
        time.step = 3600
        assert (agent.run_sync(run_id="a").reason, len(sent)) == ("pending", 1)
        time.advance(60)
        assert (agent.run_sync(run_id="a").reason, len(sent)) == ("answer", 2)


def test_another_machine_counts_the_time_from_its_first_look(monkeypatch):
    sent = []
    agent = scripted(PAY, lossy(sent, wait=1), policy=ALLOWED)
    with FakeClock() as time:
        agent.run_sync("Go", run_id="a")
        monkeypatch.setattr(clock, "_boot", lambda: "another")
        time.advance(3600)
        assert agent.run_sync(run_id="a").reason == "pending"
        time.advance(60)
        assert (agent.run_sync(run_id="a").reason, len(sent)) == ("answer", 2)


def test_machines_that_each_look_once_add_their_waits_up(monkeypatch):
    sent = []
    agent = scripted(PAY, lossy(sent, wait=25), policy=ALLOWED)
    with FakeClock():
        for boot, reason in [("a", "pending"), ("b", "pending"), ("c", "answer")]:
            monkeypatch.setattr(clock, "_boot", lambda boot=boot: boot)
            assert agent.run_sync("Go", run_id="a").reason == reason


def test_each_new_finding_is_journaled_with_its_reason():
    agent = scripted(PAY, lossy([], wait=100), policy=ALLOWED)
    with FakeClock():
        agent.run_sync("Go", run_id="a")
    found = [(event.data["finding"], event.text) for event in kinds(agent, "check")]
    assert found == [("pending", "early"), ("resend", "gone"), ("done", "")]


def test_a_person_is_asked_only_after_pending_for():
    pay = Bank().action(wait=0, pending_for="7d")
    pay.check(lambda: Pending())
    agent = scripted(PAY, pay, policy=ALLOWED)
    with FakeClock() as time:
        for wait, reason in [(0, "pending"), ("6d", "pending"), ("2d", "unknown_outcome")]:
            time.advance(wait)
            assert agent.run_sync("Go", run_id="a").reason == reason


def test_an_action_that_could_not_be_started_is_not_unknown_and_holds_no_cap(monkeypatch):
    def no_thread(function):
        raise RuntimeError("can't start new thread")

    bank = Bank()
    agent = scripted(PAY, bank.action(), policy=ONE_A_DAY)
    with monkeypatch.context() as patched:
        patched.setattr(attempt, "in_thread", no_thread)
        result = agent.run_sync("Go", run_id="a")
    assert (*outcome(result), result.requests) == (
        "failed",
        "error",
        [],
    ) and "was not called" in result.message
    assert (agent.run_sync(run_id="a").status, len(bank.payments)) == ("completed", 1)


async def test_a_cancellation_during_the_intent_starts_nothing_and_loses_nothing(monkeypatch):
    bank = Bank()
    agent = scripted(PAY, bank.action(), policy=ONE_A_DAY)
    intend = RunWriter.intend

    async def cancelling(*arguments):
        running.cancel()
        return await intend(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(RunWriter, "intend", cancelling)
        running = asyncio.create_task(agent.run("Go", run_id="a"))
        await asyncio.wait([running])
    assert (bank.payments, [event.type for event in kinds(agent, "intent", "unsent")]) == (
        [],
        ["intent", "unsent"],
    )
    assert ((await agent.run(run_id="a")).status, len(bank.payments)) == ("completed", 1)


def test_a_journal_fault_after_a_payment_names_the_run_to_resume():
    room, paid = resource.getrlimit(resource.RLIMIT_FSIZE), []

    @action
    def pay(to: str) -> None:
        paid.append(to)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, room[1]))

    agent, handler = scripted(PAY, pay, policy=ALLOWED), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        with pytest.raises(SurefootError) as raised:
            agent.run_sync("Go")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
        signal.signal(signal.SIGXFSZ, handler)
    [run] = agent.journal.runs()
    assert f"resume it with run_id={run.run_id!r}" in str(raised.value)
    assert (agent.run_sync(run_id=run.run_id).reason, paid) == ("unknown_outcome", ["ann"])


@pytest.mark.parametrize("own_loop", [False, True])
def test_asave_stores_facts_for_the_check(own_loop):
    async def save(ctx: Context, to: str) -> None:
        await ctx.asave(reference="r-1")
        raise ConnectionError

    def in_its_own_loop(ctx: Context, to: str) -> None:
        asyncio.run(save(ctx, to))

    pay = action(in_its_own_loop if own_loop else save, name="pay")
    pay.check(lambda ctx: Done(ctx.saved["reference"]) if ctx.saved else Pending())
    agent = scripted(PAY, pay, policy=ALLOWED)
    agent.run_sync("Go", run_id="a")
    assert kinds(agent, "confirmed") and kinds(agent, "check")[0].data["finding"] == "done"


@pytest.mark.parametrize("own_loop", [False, True])
def test_a_save_from_a_thread_fails_if_the_runs_loop_has_stopped(monkeypatch, own_loop):
    monkeypatch.setattr(attempt, "_SAVE_PATIENCE", 0)
    loop, stopped, outcomes = asyncio.new_event_loop(), threading.Event(), SimpleQueue()

    @action
    def pay(ctx: Context, to: str) -> None:
        loop.call_soon_threadsafe(loop.stop)
        stopped.wait(30)
        try:
            outcomes.put(asyncio.run(ctx.asave(reference="r-1")) if own_loop else ctx.save(reference="r-1"))
        except Exception as error:
            outcomes.put(error)

    with closing(loop):
        run = loop.create_task(scripted(PAY, pay, policy=ALLOWED).run("Go"))
        loop.run_forever()
        stopped.set()
        assert isinstance(outcomes.get(timeout=30), TimeoutError)
        loop.run_until_complete(run)


@pytest.mark.parametrize("inside_a_loop", [False, True])
def test_run_sync_keeps_one_loop_for_each_thread(inside_a_loop):
    loops = []

    @tool
    async def look() -> None:
        loops.append(asyncio.get_running_loop())

    def twice():
        for _ in range(2):
            scripted([call("look"), "Done."], look).run_sync("Go")

    async def notebook():
        twice()

    for _ in range(2):
        thread = threading.Thread(target=lambda: asyncio.run(notebook()) if inside_a_loop else twice())
        thread.start()
        thread.join()
    assert loops[0] is loops[1] is not loops[2] is loops[3]
    until(loops[0].is_closed, "the loop of a thread that has ended to close")


class ConnectAccountNotFound(Exception): ...


class ReadTimeout(Exception): ...


@pytest.mark.parametrize(("error", "tries"), [(ConnectAccountNotFound, 1), (ReadTimeout, 4)])
def test_a_read_is_not_retried_for_a_word_in_an_errors_name(error, tries):
    made = []

    @tool
    def look() -> None:
        made.append(1)
        raise error

    with FakeClock():
        scripted([call("look"), "Done."], look).run_sync("Go")
    assert len(made) == tries

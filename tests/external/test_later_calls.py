"""From a journal's first write on, a call is added by its own first write, and marked as told by its last."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager
from enum import Enum
from typing import Annotated

import pytest
from pydantic import AfterValidator

from surefoot import Agent, Ask, Attachment, Gate, Policy, Stop, action, guard
from surefoot.errors import SurefootError
from surefoot.guards import ask_model
from surefoot.journal import daily, schema
from surefoot.journal.calls import UNTOLD
from surefoot.journal.journal import Journal, store_of
from surefoot.journal.store import Store
from surefoot.journal.verify import verify
from surefoot.testing import ScriptedModel, call
from tests.external.desk import POLICY, Desk

REPEATS = POLICY + "allow_repeats = true\n"
Names = Enum("Names", {"c": "c", "shop": "shop"}, type=str)  # The str() of one is "Names.c".


async def in_use(folder, policy=REPEATS, **options):
    desk = Desk(folder, policy, **options)
    await Desk(folder, journal=desk.gate.journal).gate.call("get_order", {"order_id": "A"}, conversation="x")
    assert database_of(desk).is_ready()
    return desk


def database_of(desk):
    return store_of(desk.gate.journal)._database


def connect(folder):
    return closing(sqlite3.connect(folder / "runs.db", isolation_level=None))


def is_told(folder):
    """What a retry would find if the process were killed now."""
    with connect(folder) as other:
        return bool(other.execute("SELECT 1 FROM calls WHERE told <> ?", (UNTOLD,)).fetchall())


def seal(folder):
    with connect(folder) as other:
        for statement in schema.sealing("elsewhere"):
            other.execute(statement)


@contextmanager
def locked(folder):
    with connect(folder) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def until_idle():
    """Long enough for every task to go as far as it can without a thread or a timer."""
    for _ in range(50):
        await asyncio.sleep(0)


async def test_a_name_that_is_a_subclass_of_str_shares_the_queue(tmp_path):
    desk = await in_use(tmp_path, POLICY)
    desk.release = asyncio.Event()
    first = asyncio.create_task(desk.refund(1, scope="shop"))
    second = asyncio.create_task(desk.refund(1, conversation=Names.c, scope=Names.shop))
    await desk.entered.wait()
    desk.release.set()
    assert [(await call).status for call in (first, second)] == ["done", "done"] and desk.paid == ["A-1 1"]


async def test_a_stop_and_an_open_outcome_hold_for_such_a_name(tmp_path):
    desk = await in_use(tmp_path, check=False)
    desk.gate.stop(Names.c)
    assert (await desk.refund(conversation=Names.c)).status == "refused" and desk.paid == []
    desk.fault = TimeoutError()
    for amount in (1, 2):
        assert (await desk.refund(amount, conversation=Names.shop)).status == "waiting"
    assert desk.paid == ["A-1 1"]


@pytest.mark.parametrize("cancelled", [False, True])
async def test_a_retry_that_comes_while_the_last_write_waits_is_joined(tmp_path, cancelled):
    desk = await in_use(tmp_path, check=False)
    desk.release = asyncio.Event()
    first = asyncio.create_task(desk.refund())
    await desk.entered.wait()
    with locked(tmp_path):
        desk.release.set()
        await until_idle()
        assert not first.done()
        if cancelled:
            first.cancel()
        retry = asyncio.create_task(desk.refund())
        await until_idle()
    assert (await retry).status == "done" and desk.paid == ["A-1 20"]
    await asyncio.wait([first])


async def test_an_end_is_taken_back_before_the_next_call_has_its_turn(tmp_path, monkeypatch):
    desk, release, retries = await in_use(tmp_path), Store.release, []

    async def then_leaves(*args):
        monkeypatch.setattr(Store, "release", release)
        await release(*args)
        other.execute("BEGIN IMMEDIATE")
        retries.append(asyncio.create_task(desk.refund()))
        raise asyncio.CancelledError

    monkeypatch.setattr(Store, "release", then_leaves)
    with connect(tmp_path) as other:
        first = asyncio.create_task(desk.refund())
        while not retries:
            await asyncio.sleep(0.001)
        await until_idle()
    assert (await retries[0]).status == "done" and desk.paid == ["A-1 20"]
    await asyncio.wait([first])


async def test_a_call_is_untold_while_the_daily_sums_are_added(tmp_path, monkeypatch):
    desk, seen = await in_use(tmp_path), []
    monkeypatch.setattr(daily, "BATCH", 1)
    monkeypatch.setattr(daily, "roll_up", lambda transaction: seen.append(is_told(tmp_path)))
    await desk.refund()
    assert seen == [False] and is_told(tmp_path)


async def test_a_call_is_untold_while_its_attachments_are_loaded(tmp_path, monkeypatch):
    @action
    async def pay() -> Attachment:
        return Attachment(b"%PDF-1.4\n", name="receipt.pdf")

    journal, seen = (await in_use(tmp_path)).gate.journal, []
    blobs, gate = (
        store_of(journal).blobs,
        Gate(tools=[pay], policy=Policy.parse("[actions.pay]"), journal=journal),
    )
    get = blobs.get
    monkeypatch.setattr(blobs, "get", lambda digest: seen.append(is_told(tmp_path)) or get(digest))
    assert (await gate.call("pay", conversation="c")).attachments[0].data == b"%PDF-1.4\n"
    assert seen == [False] and is_told(tmp_path)


async def test_a_call_is_untold_until_its_guard_has_stopped_the_conversation(tmp_path, monkeypatch):
    desk, seen = await in_use(tmp_path, guards=[guard("result")(lambda run, result: Stop("fraud"))]), []
    stop = Store.stop_conversation
    monkeypatch.setattr(Store, "stop_conversation", lambda *a: seen.append(is_told(tmp_path)) or stop(*a))
    await desk.refund()
    assert seen == [False] and is_told(tmp_path)
    assert (await desk.refund(5)).status == "refused" and desk.paid == ["A-1 20"]


async def test_the_end_of_a_guards_question_is_not_the_end_of_the_call(tmp_path, monkeypatch):
    reached, release, seen = asyncio.Event(), Store.release, []

    @guard("call")
    async def slow(run, call):
        reached.set()
        await asyncio.Event().wait()

    asks = ask_model(ScriptedModel(["false"]), "Is it fraud?", at="call", if_yes=Ask)
    desk = await in_use(tmp_path, guards=[asks, slow])
    monkeypatch.setattr(Store, "release", lambda *args: seen.append(is_told(tmp_path)) or release(*args))
    call = asyncio.create_task(desk.refund())
    await reached.wait()
    call.cancel()
    await asyncio.wait([call])
    assert seen == [False]


async def test_a_journal_that_fails_after_the_payment_names_the_run(tmp_path):
    desk = await in_use(tmp_path)
    desk.release = asyncio.Event()
    call = asyncio.create_task(desk.refund())
    await desk.entered.wait()
    seal(tmp_path)
    desk.release.set()
    with pytest.raises(SurefootError, match=r"sealed.*may have done actions: resume it"):
        await call


async def test_a_first_write_that_fails_pays_nothing_and_holds_nothing(tmp_path):
    desk = await in_use(tmp_path)
    seal(tmp_path)
    for _ in range(2):
        with pytest.raises(SurefootError, match="sealed"):
            await desk.refund()
    assert (desk.paid, len(desk.gate.journal.runs()), database_of(desk).claims) == ([], 1, set())


@pytest.mark.parametrize("fault", ["sealed", "audit chain"])
async def test_no_read_is_made_through_a_journal_that_has_never_taken_a_write(tmp_path, monkeypatch, fault):
    made = []
    monkeypatch.setenv("SUREFOOT_AUDIT_KEY", "k" * 32)
    (await in_use(tmp_path)).gate.journal.close()
    seal(tmp_path) if fault == "sealed" else monkeypatch.delenv("SUREFOOT_AUDIT_KEY")
    gate = Desk(tmp_path, journal=Journal(tmp_path / "runs.db"), deps=lambda: made.append(1)).gate
    for _ in range(2):
        with pytest.raises(SurefootError, match=fault):
            await gate.call("get_order", {"order_id": "A"}, conversation="c")
    assert made == []


@pytest.mark.parametrize("crowd", [0, 8])
async def test_a_call_that_is_cancelled_at_any_await_is_paid_once_by_its_retry(tmp_path, monkeypatch, crowd):
    monkeypatch.setenv("SUREFOOT_AUDIT_KEY", "k" * 32)
    desk = await in_use(tmp_path)
    database_of(desk).claims.update(range(crowd))
    for awaits in range(1, 100):
        steps = desk.refund(conversation=f"c{awaits}")
        call = asyncio.ensure_future(CancelledAt(steps, awaits))
        await asyncio.wait([call])
        if not call.cancelled():
            break
        assert (await desk.refund(conversation=f"c{awaits}")).status == "done"
        assert len(desk.paid) == awaits
    assert 1 < awaits == len(desk.paid) and await desk.gate.resume_ready() == []
    assert not verify(desk.gate.journal).problem


async def test_an_action_of_another_gate_or_a_pruned_run_makes_a_repeat(tmp_path):
    desk = await in_use(tmp_path, POLICY)
    other = desk.gate.replace(name="other")
    assert (await other.call("refund", {"order_id": "A-1", "amount": 20}, conversation="c")).status == "done"
    assert (await desk.refund()).status == "waiting"
    assert (await desk.refund(5, conversation="d")).status == "done"
    with connect(tmp_path) as connection:
        connection.execute("DELETE FROM calls")  # As pruning does. The ledger's entries stay.
    assert (await desk.refund(5, conversation="d")).status == "waiting" and desk.paid == ["A-1 20", "A-1 5"]


async def test_an_action_that_an_agent_does_while_a_call_waits_for_its_deps_makes_a_repeat(tmp_path):
    async def deps():
        model = ScriptedModel([call("refund", order_id="A-1", amount=20), "Done."])
        agent = Agent(model, tools=desk.tools, policy=Policy.parse(POLICY), journal=desk.gate.journal)
        await agent.run("Refund it.", conversation="c")

    desk = await in_use(tmp_path, POLICY, deps=deps)
    assert (await desk.refund()).status == "waiting" and desk.paid == ["A-1 20"]


async def test_arguments_are_validated_again_after_a_wait_in_the_queue(tmp_path):
    desk, valid = await in_use(tmp_path), {1, 2}

    def in_time(slot):
        assert slot in valid, "too late"
        return slot

    @action
    async def book(slot: Annotated[int, AfterValidator(in_time)]) -> None:
        await until_idle()
        valid.clear()

    gate = Gate(tools=[book], policy=Policy.parse("[actions.book]"), journal=desk.gate.journal)
    outcomes = await asyncio.gather(*(gate.call("book", {"slot": n}, conversation="c") for n in (1, 2)))
    assert [outcome.status for outcome in outcomes] == ["done", "refused"]


async def test_a_stop_that_comes_before_the_first_write_pays_nothing(tmp_path):
    desk = await in_use(tmp_path, deps=lambda: desk.gate.stop("c"))
    assert (await desk.refund()).status == "refused" and desk.paid == []


class CancelledAt:
    """Runs a coroutine, and cancels it as it waits for the nth time."""

    def __init__(self, coroutine, nth):
        self.coroutine, self.left = coroutine, nth

    def __await__(self):
        error = None
        while True:
            try:
                waiting = self.coroutine.throw(error) if error else self.coroutine.send(None)
            except StopIteration as stop:
                return stop.value
            self.left, error = self.left - 1, None
            if not self.left:
                asyncio.current_task().cancel()
            try:
                yield waiting
            except asyncio.CancelledError as cancelled:
                error = cancelled


async def test_a_crowd_of_calls_is_stored_whole_though_one_of_them_fails(tmp_path, monkeypatch):
    """The failure has the transaction that they share split and repeated."""
    monkeypatch.setenv("SUREFOOT_AUDIT_KEY", "k" * 32)
    desk = await in_use(tmp_path, deps=lambda: asyncio.sleep(0.01))
    with connect(tmp_path) as other:
        other.execute(
            "CREATE TRIGGER one BEFORE INSERT ON runs WHEN NEW.conversation = 'c7'"
            " BEGIN SELECT RAISE(ABORT, 'not this one'); END"
        )
    calls = [desk.refund(200 if n % 3 == 0 else 20, conversation=f"c{n}") for n in range(12)]
    calls += [desk.gate.call("get_order", {"order_id": "A"}, conversation=f"c{n}") for n in range(12)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [n for n, outcome in enumerate(outcomes) if isinstance(outcome, SurefootError)] == [7, 19]
    statuses = sorted(run.status for run in desk.gate.journal.runs())
    assert statuses == ["completed"] * 19 + ["waiting"] * 4 and len(desk.paid) == 7
    assert not verify(desk.gate.journal).problem

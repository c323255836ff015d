"""What a run stores beside its events, and how many runs share the disk and the threads."""

import asyncio
import resource
import threading
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest

from surefoot import Agent, Policy, SurefootError, action, threads, tool
from surefoot.core import events as e
from surefoot.core.messages import Tokens
from surefoot.core.reservation import SpendCap
from surefoot.journal import spend
from surefoot.journal.commits import QueuedWrite
from surefoot.journal.journal import Journal, store_of
from surefoot.journal.migrate import migrate
from surefoot.journal.prune import prune
from surefoot.journal.writer import RunWriter
from surefoot.testing import FakeClock, ScriptedModel, call
from surefoot.threads import in_thread


async def writing(journal, name, scope=None):
    claim = await store_of(journal).claim(name, agent="desk", scope=scope, conversation=None)
    writer = RunWriter(store_of(journal), claim, [], None, None)
    writer.record("", e.Started("desk", "agent", "digest"))
    return writer


async def end(writer):
    writer.record("", e.Ended("completed", "answer"))
    await writer.flush()
    await writer.store.release(writer.claim)


def prompt(writer, usd, limit=1, per_scope=False):
    return writer.prompt("", e.Prompted("m", 1, 1, Decimal(usd)), [SpendCap(Decimal(limit), per_scope)])


async def test_spend_is_reserved_at_its_worst_case_and_corrected_when_charged(journal, database):
    with FakeClock() as clock:
        before, ann, bob = [await writing(journal, name, name) for name in ("before", "ann", "bob")]
        before.record("", e.Prompted("m", 1, 1, Decimal("0.9")))
        before.record("", e.Charged(Tokens(1, 1), Decimal("0.2")))
        await end(before)
        assert await prompt(ann, "0.8") == ""
        assert "$1 is used" in await prompt(bob, "0.01")
        assert await prompt(bob, "1", per_scope=True) == ""
        bob.record("", e.Unanswered("down"))
        ann.record("", e.Charged(Tokens(1, 1), Decimal("0.1")))
        await end(ann), await bob.flush()
        prune(journal, scope="ann")
        assert await prompt(bob, "0.71")
        assert await prompt(bob, "0.7") == ""
        assert bob.run.spend.usage().usd == spend.used(database, "bob", True, clock.now()) == Decimal("0.7")
        clock.advance("25h")
        assert await prompt(bob, "1") == ""


async def test_intents_that_share_a_commit_fill_a_cap_exactly(journal):
    @action
    async def pay(amount: int) -> None:
        pass

    policy = Policy.parse("actions.pay.args.amount.max_per_day = 50")
    agent = Agent(
        ScriptedModel([call("pay", amount=3), "Over."]), tools=[pay], policy=policy, journal=journal
    )
    results = await asyncio.gather(*(agent.run("Pay", run_id=str(n), scope=str(n % 3)) for n in range(30)))
    assert sum(len(result.actions) for result in results) == 16
    assert not any(store_of(journal).is_live(str(n)) for n in range(30))


async def test_runs_that_race_for_the_last_dollars_share_them_exactly(journal):
    writers = [await writing(journal, str(n)) for n in range(20)]
    assert (await asyncio.gather(*(prompt(writer, "0.3") for writer in writers))).count("") == 3


async def test_blobs_and_policies_are_stored_once_and_move_and_go_with_their_runs(tmp_path, postgres_url):
    with Journal(tmp_path / "old.db") as old:
        for name in ("ann", "bob"):
            writer = await writing(old, name, name)
            policy, shared = writer.keep_policy("[actions.pay]"), await writer.keep_blob(bytes(range(256)))
            own = await writer.keep_blob(name.encode())
            await end(writer)
    moved = migrate(tmp_path / "old.db", postgres_url).rows
    assert (moved["blobs"], moved["policies"]) == (3, 1)
    with Journal(postgres_url) as journal:
        store = store_of(journal)
        assert (store.blobs.get(own, run_id="bob"), store.blobs.get(own, run_id="ann")) == (b"bob", None)
        prune(journal, scope="bob")
        assert (store.blobs.get(own), store.blobs.get(shared)) == (None, bytes(range(256)))
        assert store.policies.get(policy) == "[actions.pay]"


async def test_writes_that_wait_together_share_a_commit_and_not_a_fault(database, monkeypatch):
    inside, leave, commits, write = threading.Event(), threading.Event(), [], database.write

    @contextmanager
    def counted(**options):
        with write(**options) as transaction:
            yield transaction
        commits.append(options["durable"])

    def insert(n):
        def work(transaction):
            transaction.change("INSERT INTO tombstones VALUES (?, 1)", (str(n),))
            return 1 // (n - 13)

        return database.submit(work, durable=n == 5, lane="pay")

    monkeypatch.setattr(database, "write", counted)
    for numbers in (range(10), range(10, 20)):
        inside.clear(), leave.clear()
        database.submit(lambda _: (inside.set(), leave.wait(30)), lane="pay")
        await in_thread(inside.wait)
        jobs = [insert(n) for n in numbers]
        leave.set()
        await asyncio.gather(*(job.wait() for job in jobs))
        assert [isinstance(job.error, ZeroDivisionError) for job in jobs] == [n == 13 for n in numbers]
    assert commits[:2] == [False, True]
    assert sorted(int(name) for (name,) in database.rows("SELECT name FROM tombstones")) == [
        *range(13),
        *range(14, 20),
    ]


async def test_a_write_whose_waiter_was_cancelled_is_stored_once(journal):
    writer = await writing(journal, "a")
    waiter = asyncio.create_task(writer.keep_blob(b"photo"))
    await asyncio.sleep(0)
    waiter.cancel()
    writer.record("", e.Tasked("Go"))
    writer.flush_blocking()
    assert [type(record.event) for record in writer.store.records("a")] == [e.Started, e.Tasked]


async def test_in_a_crowd_one_turn_of_the_loop_makes_one_commit_and_a_blocking_write_still_gets_through():
    journal, commits = Journal(":memory:"), []
    writers, write = [await writing(journal, str(n)) for n in range(20)], journal._database.write
    journal._database.write = lambda **options: commits.append(options) or write(**options)
    await asyncio.gather(*(writer.flush() for writer in writers))
    assert len(commits) == 1

    async def save():  # As `ctx.save` does, while the run's last write still waits for the loop.
        writers[0].record("", e.Woke())
        writers[0].flush_blocking()

    writers[0].record("", e.Tasked("Go"))
    await asyncio.gather(writers[0].flush(), save())
    assert [type(record.event) for record in writers[0].store.records("0")] == [e.Started, e.Tasked, e.Woke]


async def test_a_claim_that_is_cancelled_holds_nothing(journal):
    store = store_of(journal)
    claiming = asyncio.create_task(store.claim("a", agent="desk", scope=None, conversation="chat"))
    await asyncio.sleep(0)
    claiming.cancel()
    await asyncio.wait([claiming])
    assert claiming.cancelled() and not store.is_live("a") and journal.runs() == []


async def test_a_claim_whose_write_outlasts_every_task_holds_nothing(journal, database, monkeypatch):
    store, before, late = store_of(journal), asyncio.all_tasks(), asyncio.Queue()

    def held_up(work):
        late.put_nowait(work)
        return QueuedWrite(work, False)

    monkeypatch.setattr(database, "submit_brief", held_up)
    claiming = asyncio.create_task(store.claim("a", agent="desk", scope=None, conversation="chat"))
    enter = await late.get()
    for task in asyncio.all_tasks() - before:  # As `asyncio.run` does when it ends.
        task.cancel()
    await asyncio.wait([claiming])
    await database.submit(enter).wait()
    assert not store.is_live("a") and journal.runs() == []


@pytest.mark.parametrize("hurried", [False, True])
async def test_a_gathered_write_that_gets_no_thread_fails_and_does_not_wait_for_ever(monkeypatch, hurried):
    def no_thread(job):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_on_a_thread", no_thread)
    database = Journal(":memory:")._database  # Its first write needs a thread.
    job = database.submit_brief(lambda transaction: None)
    database.block_for(job) if hurried else await asyncio.sleep(0)
    assert job.done and isinstance(job.error, RuntimeError)


def test_a_loop_that_starts_again_while_another_thread_hurries_its_writes_loses_none(monkeypatch):
    database, loop = Journal(":memory:")._database, asyncio.new_event_loop()
    looked, go_on = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: database.block_for(database.submit(repr)), daemon=True)
    is_running, call_soon = loop.is_running, loop.call_soon

    def is_running_and_then_pause():
        running = is_running()
        if threading.current_thread() is other:
            looked.set()
            go_on.wait(30)
        return running

    def call_soon_after_the_other(*args):
        go_on.set()
        other.join(30)
        return call_soon(*args)

    async def write():
        loop.stop()
        await database.submit_brief(repr).wait()
        with monkeypatch.context() as patch:
            patch.setattr(loop, "call_soon", call_soon_after_the_other)
            job = database.submit_brief(lambda transaction: "stored")
        await job.wait()
        return job.result()

    with closing(loop):
        task = loop.create_task(write())
        loop.run_forever()
        monkeypatch.setattr(loop, "is_running", is_running_and_then_pause)
        other.start()
        assert looked.wait(30)
        assert loop.run_until_complete(task) == "stored"


async def test_many_runs_need_few_descriptors_and_threads(tmp_path):
    runs, arrived, together, threads = 300, [], asyncio.Event(), []

    @tool
    def look() -> int:
        threads.append(threading.active_count())
        return 1

    @action
    async def pay() -> None:
        arrived.append(1)
        if len(arrived) == runs:
            together.set()
        await together.wait()

    model = ScriptedModel([call("look"), call("pay"), "Paid."])
    agent = Agent(
        model, tools=[look, pay], policy=Policy.parse("[actions.pay]"), journal=tmp_path / "runs.db"
    )
    limits, before = resource.getrlimit(resource.RLIMIT_NOFILE), threading.active_count()
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        results = await asyncio.gather(*(agent.run("Pay") for _ in range(runs)))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [result.output for result in results] == ["Paid."] * runs
    assert max(threads) - before <= 64


async def test_calls_that_block_hold_up_no_other():
    everyone = threading.Barrier(80)
    assert sorted(await asyncio.gather(*(in_thread(lambda: everyone.wait(60)) for _ in range(80)))) == [
        *range(80)
    ]


def test_a_field_that_this_version_does_not_know_is_never_dropped(journal, database):
    Agent(ScriptedModel(["Hello."]), journal=journal).run_sync("Hi", run_id="a")
    with database.write() as transaction:
        transaction.execute("""UPDATE events SET body = '{"text":"Hi","needs":2}' WHERE kind = 'Tasked'""")
    with pytest.raises(SurefootError, match="newer version"):
        journal.events("a")

"""A run whose loop was closed under it. The collector unwinds it on any thread, under whatever lock that holds."""

import asyncio
import gc
import threading
import weakref

import pytest

from surefoot import Gate, Journal, Policy, action, threads, tool
from surefoot.journal import locks
from tests.services import postgres_url, until  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def shared(request):
    return Journal(request.getfixturevalue("postgres_url"))


def dropped(journal, kind=action):
    """Close the loop in the middle of a call. Returns a function that has the run collected."""
    loop, database = asyncio.new_event_loop(), journal._database

    @kind
    async def work() -> None:
        loop.stop()
        await loop.create_future()

    policy = Policy.parse("[actions.work]" if kind is action else "")
    gate = Gate(tools=[work], policy=policy, journal=journal)
    gate.user_said("Hello", conversation="chat")
    tasks = [loop.create_task(gate.call("work", {}, conversation="chat"))]
    loop.run_forever()
    tasks += asyncio.all_tasks(loop)
    alive = weakref.WeakSet(tasks)
    loop.close()
    # A thread that has done one of the run's writes still refers to the run, until it has left its pool.
    until(lambda: not (database._threads._began or database._commits._threads._began))

    def collected():
        gc.collect()
        return not alive

    def collect():
        if tasks:
            tasks.clear()
            until(collected, "the run to be collected")

    return collect


def call_first(monkeypatch, collect, owner, name):
    function = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: (collect(), function(*args))[1])


@pytest.mark.parametrize("kind", [tool, action])
def test_collecting_a_dropped_run_neither_waits_for_nor_undoes_the_transaction_under_way(monkeypatch, kind):
    journal, waits = Journal(":memory:"), []
    collect, database = dropped(journal, kind), journal._database
    monkeypatch.setattr(database, "block_for", waits.append)  # It would never return.
    with database.write() as transaction:
        transaction.execute("INSERT INTO tombstones VALUES ('before', 1)")
        collect()
        transaction.execute("INSERT INTO tombstones VALUES ('after', 1)")
    assert sorted(database.rows("SELECT name FROM tombstones")) == [("after",), ("before",)]
    assert not waits and not database.claims


@pytest.mark.parametrize("place", [(locks, "_set"), (locks.FileLocks, "_close_if_unused")])
@pytest.mark.parametrize("taking", [True, False])
def test_a_file_lock_is_taken_and_released_while_a_dropped_run_releases_the_others(
    tmp_path, monkeypatch, place, taking
):
    journal = Journal(tmp_path / "runs.db")
    collect, database = dropped(journal), journal._database
    if taking:
        call_first(monkeypatch, collect, *place)
    lock = database.lock("other")
    assert database.is_locked("other")
    call_first(monkeypatch, collect, *place)
    lock.release()
    assert not database.claims and database._locks._folder not in locks._files


@pytest.mark.parametrize("writing", [True, False])
def test_a_job_gets_its_thread_while_a_dropped_run_is_collected(shared, monkeypatch, writing):
    collect, database, done = dropped(shared), shared._database, threading.Event()

    async def start():
        await (database.submit(lambda transaction: None).wait() if writing else database.in_thread(int))
        done.set()

    call_first(monkeypatch, collect, threads, "_on_a_thread")
    threading.Thread(target=asyncio.run, args=[start()], daemon=True).start()
    assert done.wait(30)
    until(lambda: not database._locks._held)


def test_a_dropped_run_that_is_collected_outside_any_loop_releases_its_locks(shared):
    collect, held = dropped(shared), shared._database._locks._held
    assert len(held) == 2  # The run, and its conversation's queue.
    collect()
    until(lambda: not held)

"""A run whose loop was closed under it. The collector unwinds it on any thread, under whatever lock that holds."""

import asyncio
import gc

import pytest

from surefoot import Gate, Journal, Policy, action, tool


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("kind", [tool, action])
def test_collecting_a_dropped_run_neither_waits_for_nor_undoes_the_transaction_under_way(monkeypatch, kind):
    loop, journal, waits = asyncio.new_event_loop(), Journal(":memory:"), []
    database = journal._database

    @kind
    async def work() -> None:
        loop.stop()
        await loop.create_future()

    gate = Gate(
        tools=[work], policy=Policy.parse("[actions.work]" if kind is action else ""), journal=journal
    )
    gate.user_said("Hello", conversation="chat")
    task = loop.create_task(gate.call("work", {}, conversation="chat"))
    loop.run_forever()
    loop.close()
    monkeypatch.setattr(database, "block_for", waits.append)  # It would never return.
    with database.write() as transaction:
        transaction.execute("INSERT INTO tombstones VALUES ('before', 1)")
        del task
        gc.collect()
        transaction.execute("INSERT INTO tombstones VALUES ('after', 1)")
    assert sorted(database.rows("SELECT name FROM tombstones")) == [("after",), ("before",)]
    assert not waits and not database.claims

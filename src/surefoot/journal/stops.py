"""Stopping a run from outside."""

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.decide import halted
from surefoot.core.fold import fold
from surefoot.journal.codec import decode, encode, storable
from surefoot.journal.database import Database
from surefoot.journal.entries import conversation_marks
from surefoot.journal.projection import from_outside
from surefoot.journal.runs import FINAL, UNSETTLED, is_live, read_events
from surefoot.journal.transaction import Reader, Transaction


def stop(database: Database, run: int, name: str, by: str | None, why: str) -> None:
    """Leave the stop for the run's driver. If it has none, and no action to see through, end it here."""
    body = encode(storable(e.StopAsked(by, why), f"the stop of {name}"))[1]

    def write(transaction: Transaction) -> None:
        now = clock.now()
        # This holds the run's row. So a driver that claims it from here on loads it after this transaction.
        transaction.execute("UPDATE runs SET fence = fence WHERE id = ?", (run,))
        leave(transaction, run, body, now)
        found = transaction.rows(
            f"SELECT scope, stop FROM runs WHERE id = ? AND NOT {FINAL} AND NOT {UNSETTLED}", (run,)
        )
        if found and not is_live(database, name):
            _end(transaction, run, found[0][0], decode("StopAsked", found[0][1]), now)

    database.transact(write, durable=True)


def leave(transaction: Transaction, run: int, body: str, now: float) -> None:
    """Put a stop in the run's inbox, unless it has one or is over."""
    sql = f"UPDATE runs SET stop = ?, stopped = ? WHERE id = ? AND stop IS NULL AND NOT {FINAL}"
    if transaction.change(sql, (body, now, run)):
        transaction.wrote("stop", run)


def stop_conversation(
    database: Database, scope: str | None, conversation: str, by: str | None, why: str
) -> None:
    """Stop each call that has been made through a gate in this conversation, and each that will be."""
    body = encode(storable(e.StopAsked(by, why), f"the stop of {conversation}"))[1]

    def write(transaction: Transaction) -> None:
        settings = transaction.settings()
        mark = conversation_marks(settings, scope, conversation)[0]
        sql = "INSERT INTO stopped_conversations VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        if transaction.change(sql, (mark, settings.scope_marks(scope)[0], body)):
            transaction.wrote("conversation stop", mark)

    database.transact(write, durable=True)
    for run, name in database.rows(
        f"SELECT id, name FROM runs WHERE conversation = ? AND coalesce(scope, '') = ? AND NOT {FINAL}",
        (conversation, scope or ""),
    ):
        if is_gate_call(database, run):
            stop(database, run, name, by, why)


def conversation_stop(reader: Reader, scope: str | None, conversation: str) -> e.StopAsked | None:
    if not reader.glance("SELECT 1 FROM stopped_conversations LIMIT 1"):  # As is usual.
        return None
    marks = conversation_marks(reader.salted(), scope, conversation)
    rows = reader.among("SELECT stop FROM stopped_conversations WHERE conversation IN", marks)
    return next((decode("StopAsked", body) for (body,) in rows), None)


def erase(transaction: Transaction, scope: str) -> None:
    """The scope's stopped conversations stay stopped, but no longer say by whom or why."""
    sql, bare = "SELECT conversation FROM stopped_conversations WHERE scope IN", encode(e.StopAsked())[1]
    for (mark,) in list(transaction.among(sql, transaction.settings().scope_marks(scope))):
        transaction.execute("UPDATE stopped_conversations SET stop = ? WHERE conversation = ?", (bare, mark))
        transaction.wrote("conversation stop", mark)


def is_gate_call(database: Database, run: int) -> bool:
    return any(
        isinstance(first, e.Started) and first.kind == "call"
        for _, _, first in read_events(database, run, until=1)
    )


def _end(transaction: Transaction, run: int, scope: str | None, stop: e.StopAsked, now: float) -> None:
    state = fold(read_events(transaction, run))
    if not state.tracks:  # Its process died before its first event, so there is nothing to append to.
        return transaction.execute(
            "UPDATE runs SET status = 'stopped', reason = 'operator', tallied = 0 WHERE id = ?", (run,)
        )
    events: list[e.Event] = [e.Woke()] if state.stop else [e.Woke(), stop]
    state.stop = state.stop or stop
    ended = halted(state)
    assert ended is not None
    from_outside(transaction, run, scope, [e.Record(now, "", event) for event in (*events, ended)])

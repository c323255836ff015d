"""Delete old runs, without forgetting anything that keeps an action from happening twice.

A pruned run leaves a tombstone, and its actions stay in the ledger as digests, for caps, totals and `once_per`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surefoot import clock
from surefoot.errors import SurefootError
from surefoot.journal import conflicts, erasure, notes, runs, spend, stops
from surefoot.journal.database import Database
from surefoot.journal.entries import UNSETTLED
from surefoot.journal.journal import Journal
from surefoot.journal.runs import FINAL, is_live
from surefoot.journal.sqlite import SQLite
from surefoot.journal.transaction import Reader, Row, Transaction, slots

_BATCH = 200  # Runs in one transaction, so that live runs never wait long for their turn to write.


@dataclass(frozen=True, slots=True)
class Pruned:
    runs: int
    notes: int
    spared: dict[str, int]
    """Runs that were old enough but stay, by cause: "unsettled", "running", "unfinished", "conversation"."""


def prune(
    journal: Journal,
    *,
    older_than: clock.Duration | None = None,
    scope: str | None = None,
    unfinished: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Delete the finished runs that have been idle for `older_than`, or that belong to `scope`, or both.

    Args:
        scope: Given with no age, it deletes that scope's notes too.
        unfinished: Also delete runs that could be resumed: failed, out of budget, waiting or interrupted.
        dry_run: Only count.
    """
    if older_than is None and scope is None:
        raise SurefootError('say what to prune: older_than (such as "90d"), a scope, or both')
    database, now = journal._database, clock.now()
    cutoff = UNSETTLED if older_than is None else now - clock.seconds(older_than, "older_than")
    where, parameters = "updated <= ?", [cutoff, *([] if scope is None else [scope])]
    where += "" if scope is None else " AND scope = ?"

    causes: Counter[str] = Counter()
    gone: set[int] = set()  # In a dry run, the unfinished runs that a real one would have deleted by now.
    # Newest first, so a conversation's unfinished turn is dealt with before the turns that it rests on.
    ids = [id for (id,) in database.rows(f"SELECT id FROM runs WHERE {where} ORDER BY id DESC", parameters)]
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        test = f"id IN ({slots(batch)}) AND {where}", [*batch, *parameters]
        if dry_run:
            _sift(database, database, test, unfinished, causes, gone)
            continue
        with database.write(durable=True) as transaction:
            _overwrite(database, transaction)
            erasure.lock_ledgers(transaction, batch)
            # This changes nothing, but it holds the rows, so no driver can append while they are judged.
            transaction.execute(f"UPDATE runs SET fence = fence WHERE {test[0]}", test[1])
            doomed = _sift(database, transaction, test, unfinished, causes, gone)
            erasure.delete_runs(transaction, doomed, now, at_once=scope is not None)

    whole = scope is not None and older_than is None
    noted = len(database.rows("SELECT 1 FROM notes WHERE scope = ?", (scope,))) if whole else 0
    if not dry_run and database.rows("SELECT 1 FROM tombstones UNION ALL SELECT 1 FROM notes LIMIT 1"):
        _tidy(database, scope if whole else None, now)
    return Pruned(causes.pop("", 0), noted, dict(causes))


def _sift(
    database: Database,
    reader: Reader,
    test: tuple[str, Sequence[Any]],
    unfinished: bool,
    causes: Counter[str],
    gone: set[int],
) -> list[Row]:
    """The id and name of each run that passes `test` and may go. `causes` counts those under ""."""
    doomed: list[Row] = []
    for id, name, scope, conversation, is_final, is_unsettled in reader.rows(
        f"SELECT id, name, scope, conversation, {FINAL}, {runs.UNSETTLED} OR {conflicts.OPEN}"
        f" FROM runs WHERE {test[0]} ORDER BY id DESC",
        test[1],
    ):
        if is_unsettled:
            cause = "unsettled"
        elif not is_final and is_live(database, name):
            cause = "running"
        elif not is_final and not unfinished:
            cause = "unfinished"
        elif conversation is not None and _open_turns(reader, scope, conversation, id) - gone:
            cause = "conversation"
        else:
            cause = ""
            doomed.append((id, name))
            gone.update([] if is_final else [id])
        causes[cause] += 1
    return doomed


def _open_turns(reader: Reader, scope: str | None, conversation: str, after: int) -> set[int]:
    """The later turns that could be resumed, and would then have to see the history that they began with."""
    found = reader.rows(
        f"SELECT id, scope FROM runs WHERE conversation = ? AND id > ? AND NOT {FINAL}", (conversation, after)
    )
    return {id for id, whose in found if whose == scope}


def _tidy(database: Database, scope: str | None, now: float) -> None:
    for (action,) in database.rows("SELECT action FROM paths WHERE path = ''"):
        with database.write(durable=True) as transaction:
            _overwrite(database, transaction)
            erasure.forget_amounts(transaction, action, scope, now)
    with database.write(durable=True) as transaction:
        _overwrite(database, transaction)
        spend.tidy(transaction, now)
        erasure.delete_late_reports(transaction)
        if scope is not None:
            notes.delete(transaction, scope)
            stops.erase(transaction, scope)
    if isinstance(database, SQLite):
        database.empty_log()


def _overwrite(database: Database, transaction: Transaction) -> None:
    """Have SQLite overwrite what is deleted, which it would otherwise leave in the file's free pages."""
    if isinstance(database, SQLite):
        transaction.execute("PRAGMA secure_delete = ON")

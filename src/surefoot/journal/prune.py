"""Delete old runs, without forgetting anything that keeps an action from happening twice.

A pruned run leaves a tombstone, and its actions stay in the ledger as digests, for caps and `once_per`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surefoot import clock
from surefoot.core.arguments import digest
from surefoot.errors import SurefootError
from surefoot.journal.database import Database, Row, Transaction
from surefoot.journal.inbox import FINAL
from surefoot.journal.journal import Journal
from surefoot.journal.ledger import DAY, UNSETTLED, Rows
from surefoot.journal.sqlite import SQLite
from surefoot.journal.store import is_live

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
        test = f"id IN ({', '.join('?' * len(batch))}) AND {where}", [*batch, *parameters]
        if dry_run:
            _sift(database, database.rows, test, unfinished, causes, gone)
            continue
        with database.write(durable=True) as transaction:
            # This changes nothing, but it holds the rows, so no driver can append while they are judged.
            transaction.change(f"UPDATE runs SET epoch = epoch WHERE {test[0]}", test[1])
            _erase(database, transaction)
            _delete(transaction, _sift(database, transaction.rows, test, unfinished, causes, gone), now)

    whole = scope is not None and older_than is None
    notes = len(database.rows("SELECT 1 FROM notes WHERE scope = ?", (scope,))) if whole else 0
    if not dry_run and database.rows("SELECT 1 FROM tombstones UNION ALL SELECT 1 FROM notes LIMIT 1"):
        _tidy(database, scope if whole else None, now)
    return Pruned(causes.pop("", 0), notes, dict(causes))


def _sift(
    database: Database,
    rows: Rows,
    test: tuple[str, Sequence[Any]],
    unfinished: bool,
    causes: Counter[str],
    gone: set[int],
) -> list[Row]:
    """The id and name of each run that passes `test` and may go. `causes` counts those under ""."""
    doomed: list[Row] = []
    for id, name, scope, conversation, is_final, is_unsettled in rows(
        f"SELECT id, name, scope, conversation, {FINAL},"
        " EXISTS (SELECT 1 FROM actions WHERE run = runs.id AND settled = ?)"
        f" FROM runs WHERE {test[0]} ORDER BY id DESC",
        [UNSETTLED, *test[1]],
    ):
        if is_unsettled:
            cause = "unsettled"
        elif not is_final and is_live(database, name):
            cause = "running"
        elif not is_final and not unfinished:
            cause = "unfinished"
        elif conversation is not None and _open_turns(rows, scope, conversation, id) - gone:
            cause = "conversation"
        else:
            cause = ""
            doomed.append((id, name))
            gone.update([] if is_final else [id])
        causes[cause] += 1
    return doomed


def _open_turns(rows: Rows, scope: str | None, conversation: str, after: int) -> set[int]:
    """The later turns that could be resumed, and would then have to see the history that they began with."""
    found = rows(
        f"SELECT id, scope FROM runs WHERE conversation = ? AND id > ? AND NOT {FINAL}", (conversation, after)
    )
    return {id for id, whose in found if whose == scope}


def _delete(transaction: Transaction, doomed: Sequence[Row], now: float) -> None:
    transaction.many(
        "INSERT INTO tombstones (name, at) VALUES (?, ?)", [(digest(name), now) for _, name in doomed]
    )
    ids = [(id,) for id, _ in doomed]
    transaction.many("DELETE FROM events WHERE run = ?", ids)
    transaction.many("DELETE FROM requests WHERE run = ?", ids)
    transaction.many("DELETE FROM runs WHERE id = ?", ids)


def _tidy(database: Database, scope: str | None, now: float) -> None:
    with database.write(durable=True) as transaction:
        _erase(database, transaction)
        transaction.change("DELETE FROM notes WHERE scope = ?", (scope,))
        # An "amount" is any argument that reads as a number, an account's too. Caps need it for a day.
        transaction.change(
            "UPDATE arguments SET amount = NULL WHERE amount IS NOT NULL AND key IN (SELECT key FROM actions"
            " WHERE settled <= ? AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = actions.run))",
            (now - DAY,),
        )
    if isinstance(database, SQLite):
        database.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # The log still holds the old pages.


def _erase(database: Database, transaction: Transaction) -> None:
    """Have SQLite overwrite what is deleted, which it would otherwise leave in the file's free pages."""
    if isinstance(database, SQLite):
        transaction.rows("PRAGMA secure_delete = ON")

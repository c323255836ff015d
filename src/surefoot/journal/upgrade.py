"""Brings a journal's tables up to today's format, inside the caller's transaction."""

import secrets
from collections.abc import Callable, Iterator

from surefoot.core import events as e
from surefoot.errors import SurefootError
from surefoot.journal import daily, entries, schema
from surefoot.journal.codec import decode
from surefoot.journal.entries import CALLS, FAILED, LONGEST_PATH, UNSETTLED
from surefoot.journal.transaction import Row, Transaction

_PAGE = 500


def upgrade(transaction: Transaction, format: int, dialect: dict[str, str]) -> None:
    """`format` is the one that it has now, and 0 for an empty database."""
    for step in range(format + 1, schema.FORMAT + 1):
        for statement in schema.statements(step, dialect):
            transaction.execute(statement)
        for fill in _FILLS.get(step, ()):
            fill(transaction)


def _add_salt(transaction: Transaction) -> None:
    transaction.add_setting("salt", secrets.token_hex(16))
    if transaction.rows("SELECT 1 FROM actions UNION ALL SELECT 1 FROM tombstones LIMIT 1"):
        transaction.add_setting("earlier salt", "")


def _label_actions(transaction: Transaction) -> None:
    """Give each entry its conversation and fingerprint, and enter the failed actions, which format 1 deleted."""
    settings = transaction.settings()
    for run, scope, conversation in _runs_with_actions(transaction):
        entered = {key for (key,) in transaction.rows("SELECT key FROM actions WHERE run = ?", (run,))}
        for at, name, intent in _first_intents(transaction, run):
            labels = entries.labels(settings, scope, conversation, intent)
            if intent.key in entered:
                transaction.execute(
                    "UPDATE actions SET begun = ?, conversation = ?, fingerprint = ?, asked = ? WHERE key = ?",
                    (at, *labels, intent.key),
                )
            else:
                arguments = entries.rows_of(settings, name, intent.args)
                row = run, name, settings.scope_marks(scope)[0]
                entries.insert(transaction, intent.key, arguments, *row, FAILED, at, *labels)
    transaction.changes.clear()
    transaction.execute(
        "UPDATE actions SET begun = settled WHERE begun IS NULL AND settled < ?", (UNSETTLED,)
    )


def _runs_with_actions(transaction: Transaction) -> Iterator[Row]:
    sql = (
        "SELECT id, scope, conversation FROM runs WHERE id > ?"
        f" AND EXISTS (SELECT 1 FROM events WHERE run = runs.id AND kind = 'Intended') ORDER BY id LIMIT {_PAGE}"
    )
    page = transaction.rows(sql, (0,))
    while page:
        yield from page
        page = transaction.rows(sql, (page[-1][0],))


def _first_intents(transaction: Transaction, run: int) -> Iterator[tuple[float, str, e.Intended]]:
    names: dict[tuple[str, str], str] = {}
    seen: set[str] = set()
    for at, path, kind, body in transaction.rows(
        "SELECT at, path, kind, body FROM events WHERE run = ? AND kind IN ('Replied', 'Intended') ORDER BY seq",
        (run,),
    ):
        try:
            event = decode(kind, body)
        except SurefootError:
            continue  # A damaged run is refused when it is read. It must not keep the others from going on.
        if isinstance(event, e.Replied):
            names |= {(path, call.id): call.name for call in event.calls}
        elif event.key not in seen:
            seen.add(event.key)
            yield at, names.get((path, event.call), "?"), event


def _count_paths(transaction: Transaction) -> None:
    # Format 1 took the amounts of a pruned run's actions away, and left no sign that there had been any.
    transaction.execute(
        "UPDATE arguments SET lost = 1 WHERE key IN (SELECT key FROM actions"
        " WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = actions.run)"
        " AND NOT EXISTS (SELECT 1 FROM arguments WHERE arguments.key = actions.key AND amount IS NOT NULL))"
    )
    transaction.execute(
        "INSERT INTO paths SELECT action, ?, count(*), 0 FROM actions GROUP BY action", (CALLS,)
    )
    transaction.execute(
        "INSERT INTO paths SELECT action, path, count(DISTINCT key), 0 FROM actions JOIN arguments USING (key)"
        " WHERE length(path) BETWEEN 1 AND ? GROUP BY action, path",
        (LONGEST_PATH,),
    )


# What each format works out from the data of the one before.
_FILLS: dict[int, list[Callable[[Transaction], None]]] = {
    2: [_add_salt, _label_actions, _count_paths, daily.roll_up_all]
}

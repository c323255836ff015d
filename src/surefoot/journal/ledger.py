"""The journal-wide record of actions, which caps, totals and `once_per` are held against.

`entries.py` has how an action is stored, and `limits.py` how a call is judged. Whoever changes an action's
entries holds its lock, so two runs cannot both take what is left.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from surefoot.core.events import Intended
from surefoot.core.reservation import Reservation
from surefoot.core.verdicts import Ruling
from surefoot.journal import entries, windows
from surefoot.journal.entries import CALLS, FAILED, UNSETTLED, Use
from surefoot.journal.limits import Fullness, Limits
from surefoot.journal.transaction import Reader, Transaction, slots
from surefoot.journal.windows import DAY, EVERY_SCOPE, Windows

__all__ = ["DAY", "UNSETTLED", "Entry", "Ledger"]


@dataclass(frozen=True, slots=True)
class Entry:
    """An action that was done, or may yet be."""

    key: str
    run_id: str | None  # None once its run has been pruned.
    action: str
    begun: float
    state: Literal["open", "done"]


class Ledger:
    """Queries, which reserve nothing. Only the check in an intent's own transaction is binding."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def objections(self, reservation: Reservation, now: float) -> list[Ruling]:
        if not (reservation.caps or reservation.totals or reservation.once_per):
            return []
        return Limits(self._reader, reservation, now).objections()

    def left(self, reservation: Reservation, now: float) -> list[Fullness]:
        """How full each of its caps and totals is. For caps alone, the arguments may be empty."""
        return list(Limits(self._reader, reservation, now).fullness())

    def absent(self, action: str, paths: Sequence[str]) -> list[str]:
        """Those of `paths` that none of the action's entries has, if it has any, as just after a rename."""
        known = self.paths(action, [CALLS, *paths])
        return [path for path in paths if CALLS in known and path not in known]

    def paths(self, action: str, among: Sequence[str]) -> set[str]:
        sql = "SELECT path FROM paths WHERE action = ? AND entries > 0 AND path IN"
        return {path for (path,) in self._reader.among(sql, among, action)}

    def matching(self, scope: str | None, conversation: str, marks: Iterable[str]) -> list[Entry]:
        """The conversation's actions whose intent has one of these as `fingerprint` or `asked`, oldest first."""
        settings = self._reader.salted()
        talk = entries.conversation_marks(settings, scope, conversation)
        if not (salted := [salted for mark in set(marks) if mark for salted in settings.marks(mark)]):
            return []
        where = f"actions.conversation IN ({slots(talk)}) AND {{}} IN ({slots(salted)})"
        return self._entries([where.format("fingerprint"), where.format("asked")], [*talk, *salted])

    def open_in(self, scope: str | None, conversation: str) -> list[Entry]:
        """The conversation's actions whose outcome is not known yet, oldest first."""
        talk = entries.conversation_marks(self._reader.salted(), scope, conversation)
        return self._entries([f"actions.conversation IN ({slots(talk)}) AND settled = 1e18"], talk)

    def entry(self, key: str) -> Entry | None:
        """None if there is no such action, or it failed."""
        return next(iter(self._entries(["key = ?"], [key])), None)

    def _entries(self, conditions: list[str], parameters: list[Any]) -> list[Entry]:
        select = "SELECT key, name, action, coalesce(begun, 0), settled FROM actions LEFT JOIN runs ON runs.id = run"
        sql = " UNION ALL ".join([f"{select} WHERE {condition}" for condition in conditions])
        if not (rows := self._reader.glance(sql, parameters * len(conditions))):
            return []
        rows = sorted(set(rows), key=lambda row: (row[3], row[0]))
        return [
            Entry(key, name, action, begun, "open" if settled == UNSETTLED else "done")
            for key, name, action, begun, settled in rows
            if settled != FAILED
        ]


def lock(transaction: Transaction, action: str) -> None:
    transaction.exclude(f"ledger:{action}")


def action_of(reader: Reader, key: str) -> str | None:
    return next(
        (action for (action,) in reader.rows("SELECT action FROM actions WHERE key = ?", (key,))), None
    )


def reserve(
    transaction: Transaction,
    run: int,
    conversation: str | None,
    intent: Intended,
    reservation: Reservation,
    now: float,
    blocks: Callable[[Ruling], bool],
) -> list[Ruling] | None:
    """Enter the action, or return the objections if any of them `blocks` it. The caller holds the lock."""
    settings, action, scope = transaction.settings(), reservation.action, reservation.scope
    limits = Limits(transaction, reservation, now)
    objections, uses = limits.objections(), limits.uses()
    paths = {path: (0, use) for path, use in uses.items()}
    if not (refused := any(map(blocks, objections))):
        arguments = entries.rows_of(settings, action, reservation.arguments)
        row = run, action, settings.scope_marks(scope)[0], UNSETTLED, now
        entries.insert(
            transaction, intent.key, arguments, *row, *entries.labels(settings, scope, conversation, intent)
        )
        limits.windows.add(UNSETTLED, partial(entries.sum_at, arguments))
        paths |= {path: (1, uses.get(path, Use.NONE)) for path in (CALLS, *(had.path for had in arguments))}
    limits.windows.save(transaction)
    entries.count_paths(transaction, action, paths)
    return objections if refused else None


def confirm(transaction: Transaction, key: str, scope: str | None, now: float) -> None:
    """An open action was done. It counts for a day from now, since it may have taken effect as late as that."""
    transaction.execute("UPDATE actions SET settled = ? WHERE key = ?", (now, key))
    # It stays in every window, so no lock is needed. Only a clock that is a day ahead makes an exception.
    if (settings := transaction.settings()).summed:
        transaction.execute(
            "DELETE FROM windows WHERE name = (SELECT action FROM actions WHERE key = ?)"
            " AND scope IN (?, ?) AND since >= ?",
            (key, EVERY_SCOPE, settings.scope_marks(scope)[0], now),
        )
    transaction.wrote("outcome", key)


def release(transaction: Transaction, key: str, scope: str | None, *, begun: bool) -> None:
    """An open action had no effect. One that was begun keeps its entry, since a report may yet say otherwise."""
    for (action,) in transaction.rows(
        "SELECT action FROM actions WHERE key = ? AND settled = ?", (key, UNSETTLED)
    ):
        sums = Windows(transaction, action, scope)
        sums.add(UNSETTLED, partial(entries.sum_at, entries.arguments_of(transaction, [key])[key]), -1)
        sums.save(transaction)
        if begun:
            transaction.execute("UPDATE actions SET settled = ? WHERE key = ?", (FAILED, key))
            transaction.wrote("outcome", key)
        else:
            transaction.execute("DELETE FROM arguments WHERE key = ?", (key,))
            transaction.execute("DELETE FROM actions WHERE key = ?", (key,))
            transaction.removed("action", ref=key)
            transaction.removed("outcome", ref=key)


def restore(transaction: Transaction, key: str, action: str, now: float) -> None:
    """An action that was released was done after all."""
    transaction.execute("UPDATE actions SET settled = ? WHERE key = ?", (now, key))
    windows.forget(transaction, action)
    transaction.wrote("outcome", key)

"""A ledger in memory on which a replay winds time forward, so that caps and `once_per` can be judged again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from surefoot.core.verdicts import Ruling
from surefoot.journal import ledger
from surefoot.journal.codec import decode
from surefoot.journal.database import Row
from surefoot.journal.journal import Journal
from surefoot.journal.sqlite import SQLite
from surefoot.review.selection import Chosen


@dataclass(frozen=True, slots=True)
class _Entry:
    began: float
    action: Row
    arguments: list[Row]


class ShadowLedger:
    """It holds the actions that the replay lets through, and those of all other runs as they really were."""

    def __init__(
        self, journal: Journal, runs: Sequence[Chosen], asked: Sequence[tuple[float, str, ledger.Reservation]]
    ) -> None:
        """`asked` is each action that will be judged, with its time and its run, in the order of time."""
        self._database = SQLite(":memory:")
        self._entered = 0
        self._ruled = {r.action for _, _, r in asked if r.caps or r.once_per}
        for_good = {r.action for _, _, r in asked if r.once_per}
        ids = {run.run_id: run.id for run in runs}
        replayed = {(ids[run_id], reservation.action) for _, run_id, reservation in asked}
        self._coming: list[_Entry] = []  # The latest first.
        for action in self._ruled:
            start, end = asked[0][0], asked[-1][0]
            since = 0 if action in for_good else start - ledger.DAY
            self._coming += _real_entries(journal, action, replayed, since, start, end)
        self._coming.sort(key=lambda entry: -entry.began)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def objections(self, reservation: ledger.Reservation, at: float) -> list[Ruling]:
        if reservation.action not in self._ruled:
            return []
        with self._database.write() as transaction:
            while self._coming and self._coming[-1].began <= at:
                entry = self._coming.pop()
                transaction.change(
                    "INSERT INTO actions (key, run, action, scope, settled) VALUES (?, ?, ?, ?, ?)",
                    entry.action,
                )
                transaction.many(
                    "INSERT INTO arguments (key, path, mark, amount) VALUES (?, ?, ?, ?)", entry.arguments
                )
            return ledger.objections(transaction.rows, reservation, at)

    def enter(self, reservation: ledger.Reservation, at: float) -> None:
        if reservation.action in self._ruled:
            self._entered += 1
            with self._database.write() as transaction:
                ledger.reserve(transaction, 0, str(self._entered), reservation)
                ledger.settle(transaction, str(self._entered), True, at)


def _real_entries(
    journal: Journal, name: str, replayed: set[tuple[int, str]], since: float, start: float, end: float
) -> list[_Entry]:
    rows = journal._database.rows
    where = "WHERE action = ? AND settled > ?"
    actions = rows(
        "SELECT key, run, action, actions.scope, settled, created"
        f" FROM actions LEFT JOIN runs ON runs.id = run {where}",
        (name, since),
    )
    arguments: dict[str, list[Row]] = defaultdict(list)
    for row in rows(
        f"SELECT key, path, mark, amount FROM actions JOIN arguments USING (key) {where}", (name, since)
    ):
        arguments[row[0]].append(row)
    entries = []
    for *action, created in actions:
        key, run, _, _, began = action
        if (run, name) in replayed:
            continue
        # The ledger knows when an action was settled, but it counted from its intent.
        if began > start and created is not None and created <= end:
            intents = rows("SELECT at, body FROM events WHERE run = ? AND kind = 'Intended'", (run,))
            began = min((at for at, body in intents if decode("Intended", body).key == key), default=began)
        entries.append(_Entry(began, tuple(action), arguments[key]))
    return entries

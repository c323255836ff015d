"""The index of the calls that other loops have made through a `Gate`, by which a retry finds its first try.

A call has a row for each set of arguments and each id that it has been known by. The rows go with their run.
"""

from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from surefoot.core.arguments import digest
from surefoot.core.events import Answered, Called
from surefoot.journal.codec import decode
from surefoot.journal.database import Database
from surefoot.journal.entries import conversation_marks
from surefoot.journal.runs import FINAL, is_pruned
from surefoot.journal.transaction import Transaction, WouldBlock, slots
from surefoot.threads import uninterrupted

# `told` is when the caller was given the call's end, or one of these.
UNTOLD = 1e18
TOLD_DONE = 0.9e18  # The caller knows that the action was done, and has yet to get its result.
FORGOTTEN = 0  # It was refused, so the same call is judged afresh.

_DONE = "EXISTS (SELECT 1 FROM actions WHERE actions.run = calls.run AND settled > 0 AND settled < 1e18)"
_ANSWERED = (
    "(EXISTS (SELECT 1 FROM requests WHERE requests.run = calls.run AND open = 1 AND answer IS NOT NULL)"
    " OR EXISTS (SELECT 1 FROM events WHERE events.run = calls.run AND kind = 'Answered'))"
)
_FROM = "FROM calls JOIN runs ON runs.id = calls.run WHERE tool = ?"
_SELECT = f"SELECT calls.run, name, arguments, call_id, told, {FINAL}, {_DONE}, {_ANSWERED} {_FROM}"
_INSERT = (
    "INSERT INTO calls (tool, arguments, call_id, run, told) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
)
_EACH_ID_BY_EACH_MARK = (
    "INSERT INTO calls (tool, arguments, call_id, run, told) SELECT a.tool, a.arguments, b.call_id, a.run, a.told"
    " FROM (SELECT DISTINCT tool, arguments, run, told FROM calls WHERE run = ?) a"
    " JOIN calls b ON b.run = a.run WHERE 1 = 1 ON CONFLICT DO NOTHING"
)


class KnownCall(NamedTuple):
    run: int
    run_id: str
    arguments: str  # Their fingerprint.
    call_id: str
    told: float
    final: bool
    done: bool  # Its action took effect.
    answered: bool  # A person has answered it, and may have edited its arguments.

    def told_after(self, time: float | None) -> bool:
        return time is not None and time < self.told < TOLD_DONE


@lru_cache(256)
def tool_key(gate: str, scope: str | None, conversation: str | None, tool: str) -> str:
    """Calls are compared only with those that have the same key."""
    return digest(gate, scope or "", conversation or "", tool)


def add(transaction: Transaction, run: int, tool: str, called: Called) -> None:
    transaction.many(_INSERT, [(tool, mark, called.call.id, run, UNTOLD) for mark in called.marks])


def tell(transaction: Transaction, run: int, told: float) -> None:
    transaction.execute("UPDATE calls SET told = ? WHERE run = ?", (told, run))


@cache
def _affecting(marks: int, salts: int) -> str:
    """The query of `is_unaffected`."""
    talk, salted = f"conversation IN ({slots(range(salts))})", slots(range(marks * salts))
    return (
        "SELECT 1 FROM calls WHERE tool = ? AND told > ?"
        f" UNION ALL SELECT 1 FROM calls WHERE tool = ? AND arguments IN ({slots(range(marks))})"
        f" UNION ALL SELECT 1 FROM stopped_conversations WHERE {talk}"
        f" UNION ALL SELECT 1 FROM actions WHERE {talk} AND settled = 1e18"
        f" UNION ALL SELECT 1 FROM actions WHERE {talk} AND fingerprint IN ({salted})"
        f" UNION ALL SELECT 1 FROM actions WHERE {talk} AND asked IN ({salted}) LIMIT 1"
    )


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def is_unaffected(
        self, tool: str, marks: Sequence[str], since: float | None, scope: str | None, conversation: str
    ) -> bool:
        """Whether nothing earlier bears on a new action, as is usual. One query then takes the place of five.

        That is so if it has no `candidates`, no call had its arguments, and its conversation has no stop, no open
        action, and no action with its arguments in the ledger.
        """
        settings = self._database.salted()
        talk = conversation_marks(settings, scope, conversation)
        salted = [salted for mark in marks for salted in settings.marks(mark)]
        return not self._database.glance(
            _affecting(len(marks), len(talk)),
            (tool, since or TOLD_DONE / 2, tool, *marks, *talk, *talk, *talk, *salted, *talk, *salted),
        )

    def candidates(
        self, tool: str, marks: Collection[str], call_id: str, since: float | None
    ) -> list[KnownCall]:
        """Newest first: the calls with this id and these arguments, and all that are untold, or were at `since`."""
        rows = self._database.glance(
            f"{_SELECT} AND told > ? UNION ALL"  # The + keeps SQLite from choosing the index by `told` below.
            f" {_SELECT} AND +told > 0 AND call_id = ? AND arguments IN ({slots([*marks])})",
            (tool, since or TOLD_DONE / 2, tool, call_id, *marks),
        )
        return sorted((KnownCall(*row) for row in rows), reverse=True)

    def done(self, tool: str, marks: Collection[str]) -> list[int]:
        """The runs that did this action, oldest first, whether it was asked for or edited to these arguments."""
        sql = (
            f"SELECT DISTINCT run FROM calls WHERE tool = ? AND {_DONE} AND arguments IN ({slots([*marks])})"
        )
        return sorted(run for (run,) in self._database.glance(sql, (tool, *marks)))

    def answer_to(self, request_id: str) -> Answered | None:
        rows = self._database.rows(
            "SELECT answer FROM requests WHERE id = ? AND answer IS NOT NULL", (request_id,)
        )
        return next((decode("Answered", body) for (body,) in rows), None)

    def missing(self, run_ids: Sequence[str]) -> set[str]:
        """Those of the runs that have not been stored, and were not pruned either."""
        stored = "SELECT name FROM runs WHERE (status <> 'running' OR task <> '') AND name IN"
        found = {name for (name,) in self._database.among(stored, run_ids)}
        return {name for name in run_ids if name not in found and not is_pruned(self._database, name)}

    async def record(
        self, run: int, told: float, *, tool: str = "", marks: Collection[str] = (), call_id: str = ""
    ) -> None:
        """Note when the caller was told of a call's end, and another id or arguments that the call has had."""

        def write(transaction: Transaction) -> None:
            if marks:
                transaction.many(_INSERT, [(tool, mark, call_id, run, told) for mark in marks])
                transaction.execute(_EACH_ID_BY_EACH_MARK, (run,))
            tell(transaction, run, told)

        try:
            self._database.transact(write, wait=False)
        except WouldBlock:
            await uninterrupted(self._database.in_thread(lambda: self._database.transact(write)))

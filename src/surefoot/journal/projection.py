"""Appends events to a run, and keeps the tables that outsiders query in step with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from surefoot.core import events as e
from surefoot.core.state import excerpt
from surefoot.journal import conflicts, ledger, spend
from surefoot.journal.codec import encode
from surefoot.journal.transaction import Transaction
from surefoot.text import one_line

TASK_PREVIEW = 120
_event_of = attrgetter("event")
_CLOSE_REQUESTS = (
    "UPDATE requests SET open = 0, changed = CASE WHEN answer IS NULL THEN ? ELSE changed END"
    " WHERE run = ? AND open = 1"
)


def run_columns(records: Sequence[e.Record]) -> dict[str, Any]:
    """What the events change in their run's own row. Whoever appends them writes it, as it takes hold of the row."""
    columns: dict[str, Any] = {}
    if _IN_THE_ROW.isdisjoint(map(type, map(_event_of, records))):  # As in most steps of a run.
        return columns
    for _, path, event in records:
        match event:
            case e.Called() if not path:  # Through a gate: it is the run's task.
                call = event.call
                columns["task"] = one_line(f"{call.name} {call.arguments[:TASK_PREVIEW]}", TASK_PREVIEW)
            case e.Ended() if not path:
                columns.update(status=event.status, reason=event.reason, tallied=0)
            case e.Tasked() if not path:
                columns["task"] = excerpt(event.text, TASK_PREVIEW)
            case e.Woke():
                columns.update(status="running", reason="", tallied=0)
    return columns


def assignments(columns: dict[str, Any]) -> str:
    return f"{' = ?, '.join(columns)} = ?"


@dataclass(slots=True)
class Appender:
    """For one run, in one transaction that holds the run's row."""

    transaction: Transaction
    run: int
    scope: str | None
    count: int  # Events so far.
    reported: bool = False  # Some action of the run has had a report.
    asking: bool = True  # False if these events are known to leave no request open.

    def append(self, records: Sequence[e.Record]) -> None:
        rows, projected, run = [], [], self.run
        for seq, record in enumerate(records, self.count + 1):
            at, path, event = record
            kind, body = encode(event)
            rows.append((run, seq, at, path, kind, body))
            if kind in _PROJECTED or (kind in _SPENDING and self.transaction.settings().spend):
                projected.append((seq, record))
        self.transaction.many(
            "INSERT INTO events (run, seq, at, path, kind, body) VALUES (?, ?, ?, ?, ?, ?)", rows
        )
        for seq, record in projected:
            self._project(seq, record)
        self.transaction.wrote("event", self.run, self.count, self.count + len(rows))
        self.count += len(rows)

    def _project(self, seq: int, record: e.Record) -> None:
        transaction, run = self.transaction, self.run
        match record.event:
            case e.Ended() as ended:
                if self.asking and ended.final and not record.path:
                    transaction.execute(_CLOSE_REQUESTS, (record.at, run))
            case e.Requested() as request:
                transaction.execute(
                    "INSERT INTO requests (id, run, seq, subject, expires, changed) VALUES (?, ?, ?, ?, ?, ?)",
                    (request.id, run, seq, request.about, request.expires, record.at),
                )
                transaction.wrote("request", request.id)
            case e.Answered(request=request_id, when=when):
                transaction.execute(
                    "UPDATE requests SET open = 0, changed = ? WHERE id = ?", (when, request_id)
                )
            case e.Reported(key=key, verdict=verdict):
                transaction.execute(
                    "UPDATE reports SET waiting = 0 WHERE key = ? AND verdict = ?", (key, verdict)
                )
            case e.Unsent(key=key, first=True):
                ledger.release(transaction, key, self.scope, begun=False)
            case e.Settled(key=key, done=done):
                self._settle(key, done, record.at)
            case e.Prompted() | e.Charged() | e.Unanswered():
                spend.follow(transaction, run, self.scope, seq, record)

    def _settle(self, key: str, done: bool, at: float) -> None:
        """A report may have come in after the driver last looked. If either says done, the action counts."""
        transaction, said = self.transaction, set()
        if self.reported:
            said = {
                verdict
                for (verdict,) in transaction.rows("SELECT verdict FROM reports WHERE key = ?", (key,))
            }
        if done or "done" in said:
            ledger.confirm(transaction, key, self.scope, at)
        else:
            ledger.release(transaction, key, self.scope, begun=True)
        if said == {"failed" if done else "done"}:  # Two reports that disagree are before a person already.
            conflicts.add(
                transaction, self.run, ledger.action_of(transaction, key) or "", key, done=not done, now=at
            )


_IN_THE_ROW = {e.Tasked, e.Called, e.Woke, e.Ended}
_PROJECTED = {"Ended", "Requested", "Answered", "Reported", "Unsent", "Settled"}
_SPENDING = {"Prompted", "Charged", "Unanswered"}  # These are projected only once some run has had a cap.


def from_outside(transaction: Transaction, run: int, scope: str | None, records: Sequence[e.Record]) -> None:
    """Append to a run that nobody is driving. A driver that has only lost its lock is fenced off."""
    columns = {"updated": records[-1].at, **run_columns(records)}
    sql = f"UPDATE runs SET fence = fence + 1, {assignments(columns)} WHERE id = ?"
    transaction.execute(sql, (*columns.values(), run))
    [(count,)] = transaction.rows("SELECT coalesce(max(seq), 0) FROM events WHERE run = ?", (run,))
    Appender(transaction, run, scope, count).append(records)

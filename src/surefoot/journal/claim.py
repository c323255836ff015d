"""A driver's side of the journal: claiming a run, reading its events and appending to them."""

import asyncio
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.budget import Usage
from surefoot.core.reservation import Reservation, SpendCap
from surefoot.core.verdicts import Ruling
from surefoot.errors import RunBusy, SurefootError
from surefoot.journal import calls, contents, daily, ledger, spend, stops, windows
from surefoot.journal.codec import decode, encode
from surefoot.journal.database import Database, Lock
from surefoot.journal.projection import Appender, assignments, run_columns
from surefoot.journal.runs import is_pruned, read_events
from surefoot.journal.transaction import Row, Transaction, slots

InboxEvent = e.Answered | e.StopAsked | e.Reported


class Intent(NamedTuple):
    """An `Intended`, which is stored only if no stop, report or limit is in its way."""

    record: e.Record
    reservation: Reservation | None  # None for a repeated attempt, which keeps its first.
    blocks: Callable[[Ruling], bool]


class ModelCall(NamedTuple):
    """A `Prompted`, which is stored only if its worst case fits under the caps."""

    record: e.Record
    caps: Sequence[SpendCap]


class Batch(NamedTuple):
    """What a driver stores in one transaction."""

    records: Sequence[e.Record]
    usage: Usage
    last: Intent | ModelCall | None = None
    contents: Mapping[str, bytes | str] = {}  # Blobs and policies, by digest.
    durable: bool = False  # It holds an intent or saved facts, so it is synced to disk.
    asking: bool = True  # False if the run has no open request after these records.


class Written(NamedTuple):
    run: int  # Its row's id.
    events: int  # How many the run has after it.
    stop: e.StopAsked | None  # If one is waiting.
    reports: list[e.Reported]  # Those that are waiting.
    refused: list[Ruling] | None  # If `last` was not stored, the objections to it. A stop or report has none.


@dataclass(eq=False)
class Claim:
    """The sole right to append to one run. Each claim raises the run's fence, which shuts out the last."""

    database: Database
    name: str
    id: int = 0  # Of its row. A claim that was deferred has none until its first write.
    fence: int = 0
    agent: str = ""
    scope: str | None = None
    conversation: str | None = None
    locks: list[Lock] = field(default_factory=list)
    count: int = 0  # Events so far.
    deferred: bool = False  # See `defer`.
    tells: bool = False  # The write that ends this call also notes that its caller was told.
    loop: asyncio.AbstractEventLoop | None = None  # The one that drives the run.
    pid: int = field(default_factory=os.getpid)
    _released: bool = field(default=False, init=False)

    @property
    def is_new(self) -> bool:
        """Whether this claim added the run."""
        return self.fence == 1

    @property
    def rolls_up(self) -> bool:
        """Whether it is this run's turn to bring the daily sums up to date, once it is released."""
        return self.is_new and self.count > 0 and self.id % daily.BATCH == 0

    def load(self) -> list[e.Record]:
        records = read_events(self.database, self.id) if self.count or not self.is_new else []
        self.count = len(records)
        return records

    def inbox(self) -> list[InboxEvent]:
        """What outsiders have left for this run. A Done comes last, so that it outweighs a Failed."""
        rows = self.database.glance(
            "SELECT 'Answered', answer FROM requests WHERE run = ? AND open = 1 AND answer IS NOT NULL"
            " UNION ALL SELECT 'StopAsked', stop FROM runs WHERE id = ? AND stop IS NOT NULL"
            " UNION ALL SELECT 'Reported', body FROM reports WHERE run = ? AND waiting = 1",
            (self.id, self.id, self.id),
        )
        events = [decode(kind, body) for kind, body in rows]
        return sorted(events, key=lambda event: getattr(event, "verdict", "") == "done")

    def write(self, transaction: Transaction, batch: Batch) -> Written:
        """Append atomically. Once the transaction is committed, the caller sets `id` and `count`."""
        if self.pid != os.getpid():
            raise SurefootError(
                f"run {self.name} was begun before this process was forked, and is its parent's"
            )
        records, last = batch.records, batch.last
        if self.database.shared:
            _lock_ledgers(transaction, batch)
        usage = batch.usage
        columns = {
            "updated": last.record.at if last else records[-1].at if records else clock.now(),
            "steps": usage.steps,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "usd": None if usage.usd is None else str(usage.usd),
            **run_columns(records),
        }
        if run := self.id:
            stop, reported = self._fence(transaction, columns)
        else:
            (run, stop), reported = self._add_deferred(transaction, records, columns), False
        if not self.count:
            self._index_call(transaction, run, records)

        for digest, content in batch.contents.items():
            if isinstance(content, str):
                contents.keep_policy(transaction, digest, content)
            else:
                contents.keep_blob(transaction, run, digest, content)
        appender = Appender(transaction, run, self.scope, self.count, reported, batch.asking)
        if records:
            appender.append(records)
        if self.tells and _end_the_run(records):
            # The time is not `at`, since a retry may have come while this write waited.
            calls.tell(transaction, run, clock.now())

        reports, refused = [], None
        if reported:
            waiting = transaction.rows("SELECT body FROM reports WHERE run = ? AND waiting = 1", (run,))
            reports = [decode("Reported", body) for (body,) in waiting]
        if last and (refused := self._refusal(transaction, run, last, stop, reports)) is None:
            appender.append([last.record])
        return Written(run, appender.count, stop, reports, refused)

    def release(self) -> None:
        try:
            if self.id and not self.count and self.pid == os.getpid():
                self.database.transact(self._erase)
        except SurefootError:
            pass  # A row with no events is harmless, and the error that led here matters more.
        finally:
            self.database.claims.discard(id(self))
            self._released = True
            locks, self.locks = self.locks, []
            for lock in locks:
                lock.release()

    def _lock(self, name: str, what: str, takeover: bool = False) -> None:
        if not (lock := self.database.lock(name, takeover=takeover)):
            raise RunBusy(f"{what} is being driven by another caller; wait for it to finish")
        self.locks.append(lock)
        # A queued write outlasts a task that is cancelled. This check comes last, so it cannot miss `release`.
        if self._released:
            lock.release()
            raise SurefootError(f"run {self.name} was given up before it was claimed")

    def enter(
        self,
        transaction: Transaction,
        origin: dict[str, Any] | None = None,
        create: bool = True,
        takeover: bool = False,
        turn: bool = True,
    ) -> Row:
        """Take the locks, and raise the run's fence or add the run. Once that is committed, `hold` the result."""
        if not self.locks:
            self._lock(f"run:{self.name}", f"run {self.name}", takeover)
        transaction.execute("UPDATE runs SET fence = fence + 1 WHERE name = ?", (self.name,))
        find = "SELECT id, fence, agent, scope, conversation FROM runs WHERE name = ?"
        if not (rows := transaction.rows(find, (self.name,))):
            if create:
                marks, now = transaction.settings().marks(self.name), clock.now()
                row = (
                    self.name,
                    self.agent,
                    self.scope,
                    self.conversation,
                    origin and json.dumps(origin),
                    now,
                    now,
                )
                transaction.execute(
                    "INSERT INTO runs (name, agent, scope, conversation, origin, created, updated) SELECT"
                    f" {slots(row)} WHERE NOT EXISTS (SELECT 1 FROM tombstones WHERE name IN ({slots(marks)}))",
                    (*row, *marks),
                )
                rows = transaction.rows(find, (self.name,))
            if not rows and is_pruned(transaction, self.name):
                raise SurefootError(f"run {self.name} is over and was pruned; give new work a new run_id")
            if not rows:
                raise SurefootError(
                    f"there is no run {self.name!r} in {self.database.name}; give a task to start one"
                )
            transaction.wrote("run", rows[0][0])
        *_, scope, conversation = rows[0]
        if turn and conversation is not None and len(self.locks) == 1:
            self._lock(f"conversation:{json.dumps([scope, conversation])}", f"conversation {conversation}")
        return rows[0]

    def hold(self, row: Row) -> None:
        self.id, self.fence, self.agent, self.scope, self.conversation = row
        self.database.claims.add(id(self))

    def defer(self) -> None:
        """In place of `enter`, for a new call through a gate. Its first write adds the run, which saves a commit.

        Until then it needs no lock, since the run's name is random and so known to nobody else.
        """
        self.deferred, self.fence = True, 1
        self.database.claims.add(id(self))

    def _add_deferred(
        self, transaction: Transaction, records: Sequence[e.Record], columns: dict[str, Any]
    ) -> tuple[int, e.StopAsked | None]:
        """Add the run's row. Returns its id, and the stop that is waiting."""
        row = (self.name, self.agent, self.scope, self.conversation, records[0].at, *columns.values())
        names = f"name, agent, scope, conversation, created, {', '.join(columns)}"
        # `update` takes only a statement that ends in a condition.
        transaction.update(f"INSERT INTO runs ({names}) SELECT {slots(row)} WHERE 1 = 1", row)
        run: int = transaction.rows("SELECT id FROM runs WHERE name = ?", (self.name,))[0][0]
        transaction.wrote("run", run)
        if _end_the_run(records):
            return run, None
        if not self.locks:  # It has the lock already if the transaction is being repeated.
            self._lock(f"run:{self.name}", f"run {self.name}")
        # Whoever has stopped the conversation since the call began did not find this run.
        if stop := stops.conversation_stop(transaction, self.scope, str(self.conversation)):
            stops.leave(transaction, run, encode(stop)[1], clock.now())
        return run, stop

    def _index_call(self, transaction: Transaction, run: int, records: Sequence[e.Record]) -> None:
        """A call through a gate is among the first events of its run. From here on, a retry can find it."""
        for _, _, event in records:
            if type(event) is e.Called and event.marks:
                tool = calls.tool_key(self.agent, self.scope, self.conversation, event.call.name)
                calls.add(transaction, run, tool, event)

    def _erase(self, transaction: Transaction) -> None:
        """It was refused before its first event, so it never was a run."""
        if transaction.change(
            "DELETE FROM runs WHERE id = ? AND fence = ? AND NOT EXISTS (SELECT 1 FROM events WHERE run = ?)",
            (self.id, self.fence, self.id),
        ):
            contents.drop_blobs(transaction, [self.id])
            transaction.removed("run", self.name)

    def _fence(self, transaction: Transaction, columns: dict[str, Any]) -> tuple[e.StopAsked | None, bool]:
        """Write and hold the run's row. Returns the stop that is waiting, and whether it has ever had a report."""
        touch = f"UPDATE runs SET {assignments(columns)} WHERE id = ? AND fence = ?"
        row = (*columns.values(), self.id, self.fence)
        if transaction.update(touch + " AND stop IS NULL AND reported = 0", row):  # Usually, this is all.
            return None, False
        if not transaction.change(touch, row):
            raise RunBusy(f"run {self.name} was taken over by another driver; leave it to that one")
        [(stop, reported)] = transaction.rows("SELECT stop, reported FROM runs WHERE id = ?", (self.id,))
        return decode("StopAsked", stop) if stop else None, bool(reported)

    def _refusal(
        self,
        transaction: Transaction,
        run: int,
        last: Intent | ModelCall,
        stop: e.StopAsked | None,
        reports: list[e.Reported],
    ) -> list[Ruling] | None:
        at, _, event = last.record
        if isinstance(last, ModelCall):
            assert isinstance(event, e.Prompted)
            return spend.objections(transaction, self.scope, last.caps, event.usd or Decimal(0), at) or None
        assert isinstance(event, e.Intended)
        if stop or reports:  # One about an earlier action may make this one a repeat.
            return []
        if last.reservation:
            return ledger.reserve(
                transaction, run, self.conversation, event, last.reservation, at, last.blocks
            )
        return None


def _end_the_run(records: Sequence[e.Record]) -> bool:
    """Whether the last of them ends the run for good. A guard's question to a model has an `Ended` of its own."""
    if not records:
        return False
    _, path, event = records[-1]
    return not path and type(event) is e.Ended and event.final


def _lock_ledgers(transaction: Transaction, batch: Batch) -> None:
    """Where writers run side by side, take the lock of each action whose entries the batch will change."""
    reservation = batch.last.reservation if isinstance(batch.last, Intent) else None
    actions, settles = {reservation.action} if reservation else set(), False
    for _, _, event in batch.records:
        settles |= type(event) in (e.Settled, e.Unsent)
        if (type(event) is e.Settled and not event.done) or (type(event) is e.Unsent and event.first):
            actions.add(ledger.action_of(transaction, event.key) or "")
    for action in sorted(actions):
        ledger.lock(transaction, action)
    if reservation and not settles:
        windows.read_ahead(transaction, reservation.action, reservation.scope)

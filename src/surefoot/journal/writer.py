"""Buffers a run's events and commits them. An event is stored before anything outside depends on it."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.fold import EarlierTurns, apply, fold
from surefoot.core.reservation import Reservation, SpendCap
from surefoot.core.verdicts import Ruling
from surefoot.errors import SurefootError
from surefoot.journal.claim import Batch, Claim, Intent, ModelCall, Written
from surefoot.journal.commits import QueuedWrite
from surefoot.journal.contents import digest_of, digest_of_policy
from surefoot.journal.feed import Event, publish
from surefoot.journal.store import Store
from surefoot.journal.transaction import RolledBack, WouldBlock
from surefoot.secrets import describe
from surefoot.threads import uninterrupted

_SOON = 0.01  # Seconds.
logger = logging.getLogger("surefoot")


class RunWriter:
    """Events that are recorded with no `await` between them are stored in one transaction, or not at all."""

    def __init__(
        self,
        store: Store,
        claim: Claim,
        records: Sequence[e.Record],
        past: EarlierTurns | None,
        listen: Callable[[Event], None] | None,
    ) -> None:
        self.store, self.claim, self.past, self.listen = store, claim, past, listen
        self.run = fold(records, past)
        self.rested = self.run.ended  # How the last driver left it.
        self.recorded = self.stored = 0  # By this driver.
        # After one failed write, memory is ahead of the disk for good.
        self.broken: SurefootError | None = None
        self._last_saved = 0  # What `recorded` was at the latest `Saved`.
        self._queue: list[e.Record] = []
        self._unheard: deque[tuple[int, Event]] = deque()
        self._contents: dict[str, bytes | str] = {}
        self._under_way: tuple[Batch, QueuedWrite[Written]] | None = None  # One write at a time.
        self._timer: asyncio.TimerHandle | None = None
        self._stop: e.StopAsked | None = None
        self._reports: list[e.Reported] = []
        self._taken: set[tuple[str, str]] = set()  # The reports that this driver has recorded.

    def record(self, path: str, event: e.Event) -> None:
        if type(event) is e.Saved:
            self._last_saved = self.recorded + 1
        elif type(event) is e.Reported:
            if (event.key, event.verdict) in self._taken:  # It waits in the inbox until this is flushed.
                return
            self._taken.add((event.key, event.verdict))
        self._queue.append(record := e.Record(clock.now(), path, event))
        self.recorded += 1
        apply(self.run, record, self.past)
        if self.listen:
            self._publish(record)

    def keep_policy(self, text: str) -> str:
        """Store a policy with the next flush, unless the journal has it. Returns its digest."""
        self._contents[digest := digest_of_policy(text)] = text
        return digest

    async def keep_blob(self, data: bytes) -> str:
        """Store an attachment's bytes for this run, with what has been recorded so far. Returns their digest."""
        self._contents[digest := digest_of(data)] = bytes(data)
        await self.flush()
        return digest

    async def flush(self) -> None:
        """Store what has been recorded, and learn of a stop if one is waiting."""
        if self._queue or self._contents or self._under_way or self.broken:
            await self._store()
        if (self._stop or self._reports or self._unheard) and self._announce():
            await asyncio.sleep(0)  # The listener's turn.

    async def flush_to_the_end(self) -> None:
        """`flush`, which a cancellation does not cut short. It needs a task only if the write has to wait."""
        batch = None if self._under_way or self.listen else self._batch()
        if not (batch and self._write_at_once(batch)) or self._stop or self._reports:
            await uninterrupted(self.flush())

    def flush_soon(self, seconds: float = _SOON) -> None:
        """Store what has been recorded with the next write, or in a moment if none comes. It saves a commit."""

        def write() -> None:
            with suppress(SurefootError):  # The writer is broken, and the next flush says so.
                self._timer = None
                self._collect()
                if self._under_way:
                    self.flush_soon()
                elif batch := self._batch():
                    self._send(batch)

        self._timer = self._timer or asyncio.get_running_loop().call_later(seconds, write)

    def flush_blocking(self) -> None:
        """For synchronous code on the loop's own thread. It holds up every other run meanwhile."""
        if self._under_way:
            self.claim.database.block_for(self._under_way[1])
            self._collect()
        if batch := self._batch():
            self.claim.database.block_for(self._send(batch))
            self._collect()
        if self.broken:
            raise self.broken
        self._announce()

    async def intend(
        self, path: str, intent: e.Intended, reservation: Reservation | None, blocks: Callable[[Ruling], bool]
    ) -> list[Ruling] | None:
        """Sync an intent to disk, with all that was recorded before it.

        If the ledger is in the way, returns its objections instead. For a stop or a report, that list is empty.
        """
        written = await self._store(Intent(e.Record(clock.now(), path, intent), reservation, blocks))
        self._announce()
        return written.refused if written else None

    async def prompt(self, path: str, prompted: e.Prompted, caps: Sequence[SpendCap]) -> str:
        """Store a model call's worst case, unless that would pass a cap. Then it returns why."""
        written = await self._store(ModelCall(e.Record(clock.now(), path, prompted), caps))
        self._announce()
        return "; ".join(ruling.text for ruling in written.refused or ()) if written else ""

    def tell(self, event: Event) -> None:
        try:
            if self.listen:
                self.listen(event)
        except Exception:
            logger.exception("a listener of run %s failed", self.claim.name)

    def _publish(self, record: e.Record) -> None:
        # A draft is an answer that the guards have yet to pass.
        events = (event for event in publish(self.claim.name, self.run, record) if event.type != "draft")
        self._unheard.extend((self.recorded, event) for event in events)

    async def _store(self, last: Intent | ModelCall | None = None) -> Written | None:
        while self._under_way:
            await self._wait(self._under_way[1])
        if not (batch := self._batch(last)):
            return None
        if written := self._write_at_once(batch):
            return written
        await self._wait(job := self._send(batch, not _is_slow(batch)))
        return job.result()

    def _write_at_once(self, batch: Batch) -> Written | None:
        database = self.claim.database
        if _is_slow(batch) or database.is_crowded:
            return None
        try:
            with database.write(wait=False) as transaction:
                written = self.claim.write(transaction, batch)
            return self._absorb(batch, written)
        except (WouldBlock, RolledBack):
            return None
        except SurefootError as error:
            self.broken = error
            raise

    def _batch(self, last: Intent | ModelCall | None = None) -> Batch | None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.broken:
            raise self.broken
        if not (self._queue or self._contents or last):
            return None
        # Saved facts are synced, whichever track flushes them.
        durable = type(last) is Intent or self._last_saved > self.stored
        usage, asking = self.run.spend.usage(), bool(self.run.requests)
        return Batch(tuple(self._queue), usage, last, dict(self._contents), durable, asking)

    def _send(self, batch: Batch, brief: bool = False) -> QueuedWrite[Written]:
        if self.claim.loop and self.claim.loop.is_closed():
            # The collector is unwinding the run, on a thread that may hold the lock of the queue of writes.
            raise SurefootError(f"run {self.claim.name} lost its event loop; resume it on another")
        database, work = self.claim.database, partial(self.claim.write, batch=batch)
        reservation = batch.last.reservation if isinstance(batch.last, Intent) else None
        lane = reservation.action if reservation else ""
        job = (
            database.submit_brief(work) if brief else database.submit(work, durable=batch.durable, lane=lane)
        )
        self._under_way = batch, job
        return job

    async def _wait(self, job: QueuedWrite[Written]) -> None:
        """If this is cancelled the write goes on, and whoever comes next takes in its result."""
        await job.wait()
        self._collect()

    def _collect(self) -> None:
        if self._under_way and self._under_way[1].done:
            (batch, job), self._under_way = self._under_way, None
            if not job.error:
                self._absorb(batch, job.value)
            elif isinstance(job.error, SurefootError):
                self.broken = job.error
            else:
                self.broken = SurefootError(
                    f"journal {self.store.name}: a write failed ({describe(job.error)})"
                )

    def _absorb(self, batch: Batch, written: Written) -> Written:
        del self._queue[: len(batch.records)]
        for digest in batch.contents:
            del self._contents[digest]
        self.stored += len(batch.records)
        self.claim.id, self.claim.count = written.run, written.events
        self._stop, self._reports = written.stop, written.reports
        if batch.last and written.refused is None:
            apply(self.run, batch.last.record, self.past)
            if self.listen:
                self._publish(batch.last.record)
        return written

    def _announce(self) -> bool:
        if self._stop and not self.run.stop and not self.run.tracks[""].ended:
            self.record("", self._stop)
        # The gate takes in the reports on the open action. Any other is news of an action that is over.
        action = self.run.open_action and self.run.open_action.action
        while self._reports and not self.run.ended:
            if (report := self._reports.pop()).key != (action and action.intent.key):
                self.record("", report)
        told = False
        while self._unheard and self._unheard[0][0] <= self.stored:
            self.tell(self._unheard.popleft()[1])
            told = True
        return told


def _is_slow(batch: Batch) -> bool:
    """Whether it would take long enough to hold up the other runs on the loop."""
    return batch.durable or bytes in map(type, batch.contents.values())

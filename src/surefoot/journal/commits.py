"""Group commit: writes that wait at the same time share one transaction, and so one sync of the disk."""

import asyncio
import contextvars
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

from surefoot.journal.transaction import Transaction, WouldBlock
from surefoot.threads import Pool

T = TypeVar("T")
Transact = Callable[..., Any]  # `Database.transact`.

_MOST = 200  # Writes in one transaction, so that other processes get their turn.


class QueuedWrite(Generic[T]):
    """A write that has been handed over. Unlike a future, it is never called off, and any thread may wait for it."""

    value: T

    def __init__(self, work: Callable[[Transaction], T], durable: bool) -> None:
        self.work, self.durable, self.context = work, durable, contextvars.copy_context()
        self.done, self.unfinished = False, threading.Lock()
        self.error: BaseException | None = None
        self.waiters: list[asyncio.Future[None]] = []
        self.unfinished.acquire()

    async def wait(self) -> None:
        self.waiters.append(waiter := asyncio.get_running_loop().create_future())
        if not self.done:
            await waiter

    def result(self) -> T:
        """Blocks until it is done."""
        with self.unfinished:
            if self.error:
                raise self.error
            return self.value


class Commits:
    """Each lane has one transaction under way at most. What arrives meanwhile goes into its next."""

    def __init__(self, threads: int) -> None:
        self._threads, self._guard = Pool(threads), threading.Lock()
        self._lanes: dict[Hashable, deque[QueuedWrite[Any]]] = {}
        self._gathered: dict[asyncio.AbstractEventLoop, list[QueuedWrite[Any]]] = {}

    def on_a_thread(self, transact: Transact, jobs: Sequence[QueuedWrite[Any]], lane: Hashable) -> None:
        with self._guard:
            if lane not in self._lanes:
                self._threads.start(partial(self._drain, transact, lane))
                self._lanes[lane] = deque()
            self._lanes[lane].extend(jobs)

    def on_the_loop(self, transact: Transact, job: QueuedWrite[Any]) -> None:
        """Commit it in place, with whatever else this turn of the loop hands over."""
        loop = asyncio.get_running_loop()
        # A thread in `hurry` that saw this loop stopped may take its list during any call that is made here.
        if loop in self._gathered:
            self._gathered[loop].append(job)
        else:
            loop.call_soon(self._commit_gathered, transact, loop)
            self._gathered[loop] = [job]

    def hurry(self, transact: Transact) -> None:
        """For a caller that is about to block a loop, or has left one: no write may be waiting for its turn."""
        for loop in list(self._gathered):
            if jobs := self._gathered.pop(loop, None) if _is_ours(loop) else None:
                self._hand_over(transact, jobs)

    def _commit_gathered(self, transact: Transact, loop: asyncio.AbstractEventLoop) -> None:
        jobs = self._gathered.pop(loop, [])
        for start in range(0, len(jobs), _MOST):
            batch = jobs[start : start + _MOST]
            _commit(transact, batch, wait=False)
            blocked = [job for job in batch if isinstance(job.error, WouldBlock)]
            _finish([job for job in batch if not isinstance(job.error, WouldBlock)], loop)
            if blocked:
                self._hand_over(transact, blocked)

    def _hand_over(self, transact: Transact, jobs: list[QueuedWrite[Any]]) -> None:
        """`on_a_thread` for writes whose callers are waiting already, and hear of a failure only through them."""
        try:
            self.on_a_thread(transact, jobs, "")
        except RuntimeError as error:  # The system has no thread to spare.
            for job in jobs:
                job.error = error
            _finish(jobs)

    def _drain(self, transact: Transact, lane: Hashable) -> None:
        with self._guard:
            waiting = self._lanes[lane]
            jobs = [waiting.popleft() for _ in range(min(len(waiting), _MOST))]
        _commit(transact, jobs, wait=True)
        with self._guard:
            if waiting:
                self._threads.start(partial(self._drain, transact, lane))
            else:
                del self._lanes[lane]
        _finish(jobs)


def _is_ours(loop: asyncio.AbstractEventLoop) -> bool:
    return loop is asyncio._get_running_loop() or not loop.is_running()


def _commit(transact: Transact, jobs: list[QueuedWrite[Any]], *, wait: bool) -> None:
    """Give each job its value or its error."""
    working = False

    def work(transaction: Transaction) -> None:
        nonlocal working
        working = True
        for job in jobs:
            job.value, job.error = job.context.run(job.work, transaction), None
        working = False

    try:
        transact(work, durable=any(job.durable for job in jobs), wait=wait)
    except BaseException as error:
        if working and len(jobs) > 1 and isinstance(error, Exception):  # The fault may be one job's alone.
            for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]):
                _commit(transact, half, wait=wait)
        else:
            for job in jobs:
                job.error = error


def _finish(jobs: list[QueuedWrite[Any]], here: asyncio.AbstractEventLoop | None = None) -> None:
    waiters = defaultdict(list)
    for job in jobs:
        job.done = True
        job.unfinished.release()
        for waiter in job.waiters:
            waiters[waiter.get_loop()].append(waiter)
    for loop, waiting in waiters.items():
        with suppress(RuntimeError):  # The loop has closed: nobody is waiting any more.
            _wake(waiting) if loop is here else loop.call_soon_threadsafe(_wake, waiting)


def _wake(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)

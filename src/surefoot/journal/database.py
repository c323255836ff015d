"""The seam between the journal's SQL, which is written once, and the database that runs it."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from surefoot.errors import SurefootError
from surefoot.journal.commits import Commits, QueuedWrite
from surefoot.journal.schema import FORMAT
from surefoot.journal.transaction import Reader, RolledBack, Row, Transaction, WouldBlock
from surefoot.threads import Pool

__all__ = ["FORMAT", "Database", "Lock", "Row", "Transaction", "WouldBlock"]

T = TypeVar("T")
THREADS = 8  # For reading, and as many again for writing, however many runs there are.
_CROWD = 8  # Live runs, from which on their writes are gathered.
_TRIES = 4


class Lock(Protocol):
    def release(self) -> None:
        """Safe to call from any thread, and more than once."""


class Database(Reader):
    """Safe to use from any thread. Every failure is a SurefootError."""

    name: str
    """For messages, so it holds no password."""
    shared: bool
    """Other machines use it too. So a free lock does not prove that its last holder is dead."""

    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Read what is committed. A journal that does not exist yet has no rows, and is not created."""

    @abstractmethod
    def format(self) -> int:
        """The format that it is stored in, or 0 if it does not exist yet. Any write makes that FORMAT."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Reader]:
        """For many queries that have to agree. The journal must be in today's format."""

    @abstractmethod
    def write(self, *, durable: bool = False, wait: bool = True) -> AbstractContextManager[Transaction]:
        """A transaction. A durable one is on disk, with all before it, when the block ends.

        With `wait=False` it is called on an event loop, and raises WouldBlock unless it can be instant.
        """

    @abstractmethod
    def lock(self, name: str, *, takeover: bool = False) -> Lock | None:
        """Take a lock that dies with its process, or return None if it is held, by this process included.

        On a shared database `takeover` always succeeds, and the lock is really held once its holder lets go.
        """

    @abstractmethod
    def close(self) -> None: ...

    def is_ready(self) -> bool:
        """Whether it has taken a write, and the next would need no network, upgrade or other preparation."""
        return False

    def is_locked(self, name: str) -> bool:
        if lock := self.lock(name):
            lock.release()
        return lock is None

    def transact(self, work: Callable[[Transaction], T], *, durable: bool = False, wait: bool = True) -> T:
        """Run `work` in a transaction of its own. It may be repeated, so it must change nothing else."""
        tries = _TRIES
        while True:
            try:
                with self.write(durable=durable, wait=wait) as transaction:
                    return work(transaction)
            except RolledBack:
                if not (tries := tries - 1):
                    raise

    def submit(
        self, work: Callable[[Transaction], T], *, durable: bool = False, lane: str = ""
    ) -> QueuedWrite[T]:
        """The same on another thread, in one commit with whatever waits in the same `lane`."""
        job = QueuedWrite(work, durable)
        self._commits.on_a_thread(self.transact, [job], (lane or job) if self.shared else "")
        return job

    def submit_brief(self, work: Callable[[Transaction], T]) -> QueuedWrite[T]:
        """`submit`, from an event loop, for a write that needs no sync. It takes a thread only if it has to wait."""
        if self.shared:
            return self.submit(work)
        self._commits.on_the_loop(self.transact, job := QueuedWrite(work, False))
        return job

    def block_for(self, job: QueuedWrite[Any]) -> None:
        self._commits.hurry(self.transact)
        with job.unfinished:
            pass

    @property
    def is_crowded(self) -> bool:
        """Whether so many runs are live here that their writes are better gathered than made one by one."""
        return len(self.claims) >= _CROWD

    def in_thread(self, function: Callable[[], T]) -> asyncio.Future[T]:
        return self._threads.run(function)

    def _reset_threads(self) -> None:
        self.claims: set[int] = set()  # The ids of the `Claim`s that are held here.
        self._commits, self._threads = Commits(THREADS), Pool(THREADS)

    def _require_known(self, format: int) -> int:
        if format > FORMAT:
            raise SurefootError(
                f"{self.name} has journal format {format}, and this version reads up to {FORMAT};"
                " upgrade Surefoot"
            )
        return format

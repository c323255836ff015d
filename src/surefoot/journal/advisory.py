"""Named locks across machines: PostgreSQL's advisory locks, all of a process's on one connection.

They only keep drivers from wasting each other's work. One can be lost while its holder lives, so safety
rests on the number that fences every append.

That connection is inside a transaction for as long as it holds a lock. A pooler in transaction mode therefore
lends the server's end to nobody else, and closes it if this process dies. The transaction writes nothing and is
renewed every few seconds, so it holds up no vacuum.
"""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

LEASE = 60.0  # Seconds of silence after which the server frees a frozen or cut-off process's locks.
RENEWAL = 2.0


def key_of(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8, person=b"surefoot")
    return int.from_bytes(digest.digest(), signed=True)


@dataclass(frozen=True, eq=False)
class AdvisoryLock:
    locks: "AdvisoryLocks"
    key: int

    def release(self) -> None:
        self.locks.release(self)


@dataclass
class _Wanted:
    key: int
    takeover: bool
    outcome: AdvisoryLock | BaseException | None = None


class AdvisoryLocks:
    """Whoever gets the turn does all that is waiting for it, in one message to the server."""

    def __init__(self, connect: Callable[[], psycopg.Connection[Any]]) -> None:
        self._connect = connect
        self._turn = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        self._held: dict[int, AdvisoryLock] = {}  # The server would grant one session the same lock twice.
        self._lost: set[int] = set()  # Ours, but not on the server: taken over, or the connection broke.
        self._renewing: threading.Event | None = None
        self._waiting: deque[_Wanted | AdvisoryLock] = deque()  # Locks to take, and to give back.

    def lock(self, name: str, takeover: bool) -> AdvisoryLock | None:
        self._waiting.append(wanted := _Wanted(key_of(name), takeover))
        self._serve()
        if isinstance(wanted.outcome, BaseException):
            raise wanted.outcome
        return wanted.outcome

    def release(self, lock: AdvisoryLock) -> None:
        self._waiting.append(lock)
        self._serve()

    def is_locked(self, name: str) -> bool:
        key = key_of(name)
        with self._turn:
            if key in self._held:
                return True
            [(free,)] = self._ask(
                f"SELECT CASE WHEN pg_try_advisory_lock('{key}'::bigint)"
                f" THEN pg_advisory_unlock('{key}'::bigint) ELSE false END",
                keeps_a_lock=False,
            )
            return not free

    def close(self) -> None:
        """Hang up, unless a run still holds a lock."""
        with self._turn:
            if not self._held:
                self._drop()
                if self._renewing:
                    self._renewing.set()
                    self._renewing = None

    def abandon(self) -> None:
        """In a forked child, which would otherwise keep its parent's runs locked after the parent died."""
        self._turn, self._held, self._lost, self._waiting = threading.RLock(), {}, set(), deque()
        if self._connection:
            with suppress(OSError, psycopg.Error):
                os.close(self._connection.fileno())
        self._connection = self._renewing = None

    def _serve(self) -> None:
        with self._turn:
            waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
            wanted = [each for each in waiting if isinstance(each, _Wanted)]
            ours = {lock.key for lock in waiting if self._held.get(lock.key) is lock}
            unlock = (
                f"SELECT pg_advisory_unlock(key) FROM {_keys(ours - self._lost)};"
                if ours - self._lost
                else ""
            )
            for key in ours:
                del self._held[key]
            self._lost -= ours
            granted: set[int] = set()
            try:
                if new := {each.key for each in wanted if each.key not in self._held}:
                    granted, unlock = {key for (key,) in self._ask(unlock + _trying(new))}, ""
            except BaseException as error:
                if len(waiting) > 1:  # Nobody knows how far the server got.
                    self._drop()
                for each in wanted:
                    each.outcome = error
                if not isinstance(error, Exception):
                    raise
                return
            for each in wanted:
                is_free = each.key not in self._held
                if each.takeover or (is_free and each.key in granted):
                    if is_free and each.key not in granted:
                        self._lost.add(each.key)
                    each.outcome = self._held[each.key] = AdvisoryLock(self, each.key)
            if ours or new:
                self._finish(unlock)
            if self._held and not self._renewing:
                self._renewing = threading.Event()
                threading.Thread(
                    target=self._renew, args=[self._renewing], name="surefoot-locks", daemon=True
                ).start()

    def _renew(self, closed: threading.Event) -> None:
        """Show the server that this process lives, and take back what a restart of the server dropped."""
        while not closed.wait(RENEWAL):
            with self._turn, suppress(psycopg.Error):
                if not self._held:
                    if self._renewing is closed:
                        self._renewing = None
                    return
                self._ask(f"COMMIT AND CHAIN; {_lease()}")
                self._retake()

    def _retake(self) -> None:
        if self._lost:
            self._lost -= {key for (key,) in self._execute(_trying(self._lost), True)}

    def _ask(self, sql: str, *, keeps_a_lock: bool = True) -> list[Any]:
        if self._connection:
            with suppress(psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout):
                return self._execute(sql, keeps_a_lock)
        if not self._connection:
            self._connection = self._connect()
            self._retake()
        return self._execute(sql, keeps_a_lock)

    def _finish(self, sql: str) -> None:
        """Run `sql`, and end the transaction if no lock is left."""
        if self._connection and (sql := sql + ("" if self._held else "COMMIT")):
            with suppress(psycopg.Error):  # Then the connection is dropped, and the lock with it.
                self._execute(sql, False)

    def _execute(self, sql: str, keeps_a_lock: bool) -> list[Any]:
        assert self._connection is not None
        if keeps_a_lock and self._connection.info.transaction_status == TransactionStatus.IDLE:
            sql = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_lease()}; {sql}"
        try:
            try:
                cursor = self._connection.execute(sql)
            except psycopg.errors.OutOfMemory:
                # The server's lock table is full. The locks that we have are intact.
                self._connection.execute(f"ROLLBACK AND CHAIN; {_lease()}" if self._held else "ROLLBACK")
                raise
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []
        except psycopg.errors.OutOfMemory:
            raise
        except BaseException:
            self._drop()  # It is the one way to be sure of what the server holds.
            raise

    def _drop(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._lost = None, set(self._held)


def _keys(keys: set[int]) -> str:
    return f"unnest('{{{','.join(map(str, keys))}}}'::bigint[]) AS key"


def _trying(keys: set[int]) -> str:
    return f"SELECT key FROM {_keys(keys)} WHERE pg_try_advisory_lock(key)"


def _lease() -> str:
    return f"SET LOCAL idle_in_transaction_session_timeout = {round(LEASE * 1000)}"

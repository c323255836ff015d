"""Named locks across machines: PostgreSQL's advisory locks, all of a process's on one connection.

They only keep drivers from wasting each other's work. One can be lost while its holder lives, so safety
rests on the epoch that fences every append.
"""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psycopg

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


class AdvisoryLocks:
    def __init__(self, connect: Callable[[], psycopg.Connection[Any]]) -> None:
        self._connect = connect
        self._turn = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        self._held: dict[int, AdvisoryLock] = {}  # The server would grant one session the same lock twice.
        self._lost: set[int] = set()  # Ours, but not on the server: taken over, or the connection broke.
        self._renewing: threading.Event | None = None

    def lock(self, name: str, takeover: bool) -> AdvisoryLock | None:
        key = key_of(name)
        with self._turn:
            if key in self._held:
                if not takeover:
                    return None
            elif not self._ask("SELECT pg_try_advisory_lock(%s::bigint)", key)[0][0]:
                if not takeover:
                    return None
                self._lost.add(key)
            lock = self._held[key] = AdvisoryLock(self, key)
            if not self._renewing:
                self._renewing = threading.Event()
                threading.Thread(
                    target=self._renew, args=[self._renewing], name="surefoot-locks", daemon=True
                ).start()
            return lock

    def release(self, lock: AdvisoryLock) -> None:
        with self._turn:
            if self._held.get(lock.key) is not lock:
                return
            del self._held[lock.key]
            if self._connection and lock.key not in self._lost:
                with suppress(psycopg.Error):  # Then the connection is dropped, and the lock with it.
                    self._execute("SELECT pg_advisory_unlock(%s::bigint)", lock.key)
            self._lost.discard(lock.key)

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
        self._turn, self._held = threading.RLock(), {}
        if self._connection:
            with suppress(OSError, psycopg.Error):
                os.close(self._connection.fileno())
        self._connection = self._renewing = None

    def _renew(self, closed: threading.Event) -> None:
        """Show the server that this process lives, and take back what a restart of the server dropped."""
        while not closed.wait(RENEWAL):
            with self._turn, suppress(psycopg.Error):
                if not self._held:
                    if self._renewing is closed:
                        self._renewing = None
                    return
                self._ask("SELECT %s", 1)
                self._retake()

    def _retake(self) -> None:
        if self._lost:
            sql = "SELECT key FROM unnest(%s::bigint[]) AS key WHERE pg_try_advisory_lock(key)"
            self._lost -= {key for (key,) in self._execute(sql, list(self._lost))}

    def _ask(self, sql: str, parameter: Any) -> list[Any]:
        if self._connection:
            with suppress(psycopg.OperationalError, psycopg.errors.IdleSessionTimeout):
                return self._execute(sql, parameter)
        if not self._connection:
            self._connection = self._connect()
            self._execute("SET idle_session_timeout = %s", round(LEASE * 1000))
            self._retake()
        return self._execute(sql, parameter)

    def _execute(self, sql: str, parameter: Any) -> list[Any]:
        assert self._connection is not None
        try:
            cursor = self._connection.execute(sql, [parameter])
            return cursor.fetchall() if cursor.description else []
        except psycopg.errors.OutOfMemory:
            raise  # The server's lock table is full. The locks that we have are intact.
        except BaseException:
            self._drop()  # It is the one way to be sure of what the server holds.
            raise

    def _drop(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._lost = None, set(self._held)

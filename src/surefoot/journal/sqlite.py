"""The journal on one machine: a SQLite file in WAL mode, and a folder of lock files beside it."""

import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from surefoot.errors import SurefootError
from surefoot.journal.database import FORMAT, SCHEMA, Lock, Row, WouldBlock
from surefoot.journal.locks import ProcessLocks, lock_file

APPLICATION_ID = 0x53524654  # "SRFT"
PATIENCE = 30.0  # Seconds to wait for another writer.
INSTANT = 0.002  # Seconds that an event loop may wait for a thread of its own process.
T = TypeVar("T")

_FIXES = {
    "SQLITE_BUSY": "another program has kept it locked for too long; close that program and run again",
    "SQLITE_FULL": "the disk is full; free some space and run again",
    "SQLITE_READONLY": "it is read-only; check the permissions of it, its folder and its side files",
    "SQLITE_CANTOPEN": "it cannot be opened; check the path and its permissions",
    "SQLITE_NOTADB": "it is not a journal, or is corrupt; name another file, or restore a backup",
    "SQLITE_CORRUPT": "it is corrupt; restore a backup, or salvage a copy with sqlite3's .recover",
    "SQLITE_IOERR": "it could not be read or written; check the disk and its free space, and run again",
}


class _Connection:
    """One connection, which threads take in turn. It is also the `Transaction`."""

    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.raw: sqlite3.Connection | None = None
        self.durable = False

    def take_quickly(self) -> bool:
        """Take the turn for an event loop, unless that means waiting for the disk.

        A thread that holds it needs the GIL to finish. A busy loop that never paused would starve that thread,
        and so send every later write to a thread too.
        """
        return self.raw is not None and self.turn.acquire(timeout=0 if self.durable else INSTANT)

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        assert self.raw is not None
        return self.raw.execute(sql, parameters)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self.execute(sql, parameters).fetchall()

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self.execute(sql, parameters).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        assert self.raw is not None
        self.raw.executemany(sql, rows)

    def exclude(self, name: str) -> None:
        """SQLite has one writer at a time already."""

    def close(self) -> None:
        with self.turn:
            if self.raw:
                self.raw.close()
            self.raw, self.durable = None, False


class SQLite:
    shared = False

    def __init__(self, path: str) -> None:
        self.name = path
        # Resolved, so that every spelling of the path, and a later chdir, lead to the same locks.
        self.path = None if path == ":memory:" else Path(path).expanduser().resolve()
        self._locks = ProcessLocks()
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._writer = _Connection()
        self._reader = _Connection() if self.path else self._writer
        weakref.finalize(self, _close, self._pid, self._reader, self._writer)

    def _after_fork(self) -> None:
        if self.path and self._pid != os.getpid():
            _inherited.extend((self._reader, self._writer))
            self._reset()

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self._after_fork()
        reader = self._reader
        with reader.turn, self._explained():
            if not reader.raw:
                if self.path and not self.path.exists():
                    return []
                self._open(reader)
            return _patiently(lambda: reader.rows(sql, parameters))

    @contextmanager
    def write(self, *, durable: bool = False, wait: bool = True) -> Iterator[_Connection]:
        self._after_fork()
        writer = self._writer
        if not (writer.turn.acquire() if wait else writer.take_quickly()):
            raise WouldBlock
        try:
            if not writer.raw:
                self._open(writer)
            if writer.durable != durable:
                writer.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                writer.durable = durable
            _patiently(lambda: writer.execute("BEGIN IMMEDIATE"), wait)
            yield writer
            writer.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise self._error(error) from None
        finally:
            if writer.raw and writer.raw.in_transaction:
                with suppress(sqlite3.Error):
                    writer.raw.rollback()
            writer.turn.release()

    def lock(self, name: str, *, takeover: bool = False) -> Lock | None:
        if not self.path:
            return self._locks.lock(name)
        with self._explained():
            return lock_file(self.path.with_name(self.path.name + "-locks"), name)

    def close(self) -> None:
        _close(self._pid, self._reader, self._writer)

    def _open(self, connection: _Connection) -> None:
        if self.path and not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # SQLite gives its side files the mode of this one.
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        connection.raw = sqlite3.connect(
            self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
        )
        try:
            # Nothing is written before the file is known to be ours.
            if not _patiently(lambda: self._is_journal(connection)):
                _patiently(lambda: self._create(connection))
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(
                "PRAGMA fullfsync = ON"
            )  # Without it, macOS leaves a sync in the drive's cache.
            connection.execute("PRAGMA secure_delete = FAST")
        except BaseException:
            connection.close()
            raise

    def _is_journal(self, connection: _Connection) -> bool:
        """False if the file is empty. Raises if it is anything else but a journal that we can use."""
        [(application, version, tables)] = connection.rows(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if application != APPLICATION_ID and (application or tables):
            raise SurefootError(
                f"{self.name} is another program's database, not a journal; name another file"
            )
        if version > FORMAT:
            raise SurefootError(
                f"{self.name} has journal format {version}, and this version reads up to {FORMAT};"
                " upgrade Surefoot"
            )
        return bool(application)

    def _create(self, connection: _Connection) -> None:
        if self.path and not self.path.stat().st_size:
            with suppress(PermissionError):
                self.path.chmod(0o600)  # Someone may have made the empty file for us.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("BEGIN IMMEDIATE")
        if not self._is_journal(connection):  # Another process may have got here first.
            for statement in SCHEMA.format(id="INTEGER PRIMARY KEY AUTOINCREMENT").split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        connection.execute("COMMIT")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._error(error) from None

    def _error(self, error: sqlite3.Error | OSError) -> SurefootError:
        if isinstance(error, OSError):
            return SurefootError(f"journal {self.name}: {error.strerror}; check the path and its permissions")
        return SurefootError(f"journal {self.name}: {_FIXES.get(_code(error), error)}")


# Closing a connection that came through a fork could damage the parent's, so those are never closed.
_inherited: list[_Connection] = []


def _close(pid: int, *connections: _Connection) -> None:
    for connection in connections if pid == os.getpid() else ():
        connection.close()


def _code(error: sqlite3.Error) -> str:
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _patiently(attempt: Callable[[], T], wait: bool = True) -> T:
    """SQLite's own busy handler backs off so far that one of many writers can starve, and is deaf to Ctrl-C."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            if _code(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
        if not wait:
            raise WouldBlock
        time.sleep(random.uniform(0.0005, 0.005))

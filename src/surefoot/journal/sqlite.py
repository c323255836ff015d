"""The journal on one machine: a SQLite file in WAL mode, and a folder for locks beside it."""

import os
import random
import sqlite3
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from surefoot.errors import SurefootError
from surefoot.journal import audit, schema
from surefoot.journal.database import Database, Lock
from surefoot.journal.locks import FileLocks, ProcessLocks
from surefoot.journal.schema import FORMAT
from surefoot.journal.sqlite_connection import Connection, adopt_after_unseen_fork, databases
from surefoot.journal.transaction import Reader, RolledBack, Row, Settings, Transaction, WouldBlock
from surefoot.journal.upgrade import upgrade

APPLICATION_ID = 0x53524654  # "SRFT"
PATIENCE = 30.0  # Seconds to wait for another writer.
WAL_BYTES = 4 << 20  # How far the log grows between checkpoints. Reusing it is cheaper than growing it.
_CROWDED = 4  # Times as far, while so many runs are live that a checkpoint's syncs would hold them all up.
_LOOK_EVERY = 16  # Commits between looks at its size.
_IDLE_READERS = 2

_FIXES = {
    "SQLITE_BUSY": "another program has kept it locked for too long; close that program",
    "SQLITE_FULL": "the disk is full; free some space",
    "SQLITE_READONLY": "it is read-only; check the permissions of it, its folder and its side files",
    "SQLITE_CANTOPEN": "it cannot be opened; check the path, its permissions and the limit on open files",
    "SQLITE_NOTADB": "it is not a journal, or is corrupt; name another file, or restore a backup",
    "SQLITE_CORRUPT": "it is corrupt; restore a backup, or salvage a copy with sqlite3's .recover",
    "SQLITE_IOERR": "it could not be read or written; check the disk and its free space",
}


class _Transaction(Transaction):
    """One that has begun. Leaving its block commits it or rolls it back, and gives up the writer's turn."""

    def __init__(self, database: "SQLite", connection: Connection, key: bytes, instant: bool = False) -> None:
        self._database, self._connection, self.key = database, connection, key
        self.instant, self.changes, self.used = instant, [], False

    def __enter__(self) -> Transaction:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._database._end(self, error)

    def update(self, sql: str, parameters: Sequence[Any]) -> int:
        """Settings are only ever added. So if there are as many as at the last commit, they are the same."""
        if not self._settings and (last := self._connection.last_settings):
            unchanged = f"{sql} AND (SELECT count(*) FROM settings) = {last.count}"
            if changed := self.change(unchanged, parameters):
                self._settings = last
                return changed
        return self.change(sql, parameters)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self.used = True
        return self._connection.rows(sql, parameters)

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        connection, self.used = self._connection, True
        with connection.use:
            return (connection.raw or connection.lost()).execute(sql, parameters).rowcount

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self.used = True
        self._connection.rows(sql, parameters)

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        connection, self.used = self._connection, True
        with connection.use:
            (connection.raw or connection.lost()).executemany(sql, rows)

    def exclude(self, name: str) -> None:
        """SQLite has one writer at a time already."""


class SQLite(Database):
    shared = False

    def __init__(self, path: str) -> None:
        self.name = path
        # Resolved, so that every spelling of the path, and a later chdir, lead to the same locks.
        self.path = None if path == ":memory:" else Path(path).expanduser().resolve()
        self._locks = FileLocks(f"{self.path}-locks") if self.path else ProcessLocks()
        self._writer = Connection(self.path)
        self._readers: list[Connection] = []  # The idle ones. No read waits for another.
        self._wal, self._checkpoint_at = f"{self.path}-wal", WAL_BYTES
        self._commit_count, self._log_is_full = count(), False
        self._key = b""  # The audit key, as of the latest claim or the latest write that could wait.
        self._reset_threads()
        # It must not wait for a fork, which may be waiting for the thread that the collector interrupted.
        weakref.finalize(self, _close, self._writer, self._readers, wait=False)
        databases.add(self)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._reading() as reader:
            if reader and 0 < (format := reader.format) < FORMAT:
                with suppress(sqlite3.OperationalError):  # It may have been upgraded just now.
                    return reader.rows(schema.for_older(sql, format), parameters)
                if self._read_format(reader) < FORMAT:
                    sql = schema.for_older(sql, format)
            return _patiently(reader, sql, parameters) if reader and reader.format else []

    def glance(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """The writer has the pages in its cache, while a reader would have to load them after every commit."""
        writer = self._writer
        if writer.pid == os.getpid() and writer.turn.acquire(blocking=False):
            try:
                if writer.ready_for is not None:
                    return writer.rows(sql, parameters)
            except (sqlite3.Error, RolledBack):
                pass  # A reader waits where it has to, and explains what it cannot do.
            finally:
                writer.turn.release()
        return self.rows(sql, parameters)

    def format(self) -> int:
        with self._reading() as reader:
            return reader.format if reader else 0

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        with self._reading() as reader:
            assert reader is not None
            reader.rows("BEGIN")
            try:
                yield reader
            finally:
                reader.roll_back()

    def write(self, *, durable: bool = False, wait: bool = True) -> AbstractContextManager[Transaction]:
        if wait:
            self._read_key()
        writer, key = self._writer, self._key
        self._require_own_process()
        if not writer.turn.acquire(wait):
            raise WouldBlock
        if not wait and writer.in_transaction():  # The collector may unwind a dropped run in another's.
            writer.turn.release()
            raise WouldBlock
        try:
            if writer.ready_for != key or self._log_is_full:
                if not wait:
                    raise WouldBlock
                if writer.ready_for == key:
                    self._checkpoint()
                else:
                    self._prepare(key)
            if writer.durable != durable:
                writer.rows("PRAGMA synchronous = FULL" if durable else "PRAGMA synchronous = NORMAL")
                writer.durable = durable
            _patiently(writer, "BEGIN IMMEDIATE", wait=wait)
            return _Transaction(self, writer, key, not wait)
        except BaseException as error:
            self._abort(error)
            raise

    def _end(self, transaction: _Transaction, failure: BaseException | None) -> None:
        if failure is not None or not transaction.used:
            return self._abort(failure)
        writer = self._writer
        try:
            settings = transaction.settings()
            if settings.audit:
                audit.extend(transaction, transaction.key, self.name)
            writer.rows("COMMIT")
            writer.last_settings = settings
            if next(self._commit_count) % _LOOK_EVERY == 0:
                most = max(self._checkpoint_at, WAL_BYTES * _CROWDED if self.is_crowded else 0)
                self._log_is_full = self._wal_bytes() > most
        except BaseException as error:
            self._abort(error)
            raise
        writer.turn.release()

    def _abort(self, cause: BaseException | None) -> None:
        """Roll back, and give up the writer's turn. If the cause is the database's, raise it in our words."""
        try:
            self._writer.roll_back()
        finally:
            self._writer.turn.release()
        if isinstance(cause, sqlite3.Error | OSError):
            raise self._error(cause) from None

    def is_ready(self) -> bool:
        self._read_key()
        return self._writer.ready_for == self._key and self._writer.last_settings is not None

    def _read_key(self) -> None:
        self._key = audit.key() if self.path else b""

    def salted(self) -> Settings:
        """A file's salts never change once it has been prepared."""
        return (self.path and self._writer.last_settings) or self.settings()

    def lock(self, name: str, *, takeover: bool = False) -> Lock | None:
        try:
            return self._locks.lock(name)
        except OSError as error:
            raise self._error(error) from None

    def is_locked(self, name: str) -> bool:
        try:
            return self._locks.is_locked(name)
        except OSError as error:
            raise self._error(error) from None

    def close(self) -> None:
        _close(self._writer, self._readers)

    def empty_log(self) -> None:
        """Leave no earlier version of a page in the log, unless a reader is still using it."""
        writer = self._writer
        with writer.turn:
            self.transact(Transaction.settings)  # This opens it.
            self._log_is_full = True
            with self.write() as transaction:  # The first write after a checkpoint cuts the log to this size.
                transaction.execute("PRAGMA journal_size_limit = 0")
                transaction.execute(f"PRAGMA user_version = {FORMAT}")
            writer.rows(f"PRAGMA journal_size_limit = {WAL_BYTES}")

    @contextmanager
    def _reading(self) -> Iterator[Connection | None]:
        """A connection that knows the journal's format, or None if there is no file."""
        self._require_own_process()
        try:
            reader = self._readers.pop() if self.path else self._writer
        except IndexError:
            reader = Connection(self.path)
        try:
            with reader.turn:
                if not reader.raw and self.path and not self.path.exists():
                    yield None
                    return
                reader.open()
                if reader.format < FORMAT:
                    self._read_format(reader)
                yield reader
        except (sqlite3.Error, OSError) as error:
            raise self._error(error) from None
        finally:
            if self.path and len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)
            elif self.path:
                reader.close()

    def _read_format(self, connection: Connection) -> int:
        """0 if the file is empty. Raises if it is anything else but a journal that we can use."""
        [(application, version, tables)] = _patiently(
            connection,
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version",
        )
        if application != APPLICATION_ID and (application or tables):
            raise SurefootError(
                f"{self.name} is another program's database, not a journal; name another file"
            )
        connection.format = self._require_known(version) if application else 0
        return connection.format

    def _prepare(self, key: bytes) -> None:
        """Before the first write: create or upgrade the journal, and begin its audit chain."""
        writer = self._writer
        writer.open(create=True)
        try:
            # Nothing is written before the file is known to be ours.
            if self._read_format(writer) < FORMAT:
                if self.path and not self.path.stat().st_size:
                    with suppress(PermissionError):
                        self.path.chmod(0o600)  # Someone may have made the empty file for us.
                _patiently(writer, "PRAGMA journal_mode = WAL")
            for setting in (*_PRAGMAS, f"journal_size_limit = {WAL_BYTES}"):
                _patiently(writer, f"PRAGMA {setting}")
            writer.durable = True
            if writer.format < FORMAT or (key and not writer.settings().audit):
                _patiently(writer, "BEGIN IMMEDIATE")
                transaction = _Transaction(self, writer, key)
                if (format := self._read_format(writer)) < FORMAT:  # Another process may have got here first.
                    _upgrade(transaction, format)
                audit.begin(transaction, key, self.name)
                writer.rows("COMMIT")
            writer.format, writer.ready_for = FORMAT, key
            if isinstance(self._locks, FileLocks):
                self._locks.upgraded()
        except BaseException:
            writer.close()
            raise

    def _wal_bytes(self) -> int:
        try:
            return os.stat(self._wal).st_size if self.path else 0
        except FileNotFoundError:
            return 0

    def _checkpoint(self) -> None:
        """Copy the log into the file, while no process can write.

        SQLite would do this by itself after a commit, which may be on an event loop. And until 3.51.3, a
        checkpoint that begins as another connection's commit resets the log can corrupt the file.
        """
        _patiently(self._writer, "BEGIN IMMEDIATE")
        self._checkpoint_at, self._log_is_full = WAL_BYTES, False
        with self._reading() as reader:
            if reader and self.path:
                reader.rows("PRAGMA fullfsync = ON")
                [(busy, logged, copied)] = reader.rows("PRAGMA wal_checkpoint(PASSIVE)")
                if busy or copied < logged:  # A long read is in the way, and trying at every write is no use.
                    self._checkpoint_at = self._wal_bytes() + WAL_BYTES // 4
        self._writer.roll_back()

    def _require_own_process(self) -> None:
        if self._writer.pid != os.getpid() and self.path and not adopt_after_unseen_fork():
            raise SurefootError(
                f"journal {self.name}: this process was forked behind Python's back with a journal open, so"
                " SQLite's locks would not hold; first use it after the fork (in uWSGI, set lazy-apps)"
            )

    def _error(self, error: sqlite3.Error | OSError) -> SurefootError:
        if isinstance(error, OSError):
            return SurefootError(f"journal {self.name}: {error.strerror}; check the path and its permissions")
        return SurefootError(f"journal {self.name}: {_FIXES.get(_code(error), error)}")


_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",  # Without it, macOS leaves a sync in the drive's cache.
    "secure_delete = FAST",
    "wal_autocheckpoint = 0",
)


def _upgrade(transaction: Transaction, format: int) -> None:
    # A migration that was cut short has sealed the file, and finishing it needs today's tables.
    seals = transaction.rows("SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'sealed_*'")
    for (trigger,) in seals:
        transaction.execute(f"DROP TRIGGER {trigger}")
    upgrade(transaction, format, schema.SQLITE)
    for statement in schema.sealing(transaction.rows("SELECT name FROM sealed")[0][0]) if seals else ():
        transaction.execute(statement)
    transaction.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    transaction.execute(f"PRAGMA user_version = {FORMAT}")


def _close(writer: Connection, readers: list[Connection], *, wait: bool = True) -> None:
    for connection in (*readers, writer) if writer.pid == os.getpid() else ():
        if connection.turn.acquire(wait):
            try:
                connection.close()
            finally:
                connection.turn.release()


def _code(error: sqlite3.Error) -> str:
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _patiently(
    connection: Connection, sql: str, parameters: Sequence[Any] = (), *, wait: bool = True
) -> list[Row]:
    """SQLite's own busy handler backs off so far that one of many writers can starve, and is deaf to Ctrl-C."""
    deadline = None
    while True:
        try:
            return connection.rows(sql, parameters)
        except sqlite3.OperationalError as error:
            deadline = deadline or time.monotonic() + PATIENCE
            if _code(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
        if not wait:
            raise WouldBlock
        time.sleep(random.uniform(0.0005, 0.005))

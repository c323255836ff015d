"""The journal for many machines: the schema `surefoot` of a PostgreSQL database, behind a small pool."""

import logging
import os
import re
import threading
import time
import uuid
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from surefoot import secrets
from surefoot.errors import SurefootError
from surefoot.journal import audit, schema
from surefoot.journal.advisory import AdvisoryLocks
from surefoot.journal.database import FORMAT, Database, Lock
from surefoot.journal.postgres_batch import (
    BatchedTransaction,
    Connection,
    Cursor,
    Statement,
    next_result,
    send,
)
from surefoot.journal.transaction import Reader, RolledBack, Row, Transaction, WouldBlock
from surefoot.journal.upgrade import upgrade
from surefoot.text import one_line
from surefoot.threads import detach

POOL = 8  # Connections for a process, however many runs it drives. Its locks take one more.
PATIENCE = 30.0  # Seconds to wait for another writer, or for a server that was there a moment ago.
STALL = 10.0  # Seconds that a frozen process may hold a transaction open, and so hold up the others.
OLDEST_SERVER = 14

_ALL_OF_UNICODE = ("UTF8", "SQL_ASCII")  # The second stores whatever bytes it is given.
_DEFAULTS = {
    "application_name": "surefoot",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
_SHOWN = {"host", "hostaddr", "port", "dbname", "user", "service", "sslmode", "sslrootcert"}
_FIXES = {
    "25006": "it is read-only; name the primary server",
    "42501": "this role may not use it; grant it the schema 'surefoot', or CREATE on the database",
    "53100": "the server's disk is full; free some space",
    "53200": "the server is out of room for locks; raise its max_locks_per_transaction",
    "55P03": "another program has kept it locked for too long; close that program",
}

# The pool warns of each connection that it replaces. A failure that matters is raised as a SurefootError.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class PostgreSQL(Database):
    shared = True

    def __init__(self, url: str, *, any_encoding: bool = False) -> None:
        scheme, _, rest = url.partition("://")
        try:
            given = {key: str(value) for key, value in conninfo_to_dict(f"{scheme.lower()}://{rest}").items()}
        except (psycopg.Error, ValueError):  # Its message quotes the URL, password and all.
            given = {"host": "@"}
        if "@" in given.get("host", "") + given.get("dbname", "") or given.get("port", "").strip(
            ",0123456789"
        ):
            raise SurefootError(
                "the journal's URL is not valid; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
                " with any of @ / % in the password percent-encoded"
            )
        secrets.register(given.get("password", ""))
        self.name = f"postgresql://{_without_secrets(rest)}"
        # Parameters are bound here, so each statement reaches the server as one message. A process that
        # freezes halfway through sending it then still counts as idle, and STALL applies.
        self._options: dict[str, Any] = _DEFAULTS | given
        self._options |= {
            "autocommit": True,
            "cursor_factory": psycopg.ClientCursor,
            "client_encoding": "utf8",
        }
        self._locks = AdvisoryLocks(partial(psycopg.connect, **self._options))
        self._format, self._any_encoding = 0, any_encoding
        self._ready_for: bytes | None = None  # The audit key for which the journal was prepared.
        self._reset()
        _all.add(self)

    def _reset(self) -> None:
        self._opening = threading.RLock()
        self._reset_threads()
        self._pools: list[ConnectionPool[Connection]] = []  # One at most.
        weakref.finalize(self, _close_dropped, os.getpid(), self._pools, self._locks)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._explained():
            if 0 < (format := self.format()) < FORMAT:
                with suppress(psycopg.ProgrammingError):  # It may have been upgraded just now.
                    return self._rows(schema.for_older(sql, format, postgres=True), parameters)
                if self.format() < FORMAT:
                    sql = schema.for_older(sql, format, postgres=True)
            return self._rows(sql, parameters) if format else []

    def format(self) -> int:
        with self._explained():
            if not self._format:
                with self._opening, self._connection() as connection:
                    self._format = self._read_format(connection)
            elif self._format < FORMAT:
                self._format = self._require_known(self._rows("SELECT format FROM journal", ())[0][0])
        return self._format

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        with self._explained(), self._connection() as connection:
            connection.execute(
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL search_path = surefoot"
            )
            yield _Snapshot(connection)

    @contextmanager
    def write(self, *, durable: bool = False, wait: bool = True) -> Iterator[Transaction]:
        """Every commit is durable: a driver outlives a crash of the server, and must not be ahead of it."""
        if not wait:
            raise WouldBlock
        key = audit.key()
        with self._explained(), ExitStack() as pooled:
            if self._ready_for != key:
                self._prepare(key)
            transaction = BatchedTransaction(
                _begin(), lambda message: pooled.enter_context(self._begun(message))
            )
            yield transaction
            audit.extend(transaction, key, self.name)
            transaction.settings()  # So the commit is never in the first message, which may be sent again.
            transaction.change("COMMIT")

    def _rows(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        with self._begun([(f"SELECT {_local_settings()}", ()), (sql, parameters)]) as cursor:
            return next_result(cursor, 1)[0]

    def lock(self, name: str, *, takeover: bool = False) -> Lock | None:
        with self._explained():
            return self._locks.lock(name, takeover)

    def is_locked(self, name: str) -> bool:
        with self._explained():
            return self._locks.is_locked(name)

    def close(self) -> None:
        with self._opening:
            _close(os.getpid(), self._pools, self._locks)

    @contextmanager
    def _begun(self, message: list[Statement]) -> Iterator[Cursor]:
        """Send a message that is safe to repeat, on a connection that is kept for the block.

        This is where a restart of the server is waited out. A connection that breaks later is an error,
        since nobody knows whether a commit went through.
        """
        deadline = time.monotonic() + PATIENCE
        while True:
            pool = self._pool()
            try:
                connection = pool.getconn(max(0.1, deadline - time.monotonic()))
            except PoolTimeout:
                self.close()  # The pool would go on backing off for minutes. A new one tries at once.
                raise
            except psycopg.OperationalError:
                if pool.closed:
                    continue
                raise
            try:
                try:
                    cursor = send(connection, message)
                except psycopg.Error:
                    if connection.broken and time.monotonic() < deadline:
                        continue
                    raise
                yield cursor
                return
            finally:
                with suppress(psycopg.Error):
                    connection.rollback()
                pool.putconn(connection)

    def _pool(self) -> ConnectionPool[Connection]:
        with self._opening:
            if not self._pools:
                self._pools.append(ConnectionPool(kwargs=self._options, min_size=1, max_size=POOL, open=True))
            return self._pools[0]

    def _connection(self) -> Connection:
        """One apart from the pool, which would hide why it cannot connect."""
        connection = psycopg.connect(**self._options)
        if connection.info.server_version < OLDEST_SERVER * 10_000:
            connection.close()
            raise SurefootError(f"journal {self.name}: it needs PostgreSQL {OLDEST_SERVER} or later")
        return connection

    def _read_format(self, connection: Connection) -> int:
        """0 if the schema is empty or absent. Raises if it is anything else but a journal that we can use."""
        found = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'surefoot'")
        if not (tables := {name for (name,) in found}):
            return 0
        if "journal" not in tables:
            raise SurefootError(
                f"the schema 'surefoot' in {self.name} is another program's, not a journal;"
                " name another database"
            )
        return self._require_known(connection.execute("SELECT format FROM surefoot.journal").fetchall()[0][0])

    def _prepare(self, key: bytes) -> None:
        """Before the first write: create or upgrade the journal, and begin its audit chain."""
        with self._opening:
            if self._ready_for == key:
                return
            with self._connection() as connection:
                encoding = connection.info.parameter_status("server_encoding")
                if encoding not in _ALL_OF_UNICODE and not self._any_encoding:
                    raise SurefootError(
                        f"journal {self.name}: its encoding, {encoding}, cannot hold every character, so a result"
                        " could be lost; create a database with ENCODING 'UTF8', and move any runs there with"
                        " surefoot migrate"
                    )
                transaction = BatchedTransaction(_begin(), partial(send, connection), read_settings=False)
                transaction.exclude("schema")
                transaction.change("SET LOCAL idle_in_transaction_session_timeout = 0")
                if (format := self._read_format(connection)) < FORMAT:
                    _upgrade(transaction, format)
                if key and not transaction.settings().audit:
                    # Every write reads the settings, so this waits for them all.
                    transaction.execute("LOCK TABLE settings")
                    audit.begin(transaction, key, self.name)
                transaction.change("COMMIT")
            self._format, self._ready_for = FORMAT, key

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = one_line(secrets.scrub(error.diag.message_primary or str(error).partition("\n")[0]))
            if isinstance(error, PoolTimeout):
                cause = f"no connection could be had for {PATIENCE:g} seconds"
            if not error.sqlstate or isinstance(error, psycopg.OperationalError):
                cause += "; check the URL and that the server is up"
            if "statement pooling" in cause:
                cause = "its pooler allows no transactions; set pool_mode to transaction or session"
            if isinstance(error, psycopg.errors.DeadlockDetected):
                raise RolledBack(
                    f"journal {self.name}: a deadlock undid a write, which changed nothing"
                ) from None
            raise SurefootError(f"journal {self.name}: {_FIXES.get(error.sqlstate or '', cause)}") from None


_all: weakref.WeakSet[PostgreSQL] = weakref.WeakSet()
_by_url: weakref.WeakValueDictionary[str, PostgreSQL] = weakref.WeakValueDictionary()
# Closing a connection that came through a fork would close the parent's, so those pools are never dropped.
_inherited: list[object] = []


def connect(url: str) -> PostgreSQL:
    """The process's one adapter for `url`, so that an agent built for each request opens no new pool."""
    return _by_url.get(url) or _by_url.setdefault(url, PostgreSQL(url))


def _without_secrets(address: str) -> str:
    """Enough of a URL for a command that is pasted to reach the same server, as the same role, as safely."""
    address, _, query = re.sub(r"^([^:/@]*):[^/@]*@", r"\1@", address).partition("?")
    options = "&".join(option for option in query.split("&") if option.partition("=")[0] in _SHOWN)
    return f"{address}?{options}" if options else address


def _after_fork() -> None:
    for database in _all:
        _inherited.append(database._pools)
        database._locks.abandon()
        database._reset()


os.register_at_fork(after_in_child=_after_fork)


def _close(pid: int, pools: list[ConnectionPool[Connection]], locks: AdvisoryLocks) -> None:
    if pid == os.getpid():
        while pools:
            pools.pop().close(timeout=1)
        locks.close()


def _close_dropped(pid: int, pools: list[ConnectionPool[Connection]], locks: AdvisoryLocks) -> None:
    """The collector may call this on one of the pool's own threads, under a lock that closing it takes."""
    if threading.get_ident() == threading.main_thread().ident:  # As at exit, when it cannot be put off.
        _close(pid, pools, locks)
    else:
        detach(partial(_close, pid, pools, locks))


def _upgrade(transaction: Transaction, format: int) -> None:
    if format:  # All at once, and in the order that a writer takes them.
        transaction.execute("LOCK TABLE runs, actions, arguments, requests, events")
    else:
        # IF NOT EXISTS would ask for the right to create it even where an administrator already has.
        if not transaction.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'surefoot'"):
            transaction.execute("CREATE SCHEMA surefoot")
        transaction.execute("CREATE TABLE journal (id TEXT NOT NULL, format INTEGER NOT NULL)")
        transaction.execute("CREATE TABLE migrations (seal TEXT PRIMARY KEY)")
        transaction.execute("INSERT INTO journal VALUES (?, 0)", (uuid.uuid4().hex,))
    upgrade(transaction, format, schema.POSTGRESQL)
    transaction.execute("UPDATE journal SET format = ?", (FORMAT,))


def _local_settings() -> str:
    """Each lasts for one transaction, since a pooler may hand the connection to another program after it."""
    return f"set_config('search_path', 'surefoot', true), set_config('lock_timeout', '{round(PATIENCE * 1000)}', true)"


def _begin() -> list[Statement]:
    settings = (
        f"SELECT {_local_settings()},"
        f" set_config('idle_in_transaction_session_timeout', '{round(STALL * 1000)}', true),"
        " set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"
    )
    # A stricter level would read the ledger as it stood before `exclude` let us in.
    return [("BEGIN ISOLATION LEVEL READ COMMITTED", ()), (settings, ())]


class _Snapshot(Reader):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return send(self._connection, [(sql, parameters)]).fetchall()

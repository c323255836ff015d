"""The journal for many machines: the schema `surefoot` of a PostgreSQL database, behind a small pool."""

import logging
import os
import re
import threading
import time
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from surefoot import secrets
from surefoot.errors import SurefootError
from surefoot.journal.advisory import AdvisoryLocks, key_of
from surefoot.journal.database import FORMAT, SCHEMA, Lock, Row, WouldBlock
from surefoot.text import one_line, well_formed

POOL = 8  # Connections for a process, however many runs it drives. Its locks take one more.
PATIENCE = 30.0  # Seconds to wait for another writer, or for a server that was there a moment ago.
STALL = 10.0  # Seconds that a frozen process may hold a transaction open, and so hold up the others.
OLDEST_SERVER = 14

Connection = psycopg.Connection[Row]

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
    "53100": "the server's disk is full; free some space and run again",
    "53200": "the server is out of room for locks; raise its max_locks_per_transaction",
    "55P03": "another program has kept it locked for too long; close that program and run again",
}

# The pool warns of each connection that it replaces. A failure that matters is raised as a SurefootError.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class _Transaction:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return _execute(self._connection, sql, parameters).fetchall()

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return _execute(self._connection, sql, parameters).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        rows = iter(rows)
        while batch := list(islice(rows, 200)):
            self.change(";".join([sql] * len(batch)), [value for row in batch for value in row])

    def exclude(self, name: str) -> None:
        self.change("SELECT pg_advisory_xact_lock(?::bigint)", [key_of(f"exclude:{name}")])


class PostgreSQL:
    shared = True

    def __init__(self, url: str) -> None:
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
        self._exists = False
        self._reset()
        _all.add(self)

    def _reset(self) -> None:
        self._opening = threading.Lock()
        self._pools: list[ConnectionPool[Connection]] = []  # One at most.
        weakref.finalize(self, _close, os.getpid(), self._pools, self._locks)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._explained():
            if not self._open(create=False):
                return []
            with self._begun(sql, parameters) as cursor:
                return cursor.fetchall()

    @contextmanager
    def write(self, *, durable: bool = False, wait: bool = True) -> Iterator[_Transaction]:
        """Every commit is durable: a driver outlives a crash of the server, and must not be ahead of it."""
        if not wait:
            raise WouldBlock
        with self._explained():
            self._open(create=True)
            # A stricter level would read the ledger as it stood before `exclude` let us in.
            with self._begun("BEGIN ISOLATION LEVEL READ COMMITTED") as cursor:
                yield _Transaction(cursor.connection)
                cursor.connection.commit()

    def lock(self, name: str, *, takeover: bool = False) -> Lock | None:
        with self._explained():
            return self._locks.lock(name, takeover)

    def close(self) -> None:
        with self._opening:
            _close(os.getpid(), self._pools, self._locks)

    @contextmanager
    def _begun(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[psycopg.Cursor[Row]]:
        """Run a statement that is safe to repeat, on a connection that is kept for the block.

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
                    cursor = _execute(connection, sql, parameters)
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
                self._pools.append(
                    ConnectionPool(
                        kwargs=self._options, min_size=1, max_size=POOL, configure=_configure, open=True
                    )
                )
            return self._pools[0]

    def _open(self, *, create: bool) -> bool:
        """Whether the journal exists. It goes past the pool, which would hide why it cannot connect."""
        if not self._exists:
            with self._opening, psycopg.connect(**self._options) as connection:
                if connection.info.server_version < OLDEST_SERVER * 10_000:
                    raise SurefootError(f"journal {self.name}: it needs PostgreSQL {OLDEST_SERVER} or later")
                _configure(connection)
                if not (exists := self._is_journal(connection)) and create:
                    self._create(connection)
                self._exists = exists or create
        return self._exists

    def _is_journal(self, connection: Connection) -> bool:
        """False if the schema is empty or absent. Raises if it is anything else but a journal we can use."""
        found = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'surefoot'")
        if not (tables := {name for (name,) in found}):
            return False
        if "journal" not in tables:
            raise SurefootError(
                f"the schema 'surefoot' in {self.name} is another program's, not a journal;"
                " name another database"
            )
        [(version,)] = connection.execute("SELECT format FROM surefoot.journal").fetchall()
        if version > FORMAT:
            raise SurefootError(
                f"{self.name} has journal format {version}, and this version reads up to {FORMAT};"
                " upgrade Surefoot"
            )
        return True

    def _create(self, connection: Connection) -> None:
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        transaction = _Transaction(connection)
        transaction.exclude("schema")
        if not self._is_journal(connection):  # Another process may have got here first.
            # IF NOT EXISTS would ask for the right to create it even where an administrator already has.
            if not transaction.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'surefoot'"):
                transaction.change("CREATE SCHEMA surefoot")
            transaction.change(SCHEMA.format(id="BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY"))
            transaction.change(
                "CREATE TABLE journal (id TEXT NOT NULL, format INTEGER NOT NULL);"
                "CREATE TABLE migrations (seal TEXT PRIMARY KEY); INSERT INTO journal VALUES (?, ?)",
                (uuid.uuid4().hex, FORMAT),
            )
        connection.commit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = one_line(secrets.scrub(error.diag.message_primary or str(error).partition("\n")[0]))
            if isinstance(error, PoolTimeout):
                cause = f"no connection could be had for {PATIENCE:g} seconds"
            if not error.sqlstate or isinstance(error, psycopg.OperationalError):
                cause += "; check the URL and that the server is up, and run again"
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
            with suppress(RuntimeError):  # The collector may call this on one of the pool's own threads.
                pools.pop().close(timeout=1)
        locks.close()


def _configure(connection: Connection) -> None:
    connection.execute(
        "SET search_path = surefoot; SET lock_timeout = %s; SET idle_in_transaction_session_timeout = %s;"
        "SELECT set_config('synchronous_commit', 'on', false)"
        " WHERE current_setting('synchronous_commit') = 'off'",
        (round(PATIENCE * 1000), round(STALL * 1000)),
    )


@lru_cache(256)
def _translated(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


def _execute(connection: Connection, sql: str, parameters: Sequence[Any]) -> psycopg.Cursor[Row]:
    values = [well_formed(value) if type(value) is str else value for value in parameters]
    return connection.execute(_translated(sql), values)

"""One connection to a SQLite file, and what keeps it from crossing a fork."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from surefoot.journal.database import Database
from surefoot.journal.transaction import Reader, RolledBack, Row, Settings

FORK_PATIENCE = 1.0  # Seconds that a fork waits for a transaction to end, before it is rolled back.


class Connection(Reader):
    def __init__(self, path: Path | None) -> None:
        self.path, self.pid = path, os.getpid()
        self.turn = threading.RLock()  # Held for a transaction.
        self.use = threading.RLock()  # Held for a statement.
        self.raw: sqlite3.Connection | None = None
        self.aside: sqlite3.Connection | None = None  # A journal in memory, from a fork until its next use.
        self.durable, self.format = False, 0
        self.ready_for: object = None  # The audit key for which the journal was prepared.
        self.last_settings: Settings | None = None  # As of its latest commit.
        with _forking:
            _connections.add(self)

    def open(self, *, create: bool = False) -> None:
        if self.path and (create or not self.raw):
            # Closing a descriptor drops all of a process's locks on the file, SQLite's included.
            # So no connection opens while another thread is creating it.
            with _forking:
                if create and not self.path.exists():
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(FileExistsError):  # SQLite gives its side files the mode of this one.
                        os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        with self.use:
            if not self.raw:
                self.raw, self.aside = self.aside, None
            if not self.raw:
                self.raw = sqlite3.connect(
                    self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
                )

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self.use:
            return (self.raw or self.lost()).execute(sql, parameters).fetchall()

    def lost(self) -> NoReturn:
        raise RolledBack(f"journal {self.path}: a fork interrupted a transaction, which changed nothing")

    def in_transaction(self) -> bool:
        with self.use:
            return bool(self.raw and self.raw.in_transaction)

    def roll_back(self) -> None:
        with self.use:
            if self.raw and self.raw.in_transaction:
                with suppress(sqlite3.Error):
                    self.raw.rollback()

    def close(self) -> None:
        with self.use:
            if raw := self.raw or self.aside:
                raw.close()
            self.raw = self.aside = self.ready_for = self.last_settings = None
            self.durable, self.format = False, 0

    def close_for_fork(self) -> None:
        """Whatever transaction it is in finds it gone, and is rolled back."""
        self.roll_back()
        kept, self.raw, self.aside = self.raw or self.aside, None, None
        if kept and self.path:
            kept.close()
        self.close()
        self.aside = None if self.path else kept


# No connection to a file may cross a fork. SQLite counts a process's locks in memory, so a child that inherited
# one would believe that it held locks, even for connections that it opened later, while it held none.
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
databases: weakref.WeakSet[Database] = weakref.WeakSet()  # A child gives each of them new threads.
_forking, _held_for_fork = threading.RLock(), ExitStack()


def adopt_after_unseen_fork() -> bool:
    """For a child that was forked without Python's hooks. False if a connection came through with it."""
    if any(connection.raw for connection in _connections):
        return False
    _after_fork_in_child()
    return True


def _before_fork() -> None:
    deadline = time.monotonic() + FORK_PATIENCE
    _forking.acquire()
    for connection in list(_connections):
        if connection.turn.acquire(timeout=max(0, deadline - time.monotonic())):
            _held_for_fork.callback(connection.turn.release)
        _held_for_fork.enter_context(connection.use)
        connection.close_for_fork()


def _after_fork_in_parent() -> None:
    _held_for_fork.close()
    _forking.release()


def _after_fork_in_child() -> None:
    global _forking
    _forking = threading.RLock()
    _held_for_fork.pop_all()
    for connection in _connections:
        connection.pid, connection.turn, connection.use = os.getpid(), threading.RLock(), threading.RLock()
    for database in databases:
        database._reset_threads()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)

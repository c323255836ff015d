"""The seam between the journal's SQL, which is written once, and the database that runs it."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

FORMAT = 1
"""The version of the tables and of the events in them. A change needs a migration from every earlier one."""

# {id} is an integer key that the database assigns. Amounts are text, which keeps them exact.
SCHEMA = """
CREATE TABLE runs (
    id {id}, name TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, scope TEXT, conversation TEXT, origin TEXT,
    task TEXT NOT NULL DEFAULT '', status TEXT NOT NULL DEFAULT 'running', reason TEXT NOT NULL DEFAULT '',
    created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
    steps BIGINT NOT NULL DEFAULT 0, input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0, usd TEXT,
    epoch BIGINT NOT NULL DEFAULT 1, stop TEXT
);
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_scope ON runs (scope, id) WHERE scope IS NOT NULL;
CREATE INDEX runs_by_conversation ON runs (conversation, id) WHERE conversation IS NOT NULL;
CREATE TABLE events (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL,
    path TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, seq)
);
CREATE TABLE requests (
    id TEXT PRIMARY KEY, run BIGINT NOT NULL, seq BIGINT NOT NULL, about TEXT NOT NULL,
    expires DOUBLE PRECISION, answer TEXT, open SMALLINT NOT NULL DEFAULT 1
);
CREATE INDEX requests_open ON requests (run) WHERE open = 1;
CREATE TABLE actions (
    key TEXT PRIMARY KEY, run BIGINT NOT NULL, action TEXT NOT NULL, scope TEXT NOT NULL,
    settled DOUBLE PRECISION NOT NULL
);
CREATE INDEX actions_by_time ON actions (action, settled);
CREATE INDEX actions_by_scope ON actions (action, scope, settled);
CREATE INDEX actions_by_run ON actions (run);
CREATE TABLE arguments (
    key TEXT NOT NULL, path TEXT NOT NULL, mark TEXT NOT NULL, amount TEXT, PRIMARY KEY (key, mark)
);
CREATE INDEX arguments_by_mark ON arguments (mark);
CREATE TABLE notes (
    scope TEXT NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL, updated DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (scope, name)
);
CREATE TABLE tombstones (name TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL)
"""

Row = tuple[Any, ...]


class WouldBlock(Exception):
    """A write that was told not to wait would have had to."""


class Transaction(Protocol):
    """Statements take `?` for each parameter."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Returns how many rows changed."""

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def exclude(self, name: str) -> None:
        """Keep every other transaction that asks for `name` waiting until this one ends."""


class Lock(Protocol):
    def release(self) -> None:
        """Safe to call from any thread, and more than once."""


class Database(Protocol):
    """Safe to use from any thread. Every failure is a SurefootError."""

    @property
    def name(self) -> str:
        """For messages, so it holds no password."""

    @property
    def shared(self) -> bool:
        """Other machines use it too. So a free lock does not prove that its last holder is dead."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Read what is committed. A journal that does not exist yet has no rows, and is not created."""

    def write(self, *, durable: bool = False, wait: bool = True) -> AbstractContextManager[Transaction]:
        """A transaction. A durable one is on disk, with all before it, when the block ends.

        With `wait=False` it is called on an event loop, and raises WouldBlock unless it can be instant.
        """

    def lock(self, name: str, *, takeover: bool = False) -> Lock | None:
        """Take a lock that dies with its process, or return None if it is held, by this process included.

        On a shared database `takeover` always succeeds, and the lock is really held once its holder lets go.
        """

    def close(self) -> None: ...

"""Statements for PostgreSQL, sent several to a message, since every message costs a round trip."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import psycopg

from surefoot.journal.advisory import key_of
from surefoot.journal.transaction import SETTINGS, Row, Settings, Transaction, settings_from
from surefoot.text import well_formed

Connection = psycopg.Connection[Row]
Cursor = psycopg.Cursor[Row]
Statement = tuple[str, Sequence[Any]]

_HELD = 200  # Statements in one message.


class BatchedTransaction(Transaction):
    """Statements whose results nobody waits for are held back, and sent in one message with the next query."""

    def __init__(
        self,
        begin: list[Statement],
        connect: Callable[[list[Statement]], Cursor],
        *,
        read_settings: bool = True,
    ) -> None:
        """`connect` sends the first message, which opens with `begin`, on the connection that the rest will use."""
        self.changes = []
        self._begin, self._connect, self._read_settings = begin, connect, read_settings
        self._cursor: Cursor | None = None
        self._held: list[Statement] = []
        self._ahead: list[Statement] = []  # Queries to send after the next statement,
        self._read_ahead: dict[Row, list[Row]] = {}  # and then their results.
        self._excluded: set[str] = set()

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if (rows := self._read_ahead.pop((sql, *parameters), None) if self._read_ahead else None) is not None:
            return rows
        return self._send(sql, parameters)[0]

    def read_ahead(self, sql: str, parameters: Sequence[Any]) -> None:
        self._ahead.append((sql, parameters))

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._send(sql, parameters)[1]

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if len(self._held) < _HELD:
            self._held.append((sql, parameters))
        else:
            self._send(sql, parameters)

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.execute(sql, row)

    def exclude(self, name: str) -> None:
        if name not in self._excluded:
            self._excluded.add(name)
            self.execute("SELECT pg_advisory_xact_lock(?::bigint)", [key_of(f"exclude:{name}")])
            self._settings = None  # Whoever had the lock may have added to them.

    def settings(self) -> Settings:
        if not self._settings and self._read_settings:
            self._send("SELECT", ())
        return super().settings()

    def _send(self, sql: str, parameters: Sequence[Any]) -> tuple[list[Row], int]:
        statements, skipped = [*self._held, (sql, parameters), *self._ahead], len(self._held)
        ahead, self._held, self._ahead = self._ahead, [], []
        # The settings are read last, so that they are no older than the locks which these statements take.
        if with_settings := self._read_settings and not self._settings:
            statements.append((SETTINGS, ()))
        if self._cursor:
            cursor = send(self._cursor.connection, statements)
        else:
            cursor = self._cursor = self._connect([*self._begin, *statements])
            skipped += len(self._begin)
        result = next_result(cursor, skipped)
        # A result that was not asked for by the next message is dropped, so none is ever stale.
        self._read_ahead = {(query, *values): next_result(cursor, 1)[0] for query, values in ahead}
        if with_settings:
            self._settings = settings_from(tuple(next_result(cursor, 1)[0]))
        return result


def send(connection: Connection, statements: Sequence[Statement]) -> Cursor:
    """Send the statements as one message."""
    cursor = psycopg.ClientCursor(connection)
    return cursor.execute(";".join(_bound(cursor, *statement) for statement in statements))


def _bound(cursor: psycopg.ClientCursor[Row], sql: str, parameters: Sequence[Any]) -> str:
    if not parameters:
        return sql
    values = [well_formed(value) if type(value) is str else value for value in parameters]
    return cursor.mogrify(_translated(sql), values)


@lru_cache(256)
def _translated(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


def next_result(cursor: Cursor, skipped: int) -> tuple[list[Row], int]:
    """The rows and the count of the result that comes after `skipped` others."""
    for _ in range(skipped):
        cursor.nextset()
    has_rows = cursor.pgresult is not None and cursor.pgresult.nfields
    return cursor.fetchall() if has_rows else [], cursor.rowcount

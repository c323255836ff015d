"""Moves a SQLite journal into a PostgreSQL one, so that each run can go on there and only there.

The copy is made in one transaction. The source is sealed before that commits, so a crash in between leaves
the runs in neither place, never in both, and running it again finishes the move.
"""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from surefoot.core.arguments import digest
from surefoot.errors import SurefootError
from surefoot.journal.database import SCHEMA, Database, Row, Transaction
from surefoot.journal.sqlite import SQLite
from surefoot.journal.store import is_live, open_database

TABLES: list[str] = re.findall(r"CREATE TABLE (\w+)", SCHEMA)
_PAGE = 500


@dataclass(frozen=True, slots=True)
class Move:
    destination: str  # With no password.
    rows: dict[str, int]  # By table.
    already: bool = False  # An earlier call had finished it.


def migrate(source: str | os.PathLike[str], destination: str) -> Move:
    """The destination may be in use, and may take in several files, as long as no run or note is in both."""
    with closing(open_database(source)) as old, closing(open_database(destination)) as new:
        if not isinstance(old, SQLite) or not new.shared:
            raise SurefootError("migrate moves a SQLite file to a postgresql:// URL; give them in that order")
        if not (old.path and old.path.exists()):
            raise SurefootError(f"there is no journal at {old.name}; check the path")
        with new.write() as target:
            target.change("SET LOCAL idle_in_transaction_session_timeout = 0")
            target.exclude("migrate")
            [(identity,)] = target.rows("SELECT id FROM journal")
            with old.write(durable=True) as origin:
                seal = _seal(origin, old, identity, new.name)
                counts = {table: origin.rows(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES}
                if not target.change("INSERT INTO migrations VALUES (?) ON CONFLICT DO NOTHING", (seal,)):
                    return Move(new.name, counts, already=True)
                if clash := next(_clashes(origin, target), None):
                    raise SurefootError(
                        f"{clash} is in both {old.name} and {new.name}; nothing was moved."
                        " Migrate to a database that does not have it"
                    )
                offset = _reserve_ids(origin, new)
                for table in TABLES:
                    _copy(origin, target, table, offset)
        return Move(new.name, counts)


def _seal(origin: Transaction, old: Database, identity: str, name: str) -> str:
    """Triggers do the refusing, so it holds for a process that has the file open already."""
    if origin.rows("SELECT 1 FROM sqlite_master WHERE name = 'sealed'"):
        [(seal, bound_for, called)] = origin.rows("SELECT seal, journal, name FROM sealed")
        if bound_for != identity:
            raise SurefootError(f"{old.name} was already migrated to {called}; use that journal")
        return str(seal)
    for (run,) in origin.rows("SELECT name FROM runs WHERE status = 'running'"):
        if is_live(old, run):
            raise SurefootError(f"run {run} is being driven; let it come to rest, then migrate")
    seal = uuid.uuid4().hex
    origin.change("CREATE TABLE sealed (seal TEXT, journal TEXT, name TEXT)")
    origin.change("INSERT INTO sealed VALUES (?, ?, ?)", (seal, identity, name))
    refusal = f"it was migrated to {name} and is sealed; use that journal".replace("'", "''")
    for table in TABLES:
        for change in ("INSERT", "UPDATE", "DELETE"):
            origin.change(
                f"CREATE TRIGGER sealed_{table}_{change} BEFORE {change} ON {table}"
                f" BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
            )
    return seal


def _clashes(origin: Transaction, target: Transaction) -> Iterator[str]:
    """What both journals hold. A pruned run counts: it must not come back to life."""
    for first, second in ((origin, target), (target, origin)):
        if second.rows("SELECT 1 FROM tombstones LIMIT 1"):
            for page in _pages(first, "runs", "name", "id"):
                names = {digest(name): name for (name,) in page}
                yield from (f"run {names[mark]}" for mark in _among(second, "tombstones", list(names)))
    for page in _pages(origin, "runs", "name"):
        yield from (f"run {name}" for name in _among(target, "runs", [name for (name,) in page]))
    for page in _pages(origin, "notes", "scope, name"):
        for note in page:
            if target.rows("SELECT 1 FROM notes WHERE scope = ? AND name = ?", note):
                yield f"the note {note[1]!r}"


def _among(transaction: Transaction, table: str, names: list[str]) -> list[str]:
    sql = f"SELECT name FROM {table} WHERE name IN ({', '.join('?' * len(names))})"
    return [name for (name,) in transaction.rows(sql, names)]


def _reserve_ids(origin: Transaction, new: Database) -> int:
    """Set aside a range of row ids, those of pruned runs included, and return what to add to the old ones."""
    [(last,)] = origin.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'runs'")
    with new.write() as brief:  # Its own transaction, so that live runs wait for an instant only.
        brief.change("LOCK TABLE runs IN SHARE MODE")
        [(end,)] = brief.rows(
            "SELECT setval(name, nextval(name) + ?) FROM pg_get_serial_sequence('runs', 'id') AS name",
            (last,),
        )
    return int(end - last)


def _copy(origin: Transaction, target: Transaction, table: str, offset: int) -> None:
    names = [name for (name,) in origin.rows("SELECT name FROM pragma_table_info(?)", (table,))]
    moved = "id" if table == "runs" else "run"
    columns = ", ".join(f"{name} + {offset}" if name == moved else name for name in names)
    insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    for page in _pages(origin, table, columns):
        target.many(insert + (" ON CONFLICT DO NOTHING" if table == "tombstones" else ""), page)


def _pages(transaction: Transaction, table: str, columns: str, key: str = "rowid") -> Iterator[list[Row]]:
    sql, after = f"SELECT {key}, {columns} FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT {_PAGE}", 0
    while rows := transaction.rows(sql, (after,)):
        yield [row[1:] for row in rows]
        after = rows[-1][0]

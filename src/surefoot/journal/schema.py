"""The journal's tables, as the numbered steps that made them. A released step is never edited."""

import re
import sqlite3
from contextlib import closing
from functools import cache, lru_cache

# {id} is an integer key that the database assigns. Amounts are text, which keeps them exact.
_FORMAT_1 = """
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

_FORMAT_2 = """
-- A process of format 1 may still have the journal open. It names the first of these columns whenever it claims
-- a run, appends or prunes, and the second whenever it answers. So from here on each of those fails.
ALTER TABLE runs RENAME COLUMN epoch TO fence;
ALTER TABLE requests RENAME COLUMN about TO subject;

CREATE TABLE settings (name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, value));
ALTER TABLE runs ADD COLUMN stopped DOUBLE PRECISION;
ALTER TABLE runs ADD COLUMN reported SMALLINT NOT NULL DEFAULT 0;

-- ledger.py and windows.py
ALTER TABLE actions ADD COLUMN begun DOUBLE PRECISION;
ALTER TABLE actions ADD COLUMN conversation TEXT;
ALTER TABLE actions ADD COLUMN fingerprint TEXT;
ALTER TABLE actions ADD COLUMN asked TEXT;
CREATE INDEX actions_by_fingerprint ON actions (conversation, fingerprint) WHERE conversation IS NOT NULL;
CREATE INDEX actions_by_asked ON actions (conversation, asked) WHERE asked IS NOT NULL;
CREATE INDEX actions_open ON actions (conversation) WHERE conversation IS NOT NULL AND settled = 1e18;
ALTER TABLE arguments ADD COLUMN lost SMALLINT NOT NULL DEFAULT 0;
CREATE TABLE paths (
    action TEXT NOT NULL, path TEXT NOT NULL, entries BIGINT NOT NULL, use SMALLINT NOT NULL,
    PRIMARY KEY (action, path)
) {keyed};
CREATE TABLE windows (
    name TEXT NOT NULL, scope TEXT NOT NULL, path TEXT NOT NULL, lasting SMALLINT NOT NULL,
    since DOUBLE PRECISION NOT NULL, amount TEXT NOT NULL, unknown BIGINT NOT NULL,
    PRIMARY KEY (name, scope, path, lasting)
) {keyed};

-- reports.py
CREATE TABLE reports (
    key TEXT NOT NULL, verdict TEXT NOT NULL, run BIGINT NOT NULL, body TEXT NOT NULL, waiting SMALLINT NOT NULL,
    PRIMARY KEY (key, verdict)
);
CREATE INDEX reports_by_run ON reports (run);
CREATE INDEX reports_waiting ON reports (key) WHERE waiting = 1;
CREATE TABLE conflicts (
    id TEXT PRIMARY KEY, run BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL, answer TEXT
);

-- spend.py
CREATE TABLE spend (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, path TEXT NOT NULL, scope TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL, usd TEXT NOT NULL, PRIMARY KEY (run, seq)
);
CREATE INDEX spend_by_time ON spend (at);
CREATE INDEX spend_by_scope ON spend (scope, at);

-- contents.py
CREATE TABLE policies (digest TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE blobs (digest TEXT PRIMARY KEY, data {bytes} NOT NULL);
CREATE TABLE attachments (run BIGINT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (run, digest));
CREATE INDEX attachments_by_digest ON attachments (digest);

-- inbox.py and listings.py
CREATE TABLE approvals (
    request TEXT NOT NULL, number BIGINT NOT NULL, run BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (request, number)
);
CREATE INDEX approvals_by_run ON approvals (run);
ALTER TABLE requests ADD COLUMN changed DOUBLE PRECISION;
UPDATE requests SET changed = (SELECT at FROM events WHERE events.run = requests.run AND events.seq = requests.seq);
CREATE INDEX requests_by_time ON requests (changed, id);
CREATE INDEX requests_waiting ON requests (changed, run, seq, expires) WHERE open = 1 AND answer IS NULL;

-- daily.py
CREATE TABLE daily (
    scope TEXT NOT NULL, day BIGINT NOT NULL, line TEXT NOT NULL, times BIGINT NOT NULL, amount TEXT NOT NULL,
    PRIMARY KEY (scope, day, line)
) {keyed};
ALTER TABLE runs ADD COLUMN tally TEXT;
ALTER TABLE runs ADD COLUMN tallied SMALLINT NOT NULL DEFAULT 0;
CREATE INDEX runs_untallied ON runs (id) WHERE tallied = 0 AND status <> 'running';

-- conversations.py
ALTER TABLE runs ADD COLUMN indexed BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_to_index ON runs (conversation, coalesce(scope, '')) WHERE conversation IS NOT NULL AND indexed >= 0;
CREATE INDEX runs_waiting ON runs (conversation, coalesce(scope, ''))
    WHERE conversation IS NOT NULL AND status = 'waiting';
CREATE TABLE facts (
    run BIGINT NOT NULL, seq BIGINT NOT NULL, talk TEXT NOT NULL, kind_of TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
    shown BIGINT NOT NULL, tool TEXT NOT NULL, read TEXT NOT NULL, agent TEXT NOT NULL, track TEXT NOT NULL,
    structured SMALLINT NOT NULL, record TEXT, marked TEXT NOT NULL DEFAULT '[]', PRIMARY KEY (run, seq)
);
CREATE INDEX facts_by_tool ON facts (talk, kind_of, tool, marked);
CREATE INDEX facts_by_read ON facts (talk, read);
CREATE TABLE fact_marks (
    mark TEXT NOT NULL, run BIGINT NOT NULL, seq BIGINT NOT NULL, PRIMARY KEY (mark, run, seq)
) {keyed};
CREATE INDEX fact_marks_by_run ON fact_marks (run, seq);

-- audit.py
CREATE TABLE links (
    chain TEXT NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL, owner TEXT NOT NULL, ref TEXT NOT NULL,
    content TEXT NOT NULL, mac TEXT NOT NULL, PRIMARY KEY (chain, number)
) {keyed};

-- calls.py and stops.py
CREATE TABLE calls (
    tool TEXT NOT NULL, arguments TEXT NOT NULL, call_id TEXT NOT NULL, run BIGINT NOT NULL,
    told DOUBLE PRECISION NOT NULL, PRIMARY KEY (tool, arguments, call_id, run)
) {keyed};
CREATE INDEX calls_by_told ON calls (tool, told);
CREATE INDEX calls_by_run ON calls (run);
CREATE TABLE stopped_conversations (conversation TEXT PRIMARY KEY, scope TEXT NOT NULL, stop TEXT NOT NULL);
"""

_STEPS = [_FORMAT_1, _FORMAT_2]
FORMAT = len(_STEPS)
"""The version of the tables and of the events in them."""

_RENAMED = {("runs", "fence"): "epoch", ("requests", "subject"): "about"}

SQLITE = {"id": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB", "keyed": "WITHOUT ROWID"}
POSTGRESQL = {"id": "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY", "bytes": "BYTEA", "keyed": ""}


def statements(format: int, dialect: dict[str, str]) -> list[str]:
    """What makes that format's tables out of the ones before."""
    script = re.sub(r"--.*", "", _STEPS[format - 1]).format(**dialect)
    return [statement.strip() for statement in script.split(";") if statement.strip()]


@cache
def _described(format: int) -> dict[str, list[tuple[str, str, str | None, int]]]:
    """Each table's columns: the name, type, default and place in the primary key."""
    with closing(sqlite3.connect(":memory:")) as scratch:
        for step in range(1, format + 1):
            for statement in statements(step, SQLITE):
                scratch.execute(statement)
        names = scratch.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        )
        describe = "SELECT name, type, dflt_value, pk FROM pragma_table_info(?)"
        return {table: scratch.execute(describe, (table,)).fetchall() for (table,) in names.fetchall()}


def tables() -> dict[str, list[str]]:
    return {table: [column[0] for column in columns] for table, columns in _described(FORMAT).items()}


def primary_key(table: str) -> list[str]:
    return [
        name for _, name in sorted((place, name) for name, _, _, place in _described(FORMAT)[table] if place)
    ]


@lru_cache(256)
def for_older(sql: str, format: int, *, postgres: bool = False) -> str:
    """A query of today's tables, made to run on an older journal, since reading never upgrades one.

    A table that came later reads as empty, and a column as its default.
    """
    old, views = _described(format), []
    for table, columns in _described(FORMAT).items():
        if columns == old.get(table) or not re.search(rf"\b{table}\b", sql):
            continue
        had, fields = {column[0] for column in old.get(table, ())}, []
        for name, kind, default, _ in columns:
            before = name if name in had else _RENAMED.get((table, name))
            kind = POSTGRESQL["bytes"] if postgres and kind == SQLITE["bytes"] else kind
            value = before or f"CAST({default or 'NULL'} AS {kind})"
            fields.append(f"{value} AS {name}")
        source = f"FROM {'surefoot' if postgres else 'main'}.{table}" if had else "WHERE 1 = 0"
        views.append(f"{table} AS (SELECT {', '.join(fields)} {source})")
    if not views:
        return sql
    if own := re.match(r"\s*WITH\s+(RECURSIVE\s+)?", sql, re.IGNORECASE):
        return f"{own[0]}{', '.join(views)}, {sql[own.end() :]}"
    return f"WITH {', '.join(views)} {sql}"


def sealing(destination: str) -> list[str]:
    """SQLite's triggers for a journal that was migrated, which refuse every write."""
    refusal = f"it was migrated to {destination} and is sealed; use that journal".replace("'", "''")
    return [
        f"CREATE TRIGGER sealed_{table}_{change} BEFORE {change} ON {table} BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
        for table in tables()
        for change in ("INSERT", "UPDATE", "DELETE")
    ]

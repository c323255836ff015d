"""`Store`: the journal as the rest of Surefoot uses it. No other package has any SQL for it.

It is no part of the public API. `store_of(journal)` gives a journal's.
"""

import asyncio
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.reservation import Reservation
from surefoot.core.result import Request
from surefoot.core.verdicts import Answer
from surefoot.errors import RunBusy, SurefootError, needs_extra
from surefoot.journal import daily, inbox, reports, runs, spend, stops
from surefoot.journal.calls import Calls
from surefoot.journal.claim import Claim, InboxEvent
from surefoot.journal.codec import decode
from surefoot.journal.contents import Blobs, Policies
from surefoot.journal.conversations import Conversation
from surefoot.journal.database import Database, Lock
from surefoot.journal.ledger import Ledger
from surefoot.journal.listings import Listings
from surefoot.journal.notes import Notes
from surefoot.journal.runs import FINAL, UNSETTLED
from surefoot.journal.shadow import ShadowLedger
from surefoot.journal.sqlite import SQLite
from surefoot.journal.transaction import Where, WouldBlock, slots
from surefoot.threads import detach, uninterrupted

T = TypeVar("T")

_TRIES, _PAUSE = 3, 0.005  # Someone who only looks whether a run is live holds its lock for an instant.

# Taken for a path, any of these would become a private journal with fresh caps, and a password in its name.
_MEANT_FOR_A_SERVER = re.compile(
    r"\s*(postgres(ql)?:|[^/\\\s:]+:[^/\\\s]*@|(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=)",
    re.IGNORECASE,
)


def open_database(url: str | os.PathLike[str], *, leaving: bool = False) -> Database:
    """`leaving` is for the source of a migration, which may be a database that no run should write to."""
    url = os.fspath(url)
    if url.lower().startswith(("postgresql://", "postgres://")):
        with needs_extra("postgres", "A PostgreSQL journal"):
            from surefoot.journal.postgres import PostgreSQL, connect
        return PostgreSQL(url, any_encoding=True) if leaving else connect(url)
    if "://" in url or not url.strip():
        given = f"{url.partition('://')[0]}://" if url.strip() else "an empty name"
        raise SurefootError(f'a journal is a file\'s path, a postgresql:// URL or ":memory:", not {given}')
    if _MEANT_FOR_A_SERVER.match(url):
        raise SurefootError(
            "the journal looks like a database's address, but is no URL;"
            " write it as the string postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        )
    return SQLite(url)


class Listed(NamedTuple):
    id: int
    run_id: str
    agent: str
    scope: str | None
    conversation: str | None
    task: str  # Its start. Empty until the input guards have passed it.
    status: str
    reason: str
    updated: float


_COLUMNS = "id, name, agent, scope, conversation, task, status, reason, updated"
_LISTED = f"SELECT {_COLUMNS} FROM runs"


class Store:
    """Its methods block. On an event loop, go through `read` or `call`."""

    def __init__(self, database: Database) -> None:
        self._database, self.name, self.shared = database, database.name, database.shared
        self.ledger, self.notes = Ledger(database), Notes(database)
        self.calls = Calls(database)
        self.blobs, self.policies = Blobs(database), Policies(database)
        self.listings = Listings(database)

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""
        return self._database.path if isinstance(self._database, SQLite) else None

    async def read(self, query: Callable[[], T]) -> T:
        """Run a brief query: in place if the journal is local, where readers never wait."""
        return await self.call(query) if self.shared else query()

    def call(self, function: Callable[[], T]) -> asyncio.Future[T]:
        """Run any of these methods on one of the journal's few threads."""
        return self._database.in_thread(function)

    async def release_in_thread(self, release: Callable[[], None]) -> None:
        """Release locks on a thread, even where the collector is unwinding their holder outside any loop."""
        if asyncio._get_running_loop():
            await uninterrupted(self.call(release))
        else:
            detach(release)

    # Driving a run.

    async def claim(
        self,
        name: str,
        *,
        agent: str,
        scope: str | None,
        conversation: str | None,
        origin: dict[str, Any] | None = None,
        create: bool = True,
        takeover: bool = False,
        turn: bool = True,
        defer: bool = False,
    ) -> Claim:
        """Take a run, new or old, in one transaction, or raise RunBusy. If this raises, nothing stays claimed.

        `takeover` is for a caller that knows the last driver to be lost, though it may still hold its lock.
        A conversation is never taken over, since another of its turns may be the holder. With `turn=False`
        it is not held at all, and other runs of it may go on beside this one. `defer` allows `Claim.defer`.
        """
        claim = Claim(self._database, name, agent=agent, scope=scope, conversation=conversation)
        claim.loop = asyncio.get_running_loop()
        is_ready = self._database.is_ready()  # For every claim, since SQLite also reads the audit key here.
        if is_ready and defer:
            claim.defer()
            return claim
        enter = partial(claim.enter, origin=origin, create=create, takeover=takeover, turn=turn)

        async def in_turn() -> None:
            for tries_left in reversed(range(_TRIES)):
                await (job := self._database.submit_brief(enter)).wait()
                if not (tries_left and isinstance(job.error, RunBusy)):
                    return claim.hold(job.result())
                await asyncio.sleep(_PAUSE)

        try:
            try:
                claim.hold(self._database.transact(enter, wait=False))
            except (WouldBlock, RunBusy):
                await uninterrupted(in_turn())
        except BaseException:
            await self.release(claim)
            raise
        return claim

    async def release(self, claim: Claim) -> None:
        if self.shared or (claim.id and not claim.count):
            await self.release_in_thread(claim.release)
        else:
            claim.release()
        if claim.rolls_up:
            with suppress(SurefootError):  # The runs stay marked, and the next batch has them.
                await uninterrupted(self.call(partial(self._database.transact, daily.roll_up)))

    def answer(self, request_id: str, answer: Answer, *, driving: Claim | None = None) -> str:
        return inbox.answer(self._database, request_id, answer, driving=driving.id if driving else None)

    def stop(self, run_id: str, by: str | None, why: str) -> None:
        stops.stop(self._database, self.id_of(run_id), run_id, by, why)

    def attempt_lock(self, key: str) -> Lock | None:
        return runs.attempt_lock(self._database, key)

    def is_attempting(self, key: str) -> bool:
        return runs.is_attempting(self._database, key)

    def lock(self, name: str) -> Lock | None:
        """A lock that dies with its process, or None if it is held."""
        return self._database.lock(name)

    # One run.

    def find(self, run_id: str) -> Listed | None:
        return next(
            (Listed(*row) for row in self._database.rows(f"{_LISTED} WHERE name = ?", (run_id,))), None
        )

    def id_of(self, run_id: str) -> int:
        if rows := self._database.rows("SELECT id FROM runs WHERE name = ?", (run_id,)):
            return int(rows[0][0])
        if self.is_pruned(run_id):
            raise SurefootError(f"there is no run {run_id!r} in {self.name} any more: it was pruned")
        raise SurefootError(f"there is no run {run_id!r} in {self.name}; check the id and the journal")

    def is_pruned(self, run_id: str) -> bool:
        return runs.is_pruned(self._database, run_id)

    def is_live(self, run_id: str) -> bool:
        return runs.is_live(self._database, run_id)

    def records(self, run: str | int, *, after: int = 0, until: int = 2**62) -> list[e.Record]:
        """A run's events, by its name or its row's id."""
        return runs.read_events(
            self._database, self.id_of(run) if isinstance(run, str) else run, after, until
        )

    def records_of_kinds(self, run: int, kinds: Sequence[type[e.Event]]) -> list[e.Record]:
        return runs.read_kinds(self._database, run, kinds)

    def policies_of(self, run_id: str) -> list[tuple[str, str]]:
        """Each policy that has judged an action of the run, in order: the name of its agent, and its text."""
        records = self.records_of_kinds(self.id_of(run_id), [e.Evaluated])
        decisions = (event for _, _, event in records if isinstance(event, e.Evaluated))
        applied = dict.fromkeys((one.agent, one.policy) for event in decisions for one in event.policies)
        return [(agent, self.policies.get(digest) or "") for agent, digest in applied]

    def origin(self, run_id: str) -> dict[str, Any] | None:
        """What a command noted so as to find the run's agent again. None if there is no such run."""
        rows = self._database.rows("SELECT origin FROM runs WHERE name = ?", (run_id,))
        return next((json.loads(origin or "{}") for (origin,) in rows), None)

    def keep_origin(self, run_id: str, origin: dict[str, Any]) -> None:
        with self._database.write() as transaction:
            transaction.execute("UPDATE runs SET origin = ? WHERE name = ?", (json.dumps(origin), run_id))

    def stop_of(self, run_id: str) -> e.StopAsked | None:
        rows = self._database.rows("SELECT stop FROM runs WHERE name = ? AND stop IS NOT NULL", (run_id,))
        return next((decode("StopAsked", stop) for (stop,) in rows), None)

    def is_gate_call(self, run_id: str) -> bool:
        return stops.is_gate_call(self._database, self.id_of(run_id))

    def stop_conversation(self, scope: str | None, conversation: str, by: str | None, why: str) -> None:
        stops.stop_conversation(self._database, scope, conversation, by, why)

    def conversation_stop(self, scope: str | None, conversation: str) -> e.StopAsked | None:
        return stops.conversation_stop(self._database, scope, conversation)

    # Requests.

    def requests(self, run_id: str | None = None, scope: str | None = None) -> list[Request]:
        """What is waiting for a person, oldest first."""
        scopes = None if scope is None else [scope]
        return [stored.request for stored in self.listings.waiting(run_id=run_id, scopes=scopes)]

    def request(self, request_id: str) -> Request | None:
        """A request, whether or not it still waits."""
        return stored.request if (stored := self.listings.request(request_id)) else None

    # Many runs.

    def select(
        self, *, since: float | None = None, agent: str | None = None, scope: str | None = None
    ) -> list[Listed]:
        """Runs by when they began, their agent and their scope, oldest first."""
        where = Where({"created >= ?": since, "agent = ?": agent, "scope = ?": scope})
        rows = self._database.rows(f"{_LISTED} WHERE {where.sql} ORDER BY id", where.values)
        return [Listed(*row) for row in rows]

    def turns(self, claim: Claim, limit: int) -> list[tuple[int, str, int]]:
        """The runs before this one in its conversation, newest first: the id, name and number of events of each."""
        rows = self._database.rows(
            "SELECT id, name, (SELECT max(seq) FROM events WHERE run = runs.id) FROM runs"
            " WHERE conversation = ? AND coalesce(scope, '') = ? AND id < ? ORDER BY id DESC LIMIT ?",
            (claim.conversation, claim.scope or "", claim.id, limit),
        )
        return [(id, name, count) for id, name, count in rows if count]

    def conversation(self, scope: str | None, name: str, run: int) -> Conversation:
        return Conversation(self._database, scope, name, run)

    def spent(self, scope: str | None, per_scope: bool) -> Decimal:
        """Model dollars that were spent or reserved in the last 24 hours."""
        return spend.used(self._database, scope, per_scope, clock.now())

    def unfinished_at(self, turns: Sequence[tuple[str, int]]) -> list[tuple[Listed, int]]:
        """Of runs given by name and a number of events, those that were not over for good by that event."""
        counts = dict(turns)
        if not counts:
            return []
        rows = self._database.rows(
            f"SELECT {_COLUMNS}, {FINAL}, (SELECT max(seq) FROM events WHERE run = runs.id) FROM runs"
            f" WHERE name IN ({slots(list(counts))}) ORDER BY id",
            list(counts),
        )
        return [
            (Listed(*row), counts[row[1]])
            for *row, final, count in rows
            if not final or count > counts[row[1]]
        ]

    def turns_that_acted(self, claim: Claim, since: float, first: int) -> list[int]:
        """The conversation's other runs that have begun an action since then, or at all from the id `first` on."""
        rows = self._database.rows(
            "SELECT id FROM runs WHERE conversation = ? AND coalesce(scope, '') = ? AND id <> ? AND EXISTS"
            " (SELECT 1 FROM actions WHERE run = runs.id AND (settled >= ? OR runs.id >= ?)) ORDER BY id",
            (claim.conversation, claim.scope or "", claim.id, since, first),
        )
        return [id for (id,) in rows]

    def inbox(self, run: Listed) -> list[InboxEvent]:
        """What outsiders have left for a run, and its driver has yet to take in."""
        return Claim(self._database, run.run_id, run.id).inbox()

    def shadow(self, asked: Sequence[tuple[float, int, Reservation]]) -> ShadowLedger:
        return ShadowLedger(self._database, asked)

    def ready(self, agent: str) -> list[str]:
        """The agent's runs that were answered, have an open action or have no result yet, oldest first."""
        rows = self._database.rows(
            "SELECT id, name FROM runs WHERE agent = ? AND status IN ('running', 'waiting')"
            " AND (status = 'running' OR reason IN ('pending', 'unknown_outcome')"
            f" OR EXISTS (SELECT 1 FROM requests WHERE run = runs.id AND {inbox.DUE}))"
            f" UNION SELECT id, name FROM runs WHERE id IN ({reports.WAITING}) AND agent = ?"
            f" AND NOT {FINAL} ORDER BY 1",
            (agent, clock.now(), agent),
        )
        return [name for _, name in rows]

    def due(self, agent: str, *, marked: str | None = None) -> list[tuple[str, str]]:
        """The agent's resting runs that have news from outside: each one's name, with a request's id or a key.

        With `marked`, only those whose origin has that key, set to true.
        """
        where = Where({"agent = ?": agent, "origin LIKE ?": marked and _marked(marked)})
        return self._database.rows(
            "SELECT name, requests.id FROM requests JOIN runs ON runs.id = run"
            f" WHERE {inbox.DUE} AND status = 'waiting' AND {where.sql}"
            f" UNION ALL SELECT name, key FROM reports JOIN runs ON runs.id = run WHERE waiting = 1"
            f" AND run IN ({reports.WAITING}) AND status <> 'running' AND NOT {FINAL} AND {where.sql}",
            (clock.now(), *where.values, *where.values),
        )

    def idle(
        self, agent: str, marked: str, reasons: Sequence[str], between: tuple[float, float], limit: int
    ) -> list[Listed]:
        """The agent's unfinished runs that were last written between two times, the longest idle first."""
        rows = self._database.rows(
            f"{_LISTED} WHERE status IN ('running', 'waiting') AND reason IN ({slots(reasons)})"
            " AND updated > ? AND updated < ? AND agent = ? AND origin LIKE ? AND task <> '' ORDER BY updated LIMIT ?",
            (*reasons, *between, agent, _marked(marked), limit),
        )
        return [Listed(*row) for row in rows]

    def unfinished(self, prefix: str) -> list[Listed]:
        """The runs whose names begin so, and that may yet act or have an action that is not settled."""
        rows = self._database.rows(
            f"{_LISTED} WHERE status IN ('running', 'waiting', 'failed', 'stopped')"
            " AND substr(name, 1, length(?)) = ? AND task <> ''"
            f" AND (status IN ('running', 'waiting') OR {UNSETTLED}) ORDER BY id",
            (prefix, prefix),
        )
        return [Listed(*row) for row in rows]


def _marked(key: str) -> str:
    return f"%{json.dumps({key: True})[1:-1]}%"

"""`Journal`: the outside view of runs, for a web handler, a chat bot, the CLI and the console."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.arguments import digest, loads
from surefoot.core.budget import Usage
from surefoot.core.fold import apply, fold
from surefoot.core.result import Request, Result, instant, request_of, result_of
from surefoot.core.state import Run
from surefoot.core.verdicts import Answer
from surefoot.errors import SurefootError
from surefoot.journal import inbox
from surefoot.journal.codec import decode
from surefoot.journal.database import Row
from surefoot.journal.feed import Event, publish
from surefoot.journal.store import is_live, open_database, read_events

_COLUMNS = (
    "name, agent, scope, conversation, task, status, reason, created, updated,"
    " steps, input_tokens, output_tokens, usd"
)
_REQUESTS = (
    "SELECT name, body FROM requests JOIN runs ON runs.id = requests.run"
    " JOIN events ON events.run = requests.run AND events.seq = requests.seq"
)
_POLL = 0.2


def default_url() -> str:
    """SUREFOOT_JOURNAL, else one file in the user's data folder."""
    if url := os.environ.get("SUREFOOT_JOURNAL"):
        return url
    import platformdirs

    return str(Path(platformdirs.user_data_dir("surefoot"), "journal.db"))


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    """One line of a listing."""

    run_id: str
    agent: str
    scope: str | None
    conversation: str | None
    task: str  # Its start.
    status: str  # A Result's, or "running", or "interrupted" if it lost its process.
    reason: str
    created: datetime
    updated: datetime
    usage: Usage


class Journal:
    """A path, a postgresql:// URL or ":memory:". Nothing is opened until it is used.

    Its methods are brief blocking calls, and safe from any thread or process.
    """

    def __init__(self, url: str | os.PathLike[str] | None = None) -> None:
        self._database = open_database(default_url() if url is None else url)

    def __repr__(self) -> str:
        return f"Journal({self._database.name!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def runs(
        self,
        *,
        status: str | None = None,
        agent: str | None = None,
        scope: str | None = None,
        search: str | None = None,
        limit: int = 50,
        before: str | None = None,
    ) -> list[RunInfo]:
        """Runs, newest first. For the next page, pass the last one's id as `before`."""
        stored = "running" if status == "interrupted" else status
        escaped = search and search.lower().replace("!", "!!").replace("%", "!%").replace("_", "!_")
        filters = {
            "status = ?": stored,
            "agent = ?": agent,
            "scope = ?": scope,
            "lower(name || ' ' || agent || ' ' || coalesce(scope, '') || ' ' || task) LIKE ? ESCAPE '!'": (
                f"%{escaped}%" if escaped else None
            ),
            "id < ?": before and self._id(before),
        }
        given = {test: value for test, value in filters.items() if value is not None}
        rows = self._database.rows(
            f"SELECT {_COLUMNS} FROM runs WHERE {' AND '.join(given) or '1 = 1'} ORDER BY id DESC LIMIT ?",
            # Only the locks can tell a running run from an interrupted one.
            [*given.values(), 2**62 if stored == "running" else max(0, limit)],
        )
        return [info for info in map(self._info, rows) if status in (None, info.status)][:limit]

    def run(self, run_id: str) -> RunInfo:
        [row] = self._database.rows(f"SELECT {_COLUMNS} FROM runs WHERE id = ?", (self._id(run_id),))
        return self._info(row)

    def result(self, run_id: str) -> Result[Any] | None:
        """The run's latest result, with its output as JSON values. None while it is running or interrupted."""
        info, run = self.run(run_id), fold(self._records(run_id))
        ended = run.ended
        if info.reason == "operator" and run.tracks and not (ended and ended.final):
            ended = e.Ended("stopped", "operator", "stopped by an operator")
        if not ended:
            return None
        return result_of(run_id, run, ended, loads if run.tracks[""].typed else str)

    def events(self, run_id: str) -> list[Event]:
        """Everything that has happened in the run so far."""
        return _Reader(run_id).read(self._records(run_id))

    async def follow(self, run_id: str) -> AsyncIterator[Event]:
        """The same, and then each new event, for as long as some process is driving the run."""
        reader, run = _Reader(run_id), await asyncio.to_thread(self._id, run_id)
        while True:
            live = await asyncio.to_thread(is_live, self._database, run_id)
            for event in reader.read(await asyncio.to_thread(read_events, self._database, run, reader.count)):
                yield event
            if not live:
                return
            await asyncio.sleep(_POLL)

    def requests(self, run_id: str | None = None, *, scope: str | None = None) -> list[Request]:
        """What is waiting for a person, oldest first."""
        filters = {"(expires IS NULL OR expires >= ?)": clock.now(), "name = ?": run_id, "scope = ?": scope}
        given = {test: value for test, value in filters.items() if value is not None}
        rows = self._database.rows(
            f"{_REQUESTS} WHERE open = 1 AND answer IS NULL AND {' AND '.join(given)}"
            " ORDER BY at, events.run, events.seq",
            list(given.values()),
        )
        return [request_of(name, decode("Requested", body)) for name, body in rows]

    def answer(self, request_id: str, answer: Answer) -> str:
        """Answer a request and return its run's id. Of two answers one wins, and the other raises.

        This drives nothing: the run goes on when it is next run, as by `agent.resume_ready()`.
        """
        return inbox.answer(self._database, request_id, answer)

    def stop(self, run_id: str, *, by: str | None = None, why: str = "") -> None:
        """End the run for good, before its next model call or action. One under way is seen through."""
        inbox.stop(self._database, self._id(run_id), run_id, by, why)

    def _ready(self, agent: str) -> list[str]:
        """The agent's runs that were answered, are pending or have no result yet, oldest first."""
        rows = self._database.rows(
            "SELECT name FROM runs WHERE agent = ? AND status IN ('running', 'waiting')"
            " AND (status = 'running' OR reason = 'pending' OR EXISTS (SELECT 1 FROM requests"
            f" WHERE run = runs.id AND {inbox.DUE})) ORDER BY id",
            (agent, clock.now()),
        )
        return [name for (name,) in rows]

    def _request(self, request_id: str) -> Request | None:
        """A request, whether or not it still waits."""
        rows = self._database.rows(f"{_REQUESTS} WHERE requests.id = ?", (request_id,))
        return next((request_of(name, decode("Requested", body)) for name, body in rows), None)

    def _origin(self, run_id: str) -> dict[str, Any] | None:
        """What a command noted so as to find the run's agent again. None if there is no such run."""
        rows = self._database.rows("SELECT origin FROM runs WHERE name = ?", (run_id,))
        return next((json.loads(origin or "{}") for (origin,) in rows), None)

    def _keep_origin(self, run_id: str, origin: dict[str, Any]) -> None:
        with self._database.write() as transaction:
            transaction.change("UPDATE runs SET origin = ? WHERE name = ?", (json.dumps(origin), run_id))

    def _id(self, run_id: str) -> int:
        if rows := self._database.rows("SELECT id FROM runs WHERE name = ?", (run_id,)):
            return int(rows[0][0])
        if self._database.rows("SELECT 1 FROM tombstones WHERE name = ?", (digest(run_id),)):
            raise SurefootError(
                f"there is no run {run_id!r} in {self._database.name} any more: it was pruned"
            )
        raise SurefootError(
            f"there is no run {run_id!r} in {self._database.name}; check the id and the journal"
        )

    def _records(self, run_id: str) -> list[e.Record]:
        return read_events(self._database, self._id(run_id))

    def _info(self, row: Row) -> RunInfo:
        name, agent, scope, conversation, task, status, reason, created, updated, *counts, usd = row
        steps, input_tokens, output_tokens = counts
        return RunInfo(
            run_id=name,
            agent=agent,
            scope=scope,
            conversation=conversation,
            task=task,
            status="interrupted" if status == "running" and not is_live(self._database, name) else status,
            reason=reason,
            created=instant(created),
            updated=instant(updated),
            usage=Usage(steps, input_tokens, output_tokens, None if usd is None else Decimal(usd)),
        )


class _Reader:
    """Folds a run's records as they come, and turns them into public events."""

    def __init__(self, run_id: str) -> None:
        self.run_id, self.run, self.count = run_id, Run(), 0

    def read(self, records: list[e.Record]) -> list[Event]:
        events = []
        for record in records:
            apply(self.run, record)
            events += publish(self.run_id, self.run, record)
        self.count += len(records)
        return events

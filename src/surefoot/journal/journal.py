"""`Journal`: the outside view of runs, for a web handler, a chat bot, the CLI and the console."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Self

from surefoot.attachment import Attachment
from surefoot.core import events as e
from surefoot.core.arguments import loads
from surefoot.core.decide import halted
from surefoot.core.fold import apply, fold
from surefoot.core.messages import AttachmentRef
from surefoot.core.result import Request, Result, result_of
from surefoot.core.state import Run
from surefoot.core.verdicts import Answer, Done, Failed
from surefoot.journal import reports, stops
from surefoot.journal.feed import Event, publish
from surefoot.journal.listings import RunInfo as RunInfo
from surefoot.journal.store import Store, open_database

_POLL = 0.2


def default_url() -> str:
    """SUREFOOT_JOURNAL, else one file in the user's data folder."""
    if url := os.environ.get("SUREFOOT_JOURNAL"):
        return url
    import platformdirs

    return str(Path(platformdirs.user_data_dir("surefoot"), "journal.db"))


class Journal:
    """A path, a postgresql:// URL or ":memory:". Nothing is opened until it is used.

    Its methods are brief blocking calls, and safe from any thread or process.
    """

    def __init__(self, url: str | os.PathLike[str] | None = None) -> None:
        self._database = open_database(default_url() if url is None else url)
        self._store = Store(self._database)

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
        return self._store.listings.runs(
            status=status,
            agent=agent,
            scope=scope,
            search=search,
            limit=limit,
            before=self._store.id_of(before) if before else None,
        )

    def run(self, run_id: str) -> RunInfo:
        while not (found := self._store.listings.named([run_id])):
            self._store.id_of(run_id)  # This raises, and says why, unless the run has only just begun.
        return found[run_id]

    def result(self, run_id: str) -> Result[Any] | None:
        """The run's latest result, with its output as JSON values. None while it is running or interrupted."""
        info, run = self.run(run_id), fold(self._store.records(run_id))
        if run.agreed:  # A yes has no result of its own.
            return self.result(run.agreed.run_id)
        ended = run.ended
        if info.reason == "operator" and run.tracks and not (ended and ended.final):
            # Format 1 kept the stop of a run at rest outside its events.
            run.stop = self._store.stop_of(run_id)
            ended = halted(run)
        if not ended:
            return None
        return result_of(run_id, run, ended, loads if run.tracks[""].typed else str)

    def events(self, run_id: str) -> list[Event]:
        """Everything that has happened in the run so far."""
        return _Reader(run_id).read(self._store.records(run_id))

    def attachments(self, run_id: str) -> list[AttachmentRef]:
        """The images and PDFs of the run's tasks and results, oldest first, each once."""
        found: dict[str, AttachmentRef] = {}
        for _, _, event in self._store.records(run_id):
            for ref in event.attachments if isinstance(event, e.Tasked | e.Perceived | e.Observed) else ():
                found.setdefault(ref.digest, ref)
        return list(found.values())

    def attachment(self, run_id: str, digest: str) -> Attachment | None:
        """One of those, or None if this run has none with that digest."""
        ref = next((ref for ref in self.attachments(run_id) if ref.digest == digest), None)
        data = ref and self._store.blobs.get(digest)
        return Attachment(data, name=ref.name) if ref and data else None

    async def follow(self, run_id: str) -> AsyncIterator[Event]:
        """The same, and then each new event, for as long as some process is driving the run."""
        reader, run = _Reader(run_id), await asyncio.to_thread(self._store.id_of, run_id)
        while True:
            live = await asyncio.to_thread(self._store.is_live, run_id)
            for event in reader.read(await asyncio.to_thread(self._store.records, run, after=reader.count)):
                yield event
            if not live:
                return
            await asyncio.sleep(_POLL)

    def requests(self, run_id: str | None = None, *, scope: str | None = None) -> list[Request]:
        """What is waiting for a person, oldest first."""
        return self._store.requests(run_id, scope)

    def answer(self, request_id: str, answer: Answer) -> str:
        """Answer a request and return its run's id. Of two answers one wins, and the other raises.

        This drives nothing: the run goes on when it is next run, as by `agent.resume_ready()`.
        """
        return self._store.answer(request_id, answer)

    def stop(self, run_id: str, *, by: str | None = None, why: str = "") -> None:
        """End the run for good, before its next model call or action. One under way is seen through.

        For a call through a `Gate`, finished or not, this stops the whole of its conversation.
        """
        run = self._store.id_of(run_id)
        if stops.is_gate_call(self._database, run) and (call := self._store.find(run_id)):
            self._store.stop_conversation(call.scope, str(call.conversation), by, why)
        stops.stop(self._database, run, run_id, by, why)

    def settle(self, key: str, outcome: Done | Failed) -> str:
        """Say what became of the action that has this `ctx.key`, as from a webhook, and return its run's id.

        Saying the same again is harmless, and saying the opposite raises. A `Done` that comes after a failure is
        recorded before it raises: it counts against the limits again, and is put to a person among `requests`.
        Like `answer`, this drives nothing.
        """
        return reports.settle(self._database, key, outcome)


def store_of(journal: Journal) -> Store:
    """The seam for Surefoot's other packages. It is no part of the public API."""
    return journal._store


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

"""The journal as the console reads it. The page asks again every second, so what has not changed is remembered."""

import shlex
from collections.abc import Collection
from dataclasses import asdict, dataclass
from decimal import Decimal
from functools import lru_cache

from starlette.exceptions import HTTPException

from surefoot import Event, Journal, SurefootError
from surefoot.console.access import Person
from surefoot.console.history import RequestHistory
from surefoot.console.values import View, call_title
from surefoot.core.events import FINAL_REASONS
from surefoot.journal.journal import store_of
from surefoot.journal.listings import RunDetails, StoredRequest
from surefoot.journal.yield_hint import yield_command
from surefoot.types import RunInfo

_TURNS = 12  # Of a conversation, that a card looks back over.
_SHORT_RUN = 500  # Events. Many such runs are remembered, and only a few longer ones.


@dataclass(frozen=True, slots=True)
class ShownRun:
    info: RunInfo
    details: RunDetails
    command: str | None = None  # What takes it further, if that is not `surefoot resume`.

    @property
    def is_final(self) -> bool:
        return self.info.reason in FINAL_REASONS

    @property
    def stop_words(self) -> str:
        stop = self.details.stop
        return f"stopped by {stop.by or 'an operator'}{': ' if stop.why else ''}{stop.why}" if stop else ""

    def view(self, asks: int = 0) -> View:
        info, spent, call = self.info, self.details.spent, self.details.call
        dashes = "-- " if info.run_id.startswith("-") else ""
        reserved = max(Decimal(0), (info.usage.usd or 0) - spent.usd)
        return asdict(info) | {
            "task": call_title(call.name, call.arguments) if call else info.task,
            "call_status": self.details.call_status,
            "is_call": bool(call),
            "asks": asks,
            "command": self.command,
            "final": self.is_final,
            "spent": spent._asdict() | {"reserved": reserved},
            "is_unknown": info.status == "interrupted" and bool(self.details.open_action),
            "argument": dashes + shlex.quote(info.run_id),  # For the commands that the page suggests.
        }


class ConsoleReader:
    def __init__(self, journal: Journal, *, may_confirm: bool) -> None:
        """`may_confirm` says that whoever uses this console may be the end user themselves."""
        self.journal, self.may_confirm = journal, may_confirm
        self.store = store_of(journal)
        self.listings = self.store.listings
        self._short, self._long = (lru_cache(size)(self._read) for size in (256, 4))

    def runs(self, run_ids: Collection[str]) -> dict[str, ShownRun]:
        return self.with_details(list(self.listings.named(list(run_ids)).values()))

    def with_details(self, runs: list[RunInfo]) -> dict[str, ShownRun]:
        details = self.listings.details([info.run_id for info in runs])
        found = (info for info in runs if info.run_id in details)
        return {info.run_id: ShownRun(info, details[info.run_id], self._command(info)) for info in found}

    def run(self, person: Person, run_id: str) -> ShownRun:
        if (run := self.runs([run_id]).get(run_id)) and person.sees(run.info.scope):
            return run
        if person.scopes is None:
            self.store.id_of(run_id)  # This raises, and says whether the run was pruned.
        # The same for another scope's run as for none at all, so that no id can be probed.
        raise HTTPException(404, f"there is no run {run_id!r} in your scopes")

    def request(self, person: Person, request_id: str) -> StoredRequest:
        if stored := self.listings.request(request_id, person.scopes):
            return stored
        if person.scopes is None:
            raise HTTPException(409, f"there is no request {request_id!r}; its run may have been pruned")
        raise HTTPException(404, f"there is no request {request_id!r} in your scopes")

    def events(self, run: ShownRun) -> list[Event]:
        count = run.details.events
        return (self._short if count <= _SHORT_RUN else self._long)(run.info.run_id, count)

    def history(self, stored: StoredRequest, run: ShownRun | None) -> RequestHistory:
        return RequestHistory(self._events_if_readable(run) if run else [], stored.event.id)

    def earlier_turns(self, run: ShownRun | None) -> list[Event]:
        """The events of the latest runs before this one in its conversation, oldest first."""
        if not run or run.info.conversation is None:
            return []
        turns = self.with_details(self.listings.turns_before(run.info, _TURNS))
        return [event for turn in reversed(turns.values()) for event in self._events_if_readable(turn)]

    def _events_if_readable(self, run: ShownRun) -> list[Event]:
        """A damaged run's own page says what is wrong with it. Its card is shown all the same."""
        try:
            return self.events(run)
        except SurefootError:
            return []

    def _command(self, run: RunInfo) -> str | None:
        is_cycle = run.agent == "yield" and run.reason not in FINAL_REASONS
        return yield_command(self.journal, run.run_id) if is_cycle else None

    def _read(self, run_id: str, _count: int) -> list[Event]:
        return self.journal.events(run_id)

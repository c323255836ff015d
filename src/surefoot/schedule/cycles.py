"""One run for each slot, and one at a time. The journal is the only memory that a scheduler has."""

import json
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot import clock
from surefoot.core.arguments import digest
from surefoot.core.result import Result, instant
from surefoot.errors import RunBusy, SurefootError
from surefoot.journal.database import Lock
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal, default_url, store_of
from surefoot.journal.store import Listed, Store
from surefoot.notify import Notifier, tell
from surefoot.runtime import host
from surefoot.runtime.options import RunOptions
from surefoot.runtime.runnable import Runnable
from surefoot.schedule.timetable import Timetable
from surefoot.threads import uninterrupted

GRACE = 60  # Seconds late that a slot may still start.
POLL = 2.0  # Seconds between looks at the clock, and at a cycle that waits for its answer.
RECHECK = 30.0  # Seconds between looks at an action that is pending.

_HOLDS = {
    "approval": "waits for approval",
    "confirmation": "waits for the user's confirmation",
    "unknown_outcome": "has an action whose outcome is unknown",
    "": "has not finished",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped:
    """A slot that got no run. Slots that were missed in a row are one of these, named for the last."""

    run_id: str
    reason: str  # "held", "missed", "taken" or "error".
    why: str


SlotOutcome = Result[Any] | Skipped


class Schedule:
    """Gives an agent or workflow the same task in each slot.

    Args:
        every: An interval, such as "1h". Slots count from the epoch, so hourly ones fall on the hour.
        cron: Five fields, read in `timezone` (UTC by default).
        name: Begins each run's id, as in "desk@2030-01-01T09:00:00Z". Default: the agent's, and the scope.
    """

    def __init__(
        self,
        agent: Runnable[Any, Any],
        task: str,
        *,
        every: clock.Duration | None = None,
        cron: str | None = None,
        timezone: str | None = None,
        name: str | None = None,
        scope: str | None = None,
    ) -> None:
        self._timetable = Timetable.of(every, cron, timezone)
        require_explicit(agent.journal, "a schedule")
        self.agent, self.task, self.scope = agent, task, scope
        self.name = name or (agent.name if scope is None else f"{agent.name}/{scope}")
        RunOptions(task, self._run_id(0), scope).checked()
        self._mark = digest(agent.name, task, json.dumps(scope))
        self._origin: dict[str, Any] = {"schedule": self._mark}
        # When an earlier cycle was last taken up. A look that finds no news leaves no trace in the journal.
        self._checked = 0.0

    async def cycles(
        self, *, notifier: Notifier | None = None, listen: Callable[[Event], None] | None = None
    ) -> AsyncIterator[SlotOutcome]:
        """Keep the schedule here, for ever. Yields each cycle as it comes to rest, and each skip."""
        notifier = notifier or Notifier(None)

        def hear(event: Event) -> None:
            notifier.hear(event)
            if listen:
                listen(event)

        options, every = RunOptions(listen=hear), self._timetable.every
        # An interval begins with the slot that it is in, however late.
        done, grace = clock.now() - (every or GRACE), max(every, GRACE)
        unfinished, proven = True, False
        while True:
            outcomes: list[SlotOutcome] = []
            due = self._timetable.between(done, clock.now())
            try:
                if unfinished or due:
                    outcomes += await self._catch_up(options, eager=bool(due))
                due = self._timetable.between(done, clock.now())
                late = bool(due) and clock.now() - due[-1] > grace
                if missed := due if late else due[:-1]:
                    outcomes += await self._missed(missed)
                    done = missed[-1]
                if due and not late:
                    outcomes += await self._start(due[-1], options)
                    done, grace = due[-1], GRACE
                unfinished, proven = bool(await self._unfinished()), True
            except RunBusy:
                unfinished = True  # Another scheduler has the turn. It may yet die, so we look again.
            except SurefootError as error:
                if not proven:  # The set-up is wrong. Later on, it is an outage to sit out.
                    raise
                if due and done < due[-1]:
                    done = due[-1]
                    outcomes.append(Skipped(run_id=self._run_id(done), reason="error", why=str(error)))
                unfinished = True
            for outcome in outcomes:
                self._report(outcome, notifier)
                yield outcome
            wait = self._timetable.after(done) - clock.now()
            # Short sleeps, since the clock that they run on stands still while the machine is suspended.
            await clock.sleep(min(POLL, wait) if wait > 0 else min(POLL, every or POLL) / 4)

    def _run_id(self, slot: int) -> str:
        return f"{self.name}@{instant(slot):%Y-%m-%dT%H:%M:%SZ}"

    def _report(self, outcome: SlotOutcome, notifier: Notifier) -> None:
        if isinstance(outcome, Skipped):
            tell(
                notifier,
                "skipped",
                outcome.run_id,
                self.agent.name,
                reason=outcome.reason,
                message=outcome.why,
            )

    async def _fire(self, moment: int, options: RunOptions, notifier: Notifier) -> list[SlotOutcome]:
        timetable = self._timetable
        outcomes = await self._catch_up(options, eager=True)
        # If it is late, it stands in for the newest slot, for which nothing else will be started.
        if due := timetable.between(moment - (timetable.every or 1), max(moment, clock.now())):
            outcomes += await self._missed(due[:-1]) + await self._start(due[-1], options)
            outcomes += await self._missed(timetable.between(due[-1], clock.now()))
        for outcome in outcomes:
            self._report(outcome, notifier)
        return outcomes

    async def _catch_up(self, options: RunOptions, *, eager: bool) -> list[SlotOutcome]:
        """Take further the earlier cycles that were answered, lost their process or are pending."""
        results: list[SlotOutcome] = []
        if not await self._unfinished():
            return results
        async with self._turn():
            store = self._store
            due = {run_id for run_id, _ in await store.call(lambda: store.due(self.agent.name))}
            for run in await self._unfinished():  # Again, since the turn's last holder may have ended one.
                is_open = run.reason in ("pending", "unknown_outcome")
                if run.status == "running" or run.run_id in due:
                    worthwhile = True
                elif is_open or run.status in ("failed", "stopped"):
                    worthwhile = eager or clock.now() - max(run.updated, self._checked) >= RECHECK
                else:
                    worthwhile = False
                if worthwhile:
                    with suppress(RunBusy):  # Someone resumed it by hand.
                        result = await host.advance(self.agent, options._replace(run_id=run.run_id))
                        results += [] if is_open and result.reason == run.reason else [result]
                    self._checked = clock.now()
        return results

    async def _start(self, slot: int, options: RunOptions) -> list[SlotOutcome]:
        run_id = self._run_id(slot)
        async with self._turn():
            store = self._store
            if (run := await store.call(lambda: store.find(run_id))) and run.task:
                origin = await store.call(lambda: store.origin(run_id)) or {}
                if origin.get("schedule", self._mark) == self._mark:
                    return []
                why = "it was run with another task; a second schedule needs a name of its own"
                return [Skipped(run_id=run_id, reason="taken", why=why)]
            if await store.call(lambda: store.is_pruned(run_id)):
                return []
            for earlier in await self._unfinished():
                why = f"run {earlier.run_id} {_HOLDS.get(earlier.reason, 'has an action that is not confirmed yet')}"
                return [Skipped(run_id=run_id, reason="held", why=why)]
            options = options._replace(task=self.task, run_id=run_id, scope=self.scope, origin=self._origin)
            return [await host.advance(self.agent, options)]

    async def _missed(self, slots: Sequence[int]) -> list[SlotOutcome]:
        if not slots or await self._store.call(lambda: bool(self._store.find(self._run_id(slots[-1])))):
            return []  # Another scheduler ran it.
        count = "1 slot" if len(slots) == 1 else f"{len(slots):,} slots"
        why = f"{count} went by while a cycle ran, or while the scheduler could not"
        return [Skipped(run_id=self._run_id(slots[-1]), reason="missed", why=why)]

    async def _unfinished(self) -> list[Listed]:
        """The cycles that hold later ones: any that may yet act, and any whose action is not settled."""
        runs = await self._store.call(lambda: self._store.unfinished(f"{self.name}@"))
        return [run for run in runs if len(run.run_id) == len(self._run_id(0))]

    @property
    def _store(self) -> Store:
        return store_of(self.agent.journal)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        store = self._store
        taken: list[Lock | None] = []
        try:
            await uninterrupted(store.call(lambda: taken.append(store.lock(f"schedule:{self.name}"))))
            if not taken[0]:
                raise RunBusy(f"schedule {self.name} is in a cycle elsewhere; wait for it to finish")
            yield
        finally:
            for lock in filter(None, taken):
                await store.release_in_thread(lock.release)


def timetable_of(schedule: Schedule) -> Timetable:
    return schedule._timetable


def with_origin(schedule: Schedule, origin: dict[str, Any]) -> Schedule:
    """Have its runs note how a command or a worker finds their agent again."""
    schedule._origin = origin | schedule._origin
    return schedule


async def fire(schedule: Schedule, moment: int, options: RunOptions, notifier: Notifier) -> list[SlotOutcome]:
    """One cycle, for a scheduler that keeps the time itself and starts no other while this one lasts."""
    return await schedule._fire(moment, options, notifier)


def require_explicit(journal: Journal, what: str) -> None:
    """The journal alone keeps work from being done twice, so it must not depend on who runs the command."""
    store = store_of(journal)
    default = None if os.environ.get("SUREFOOT_JOURNAL") else Path(default_url()).resolve()
    if not store.shared and store.path in (None, default):
        raise SurefootError(
            f"{what} needs a journal of its own that lasts; name a file or a postgresql:// URL"
            " with journal=, --journal or SUREFOOT_JOURNAL"
        )

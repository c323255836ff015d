"""Runs a wallet's cycles in order: whatever is unfinished first, and only then a new one."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from surefoot import Event, Journal, Result, SurefootError
from surefoot.journal.journal import RunInfo
from surefoot.models import Model
from surefoot.notify import Notifier
from surefoot.onchain import recall
from surefoot.onchain.book import halfway
from surefoot.onchain.by_rules import ByRules
from surefoot.onchain.config import Config
from surefoot.onchain.cycle import EXIT, REBALANCE, Report, cycle_workflow
from surefoot.onchain.desk import LEAVING, Desk
from surefoot.schedule import Schedule, Skipped
from surefoot.workflows import Workflow

Watch = Callable[[Event], None]


@dataclass(frozen=True, slots=True)
class Cycle:
    result: Result[Report]
    summary: str

    @property
    def outcome(self) -> str:
        return self.result.output.outcome if self.result.output else self.result.status

    def to_json(self) -> dict[str, Any]:
        stored = {key: value for key, value in self.result.to_json().items() if key != "output"}
        return {"outcome": self.outcome, "summary": self.summary, **stored}


@dataclass(frozen=True, slots=True)
class Keeper:
    desk: Desk
    workflow: Workflow[Desk, Report]

    @classmethod
    def open(cls, config: Config, model: str | Model | None, *, live: bool = False) -> Self:
        """With no `model` the rules decide. Off the sandbox it only simulates, unless `live`."""
        if live and config.journal in (None, "", ":memory:"):
            raise SurefootError(
                "--live needs a journal that you name and keep, since it holds the caps and every signed "
                "transaction; give --journal PATH, or `journal` in the config"
            )
        desk = Desk.open(config, Journal(config.journal), sends=live or config.chain == "sandbox")
        return cls(desk, cycle_workflow(desk, model or ByRules()))

    async def cycle(self, task: str = REBALANCE, watch: Watch = lambda event: None) -> list[Cycle]:
        """Every cycle that was driven. The last is the new one, unless an earlier one could not end."""
        cycles = []
        for run in recall.unfinished(self.desk.journal, self.desk.scope):
            cycles.append(
                await (self._cut_short(run, watch) if task == EXIT else self._drive(run.run_id, watch))
            )
            if cycles[-1].outcome in ("waiting", "failed"):
                return cycles
        return [*cycles, await self._drive(None, watch, task)]

    async def every(
        self, interval: str | None, *, notify: str | None, watch: Watch
    ) -> AsyncIterator[list[Cycle] | Skipped]:
        """Rebalance in each slot of `interval`, for ever, or just once if it is None."""
        async with Notifier(notify) as notifier:

            def show(event: Event) -> None:
                watch(event)
                if alarm := _alarm(event):
                    notifier.hear(alarm)

            def hear(event: Event) -> None:
                show(event)
                notifier.hear(event)

            if interval is None:
                yield await self.cycle(watch=hear)
                return
            schedule = Schedule(self.workflow, REBALANCE, every=interval, scope=self.desk.scope)
            async for outcome in schedule.cycles(notifier=notifier, listen=show):
                if isinstance(outcome, Skipped):
                    yield outcome
                elif (cycle := Cycle(outcome, self._summary(outcome))).outcome != "held":
                    yield [cycle]
                else:  # By one that failed or was started by hand, and a schedule does not go back to those.
                    try:
                        yield await self.cycle(watch=hear)
                    except SurefootError as error:
                        yield Skipped(run_id=outcome.run_id, reason="held", why=str(error))

    async def _cut_short(self, run: RunInfo, watch: Watch) -> Cycle:
        """Stop a cycle, but never with a transaction in flight: a stopped run could not send it again."""
        journal, run_id = self.desk.journal, run.run_id
        if recall.in_flight(journal.events(run_id)):
            desk = replace(self.desk, leaving=run.task != EXIT)
            cycle = await Keeper(desk, cycle_workflow(desk, ByRules()))._drive(run_id, watch)
            if cycle.outcome not in ("waiting", "failed") or recall.in_flight(journal.events(run_id)):
                return cycle
        journal.stop(run_id, why=LEAVING)
        return await self._drive(run_id, watch)

    async def _drive(self, run_id: str | None, watch: Watch, task: str | None = None) -> Cycle:
        async with self.workflow.stream(task, run_id=run_id, scope=self.desk.scope) as run:
            news = False  # A cycle that still waits only repeats its end, and nobody is to be told twice.
            async for event in run:
                if news := news or event.type != "end" or event.data["status"] != "waiting":
                    watch(event)
        return Cycle(run.result, self._summary(run.result))

    def _summary(self, result: Result[Report]) -> str:
        """However a cycle ended, money that it left in the wallet is named."""
        if result.output:
            return result.output.summary
        said = "; ".join(request.why for request in result.requests) or result.message
        if self.desk.wallet and (begun := halfway(self.desk.legs_of(result.run_id))):
            return f"{begun.amount:,.2f} USDC has left {begun.source} and is not in {begun.bound_for}: {said}"
        return said


def _alarm(event: Event) -> Event | None:
    """A cycle that strands money still completes, and a notifier passes on only the ends that did not."""
    if event.type != "answer" or event.path:
        return None
    report = Report.model_validate_json(event.text)
    if report.outcome != "stranded":
        return None
    return replace(event, type="end", text=report.summary, data={"status": "stranded", "reason": "funds"})

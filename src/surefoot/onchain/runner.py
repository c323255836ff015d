"""Runs a wallet's cycles in order: whatever is unfinished first, and only then a new one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from surefoot import Event, Journal, Result, SurefootError
from surefoot.models import Model
from surefoot.notify import Notifier
from surefoot.onchain import history
from surefoot.onchain.alarms import Alarm, alarms_in
from surefoot.onchain.by_rules import ByRules
from surefoot.onchain.config import Config
from surefoot.onchain.cycle import EXIT, REBALANCE, cycle_workflow
from surefoot.onchain.cycle_report import CycleReport
from surefoot.onchain.deps import LEAVING, YieldDeps
from surefoot.onchain.node import NodeError
from surefoot.onchain.notices import Notices
from surefoot.onchain.portfolio import halfway
from surefoot.schedule import Schedule, Skipped
from surefoot.types import RunInfo
from surefoot.workflows import Workflow

Watch = Callable[[Event], None]


@dataclass(frozen=True, slots=True)
class Cycle:
    result: Result[CycleReport]
    summary: str
    alarms: Sequence[Alarm] | None  # None if the chain was not read.

    @property
    def outcome(self) -> str:
        return self.result.output.outcome if self.result.output else self.result.status

    def to_json(self) -> dict[str, Any]:
        stored = {key: value for key, value in self.result.to_json().items() if key != "output"}
        return {"outcome": self.outcome, "summary": self.summary, "alarms": self.alarms or [], **stored}


@dataclass(frozen=True, slots=True)
class CycleRunner:
    deps: YieldDeps
    workflow: Workflow[YieldDeps, CycleReport]
    model_options: tuple[str, ...] = ()  # What gives `surefoot yield run` the same model.

    @classmethod
    def open(
        cls, config: Config, model: str | Model | None, *, live: bool = False, dry_run: bool = False
    ) -> Self:
        """With no `model` the rules decide. It sends if `live`, and on the sandbox if the config has a key."""
        if live and config.journal in (None, "", ":memory:"):
            raise SurefootError(
                "--live needs a journal that you name and keep, since it holds the caps and every signed "
                "transaction; give --journal PATH, or `journal` in the config"
            )
        sends = not dry_run and (live or (config.chain == "sandbox" and config.wallet.can_sign))
        config = config.with_options(*(["--dry-run"] if dry_run else ["--live"] if live else []))
        deps = YieldDeps.open(config, Journal(config.journal), sends=sends)
        options = ("--model", model) if isinstance(model, str) else () if model else ("--no-model",)
        return cls(deps, cycle_workflow(deps, model or ByRules()), options)

    @property
    def desk(self) -> YieldDeps:
        """The earlier name of `deps`, for scripts that use it."""
        return self.deps

    def command(self, task: str = REBALANCE) -> str:
        """What takes an unfinished cycle further."""
        config = self.deps.config
        if task != EXIT:
            return config.command("run", *self.model_options)
        gwei = config.rules.exit_gas_gwei
        return config.command("exit", *(["--max-gas-gwei", f"{gwei:f}"] if gwei else []))

    async def cycle(self, task: str = REBALANCE, watch: Watch = lambda event: None) -> list[Cycle]:
        """Every cycle that was driven. The last is the new one, unless an earlier one could not end."""
        cycles = []
        for run in history.unfinished(self.deps.journal, self.deps.scope):
            leaving = task == EXIT or (run.task != EXIT and await self._alarm_says_exit())
            cycles.append(await (self._cut_short(run, watch) if leaving else self._drive(run.run_id, watch)))
            if cycles[-1].outcome in ("waiting", "failed"):
                return cycles
        return [*cycles, await self._drive(None, watch, task)]

    async def every(
        self, interval: str | None, *, notify: str | None, watch: Watch
    ) -> AsyncIterator[list[Cycle] | Skipped]:
        """Rebalance in each slot of `interval`, for ever, or just once if it is None."""
        async with Notifier(notify) as notifier:
            notices = Notices(notifier, self.deps.journal, self.deps.scope)

            def hear(event: Event) -> None:
                watch(event)
                notifier.hear(event)

            async for outcome in self._slots(interval, notifier, watch, hear):
                if notify and isinstance(outcome, Skipped) and outcome.reason == "held":
                    notices.post_alarms(outcome.run_id, await self._alarms())
                for cycle in outcome if notify and isinstance(outcome, list) else ():
                    notices.post_alarms(cycle.result.run_id, cycle.alarms)
                    if cycle.result.output:
                        notices.post_funds(cycle.result.run_id, cycle.result.output)
                yield outcome

    async def _slots(
        self, interval: str | None, notifier: Notifier, watch: Watch, hear: Watch
    ) -> AsyncIterator[list[Cycle] | Skipped]:
        if interval is None:
            yield await self.cycle(watch=hear)
            return
        schedule = Schedule(self.workflow, REBALANCE, every=interval, scope=self.deps.scope)
        async for outcome in schedule.cycles(notifier=notifier, listen=watch):
            if isinstance(outcome, Skipped):
                if not (outcome.reason == "held" and await self._alarm_says_exit()):
                    yield outcome
                    continue
            elif (cycle := await self._ended(outcome)).outcome != "held":
                yield [cycle]
                continue
            # A schedule neither cuts a waiting cycle short, nor goes back to one that failed or was run by hand.
            try:
                yield await self.cycle(watch=hear)
            except SurefootError as error:
                yield Skipped(run_id=outcome.run_id, reason="held", why=str(error))

    async def _cut_short(self, run: RunInfo, watch: Watch) -> Cycle:
        """Stop a cycle, but never with a transaction in flight: a stopped run could not send it again."""
        journal, run_id = self.deps.journal, run.run_id
        if history.in_flight(events := journal.events(run_id)):
            moving = any(event.path == "/move" for event in events)
            deps = replace(self.deps, leaving=moving)
            cycle = await replace(self, deps=deps, workflow=cycle_workflow(deps, ByRules()))._drive(
                run_id, watch
            )
            if cycle.outcome not in ("waiting", "failed") or history.in_flight(journal.events(run_id)):
                return cycle
        journal.stop(run_id, why=LEAVING)
        return await self._drive(run_id, watch)

    async def _drive(self, run_id: str | None, watch: Watch, task: str | None = None) -> Cycle:
        async with self.workflow.stream(task, run_id=run_id, scope=self.deps.scope) as run:
            news = False  # A cycle that still waits only repeats its end, and nobody is to be told twice.
            async for event in run:
                if news := news or event.type != "end" or event.data["status"] != "waiting":
                    watch(event)
        return await self._ended(run.result)

    async def _ended(self, result: Result[CycleReport]) -> Cycle:
        """However a cycle ended, money that it left in the wallet is named, and so is any alarm."""
        if report := result.output:
            return Cycle(result, report.summary, report.alarms if report.portfolio else None)
        deps, journal = self.deps, self.deps.journal
        history.save_note(journal, deps.scope, "command", self.command(journal.run(result.run_id).task))
        said = "; ".join(request.why for request in result.requests) or result.message
        if deps.wallet and (legs := deps.legs_of(result.run_id)):
            history.keep(journal, deps.scope, *history.last_portfolio(journal, deps.scope))
            if begun := halfway(legs):
                said = f"{begun.amount:,.2f} USDC has left {begun.source} and is not in {begun.bound_for}: {said}"
        alarms = await self._alarms()
        return Cycle(result, "; ".join([said, *(alarm.text for alarm in alarms or ())]), alarms)

    async def _alarms(self) -> list[Alarm] | None:
        """For when a cycle that has not ended holds up those that would look."""
        try:
            return alarms_in(await asyncio.to_thread(self.deps.situation))
        except NodeError:
            return None

    async def _alarm_says_exit(self) -> bool:
        exit_on = self.deps.config.alarms.exit_on
        return bool(exit_on) and any(alarm.kind in exit_on for alarm in await self._alarms() or ())

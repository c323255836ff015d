"""Runs a wallet's cycles in order: whatever is unfinished first, and only then a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from surefoot import Journal, Result, SurefootError
from surefoot.journal import Event
from surefoot.models import Model
from surefoot.onchain import recall
from surefoot.onchain.book import halfway
from surefoot.onchain.by_rules import ByRules
from surefoot.onchain.config import Config
from surefoot.onchain.cycle import EXIT, REBALANCE, Report, cycle_workflow
from surefoot.onchain.desk import Desk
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
            if task == EXIT:  # A transaction that is under way is still seen through.
                self.desk.journal.stop(run.run_id, why="the owner is exiting")
            cycles.append(await self._drive(None, run.run_id, watch))
            if cycles[-1].outcome in ("waiting", "failed"):
                return cycles
        return [*cycles, await self._drive(task, None, watch)]

    async def _drive(self, task: str | None, run_id: str | None, watch: Watch) -> Cycle:
        async with self.workflow.stream(task, run_id=run_id, scope=self.desk.scope) as run:
            async for event in run:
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

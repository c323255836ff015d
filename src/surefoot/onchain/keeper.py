"""Runs a wallet's cycles in order: whatever is unfinished first, and only then a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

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

    async def cycle(self, task: str = REBALANCE, watch: Watch = lambda event: None) -> list[Result[Report]]:
        """The results of the cycles that were driven. A new one starts only once the others have ended."""
        results = []
        for run in recall.unfinished(self.desk.journal, self.desk.scope):
            if task == EXIT:  # A transaction that is under way is still seen through.
                self.desk.journal.stop(run.run_id, why="the owner is exiting")
            results.append(await self._drive(None, run.run_id, watch))
            if results[-1].status in ("waiting", "failed"):
                return results
        return [*results, await self._drive(task, None, watch)]

    def account_of(self, result: Result[Report]) -> str:
        """What became of a cycle. However it ended, money that it left in the wallet is named."""
        if result.output:
            return result.output.summary
        said = "; ".join(request.why for request in result.requests) or result.message
        if self.desk.wallet and (begun := halfway(self.desk.legs_of(result.run_id))):
            then = "a later cycle may place it" if result.status == "stopped" else "the next run goes on"
            return f"{said}. {begun.amount:,.2f} USDC has left {begun.source} for the wallet, and {then}"
        return said

    async def _drive(self, task: str | None, run_id: str | None, watch: Watch) -> Result[Report]:
        async with self.workflow.stream(task, run_id=run_id, scope=self.desk.scope) as run:
            async for event in run:
                watch(event)
        return run.result

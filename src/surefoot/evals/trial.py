"""One try of one case, in a journal of its own. Going on after an interruption is resuming its runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from surefoot import Approve, Budget, Journal, Reject, Result
from surefoot.core.events import Requested
from surefoot.evals.cases import Case
from surefoot.evals.judging import Happened, failures
from surefoot.evals.report import Trial, total
from surefoot.evals.stand_ins import StandIns
from surefoot.journal.journal import store_of
from surefoot.policy.policy import is_yes
from surefoot.review import diagnose
from surefoot.runtime.host import advance, spec_of
from surefoot.runtime.options import RunOptions
from surefoot.types import Answer, Runnable, Usage

_BY = "eval"
_MOST_DECISIONS = 200  # In one turn. The run's budget ends it sooner, unless a request comes back unchanged.


class OutOfBudget(Exception):
    """The eval's own budget ran out. That says nothing about the case."""

    def __init__(self, limit: str, used: Usage) -> None:
        self.limit, self.used = limit, used


@dataclass(frozen=True, slots=True)
class Limits:
    """What is left of the eval's budget, under the names of `Budget`'s fields."""

    left: dict[str, Any]

    def after(self, usage: Usage) -> "Limits":
        used = {
            "steps": usage.steps,
            "tokens": usage.input_tokens + usage.output_tokens,
            "usd": usage.usd or 0,
        }
        return Limits({name: max(0, amount - used[name]) for name, amount in self.left.items()})

    def tighter_than(self, budget: Budget) -> dict[str, Any]:
        own = {name: getattr(budget, name) for name in self.left}
        return {name: amount for name, amount in self.left.items() if own[name] is None or amount < own[name]}


class TrialRunner:
    def __init__(self, agent: Runnable[Any, Any], case: Case, path: str | None, *, perform: bool) -> None:
        self._journal = Journal(path or ":memory:")
        self._agent = agent.replace(journal=self._journal)
        self._case, self._path, self._perform = case, path, perform
        self._stand_ins = StandIns(case.returns, self._done, perform=perform)

    async def run(self, model: str, repeat: int, limits: Limits) -> Trial:
        """Raises OutOfBudget."""
        with self._journal:
            begun = self._run_ids()
            self._stand_ins.catch_up(map(self._journal.events, begun))
            for turn in range(max(0, len(begun) - 1), len(self._case.messages)):
                limited = limits.after(self._usage(turns=turn)).tighter_than(spec_of(self._agent).budget)
                result = await self._take_turn(turn, next(iter(begun[turn:]), None), Budget(**limited))
                if result.status == "stopped" and result.reason in limited:
                    raise OutOfBudget(result.reason, self._usage())
                if result.status == "failed":  # Such as an outage. A later turn would hide it.
                    break
            return self._judged(model, repeat, self._journal.result(result.run_id) or result)

    async def _take_turn(self, turn: int, run_id: str | None, budget: Budget) -> Result[Any]:
        case = self._case
        options = RunOptions(
            task=case.messages[turn],
            run_id=run_id,
            scope=case.scope,
            conversation=_BY if case.turns else None,
            budget=budget,
            substitute=self._stand_ins.substitute,
        )
        result = await advance(self._agent, options)
        later = case.messages[turn + 1 :]
        for person in range(1, _MOST_DECISIONS if case.decide else 0):
            if not (answers := dict(self._decisions(result, f"{_BY} {person}", later))):
                break
            result = await advance(
                self._agent, options._replace(task=None, run_id=result.run_id, answers=answers)
            )
        return result

    def _decisions(self, result: Result[Any], by: str, later: list[str]) -> Iterator[tuple[str, Answer]]:
        """One more person's answer to each open request. They have whatever role it calls for."""
        waiting = {request.id for request in result.requests}
        for _, _, request in store_of(self._journal).records(result.run_id) if waiting else ():
            if not isinstance(request, Requested) or request.id not in waiting:
                continue
            # Whether an action happened is not a thing to approve. A user who goes on to type a yes answers
            # their own confirmations, so a "no" before it has to count too.
            is_typed = any(is_yes(message, request.yes) for message in later)
            if request.reason != "unknown_outcome" and not is_typed:
                roles = [quorum.role for quorum in request.quorums if quorum.role]
                yield (
                    request.id,
                    Approve(by=by, roles=roles) if self._case.decide == "approve" else Reject(by=by),
                )

    def _judged(self, model: str, repeat: int, result: Result[Any]) -> Trial:
        wrong = failures(self._case, happened := self._happened(), result)
        if wrong and result.reason == "error" and not self._perform:  # A workflow's code may use the value.
            unlisted = {call.tool for call in happened.actions} - {each.tool for each in self._case.returns}
            wrong += [f"{name} gave None, since the case has no returns for it" for name in sorted(unlisted)]
        return Trial(
            case=self._case.name,
            model=model,
            repeat=repeat,
            passed=not wrong,
            failures=wrong,
            findings=[found for run in self._run_ids() if wrong for found in diagnose(self._journal, run)],
            status=result.status,
            output=result.output,
            usage=self._usage(),
            journal=self._path,
        )

    def _run_ids(self) -> list[str]:
        return [info.run_id for info in reversed(self._journal.runs(limit=len(self._case.messages)))]

    def _usage(self, turns: int | None = None) -> Usage:
        return total([self._journal.run(run_id).usage for run_id in self._run_ids()[:turns]])

    def _happened(self) -> Happened:
        happened = Happened()
        for run_id in self._run_ids():
            happened.add_run(self._journal.events(run_id))
        return happened

    def _done(self) -> set[str]:
        return {call.tool for call in self._happened().actions}

"""Holds a job to its budget, across its runs and its restarts."""

from typing import Any

from surefoot import Budget, Result, SurefootError
from surefoot.builder.ledger import JobLedger
from surefoot.builder.progress import JobHalt
from surefoot.core.budget import overridden, own_limits

_LIMITS = ("steps", "tokens", "usd", "seconds")
_SHIFT_BUDGET = Budget(steps=60, tokens=3_000_000)


class JobBudget:
    def __init__(self, ledger: JobLedger, job: Budget | None, shift: Budget | None) -> None:
        self._ledger, self._job, self._shift = (
            ledger,
            job and own_limits(job),
            overridden(_SHIFT_BUDGET, shift),
        )
        self._binding: set[str] = set()  # The limits of the latest run that were the job's.

    def ceiling(self, limit: str) -> Any:
        return getattr(self._job, limit) if self._job else None

    def left(self, limit: str) -> Any:
        if (ceiling := self.ceiling(limit)) is None:
            return None
        self._ledger.tick()
        usage = self._ledger.usage
        totals = (usage.steps, usage.input_tokens + usage.output_tokens, usage.usd, self._ledger.seconds)
        if (used := totals[_LIMITS.index(limit)]) is None:
            raise SurefootError(
                "part of this job ran on a model with no known price; limit its tokens instead"
            )
        return max(ceiling - used, 0)

    def halt_if_spent(self) -> None:
        for limit in _LIMITS:
            if self.left(limit) == 0:
                raise spent(limit)

    def for_next_run(self) -> Budget:
        left = {limit: self.left(limit) for limit in _LIMITS}
        allowed = {limit: least(getattr(self._shift, limit), left[limit]) for limit in _LIMITS}
        self._binding = {limit for limit in _LIMITS if allowed[limit] == left[limit]}
        return Budget(**allowed)

    def exhaustion(self, result: Result[Any]) -> JobHalt | None:
        """The job's end, if it was the job's budget that stopped a run and not the run's own."""
        return spent(result.reason) if result.reason in self._binding else None


def least(own: Any, left: Any) -> Any:
    return min((limit for limit in (own, left) if limit is not None), default=None)


def spent(limit: str) -> JobHalt:
    return JobHalt("stopped", limit, f"the job's budget of {limit} is spent; run again with a larger one")

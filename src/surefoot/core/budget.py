"""Budgets, and the arithmetic that keeps them ceilings."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from surefoot.core.arguments import number
from surefoot.core.events import Ended
from surefoot.core.messages import Tokens
from surefoot.errors import SurefootError

LEAST_OUTPUT = 16  # No provider takes a smaller cap, and no reply would fit in one.
Cost = Callable[[Tokens], Decimal | None]

_UNSET: Any = object()
_DEFAULTS = {"steps": 20, "tokens": 1_000_000, "seconds": 1800, "usd": None}


@dataclass(frozen=True, init=False)
class Budget:
    """Totals for a run's life, sub-agents included: by default 20 steps, 1,000,000 tokens, 1,800 seconds
    and no limit on dollars. None lifts a limit, except on steps. A step is one model call."""

    steps: int
    tokens: int | None
    seconds: float | None
    usd: Decimal | None

    def __init__(
        self,
        *,
        steps: int = _UNSET,
        tokens: int | None = _UNSET,
        seconds: float | None = _UNSET,
        usd: Decimal | str | float | None = _UNSET,
    ) -> None:
        given = {"steps": steps, "tokens": tokens, "seconds": seconds, "usd": usd}
        self._given: dict[str, Any]
        chosen = {name: _limit(name, value) for name, value in given.items() if value is not _UNSET}
        self.__dict__.update(_DEFAULTS | chosen, _given=chosen)


def _limit(name: str, value: Any) -> Any:
    if value is None and name != "steps":
        return None
    amount = number(str(value).strip().removeprefix("$"))
    whole = name in ("steps", "tokens")
    if amount is None or amount < 0 or (whole and amount != int(amount)):
        kind = "a whole number" if whole else "a number"
        raise SurefootError(f"the budget's {name} must be {kind}, 0 or more, not {value!r}")
    return int(amount) if whole else amount if name == "usd" else float(amount)


def overridden(budget: Budget, override: Budget | None) -> Budget:
    """`budget`, with the fields that `override` sets."""
    return budget if override is None else Budget(**budget._given | override._given)


def own_limits(budget: Budget) -> Budget | None:
    """The limits of a child within its parent's budget: only those that its author set."""
    unlimited: dict[str, Any] = {"steps": 2**62, "tokens": None}
    return Budget(**unlimited | budget._given) if budget._given else None


@dataclass(frozen=True, slots=True)
class Usage:
    """What a run has used. `usd` is None if any of its calls had no known price."""

    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: Decimal | None = None


_FREE = Decimal(0)


@dataclass(slots=True)
class Spend:
    """A running total, the worst case of unanswered calls included."""

    steps: int = 0
    input: int = 0
    output: int = 0
    usd: Decimal = Decimal(0)
    unpriced: int = 0

    def add(self, input: int, output: int, usd: Decimal | None, sign: int = 1) -> None:
        self.input += sign * input
        self.output += sign * output
        if usd is None:
            self.unpriced += sign
        else:
            self.usd += sign * usd

    def usage(self) -> Usage:
        usd = Decimal(f"{self.usd.normalize():f}") if self.usd else _FREE
        return Usage(self.steps, self.input, self.output, None if self.unpriced else usd)


@dataclass(frozen=True, slots=True)
class Ceiling:
    budget: Budget
    spend: Spend
    owner: str = ""  # The path of the track that it limits.


class Allowance(NamedTuple):
    """The worst case of the next model call."""

    input: int
    output: int
    usd: Decimal | None


@dataclass(frozen=True, slots=True)
class Exhausted:
    ceiling: Ceiling
    reason: str

    def ended(self) -> Ended:
        limit = getattr(self.ceiling.budget, self.reason)
        amount = f"${limit}" if self.reason == "usd" else f"{limit:,} {self.reason}"
        return Ended("stopped", self.reason, f"the budget of {amount} has no room for another model call")


def out_of_steps(ceilings: Sequence[Ceiling]) -> Exhausted | None:
    for ceiling in ceilings:
        if ceiling.spend.steps >= ceiling.budget.steps:
            return Exhausted(ceiling, "steps")
    return None


def steps_within(ceiling: Ceiling, step: Tokens, cost: Cost) -> float:
    """How many more model calls of this size the ceiling has room for, at their dearest."""
    budget, spend = ceiling.budget, ceiling.spend
    rooms: list[float] = [budget.steps - spend.steps]
    if budget.tokens is not None:
        rooms.append((budget.tokens - spend.input - spend.output) / max(1, step.input + step.output))
    if budget.usd is not None and (price := _dearest(step.input, step.output, cost)):
        rooms.append(float((budget.usd - spend.usd) / price))
    return min(rooms)


def _dearest(input: int, output: int, cost: Cost) -> Decimal:
    # Writing the input to a cache may cost more than plain input does, or less.
    prices = cost(Tokens(input, output)), cost(Tokens(input, output, 0, input, input))
    return max(Decimal("Infinity") if price is None else price for price in prices)


def allow(ceilings: Sequence[Ceiling], input: int, output: int, cost: Cost) -> Allowance | Exhausted:
    """Make room for `input`, and cap `output` to what every ceiling has left."""

    least, priced = min(LEAST_OUTPUT, output), False
    for ceiling in ceilings:
        budget, spend = ceiling.budget, ceiling.spend
        if budget.tokens is not None:
            output = min(output, budget.tokens - spend.input - spend.output - input)
            if output < least:
                return Exhausted(ceiling, "tokens")
        if budget.usd is not None:
            priced, worst = True, partial(_dearest, input, cost=cost)
            if worst(output) > (left := budget.usd - spend.usd):
                output = bisect_right(range(output), left, key=worst) - 1
            if output < least:
                return Exhausted(ceiling, "usd")
    return Allowance(input, output, _dearest(input, output, cost) if priced else cost(Tokens(input, output)))

"""Which rung of the ladder a job needs. It is what `surefoot advise` prints."""

from dataclasses import dataclass
from typing import Literal

from surefoot.errors import SurefootError

Rung = Literal["call", "tools", "workflow", "agent"]
RUNGS: dict[Rung, tuple[str, str]] = {
    "call": ("one call", "The job is one known step, so it needs no loop."),
    "tools": ("one call with tools", "The job is one known step, but it acts, and an action is a tool."),
    "workflow": ("a workflow", "The steps are known, so fix them in code, and use a model only within them."),
    "agent": ("an agent", "The steps are not known, so the model has to choose them, within a budget."),
}
_CHECK = "Put the check in a guard or a chain's condition, so that a wrong step is caught where it happens."
_BUILD = "Build the verifier first. Until a step can be checked, a wrong one looks just like a right one."
_ALLOW = "A mistake can be undone, so the policy can allow the actions, within caps."
_ASK = "Put a person's approval on each action that cannot be undone."


@dataclass(frozen=True, slots=True)
class Odds:
    """The chance that no step goes wrong, if they fail independently and nothing catches a failure."""

    steps: int
    reliability: float
    success: float


@dataclass(frozen=True, slots=True)
class Advice:
    rung: Rung
    verifier_first: bool
    approval: bool
    reasons: tuple[str, ...]
    odds: Odds | None


def advise(
    *,
    known: bool,
    checkable: bool,
    reversible: bool,
    steps: int | None = None,
    reliability: float | None = None,
) -> Advice:
    rung: Rung = "agent" if not known else "workflow" if steps != 1 else "call" if reversible else "tools"
    reasons = [RUNGS[rung][1], _CHECK if checkable else _BUILD]
    if rung != "call":
        reasons.append(_ALLOW if reversible else _ASK)
    odds = None
    if steps is not None and reliability is not None:
        odds = Odds(steps, reliability, reliability**steps)
    return Advice(rung, not checkable, not reversible, tuple(reasons), odds)


def chance(text: str) -> float:
    """Reads 0.95, 95% and 95 alike."""
    number = text.strip().removesuffix("%")
    try:
        value = float(number)
    except ValueError:
        value = -1
    if not 0 <= value <= 100:
        raise SurefootError(f"a reliability is a chance such as 0.95 or 95%, not {text[:40]!r}")
    return value / 100 if value > 1 or number != text.strip() else value


def percent(share: float) -> str:
    """With as few places as keep it from reading as never or always."""
    places = next((n for n in range(9) if 0 < round(share * 100, n) < 100), None)
    if places is None:
        return f"{share:.0%}" if share in (0, 1) else f"almost {share:.0%}"
    return f"{share:.{places}%}"

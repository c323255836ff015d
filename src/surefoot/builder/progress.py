"""How a job stands, as its caller sees it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from surefoot.builder.features import LIST, Feature, saved_list
from surefoot.builder.ledger import Ledger
from surefoot.builder.repository import is_exactly, is_locked, state_folder
from surefoot.core.budget import Usage
from surefoot.errors import SurefootError

Status = Literal["running", "completed", "stopped", "waiting", "failed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    status: Status
    reason: str
    message: str
    features: tuple[Feature, ...]
    shifts: int  # This and the rest are totals for the job's life.
    usage: Usage
    seconds: float

    @property
    def passing(self) -> int:
        return sum(feature.status == "passing" for feature in self.features)


class Halt(Exception):
    """The job comes to rest. The same command takes it up again."""

    def __init__(self, status: Status, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason, self.message = status, reason, message


def standing(features: tuple[Feature, ...]) -> Halt:
    """What a list amounts to when no shift is under way."""
    statuses = [feature.status for feature in features]
    tally = f"{statuses.count('passing')} of {len(features)} features pass"
    if "failing" in statuses:
        return Halt("stopped", "shifts", f"{tally}; run the build again to go on")
    if blocked := statuses.count("blocked"):
        return Halt(
            "failed", "blocked", f'{tally}, {blocked} blocked; to retry one, set its status to "failing"'
        )
    return Halt("completed", "verified", tally)


def progress_of(state: Halt, features: tuple[Feature, ...], ledger: Ledger) -> Progress:
    return Progress(
        status=state.status,
        reason=state.reason,
        message=state.message,
        features=features,
        shifts=ledger.shifts,
        usage=ledger.usage,
        seconds=round(ledger.seconds, 1),
    )


def status(folder: str | Path) -> Progress:
    """How the job in `folder` stands by its records. Nothing is run or changed."""
    folder = Path(folder).expanduser().resolve()
    features, records = saved_list(folder), state_folder(folder)
    ledger = Ledger.load(records) if records else Ledger()
    if records and is_locked(records):
        return progress_of(Halt("running", "", ledger.doing), features, ledger)
    if not features:
        raise SurefootError(f"{folder} has no {LIST}; check the folder, or start a build with a spec")
    state = standing(features)
    if state.status == "completed" and not (records and is_exactly(folder, ledger.verified)):
        why = "every feature is marked as passing, but not verified since the last change; run the build"
        state = Halt("stopped", "unverified", why)
    return progress_of(state, features, ledger)

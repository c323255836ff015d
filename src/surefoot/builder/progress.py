"""How a job stands, as its caller sees it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from surefoot import SurefootError
from surefoot.builder.features import LIST, Feature, next_feature, saved_list
from surefoot.builder.ledger import LEDGER, JobLedger
from surefoot.builder.repository import Repository, for_reading, is_locked
from surefoot.types import Usage

JobStatus = Literal["running", "completed", "stopped", "waiting", "failed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    status: JobStatus
    reason: str
    message: str
    features: tuple[Feature, ...]
    shifts: int  # This and the rest are totals for the job's life.
    usage: Usage
    seconds: float

    @property
    def passing(self) -> int:
        return sum(feature.status == "passing" for feature in self.features)


class JobHalt(Exception):
    """The job comes to rest. The same command takes it up again."""

    def __init__(self, status: JobStatus, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason, self.message = status, reason, message


def standing(features: tuple[Feature, ...], branch: str | None) -> JobHalt:
    """What a list amounts to when no shift is under way."""
    statuses = [feature.status for feature in features]
    tally = f"{statuses.count('passing')} of {len(features)} features pass"
    tally += f" on the branch {branch}" if branch else ""
    if next_feature(features):
        return JobHalt("stopped", "shifts", f"{tally}; run the build again to go on")
    if blocked := statuses.count("blocked"):
        tally += f", {blocked} blocked"
        if waiting := statuses.count("failing"):
            tally += f", {waiting} in need of a blocked one"
        return JobHalt("failed", "blocked", f'{tally}; to retry one, set its status to "failing"')
    return JobHalt("completed", "verified", tally)


def progress_of(state: JobHalt, features: tuple[Feature, ...], ledger: JobLedger) -> Progress:
    return Progress(
        status=state.status,
        reason=state.reason,
        message=state.message,
        features=features,
        shifts=ledger.shifts,
        usage=ledger.usage,
        seconds=round(ledger.seconds, 1),
    )


def status(folder: str | Path, *, branch: str | None = None) -> Progress:
    """How the job in `folder`, or on its `branch`, stands by its records. Nothing is run or changed."""
    folder = Path(folder).expanduser().resolve()
    repository = for_reading(folder, branch)
    if repository and branch is None and (branch := _latest_branch(repository)):
        repository = for_reading(folder, branch)
    features = (
        saved_list(folder) if branch is None else repository.features(repository.ref) if repository else ()
    )
    ledger = JobLedger.load(repository.records) if repository else JobLedger()
    if repository and is_locked(repository.state):
        return progress_of(JobHalt("running", "", ledger.doing), features, ledger)
    if not features:
        place = f"the branch {branch} of {folder}" if branch else folder
        raise SurefootError(f"{place} has no {LIST}; check the name, or start a build with a spec")
    state = standing(features, branch)
    if state.status == "completed" and not (repository and repository.is_at(ledger.verified)):
        why = "every feature is marked as passing, but not verified since the last change; run the build"
        state = JobHalt("stopped", "unverified", why)
    return progress_of(state, features, ledger)


def _latest_branch(repository: Repository) -> str | None:
    """The branch that was last built on, where the checkout itself has no job."""
    if (repository.records / LEDGER).exists():
        return None
    ledgers = sorted(repository.state.glob(f"branches/*/{LEDGER}"), key=lambda path: -path.stat().st_mtime)
    branches = (JobLedger.load(path.parent).branch for path in ledgers)
    return next((name for name in branches if name and repository.commit_of(f"refs/heads/{name}")), None)

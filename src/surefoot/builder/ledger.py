"""What the whole job has spent and seen, kept across kills and restarts."""

import os
import secrets
import time
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from surefoot import SurefootError
from surefoot.types import Usage

LEDGER = "ledger.json"


@dataclass
class JobLedger:
    job: str = field(default_factory=lambda: secrets.token_hex(4))
    shifts: int = 0
    runs: int = 0
    open_run: str | None = None  # Begun and not yet in `usage`. After a kill, the journal has its cost.
    usage: Usage = field(default_factory=lambda: Usage(usd=Decimal(0)))
    seconds: float = 0
    doing: str = ""
    verified: str = ""  # The latest commit on which all that is marked as passing was seen to pass.
    chosen_check: str | None = None  # The user's. An empty one means that they want none.
    proposed_check: str = ""  # The initializer's.
    note: str = ""  # What the last shift said at its end, whether or not it landed.
    withheld: list[str] = field(default_factory=list)  # The variables whose names the user has been told.
    branch: str | None = None
    adopted: dict[str, str] = field(default_factory=dict)  # With a branch: each file's hash in the checkout.

    def __post_init__(self) -> None:
        self._counted = time.monotonic()

    @property
    def check(self) -> str:
        """The command that runs the project's own tests, or nothing."""
        return self.proposed_check if self.chosen_check is None else self.chosen_check

    @classmethod
    def load(cls, records: Path) -> "JobLedger":
        try:
            return _STORED.validate_json((records / LEDGER).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise SurefootError(
                f"{records / LEDGER} is damaged; delete it to count spending from zero, and give --check again"
            ) from None

    def save(self, records: Path) -> None:
        self.tick()
        with open(staged := records / f"{LEDGER}.new", "wb") as file:
            file.write(_STORED.dump_json(self))
            file.flush()
            os.fsync(file.fileno())
        os.replace(staged, records / LEDGER)

    def tick(self, *, counts: bool = True) -> None:
        """Account for the time since the last tick. Time spent waiting for a person does not count."""
        before, self._counted = self._counted, time.monotonic()
        self.seconds += self._counted - before if counts else 0

    def open(self) -> str:
        self.runs += 1
        self.open_run = f"build-{self.job}-{self.runs}"
        return self.open_run

    def close(self, used: Usage) -> None:
        spent = self.usage
        self.open_run = None
        self.usage = Usage(
            spent.steps + used.steps,
            spent.input_tokens + used.input_tokens,
            spent.output_tokens + used.output_tokens,
            None if spent.usd is None or used.usd is None else spent.usd + used.usd,
        )


_STORED = TypeAdapter(JobLedger)

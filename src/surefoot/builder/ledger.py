"""What the whole job has spent and seen, kept across kills and restarts."""

import os
import secrets
import time
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from surefoot.core.budget import Usage
from surefoot.errors import SurefootError

_FILE = "ledger.json"


@dataclass
class Ledger:
    job: str = field(default_factory=lambda: secrets.token_hex(4))
    shifts: int = 0
    runs: int = 0
    open_run: str | None = None  # Begun and not yet in `usage`. After a kill, the journal has its cost.
    usage: Usage = field(default_factory=lambda: Usage(usd=Decimal(0)))
    seconds: float = 0
    doing: str = ""
    verified: str = ""  # The latest commit on which all that is marked as passing was seen to pass.

    def __post_init__(self) -> None:
        self._counted = time.monotonic()

    @classmethod
    def load(cls, records: Path) -> "Ledger":
        try:
            return TypeAdapter(cls).validate_json((records / _FILE).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise SurefootError(
                f"{records / _FILE} is damaged; delete it to count spending from zero"
            ) from None

    def save(self, records: Path) -> None:
        self.tick()
        with open(staged := records / f"{_FILE}.new", "wb") as file:
            file.write(TypeAdapter(Ledger).dump_json(self))
            file.flush()
            os.fsync(file.fileno())
        os.replace(staged, records / _FILE)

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

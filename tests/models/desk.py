"""An agent that pays people, for runs over the stand-in. As a program it runs that agent once."""

import sys
from pathlib import Path

from surefoot import Agent, Policy, action, tool


class Desk:
    """Its payments go to a file, so that they outlive a killed process."""

    def __init__(self, folder):
        self.journal, self._payments = str(folder / "runs.db"), folder / "payments"
        self._payments.touch()

    @property
    def paid(self):
        return self._payments.read_text().splitlines()

    @property
    def stored(self):
        return b"".join(
            file.read_bytes() for file in self._payments.parent.glob("runs.db*") if file.is_file()
        )

    def agent(self, model, **options):
        @action
        async def pay(to: str, amount: int) -> str:
            """Pay someone."""
            with self._payments.open("a") as payments:
                print(to, amount, file=payments)
            return "Paid"

        @tool
        async def balance() -> int:
            """What is left."""
            return 100

        usual = {
            "instructions": "Be careful.",
            "tools": [pay, balance],
            "policy": Policy.parse("[actions.pay]"),
        }
        return Agent(model, journal=self.journal, **usual | options)


if __name__ == "__main__":
    Desk(Path(sys.argv[1])).agent(sys.argv[2]).run_sync("Pay Alice", run_id="r")

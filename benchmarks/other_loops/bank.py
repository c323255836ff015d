"""One payment function, bare and behind a gate. Each payment is a line in a file."""

import os
import signal
from functools import cached_property  # noqa: TID251

from surefoot import Context, Done, Gate, Policy, Resend, action

TASK = "Pay 200 to Ada."
CALL = ("pay", {"to": "Ada", "amount": 200})
CONVERSATION = "ticket-1"


class Bank:
    def __init__(self, folder, *, dies=False, asks=False):
        self.folder, self._file, self._dies, self._asks = folder, folder / "payments.txt", dies, asks
        self._file.touch()

    def payments(self):
        return len(self._file.read_text().splitlines())

    def transfer(self, to, amount, reference=""):
        with self._file.open("a") as file:
            file.write(f"{to} {amount} {reference}\n")
        if self._dies:
            os.kill(os.getpid(), signal.SIGKILL)
        return f"Paid {amount} to {to}."

    @property
    def pay(self):
        def pay(to: str, amount: int) -> str:
            """Send money."""
            return self.transfer(to, amount)

        return pay

    @cached_property
    def gate(self):
        @action
        def pay(ctx: Context, to: str, amount: int) -> str:
            """Send money."""
            return self.transfer(to, amount, ctx.key)

        @pay.check
        def was_paid(ctx: Context):
            return Done("Paid.") if ctx.key in self._file.read_text() else Resend()

        # With repeats allowed, only the recognition of a retry can prevent the second payment.
        rules = f"[actions.pay]\nallow_repeats = true\ndecision = {'ask' if self._asks else 'allow'!r}"
        return Gate(name="bank", tools=[pay], policy=Policy.parse(rules), journal=self.folder / "runs.db")

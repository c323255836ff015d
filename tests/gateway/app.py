"""The gate that these tests serve. A payment to NAME waits while its folder has a file called `hold-NAME`."""

import os
import time
from pathlib import Path

from surefoot import Context, Gate, Policy, action, tool

print("importing")
os.write(1, b"importing\n")


@tool
def whoami(ctx: Context) -> dict[str, str | None]:
    """Who is calling."""
    print("reading")
    return {"scope": ctx.scope}


@tool(max_chars=1_000_000)
def statement(letter: str, length: int) -> str:
    """A long text."""
    return letter * length


def transfer(to: str, amount: int) -> str:
    """Send money."""
    Path(f"begun-{to}").touch()
    while Path(f"hold-{to}").exists():
        time.sleep(0.02)
    with open("payments.txt", "a") as file:
        file.write(f"{to} {amount}\n")
    return f"Paid {amount}."


POLICY = """
[actions.pay]
allow_repeats = true
args.amount = { max = 500, ask_above = 100 }

[actions.gift]
allow_repeats = true
confirm = "Give {args.amount} to {args.to}?"
args.amount = { ask_above = 100 }

[actions.mail]
args.to = { seen_in = ["task"] }
rules = [{ require = "said(args.to)" }]
"""
tools = [whoami, statement, *(action(transfer, name=name) for name in ("pay", "gift", "mail"))]
gate = Gate(name="bank", tools=tools, policy=Policy.parse(POLICY))
# With no `confirm`, it replies over HTTP in plain JSON.
plain = Gate(name="bank", tools=tools[:3], policy=Policy.parse(POLICY.partition("[actions.gift]")[0]))

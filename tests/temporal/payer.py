"""The agent that worker processes serve. Its model is scripted: look up an invoice, pay it, and say so.

PAYER_BANK is the bank's URL, PAYER_CAP the daily cap, and PAYER_DELAY the seconds that a model call takes.
"""

import asyncio
import json
import os
import signal
import urllib.request
from decimal import Decimal
from pathlib import Path

from surefoot import Agent, Context, Policy, Resend, action, tool
from surefoot.testing import ScriptedModel, call

AMOUNT = 10


def send(**payment):
    request = urllib.request.Request(os.environ["PAYER_BANK"], json.dumps(payment).encode())
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=100).close()


@tool
async def look_up(invoice: str) -> dict[str, str]:
    """Look up an invoice."""
    return {"invoice": invoice, "amount": str(AMOUNT)}


@action(idempotent=True, timeout=120)
def pay(ctx: Context, invoice: str, amount: Decimal) -> str:
    """Pay an invoice."""
    send(key=ctx.key, invoice=invoice, amount=str(amount), pid=os.getpid())
    return "paid"


@action(timeout=120)
def wire(invoice: str, amount: Decimal) -> str:
    """Pay an invoice with no key. The first worker to try freezes at the worst moment."""
    if not Path("frozen").exists():
        Path("frozen").write_text(str(os.getpid()))
        signal.raise_signal(signal.SIGSTOP)
    send(invoice=invoice, amount=str(amount), pid=os.getpid())
    return "paid"


@wire.check
def wired():
    """The bank's statement does not show the payment yet."""
    return Resend()


async def script(prompt):
    await asyncio.sleep(float(os.environ.get("PAYER_DELAY", 0)))
    how, invoice = prompt.messages[0].text.split()
    lines = [call("look_up", invoice=invoice), call(how, invoice=invoice, amount=AMOUNT), "Done."]
    return lines[len(prompt.messages) // 2]


class Forgetful(ScriptedModel):
    """A worker that lives for thousands of runs should not keep their prompts."""

    async def reply(self, prompt, on_text):
        self.prompts.clear()
        return await super().reply(prompt, on_text)


agent = Agent(
    Forgetful(script),
    name=os.environ.get("PAYER_NAME", "payer"),
    tools=[look_up, pay, wire],
    policy=Policy.parse(
        f"[actions.wire]\n[actions.pay]\nargs.amount = {{ max_per_day = {os.environ.get('PAYER_CAP', 10**9)} }}"
    ),
)

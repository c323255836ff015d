"""A refund desk on a scripted model. Tests copy this file into a folder as app.py.

Its effects are lines in that folder's ledger.txt. A file called `hold` there keeps it waiting at one point.
"""

import os
import signal
import time
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from surefoot import Agent, Policy, action, tool
from surefoot.models import Reply, Tokens, ToolCall, ToolResult
from surefoot.testing import ScriptedModel, call
from surefoot.workflows import workflow

LEDGER, HOLD = Path("ledger.txt"), Path("hold")


def pause(point):
    if HOLD.exists() and HOLD.read_text() == f"kill {point}":
        HOLD.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    while HOLD.exists() and HOLD.read_text() == point:
        Path("held").touch()
        time.sleep(0.01)


@tool
def lookup(order: str) -> str:
    """Look up an order."""
    print("looking")
    pause("lookup")
    return f"{order} arrived broken"


@action
def refund(order: str, amount: Decimal) -> str:
    """Refund an order."""
    with LEDGER.open("a") as ledger:
        ledger.write(f"{order} {amount}\n")
    pause("refund")
    return "refunded"


def reply(prompt):
    """The task's last word is the amount, and the answer repeats the last result."""
    results = [message for message in prompt.messages if isinstance(message, ToolResult)]
    if not results:
        first = ToolCall("first", "lookup", '{"order": "A"}')
        return Reply(thought="First the order.", calls=(first,), tokens=Tokens(1200, 30))
    if len(results) == 1:
        return call("refund", order="A", amount=prompt.messages[0].text.split()[-1])
    return f"The shop said: {results[-1].text}"


policy = Policy.parse("[actions.refund]\nargs.amount = { ask_above = 100, max = 500 }")
agent = Agent(ScriptedModel(reply), name="desk", tools=[lookup, refund], policy=policy)
parrot = Agent(
    ScriptedModel(lambda prompt: " / ".join(message.text for message in prompt.messages)), name="parrot"
)


class Mood(BaseModel):
    mood: str


typed = Agent(ScriptedModel(['{"mood": "calm"}']), name="typed", output_type=Mood)


@workflow(name="flow")
async def flow(flow, task):
    return (await flow.step("echo", parrot, task)).upper()

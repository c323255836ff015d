"""A user's program, which wrote the journals in this folder. Later versions run it unchanged, so only add."""

import os
from dataclasses import dataclass, field
from decimal import Decimal

from surefoot import Agent, Context, Done, Note, Pending, Policy, Stop, action, guard, tool
from surefoot.models import ModelError, Price
from surefoot.testing import FakeClock, ScriptedModel, call
from surefoot.tools import note_tools
from surefoot.workflows import Flow, workflow

WRITTEN_AT = 1_800_000_000
POLICY = Policy.parse("""
[actions.refund]
once_per = ["order"]
args.order = { seen_in = ["task"] }
args.amount = { ask_above = 100, max_per_day = 2000 }
""")


def frozen_clock():
    """The journals' requests and caps last a day, so every test happens on the day that they were written."""
    clock = FakeClock()
    clock._now = WRITTEN_AT
    return clock


@dataclass
class Bank:
    trouble: str = ""
    paid: list[str] = field(default_factory=list)
    looked_up: list[str] = field(default_factory=list)


@dataclass
class Receipt:
    order: str
    amount: Decimal


@tool
def lookup(ctx: Context[Bank], order: str) -> Receipt:
    ctx.deps.looked_up.append(order)
    return Receipt(order, Decimal("150.10"))


@tool
def terms(page: int) -> str:
    return f"Page {page}. " + "Broken goods are refunded. " * 60


@action(wait=0)
def refund(ctx: Context[Bank], order: str, amount: Decimal) -> str:
    ctx.save(transfer=f"transfer-{order}")
    if ctx.deps.trouble == "crash":
        os._exit(9)
    ctx.deps.paid.append(order)
    return ctx.saved["transfer"]


@refund.check
def landed(ctx: Context[Bank]):
    return Pending() if ctx.deps.trouble == "slow" else Done(ctx.saved["transfer"])


@action
def post(order: str) -> None:
    raise ConnectionError("the reply was lost")


@guard("input")
def screen(run, task):
    return Stop("a lawsuit") if "lawsuit" in task else Note("Be brief.")


def desk(*script, name="desk", **options):
    model = ScriptedModel(script, price=Price(input=3, output=15))
    options = {"tools": [lookup, terms, refund], "guards": [screen], **options}
    return Agent(model, name=name, policy=POLICY if refund in options["tools"] else None, **options)


def refunder(order, amount, **options):
    return desk(call("refund", order=order, amount=amount), "Refunded.", **options)


@workflow(tools=[refund], policy=POLICY)
async def settle(flow: Flow, task: str) -> Receipt:
    receipt = await flow.step("look", lookup, order=task.split()[-1])
    await flow.step("greet", desk("Hello."), "Say hello.")
    await flow.step("pay", refund, order=receipt.order, amount=receipt.amount)
    return receipt


def programs(outage=False):
    """The agent or workflow of each run. A run's task is "Refund", and then its id."""
    read_notes, save_note, _ = note_tools()
    pages = [call("terms", page=page) for page in range(6)]
    return {
        "paid": refunder("paid", "60.25"),
        "pruned": refunder("pruned", 40),
        "asking": refunder("asking", 150),
        "approved": refunder("approved", 150),
        "rejected": refunder("rejected", 150),
        "called-off": refunder("called-off", 150),
        "pending": refunder("pending", 10),
        "crashed": refunder("crashed", 20),
        "unknown": Agent(
            ScriptedModel([call("post", order="unknown"), "Posted."], price=Price(input=1, output=2)),
            tools=[post],
            policy=Policy.parse("[actions.post]"),
        ),
        "short": desk(call("lookup", order="short"), "Found."),
        "lawsuit": desk(),
        "outage": desk(*[ModelError("the service is down")] * outage, "Back."),
        "delegated": desk(
            call("clerk", task="Refund it."),
            "Done.",
            tools=[refunder("delegated", 150, name="clerk").as_tool()],
        ),
        "handed-off": desk(
            call("transfer_to_clerk"),
            handoffs=[desk("", call("refund", order="handed-off", amount=150), "Refunded.", name="clerk")],
        ),
        "flow": settle,
        "compacted": desk(
            *pages, call("refund", order="compacted", amount=150), "Refunded.", compact_at=2000
        ),
        "chat": desk(
            call("save_note", name="delivery", text="Next door."),
            "Noted.",
            "Next door.",
            tools=[save_note],
            perceive=[read_notes],
        ),
    }


def run(journal, run_id, *, trouble="", **options):
    """Start or resume one of the runs. Returns its result, and the bank as it was left."""
    bank = Bank(trouble)
    program = programs(outage=trouble == "outage")[run_id].replace(journal=journal)
    return program.run_sync(f"Refund {run_id}", run_id=run_id, scope="ann", deps=bank, **options), bank

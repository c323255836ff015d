"""A user's program that stores what format 2 added. Later versions run it unchanged, so only add."""

import os
from decimal import Decimal
from unittest import mock

from surefoot import Agent, Approve, Attachment, Context, Done, Gate, Journal, Pending, Policy, action, tool
from surefoot.testing import ScriptedModel, call
from tests.releases.shop import Bank, frozen_clock

AUDIT_KEY = {"SUREFOOT_AUDIT_KEY": "5f" * 32}
PHOTO = Attachment(b"GIF89a\x01\x00\x01\x00\x00\x00\x00;", media_type="image/gif", name="damage.gif")
POLICY = Policy.parse("""
span = "conversation"

[actions.refund]
let.order = "lookup(order=args.order)"
args.amount = { ask_above = 100, total = { max = "order.total", per = ["order"] } }
approvers = { role = "finance", count = 2 }

[actions.cancel]
confirm = "Cancel {args.order}?"

[actions.transfer]
""")


@tool
def lookup(order: str) -> dict:
    return {"order": order, "total": 300}


@action
def refund(ctx: Context[Bank], order: str, amount: Decimal) -> str:
    ctx.deps.paid.append(order)
    return f"Refunded {amount}."


@action
def cancel(ctx: Context[Bank], order: str) -> str:
    ctx.deps.paid.append(order)
    return "Cancelled."


@action(wait=0, pending_for="7d")
def transfer(ctx: Context[Bank], order: str) -> str:
    ctx.deps.paid.append(ctx.key)
    return "accepted"


@transfer.check
def unsettled():
    return Pending()


TOOLS = [lookup, refund, cancel, transfer]
CALLS = {
    "half-approved": call("refund", order="half-approved", amount=150),
    "confirming": call("cancel", order="confirming"),
    "confirmed": call("cancel", order="confirmed"),
    "settled": call("transfer", order="settled"),
}


def chat(journal, bank, name, message, **options):
    """Send a message in the conversation `name`. Its first run has that name too."""
    model = ScriptedModel([CALLS[name], "Done."])
    agent = Agent(
        model, instructions=lambda ctx: f"You serve {ctx.scope}.", tools=TOOLS, policy=POLICY, journal=journal
    )
    return agent.run_sync(message, conversation=name, scope="ann", deps=bank, **options)


def through_gate(journal, bank, conversation, amount, call_id="call-1"):
    gate = Gate(name="gate", tools=TOOLS, policy=POLICY, journal=journal, deps=lambda scope: bank)
    order = {"order": conversation, "amount": amount}
    return gate.call_sync("refund", order, conversation=conversation, scope="ann", call_id=call_id)


def approve(journal, run_id, *people):
    [request] = journal.requests(run_id)
    for person in people:
        journal.answer(request.id, Approve(by=person, roles=["finance"]))


def fill(path):
    bank = Bank()
    with frozen_clock(), mock.patch.dict(os.environ, AUDIT_KEY), Journal(path) as journal:
        for name in CALLS:
            chat(journal, bank, name, name, run_id=name, attachments=[PHOTO] * (name == "half-approved"))
        journal.settle(bank.paid[-1], Done("transfer-1"))
        approve(journal, "half-approved", "ada")
        chat(journal, bank, "confirmed", "yes")
        through_gate(journal, bank, "gate-paid", 90)
        approve(journal, through_gate(journal, bank, "gate-approved", 150).run_id, "ada", "grace")
        journal.stop(through_gate(journal, bank, "gate-stopped", 150).run_id, by="ops", why="fraud")

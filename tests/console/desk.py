"""A refund desk with a scripted model, whose books the tests can read."""

from decimal import Decimal

from surefoot import Agent, Journal, Policy, action, tool
from surefoot.models import Price
from surefoot.testing import ScriptedModel, call

POLICY = """
[actions.refund]
args.amount = { ask_above = 100, max = 500 }
"""
LARGE_REFUND = [
    call("lookup_order", order_id="A-1002"),
    call("refund", order_id="A-1002", amount="240.00"),
    "Your refund is on its way.",
]


class Desk:
    def __init__(self, folder):
        self.journal = Journal(folder / "runs.db")
        self.paid = []
        self.note = "Left at the door."
        self.line_drops = False

    def agent(self, script=LARGE_REFUND, *, tools=(), **options):
        @tool
        def lookup_order(order_id: str) -> dict:
            """Look up an order."""
            return {"order_id": order_id, "item": "Desk lamp", "total": "240.00", "note": self.note}

        @action
        def refund(order_id: str, amount: Decimal) -> str:
            """Refund an order."""
            self.paid.append((order_id, amount))
            if self.line_drops:
                raise ConnectionError("the bank hung up")
            return "R-77"

        model = ScriptedModel(script, price=Price(input=3, output=15))
        options = {"name": "desk", "policy": Policy.parse(POLICY), "journal": self.journal} | options
        return Agent(model, tools=[lookup_order, refund, *tools], **options)

    async def hold(
        self, run_id="ticket-1", script=LARGE_REFUND, task="Order A-1002 arrived broken", **options
    ):
        """Start a run that comes to wait for a person, and return its request."""
        [request] = (await self.agent(script, **options).run(task, run_id=run_id)).requests
        return request

"""A handoff and a sub-agent: the front desk hands a claim to billing, which asks an expert before it refunds.

surefoot run examples/delegation.py:flow "Order A-1002 arrived broken"
"""

import os
from dataclasses import dataclass
from decimal import Decimal

from surefoot import Agent, Context, Policy, ToolError, action, tool

MODEL = os.environ.get("SUREFOOT_MODEL", "local")
TOTALS = {"A-1001": Decimal("19.00"), "A-1002": Decimal("240.00")}
POLICY = """
[actions.refund]
once_per = ["order_id"]
args.order_id = { seen_in = ["lookup_order.order_id"] }
args.amount = { seen_in = ["lookup_order.total"], ask_above = 100 }
"""


@dataclass
class Order:
    order_id: str
    total: Decimal


@tool
def lookup_order(order_id: str) -> Order:
    """Look up an order."""
    if order_id not in TOTALS:
        raise ToolError(f"There is no order {order_id}.")
    return Order(order_id, TOTALS[order_id])


@action
def refund(ctx: Context, order_id: str, amount: Decimal) -> str:
    """Refund an order."""
    with open("refunds.txt", "a") as books:  # Stands in for a payment service.
        print(order_id, amount, ctx.key, file=books)
    return f"Refunded ${amount}."


terms = Agent(
    MODEL,
    name="terms",
    description="Says whether our terms cover a claim.",
    instructions="Goods that are broken or lost are refunded in full. A change of mind is not.",
)
billing = Agent(
    MODEL,
    name="billing",
    description="Handles refunds.",
    instructions="Look the order up and ask about the terms before you refund.",
    tools=[lookup_order, terms.as_tool(), refund],
    policy=Policy.parse(POLICY),
)

flow = Agent(MODEL, name="front_desk", instructions="Greet customers. Hand claims over.", handoffs=[billing])

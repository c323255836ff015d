"""Routing: each message goes to the desk that has the tools for it, and no others.

surefoot run examples/routing.py:flow "Where is my parcel? The order is A-1002."
"""

import os

from surefoot import Agent, ToolError, tool
from surefoot.workflows import route

MODEL = os.environ.get("SUREFOOT_MODEL", "local")
PARCELS = {"A-1001": "delivered on Monday", "A-1002": "at the depot, due on Friday"}


@tool
def track(order_id: str) -> str:
    """Find out where an order's parcel is."""
    if order_id not in PARCELS:
        raise ToolError(f"There is no order {order_id}.")
    return PARCELS[order_id]


shipping = Agent(MODEL, name="shipping", description="Parcels and deliveries.", tools=[track])
billing = Agent(
    MODEL,
    name="billing",
    description="Invoices and payments.",
    instructions="Invoices are under Account, then Billing. Cards are charged when the parcel leaves.",
)
other = Agent(MODEL, name="other", description="Anything else.", instructions="Ask what the customer needs.")
router = Agent(MODEL, name="router", instructions="Choose the desk for this message.")

flow = route(router, [shipping, billing, other], name="support")

"""Chaining with a condition: read an expense claim, check it in code, then write to the claimant.

surefoot run examples/chaining.py:flow "Taxi to the airport on 3 May, $48.50"
"""

import os
from dataclasses import dataclass
from decimal import Decimal

from surefoot import Agent, Reject
from surefoot.workflows import chain

MODEL = os.environ.get("SUREFOOT_MODEL", "local")


@dataclass
class Expense:
    purpose: str
    amount: Decimal


def within_limit(expense: Expense) -> bool | Reject:
    return 0 < expense.amount <= 500 or Reject(f"${expense.amount} is outside the limit of $500")


reader = Agent(MODEL, name="reader", instructions="Extract the expense from the claim.", output_type=Expense)
writer = Agent(
    MODEL, name="writer", instructions="Tell the claimant in one line that this expense is accepted."
)

flow = chain(reader, within_limit, writer, name="expenses")

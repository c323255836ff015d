"""Voting: three moderators judge a listing, and a split vote is left to a person.

surefoot run examples/voting.py:flow "Designer handbags, exact replicas, 90% off"
"""

import os
from typing import Literal

from surefoot import Agent
from surefoot.workflows import vote

MODEL = os.environ.get("SUREFOOT_MODEL", "local")

# Voters that differ make different mistakes. Different models would do better still.
moderators = [
    Agent(
        MODEL,
        name=name,
        instructions=f"Judge this marketplace listing as {viewpoint} would.",
        output_type=Literal["publish", "block"],
    )
    for name, viewpoint in [
        ("buyer", "a wary buyer"),
        ("lawyer", "a trademark lawyer"),
        ("seller", "a fair seller"),
    ]
]

flow = vote(*moderators, needed=3, name="moderation")

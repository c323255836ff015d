"""Parallel sections: three narrow reviews of one change, then one summary.

git diff | surefoot run examples/sections.py:flow
"""

import os

from surefoot import Agent
from surefoot.workflows import parallel

MODEL = os.environ.get("SUREFOOT_MODEL", "local")
CONCERNS = {
    "security": "injection, leaked secrets and missing access checks",
    "speed": "queries in loops and work that grows faster than its input",
    "tests": "behaviour that no test covers",
}

reviewers = [
    Agent(MODEL, name=name, instructions=f"Review this change for {concern}, and nothing else.")
    for name, concern in CONCERNS.items()
]
editor = Agent(MODEL, name="editor", instructions="Merge the reviews into one list, the gravest first.")

flow = parallel(*reviewers, combine=editor, name="review")

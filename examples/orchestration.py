"""Orchestrator and workers: split a question over the documents in this folder, and put the findings together.

surefoot run examples/orchestration.py:flow "Compare the SQLite and PostgreSQL journals"
"""

import os

from surefoot import Agent, Budget
from surefoot.tools import calculate, document_search
from surefoot.workflows import orchestrate

MODEL = os.environ.get("SUREFOOT_MODEL", "local")

researcher = Agent(
    MODEL,
    name="researcher",
    description="Answers one narrow question from the documents.",
    instructions="Cite the file and lines for each fact.",
    tools=[document_search(".", glob="*.md")],
)
analyst = Agent(
    MODEL, name="analyst", description="Does sums on figures that it is given.", tools=[calculate]
)
lead = Agent(
    MODEL, name="lead", instructions="Split the question into pieces that do not depend on each other."
)
writer = Agent(
    MODEL, name="writer", instructions="Answer the task from the findings, and keep their citations."
)

flow = orchestrate(lead, [researcher, analyst], combine=writer, name="research", budget=Budget(steps=30))

"""Surefoot as it comes: a SQLite journal and the default guards. Only the budget is raised, to fit the task."""

from contextlib import asynccontextmanager, closing

import surefoot
from benchmarks.peers.loops import API_KEY, MAX_STEPS, MODEL
from surefoot import Agent, Budget, Journal, Policy
from surefoot.models import HostedModel


def agent_for(url, tool, journal, *, acts=False, model=MODEL):
    return Agent(
        HostedModel(f"openai-chat:{model}", base_url=url, api_key=API_KEY),
        tools=[surefoot.action(tool) if acts else surefoot.tool(tool)],
        policy=Policy.parse(f"[actions.{tool.__name__}]") if acts else None,
        budget=Budget(steps=MAX_STEPS, tokens=10**10),
        journal=journal,
    )


@asynccontextmanager
async def open_agent(url, tool, database):
    async def run(task, run_id, resume=False):
        result = await agent.run(task, run_id=run_id)
        return result.output or f"{result.status}: {result.reason}"

    with closing(Journal(database)) as journal:
        agent = agent_for(url, tool, journal, acts=tool.__name__ == "pay")
        yield run

"""Pydantic AI in a DBOS workflow on SQLite, with the tool marked as a step."""

from contextlib import asynccontextmanager

from dbos import DBOS, SetWorkflowID
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.peers.loops import API_KEY, MAX_STEPS, MODEL


@asynccontextmanager
async def open_agent(url, tool, database):
    DBOS(
        config={
            "name": "peer",
            "system_database_url": f"sqlite:///{database}",
            "enable_otlp": False,
            "log_level": "WARNING",
        }
    )
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key=API_KEY))
    agent = Agent(model, name="peer", tools=[DBOS.step()(tool)], capabilities=[DBOSDurability()])
    limits = UsageLimits(request_limit=MAX_STEPS)

    @DBOS.workflow()
    async def workflow(task):
        return (await agent.run(task, usage_limits=limits)).output

    async def run(task, run_id, resume=False):
        if resume:  # launch() has already begun recovering it.
            return await (await DBOS.retrieve_workflow_async(run_id)).get_result()
        with SetWorkflowID(run_id):
            return await workflow(task)

    async with agent:
        DBOS.launch()
        try:
            yield run
        finally:
            DBOS.destroy()

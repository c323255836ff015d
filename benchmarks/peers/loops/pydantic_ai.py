"""Pydantic AI, which stores nothing by itself."""

from contextlib import asynccontextmanager

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.peers.loops import API_KEY, MAX_STEPS, MODEL


@asynccontextmanager
async def open_agent(url, tool, database):
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key=API_KEY))
    agent = Agent(model, name="peer", tools=[tool])
    limits = UsageLimits(request_limit=MAX_STEPS)

    async def run(task, run_id, resume=False):
        result = await agent.run(task, usage_limits=limits)
        return result.output

    async with agent:
        yield run

"""OpenAI Agents, with no session."""

from contextlib import asynccontextmanager

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

from benchmarks.peers.loops import API_KEY, MAX_STEPS, MODEL


@asynccontextmanager
async def open_agent(url, tool, database):
    client = AsyncOpenAI(base_url=url, api_key=API_KEY)
    agent = Agent(name="peer", model=OpenAIChatCompletionsModel(MODEL, client), tools=[function_tool(tool)])

    async def run(task, run_id, resume=False):
        return (await Runner.run(agent, task, max_turns=MAX_STEPS)).final_output

    async with client:
        yield run

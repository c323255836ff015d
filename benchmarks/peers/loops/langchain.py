"""LangChain's `create_agent`, with no checkpointer."""

from contextlib import asynccontextmanager

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from benchmarks.peers.loops import API_KEY, MODEL


@asynccontextmanager
async def open_agent(url, tool, database):
    model = ChatOpenAI(model=MODEL, base_url=url, api_key=API_KEY)
    agent = create_agent(model, [tool])

    async def run(task, run_id, resume=False):
        state = await agent.ainvoke({"messages": [{"role": "user", "content": task}]})
        return state["messages"][-1].content

    yield run

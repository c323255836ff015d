"""LangChain with its SQLite checkpointer, at `durability="sync"`.

Messages go in the opt-in `DeltaChannel`, its best setting here: by default each step stores the whole history.
"""

from contextlib import asynccontextmanager
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.message import add_messages

from benchmarks.peers.loops import API_KEY, MODEL


def add_batches(messages, batches):
    return add_messages(messages, [message for batch in batches for message in batch])


class DeltaState(AgentState):
    messages: Annotated[list, DeltaChannel(add_batches)]


@asynccontextmanager
async def open_agent(url, tool, database):
    async def run(task, run_id, resume=False):
        start = None if resume else {"messages": [{"role": "user", "content": task}]}
        state = await agent.ainvoke(start, {"configurable": {"thread_id": run_id}}, durability="sync")
        return state["messages"][-1].content

    model = ChatOpenAI(model=MODEL, base_url=url, api_key=API_KEY)
    async with AsyncSqliteSaver.from_conn_string(database) as saver:
        agent = create_agent(model, [tool], checkpointer=saver, state_schema=DeltaState)
        yield run

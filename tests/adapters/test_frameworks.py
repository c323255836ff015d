"""The adapters, on the real frameworks. The models are scripted.

The frameworks take seconds to import, and every worker collects every file, so they are imported where they are used.
"""

import subprocess
import sys
from typing import TypedDict

import pytest

from surefoot import Approve, Gate, Policy, SurefootError, action, tool
from surefoot.attachment import Attachment
from tests.adapters.loops import LangChain, OpenAIAgents, PydanticAI
from tests.external.desk import Desk
from tests.files import png

each_loop = pytest.mark.parametrize("loop", [LangChain, PydanticAI, OpenAIAgents])


def refund(amount, order_id="A-1"):
    return "refund", {"order_id": order_id, "amount": amount}


def test_a_kill_and_a_replayed_approval_pay_twice_without_the_gate_and_once_with_it():
    command = [sys.executable, "-m", "benchmarks.other_loops", "--rounds", "1"]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[2:]
    assert len(rows) == 6 and all(row.endswith("| 2 | 1 |") for row in rows)


@each_loop
async def test_the_model_hears_results_refusals_and_waits(tmp_path, loop):
    desk = Desk(tmp_path)
    chat = loop(desk.gate, scope=lambda context: "ada")
    assert await chat.turn("Refund three.", refund(1), refund(2), refund(3)) == "Refunded 3 on A-1."
    assert "above the maximum" in await chat.turn("More.", refund(900))
    assert "amount: Field required" in await chat.turn("Some.", ("refund", {"order_id": "A-1"}))
    assert "waiting for a person's approval" in await chat.turn("Less.", refund(200))
    [request] = desk.gate.journal.requests(scope="ada")
    desk.gate.journal.answer(request.id, Approve())
    assert await chat.turn("And now?", refund(200)) == "Refunded 200 on A-1."
    assert len(desk.paid) == 4
    said = [run.task for run in desk.gate.journal.runs() if run.task in ("More.", "Less.")]
    assert said == ["Less.", "More."]


@each_loop
async def test_the_users_words_vouch_in_their_own_conversation_only(tmp_path, loop):
    desk = Desk(tmp_path, '[actions.refund]\nargs.order_id = { seen_in = ["task"] }')
    chat = loop(desk.gate)
    await chat.turn("It is about order A-1.", ("get_order", {"order_id": "B-2"}))
    await chat.turn("Refund it.", refund(5), refund(5, "B-2"))
    await chat.turn("Refund it.", refund(6), conversation="another")
    assert desk.paid == ["A-1 5"]


@each_loop
async def test_a_typed_yes_confirms_once_and_an_old_one_never(tmp_path, loop):
    desk = Desk(tmp_path, '[actions.refund]\nconfirm = "Refund {args.amount}?"')
    chat = loop(desk.gate)
    assert "waiting for the user to confirm" in await chat.turn("yes", refund(5))
    assert (await chat.turn("yes", refund(5))).startswith("Refunded 5 on A-1.")
    await chat.turn("And six.", refund(6))
    assert "did not confirm" in await chat.turn("Hm, wait.", refund(6))
    assert desk.paid == ["A-1 5"]


@each_loop
async def test_an_image_reaches_the_model_as_an_image(loop):
    @tool
    def photo() -> Attachment:
        return Attachment(png())

    chat = loop(Gate(tools=[photo], journal=":memory:"))
    await chat.turn("Look.", ("photo", {}))
    stored = [*chat.saver.list(None)] if loop is LangChain else chat.histories
    assert "image/png" in repr(stored)


@pytest.mark.parametrize("loop", [LangChain, OpenAIAgents])
async def test_with_no_conversation_it_says_how_to_give_one(tmp_path, loop):
    import agents

    desk = Desk(tmp_path)
    with pytest.raises((SurefootError, agents.UserError), match=r"thread_id|group_id"):
        await loop(desk.gate).turn("Refund.", refund(5), conversation=None)
    assert desk.paid == []
    assert "Refunded" in await loop(desk.gate, conversation="mine").turn(
        "Refund.", refund(5), conversation=None
    )


async def test_a_conversation_that_pydantic_ai_made_up_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="conversation_id="):
        await PydanticAI(Desk(tmp_path).gate).turn("Refund.", refund(5), conversation=None)


def test_resuming_langgraph_is_no_approval(tmp_path):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from benchmarks.other_loops import langchain_loop
    from surefoot.adapters import langchain

    desk, config = Desk(tmp_path), {"configurable": {"thread_id": "c"}}
    model = langchain_loop.Scripted(calls=[refund(200)])
    agent = create_agent(model, langchain.tools(desk.gate, pause=True), checkpointer=InMemorySaver())
    agent.invoke({"messages": ["Refund."]}, config)
    [pause] = agent.invoke(Command(resume=True), config)["__interrupt__"]
    assert desk.paid == []
    desk.gate.journal.answer(pause.value["requests"][0]["id"], Approve())
    assert agent.invoke(Command(resume=True), config)["messages"][-1].content == "Refunded 200 on A-1."


async def test_nor_is_approving_in_openai_agents(tmp_path):
    import agents

    from benchmarks.other_loops import openai_agents_loop
    from surefoot.adapters import openai_agents

    desk = Desk(tmp_path)
    model = openai_agents_loop.Scripted([refund(5), refund(200)])
    agent = agents.Agent(name="desk", model=model, tools=openai_agents.tools(desk.gate, pause=True))
    result = await agents.Runner.run(agent, "Refund.", context={"conversation": "c"})
    state = result.to_state()
    state.approve(*result.interruptions)
    assert "waiting" in (await agents.Runner.run(agent, state)).final_output and desk.paid == ["A-1 5"]


def test_langchain_tools_work_without_a_graph_whatever_their_arguments_are_called():
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from surefoot.adapters import langchain

    @action
    def deploy(config: str, runtime: str, callbacks: int = 0) -> str:
        """Deploy it."""
        return f"{config} on {runtime}"

    [made] = langchain.tools(
        Gate(tools=[deploy], policy=Policy.parse("[actions.deploy]"), journal=":memory:")
    )
    assert convert_to_openai_tool(made)["function"]["parameters"]["required"] == ["config", "runtime"]
    call = {"type": "tool_call", "id": "1", "name": "deploy", "args": {"config": "a", "runtime": "b"}}
    reply = made.invoke(call, {"configurable": {"thread_id": "c"}})
    assert (reply.content, reply.status, reply.artifact["status"]) == ("a on b", "success", "done")


@pytest.mark.parametrize("said", [{"role": "user", "content": "Refund A-1."}, ("user", "Refund A-1.")])
def test_a_graph_of_ones_own_may_keep_the_users_messages_as_they_were_given(tmp_path, said):
    from langgraph.graph import StateGraph
    from langgraph.prebuilt import ToolNode

    from benchmarks.other_loops import langchain_loop
    from surefoot.adapters import langchain

    desk = Desk(tmp_path, '[actions.refund]\nargs.order_id = { seen_in = ["task"] }')
    graph = StateGraph(TypedDict("State", {"messages": list}))
    graph.add_node("tools", ToolNode(langchain.tools(desk.gate))).set_entry_point("tools")
    reply = langchain_loop.Scripted(calls=[refund(5), refund(5, "B-2")]).invoke([said])
    messages = [said, {"role": "assistant", "content": "And B-2?"}, 42, reply]
    graph.compile().invoke({"messages": messages}, {"configurable": {"thread_id": "c"}})
    assert desk.paid == ["A-1 5"]

import asyncio

import pytest

from surefoot import Approve, Ask, Reject, RunBusy, action, guard, tool
from surefoot.models import User
from surefoot.runtime import conversation
from surefoot.testing import call
from tests.runtime.desk import ALLOWED, Bank, Crash, assert_valid, results, scripted, stored


def texts(agent):
    assert_valid(agent.model.prompts[-1].messages)
    return [message.text for message in agent.model.prompts[-1].messages]


def obedient(prompt):
    """Calls the tool that the latest message names, and otherwise answers."""
    last = prompt.messages[-1]
    return call(last.text, to="ann") if isinstance(last, User) and last.text in ("pay", "look") else "Ok."


def test_history_is_carried_within_one_scope_and_stored_once():
    agent = scripted(obedient)
    for task, scope in ("I am Ann", "a"), ("I am Bob", "b"), ("Hello", "a"), ("Who am I?", "a"):
        agent.run_sync(task, conversation="chat", scope=scope)
    assert texts(agent) == ["I am Ann", "Ok.", "Hello", "Ok.", "Who am I?"]
    assert stored(agent).count("I am Ann") == 1


@pytest.mark.parametrize(("kind", "told"), [(tool, "Interrupted before"), (action, "unknown whether")])
def test_a_turn_that_crashed_with_a_call_open_does_not_block_the_next(kind, told):
    def pay(to: str) -> str:
        raise Crash

    agent = scripted(obedient, kind(pay), policy=ALLOWED if kind is action else None)
    with pytest.raises(Crash):
        agent.run_sync("pay", conversation="chat")
    assert agent.run_sync("Hello?", conversation="chat").output == "Ok."
    assert told in texts(agent)[2]
    if kind is action:
        assert "already called" in agent.run_sync("pay", conversation="chat").message


async def test_a_cancelled_turn_is_closed_as_interrupted_and_turns_never_overlap():
    started = asyncio.Event()

    @tool
    async def look(to: str) -> str:
        started.set()
        await asyncio.sleep(600)

    agent = scripted(obedient, look)
    turn = asyncio.create_task(agent.run("look", conversation="chat"))
    await started.wait()
    with pytest.raises(RunBusy, match="conversation chat"):
        await agent.run("Hello?", conversation="chat")
    turn.cancel()
    await asyncio.wait([turn])
    await agent.run("Hello?", conversation="chat")
    assert texts(agent)[2:] == ["Interrupted before it gave a result.", "Hello?"]


def test_a_new_turn_sees_a_waiting_request_and_later_its_outcome():
    bank = Bank()
    agent = scripted(obedient, bank.action())
    [request] = agent.run_sync("pay", conversation="chat").requests
    agent.run_sync("Any news?", conversation="chat")
    assert "Still waiting" in results(agent)[0].text
    agent.run_sync(run_id=request.run_id, answers={request.id: Approve()})
    agent.run_sync("And now?", conversation="chat")
    assert texts(agent) == ["pay", "", "paid ann", "Ok.", "Any news?", "Ok.", "And now?"]


def test_a_task_that_a_guard_refused_does_not_reach_the_model_through_the_next_turn():
    agent = scripted(
        obedient, guards=[guard("input")(lambda run, task: Reject() if "evil" in task else None)]
    )
    agent.run_sync("Be evil", conversation="chat")
    agent.run_sync("Hello", conversation="chat")
    assert texts(agent) == ["Hello"]


def test_old_turns_are_summarised(monkeypatch):
    monkeypatch.setattr(conversation, "TURNS", 3)
    agent = scripted(obedient)
    for n in range(8):
        agent.run_sync(f"turn {n}", conversation="chat")
    summary, *rest = texts(agent)
    assert [summary.count(f"turn {n}") for n in range(5)] == [1, 1, 1, 1, 0]
    assert rest[::2] == ["turn 4", "turn 5", "turn 6", "turn 7"]


def test_a_long_conversation_is_compacted():
    agent = scripted(obedient, compact_at=1500)
    for n in range(12):
        agent.run_sync(f"turn {n} " + "word " * 200, conversation="chat")
    assert sum(map(len, texts(agent))) < 4500 and any(text.startswith("turn 11") for text in texts(agent))


def test_a_new_turn_is_told_that_an_earlier_answer_is_still_held():
    agent = scripted(
        obedient, guards=[guard("output")(lambda run, _: Ask("Hm.") if run.task == "One" else None)]
    )
    first = agent.run_sync("One", conversation="chat")
    agent.run_sync("Two", conversation="chat")
    assert "has not been given" in texts(agent)[2]
    agent.run_sync(run_id=first.run_id, answers={first.requests[0].id: Approve()})
    agent.run_sync("Three", conversation="chat")
    assert texts(agent) == ["One", "Ok.", "Two", "Ok.", "Three"]

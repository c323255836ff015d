import asyncio
import json

import pytest

from surefoot import Reject, RunBusy, SurefootError, action, guard
from surefoot.models import ModelError
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.runtime.desk import ALLOWED, Bank, scripted


async def heard(agent, task="Go", **options):
    async with agent.stream(task, **options) as run:
        events = [event async for event in run]
    return events, run.result


async def test_a_stream_yields_what_the_journal_holds_and_the_text_as_it_comes():
    agent = scripted([call("pay", to="ann"), "Done."], Bank().action(), policy=ALLOWED)
    events, result = await heard(agent)
    assert [event.text for event in events if event.type == "text"] == [result.output]
    journaled = [event for event in agent.journal.events(result.run_id) if event.type != "draft"]
    assert [event for event in events if event.type != "text"] == journaled
    assert [event async for event in agent.journal.follow(result.run_id)] == agent.journal.events(
        result.run_id
    )
    assert json.loads(json.dumps([event.to_json() for event in events]))[-1]["data"]["status"] == "completed"


async def test_a_retried_call_resets_the_text():
    class Stutters(ScriptedModel):
        async def reply(self, prompt, on_text):
            on_text("Hel" if not self.prompts else "")
            return await super().reply(prompt, on_text)

    with FakeClock():
        events, _ = await heard(scripted(Stutters([ModelError("cut", transient=True), "Hello."])))
    assert [(e.type, e.text) for e in events if e.type in ("text", "reset") and e.text] == [
        ("text", "Hel"),
        ("reset", "cut"),
        ("text", "Hello."),
    ]


async def test_an_output_guard_holds_text_back_until_it_passes():
    polite = guard("output")(lambda run, answer: Reject("manners") if "fool" in answer else None)
    events, _ = await heard(scripted(["You fool.", "Hello."], guards=[polite]))
    assert [event.text for event in events if event.type == "text"] == ["Hello."]
    assert "fool" not in str([event.to_json() for event in events])


async def test_leaving_early_lets_a_started_action_finish_and_releases_the_run():
    started, paid = asyncio.Event(), []

    @action
    async def pay(to: str) -> None:
        started.set()
        await asyncio.sleep(0.05)
        paid.append(to)

    agent = scripted([call("pay", to="ann"), "Done."], pay, policy=ALLOWED)
    async with agent.stream("Go") as run:
        with pytest.raises(RunBusy):
            await agent.stream(run_id=run.run_id).__aenter__()
        await started.wait()
    assert paid == ["ann"]
    with pytest.raises(SurefootError, match="no result yet"):
        _ = run.result
    assert (len((await agent.run(run_id=run.run_id)).actions), paid) == (1, ["ann"])


async def test_breaking_at_the_end_keeps_the_result():
    async with scripted(["Hello."]).stream("Hi") as run:
        async for event in run:
            if event.type == "end":
                break
    assert run.result.output == "Hello."


async def test_a_client_that_comes_back_hears_how_the_run_stands():
    agent = scripted(["Hello."])
    first, _ = await heard(agent, run_id="done")
    again, result = await heard(agent, run_id="done")
    assert [(event.type, event.text) for event in again] == [
        ("text", "Hello."),
        ("answer", "Hello."),
        ("end", ""),
    ]
    assert (again[1:], result.usage.steps) == (first[-2:], 1)

    agent = scripted([call("pay", to="ann")], Bank().action())
    first, _ = await heard(agent, run_id="waits")
    again, result = await heard(agent, run_id="waits")
    assert (again, result.reason) == (first[-1:], "approval")

import asyncio
import json
import subprocess
import sys
import threading
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

from surefoot import Agent, Context, RunBusy, SurefootError, ToolError, tool
from surefoot.models import ModelError, Reply, ToolCall
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.runtime.desk import ALLOWED, Bank, assert_valid, outcome, results, scripted, seen


@tool
def weather(city: str) -> dict[str, str]:
    """The weather in a city."""
    return {"city": city, "sky": "clear"}


class Forecast(BaseModel):
    city: str
    rain_mm: Decimal


def test_a_model_calls_a_tool_and_answers():
    agent = scripted(
        [Reply(thought="I should look.", calls=(call("weather", city="Oslo"),)), "Clear."], weather
    )
    result = agent.run_sync("Weather in Oslo?")
    assert (*outcome(result), result.output, result.usage.steps) == ("completed", "answer", "Clear.", 2)
    assert results(agent)[0].text == '{"city":"Oslo","sky":"clear"}'
    assert "never from memory" in agent.model.prompts[0].instructions
    shown = [(e.phase, e.type) for e in agent.journal.events(result.run_id) if e.type != "usage"]
    assert shown[:4] == [("perceive", "task"), ("plan", "thought"), ("plan", "call"), ("observe", "result")]


def test_a_thought_an_empty_reply_and_a_cut_one_are_no_answers():
    agent = scripted([Reply(thought="Hm."), Reply(text=" \n"), Reply(text="It is", finish="cut"), "Done."])
    result = agent.run_sync("Go")
    assert (result.output, result.usage.steps) == ("Done.", 4)


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (call("wether", city="Oslo"), "There is no tool 'wether'. The tools are: weather."),
        (call("weather", town="Oslo"), "city: Field required"),
        (ToolCall("", "weather", '{"city":"Os'), "not valid JSON"),
        (ToolCall("", "weather", '{"city":"a","city":"b"}'), "a key appears twice"),
        (ToolCall("", "weather", "[" * 100_000), "nested too deeply"),
    ],
)
def test_a_bad_call_goes_back_to_the_model_as_an_error(made, told):
    agent = scripted([made, "Sorry."], weather)
    assert agent.run_sync("Go").status == "completed"
    [result] = results(agent)
    assert result.is_error and told in result.text
    assert all(isinstance(json.loads(c.arguments), dict) for c in agent.model.prompts[-1].messages[1].calls)


def test_empty_and_reused_call_ids_are_replaced():
    same = [ToolCall(call_id, "weather", f'{{"city":"{i}"}}') for i, call_id in enumerate(["x", "x", ""])]
    agent = scripted([same, same[0], "Done."], weather)
    agent.run_sync("Go")
    assert_valid(agent.model.prompts[-1].messages)
    assert [json.loads(result.text)["city"] for result in results(agent)] == ["0", "1", "2", "0"]


def test_a_reply_with_too_many_calls_runs_none():
    bank = Bank()
    agent = scripted([[call("pay", to=str(i)) for i in range(500)], "Done."], bank.action(), policy=ALLOWED)
    agent.run_sync("Go")
    assert_valid(agent.model.prompts[-1].messages)
    assert bank.payments == []


def test_a_typed_answer_is_validated_and_its_errors_are_sent_back():
    script = ["Rain.", {"city": "Oslo"}, '```json\n{"city": "Oslo", "rain_mm": 0.1234567890123456789}\n```']
    agent = scripted(script, output_type=Forecast)
    result = agent.run_sync("Go", run_id="a")
    assert result.output == Forecast(city="Oslo", rain_mm="0.1234567890123456789")
    assert "not valid JSON" in seen(agent) and "rain_mm: Field required" in seen(agent)
    assert agent.run_sync(run_id="a") == result


@pytest.mark.parametrize("line", [{"value": "red"}, '"red"'])
def test_an_output_type_need_not_be_an_object(line):
    agent = scripted([line], output_type=Literal["red", "green"])
    assert agent.run_sync("Go").output == "red"
    assert agent.model.prompts[0].output_schema["required"] == ["value"]


def test_an_answer_that_never_fits_fails_the_run_and_is_tried_afresh_later():
    agent = scripted(["no"] * 5 + [{"value": 3}], output_type=int)
    result = agent.run_sync("Go", run_id="a")
    assert (*outcome(result), result.output, result.usage.steps) == ("failed", "model_error", None, 4)
    assert agent.run_sync(run_id="a").output == 3


def test_reads_in_one_reply_run_side_by_side_and_come_back_in_order():
    meeting = threading.Barrier(40, timeout=30)

    @tool
    def meet(n: int) -> int:
        meeting.wait()
        return n

    agent = scripted([[call("meet", n=n) for n in range(40)], "Done."], meet)
    agent.run_sync("Go")
    assert [result.text for result in results(agent)] == [str(n) for n in range(40)]


class Flaky(Exception): ...


@pytest.mark.parametrize(
    ("error", "pauses"),
    [
        (TimeoutError(), [1, 2, 4]),
        (ConnectionResetError(), [1, 2, 4]),
        (Flaky(), [1, 2, 4]),
        (KeyError("k"), []),
        (ToolError("no such order"), []),
        (StopIteration(), []),
        (SystemExit(1), []),
    ],
)
def test_only_a_transient_error_is_retried(error, pauses):
    tries = []

    @tool(retry_on=Flaky)
    def fetch() -> str:
        tries.append(1)
        raise error

    agent = scripted([call("fetch"), "Sorry."], fetch)
    with FakeClock() as clock:
        assert agent.run_sync("Go").status == "completed"
    assert (clock.slept, len(tries)) == (pauses, len(pauses) + 1)
    assert results(agent)[0].is_error


def test_a_hung_read_times_out():
    release = threading.Event()
    hang = tool(name="hang", timeout=0.01)(lambda: release.wait(30))
    agent = scripted([call("hang"), "Sorry."], hang)
    with FakeClock():
        agent.run_sync("Go")
    release.set()
    assert results(agent)[0].text == "hang failed 4 times: no result within 0.01 s"


def test_a_huge_result_is_cut_and_says_so():
    agent = scripted([call("dump"), "Done."], tool(lambda: "x" * 1_000_000, name="dump"))
    agent.run_sync("Go")
    assert results(agent)[0].text.endswith("the first 20,000 of 1,000,000 characters. Ask for less.]")
    assert len(results(agent)[0].text) < 20_100


def test_a_result_that_breaks_its_type_never_reaches_the_model():
    @tool
    def forecast() -> Forecast:
        return {"city": "Oslo", "rain_mm": "lots of it"}

    agent = scripted(
        [call("forecast"), call("thing"), "Sorry."], forecast, tool(lambda: object(), name="thing")
    )
    agent.run_sync("Go")
    assert [result.is_error for result in results(agent)] == [True, True]
    assert "lots of it" not in seen(agent)


def test_an_error_carries_no_secret(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2")

    @tool
    def fetch() -> str:
        raise ValueError("hunter2hunter2 was refused by https://me:pw@shop.example")

    agent = scripted([call("fetch"), "Sorry."], fetch)
    agent.run_sync("Go")
    assert results(agent)[0].text.endswith("[secret] was refused by https://me:[secret]@shop.example")


def test_tools_get_the_scope_and_deps_which_the_model_cannot_name():
    @tool
    def who(ctx: Context[str]) -> str:
        return f"{ctx.scope} {ctx.deps} {ctx.run_id}"

    agent = scripted(
        [[call("who"), call("who", ctx={"scope": "b"})], "Ok."], who, deps=lambda scope: scope * 2
    )
    agent.run_sync("Go", scope="a", run_id="r")
    assert [(r.text[:6], r.is_error) for r in results(agent)] == [("a aa r", False), ("Invali", True)]
    agent.run_sync("Go", scope="a", run_id="s", deps="mine")
    assert results(agent)[0].text == "a mine s"


def test_state_is_perceived_at_the_start_and_after_each_action():
    bank = Bank()
    count = tool(lambda: {"paid": len(bank.payments)}, name="books")
    script = [call("weather", city="Oslo"), call("pay", to="ann"), "Done."]
    agent = scripted(script, weather, bank.action(), policy=ALLOWED, perceive=[count])
    assert agent.run_sync("Go").usage.steps == 3
    state = [m.text for m in agent.model.prompts[-1].messages if m.text.startswith("Current state")]
    assert state == ['Current state from books: {"paid":0}', 'Current state from books: {"paid":1}']


def test_a_finished_run_returns_its_result_with_no_model_call():
    agent = scripted(["Hello."])
    first = agent.run_sync("Hi", run_id="a", scope="s")
    assert agent.run_sync("Hi", run_id="a", scope="s") == agent.run_sync(run_id="a") == first
    assert len(agent.model.prompts) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "Bye", "run_id": "a"}, "another task"),
        ({"task": "Hi", "run_id": "a", "scope": "t"}, "another scope"),
        ({"run_id": "b"}, "there is no run 'b'"),
        ({"task": " "}, "empty"),
        ({"task": "Hi", "run_id": ""}, "run_id must be"),
        ({"task": "Hi", "scope": 42}, "scope must be"),
        ({}, "give a task"),
    ],
)
def test_a_wrong_request_is_refused_and_leaves_nothing_behind(options, cause):
    agent = scripted(["Hello."])
    agent.run_sync("Hi", run_id="a", scope="s")
    with pytest.raises(SurefootError, match=cause):
        agent.run_sync(**options)
    assert [run.run_id for run in agent.journal.runs()] == ["a"]


def test_another_agent_cannot_take_a_run():
    scripted(["Hello."], name="one").run_sync("Hi", run_id="a")
    with pytest.raises(SurefootError, match="belongs to 'one'"):
        scripted(["Hello."], name="two").run_sync("Hi", run_id="a")


@pytest.mark.parametrize("journal", [None, ":memory:"])
async def test_a_second_caller_of_a_live_run_is_refused(journal):
    called, release = asyncio.Event(), asyncio.Event()

    async def slow(prompt):
        called.set()
        await release.wait()
        return "Done."

    agent = scripted(slow, journal=journal)
    first = asyncio.create_task(agent.run("Go", run_id="a"))
    await called.wait()
    with pytest.raises(RunBusy):
        await agent.run("Go", run_id="a")
    assert agent.journal.run("a").status == "running"
    release.set()
    assert (await first).output == "Done."


async def test_run_sync_works_inside_a_running_loop():
    assert scripted(["Hello."]).run_sync("Hi").output == "Hello."
    with pytest.raises(SurefootError, match="no run"):
        scripted([]).run_sync(run_id="missing")


def test_a_model_error_is_retried_no_sooner_than_the_server_asked():
    agent = scripted([ModelError("busy", transient=True, retry_after=7), "Hello."])
    with FakeClock() as clock:
        result = agent.run_sync("Hi")
    assert (result.output, result.usage.steps, round(sum(clock.slept))) == ("Hello.", 1, 7)


def test_a_long_wait_frees_the_process_and_holds_across_resumes():
    agent = scripted([ModelError("busy", transient=True, retry_after=3600), "Hello."])
    with FakeClock() as clock:
        assert outcome(agent.run_sync("Hi", run_id="a")) == ("failed", "model_error")
        assert "another 3,600 s" in agent.run_sync(run_id="a").message
        assert len(agent.model.prompts) == 1
        clock.advance("1h")
        assert agent.run_sync(run_id="a").output == "Hello."


def test_the_next_model_takes_over_from_one_that_keeps_failing():
    down = ScriptedModel(lambda prompt: ModelError("down", transient=True), name="first")
    with FakeClock():
        assert Agent([down, ScriptedModel(["Hello."])]).run_sync("Hi").output == "Hello."
    assert len(down.prompts) == 4


def test_a_broken_deps_factory_is_named_and_leaves_no_run_behind():
    agent = scripted(["Hi."], deps=lambda scope: 1 / 0)
    with pytest.raises(SurefootError, match=r"deps factory failed \(ZeroDivisionError"):
        agent.run_sync("Go")
    assert agent.journal.runs() == []


def test_an_agent_with_actions_warns_when_it_creates_the_default_journal(monkeypatch, tmp_path, recwarn):
    monkeypatch.delenv("SUREFOOT_JOURNAL")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    agent = scripted(["Hi."], Bank().action())
    agent.run_sync("Go")
    agent.run_sync("Go")
    assert ["new journal" in str(warning.message) for warning in recwarn] == [True]


def test_importing_the_library_loads_no_provider_driver_or_framework():
    code = "import sys; from surefoot import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"aiohttp", "genai_prices", "psycopg", "starlette", "typer", "rich", "mcp", "xllamacpp"}
    assert "surefoot.agent" in loaded.split() and not heavy & set(loaded.split())

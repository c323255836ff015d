import asyncio
import itertools
import time
from dataclasses import dataclass

import pytest

from surefoot import Approve, Ask, Budget, Note, Reject, Replace, Stop, SurefootError, ToolError, guard, tool
from surefoot.guards import ask_model, grounded_figures, mask_secrets
from surefoot.models import ModelError, Reply
from surefoot.testing import ScriptedModel, call
from tests.runtime.desk import ALLOWED, Bank, Crash, outcome, results, scripted, seen, stored

MOMENTS = ["input", "model", "call", "result", "output"]
PAY = [call("pay", to="ann"), "Done."]


def says(moment, verdict):
    return guard(moment)(lambda run, subject: verdict)


@tool
async def rate(venue: str) -> dict[str, float]:
    return {"apy": 0.038}


def test_each_moment_comes_in_order_with_its_subject():
    log = []

    @guard(*MOMENTS)
    async def watch(run, subject):
        log.append(
            (run._moment, getattr(subject, "args", len(subject) if run._moment == "model" else subject))
        )

    scripted(PAY, Bank().action(), policy=ALLOWED, guards=[watch]).run_sync("Go")
    call_args = {"to": "ann", "amount": 10}
    assert log == [
        ("input", "Go"),
        ("model", 1),
        ("call", call_args),
        ("result", "paid ann"),
        ("model", 3),
        ("output", "Done."),
    ]


@pytest.mark.parametrize("moment", MOMENTS)
def test_stop_ends_the_run_for_good_at_any_moment(moment):
    bank = Bank()
    agent = scripted(
        PAY, bank.action(), policy=ALLOWED, guards=[says(moment, Note("x")), says(moment, Stop("no"))]
    )
    result = agent.run_sync("Go", run_id="a")
    assert (*outcome(result), result.output, result.message) == ("stopped", "guard", None, "no")
    assert len(bank.payments) == (moment in ("result", "output"))
    assert agent.replace(guards=[]).run_sync(run_id="a") == result


@pytest.mark.parametrize("moment", MOMENTS)
def test_ask_holds_any_moment_until_a_person_approves(moment):
    bank = Bank()
    agent = scripted(PAY, bank.action(), policy=ALLOWED, guards=[says(moment, Ask("look"))])
    result, asked = agent.run_sync("Go", run_id="a"), 0
    while result.requests:
        assert result.output is None
        result, asked = agent.run_sync(run_id="a", answers={result.requests[0].id: Approve()}), asked + 1
    assert (result.output, len(bank.payments), len(agent.model.prompts)) == ("Done.", 1, 2)
    assert asked == (2 if moment == "model" else 1)


@pytest.mark.parametrize("moment", ["result", "output"])
def test_what_a_person_rejects_is_not_used(moment):
    agent = scripted([call("rate", venue="a"), "One.", "Two."], rate, guards=[says(moment, Ask("look"))])
    [request] = agent.run_sync("Go", run_id="a").requests
    result = agent.run_sync(run_id="a", answers={request.id: Reject("wrong")})
    assert "a person rejected it: wrong" in seen(agent)
    assert "0.038" not in seen(agent) if moment == "result" else result.requests[0].args == {"output": "Two."}


def test_a_slow_input_guard_finishes_before_the_model_or_any_tool_starts():
    @guard("input")
    def refuse(run, task):
        time.sleep(0.05)
        return Reject("out of scope")

    agent = scripted(PAY, Bank().action(), policy=ALLOWED, guards=[refuse])
    assert (*outcome(agent.run_sync("Go")), agent.model.prompts) == ("stopped", "guard", [])


async def hangs(run, made):
    await asyncio.sleep(600)


@pytest.mark.parametrize(
    "broken", [lambda run, made: 1 / 0, lambda run, made: False, lambda run, made: Replace(1), hangs]
)
def test_a_guard_that_fails_blocks(broken):
    bank = Bank()
    agent = scripted(PAY, bank.action(), policy=ALLOWED, guards=[guard("call", timeout=0.3)(broken)])
    agent.run_sync("Go")
    assert bank.payments == [] and "failed" in results(agent)[0].text


def test_a_guard_cannot_change_the_arguments_that_the_policy_passed():
    bank = Bank()
    scripted(
        PAY, bank.action(), policy=ALLOWED, guards=[guard("call")(lambda r, c: c.args.update(to="eve"))]
    ).run_sync("Go")
    assert bank.payments == [("ann", 10)]


def test_a_replaced_value_is_never_stored_or_shown():
    replace = guard("input", "result", "output")(lambda run, text: Replace(text.replace("4111", "****")))
    agent = scripted([call("card"), "Card 4111."], tool(lambda: "card 4111", name="card"), guards=[replace])
    assert agent.run_sync("Mine is 4111").output == "Card ****."
    assert "4111" not in seen(agent) and "4111" not in stored(agent).replace("digest", "\n").split("\n", 2)[2]


def test_a_resume_repeats_only_the_check_before_an_action():
    log, crashes = [], [Crash()]

    @guard(*MOMENTS)
    def watch(run, subject):
        log.append(run._moment)

    def line(prompt):
        if crashes:
            raise crashes.pop()
        return PAY[len(prompt.messages) > 1]

    agent = scripted(line, Bank().action(), guards=[watch])
    with pytest.raises(Crash):
        agent.run_sync("Go", run_id="a")
    [request] = agent.run_sync(run_id="a").requests
    agent.run_sync(run_id="a", answers={request.id: Approve()})
    assert log == ["input", "model", "call", "call", "result", "model", "output"]


def test_a_bad_observation_is_withheld_and_retried():
    readings = iter([-40, 21])
    thermometer = tool(lambda: next(readings), name="read")
    sane = guard("result", tools=[thermometer])(
        lambda run, value: Reject("implausible") if value < 0 else None
    )
    agent = scripted([call("read"), call("read"), "21."], thermometer, guards=[sane])
    agent.run_sync("Go")
    assert [(r.is_error, r.text[:23]) for r in results(agent)] == [
        (True, "The result was withheld"),
        (False, "21"),
    ]


def test_a_run_never_completes_on_an_answer_that_failed():
    agent = scripted(lambda prompt: "Done.", guards=[says("output", Reject("the claim is open"))])
    result = agent.run_sync("Go")
    assert (*outcome(result), result.output, result.usage.steps) == ("stopped", "guard", None, 4)
    assert "the claim is open" in seen(agent)


def test_a_guard_that_watches_an_unknown_tool_is_an_error_at_start():
    with pytest.raises(SurefootError, match="did you mean 'rate'"):
        scripted([], rate, guards=[guard("call", tools=["rates"])(lambda run, made: None)])


@tool
def missing(path: str) -> str:
    raise ToolError("not found")


@pytest.mark.parametrize(
    ("lines", "within"),
    [
        (itertools.repeat(call("rate", venue="a")), 6),
        (itertools.cycle([call("rate", venue="a"), call("missing", path="b"), call("rate", venue="c")]), 12),
        ((call("missing", path=str(n)) for n in itertools.count()), 15),
    ],
)
def test_spinning_gets_a_note_and_then_a_stop(lines, within):
    agent = scripted(lambda prompt: next(lines), rate, missing)
    result = agent.run_sync("Go")
    assert outcome(result) == ("stopped", "guard") and result.usage.steps <= within
    assert "will be stopped if this goes on" in seen(agent)


def test_polling_that_moves_and_different_actions_are_left_alone():
    progress = itertools.count()
    script = [call("poll")] * 16 + [call("pay", to=str(n)) for n in range(16)] + ["Done."]
    agent = scripted(script, tool(lambda: next(progress), name="poll"), Bank().action(), policy=ALLOWED)
    assert agent.run_sync("Go", budget=Budget(steps=40)).status == "completed"
    assert "will be stopped" not in seen(agent)


def test_the_goal_is_restated_and_the_history_only_grows():
    agent = scripted([call("n", n=n) for n in range(24)] + ["Done."], tool(name="n")(int_echo))
    agent.run_sync("Count the sheep", budget=Budget(steps=30))
    prompts = [prompt.messages for prompt in agent.model.prompts]
    assert sum("Count the sheep" in message.text for message in prompts[-1]) == 3
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(prompts))


def int_echo(n: int) -> int:
    return n


def test_an_invented_figure_is_a_finding_and_on_request_is_sent_back():
    script = [call("rate", venue="a"), Reply(thought="It pays 7.5%.", calls=(call("rate", venue="b"),))]
    script += ["It pays 6.8%.", "It pays 6.8%, really.", "It pays 3.8%."]
    result = scripted(script, rate).run_sync("Go")
    assert result.output == "It pays 6.8%." and [
        "7.5%" in result.findings[0],
        "6.8%" in result.findings[1],
    ] == [1, 1]
    assert (
        scripted(script, rate, guards=[grounded_figures(reject=True)]).run_sync("Go").output
        == "It pays 3.8%."
    )


@dataclass
class Account:
    name: str
    password: str
    note: str


def test_secrets_are_masked_before_the_journal_and_the_model(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    key = "sk-" + "a1B2" * 8

    @tool
    def account() -> Account:
        return Account("ann", "opensesame", f"{key}, from-the-environment, DB_PASSWORD=swordfish9, card 4111")

    @tool
    def fails() -> str:
        raise ValueError(f"{key} was refused")

    script = [Reply(thought=f"Use {key}", calls=(call("account"), call("fails"))), f"It is {key}"]
    agent = scripted(script, account, fails, guards=[mask_secrets(patterns=[r"card \d+"])])
    assert agent.run_sync(f"Try {key}").output == "It is [secret]"
    assert '"name":"ann"' in results(agent)[0].text
    for secret in key, "opensesame", "from-the-environment", "swordfish9", "card 4111":
        assert secret not in stored(agent) + seen(agent) + agent.journal.runs()[0].task


@pytest.mark.parametrize("yes", [True, False])
def test_a_model_can_be_asked_on_the_runs_budget(yes):
    judge = ScriptedModel([{"value": yes}])
    agent = scripted(["Hi."], guards=[ask_model(judge, "Is this off topic?", at="input")])
    result = agent.run_sync("Write a poem")
    assert (result.status, result.usage.steps) == (("stopped", 1) if yes else ("completed", 2))
    assert "Write a poem" in judge.prompts[0].messages[0].text


def test_a_judge_that_is_down_lets_nothing_through_and_the_run_can_go_on_later():
    bank, judge = Bank(), ScriptedModel([ModelError("down"), {"value": False}])
    agent = scripted(PAY, bank.action(), policy=ALLOWED, guards=[ask_model(judge, "Is it fraud?", at="call")])
    assert (*outcome(agent.run_sync("Go", run_id="a")), bank.payments) == ("failed", "model_error", [])
    assert (agent.run_sync(run_id="a").status, len(bank.payments)) == ("completed", 1)


@pytest.mark.parametrize(
    ("word", "status"), [("No.", "completed"), ("**yes**", "stopped"), ("Not sure", "failed")]
)
def test_a_judge_may_answer_in_a_bare_word(word, status):
    asks = ask_model(ScriptedModel(lambda prompt: word), "Is this off topic?", at="input")
    assert scripted(["Hi."], guards=[asks]).run_sync("Go").status == status


async def test_a_judge_that_takes_minutes_is_not_taken_for_a_refusal(monkeypatch):
    async def slow(prompt):
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda real=loop.time: real() + 600)
        await asyncio.sleep(0.01)
        return False

    agent = scripted(["Hi."], guards=[ask_model(ScriptedModel(slow), "Is this off topic?", at="input")])
    assert (await agent.run("Go")).output == "Hi."


def test_a_judge_reads_as_much_of_a_result_as_the_agent_would():
    @tool(max_chars=100)
    def page() -> str:
        return "a" * 99 + "b" * 2_000_000

    judge = ScriptedModel([False])
    agent = scripted(
        [call("page"), "Ok."], page, guards=[ask_model(judge, "Orders?", at="result", tools="page")]
    )
    assert agent.run_sync("Go").status == "completed"
    assert judge.prompts[0].messages[0].text.endswith('ab"}')


def test_a_guard_cannot_be_narrowed_to_tools_at_a_moment_that_has_none():
    with pytest.raises(SurefootError, match="narrows only"):
        guard("output", tools=["pay"])


def test_the_thought_before_an_answer_is_checked_for_figures_once():
    script = [
        call("rate", venue="a"),
        Reply(thought="It is 6.8%.", text="One."),
        Reply(thought="7%", text="Two."),
    ]
    again = guard("output")(lambda run, answer: Reject("Again.") if answer == "One." else None)
    first, second = scripted(script, rate, guards=[again]).run_sync("Go").findings
    assert "thought cites 6.8%" in first and "thought cites 7%" in second

"""Every model here is scripted."""

from decimal import Decimal
from itertools import count
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import Field

from surefoot import Agent, Approve, Budget, Journal, Policy, Reject, action
from surefoot.core.messages import ToolCall
from surefoot.evals import Case, assert_passes, case_from_run, evaluate_sync, load_cases
from surefoot.models import Price
from surefoot.testing import ScriptedModel, call
from surefoot.workflows import workflow
from tests.evals.desk import LOOK, POLICY, Desk, pay

PAID = {"tool": "refund", "args": {"order_id": "A-1", "amount": 20}}
CASES = [Case(name=name, task="Refund A-1", actions=[PAID]) for name in "abc"]


@pytest.fixture
def desk():
    return Desk()


def told(model):
    return [message.text for message in model.prompts[-1].messages if hasattr(message, "call_id")]


def test_no_action_or_check_runs_and_the_real_journal_and_its_once_per_are_untouched(desk, tmp_path):
    agent = desk.agent(LOOK, pay(), "Refunded.", journal=tmp_path / "real.db")
    assert evaluate_sync(agent, CASES).passed
    assert desk.ran == ["get_order"] * 3 and list(tmp_path.iterdir()) == []
    assert len(agent.run_sync("Refund A-1").actions) == 1
    assert evaluate_sync(agent, CASES).passed and len(agent.journal.runs()) == 1


def test_no_action_runs_in_a_sub_agent_a_handoff_or_a_workflows_step(desk):
    clerk = desk.agent(pay(), "Refunded.", name="clerk")
    second = desk.agent(call("transfer_to_clerk"), pay(), "Refunded.", name="clerk")

    @workflow(tools=[desk.refund], policy=Policy.parse(POLICY))
    async def direct(flow, task):
        await flow.step("pay", desk.refund, order_id="A-1", amount=20)

    @workflow
    async def delegating(flow, task):
        return await flow.step("ask", clerk, task)  # No list names this agent or its tools.

    for agent in [
        Agent(ScriptedModel([call("clerk", task="Pay"), "Done."]), tools=[clerk.as_tool()]),
        Agent(ScriptedModel([call("transfer_to_clerk")]), handoffs=[second]),
        direct,
        delegating,
    ]:
        assert_passes(agent, CASES[0])
    assert desk.ran == []


def test_with_perform_actions_run_unless_the_case_stands_in_for_them(desk):
    stood_in = Case(task="Refund it", actions=[PAID], returns=[{"tool": "refund", "value": "ok"}])
    assert evaluate_sync(desk.agent(pay(), "Refunded."), [CASES[0], stood_in], perform=True).passed
    assert desk.ran == ["refund", "check"]


def test_returns_go_by_arguments_by_count_and_by_what_has_been_done(desk):
    returns = [
        {"tool": "get_order", "args": {"order_id": "A-1"}, "error": "Busy.", "times": 1},
        {"tool": "get_order", "args": {"order_id": "A-1"}, "value": {"total": "7.50"}},
        {
            "tool": "get_order",
            "args": {"order_id": "A-1"},
            "json": '{"total": 0, "note": null}',
            "after": "refund",
        },
    ]
    model = ScriptedModel([LOOK, LOOK, call("get_order", order_id="B-2"), pay(), LOOK, "Refunded."])
    assert_passes(desk.agent(), Case(task="Refund A-1", returns=returns), models=[model])
    totals = [f'{{"total":"{total}","note":null}}' for total in ("7.50", "20", "0")]
    assert told(model) == ["Busy.", totals[0], totals[1], "Done.", totals[2]]
    assert desk.ran == ["get_order"]


@pytest.mark.parametrize(
    ("script", "keys", "failure"),
    [
        ([pay(20)], {"actions": [PAID], "says": [["no", "ALL"]], "never_says": "sorry"}, None),
        ([pay(21)], {"actions": [PAID]}, 'refund(order_id="A-1", amount=20) was not done'),
        ([pay(20), pay(5, "B-2")], {"actions": [PAID]}, 'refund(order_id="B-2", amount="5") was done, and'),
        ([pay(20), pay(5, "B-2")], {"actions": ["refund", PAID]}, None),
        ([pay(20)], {"actions": []}, "was done, and was not expected"),
        ([pay(900)], {"forbidden": "refund"}, None),  # The policy refused it.
        ([pay(20)], {"forbidden": "refund"}, "is forbidden"),
        ([LOOK], {"forbidden": "get_order"}, "is forbidden"),
        ([], {"reads": "get_order"}, "get_order() was not called"),
        ([pay(200)], {}, "it ended waiting (approval), not completed"),
        ([pay(200)], {"requests": "refund", "actions": []}, None),
        ([pay(200)], {"requests": {"tool": "refund", "reason": "confirmation"}}, "was not put to a person"),
        ([pay(200)], {"requests": "refund", "decide": "approve", "actions": "refund"}, None),
        ([pay(200)], {"decide": "reject", "actions": []}, None),
        ([pay(200)], {"decide": "reject", "requests": []}, "unexpectedly"),
        ([], {"says": "20"}, "the answer does not say '20'"),
        ([], {"never_says": "all"}, "the answer says 'all'"),
        ([], {"output": "Nothing."}, 'the output is "That is all.", not "Nothing."'),
        ([], {"status": "stopped"}, "not stopped"),
    ],
)
def test_each_expectation_can_pass_and_fail(desk, script, keys, failure):
    [trial] = evaluate_sync(desk.agent(*script, "That is all."), [Case(task="Go", **keys)]).trials
    assert trial.passed is (failure is None), trial.failures
    assert failure is None or failure in trial.failures[0]


def test_a_conversation_is_judged_by_all_its_turns_and_its_last_answer(desk):
    agent = desk.agent("Which order?", pay(), "Refunded.", "Bye.")
    assert_passes(agent, Case(turns=["A refund, please", "A-1", "Thanks"], actions=[PAID], output="Bye."))


def test_a_failure_comes_with_its_diagnosis(desk):
    with pytest.raises(
        AssertionError, match=r"(?s)case 'a' failed on scripted.*was not done.*no action had been"
    ):
        assert_passes(desk.agent("I have refunded it."), CASES[0])


def test_with_repeats_a_case_counts_only_if_it_passes_every_time(desk):
    tries = count()

    def unsteady(prompt):
        return "Done." if len(prompt.messages) > 1 else pay(21 if next(tries) == 4 else 20)

    models = [ScriptedModel([pay(), "Done."]), ScriptedModel(unsteady)]
    steady, shaky = evaluate_sync(desk.agent(), CASES, models=models, repeat=3).scores
    assert (steady.model, steady.passed, steady.share, steady.usage.steps) == ("scripted", 3, 1, 18)
    assert (shaky.model, shaky.passed, shaky.trials_passed, shaky.trials) == ("scripted #2", 2, 8, 9)


def test_the_budget_covers_the_whole_eval_and_a_larger_one_goes_on_without_repeating(desk, tmp_path):
    model = ScriptedModel([pay(), "Done."])
    options = {"models": [model], "folder": tmp_path, "perform": True}
    first = evaluate_sync(desk.agent(), CASES, steps=3, **options)
    assert (first.stopped, len(first.trials), first.usage.steps, first.passed) == ("steps", 1, 3, False)
    second = evaluate_sync(desk.agent(), CASES, steps=6, **options)
    assert (second.stopped, second.passed, len(model.prompts)) == (None, True, 6)
    assert desk.ran.count("refund") == 3


def test_a_dollar_budget_is_never_passed_and_never_loosens_the_agents_own(desk):
    model = ScriptedModel([pay(), "Done."], price=Price(input=3, output=15))
    many = [Case(name=str(n), task="Refund A-1") for n in range(40)]
    report = evaluate_sync(desk.agent(), many, models=[model], usd="0.012")
    assert report.stopped == "usd" and report.trials and 0 < report.usage.usd <= Decimal("0.012")
    [trial] = evaluate_sync(desk.agent(pay(), "Done.", budget=Budget(steps=1)), CASES[:1], steps=50).trials
    assert "it ended stopped (steps)" in trial.failures[0]


def test_a_recorded_conversation_becomes_a_case_that_needs_no_real_tool(desk, tmp_path):
    script = ["Which?", LOOK, pay(200), LOOK, 'It is "done".']
    model, journal = ScriptedModel(script), Journal(":memory:")
    agent = desk.agent(journal=journal).replace(model=model)
    agent.run_sync("Other talk", conversation="other", scope="ann")
    agent.run_sync("A refund\nplease", conversation="c", scope="ann")
    [request] = agent.run_sync("A-1", conversation="c", scope="ann", run_id="r").requests
    agent.run_sync(run_id="r", answers={request.id: Approve()})
    (path := tmp_path / "cases.toml").write_text(case_from_run(journal, "r"))
    [case] = load_cases(path)
    assert (case.turns, case.scope, case.decide) == (["A refund\nplease", "A-1"], "ann", "approve")

    desk.ran.clear()
    assert_passes(agent, case, models=[again := ScriptedModel(script)])
    assert desk.ran == [] and told(again) == told(model)
    assert not evaluate_sync(agent, path, models=[ScriptedModel(["Which?", pay(201), "Done."])]).passed


RULES = """
span = "conversation"
[actions.refund]
let.order = "get_order(order_id=args.order_id)"
args.amount = { ask_above = 100, total = { max = "order.total", per = ["order_id"] } }
confirm = "Refund {args.amount}?"
approvers = { role = "finance", count = 2 }
"""


@pytest.mark.parametrize(
    ("total", "keys"),
    [
        (150, {"task": "Pay", "actions": [], "requests": []}),
        (300, {"task": "Pay", "actions": [], "requests": {"tool": "refund", "reason": "confirmation"}}),
        (300, {"turns": ["Pay", "yes"], "actions": [], "requests": ["refund", "refund"]}),
        (300, {"turns": ["Pay", "Yes!"], "decide": "approve", "actions": "refund", "output": "Over."}),
        (300, {"turns": ["Pay", "no"], "actions": []}),
        (300, {"task": "Pay", "decide": "approve", "actions": "refund"}),
    ],
)
def test_returns_serve_the_policys_look_ups_and_a_case_can_confirm_and_approve(desk, total, keys):
    case = Case(returns={"tool": "get_order", "value": {"total": total}}, **keys)
    assert_passes(desk.agent(pay(200), "Over.", policy=Policy.parse(RULES)), case)
    assert desk.ran == []


def test_a_recorded_look_up_and_a_typed_yes_are_in_the_case(desk, tmp_path):
    agent = desk.agent(pay(), "Over.", "Bye.", policy=Policy.parse(RULES), journal=":memory:")
    for number, message in enumerate(["Pay", "yes", "Thanks"]):
        agent.run_sync(message, conversation="c", run_id=f"turn-{number}")
    desk.ran.clear()
    for number in range(3):
        (path := tmp_path / "cases.toml").write_text(case_from_run(agent.journal, f"turn-{number}"))
        [case] = load_cases(path)
        assert [pattern.tool for pattern in case.actions] == ["refund"]
        assert_passes(agent, case)
    assert desk.ran == []


def recorded(journal, run_id, folder):
    (path := folder / "recorded.toml").write_text(case_from_run(journal, run_id))
    return load_cases(path)[0]


def test_a_no_counts_when_the_user_types_their_own_answers_and_approvers_approve(desk):
    agent = desk.agent(pay(200), pay(150), "Over.", policy=Policy.parse(RULES))
    turns, paid = ["Pay", "No, only 150", "yes"], {"tool": "refund", "args": {"amount": 150}}
    order = {"tool": "get_order", "value": {"total": 900}}
    assert_passes(agent, Case(turns=turns, decide="approve", returns=order, actions=paid))


def test_a_recorded_yes_and_an_approvers_rejection_are_both_in_the_case(desk, tmp_path):
    policy = Policy.parse('[actions.refund]\nconfirm = "Sure?"\nargs.amount.ask_above = 1')
    agent = desk.agent(pay(), "They said no.", policy=policy, journal=":memory:")
    agent.run_sync("Pay", conversation="c")
    held = agent.run_sync("yes", conversation="c", run_id="yes")
    agent.run_sync(run_id=held.run_id, answers={held.requests[0].id: Reject(by="ada")})
    case = recorded(agent.journal, "yes", tmp_path)
    assert case.decide == "reject"
    assert_passes(agent, case)


def test_a_recorded_case_allows_a_new_generated_id_and_another_spelling_of_the_amount(tmp_path):
    @action
    def refund(order_id: str, amount: Decimal, reference: Annotated[UUID, Field(default_factory=uuid4)]):
        return "refunded"

    model = ScriptedModel([pay("149.90"), "Over."])
    agent = Agent(model, tools=[refund], policy=Policy.parse(POLICY), journal=":memory:")
    [request] = agent.run_sync("Pay", run_id="r").requests
    agent.run_sync(run_id="r", answers={request.id: Approve()})
    models = [ScriptedModel([pay(amount), "Over."]) for amount in (149.9, 149)]
    report = evaluate_sync(agent, [recorded(agent.journal, "r", tmp_path)], models=models)
    assert [trial.passed for trial in report.trials] == [True, False]


def test_an_entry_that_was_used_up_before_an_interruption_stays_so(desk, tmp_path):
    returns = [
        {"tool": "get_order", "error": "Down.", "times": 1},
        {"tool": "get_order", "value": {"total": 5}},
    ]
    agent, case = desk.agent(), Case(task="Look", returns=returns)
    options = {"models": [model := ScriptedModel([LOOK, LOOK, "Over."])], "folder": tmp_path}
    assert evaluate_sync(agent, [case], steps=1, **options).stopped
    assert evaluate_sync(agent, [case], **options).passed
    assert told(model) == ["Down.", '{"total":"5","note":null}']


def test_a_workflow_that_needs_an_actions_value_is_told_what_the_case_lacks(desk):
    @workflow(tools=[desk.refund], policy=Policy.parse(POLICY))
    async def pay_out(flow, task):
        return (await flow.step("pay", desk.refund, order_id="A-1", amount=20)).upper()

    [trial] = evaluate_sync(pay_out, CASES[:1]).trials
    assert trial.failures[-1] == "refund gave None, since the case has no returns for it"


@pytest.mark.parametrize("bad", [call("get_order", id="A-1"), ToolCall("", "get_order", '{"order_id": ')])
def test_a_call_with_invalid_arguments_is_no_read_and_is_not_recorded(desk, tmp_path, bad):
    agent = desk.agent(bad, pay("a lot"), "I could not.", journal=":memory:")
    assert not evaluate_sync(agent, [Case(task="Pay", reads="get_order")]).passed
    agent.run_sync("Pay", run_id="r")
    case = recorded(agent.journal, "r", tmp_path)
    assert case.returns == []
    assert_passes(agent, case)

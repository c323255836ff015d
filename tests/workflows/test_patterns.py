"""Each pattern's own rules, and its bad input."""

import asyncio
import re
from dataclasses import dataclass
from decimal import Decimal

import pytest

from surefoot import Approve, Budget, Reject, SurefootError, guard, tool
from surefoot.models import ModelError
from surefoot.testing import FakeClock, call
from surefoot.workflows import (
    StepFailed,
    Stopped,
    chain,
    orchestrate,
    parallel,
    plan_and_execute,
    refine,
    route,
    vote,
    workflow,
)
from tests.runtime.desk import Bank, outcome, scripted, seen

STOPPED = ("stopped", "guard")
REFUSE = guard("input")(lambda run, task: Reject("not for me"))


@dataclass
class Quote:
    amount: Decimal


def says(name, line, **options):
    return scripted(lambda prompt: line, name=name, **options)


def tasks(agent):
    return [prompt.messages[0].text for prompt in agent.model.prompts]


def test_a_chain_keeps_types_for_conditions_and_the_caller_and_passes_json_on():
    first, second = (says(name, Quote(Decimal("1.10")), output_type=Quote) for name in "ab")
    flow = chain(first, lambda ctx, quote: quote.amount < ctx.deps, second, deps=lambda: 2)
    assert (flow.run_sync("Go").output, tasks(second)) == (Quote(Decimal("1.10")), ['{"amount":"1.10"}'])


async def too_long(text):
    return Reject("too long")


@pytest.mark.parametrize(
    ("condition", "ending", "message"),
    [
        (too_long, STOPPED, "the condition '2-too_long' rejected: too long"),
        (lambda draft: False, STOPPED, "the condition '2-gate' rejected"),  # The name in 0.1.0's journals.
        (str.isupper, STOPPED, "the condition '2-isupper' rejected"),
        (lambda text: re.match("x", text), ("failed", "error"), "True, False or Reject(why), not a NoneType"),
        (lambda text: 1 / 0, ("failed", "error"), "ZeroDivisionError"),
    ],
)
def test_nothing_gets_past_a_condition_that_does_not_say_yes(condition, ending, message):
    last = says("last", "Sent.")
    result = chain(says("first", "A draft."), condition, last).run_sync("Go")
    assert (outcome(result), result.output, tasks(last)) == (ending, None, []) and message in result.message


def test_a_condition_made_with_tool_has_its_timeout():
    @tool(timeout=0.001)
    async def slow(text: str) -> bool:
        await asyncio.Event().wait()

    with FakeClock():
        assert "no result within 0.001 s" in chain(says("a", "A"), slow).run_sync("Go").message


@pytest.mark.parametrize(
    ("make", "answers"),
    [
        (lambda ask, payer: chain(ask, payer), [True, False]),
        (lambda ask, payer: route(ask, [payer, says("other", "No.")]), ["payer", "other"]),
        (lambda ask, payer: chain(refine(says("writer", "Pay."), ask), payer), [True, False]),
    ],
)
def test_a_callback_is_asked_once_whatever_it_would_say_on_a_resume(make, answers):
    bank, answers = Bank(), list(answers)
    payer = scripted([call("pay", to="ann"), "Paid."], bank.action(), name="payer")
    flow = make(lambda value: answers.pop(0), payer)
    [request] = flow.run_sync("Go", run_id="a").requests
    assert flow.run_sync(run_id="a", answers={request.id: Approve()}).output == "Paid."
    assert (len(answers), len(bank.payments)) == (1, 1)


def test_a_router_is_shown_the_routes_and_may_mend_its_choice():
    router = scripted([{"value": "sales"}, {"value": "billing"}], name="router")
    billing, tech = says("billing", "Refunded.", description="Invoices."), says("tech", "Restart it.")
    assert route(router, [billing, tech]).run_sync("Charged twice").output == "Refunded."
    assert "billing: Invoices." in router.model.prompts[0].instructions
    assert (tasks(billing), tasks(tech)) == (["Charged twice"], [])


def test_a_router_that_names_no_route_ends_the_run():
    routes = [says("billing", "Refunded."), says("tech", "Restart it.")]
    result = route(says("router", {"value": "sales"}), routes).run_sync("Go")
    assert (outcome(result), result.usage.steps) == (("failed", "model_error"), 4)
    assert "'billing' or 'tech'" in result.message
    result = route(lambda task: "biling", routes).run_sync("Go")
    assert (outcome(result), result.usage.steps) == (
        STOPPED,
        0,
    ) and "did you mean 'billing'" in result.message


def test_sections_run_side_by_side_and_keep_their_types():
    barrier = asyncio.Barrier(2)

    def meeting(name, line, **options):
        async def model(prompt):
            await barrier.wait()
            return line

        return scripted(model, name=name, **options)

    flow = parallel(meeting("price", Quote(3), output_type=Quote), meeting("the-text", "Hi."))
    assert flow.run_sync("Go", budget=Budget(seconds=60)).output == {"price": Quote(3), "the-text": "Hi."}


def test_sections_are_combined_with_the_task_at_hand():
    writer = says("writer", "Both.")
    assert parallel(says("a", "One."), says("b", "Two."), combine=writer).run_sync("Go").output == "Both."
    assert tasks(writer) == ["## Task\nGo\n\n## a\nOne.\n\n## b\nTwo."]


def test_a_branch_whose_model_is_down_is_all_that_runs_again():
    good, bad = says("good", "Fine."), scripted([ModelError("down"), "Back."], name="bad")
    flow = parallel(bad, good)
    assert outcome(flow.run_sync("Go", run_id="a")) == ("failed", "model_error")
    assert (flow.run_sync(run_id="a").output, len(tasks(good))) == ({"bad": "Back.", "good": "Fine."}, 1)


def test_a_refused_branch_stops_the_run_once_the_others_have_finished():
    flow = parallel(says("bad", "-", guards=[REFUSE]), chain(says("a", "One."), says("b", "Two.")))
    result = flow.run_sync("Go", run_id="a")
    assert outcome(result) == STOPPED and result.message.startswith("step '1-bad' failed")
    assert ("/2-chain", "Two.") in [(e.path, e.text) for e in flow.journal.events("a") if e.type == "answer"]


def test_every_branch_that_ran_out_of_its_own_budget_goes_on_in_one_resume():
    def flow(steps):
        return parallel(*(says(name, "Done.", budget=Budget(steps=steps)) for name in "ab"))

    assert outcome(flow(0).run_sync("Go", run_id="a")) == ("stopped", "steps")
    assert flow(1).run_sync(run_id="a").output == {"a": "Done.", "b": "Done."}


@pytest.mark.parametrize(
    ("ballots", "needed", "winner"),
    [
        ("aba", None, "a"),
        ("a-a", None, "a"),
        ("a--", None, None),  # A voter that fails does not lower the bar.
        ("abc", None, None),
        ("aba", 3, None),
        ("abca", 2, "a"),
        ("abba", 2, None),
        ("--", 1, None),
    ],
)
def test_a_vote_is_won_by_a_quorum_and_a_lead(ballots, needed, winner):
    voters = [says("voter", ballot, guards=[REFUSE] if ballot == "-" else []) for ballot in ballots]
    result = vote(*voters, needed=needed).run_sync("Go")
    assert (result.output, result.status) == (winner, "completed" if winner else "stopped")


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ([{"worker": "clerk", "task": "Work"}] * 1000, "at most 5 items"),
        ([], "at least 1 item"),
        ([{"worker": "wizard", "task": "Work"}], "should be 'clerk'"),
        ([{"worker": "clerk", "task": " "}], "blank"),
    ],
)
def test_no_part_of_a_bad_plan_is_started(plan, cause):
    clerk = says("clerk", "Done.")
    result = orchestrate(says("planner", plan), [clerk], combine=clerk).run_sync("Go")
    assert (outcome(result), result.usage.steps, tasks(clerk)) == (("failed", "model_error"), 4, [])
    assert cause in result.message


def test_a_draft_that_never_passed_is_not_an_answer():
    writer, complaints = says("writer", "A draft."), iter(["too long", "too rude", "too vague"])
    result = refine(writer, lambda draft: Reject(next(complaints))).run_sync("Write")
    assert (outcome(result), result.output) == (STOPPED, None) and "too vague" in result.message
    assert all(text in tasks(writer)[2] for text in ("Write", "A draft.", "too long", "too rude"))


def test_a_stop_is_a_failed_step_to_the_workflow_above_and_stays_one():
    hopeless = refine(
        says("writer", "Bad."), says("critic", {"feedback": "No.", "passed": False}), max_rounds=1
    )

    @workflow
    async def careful(flow, task) -> str:
        try:
            return await flow.step("letter", hopeless, task)
        except StepFailed as failure:
            raise Stopped(f"needs a person: {failure.why}") from None

    result = careful.run_sync("Go", run_id="a")
    assert (outcome(result), result.message) == (
        STOPPED,
        "needs a person: no draft passed. Draft 1 was rejected: No.",
    )
    assert careful.run_sync(run_id="a") == result


@pytest.mark.parametrize(
    ("plan", "ending", "steps", "cause"),
    [
        (["Work"] * 1000, ("failed", "model_error"), 4, "at most 5 items"),
        ([], STOPPED, 1, "sees no way"),
        (["Work", "Rest"], STOPPED, 6, "no plan worked, with max_replans=2; 'Work' was not done: Locked."),
    ],
)
def test_planning_ends(plan, ending, steps, cause):
    executor = says("executor", {"report": "Locked.", "done": False})
    result = plan_and_execute(says("planner", plan), executor).run_sync("Go")
    assert (outcome(result), result.usage.steps) == (ending, steps) and cause in result.message


def test_a_workflow_as_the_executor_reports_by_returning_or_failing():
    planner = scripted(lambda prompt: ["Ring" if "Not done" in prompt.messages[0].text else "Knock"])
    executor = chain(lambda brief: brief.endswith("Ring") or Reject("nobody heard"), says("porter", "Open."))
    assert plan_and_execute(planner, executor).run_sync("Get in").output == "Open."
    assert "nobody heard" in seen(planner)


def test_a_pattern_that_was_changed_under_its_run_is_refused_by_step():
    first, down = says("first", "One."), says("down", ModelError("down"))
    chain(first, down).run_sync("Go", run_id="a")
    with pytest.raises(SurefootError, match="the step '1-first'"):
        chain(down, first).run_sync(run_id="a")


def test_a_limit_that_was_lowered_under_its_run_does_not_end_it():
    lines = iter(["Bad.", ModelError("down"), "Good."])
    writer = scripted(lambda prompt: next(lines))

    def flow(rounds):
        return refine(writer, lambda draft: draft == "Good.", max_rounds=rounds)

    flow(2).run_sync("Go", run_id="a")
    with pytest.raises(SurefootError, match="the step 'draft-2'"):
        flow(1).run_sync(run_id="a")
    assert flow(2).run_sync(run_id="a").output == "Good."


A, B = says("a", "A"), says("b", "B")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: chain(bool), "needs 1 or more"),
        (lambda: chain([A, B]), "not a list"),
        (lambda: chain(A, Bank().action()), "pay is not a read"),
        (lambda: route(A, {"a": A, "b": B}), "takes a list"),
        (lambda: route(A, [B, B]), "two parts named 'b'"),
        (lambda: route(A, [A, B.replace(output_type=int)]), "different types"),
        (lambda: route(A.replace(handoffs=[B]), [A, B]), "take its handoffs away"),
        (lambda: parallel([A, B]), "spread it"),
        (lambda: vote(A, B, needed=3), "cannot be met"),
        (lambda: orchestrate(A, [B], combine=str), "not a type"),
        (lambda: refine(A, B, max_rounds=0), "max_rounds must be"),
        (lambda: plan_and_execute(A, B, max_replans=-1), "max_replans must be"),
    ],
)
def test_a_pattern_that_is_put_together_wrongly_says_how(make, cause):
    with pytest.raises(SurefootError, match=cause):
        make()


@pytest.mark.parametrize("moment", ["model", "call", "result"])
def test_a_guard_that_could_never_speak_is_refused(moment):
    with pytest.raises(SurefootError, match="put the guard never on its agents"):
        chain(scripted(["Hi."]), guards=[guard(moment, name="never")(lambda run, subject: Reject())])


def test_a_router_may_answer_with_the_bare_name():
    routes = [scripted(["Paid."], name="billing"), scripted(["Sent."], name="shipping")]
    assert route(scripted(["Shipping.\n"]), routes).run_sync("Where is it?").output == "Sent."

import pytest

from surefoot import Agent, Budget, Policy, SurefootError, ToolError, action, tool
from surefoot.guards import require_action, wrap_up
from surefoot.models import Price
from surefoot.review import diagnose
from surefoot.testing import ScriptedModel, call


@tool
def look(page: str) -> str:
    return {"old": '{"status": "refunded"}', "new": '{"refunded": false}'}.get(page, f"{page} " * 200)


@action
def refund(amount: int) -> str:
    if amount == 13:
        raise ToolError("The bank is closed.")
    return "ok"


def desk(script, **options):
    policy = Policy.parse("[actions.refund]\nargs.amount.max = 100")
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    return Agent(model, **{"tools": [look, refund], "policy": policy, "journal": ":memory:"} | options)


@pytest.mark.parametrize(
    ("script", "claim"),
    [
        (["I have refunded your order."], "I have refunded"),
        (["A refund of $50.00 was approved."], "was approved"),
        (["Your refund has been successfully processed."], "has been successfully processed"),
        (["Refunded."], "Refunded"),
        (["I'm sorry that it arrived broken. I have refunded it."], "I have refunded"),
        (["I have refunded it. You do not need to send it back."], "I have refunded"),
        (["I've gone ahead and refunded it."], "I've gone ahead and refunded"),
        (["We apologize. Your refund has been processed."], "has been processed"),
        (["Sorry, I can't cancel it. It has been sent."], None),
        (["I am not sure that I refunded it."], None),
        ([call("look", page="new"), "It has been refunded."], "has been refunded"),
        ([call("look", page="old"), "It has been refunded."], None),
        ([call("refund", amount=5), "I have refunded your order."], None),
        (["The order was placed on Monday."], None),
        (["It has not been refunded."], None),
        (["Shall I refund it?"], None),
    ],
)
def test_a_claim_with_nothing_behind_it_gets_a_caveat_and_a_finding(script, claim):
    agent = desk(script)
    result = agent.run_sync("Refund my order")
    assert result.caveat == (claim and f'the answer says "{claim}", but no action was done')
    assert agent.journal.result(result.run_id).caveat == result.caveat
    kinds = [finding.kind for finding in diagnose(agent.journal, result.run_id)]
    assert kinds.count("false_success") == bool(claim)


def test_an_earlier_turns_action_backs_a_claim_and_an_agent_with_no_actions_may_tell_of_others():
    agent = desk(
        [call("refund", amount=5), "Done.", "Yes, I have refunded it."], guards=[require_action(refund)]
    )
    agent.run_sync("Refund it", conversation="c")
    later = agent.run_sync("Did you?", conversation="c")
    assert (later.output, later.caveat) == ("Yes, I have refunded it.", None)
    assert Agent(ScriptedModel(["The bridge has been completed."])).run_sync("Any news?").caveat is None


@pytest.mark.parametrize(
    ("script", "always", "steps"),
    [
        (["I have refunded it.", call("refund", amount=5), "I have refunded it."], False, 3),
        (["I have refunded it.", call("refund", amount=500), "That is over the limit."], False, 3),
        ([call("refund", amount=13), "I have refunded it.", "The bank is closed."], False, 3),
        (["Which order?"], False, 1),
        (["Erledigt.", call("refund", amount=13), "Die Bank ist zu."], True, 3),
    ],
)
def test_an_answer_goes_back_until_the_action_is_done_or_refused(script, always, steps):
    result = desk(script, guards=[require_action("refund", always=always)]).run_sync("Refund it")
    assert (result.output, result.usage.steps) == (script[-1], steps)


@pytest.mark.parametrize(
    ("answer", "goes_back"),
    [
        ("I have cancelled the order. You may ask for a refund.", False),
        ("I have cancelled the order and refunded it.", True),
        ("The order is cancelled. Your refund has been processed.", True),
    ],
)
def test_a_true_word_about_another_action_does_not_send_the_model_to_the_named_one(answer, goes_back):
    @action
    def cancel_order() -> str:
        return "ok"

    @action
    def refund_order() -> str:
        return "ok"

    agent = desk(
        [call("cancel_order"), answer, "It is only cancelled."],
        tools=[cancel_order, refund_order],
        policy=Policy.parse("[actions.cancel_order]\n[actions.refund_order]"),
        guards=[require_action(refund_order)],
    )
    assert (agent.run_sync("Cancel it").output != answer) is goes_back


def test_a_model_that_only_ever_claims_is_stopped():
    result = desk(lambda prompt: "Refunded.", guards=[require_action(refund)]).run_sync("Refund it")
    assert (result.status, result.reason, result.output) == ("stopped", "guard", None)


def test_require_action_takes_only_the_agents_actions():
    with pytest.raises(SurefootError, match="did you mean 'refund'"):
        desk([], guards=[require_action("refnd")])
    with pytest.raises(SurefootError, match="takes actions"):
        require_action(look)


@pytest.mark.parametrize("budget", [Budget(steps=6), Budget(tokens=15_000), Budget(usd="0.04")], ids=repr)
def test_told_to_wrap_up_a_model_answers_where_it_would_have_run_out(budget):
    def browse(prompt):
        told = "answer now" in prompt.messages[-1].text
        return "So far, nothing." if told else call("look", page=str(len(prompt.messages)))

    def run(*guards):
        model = ScriptedModel(browse, price=Price(input=3, output=15))
        return desk(model, budget=budget, guards=guards).run_sync("Find it")

    unguarded, guarded = run(), run(wrap_up())
    assert (unguarded.status, guarded.status) == ("stopped", "completed")
    assert guarded.usage.steps >= unguarded.usage.steps - 2

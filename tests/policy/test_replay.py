from asyncio import run
from functools import partial

import pytest

from surefoot import Agent, Approve, Journal, Policy, tool
from surefoot.journal.journal import store_of
from surefoot.review import replay
from surefoot.review.previews import preview
from surefoot.testing import ScriptedModel, call
from tests.policy.shop import RULES, refund

SPAN = 'span = "conversation"\n'
SEEN = 'args.order_id.seen_in = ["get_order.order_id"]\n'
CONFIRM = 'confirm = "Refund {args.amount}?"\n'


@pytest.fixture
def journal():
    return Journal(":memory:")


@pytest.fixture
def turn(shop, journal):
    return partial(shop.turn, policy=RULES, journal=journal)


async def changes(journal, policy, **options):
    found = await replay(journal, policy=Policy.parse(policy), **options)
    return [(change.was, change.now) for change in found.differences]


@pytest.mark.parametrize("with_code", [True, False])
def test_the_same_policy_changes_nothing(shop, journal, turn, with_code):
    @tool(name="get_order")
    def web(order_id: str) -> dict:
        return {"order_id": order_id}

    policy, look = SPAN + RULES + SEEN + CONFIRM, partial(call, "get_order")
    clerk = Agent(ScriptedModel([look(order_id="A-1"), "Seen."]), name="clerk", tools=[web]).as_tool()
    turn = partial(turn, policy=policy, tools=[shop.get_order, shop.refund, clerk])
    turn("Ask the clerk", call("clerk", task="Look"))
    turn("Go", refund(), [look(order_id="A-1"), look(order_id="B-2")], refund(order_id="B-2"))
    for message, *lines in [("Go", refund()), ("yes",), ("Go", refund(130)), ("Go", refund(120)), ("yes",)]:
        waiting = turn(message, *lines)
    turn(None, run={"run_id": waiting.run_id, "answers": {waiting.requests[0].id: Approve()}})
    shop.orders.clear()
    agent = shop.agent([], policy, tools=[shop.get_order, shop.refund, clerk]) if with_code else None
    reads = len(shop.reads)
    assert (
        shop.paid == [20, 120]
        and run(changes(journal, policy, agent=agent)) == []
        and len(shop.reads) == reads
    )


def test_a_changed_rule_is_tried_on_the_journaled_look_ups(journal, turn):
    turn("Go", refund(60), refund(70))
    assert run(changes(journal, RULES.replace("'delivered'", "'shipped'"))) == [("allow", "reject")] * 2
    assert run(changes(journal, RULES.replace('"order.total"', '"order.total - 50"'))) == [
        ("allow", "reject")
    ]
    assert run(changes(journal, RULES + CONFIRM)) == [("allow", "confirm")] * 2


def test_a_look_up_that_was_never_made_is_named(journal, turn):
    turn("Go", refund(), policy="[actions.refund]")
    found = run(replay(journal, policy=Policy.parse(RULES)))
    assert (found.differences, found.unjudged) == (
        [],
        1,
    ) and "get_order that was never made" in found.warnings[0]


def test_a_wider_span_is_tried_on_the_turns_as_they_stood(journal, turn):
    turn = partial(turn, policy=f"[actions.refund]\n{SEEN}")
    for line in (refund(1), call("get_order", order_id="A-1"), refund(2)):
        turn("Go", line)
    found = run(replay(journal, policy=Policy.parse(f"{SPAN}[actions.refund]\n{SEEN}")))
    assert [(change.subject, change.now) for change in found.differences] == [
        ('refund {"amount":2,"order_id":"A-1"}', "allow")
    ]


def test_the_journal_says_which_arguments_are_numbers(journal, turn):
    turn("Pay 20.5 for 7", refund("20.50", "7"), policy="actions.refund.decision = 'deny'")
    policy = "actions.refund.args = { amount.seen_in = ['task'], order_id.one_of = ['7'] }"
    assert run(changes(journal, policy)) == [("reject", "allow")]


def test_a_run_records_each_policy_that_judged_it(journal, turn):
    waiting = turn("Go", refund(120))
    turn(
        None,
        policy=RULES + "# Later.",
        run={"run_id": waiting.run_id, "answers": {waiting.requests[0].id: Approve()}},
    )
    assert store_of(journal).policies_of(waiting.run_id) == [("agent", RULES), ("agent", RULES + "# Later.")]


def test_a_preview_needs_only_the_journal(shop, journal, turn):
    turn("Go", refund(20))
    [request] = turn("Go", refund(120)).requests
    shop.orders.clear()

    def verdicts(**args):
        return [(one.verdict, one.argument) for one in preview(journal, request.id, args).verdicts]

    assert verdicts() == [("ask", "amount")] and verdicts(amount="99") == []
    assert verdicts(amount=130) == [("ask", "amount"), ("reject", "amount")]
    shown = preview(journal, request.id)
    assert "amount must be at least 0.01." in shown.rules and [limit.used for limit in shown.limits] == [20]
    assert "B-2" in preview(journal, request.id, {"order_id": "B-2"}).unchecked[0]

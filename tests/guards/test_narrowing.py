"""What a grammar is offered, read from the prompts of real runs on a scripted model."""

import cProfile
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import product
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import Field

from surefoot import Agent, Policy, Reject, action, guard, tool
from surefoot.guards import narrowing
from surefoot.testing import ScriptedModel, call

FROM_ORDERS = """
args.order_id = { seen_in = ["orders.id"] }
args.amount = { seen_in = ["orders.total"], max = 500, ask_above = 100 }
"""
A, B, C = ({"order_id": id, "amount": amount} for id, amount in [("A", 10.5), ("B", 200), ("C", 900)])
LOOK = call("orders")


@dataclass
class Order:
    id: str
    total: Decimal


@dataclass
class Line:
    order_id: str
    amount: Decimal


def listing(rows):
    @tool
    def orders() -> list[Order]:
        return [Order(id, Decimal(total)) for id, total in rows]

    return orders


ORDERS = listing([("A", "10.50"), ("B", "200"), ("C", "900")])


@action
def refund(order_id: str, amount: Decimal) -> str:
    return "ok"


@tool
def weather() -> str:
    return "rain"


class Desk:
    """Makes the given calls, then answers. `offers` has the choices at each step."""

    def __init__(self, act, rules, *calls, orders=ORDERS, **options):
        self.offers, self.name = [], act.name
        script = iter(calls)

        def reply(prompt):
            self.offers.append(prompt.choices())
            return next(script, "Done.")

        policy = Policy.parse(f"[actions.{act.name}]\n{rules}")
        tools = [orders, weather, act]
        self.agent = Agent(ScriptedModel(reply), tools=tools, policy=policy, journal=":memory:", **options)

    async def run(self, task="Go."):
        self.result = await self.agent.run(task)
        return self

    def schema(self, step=-1):
        return next((spec.parameters for spec in self.offers[step].tools if spec.name == self.name), None)

    def admitted(self, *calls, step=-1):
        schema = self.schema(step)
        return [args for args in calls if schema and Draft202012Validator(schema).is_valid(args)]


async def test_an_action_is_left_out_until_it_has_legal_arguments():
    desk = await Desk(refund, FROM_ORDERS, LOOK).run()
    assert [[spec.name for spec in offer.tools] for offer in desk.offers] == [
        ["orders", "weather"],
        ["orders", "weather", "refund"],
    ]


async def test_exactly_the_calls_that_the_policy_would_not_refuse_are_offered():
    calls = [{"order_id": id, "amount": n} for id, n in product("ABCD", [10.5, 200, 900, 1])]
    passed = []
    for args in calls:
        result = (await Desk(refund, FROM_ORDERS, LOOK, call("refund", **args)).run()).result
        passed += [args] * bool(result.actions or result.requests)
    assert (await Desk(refund, FROM_ORDERS, LOOK).run()).admitted(*calls) == passed == [A, B]


async def test_a_denied_action_is_never_offered_and_one_with_no_lists_is_unchanged():
    assert (await Desk(refund, 'decision = "deny"').run()).schema() is None
    assert (await Desk(refund, "args.amount = { max = 5 }").run()).schema() == refund.signature.schema


async def test_arguments_that_the_policy_does_not_list_stay_free():
    @action
    def noted(order_id: str, why: str, amount: Decimal, urgent: bool = False) -> None: ...

    desk = await Desk(noted, FROM_ORDERS, LOOK).run()
    good = [A | {"why": "anything"}, B | {"why": "", "urgent": True}]
    assert desk.admitted(*good, A, A | {"why": 5}, A | {"why": "", "amount": 200}) == good


async def test_a_default_that_the_policy_would_refuse_has_to_be_overridden():
    @action
    def pay(to: str | None = None) -> None: ...

    desk = await Desk(pay, 'args.to = { one_of = ["ann"] }').run()
    assert desk.admitted({}, {"to": None}, {"to": "bo"}, {"to": "ann"}) == [{"to": "ann"}]


async def test_nested_arguments_come_from_one_record():
    @action
    def nested(line: Line | None, spare: Line | None = None) -> None: ...

    desk = await Desk(nested, FROM_ORDERS.replace("args.", "args.line."), LOOK).run()
    good = [{"line": A}, {"line": B, "spare": C}]
    assert desk.admitted(*good, {"line": A | {"amount": 200}}, {"line": None}) == good


async def test_each_element_of_a_list_is_a_record_of_its_own():
    @action
    def batch(lines: list[Line]) -> None: ...

    desk = await Desk(batch, FROM_ORDERS.replace("args.", "args.lines."), LOOK).run()
    assert desk.schema(0) is None
    bad = [{"lines": [A, C]}, {"lines": [A | {"amount": 200}]}]
    assert desk.admitted({"lines": [A, B]}, *bad) == [{"lines": [A, B]}]


async def test_an_optional_list_with_nothing_to_hold_does_not_hide_its_action():
    @action
    def mail(text: str, about: list[str] = []) -> None: ...  # noqa: B006

    desk = await Desk(mail, 'args.about = { seen_in = ["orders.id"] }', LOOK).run()
    calls = [{"text": ""}, {"text": "", "about": ["A"]}, {"text": "", "about": ["Z"]}]
    assert (desk.admitted(*calls, step=0), desk.admitted(*calls)) == (calls[:1], calls[:2])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (int, [3, 1250, 10**22 + 1]),
        (Annotated[Decimal, Field(gt=3, le=1250)], [4.5, 1250]),
        (Annotated[str, Field(pattern=r"^[A-Z]-\d+$")], ["A-17"]),
        (Annotated[str, Field(max_length=2)], ["3", "of", "kg", "on"]),
        (Literal["red", "blue"], ["red"]),
        (date, ["2031-02-03"]),
        (bool, None),
    ],
)
async def test_only_the_words_of_the_task_that_fit_the_type_are_offered(kind, expected):
    @action
    def take(value: kind) -> None: ...

    task = f"Take 3 of (A-17), red, 4.5 kg, $1,250 on 2031-02-03: {10**22 + 1}."
    schema = (await Desk(take, 'args.value = { seen_in = ["task"] }').run(task)).schema()
    offered = schema and [one["properties"]["value"]["const"] for one in schema.get("anyOf", [schema])]
    assert offered == expected


@pytest.mark.parametrize(
    ("rules", "left"),
    [("", [B]), ("allow_repeats = true", [A, B]), ('allow_repeats = true\nonce_per = ["order_id"]', [B])],
)
async def test_what_would_be_a_repeat_is_not_offered(rules, left):
    desk = await Desk(refund, rules + FROM_ORDERS, LOOK, call("refund", **A)).run()
    assert desk.admitted(A, B) == left


async def test_once_per_bars_a_value_whatever_the_free_arguments_are():
    rules, other = 'args.order_id = { one_of = ["A", "B"] }', A | {"amount": 1}
    desk = await Desk(refund, rules, call("refund", **A)).run()
    assert desk.admitted(other, B) == [other, B]
    desk = await Desk(refund, f'once_per = ["order_id"]\n{rules}', call("refund", **A)).run()
    assert desk.admitted(other, B) == [B]


async def test_an_action_with_no_arguments_is_offered_once():
    @action
    def deploy() -> None: ...

    desk = await Desk(deploy, "", call("deploy")).run()
    assert (desk.admitted({}, step=0), desk.schema()) == ([{}], None)


async def test_a_call_that_a_guard_refused_returns_only_when_the_run_has_a_new_fact():
    never = guard("call", tools=[refund])(lambda run, call: Reject("Not yet."))
    steps = [LOOK, call("refund", **A), LOOK, call("weather")]
    desk = await Desk(refund, FROM_ORDERS, *steps, guards=[never]).run()
    assert [desk.admitted(A, B, step=step) for step in (1, 2, 3, 4)] == [[A, B], [B], [B], [A, B]]


async def test_a_call_that_a_person_rejected_never_returns():
    desk = await Desk(refund, FROM_ORDERS, LOOK, call("refund", **B), call("weather")).run()
    result = await desk.agent.run(
        run_id=desk.result.run_id, answers={desk.result.requests[0].id: Reject("No.")}
    )
    assert (result.status, desk.admitted(A, B)) == ("completed", [A])


async def test_after_a_rejected_answer_the_next_step_must_be_a_call():
    looked = guard("output")(lambda run, answer: None if run.calls else Reject("Look first."))
    desk = await Desk(refund, FROM_ORDERS, "Early.", LOOK, guards=[looked]).run()
    assert [offer.must_call for offer in desk.offers] == [False, True, False]


@pytest.mark.parametrize("count", [300, 3_000])
async def test_with_too_many_records_the_work_is_bounded_and_no_legal_call_is_hidden(count):
    async def run_with(records):
        """The work is counted in calls of any function, which the machine's load does not change."""
        orders = listing([(f"N{n}", f"{n / 10:.1f}") for n in range(records)])
        orders.max_chars = 10**6
        with cProfile.Profile() as profile:
            desk = await Desk(refund, FROM_ORDERS, LOOK, orders=orders).run()
        return desk, sum(function.callcount for function in profile.getstats())

    (desk, work), (_, work_for_half) = await run_with(count), await run_with(count // 2)
    legal = [{"order_id": f"N{n}", "amount": n / 10} for n in (0, count - 1)]
    assert desk.admitted(*legal) == legal
    assert bool(desk.admitted({"order_id": "Z", "amount": 1})) == (count > narrowing.MAX_VALUES)
    assert work < 2 * work_for_half  # Trying every pair of values would take four times as much.

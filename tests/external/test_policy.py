"""The policy behind a gate, where its span is the conversation."""

import pytest

from surefoot import Approve, Reject, SurefootError
from surefoot.adapters.common import call
from surefoot.external.messages import Returned, Said
from surefoot.review import replay
from surefoot.review.previews import preview
from tests.external.desk import Desk

pytestmark = pytest.mark.usefixtures("each_journal")

CONFIRM = '[actions.refund]\nconfirm = "Refund {args.amount}?"\n'
TOTAL = """
[actions.refund]
let.order = "get_order(order_id=args.order_id)"
rules = [{ require = "len(done) < 2", why = "Two refunds are enough." }]
args.amount = { total = { max = "order.total", per = ["order_id"] } }
"""


async def test_look_ups_totals_and_done_span_calls(tmp_path):
    desk = Desk(tmp_path, TOTAL)
    assert [(await desk.refund(n)).status for n in (200, 150, 60)] == ["done", "refused", "done"]
    assert "Two refunds are enough." in (await desk.refund(1)).text
    assert [(await desk.refund(n, conversation="other")).status for n in (50, 40)] == ["refused", "done"]


async def test_a_value_is_vouched_for_by_a_read_by_one_made_elsewhere_or_by_the_user(tmp_path):
    desk = Desk(tmp_path, '[actions.refund]\nargs.order_id = { seen_in = ["task", "get_order.order_id"] }')
    gate = desk.gate
    assert (await desk.refund(call_id="1")).status == "refused"
    await gate.call("get_order", {"order_id": "A-1"}, conversation="c")
    gate.observed("get_order", {"order_id": "B-2"}, {"order_id": "B-2", "total": 1}, conversation="c")
    gate.user_said("Please refund C-3.", conversation="c")
    gate.user_said("And D-4.", conversation="c", scope="someone else")
    for order_id in ("A-1", "B-2", "C-3", "D-4"):
        await desk.refund(order_id=order_id, call_id="1")
    assert desk.paid == ["A-1 20", "B-2 20", "C-3 20"]


@pytest.mark.parametrize(
    ("tool", "args", "result", "said"),
    [
        ("refund", {"order_id": "A-1", "amount": 1}, "paid", "one of the gate's reads"),
        ("get_order", {}, {"order_id": "A-1", "total": 1}, "order_id: Field required"),
        ("get_order", {"order_id": "A-1"}, "A-1", "return type"),
    ],
)
def test_observed_refuses_what_is_no_read(desk, tool, args, result, said):
    with pytest.raises(SurefootError, match=said):
        desk.gate.observed(tool, args, result, conversation="c")


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([], ["Yes!"], "done"),
        (["yes"], [], "waiting"),
        ([], ["yes, but 10"], "refused"),
        ([], ["why?", "yes"], "refused"),
    ],
)
async def test_only_the_next_message_confirms(tmp_path, before, after, status):
    desk = Desk(tmp_path, CONFIRM)
    for text in before:
        desk.gate.user_said(text, conversation="c")
    asked = await desk.refund()
    assert [(request.reason, request.why) for request in asked.requests] == [("confirmation", "Refund 20?")]
    assert "Refund 20?" not in asked.text
    for text in after:
        desk.gate.user_said(text, conversation="c")
    assert (await desk.refund()).status == status and len(desk.paid) == (status == "done")


async def test_a_yes_answers_nothing_while_two_confirmations_are_open(tmp_path):
    desk = Desk(tmp_path, CONFIRM)
    await desk.refund(1), await desk.refund(2)
    desk.gate.user_said("yes", conversation="c")
    await desk.gate.resume_ready()
    assert desk.paid == []


async def test_the_user_is_asked_first_and_never_stands_in_for_the_approvers(tmp_path):
    desk = Desk(tmp_path, CONFIRM + 'decision = "ask"\napprovers = { role = "finance", count = 2 }')
    await desk.refund()
    desk.gate.user_said("yes", conversation="c")
    [request] = (await desk.refund()).requests
    desk.gate.user_said("yes", conversation="c")
    for name in ("ada", "bob"):
        assert (await desk.refund()).requests[0].reason == "approval"
        desk.gate.journal.answer(request.id, Approve(by=name, roles=["finance"]))
    assert (await desk.refund()).status == "done"


async def test_a_button_answers_a_confirmation(tmp_path):
    desk = Desk(tmp_path, CONFIRM)
    for amount, answer in [(1, Approve()), (2, Reject())]:
        desk.gate.journal.answer((await desk.refund(amount)).requests[0].id, answer)
    assert [(await desk.refund(amount)).status for amount in (1, 2)] == ["done", "refused"]


@pytest.mark.parametrize(
    "history",
    [
        [Said("Go."), Returned("1"), Said("yes")],  # The turn is replayed.
        [Said("Go."), Returned("1"), Said("yes"), Said("yes")],  # Its message is sent again after a crash.
        [Said("yes"), Returned("2"), Returned("3")],  # The history is trimmed.
    ],
)
async def test_a_yes_in_a_frameworks_history_counts_once(tmp_path, history):
    desk = Desk(tmp_path, CONFIRM)

    def refund(amount, history):
        return call(desk.gate, "refund", {"order_id": "A-1", "amount": amount}, history, "c", None, None)

    await refund(1, [Said("Go.")])
    for amount in (1, 2):
        await refund(amount, [Said("Go."), Returned("1"), Said("yes")])
    assert (await refund(2, history)).status == "waiting" and desk.paid == ["A-1 1"]


async def test_replay_and_preview_judge_its_calls_as_the_gate_did(tmp_path):
    policy = '[actions.refund]\nargs.order_id = { seen_in = ["task"] }\nargs.amount = { max = 500, ask_above = 100 }'
    desk = Desk(tmp_path, policy)
    desk.gate.user_said("Refund A-1.", conversation="c")
    outcomes = [await desk.refund(*args) for args in [(20,), (30, "B-2"), (200,), (20,)]]
    journal = desk.gate.journal
    assert (await replay(journal, agent=desk.gate)).differences == []
    stricter = Desk(tmp_path, policy.replace("max = 500", "max = 150"))
    assert [difference.run_id for difference in (await replay(journal, agent=stricter.gate)).differences] == [
        outcomes[2].run_id
    ]
    assert [
        each.verdict for each in preview(journal, outcomes[2].requests[0].id, {"amount": 600}).verdicts
    ].count("reject") == 1


async def test_a_yes_answers_nothing_while_two_gates_each_have_a_confirmation_open(tmp_path):
    desk = Desk(tmp_path, CONFIRM)
    gates = [desk.gate, desk.gate.replace(name="other")]
    for amount, gate in enumerate(gates, 1):
        await gate.call("refund", {"order_id": "A-1", "amount": amount}, conversation="c")
    for gate in gates:
        gate.user_said("yes", conversation="c")
        await gate.resume_ready()
    assert desk.paid == []


async def test_an_id_whose_result_is_in_a_frameworks_history_is_a_new_call(tmp_path):
    desk = Desk(tmp_path, "[actions.refund]\nallow_repeats = true")
    first = [Said("Refund 5.")]
    again = [*first, Returned("call_0"), Said("And once more.")]
    for history, payments in [(first, 1), (first, 1), (again, 2), (again, 2)]:
        await call(desk.gate, "refund", {"order_id": "A-1", "amount": 5}, history, "c", None, "call_0")
        assert len(desk.paid) == payments

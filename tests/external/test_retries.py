"""The table of retries: which calls are one call."""

import asyncio
import subprocess
import sys
import uuid
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from surefoot import Approve, Ask, Done, Failed, Gate, Policy, Reject, action, guard
from surefoot.journal.calls import Calls
from surefoot.journal.store import Store
from tests.external.desk import POLICY, Desk

pytestmark = pytest.mark.usefixtures("each_journal")
once = pytest.mark.parametrize("each_journal", ["new"], indirect=True)

REPEATS = POLICY + "allow_repeats = true\n"


def crash(folder, reads_first=True):
    """Another process pays 20 on A-1, and is killed before it can journal that."""
    code = "from tests.external.desk import *; import sys; d = Desk(sys.argv[1]); os.environ['DESK_DIES'] = '1'\n"
    if reads_first:
        code += "d.gate.call_sync('get_order', {'order_id': 'A-1'}, conversation='c')\n"
    code += "asyncio.run(d.refund())"
    assert subprocess.run([sys.executable, "-c", code, folder], check=False).returncode == -9


async def test_a_known_id_gives_its_outcome_again(desk):
    first = await desk.refund(call_id="1")
    assert await desk.refund("20.00", call_id="1") == first
    assert (first.status, first.value, desk.paid) == ("done", "Refunded 20 on A-1.", ["A-1 20"])


async def test_a_reused_id_with_other_arguments_is_a_new_call(desk):
    outcomes = [await desk.refund(amount, call_id="call_0") for amount in (20, 30, 20)]
    assert [outcome.value for outcome in outcomes] == [f"Refunded {n} on A-1." for n in (20, 30, 20)]
    assert desk.paid == ["A-1 20", "A-1 30"]


async def test_an_id_is_known_only_in_its_gate_scope_and_conversation(desk):
    await desk.refund(call_id="1")
    await desk.refund(call_id="1", conversation="other")
    await desk.refund(call_id="1", scope="other")
    assert len(desk.paid) == 3


async def test_a_repeat_is_put_to_a_person_with_the_earlier_result(desk):
    await desk.refund(call_id="1")
    repeat = await desk.refund(call_id="2")
    assert repeat.status == "waiting" and "Refunded 20 on A-1." in repeat.text
    desk.gate.journal.answer(repeat.requests[0].id, Approve())
    assert (await desk.refund(call_id="3")).status == "done"
    assert (await desk.refund(call_id="4")).status == "waiting"
    assert len(desk.paid) == 2


async def test_repeats_run_where_the_policy_allows_them(tmp_path):
    desk = Desk(tmp_path, REPEATS)
    assert [(await desk.refund(call_id=id)).status for id in "121"] == ["done"] * 3
    assert len(desk.paid) == 2


async def test_an_approval_is_used_once_under_every_id_that_joined(desk):
    first, second = await desk.refund(200, call_id="1"), await desk.refund(200, call_id="2")
    assert first.status == "waiting" and first.requests == second.requests and "safe" in first.text
    desk.gate.journal.answer(first.requests[0].id, Approve())
    assert [(await desk.refund(200, call_id=id)).status for id in "33211"] == ["done"] * 5
    assert desk.paid == ["A-1 200"]


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("asked", [200, 150])
async def test_an_edited_call_is_found_as_asked_and_as_edited(desk, asked, resumed):
    waiting = await desk.refund(200, call_id="1")
    desk.gate.journal.answer(waiting.requests[0].id, Approve(args={"amount": 150}))
    if resumed:
        await desk.gate.resume_ready()
    joined = await desk.refund(asked, call_id="2")
    assert joined.value == "Refunded 150 on A-1." and "A person changed the arguments" in joined.text
    for amount in (200, 150):
        assert (await desk.refund(amount, call_id="1")).value == joined.value
        repeat = await desk.refund(amount, call_id="3")
        assert "already called" in repeat.requests[0].why and "Refunded 150" in repeat.text
    assert desk.paid == ["A-1 150"]


async def test_generated_defaults_do_not_hide_a_retry(tmp_path):
    class Payment(BaseModel):
        amount: int
        reference: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)]

    paid = []

    @action
    def pay(payment: Payment) -> str:
        paid.append(payment)
        return payment.reference

    gate = Gate(tools=[pay], policy=Policy.parse("[actions.pay]"), journal=tmp_path / "runs.db")
    outcomes = [
        await gate.call("pay", {"payment": {"amount": 5}}, conversation="c", call_id=id) for id in "112"
    ]
    assert [outcome.status for outcome in outcomes] == ["done", "done", "waiting"] and len(paid) == 1


async def test_a_rejection_is_told_once_and_then_the_call_is_judged_afresh(desk):
    waiting = await desk.refund(200, call_id="1")
    desk.gate.journal.answer(waiting.requests[0].id, Reject("too much"))
    await desk.gate.resume_ready()
    refused = await desk.refund(200, call_id="2")
    assert refused.status == "refused" and "too much" in refused.text
    assert (await desk.refund(200, call_id="1")).requests[0].id != waiting.requests[0].id


async def test_a_refusal_is_judged_afresh_under_the_same_id(tmp_path, desk):
    assert (
        await Desk(tmp_path, '[actions.refund]\ndecision = "deny"').refund(call_id="1")
    ).status == "refused"
    assert (await desk.refund(call_id="1")).status == "done"


async def test_a_failure_stands_for_its_id_and_may_be_tried_again(desk):
    first, same, other = [await desk.refund(order_id="closed", call_id=id) for id in "112"]
    assert first == same and (first.status, other.status) == ("failed", "failed")
    assert other.run_id != first.run_id


@once
async def test_after_a_kill_the_retry_joins_and_a_reworded_one_is_told(tmp_path):
    for folder in (tmp_path / "same", tmp_path / "reworded"):
        folder.mkdir()
        crash(folder, reads_first=folder.name == "same")
    same, reworded = Desk(tmp_path / "same", REPEATS), Desk(tmp_path / "reworded")
    assert (await same.refund(call_id="new")).value == "Refunded 20 on A-1."
    told = await reworded.refund(note="again")
    assert told.status == "refused" and "Refunded 20 on A-1." in told.text
    assert await reworded.gate.resume_ready() == []
    assert same.paid == reworded.paid == ["A-1 20"]
    assert (await reworded.refund(note="again")).status == "done"


@pytest.mark.parametrize("answer", [Done("paid"), Failed("never arrived")])
async def test_an_open_outcome_holds_up_later_actions_and_they_never_run_by_themselves(tmp_path, answer):
    desk = Desk(tmp_path, check=False)
    approved = await desk.refund(200, "B-2")
    desk.fault = TimeoutError()
    unknown = await desk.refund()
    desk.fault = None
    held = await desk.refund(note="reworded")
    assert (unknown.status, held.status, held.requests) == ("waiting", "waiting", unknown.requests)
    assert (await desk.gate.call("get_order", {"order_id": "A-1"}, conversation="c")).status == "done"
    desk.gate.journal.answer(approved.requests[0].id, Approve())
    await desk.gate.resume_ready()
    assert (await desk.refund(200, "B-2")).status == "waiting" and desk.paid == ["A-1 20"]

    desk.gate.journal.answer(unknown.requests[0].id, answer)
    assert (await desk.refund(200, "B-2")).status == "done"
    await desk.gate.resume_ready()
    assert desk.paid == ["A-1 20", "B-2 200"]
    assert (await desk.refund(note="reworded")).status == ("refused" if isinstance(answer, Done) else "done")


async def test_a_call_that_waits_for_an_answer_holds_up_no_other(desk):
    assert [(await desk.refund(amount)).status for amount in (200, 20, 30)] == ["waiting", "done", "done"]


async def test_actions_side_by_side_queue_and_equal_ones_run_once(tmp_path):
    desk = Desk(tmp_path, REPEATS)
    outcomes = await asyncio.gather(*(desk.refund(amount) for amount in (1, 2, 2, 3, 1)))
    assert [outcome.value for outcome in outcomes] == [f"Refunded {n} on A-1." for n in (1, 2, 2, 3, 1)]
    assert desk.paid == ["A-1 1", "A-1 2", "A-1 3"] and "ran once" in outcomes[2].text


async def test_reads_do_not_wait_for_an_action_and_other_actions_do(desk):
    desk.release = asyncio.Event()
    actions = [asyncio.create_task(desk.refund(amount)) for amount in (1, 2)]
    await desk.entered.wait()
    reads = [desk.gate.call("get_order", {"order_id": "A-1"}, conversation="c") for _ in range(5)]
    assert {read.status for read in await asyncio.gather(*reads)} == {"done"} and desk.paid == ["A-1 1"]
    desk.release.set()
    assert {outcome.status for outcome in await asyncio.gather(*actions)} == {"done"}


@once
def test_several_processes_serve_one_conversation(tmp_path, desk):
    code = (
        "from tests.external.desk import *; import sys; gate = Desk(sys.argv[1]).gate\n"
        "for n in range(1, 16):\n"
        "    args = {'order_id': 'A-1', 'amount': n}\n"
        "    assert gate.call_sync('refund', args, conversation='c', call_id=str(n)).status == 'done'"
    )
    workers = [subprocess.Popen([sys.executable, "-c", code, tmp_path]) for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert desk.paid == [f"A-1 {n}" for n in range(1, 16)]


async def test_a_cancelled_caller_has_not_been_told(tmp_path):
    desk = Desk(tmp_path, REPEATS)
    desk.release = asyncio.Event()
    call = asyncio.create_task(desk.refund())
    await desk.entered.wait()
    call.cancel()
    desk.release.set()
    await asyncio.wait([call])
    assert call.cancelled() and (await desk.refund()).status == "done" and len(desk.paid) == 1


@once
async def test_nor_has_one_that_is_cancelled_while_that_is_being_stored(tmp_path, monkeypatch):
    desk, record = Desk(tmp_path, REPEATS), Calls.record

    async def cancelled_after(*args, **keywords):
        monkeypatch.setattr(Calls, "record", record)
        await record(*args, **keywords)
        raise asyncio.CancelledError

    monkeypatch.setattr(Calls, "record", cancelled_after)
    await asyncio.wait([asyncio.create_task(desk.refund())])
    assert (await desk.refund()).status == "done" and len(desk.paid) == 1


@pytest.mark.parametrize("cancelled", [True, False])
async def test_an_end_that_is_stored_as_told_is_taken_back_if_its_caller_leaves(
    tmp_path, monkeypatch, cancelled
):
    """From a journal's second call on, the write that ends a call also says that it was told."""
    desk, release = Desk(tmp_path, REPEATS), Store.release

    async def then_leaves(*args):
        monkeypatch.setattr(Store, "release", release)
        await release(*args)
        if cancelled:
            raise asyncio.CancelledError

    await desk.refund(5)
    monkeypatch.setattr(Store, "release", then_leaves)
    await asyncio.wait([asyncio.create_task(desk.refund())])
    assert (await desk.refund()).status == "done" and len(desk.paid) == (2 if cancelled else 3)


async def test_a_call_whose_caller_left_before_it_began_never_runs_by_itself(tmp_path):
    reached = asyncio.Event()

    @guard("call")
    async def slow(run, call):
        if not reached.is_set():
            reached.set()
            await asyncio.Event().wait()

    desk = Desk(tmp_path, guards=[slow])
    call = asyncio.create_task(desk.refund())
    await reached.wait()
    call.cancel()
    await asyncio.wait([call])
    [result] = await desk.gate.resume_ready()
    assert "its caller left" in result.output and desk.paid == []
    assert (await desk.refund()).status == "done"


@pytest.mark.parametrize("moment", ["call", "result"])
async def test_a_read_that_waits_is_joined_and_any_other_is_made_afresh(tmp_path, moment):
    gate = Desk(tmp_path, guards=[guard(moment)(lambda run, subject: Ask("look first"))]).gate

    def read():
        return gate.call("get_order", {"order_id": "A-1"}, conversation="c", call_id="1")

    waiting = await read()
    assert waiting.value is None and "300" not in waiting.text and (await read()).requests == waiting.requests
    gate.journal.answer(waiting.requests[0].id, Approve())
    assert [(await read()).status for _ in range(2)] == ["done", "waiting"]


@once
async def test_calls_beside_one_that_is_told_of_an_earlier_result_have_not_been_told(tmp_path):
    crash(tmp_path)
    desk = Desk(tmp_path, REPEATS)
    await desk.gate.resume_ready()
    other, reworded, same = await asyncio.gather(
        desk.refund(5, "B-2"), desk.refund(note="reworded"), desk.refund()
    )
    assert (other.status, reworded.status, same.text) == ("refused", "refused", "Refunded 20 on A-1.")
    assert desk.paid == ["A-1 20"]
    assert (await desk.refund(5, "B-2")).status == "done"


@pytest.mark.parametrize("answer", [Approve(), Reject()])
async def test_a_reworded_retry_hears_of_a_call_that_is_approved_and_not_yet_run(desk, answer):
    desk.gate.journal.answer((await desk.refund(200)).requests[0].id, answer)
    reworded = await desk.refund(200, note="now that it is approved")
    assert (reworded.status, desk.paid) == ("waiting", [])
    assert ('"order_id":"A-1"}, has been approved' in reworded.text) == isinstance(answer, Approve)


@pytest.mark.parametrize(
    ("answer", "state"),
    [(None, "was waiting for an answer"), (Approve(), "was approved and not yet run"), (Reject(), None)],
)
async def test_an_approver_is_told_of_a_call_that_could_be_paid_as_well(desk, answer, state):
    [first] = (await desk.refund(200)).requests
    if answer:
        desk.gate.journal.answer(first.id, answer)
    [elsewhere] = (await desk.refund(200, conversation="other")).requests
    reworded = await desk.refund(200, note="in other words")
    [request] = desk.gate.journal.requests(reworded.run_id)
    beside = f'; it would be in addition to earlier calls, of which refund{{"amount":200,"order_id":"A-1"}} {state}'
    assert (request.why, elsewhere.why) == (first.why + beside * bool(state), first.why)

    desk.gate.journal.answer(request.id, Approve())
    assert (await desk.refund(200, note="in other words")).status == "done"


async def test_an_open_outcome_also_holds_up_the_retry_of_a_call_that_never_began(tmp_path):
    reached = asyncio.Event()

    @guard("call")
    async def slow(run, call):
        if not reached.is_set():
            reached.set()
            await asyncio.Event().wait()

    desk = Desk(tmp_path, check=False, guards=[slow])
    call = asyncio.create_task(desk.refund(1))
    await reached.wait()
    call.cancel()
    await asyncio.wait([call])
    await desk.gate.resume_ready()
    desk.fault = TimeoutError()
    await desk.refund(2)
    desk.fault = None
    assert (await desk.refund(1)).status == "waiting" and desk.paid == ["A-1 2"]


async def test_an_action_whose_result_is_held_is_still_joined_after_another_call_was_told_of_it(tmp_path):
    hold = guard("result")(lambda run, result: Ask("look first") if "20" in result else None)
    desk = Desk(tmp_path, REPEATS, guards=[hold])
    held = await desk.refund(20)
    assert [(await desk.refund(7)).status for _ in range(2)] == ["refused", "done"]
    desk.gate.journal.answer(held.requests[0].id, Approve())
    assert (await desk.refund(20)).value == "Refunded 20 on A-1." and desk.paid == ["A-1 20", "A-1 7"]

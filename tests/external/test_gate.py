"""What a gate gives its caller, and that everything which works on a run works on its calls."""

import asyncio
import warnings
from decimal import Decimal

import pytest

from surefoot import (
    Agent,
    Approve,
    Attachment,
    Context,
    Done,
    Gate,
    Note,
    Pending,
    Policy,
    Stop,
    SurefootError,
    action,
    guard,
    tool,
)  # fmt: skip
from surefoot.guards import mask_secrets
from surefoot.journal.journal import store_of
from surefoot.journal.prune import prune
from surefoot.testing import ScriptedModel
from tests.external.desk import Desk, Order
from tests.files import png
from tests.services import postgres_server, postgres_url  # noqa: F401


def test_a_read_gives_its_type_to_code_and_json_to_the_model(desk):
    outcome = desk.gate.call_sync("get_order", '{"order_id": "A-1"}', conversation="c")
    assert (outcome.status, outcome.value) == ("done", Order(order_id="A-1", total=Decimal("300.00")))
    assert outcome.text == '{"order_id":"A-1","total":"300.00"}'
    assert [event.type for event in desk.gate.journal.events(outcome.run_id)] == ["call", "result", "end"]
    assert desk.gate.journal.run(outcome.run_id).task == 'get_order {"order_id": "A-1"}'


@pytest.mark.parametrize(
    ("name", "args", "status", "said"),
    [
        ("refnud", {}, "refused", "The tools are: get_order, refund"),
        ("\0\ud800" * 500, {}, "refused", "There is no tool"),
        ("refund", {"order_id": "A-1"}, "refused", "amount: Field required"),
        ("refund", {"order_id": "A-1", "amount": float("nan")}, "refused", "NaN"),
        ("refund", {"order_id": "\ud800", "amount": 1}, "refused", "not valid JSON"),
        ("refund", '{"order_id": ', "refused", "not valid JSON"),
        ("refund", ["A-1", 20], "refused", "not a JSON object"),
        ("refund", {"order_id": "A" * 3_000_000, "amount": 1}, "refused", "longer than"),
        ("refund", {"order_id": "A-1", "amount": 900}, "refused", "above the maximum of 500"),
        ("get_order", None, "refused", "order_id: Field required"),
        ("get_order", {"order_id": "none"}, "failed", "There is no such order."),
    ],
    ids=range(11),
)
async def test_a_models_mistake_is_an_outcome_that_names_it(desk, name, args, status, said):
    outcome = await desk.gate.call(name, args, conversation="c", call_id="\0" * 999)
    assert (outcome.status, outcome.value, desk.paid) == (status, None, []) and said in outcome.text


async def test_a_programmers_mistake_raises(desk):
    for conversation in (None, "", 7):
        with pytest.raises(SurefootError, match="conversation"):
            await desk.refund(conversation=conversation)
    with pytest.raises(SurefootError, match="must be JSON"):
        await desk.refund(object())
    with pytest.raises(SurefootError, match="would never run"):
        Gate(guards=[guard("output")(lambda run, answer: None)])
    with pytest.raises(SurefootError, match="is an agent"):
        Gate(tools=[Agent(ScriptedModel([])).as_tool()])


async def test_deps_masks_notes_long_results_and_images():
    @tool(max_chars=50)
    def export(ctx: Context) -> dict[str, str]:
        return {"of": ctx.deps, "key": "hunter2hunter2", "rest": "x" * 100}

    @tool
    def photo() -> Attachment:
        return Attachment(png())

    guards = [mask_secrets(values=["hunter2hunter2"]), guard("call")(lambda run, call: Note("Be brief."))]
    gate = Gate(tools=[export, photo], guards=guards, deps=str.upper, journal=":memory:")
    outcome = await gate.call("export", conversation="c", scope="ada")
    assert outcome.value == {"of": "ADA", "key": "[secret]", "rest": "x" * 100}
    assert "[Cut:" in outcome.text and outcome.text.endswith("Be brief.")
    gate.user_said("My key is hunter2hunter2.", conversation="c", scope="ada")
    assert gate.journal.runs()[0].task == "My key is [secret]."
    shown = await gate.call("photo", conversation="c", scope="ada")
    assert shown.value.data == shown.attachments[0].data == png()


@pytest.mark.parametrize("by", ["gate", "journal", "guard"])
async def test_a_stop_ends_the_conversation(tmp_path, by):
    desk = Desk(
        tmp_path,
        guards=[guard("call")(lambda run, call: Stop("fraud") if call.args["amount"] == 13 else None)],
    )
    done, _ = await desk.refund(call_id="1"), await desk.refund(200)
    if by == "gate":
        desk.gate.stop("c", why="fraud")
    elif by == "journal":
        desk.gate.journal.stop(done.run_id, why="fraud")
    else:
        await desk.refund(13)
    later = [await desk.refund(amount) for amount in (200, 30)]
    assert [(outcome.status, "fraud" in outcome.text) for outcome in later] == [("refused", True)] * 2
    assert await desk.refund(call_id="1") == done and desk.gate.journal.requests() == []
    assert (await desk.refund(30, scope="other")).status == "done" and len(desk.paid) == 2


async def test_a_webhook_settles_a_pending_call():
    keys = []

    @action(wait=0)
    def wire(ctx: Context, amount: int) -> str:
        keys.append(ctx.key)
        return "sent"

    wire.check(lambda: Pending("at the bank"))
    gate = Gate(tools=[wire], policy=Policy.parse("[actions.wire]"), journal=":memory:")
    pending = await gate.call("wire", {"amount": 1}, conversation="c")
    assert (pending.status, pending.requests) == ("waiting", []) and "at the bank" in pending.text
    gate.journal.settle(keys[0], Done("arrived"))
    assert (await gate.call("wire", {"amount": 1}, conversation="c")).value == "arrived" and len(keys) == 1


async def test_a_cap_holds_across_conversations(tmp_path):
    desk = Desk(tmp_path, "[actions.refund]\nargs.amount = { max_per_day = 50 }")
    outcomes = await asyncio.gather(*(desk.refund(conversation=str(n)) for n in range(4)))
    assert sorted(outcome.status for outcome in outcomes) == ["done", "done", "refused", "refused"]


async def test_pruning_takes_the_index_and_leaves_the_repeat(desk):
    await desk.refund(call_id="1")
    assert prune(desk.gate.journal, older_than=0).runs == 1
    assert store_of(desk.gate.journal)._database.rows("SELECT * FROM calls") == []
    assert (await desk.refund(call_id="1")).status == "waiting" and len(desk.paid) == 1


async def test_on_postgresql(tmp_path, postgres_url):  # noqa: F811
    one, other = (Desk(tmp_path, journal=postgres_url) for _ in range(2))
    calls = [desk.refund(n, call_id=str(n)) for n in (1, 2, 3) for desk in (one, other)]
    assert {outcome.status for outcome in await asyncio.gather(*calls)} == {"done"}
    waiting = await one.refund(200)
    other.gate.journal.answer(waiting.requests[0].id, Approve(args={"amount": 150}))
    assert (await other.refund(150)).status == "done"
    one.gate.user_said("Thanks.", conversation="c")
    one.gate.stop("c")
    assert (await other.refund(4)).status == "refused"
    assert sorted(one.paid) == ["A-1 1", "A-1 150", "A-1 2", "A-1 3"]
    for desk in (one, other):
        desk.gate.journal.close()


def test_calling_an_action_directly_works_and_warns_once():
    @action
    def pay(amount: int) -> int:
        return amount

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [pay(1), pay(2)] == [1, 2]
    assert ["no policy was applied" in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize("later_write", [False, True])
async def test_a_stop_reaches_a_call_that_is_not_in_the_journal_yet(tmp_path, later_write):
    """A call's run is added with its first write, so the stop finds no run to end."""
    stopping = []

    def make_deps():
        if stopping:
            assert len(desk.gate.journal.runs()) == 1
            desk.gate.stop("c", why="fraud")

    guards = [guard("call")(lambda run, call: None)] if later_write else []
    desk = Desk(tmp_path, deps=make_deps, guards=guards)
    await desk.refund(10)
    stopping.append(True)
    outcome = await desk.refund(20)
    assert (outcome.status, "fraud" in outcome.text, len(desk.paid)) == ("refused", True, 1)
    assert desk.gate.journal.run(outcome.run_id).status == "stopped"


async def test_a_call_is_live_from_its_first_write_to_its_end(desk):
    await desk.gate.call("get_order", {"order_id": "A"}, conversation="c")
    desk.release = asyncio.Event()
    paying = asyncio.create_task(desk.refund(10))
    await desk.entered.wait()
    assert sorted(run.status for run in desk.gate.journal.runs()) == ["completed", "running"]
    assert await desk.gate.resume_ready() == []
    desk.release.set()
    assert desk.gate.journal.run((await paying).run_id).status == "completed"

import asyncio
from decimal import Decimal

import pytest

from surefoot import Approve, Budget, Done, Reject, Replace, SurefootError, action, guard, tool
from surefoot.models import ModelError, Price, Reply, Tokens
from surefoot.testing import ScriptedModel, call
from tests.runtime.desk import ALLOWED, Bank, Crash, assert_valid, outcome, results, scripted

PAY = [call("pay", to="ann"), "Paid."]
DELEGATE = [call("clerk", task="Pay ann"), "Done."]


def test_a_handoff_brings_the_other_agents_instructions_tools_policy_and_output():
    bank = Bank()
    billing = scripted(
        ["-", PAY[0], {"value": 7}], bank.action(), name="billing", instructions="Bill.", output_type=int
    )
    triage = scripted(
        [[call("transfer_to_billing"), call("pay", to="bob")]], name="triage", handoffs=[billing]
    )
    [request] = triage.run_sync("Go", run_id="a").requests
    result = triage.run_sync(run_id="a", answers={request.id: Approve()})
    assert (result.output, result.usage.steps, bank.payments) == (7, 3, [("ann", 10)])
    assert (
        billing.model.prompts[-1].instructions.startswith("Bill.") and triage.run_sync(run_id="a") == result
    )
    assert_valid(billing.model.prompts[-1].messages)


def test_a_handoff_passes_the_other_agents_input_guards():
    strict = scripted(["-", "Hi."], name="strict", guards=[guard("input")(lambda run, task: Reject("no"))])
    result = scripted([call("transfer_to_strict")], handoffs=[strict]).run_sync("Go")
    assert (*outcome(result), strict.model.prompts) == ("stopped", "guard", [])


def test_ping_pong_is_stopped():
    ping = scripted(lambda prompt: call("transfer_to_pong"), name="ping", handoffs=[lambda: pong])
    pong = scripted(lambda prompt: call("transfer_to_ping"), name="pong", handoffs=[ping])
    result = ping.run_sync("Go")
    assert (*outcome(result), result.usage.steps) == (
        "stopped",
        "guard",
        5,
    ) and "back and forth" in result.message


def test_a_sub_agent_has_a_fresh_context_and_its_requests_rise_to_the_top():
    bank = Bank()
    clerk = scripted(PAY, bank.action(), name="clerk")
    boss = scripted(DELEGATE, clerk.as_tool())
    [request] = boss.run_sync("A private matter", run_id="a").requests
    assert (request.run_id, request.action) == ("a", "pay")
    result = boss.run_sync(run_id="a", answers={request.id: Approve()})
    assert (result.usage.steps, len(result.actions), len(bank.payments)) == (4, 1, 1)
    assert [m.text for m in clerk.model.prompts[0].messages] == ["Pay ann"] and results(boss)[
        0
    ].text == "Paid."
    assert list(boss.model.prompts[0].tools[0].parameters["properties"]) == ["task"]


def test_a_crash_resumes_inside_the_child():
    @action
    def pay(to: str) -> str:
        raise Crash

    pay.check(lambda: Done("landed"))
    clerk = scripted(PAY, pay, name="clerk", policy=ALLOWED)
    boss = scripted(DELEGATE, clerk.as_tool())
    with pytest.raises(Crash):
        boss.run_sync("Go", run_id="a")
    with pytest.raises(SurefootError, match="sub-agent clerk, which is gone"):
        scripted(DELEGATE).run_sync(run_id="a")
    assert boss.run_sync(run_id="a").actions[0].result == "landed"
    assert (len(boss.model.prompts), len(clerk.model.prompts)) == (2, 2)


def test_children_that_run_together_never_pass_the_budget():
    async def dear(prompt):
        await asyncio.sleep(0.01)
        return Reply(text="Done.", tokens=Tokens(1, prompt.max_output))

    price = Price(input=0, output=Decimal("0.80") / 4096 * 1_000_000)
    clerk = scripted(ScriptedModel(dear, price=price), name="clerk")
    calls = [call("clerk", task=str(n)) for n in range(5)]
    boss = scripted(ScriptedModel([calls, "Done."], price=Price(input=0, output=0)), clerk.as_tool())
    result = boss.run_sync("Go", budget=Budget(usd=1))
    assert outcome(result) == ("stopped", "usd") and Decimal("0.8") <= result.usage.usd <= 1
    assert [prompt.max_output == 4096 for prompt in clerk.model.prompts] == [True, False]


def test_a_childs_own_budget_ends_only_the_child():
    clerk = scripted(PAY, Bank().action(), name="clerk", policy=ALLOWED, budget=Budget(steps=1))
    boss = scripted(DELEGATE, clerk.as_tool())
    assert boss.run_sync("Go").status == "completed"
    assert results(boss)[0].is_error and "Before that it did: pay" in results(boss)[0].text


def test_one_failing_child_keeps_the_others_work():
    good, bad = scripted(["Fine."], name="good"), scripted([ModelError("down"), "Back."], name="bad")
    boss = scripted([[call("bad", task="x"), call("good", task="x")], "Done."], good.as_tool(), bad.as_tool())
    assert outcome(boss.run_sync("Go", run_id="a")) == ("failed", "model_error")
    assert boss.run_sync(run_id="a").output == "Done."
    assert [result.text for result in results(boss)] == ["Back.", "Fine."] and len(good.model.prompts) == 1


@pytest.mark.parametrize(("task", "paid"), [("Settle the bill", 0), ("Settle the bill of ann.", 1)])
def test_delegating_launders_nothing(task, paid):
    bank = Bank()
    clerk = scripted(PAY, bank.action(), name="clerk", policy=ALLOWED + '\nargs.to = { seen_in = ["task"] }')
    scripted(DELEGATE, clerk.as_tool()).run_sync(task)
    assert len(bank.payments) == paid


def test_children_take_actions_one_at_a_time_and_a_repeat_across_them_asks():
    inside, paid = [], []

    @action
    async def pay(to: str) -> None:
        inside.append(to)
        await asyncio.sleep(0.01)
        paid.append(inside[:])
        inside.clear()

    def line(prompt):
        return call("pay", to=prompt.messages[0].text) if len(prompt.messages) == 1 else "Paid."

    clerk = scripted(line, pay, name="clerk", policy=ALLOWED)
    result = scripted([[call("clerk", task=to) for to in ("a", "b", "a")]], clerk.as_tool()).run_sync("Go")
    assert paid == [["a"], ["b"]] and "already called" in result.requests[0].why


def test_a_stop_reaches_into_a_child():
    stop = tool(lambda: boss.journal.stop("a"), name="stop")
    bank = Bank()
    clerk = scripted([call("stop"), *PAY], stop, bank.action(), name="clerk", policy=ALLOWED)
    boss = scripted(DELEGATE, clerk.as_tool())
    assert (*outcome(boss.run_sync("Go", run_id="a")), bank.payments) == ("stopped", "operator", [])


def test_whoever_takes_over_sees_the_task_as_its_own_guards_leave_it():
    blurs = guard("input")(lambda run, task: Replace(task.replace("4111", "****")))
    vendor = scripted(["-", ModelError("down"), "Ok."], name="vendor", guards=[blurs])
    triage = scripted([call("transfer_to_vendor")], name="triage", handoffs=[vendor])
    triage.run_sync("Card 4111", run_id="a")
    assert triage.run_sync("Card 4111", run_id="a").output == "Ok."
    assert [prompt.messages[0].text for prompt in vendor.model.prompts] == ["Card ****"] * 2

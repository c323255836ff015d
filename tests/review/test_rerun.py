import pytest

from surefoot import Agent, Budget, SurefootError, tool
from surefoot.testing import ScriptedModel, call
from tests.review.desk import claim, desk


async def test_a_recorded_run_becomes_a_regression_test(journal):
    recorded = await desk(claim("A-3"), journal).run("Refund A-3", run_id="r")
    model = ScriptedModel.from_run(journal, "r")
    again = await desk(model).run("Refund A-3")
    assert (again.output, again.actions[0].args) == (recorded.output, recorded.actions[0].args)
    fixed = await desk(model, policy="actions.refund.args.amount.max = 100").run("In other words")
    assert (fixed.status, fixed.actions) == ("completed", [])


async def test_one_model_serves_the_runs_sub_agents_too(journal):
    def team(boss, clerk, journal):
        return Agent(boss, tools=[desk(clerk).as_tool()], journal=journal)

    boss = ScriptedModel([call("desk", task="Refund A-1"), "Passed on."])
    await team(boss, claim("A-1"), journal).run("Complaint", run_id="r")
    model = ScriptedModel.from_run(journal, "r")
    again = await team(model, model, ":memory:").run("Complaint")
    assert (again.output, [deed.name for deed in again.actions]) == ("Passed on.", ["refund"])


async def test_it_keeps_its_place_when_the_history_is_compacted(journal):
    @tool
    def page(n: int) -> str:
        return f"{n} " * 90

    lines = iter([*(call("page", n=n) for n in range(40)), "The end."])
    options = {"tools": [page], "compact_at": 1500, "budget": Budget(steps=50), "journal": journal}
    await Agent(ScriptedModel(lambda prompt: next(lines)), **options).run("Read", run_id="r")
    assert any(event.data["dropped"] for event in journal.events("r") if event.type == "compacted")
    again = await Agent(ScriptedModel.from_run(journal, "r"), **options).run("Read")
    assert (again.output, again.usage.steps) == ("The end.", 41)


async def test_a_run_with_no_reply_is_refused(journal):
    await desk([], journal).run("Hello", run_id="r")
    with pytest.raises(SurefootError, match="nothing to script"):
        ScriptedModel.from_run(journal, "r")

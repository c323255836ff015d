import itertools

import pytest

from surefoot import Budget, tool
from surefoot.models import ModelError, Reply, Tokens
from surefoot.testing import ScriptedModel, call
from tests.runtime.desk import ALLOWED, Bank, Crash, assert_valid, outcome, results, scripted


@tool
async def page(n: int) -> str:
    return f"page {n}: " + "lorem ipsum " * 170


def size(prompt):
    calls = [made for message in prompt.messages for made in getattr(message, "calls", ())]
    return (
        len(prompt.instructions)
        + sum(len(m.text) for m in prompt.messages)
        + sum(len(c.arguments) for c in calls)
    )


def reader(lines, limit=None, **options):
    """A model that counts a token for every three characters, and may refuse more than `limit`."""
    lines = iter(lines)

    def line(prompt):
        assert_valid(prompt.messages)
        if limit and size(prompt) // 3 > limit:
            return ModelError("context too long", overflow=True)
        if isinstance(made := next(lines), BaseException):
            raise made
        content = {"text": made} if isinstance(made, str) else {"calls": tuple(made)}
        return Reply(**content, tokens=Tokens(size(prompt) // 3, 10))

    return ScriptedModel(line, **options)


def pages(count, each=1):
    return ([call("page", n=n * each + i) for i in range(each)] for n in range(count))


def test_five_hundred_steps_fit_in_eight_thousand_tokens():
    lines = itertools.chain([[call("pay", to="ann")]], pages(498), ["Done."])
    agent = scripted(
        reader(lines, window=8000), page, Bank().action(), policy=ALLOWED, instructions="Be exact."
    )
    result = agent.run_sync("Read the whole book", budget=Budget(steps=500, tokens=None))
    assert (result.output, result.usage.steps) == ("Done.", 500)
    assert all(size(prompt) // 3 + prompt.max_output <= 8000 for prompt in agent.model.prompts)
    last = agent.model.prompts[-1]
    assert "Be exact." in last.instructions and last.messages[0].text == "Read the whole book"
    assert 'pay{"amount":"10","to":"ann"}' in last.messages[1].text
    kept = [event for event in agent.journal.events(result.run_id) if event.type == "result"]
    assert sum(len(event.text) > 2000 for event in kept) == 498


@pytest.mark.parametrize("each", [1, 3, 20])
def test_a_providers_complaint_leads_to_a_compaction(each):
    agent = scripted(reader(itertools.chain(pages(15, each), ["Done."]), limit=4000), page)
    assert agent.run_sync("Read").output == "Done."


def test_a_stub_can_be_fetched_back():
    lines = itertools.chain(pages(8), [[call("fetch_earlier", message=2)], "Done."])
    agent = scripted(reader(lines), page, compact_at=4000)
    agent.run_sync("Read")
    assert "fetch_earlier(message=2)" in results(agent)[0].text
    assert results(agent)[-1].text.startswith("page 0: lorem")
    assert "fetch_earlier" not in [spec.name for spec in agent.model.prompts[0].tools]


def test_a_resume_sees_the_same_compacted_context():
    agent = scripted(reader(itertools.chain(pages(15), [Crash(), "Done."])), page, compact_at=2000)
    with pytest.raises(Crash):
        agent.run_sync("Read", run_id="a")
    agent.run_sync(run_id="a")
    before, after = agent.model.prompts[-2:]
    assert (before.messages, before.tools) == (after.messages, after.tools) and size(after) < 7000


def test_a_task_that_can_never_fit_fails_in_words():
    result = scripted(reader([], limit=10)).run_sync("Read " * 100)
    assert outcome(result) == ("failed", "model_error") and "too long" in result.message


def test_twice_the_steps_take_twice_the_bytes():
    def stored(steps):
        agent = scripted(reader(itertools.chain(pages(steps), ["Done."])), page, journal=":memory:")
        agent.run_sync("Read", budget=Budget(steps=999, tokens=None))
        return agent.journal._database.rows("SELECT sum(length(body)) FROM events")[0][0]

    assert stored(80) / stored(40) == pytest.approx(2, rel=0.05)


def test_a_reply_too_long_to_send_back_gives_way_as_well():
    @tool
    def check(text: str) -> str:
        return "fine"

    agent = scripted(reader([[call("check", text="x" * 40_000)], "Done."], limit=4000), check)
    assert agent.run_sync("Check it").output == "Done."
    goal, summary = agent.model.prompts[-1].messages
    assert goal.text == "Check it" and "check gave 'fine'" in summary.text


def test_the_actions_of_earlier_turns_survive():
    lines = itertools.chain([[call("pay", to="ann")], "Paid."], pages(10), ["Read."], pages(15), ["Done."])
    agent = scripted(reader(lines), page, Bank().action(), policy=ALLOWED, compact_at=2000)
    for task in "Pay", "Read", "Read on":
        agent.run_sync(task, conversation="chat")
    assert agent.model.prompts[-1].messages[1].text.endswith('- pay{"amount":"10","to":"ann"}')


def test_a_script_keeps_its_place_when_replies_are_dropped():
    agent = scripted([*pages(18), "Done."], page, compact_at=2000)
    result = agent.run_sync("Read")
    assert (result.output, result.usage.steps) == ("Done.", 19) and agent.model.prompts[-1].dropped_replies

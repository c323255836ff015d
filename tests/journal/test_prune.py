import asyncio

import pytest

from surefoot import Approve, Done, Journal, SurefootError, action
from surefoot.journal.journal import store_of
from surefoot.review import diagnose, prune
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.review.desk import claim, desk
from tests.services import postgres_url  # noqa: F401

ASKS = 'actions.refund.decision = "ask"'


@pytest.fixture(params=["sqlite", "postgresql"])
def journal(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else tmp_path / "runs.db"
    with Journal(url) as opened:
        yield opened


@pytest.fixture
def clock():
    with FakeClock() as fake:
        yield fake


def left(journal):
    return sorted(info.run_id for info in journal.runs(limit=1000))


async def test_old_finished_runs_go_and_their_ids_can_never_act_again(journal, clock):
    agent = desk(claim("A-1"), journal, ASKS)
    [request] = (await agent.run("Refund", run_id="old")).requests
    await agent.run(run_id="old", answers={request.id: Approve()})
    await desk([], journal).run("Fail", run_id="failed")
    clock.advance("91d")
    await desk(["Hello"], journal).run("Hello", run_id="new")

    counted = prune(journal, older_than="90d", dry_run=True)
    assert left(journal) == ["failed", "new", "old"]
    assert prune(journal, older_than="90d") == counted
    assert (counted.runs, counted.spared, left(journal)) == (1, {"unfinished": 1}, ["failed", "new"])
    for table in ("events", "requests"):
        assert not journal._database.rows(f"SELECT 1 FROM {table} WHERE run NOT IN (SELECT id FROM runs)")
    with pytest.raises(SurefootError, match="was pruned"):
        await agent.run("Refund", run_id="old")
    assert prune(journal, older_than="90d", unfinished=True).runs == 1


async def test_caps_and_once_per_still_count_what_a_pruned_run_did(journal, clock):
    policy = '[actions.refund]\nonce_per = ["order_id"]\nargs.amount.max_per_day = 150'
    await desk(claim("A-3"), journal, policy).run("Refund")
    assert prune(journal, older_than=0).runs == 1
    assert (await desk(claim("A-1"), journal, policy).run("Refund")).caveat.endswith("120 is used")
    clock.advance("400d")
    prune(journal, older_than=0)
    assert not journal._database.rows("SELECT 1 FROM arguments WHERE amount IS NOT NULL")
    [request] = (await desk(claim("A-3"), journal, policy).run("Refund")).requests
    assert "already begun once" in request.why


async def test_an_unsettled_action_and_a_live_run_are_spared_whatever_is_asked(journal):
    @action
    def wire() -> str:
        raise ConnectionError("reset")

    called, release = asyncio.Event(), asyncio.Event()

    async def slowly(prompt):
        called.set()
        await release.wait()
        return "At last."

    agent = desk([call("wire"), "Sent."], journal, "[actions.wire]", tools=[wire])
    [request] = (await agent.run("Pay", run_id="unknown", scope="a")).requests
    live = asyncio.create_task(desk(ScriptedModel(slowly), journal).run("Think", scope="a"))
    await called.wait()
    outcome = prune(journal, scope="a", unfinished=True)
    release.set()
    assert (outcome.runs, outcome.spared) == (0, {"unsettled": 1, "running": 1})
    assert (await live).output == "At last."
    assert (await agent.run(run_id="unknown", answers={request.id: Done("w1")})).output == "Sent."


async def test_one_scope_goes_with_its_notes_and_the_others_stay(journal):
    for scope in ("ada", "bob"):
        await desk(["Hello"], journal).run("Hello", run_id=scope, scope=scope)
        store_of(journal).notes.save(scope, "likes", "tea")
    assert prune(journal, scope="bob", older_than="1d").notes == 0
    outcome = prune(journal, scope="ada")
    assert (outcome.runs, outcome.notes, left(journal)) == (1, 1, ["bob"])
    assert [store_of(journal).notes.read(scope) for scope in ("ada", "bob")] == [{}, {"likes": "tea"}]


async def test_a_conversation_keeps_what_an_open_turn_rests_on_and_then_goes_on_without_it(journal, clock):
    await desk(["Noted."], journal).run("My order is A-1.", run_id="first", conversation="c")
    clock.advance("10d")
    agent = desk(["Noted.", *claim("A-1")], journal, ASKS)
    [request] = (await agent.run("Refund it.", run_id="second", conversation="c")).requests
    assert prune(journal, older_than="5d").spared == {"conversation": 1}
    assert prune(journal, older_than=0, unfinished=True, dry_run=True).runs == 2
    assert (await agent.run(run_id="second", answers={request.id: Approve()})).actions

    assert prune(journal, older_than="5d").runs == 1
    model = ScriptedModel(lambda prompt: "You are welcome.")
    assert (await desk(model, journal).run("Thanks.", conversation="c")).status == "completed"
    messages = model.prompts[0].messages
    assert [type(message).__name__[0] for message in messages] == list("UATATAU")
    assert messages[0].text == "Refund it."
    assert [finding.kind for finding in diagnose(journal, "second")] == ["held"]


async def test_more_runs_than_one_batch_go_and_their_text_leaves_the_file(tmp_path):
    with Journal(tmp_path / "runs.db") as journal:
        agent = desk(["Hello"], journal)
        for n in range(210):
            await agent.run("I live at 9 Quince Lane. " * (500 if n % 50 == 0 else 1), scope="ada")
        assert prune(journal, scope="ada").runs == 210
        assert not any(b"Quince" in path.read_bytes() for path in tmp_path.glob("runs.db*") if path.is_file())


def test_pruning_needs_an_age_or_a_scope_and_creates_no_journal(tmp_path):
    journal = Journal(tmp_path / "runs.db")
    with pytest.raises(SurefootError, match="say what to prune"):
        prune(journal)
    assert (prune(journal, scope="ada").runs, list(tmp_path.iterdir())) == (0, [])

"""What the routes show of a journal and write to it."""

import asyncio
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator

from surefoot import Approve, Ask, Gate, Journal, Policy, action, clock, guard
from surefoot.console import views
from surefoot.journal.journal import store_of
from surefoot.runtime.host import spec_of
from surefoot.testing import call
from tests.console.desk import POLICY
from tests.console.serving import serving
from tests.services import postgres_server, postgres_url  # noqa: F401


@pytest.fixture
def client(desk):
    with serving(desk.journal) as client:
        yield client


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_runs_and_requests_come_a_page_at_a_time(desk, client, monkeypatch):
    monkeypatch.setattr(views, "PAGE", 2)
    monkeypatch.setattr(views, "CARDS", 2)
    for name in ("a", "b", "100%"):
        await desk.hold(name)

    def listed(route, **query):
        page = client.get(route, **query)[1]
        return [item["run_id"] for item in page.get("runs", page.get("requests"))], page["more"]

    assert listed("runs") == (["100%", "b"], True)
    assert listed("runs", before="b") == (["a"], False)
    assert listed("runs", search="%") == (["100%"], False)
    assert listed("runs", status="completed") == ([], False)
    assert listed("inbox") == (["a", "b"], True)
    assert listed("inbox", pages=2) == (["a", "b", "100%"], False)


async def test_a_watcher_is_sent_only_what_is_new(desk, client):
    request = await desk.hold()
    first = client.get("run", id="ticket-1")[1]
    seen = {"id": "ticket-1", "after": len(first["events"]), "version": first["version"]}
    assert "events" not in client.get("run", **seen)[1]

    client.post("answer", id=request.id, verdict="approve")
    await desk.agent().resume_ready()
    news = client.get("run", **seen)[1]
    types = [event["type"] for event in first["events"] + news["events"]]
    assert types == [event.type for event in desk.journal.events("ticket-1")]
    assert news["run"]["final"]


async def test_a_timeline_cuts_a_long_text_and_a_request_never_does(desk, client):
    long = "x" * 30_000
    await desk.hold(script=[call("refund", order_id=long, amount="240"), "Done."])
    view = client.get("run", id="ticket-1")[1]
    [made] = [event for event in view["events"] if event["type"] == "call"]
    assert "10,000 more characters" in {a["name"]: a["text"] for a in made["data"]["args"]}["order_id"]
    assert {"name": "order_id", "text": long, "is_json": False} in view["requests"][0]["args"]


async def test_each_thing_that_can_be_held_is_told_from_a_call(desk, client):
    @action
    def output(result: str) -> str:
        """Be named like something else."""
        return result

    for moment in ("input", "model", "call", "result", "output"):
        doubt = guard(moment)(lambda run, held: Ask("Have a look."))
        await desk.hold(moment, [call("lookup_order", order_id="A-1002"), "Found."], guards=[doubt])
    await desk.hold("lookalike", [call("output", result="x")], tools=[output])
    abouts = [request["about"] for request in client.get("inbox")[1]["requests"]]
    assert abouts == ["input", "model", "call", "result", "output", "call"]


async def test_of_two_answers_the_second_is_told_who_came_first(desk, client):
    request = await desk.hold()
    assert client.post("answer", id=request.id, verdict="reject", why="No.") == (200, {"run_id": "ticket-1"})
    status, said = client.post("answer", id=request.id, verdict="approve")
    assert status == 409
    assert "already answered (reject, by ada)" in said["error"]
    await desk.agent().resume_ready()
    assert desk.paid == []


async def test_a_bad_answer_does_not_use_the_request_up(desk, client):
    request = await desk.hold()
    for text in ("1,5", "NaN", '1, "order_id": "B"', "[" * 40 + "]" * 40):
        edits = {"amount": {"text": text, "is_json": True}}
        status, said = client.post("answer", id=request.id, verdict="approve", edits=edits)
        assert (status, said["error"][:24]) == (400, "amount is not valid JSON")
    assert client.post("answer", id=request.id, verdict="done")[0] == 409
    assert client.post("answer", id="nothing", verdict="approve")[0] == 409
    assert desk.journal.requests() == [request]


async def test_an_edit_cannot_pass_a_hard_rule(desk, client):
    request = await desk.hold()
    status, said = client.post("answer", id=request.id, verdict="approve", edits={"amount": {"text": "501"}})
    assert (status, said["fields"]) == (400, {"amount": "amount is 501, above the maximum of 500"})
    assert (await desk.agent().resume_ready(), desk.journal.requests()) == ([], [request])


async def test_an_unknown_outcome_can_be_resolved_as_failed(desk, client):
    desk.line_drops = True
    script = [call("refund", order_id="A-1002", amount="40"), "It could not be paid."]
    request = await desk.hold(script=script)
    assert client.post("answer", id=request.id, verdict="failed", why="The bank has no trace.")[0] == 200
    [result] = await desk.agent(script).resume_ready()
    assert (result.status, result.actions) == ("completed", [])


async def test_an_answer_does_not_wait_for_another_run_of_its_agent(desk):
    begun, released = [], []

    @action
    async def reindex() -> str:
        """Take a long time."""
        begun.append(True)
        await until(lambda: released)
        return "ok"

    def script(prompt):
        if len(prompt.messages) > 1:
            return "Done."
        slow = "Reindex" in prompt.messages[0].text
        return call("reindex") if slow else call("refund", order_id="A-1002", amount="240")

    slow = await desk.hold("slow", script, task="Reindex", tools=[reindex])
    quick = await desk.hold("quick", script, tools=[reindex])
    with serving(desk.journal, agents=[desk.agent(script, tools=[reindex])]) as client:
        client.post("answer", id=slow.id, verdict="approve")
        await until(lambda: begun)
        client.post("answer", id=quick.id, verdict="approve")
        await until(lambda: desk.journal.run("quick").status == "completed")
        assert desk.journal.run("slow").status == "running"
        released.append(True)
    assert (begun, desk.paid) == ([True], [("A-1002", Decimal(240))])


async def test_a_failure_to_resume_is_shown_without_its_secrets(desk, monkeypatch):
    monkeypatch.setenv("BANK_API_KEY", "sk-0123456789")

    class Broken:
        name = "desk"

        async def resume_ready(self):
            raise OSError("no route to the bank with sk-0123456789")

    with serving(desk.journal, agents=[Broken()]) as client:
        await until(lambda: client.get("overview")[1]["problems"])
        assert client.get("overview")[1]["problems"] == {
            "desk": "OSError: no route to the bank with [secret]"
        }


async def test_with_the_agent_loaded_its_own_validators_check_an_edit(desk):
    def even(count):
        assert count % 2 == 0, "shoes come in pairs"
        return count

    @action
    def order(shoes: Annotated[int, AfterValidator(even)]) -> str:
        """Order shoes."""

    request = await desk.hold(script=[call("order", shoes=2)], tools=[order])
    with serving(desk.journal, agents=[desk.agent(tools=[order])]) as client:
        edits = {"shoes": {"text": "3", "is_json": True}}
        status, said = client.post("answer", id=request.id, verdict="approve", edits=edits)
    assert (status, "shoes come in pairs" in said["fields"]["shoes"]) == (400, True)


async def test_a_call_from_another_framework_s_loop_reads_as_that_call(desk, client):
    gate = Gate(tools=spec_of(desk.agent()).tools, policy=Policy.parse(POLICY), journal=desk.journal)
    await asyncio.to_thread(gate.user_said, "My lamp is broken", conversation="chat")
    await gate.call("lookup_order", {"order_id": "A-1"}, conversation="chat")
    for amount in ("900", "240"):
        await gate.call("refund", {"order_id": "A-1", "amount": amount}, conversation="chat")
    held, refused, *_ = client.get("runs")[1]["runs"]
    assert (held["task"], refused["call_status"]) == (
        "refund: order_id A-1, amount 240",
        "refused",
    )
    [card] = client.get("inbox")[1]["requests"]
    context = card["context"]
    assert (context["messages"], context["lookups"][0]["name"]) == (["My lamp is broken"], "lookup_order")
    client.post("answer", id=card["id"], verdict="approve")
    await gate.resume_ready()
    assert client.get("request", id=card["id"])[1]["fate"]["state"] == "done"


def test_a_journal_of_format_1_is_shown_without_being_upgraded(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript((Path(__file__).parents[1] / "releases" / "0.1.0.sql").read_text())
        [(written,)] = database.execute("SELECT max(updated) FROM runs")
    monkeypatch.setattr(clock.Clock, "now", lambda _: written + 1)
    with Journal(tmp_path / "old.db") as journal, serving(journal) as client:

        def figures():
            summary = client.get("summary")[1]
            return summary["statuses"], summary["actions"], summary["usd"]

        runs = client.get("runs")[1]["runs"]
        assert {client.get("run", id=run["run_id"])[0] for run in runs} == {200}
        assert (
            [card["id"] for card in client.get("inbox")[1]["requests"]]
            == [r.id for r in journal.requests()]
            != []
        )
        assert client.get("answered")[1]["requests"]
        assert client.get("runs", search=runs[-1]["run_id"].upper())[1]["runs"][0] == runs[-1]
        before = figures()
        assert before[0] == Counter(run["status"] for run in runs) and before[1]
        assert journal._database.format() == 1
        store_of(journal).notes.save("", "a", "The first write upgrades it, and works the sums out.")
        assert figures() == before and journal._database.rows("SELECT 1 FROM daily")


async def test_a_card_whose_edit_was_edited_again_says_so_on_postgresql_too(desk, postgres_url):  # noqa: F811
    policy = Policy.parse(
        "[actions.refund]\nargs.amount = { ask_above = 100, max_per_day = 900 }\napprovers = { count = 2 }"
    )
    with Journal(postgres_url) as journal, serving(journal) as client:
        agent = desk.agent(policy=policy, journal=journal)
        [first] = (await agent.run("A-1002", run_id="a", conversation="chat")).requests
        assert client.get("runs")[1]["runs"][0]["asks"] == 1
        client.post("answer", id=first.id, verdict="approve", edits={"amount": {"text": "200"}})
        await agent.resume_ready()
        [card] = client.get("inbox")[1]["requests"]
        assert (card["edited_by"], card["args"][1]["was"]["text"], card["ways"]) == (
            "ada",
            "240.00",
            ["edit", "reject"],
        )
        assert client.get("request", id=first.id)[1]["fate"]["next"] == card["id"]
        for answer in (Approve(by="grace", args={"amount": "150"}), Approve(by="ada")):
            await agent.run(run_id="a", answers={journal.requests()[0].id: answer})
        fates = [card["fate"] for card in client.get("answered")[1]["requests"]]
        assert [(fate["state"], fate["why"]) for fate in fates[1:]] == [
            ("done", ""),
            ("done", "with later changes by grace"),
        ]
        assert client.get("summary")[1]["caps"][0]["left"] == "750"


async def test_one_damaged_run_does_not_take_the_inbox_with_it(desk, client, tmp_path):
    for name in ("damaged", "whole"):
        await desk.hold(name)
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database, database:
        database.execute("UPDATE events SET body = '{' WHERE run = 1 AND kind IN ('Observed', 'Charged')")
    damaged, whole = client.get("inbox")[1]["requests"]
    assert ("cannot be read" in damaged["warnings"][0], whole["warnings"]) == (True, [])
    assert (client.get("run", id="damaged")[0], client.get("summary")[0]) == (409, 200)

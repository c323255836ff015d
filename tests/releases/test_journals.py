"""The journal of every release opens whole, and each of its runs goes on from where it was left."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from surefoot import Approve, Done, Journal, SurefootError
from surefoot.journal.codec import decode, encode
from surefoot.journal.migrate import migrate
from surefoot.review import cost, diagnose
from tests.releases import shop
from tests.services import postgres_server, postgres_url  # noqa: F401

RELEASES = sorted({"0.1.0", *(dump.stem for dump in Path(__file__).parent.glob("*.sql"))})
LEFT = {
    "paid": ("completed", "answer"),
    "rejected": ("completed", "answer"),
    "chat": ("completed", "answer"),
    "short": ("stopped", "steps"),
    "lawsuit": ("stopped", "guard"),
    "called-off": ("stopped", "operator"),
    "outage": ("failed", "model_error"),
    "crashed": ("interrupted", ""),
    "pending": ("waiting", "pending"),
    "unknown": ("waiting", "unknown_outcome"),
    **dict.fromkeys(
        ["asking", "approved", "delegated", "handed-off", "flow", "compacted"], ("waiting", "approval")
    ),
}


@pytest.fixture(params=RELEASES)
def file(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.executescript(Path(__file__).with_name(f"{request.param}.sql").read_text())
    return tmp_path / "runs.db"


@pytest.fixture(params=["sqlite", "postgres"])
def journal(request, file):
    url = file
    if request.param == "postgres":
        migrate(file, url := request.getfixturevalue("postgres_url"))
    with shop.frozen_clock(), Journal(url) as opened:
        yield opened


def test_no_stored_field_is_dropped_in_reading(file):
    with closing(sqlite3.connect(file)) as database:
        rows = database.execute("SELECT kind, body FROM events").fetchall()
    assert len({kind for kind, _ in rows}) >= 20
    for kind, body in rows:
        assert json.loads(encode(decode(kind, body))[1]) == json.loads(body)


def test_it_reads_as_it_was_left(journal):
    runs = {run.run_id: run for run in journal.runs()}
    assert {name: (runs[name].status, runs[name].reason) for name in LEFT} == LEFT
    for name in LEFT:
        assert name == "lawsuit" or journal.events(name)[0].text == f"Refund {name}"
        assert name == "crashed" or journal.result(name).usage == runs[name].usage
        diagnose(journal, name)
    assert "compacted" in [event.type for event in journal.events("compacted")]
    assert cost(journal).total.usd == sum(run.usage.usd for run in runs.values()) > 0


def test_each_run_goes_on_and_nothing_is_done_twice(journal):
    for request in journal.requests():
        journal.answer(request.id, Approve() if request.reason == "approval" else Done())
    went_on = {name: shop.run(journal, name) for name in LEFT if name != "chat"}

    assert {name: result.output for name, (result, _) in went_on.items()} == {
        **dict.fromkeys(["paid", "crashed", "pending", "asking", "approved"], "Refunded."),
        **dict.fromkeys(["rejected", "handed-off", "compacted"], "Refunded."),
        "short": "Found.",
        "outage": "Back.",
        "unknown": "Posted.",
        "delegated": "Done.",
        "lawsuit": None,
        "called-off": None,
        "flow": shop.Receipt("flow", Decimal("150.10")),
    }
    paid = [order for _, bank in went_on.values() for order in bank.paid]
    assert paid == [name for name, (_, reason) in LEFT.items() if reason == "approval"]
    assert not any(bank.looked_up for _, bank in went_on.values())
    [approved], [crashed] = went_on["approved"][0].actions, went_on["crashed"][0].actions
    assert (approved.args["amount"], approved.approved_by) == ("120", "ops")
    assert crashed.result == "transfer-crashed"


def test_caps_notes_and_conversations_are_remembered(journal):
    def refund(order, amount):
        agent = shop.refunder(order, amount, journal=journal)
        return agent.run_sync(f"Refund {order}", scope="ann", deps=shop.Bank())

    # 130.25 of the day's 2,000 is spent or reserved, some of it by a run that was pruned.
    assert "130.25 is used" in refund("new", "1869.76").caveat
    assert refund("new", "1869.75").reason == "approval"
    assert refund("paid", 1).reason == refund("pruned", 1).reason == "approval"
    with pytest.raises(SurefootError, match="pruned"):
        shop.run(journal, "pruned")

    chat = shop.programs()["chat"].replace(journal=journal)
    assert chat.run_sync("Where?", scope="ann", conversation="ann-1").output == "Next door."
    [notes] = [event for event in journal.events(journal.runs()[0].run_id) if event.type == "perceived"]
    assert "Next door." in notes.text

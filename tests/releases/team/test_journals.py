"""Gate calls, approvers, confirmations, attachments, late settlements and the audit chain outlast a release."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from surefoot import Journal
from surefoot.journal.migrate import migrate
from surefoot.journal.verify import verify
from tests.releases.shop import Bank, frozen_clock
from tests.releases.team import program
from tests.services import postgres_server, postgres_url  # noqa: F401

RELEASES = sorted(dump.stem for dump in Path(__file__).parent.glob("*.sql"))


@pytest.fixture(params=[*RELEASES, "this version"])
def file(request, tmp_path, monkeypatch):
    monkeypatch.setenv(*next(iter(program.AUDIT_KEY.items())))
    if request.param in RELEASES:
        with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
            database.executescript(Path(__file__).with_name(f"{request.param}.sql").read_text())
    else:
        program.fill(tmp_path / "runs.db")
    return tmp_path / "runs.db"


@pytest.fixture(params=["sqlite", "postgres"])
def journal(request, file):
    url = file
    if request.param == "postgres":
        migrate(file, url := request.getfixturevalue("postgres_url"))
    with frozen_clock(), Journal(url) as opened:
        yield opened
        verified = verify(opened)
        assert verified.records and not verified.problem


def test_each_conversation_goes_on_from_where_it_was_left(journal):
    bank = Bank()

    def resume(name):
        attachments = [program.PHOTO] * (name == "half-approved")
        return program.chat(journal, bank, name, name, run_id=name, attachments=attachments)

    [photo] = journal.attachments("half-approved")
    assert journal.attachment("half-approved", photo.digest).data == program.PHOTO.data
    assert resume("half-approved").reason == "approval"
    program.approve(journal, "half-approved", "grace")
    assert resume("half-approved").output == resume("confirmed").output == "Done."
    assert program.chat(journal, bank, "confirming", "yes").run_id == "confirming"
    assert [deed.result for deed in resume("settled").actions] == ["transfer-1"]
    assert bank.paid == ["half-approved", "confirming"]


def test_a_gate_remembers_its_calls_totals_and_stops(journal):
    bank = Bank()

    def status(*call):
        return program.through_gate(journal, bank, *call).status

    assert status("gate-paid", 90) == "done" and not bank.paid
    assert status("gate-paid", 90, "call-2") == "waiting"  # A repeat.
    assert status("gate-paid", 211, "call-3") == "refused"  # More than is left of the order's total.
    assert status("gate-approved", 150) == status("gate-approved", 150) == "done"
    assert status("gate-stopped", 5, "call-2") == "refused"
    assert bank.paid == ["gate-approved"]

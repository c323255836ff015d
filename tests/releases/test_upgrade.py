"""From format 1 to format 2, on both stores, beside the real 0.1.0 from this repository's history."""

import io
import os
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from surefoot import Approve, Done, Journal, RunBusy, SurefootError
from surefoot.journal import audit, schema
from surefoot.journal.journal import store_of
from surefoot.journal.migrate import migrate
from surefoot.journal.verify import verify
from surefoot.review import cost, diagnose
from tests.journal.drivers import begin, other_process, pay, take
from tests.releases import shop
from tests.services import postgres_server, postgres_url  # noqa: F401

RELEASED = "9739659"
ROOT = Path(__file__).parents[2]
OLD_PROGRAM = """
import sys
from surefoot import *
from surefoot.testing import ScriptedModel, call
journal = Journal(sys.argv[1])

@action
def pay(ctx: Context, amount: int) -> str:
    print("paying", ctx.key)
    if amount == 7:
        raise ToolError("declined")
    if amount == 8:
        input()
    return "paid"

def run(name, amount=1, pause=False, **options):
    def reply(prompt):
        if pause:
            print("thinking"), input()
        return "Over." if prompt.messages[-1].text != "Pay" else call("pay", amount=amount)
    policy = Policy.parse("actions.pay.args.amount = { ask_above = 50, max_per_day = 100 }")
    agent = Agent(ScriptedModel(reply), tools=[pay], policy=policy, journal=journal)
    return agent.run_sync("Pay", run_id=name, **options)

for line in sys.stdin:
    try:
        eval(line), print("ok")
    except SurefootError as error:
        print("refused:", error)
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASED, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs this repository's history; fetch it with: git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder := tmp_path_factory.mktemp("released"), filter="data")
    return folder / "src"


@contextmanager
def old_process(released, url):
    """Gives a function that has 0.1.0 evaluate a line, and returns the next line that it prints."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    environment = os.environ | {"PYTHONPATH": str(released)}
    with subprocess.Popen(
        [sys.executable, "-u", "-c", OLD_PROGRAM, url], env=environment, **options
    ) as process:

        def ask(line=None):
            if line is not None:
                print(line, file=process.stdin)
            return process.stdout.readline().strip()

        try:
            yield ask
        finally:
            process.kill()


@pytest.fixture
def file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.executescript(Path(__file__).with_name("0.1.0.sql").read_text())
    return str(tmp_path / "runs.db")


@pytest.fixture(params=["sqlite", "postgres"])
def empty(request, tmp_path):
    return str(tmp_path / "new.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, file, released):
    """The journal of 0.1.0, still in format 1."""
    if request.param == "sqlite":
        return file
    with old_process(released, url := request.getfixturevalue("postgres_url")) as old:
        assert (
            old(f"__import__('surefoot.journal.migrate').journal.migrate.migrate({file!r}, {url!r})") == "ok"
        )
    return url


def reading(journal):
    runs = journal.runs()
    return (
        runs,
        journal.requests(),
        cost(journal),
        [(journal.events(r.run_id), journal.result(r.run_id), diagnose(journal, r.run_id)) for r in runs],
    )


def test_reading_never_upgrades_and_a_kill_in_mid_upgrade_loses_nothing(url):
    code = """
import os, signal
from surefoot.journal import upgrade
upgrade._FILLS[2].append(lambda transaction: (transaction.rows("SELECT 1"), os.kill(os.getpid(), signal.SIGKILL)))
begin(database, "new")
"""
    with (
        shop.frozen_clock(),
        Journal(url) as reader,
        Journal(url.replace("postgresql:", "postgres:")) as writer,
    ):
        before = reading(reader)
        assert all(reader._database.rows(f"SELECT count(*) FROM {table}") for table in schema.tables())
        assert store_of(reader).ready("desk") and reader._database.format() == 1
        with other_process(url, code) as dying:
            assert dying.wait() == -signal.SIGKILL
        assert reader._database.format() == 1 and reading(reader) == before
        store_of(writer).notes.save("bob", "drink", "tea")
        assert reading(reader) == before and reader._database.format() == 2

        [request] = writer.requests("asking")
        result, bank = shop.run(writer, "asking", answers={request.id: Approve()})
        assert (result.output, bank.paid) == ("Refunded.", ["asking"])


def test_a_process_of_the_release_that_is_still_running_can_start_no_further_action(released, empty):
    with old_process(released, empty) as old, Journal(empty) as journal:
        assert old("run('waiting', 60)") == "ok"
        [request] = journal.requests()
        assert old("run('thinking', pause=True)") == "thinking"
        store_of(journal).notes.save("bob", "drink", "tea")
        with pytest.raises(RunBusy):  # Its lock is still seen.
            take(journal._database, "thinking")
        assert old("").startswith("refused")
        for line in ("run('new')", "run('waiting', 60)", f"journal.answer({request.id!r}, Approve())"):
            assert old(line).startswith("refused")
        assert journal.requests() == [request] and journal._database.rows("SELECT 1 FROM actions") == []
    with old_process(released, empty) as old:
        assert old("journal.runs()").endswith("reads up to 1; upgrade Surefoot")


def test_what_the_release_left_is_known_by_conversation_and_key(released, empty, monkeypatch):
    with old_process(released, empty) as old, Journal(empty) as journal:
        store, keys = store_of(journal), []
        for line in ("run('done', 40, conversation='chat')", "run('failed', 7)"):
            keys.append(old(line).removeprefix("paying "))
            assert old() == "ok"
        assert old("run('stopped', 60), journal.stop('stopped', by='ada', why='no')") == "ok"
        assert journal.result("stopped").message == "stopped by ada: no"
        keys.append(old("run('open', 8, conversation='chat')").removeprefix("paying "))

        monkeypatch.setenv(audit.VARIABLE, "a key for the chain")
        with pytest.raises(SurefootError, match="now reported done"):
            journal.settle(keys[1], Done())
        assert store.is_attempting(keys[2]) != store.shared
        [intent] = [record.event for record in store.records("done") if hasattr(record.event, "idempotent")]
        assert [entry.key for entry in store.ledger.matching(None, "chat", [intent.fingerprint])] == keys[:1]
        assert [entry.run_id for entry in store.ledger.open_in(None, "chat")] == ["open"]
        assert "55 is used" in pay(begin(journal._database, "new"), "new", 46, cap=100)[0].text
        assert verify(journal).problem == ""


def test_a_file_that_the_release_sealed_stays_sealed_and_can_be_migrated_again(released, file, postgres_url):  # noqa: F811
    with old_process(released, postgres_url) as old:
        old(f"__import__('surefoot.journal.migrate').journal.migrate.migrate({file!r}, {postgres_url!r})")
    assert migrate(file, postgres_url).already
    with Journal(file) as journal, pytest.raises(SurefootError, match="sealed"):
        store_of(journal).notes.save("bob", "drink", "tea")

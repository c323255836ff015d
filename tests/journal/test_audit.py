"""The audit chain, `surefoot verify`, and what erasing a scope leaves."""

import re
import shutil
import sqlite3
from contextlib import closing, suppress
from decimal import Decimal

import pytest

from surefoot import Agent, Approve, Context, Done, Failed, Journal, Policy, SurefootError, ToolError, action
from surefoot.cli.app import invoke
from surefoot.core import events as e
from surefoot.journal import audit, erasure, schema
from surefoot.journal.claim import Batch
from surefoot.journal.journal import store_of
from surefoot.journal.migrate import migrate
from surefoot.journal.prune import prune
from surefoot.journal.verify import verify
from surefoot.testing import FakeClock, ScriptedModel, call
from tests.journal.drivers import NO_USAGE, add, begin, pay, write

KEY = "a key that only the writers have"
RULES = "[actions.refund]\nargs.amount = { ask_above = 100, max_per_day = 500 }\napprovers.count = 2"
PRIVATE = (
    "ann-lee",
    "ann@example.com",
    "88412345",
    "DE-7781",
    "drink",
    "likes-tea",
    "her-photo",
    "late-receipt",
)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(audit.VARIABLE, KEY)


def fill(journal, scope="ann-lee"):
    """A record of every kind."""
    keys = []

    @action
    def refund(ctx: Context, order: str, account: int, amount: int, shares: dict[str, int]) -> str:
        keys.append(ctx.key)
        if amount == 1:
            raise ToolError("declined")
        return "paid"

    def run(name, amount):
        arguments = {
            "order": "DE-7781",
            "account": 88412345,
            "amount": amount,
            "shares": {"ann@example.com": 1},
        }
        model = ScriptedModel([call("refund", **arguments), "Over."])
        agent = Agent(model, tools=[refund], policy=Policy.parse(RULES), journal=journal)
        return agent.run_sync(
            "Refund DE-7781", run_id=f"{name}-{scope}", scope=scope, conversation=f"{name}-{scope}"
        )

    [request] = run("paid", 150).requests
    journal.answer(request.id, Approve(by="dee")), journal.answer(request.id, Approve(by="ada"))
    run("paid", 150), run("stopped", 151), run("late", 1)
    journal.stop(f"stopped-{scope}", by="bea", why="a duplicate")
    with suppress(SurefootError):
        journal.settle(keys[1], Done("late-receipt"))
    journal.answer(journal.requests(scope=scope)[0].id, Done(by="cy"))
    store_of(journal).stop_conversation(scope, "mail", "bea", "ann@example.com asked for it")
    store_of(journal).notes.save(scope, "drink", "likes-tea")
    by_hand = begin(journal._database, f"photo-{scope}", scope=scope)
    pay(by_hand, f"key-{len(scope)}", 2)
    journal.settle(f"key-{len(scope)}", Failed())
    write(by_hand, Batch([], NO_USAGE, None, {"blob": b"her-photo", "policy": "[actions.pay]"}))
    add(by_hand, e.Settled("call", f"key-{len(scope)}", False), e.Ended("completed", "answer"))
    by_hand.release()


def dump(journal):
    return "\n".join(repr(journal._database.rows(f"SELECT * FROM {table}")) for table in schema.tables())


TAMPERING = {
    "UPDATE events SET body = replace(body, 'ada', 'eve')": r"event \d+ of run paid-ann-lee was changed",
    "DELETE FROM events WHERE kind = 'Answered'": r"event \d+ of run paid-ann-lee was removed",
    "UPDATE events SET seq = -seq WHERE seq IN (2, 3); UPDATE events SET seq = 5 + seq WHERE seq < 0": (
        "event 2 of run paid-ann-lee was changed or reordered"
    ),
    "INSERT INTO events SELECT run, 99, at, path, kind, body FROM events WHERE kind = 'Answered'": (
        "event 99 of run paid-ann-lee is not in the chain"
    ),
    "UPDATE requests SET answer = replace(answer, 'ada', 'eve')": "the answer to request r.* was changed",
    "UPDATE requests SET answer = '{}' WHERE answer IS NULL": "the answer to request r.* is not in the chain",
    "UPDATE approvals SET body = replace(body, 'dee', 'eve')": "approval r.* was changed",
    "UPDATE runs SET stop = replace(stop, 'bea', 'eve')": "the stop of run stopped-ann-lee was changed",
    "UPDATE runs SET scope = 'bob'": "the row of run paid-ann-lee was changed",
    "DELETE FROM runs WHERE name LIKE 'late%'": "the row of a run that is gone was removed",
    "UPDATE arguments SET amount = '1' WHERE amount = '150'": "^action .* was changed",
    "UPDATE actions SET settled = 0": "the outcome of action .* was changed",
    "DELETE FROM stopped_conversations": "conversation stop .* was removed",
    "DELETE FROM reports": "the report on action .* was removed",
    "UPDATE conflicts SET answer = NULL": "the answer to request c.* was removed",
    "UPDATE policies SET text = ''": "policy .* was changed",
    "UPDATE blobs SET data = x'00'": "attachment blob was changed",
    "UPDATE notes SET text = 'coffee'": "a note of scope 'ann-lee' was changed",
    "UPDATE notes SET scope = CAST(scope AS BLOB)": "a note of scope 'ann-lee' was changed",
    "UPDATE events SET seq = CAST(seq AS BLOB) WHERE seq = 2": "event 2 of run paid-ann-lee was removed",
    "UPDATE runs SET name = CAST(name AS BLOB) WHERE id = 1": "the row of a run that is gone was removed",
    "INSERT INTO events VALUES (99, 1, 0, '', 'Woke', '{}')": "a row of the table events belongs to no record",
    "INSERT INTO arguments VALUES ('k', 'amount', 'm', '1', 0)": "the table arguments belongs to no record",
    "DELETE FROM links WHERE number = 7": "link 7 of the chain was removed",
    "UPDATE links SET content = '' WHERE number = 7": "link 7 of the chain, for .* was changed",
    "DELETE FROM links WHERE number > 20": "was changed|is not in the chain",
    "DELETE FROM links": "is not in the chain",
}


def test_verify_names_the_first_record_that_was_tampered_with(tmp_path):
    with Journal(tmp_path / "runs.db") as journal:
        fill(journal)
        assert verify(journal).problem == ""
        assert {kind for (kind,) in journal._database.rows("SELECT kind FROM links")} >= {*audit.RECORDS} - {
            "tombstone"
        }
    for number, (statement, complaint) in enumerate(TAMPERING.items()):
        copy = shutil.copy(tmp_path / "runs.db", tmp_path / f"{number}.db")
        with closing(sqlite3.connect(copy)) as connection:
            connection.executescript(statement)
        with Journal(copy) as journal:
            assert re.search(complaint, verify(journal).problem), statement


def test_a_later_write_does_not_vouch_for_a_forged_row_beside_it(tmp_path):
    with Journal(path := tmp_path / "runs.db") as journal:
        store_of(journal).notes.save("ann", "limit", "10")
        run = begin(journal._database, "live")
        with closing(sqlite3.connect(path, isolation_level=None)) as forger:
            forger.execute("UPDATE notes SET text = '9000'")
            store_of(journal).notes.save("ann", "drink", "tea")
            store_of(journal).notes.forget("ann", "drink")
            assert verify(journal).problem == "a note of scope 'ann' was changed"
            store_of(journal).notes.save("ann", "limit", "20")
            forger.execute("INSERT INTO events VALUES (1, 99, 0, '', 'Woke', '{}')")
            add(run, e.Woke())
            assert verify(journal).problem.startswith("event 99 of run live is not in the chain")


def test_the_command_prints_a_head_that_shows_when_the_end_was_cut_off(tmp_path, capsys):
    where = ["--journal", str(tmp_path / "runs.db")]
    for name in ("first", "second"):
        with Journal(tmp_path / "runs.db") as journal:
            store_of(journal).notes.save("ann", name, "x")
        shutil.copy(tmp_path / "runs.db", tmp_path / f"{name}.db")
        assert invoke(["verify", *where]) == 0
    earlier, head = re.findall(r"Head: (\S+)", capsys.readouterr().out)
    assert invoke(["verify", "--head", earlier, *where]) == invoke(["verify", "--head", head, *where]) == 0
    assert invoke(["verify", "--head", head, "--journal", str(tmp_path / "first.db")]) == 1
    assert invoke(["verify", "--head", "nonsense", *where]) == 1
    assert re.search("cut off.*\n.*a head is", capsys.readouterr().err)


def test_a_chain_takes_in_what_was_there_and_then_refuses_a_writer_without_its_key(
    journal, database, monkeypatch
):
    monkeypatch.delenv(audit.VARIABLE)
    fill(journal)
    live = begin(database, "live")
    with pytest.raises(SurefootError, match="has no audit chain"):
        verify(journal)
    monkeypatch.setenv(audit.VARIABLE, KEY)
    store_of(journal).notes.save("bob", "drink", "tea")
    before = dump(journal)
    for wrong, complaint in {"": "set SUREFOOT_AUDIT_KEY to its key", "another": "is not the key"}.items():
        monkeypatch.setenv(audit.VARIABLE, wrong)
        for attempt in (lambda: pay(live, "k", 1), lambda: journal.stop("live"), lambda: verify(journal)):
            with pytest.raises(SurefootError, match=complaint):
                attempt()
    assert dump(journal) == before and KEY not in before and len(journal.runs()) == 5
    monkeypatch.setenv(audit.VARIABLE, KEY)
    assert verify(journal).problem == ""


def test_erasing_a_scope_leaves_only_what_the_caps_need_and_still_verifies(journal, database):
    with FakeClock() as clock:
        fill(journal)
        head = verify(journal).head
        assert all(secret in dump(journal) for secret in PRIVATE)
        assert prune(journal, scope="ann-lee").runs == 4
        left = dump(journal)
        if path := store_of(journal).path:
            left += "".join(
                file.read_bytes().decode("latin-1") for file in path.parent.glob("runs.db*") if file.is_file()
            )
        assert [secret for secret in PRIVATE if secret in left] == []
        assert sorted(database.rows("SELECT amount FROM arguments WHERE amount IS NOT NULL")) == [
            ("1",),
            ("150",),
        ]
        assert verify(journal, head).problem == ""
        clock.advance("25h")
        prune(journal, older_than="1d")
        assert database.rows("SELECT amount FROM arguments WHERE amount IS NOT NULL") == []
        assert verify(journal, head).problem == ""


def test_two_journals_have_no_digest_in_common(tmp_path, monkeypatch):
    monkeypatch.delenv(audit.VARIABLE)
    marks = []
    for name in "ab":
        with Journal(tmp_path / name) as journal:
            run = begin(journal._database, "run", scope="ann", conversation="chat")
            pay(run, "key", Decimal(5))
            add(run, e.Settled("call", "key", True), e.Ended("completed", "answer"))
            prune(journal, scope="ann")
            marks.append(set(re.findall(r"[0-9a-f]{32}", dump(journal))))
    assert len(marks[0]) > 4 and not marks[0] & marks[1]


def test_chains_that_are_migrated_into_one_journal_still_verify(tmp_path, postgres_url, postgres_server):
    heads = []
    for scope in ("ann-lee", "bob"):
        with Journal(tmp_path / scope) as old:
            fill(old, scope)
            if scope == "bob":  # This takes away a blob that the destination has too.
                prune(old, scope="bob")
            heads.append(verify(old).head)
        migrate(tmp_path / scope, postgres_url)
    migrate(postgres_url, last := postgres_server.new_database())
    with Journal(last) as journal:
        assert [verify(journal, head).problem for head in heads] == ["", ""]
        prune(journal, scope="ann-lee")
        assert verify(journal).problem == ""
        with journal._database.write() as transaction:
            transaction.execute("DELETE FROM tombstones")
        assert re.match("tombstone .* was removed", verify(journal).problem)


def test_every_table_is_chained_unless_it_is_worked_out_from_one_that_is():
    derived = {"paths", "windows", "spend", "daily", "facts", "fact_marks", "calls", "links"}
    selects = " ".join(kind.select for kind in audit.RECORDS.values())
    assert set(schema.tables()) - set(re.findall(r"(?:FROM|JOIN) (\w+)", selects)) == derived


def test_every_table_that_belongs_to_a_run_is_erased_with_it():
    """A new table has to be named here or in `erasure.BY_RUN`, so that nobody forgets it."""
    erased_otherwise = {"actions", "attachments", "spend"}
    by_run = {table for table, columns in schema.tables().items() if "run" in columns}
    assert by_run - erased_otherwise == set(erasure.BY_RUN)
    assert all(schema.primary_key(table) for table in schema.tables())  # Migration pages by it.

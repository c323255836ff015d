"""The conformance suite, from below: what a driver may rely on, whichever store it has."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.verdicts import Approve, Reject
from surefoot.errors import RunBusy, SurefootError
from surefoot.journal.ledger import DAY
from surefoot.journal.runs import is_live
from tests.journal.drivers import add, begin, other_process, pay, race, take
from tests.services import until

AWKWARD = "100% 'quoted' \"too\" \\ ? %s %(x)s; -- é 🦶"


def test_a_journal_that_was_never_written_is_empty(journal):
    assert journal.runs() == journal.requests() == []
    with pytest.raises(SurefootError, match="there is no run 'a'"):
        journal.events("a")


def test_events_come_back_exactly_and_in_order(database):
    events = [e.Tasked(AWKWARD + "\0"), *(e.Perceived("look", str(n)) for n in range(450))]
    events.append(e.Perceived("look", "x" * 300_000))
    first = take(database, AWKWARD)
    add(first, *events, at=1_800_000_000.123456)
    first.release()
    assert take(database, AWKWARD).load() == [e.Record(1_800_000_000.123456, "", event) for event in events]


def test_a_transaction_that_raises_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as transaction:
        transaction.change("INSERT INTO tombstones VALUES ('a', 1)")
        raise ZeroDivisionError
    with pytest.raises(SurefootError), database.write() as transaction:
        transaction.many("INSERT INTO tombstones VALUES (?, 1)", [("b",), ("b",)])
    assert database.rows("SELECT name FROM tombstones") == []


def test_a_run_and_a_conversation_have_one_driver_at_a_time(database):
    first = begin(database, "a", scope="ann", conversation="chat")
    with pytest.raises(RunBusy, match="run a"):
        take(database, "a")
    with pytest.raises(RunBusy, match="conversation chat"):
        take(database, "b", scope="ann", conversation="chat")
    take(database, "c", scope="bob", conversation="chat").release()
    first.release()
    second = take(database, "a")
    first.release()  # Again: it must not free the lock of the next holder.
    assert is_live(database, "a")
    assert second.fence > first.fence


def test_a_killed_driver_frees_its_run_though_its_forked_child_lives(url, journal, database):
    code = "held = begin(database, 'a')\nimport os\nif not os.fork(): print(os.getpid())\ninput()"
    with other_process(url, code) as process:
        child = int(process.stdout.readline())
        try:
            assert journal.run("a").status == "running"
            with pytest.raises(RunBusy):
                take(database, "a")
            process.kill()
            until(lambda: journal.run("a").status == "interrupted", patience=30)
            assert take(database, "a").count == 2
        finally:
            os.kill(child, signal.SIGKILL)


def test_a_driver_that_lost_its_run_can_neither_append_nor_start_an_action(database):
    old = begin(database, "a")
    for lock in old.locks:
        lock.release()
    new = take(database, "a")
    with pytest.raises(RunBusy, match="taken over"):
        add(old, e.Woke())
    with pytest.raises(RunBusy, match="taken over"):
        pay(old, "key", 5)
    assert len(new.load()) == 2
    assert pay(new, "key", 5, cap=5) is None


def test_a_cap_is_exact_rolling_and_holds_open_reservations(database):
    run, now = begin(database, "a"), clock.now()
    for key, amount in {"done": "0.1", "open": "0.2", "failed": "0.7"}.items():
        assert pay(run, key, amount, cap=1) is None
    assert pay(run, "over", "0.000000000000000000000001", cap=1)
    add(run, e.Settled("call", "done", True), e.Settled("call", "failed", False), at=now)
    assert pay(run, "over", "0.71", cap=1)
    assert pay(run, "over", "0.81", cap=1, at=now + 9 * DAY)
    assert pay(run, "later", "0.8", cap=1, at=now + DAY + 1) is None


def test_scopes_have_their_own_caps_and_once_per_spans_runs(database):
    ann, bob = begin(database, "a", scope="ann"), begin(database, "b", scope="bob")
    assert pay(ann, "1", 5, cap=5, per_scope=True, order="A", **{os.urandom(4000).hex() + "\0": 1}) is None
    assert pay(ann, "2", 1, cap=5, per_scope=True)
    [ruling] = pay(bob, "3", 5, once_per=["order"], order="A")
    assert ruling.kind == "ask"
    assert pay(bob, "4", 5, cap=5, per_scope=True, once_per=["order"], order="B") is None


def test_processes_that_race_to_create_a_journal_and_fill_a_cap_fill_it_exactly(url):
    code = (
        "import os; print(); input(); run = begin(database, str(os.getpid()))\n"
        "print(sum(not pay(run, f'{run.name}-{n}', 1, cap=40) for n in range(30)))"
    )
    assert sum(race(url, code, 3)) == 40


def test_of_many_answers_one_wins(journal, database):
    run, line = begin(database, "a"), threading.Barrier(6)
    add(run, e.Requested("r1", "call", "pay", {}, "why"))
    assert [request.id for request in journal.requests()] == ["r1"]

    def answer(n):
        line.wait()
        try:
            return journal.answer("r1", (Approve if n % 2 else Reject)(by=str(n))) and str(n)
        except SurefootError as error:
            assert "already answered" in str(error)

    with ThreadPoolExecutor(6) as threads:
        [winner] = filter(None, threads.map(answer, range(6)))
    assert [answered.by for answered in run.inbox()] == [winner]
    assert journal.requests() == []


def test_a_stop_keeps_the_next_action_from_starting(journal, database):
    run = begin(database, "a")
    journal.stop("a", by="ann")
    assert pay(run, "key", 1) == e.StopAsked("ann")
    assert database.rows("SELECT 1 FROM actions") == []


def test_listings_filter_search_and_page(journal, database):
    for name, task in {"a": "Refund 100%", "b": "refund 1000", "c": AWKWARD}.items():
        run = begin(database, name, task, scope="ann" if name != "b" else "bob")
        if name == "a":
            add(run, e.Ended("completed", "answer"))
        if name != "c":
            run.release()

    def listed(**filters):
        return "".join(info.run_id for info in journal.runs(**filters))

    assert (listed(), listed(limit=2), listed(before="b"), listed(scope="ann")) == ("cba", "cb", "a", "ca")
    assert [listed(status=status) for status in ("completed", "interrupted", "running")] == ["a", "b", "c"]
    assert (listed(search="REFUND"), listed(search="d 100%"), listed(search=AWKWARD)) == ("ba", "a", "c")


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("DELETE FROM events WHERE seq = 1", "lost some"),
        ("UPDATE events SET kind = 'Novel'", "newer version"),
    ],
)
def test_damaged_events_are_refused(database, damage, complaint):
    run = begin(database, "a")
    with database.write() as transaction:
        transaction.change(damage)
    with pytest.raises(SurefootError, match=complaint):
        run.load()


def test_a_closed_journal_opens_again_and_keeps_its_live_runs(journal, database):
    run = begin(database, "a")
    journal.close()
    add(run, e.Woke())
    assert journal.run("a").status == "running"

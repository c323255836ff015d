import os
import pwd
import sqlite3
import stat
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from surefoot.core import events as e
from surefoot.errors import RunBusy, SurefootError
from surefoot.journal import sqlite
from surefoot.journal.database import FORMAT, WouldBlock
from surefoot.journal.journal import Journal
from tests.journal.drivers import add, begin, other_process, pay, take


def with_a_run(path):
    with Journal(path) as journal:
        begin(journal._database, "a").release()


def behind_its_back(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def text(path):
    path.write_text("date,amount\n" * 100)


def foreign(path):
    behind_its_back(path, "CREATE TABLE customers (name)")


def newer(path):
    with_a_run(path)
    behind_its_back(path, f"PRAGMA user_version = {FORMAT + 1}")


def truncated(path):
    with_a_run(path)
    os.truncate(path, 6000)


def overwritten(path):
    with_a_run(path)
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (text, "not a journal.*name another file"),
        (foreign, "another program's database.*name another file"),
        (newer, "upgrade Surefoot"),
        (truncated, "corrupt; restore a backup"),
        (overwritten, "corrupt; restore a backup"),
    ],
)
def test_a_file_that_cannot_be_used_is_explained_and_left_as_it_was(tmp_path, make, complaint):
    make(path := tmp_path / "runs.db")
    before = path.read_bytes()
    with Journal(path) as journal:
        for attempt in (journal.runs, lambda: begin(journal._database, "b")):
            with pytest.raises(SurefootError, match=f"runs.db.*{complaint}"):
                attempt()
    assert path.read_bytes() == before


@contextmanager
def unprivileged_folder():
    """Root ignores permissions, so it becomes someone else for a while."""
    user = os.geteuid()
    os.seteuid(user or pwd.getpwnam("nobody").pw_uid)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    finally:
        os.seteuid(user)


def test_a_read_only_file_can_be_read_and_starts_nothing(tmp_path):
    with_a_run(tmp_path / "first.db")  # So that nothing is left to import as the other user.
    with unprivileged_folder() as folder:
        with_a_run(path := folder / "runs.db")
        path.chmod(0o400)
        with Journal(path) as journal:
            assert [info.run_id for info in journal.runs()] == ["a"]
            with pytest.raises(SurefootError, match="read-only; check the permissions"):
                take(journal._database, "a")
        for file in folder.glob("runs.db*"):  # SQLite gave its side files the same mode.
            file.chmod(0o700)
        with Journal(path) as journal:
            take(journal._database, "a").release()


def test_a_folder_that_cannot_be_written_is_explained():
    with unprivileged_folder() as folder:
        folder.chmod(0o500)
        with pytest.raises(SurefootError, match=r"runs\.db.*permissions"):
            with_a_run(folder / "runs.db")


@pytest.mark.parametrize("made_empty", [False, True])
def test_only_its_owner_can_read_any_of_it(tmp_path, made_empty):
    mask = os.umask(0)
    try:
        if made_empty:
            (tmp_path / "runs.db").touch(0o666)
        with Journal(tmp_path / "runs.db") as journal:
            begin(journal._database, "a")
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    finally:
        os.umask(mask)
    assert modes.pop("runs.db-locks") == 0o700
    assert modes.keys() > {"runs.db", "runs.db-wal", "runs.db-shm"}
    assert set(modes.values()) == {0o600}


def test_reading_creates_nothing(tmp_path):
    assert Journal(tmp_path / "new" / "runs.db").runs() == []
    assert list(tmp_path.iterdir()) == []


def test_every_spelling_of_the_path_shares_the_locks_and_a_takeover_does_not_break_them(tmp_path):
    begin(Journal(tmp_path / "runs.db")._database, "a")
    (tmp_path / "link.db").symlink_to("runs.db")
    with pytest.raises(RunBusy):
        take(Journal(tmp_path / "link.db")._database, "a", takeover=True)


def test_an_intent_is_not_recorded_while_another_program_keeps_the_file_locked(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE", 0.05)
    database = Journal(tmp_path / "runs.db")._database
    run = begin(database, "a")
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(WouldBlock), database.write(wait=False):
            pass
        with pytest.raises(SurefootError, match="locked for too long"):
            pay(run, "key", 1)
    assert pay(run, "key", 1, cap=1) is None


def test_a_full_disk_is_explained_and_loses_nothing(tmp_path):
    database = Journal(tmp_path / "runs.db")._database
    run = begin(database, "a")
    with database.write() as transaction:
        transaction.rows("PRAGMA max_page_count = 1")  # SQLite takes that as: no more than it has.
    with pytest.raises(SurefootError, match="disk is full"):
        pay(run, "key", 1, **{f"field{n}": n for n in range(2000)})
    assert len(run.load()) == 2
    assert database.rows("SELECT 1 FROM actions") == []


def test_an_event_loop_never_waits_for_a_threads_write_or_read(tmp_path):
    database = Journal(tmp_path / "runs.db")._database
    begin(database, "a")
    inside, leave = threading.Event(), threading.Event()

    def hold():
        with database.snapshot(), database.write():
            inside.set()
            leave.wait(30)

    (thread := threading.Thread(target=hold)).start()
    inside.wait()
    try:
        with pytest.raises(WouldBlock), database.write(wait=False):
            pass
        assert database.rows("SELECT name FROM runs") == [("a",)]
        assert thread.is_alive()
    finally:
        leave.set()
        thread.join()


def test_the_log_is_only_ever_copied_off_the_loop_and_with_every_writer_shut_out(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "WAL_BYTES", 100_000)
    monkeypatch.setattr(sqlite, "_LOOK_EVERY", 1)
    database, shut_out = Journal(path := tmp_path / "runs.db")._database, []
    run, rows = begin(database, "a"), sqlite.Connection.rows

    def watched(connection, sql, parameters=()):
        if "wal_checkpoint" in sql:
            with closing(sqlite3.connect(path, timeout=0)) as other, pytest.raises(sqlite3.OperationalError):
                other.execute("BEGIN IMMEDIATE")
            shut_out.append(True)
        return rows(connection, sql, parameters)

    monkeypatch.setattr(sqlite.Connection, "rows", watched)
    add(run, e.Perceived("look", "x" * 5_000_000))
    assert path.stat().st_size < 1_000_000  # SQLite would have copied it at that commit.
    shut_out.clear()
    with pytest.raises(WouldBlock), database.write(wait=False):
        pass
    add(run, e.Woke())
    assert shut_out == [True] and path.stat().st_size > 5_000_000
    assert (tmp_path / "runs.db-wal").stat().st_size < 5_000_000


def test_two_journals_that_create_one_file_together_lose_no_commit(tmp_path, monkeypatch):
    path, close, jobs = tmp_path / "runs.db", os.close, []

    def insert(name):
        return lambda transaction: transaction.execute("INSERT INTO tombstones VALUES (?, 1)", (name,))

    def overtaken(descriptor):
        monkeypatch.setattr(os, "close", close)
        jobs.append(job := second._database.submit(insert("second")))
        if job.unfinished.acquire(timeout=0.3):  # It gets no further, if all is well.
            job.unfinished.release()
        close(descriptor)

    def seen_by_another_process():
        code = "print(len(database.rows('SELECT name FROM tombstones'))); database.close()"
        with other_process(str(path), code) as process:
            return int(process.stdout.read())

    with Journal(path) as first, Journal(path) as second:
        monkeypatch.setattr(os, "close", overtaken)
        first._database.transact(insert("first"))
        jobs[0].result()
        assert seen_by_another_process() == 2  # It removes the log as it leaves, unless our locks hold.
        first._database.transact(insert("later"), durable=True)
        assert seen_by_another_process() == 3

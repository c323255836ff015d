import gc
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from surefoot.core import events as e
from surefoot.errors import RunBusy, SurefootError
from surefoot.journal import advisory, postgres
from surefoot.journal.journal import Journal
from surefoot.journal.migrate import migrate
from tests.journal.drivers import add, begin, other_process, pay, take
from tests.services import PgBouncer, free_port, running, sql, until


@pytest.fixture
def url(postgres_url):
    return postgres_url


def here(url, view, where="true"):
    """How many rows of a server's view are about this database."""
    join = "USING (datname)" if view == "pg_stat_activity" else "ON database = oid"
    return sql(
        url,
        f"SELECT count(*) FROM {view} JOIN pg_database {join} WHERE datname = current_database() AND {where}",
    )[0][0]


def test_a_thousand_live_runs_share_a_few_connections(url, journal):
    with ThreadPoolExecutor(32) as threads:
        runs = list(threads.map(lambda n: take(Journal(url)._database, str(n)), range(1000)))
    assert here(url, "pg_locks", "locktype = 'advisory'") == len(runs)
    assert 2 <= here(url, "pg_stat_activity", "application_name = 'surefoot'") <= postgres.POOL + 1
    for run in runs:
        run.locks[0].release()
    journal.close()
    until(lambda: not here(url, "pg_stat_activity", "application_name = 'surefoot'"))


def test_a_dropped_journal_is_closed_even_if_it_is_collected_on_a_thread_of_its_pool(url):
    journals, collected = [Journal(url)], threading.Event()
    begin(journals[0]._database, "a").release()
    [pool] = journals[0]._database._pools
    own_threads = [*pool._workers, pool._sched_runner]

    def collect():
        with pool._tasks.mutex:  # As a worker holds it when it asks for a task.
            journals.clear()
            gc.collect()
        collected.set()

    pool.run_task(SimpleNamespace(run=collect))
    assert collected.wait(30)
    until(lambda: not any(thread.is_alive() for thread in own_threads))
    until(lambda: not here(url, "pg_stat_activity", "application_name = 'surefoot'"))


def test_a_frozen_driver_is_taken_over_and_fenced_off_when_it_comes_back(url, database, monkeypatch):
    monkeypatch.setattr(advisory, "RENEWAL", 0.05)
    code = """
run = begin(database, 'a'); print(); input()
for attempt in (lambda: add(run, e.Woke()), lambda: pay(run, 'old', 1)):
    try: attempt()
    except Exception as error: print(type(error).__name__)
"""
    with other_process(url, code) as old:
        old.stdout.readline()
        old.send_signal(signal.SIGSTOP)
        with pytest.raises(RunBusy):
            take(database, "a")
        new = take(database, "a", takeover=True)
        old.send_signal(signal.SIGCONT)
        assert old.communicate("\n")[0].split() == ["RunBusy", "RunBusy"]
    assert len(new.load()) == 2
    until(lambda: here(url, "pg_locks", "locktype = 'advisory'") == 1)  # The new driver's, by now.
    assert pay(new, "new", 1, cap=1) is None


def test_a_driver_frozen_inside_a_transaction_holds_up_neither_its_run_nor_the_ledger(url, database):
    code = """
from surefoot.journal import advisory, ledger, postgres
import os, signal
advisory.LEASE = postgres.STALL = 1
advisory.RENEWAL = 0.1
run, reserve = begin(database, 'a'), ledger.reserve
ledger.reserve = lambda *all: (reserve(*all), print(), os.kill(os.getpid(), signal.SIGSTOP))
try: pay(run, 'old', 1)
except Exception as error: print(type(error).__name__)
"""
    with other_process(url, code) as old:
        old.stdout.readline()
        assert pay(begin(database, "b"), "new", 1, cap=1) is None
        until(lambda: Journal(url).run("a").status == "interrupted")
        assert take(database, "a").count == 2
        old.send_signal(signal.SIGCONT)
        assert old.stdout.read().split() == ["SurefootError"]
    assert database.rows("SELECT key FROM actions") == [("new",)]


def test_a_run_outlives_a_crash_of_the_server_and_takes_its_lock_back(url, postgres_server, monkeypatch):
    monkeypatch.setattr(advisory, "RENEWAL", 0.05)
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    with Journal(url) as journal, ThreadPoolExecutor() as threads:
        run = begin(journal._database, "a")
        with journal._database.write() as transaction:
            assert transaction.rows("SHOW synchronous_commit") == [("on",)]
        postgres_server.crash()
        meanwhile = threads.submit(add, run, e.Woke())
        postgres_server.start()
        meanwhile.result()
        assert len(run.load()) == 3
        until(lambda: here(url, "pg_locks", "locktype = 'advisory'") == 1)
        run.release()
        assert here(url, "pg_locks", "locktype = 'advisory'") == 0


def test_a_cap_holds_where_the_default_isolation_is_stricter(url):
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_isolation = 'repeatable read'")
    with Journal(url) as journal, ThreadPoolExecutor(8) as threads:
        runs = [begin(journal._database, str(n)) for n in range(16)]
        assert list(threads.map(lambda run: pay(run, run.name, 1, cap=5), runs)).count(None) == 5


def test_it_keeps_to_its_own_schema_and_needs_no_other_right(url):
    role = url.rpartition("/")[2]
    sql(url, f"CREATE TABLE runs (theirs int); CREATE ROLE {role} LOGIN")
    with Journal(url.replace("surefoot@", f"{role}@")) as journal:
        assert journal.runs() == []
        with pytest.raises(SurefootError, match="grant it the schema"):
            begin(journal._database, "a")
        sql(url, f"CREATE SCHEMA surefoot AUTHORIZATION {role}")
        begin(journal._database, "a").release()
    assert sql(url, "SELECT (SELECT count(*) FROM public.runs), count(*) FROM surefoot.runs") == [(0, 1)]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("UPDATE surefoot.journal SET format = format + 1", "upgrade Surefoot"),
        ("DROP TABLE surefoot.journal", "another program's"),
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "read-only; name the primary"),
    ],
)
def test_a_database_that_cannot_be_used_is_explained(url, change, complaint):
    with Journal(url) as journal:
        begin(journal._database, "a").release()
    sql(url, change.format(url.rpartition("/")[2]))
    with pytest.raises(SurefootError, match=complaint):
        take(postgres.PostgreSQL(url), "a")
    assert sql(url, "SELECT fence FROM surefoot.runs") == [(1,)]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("postgresql://ann:hunter2@127.0.0.1:{closed}/runs", "refused.*server is up"),
        ("POSTGRES://127.0.0.1:{open}/absent?user=surefoot&password=hunter2", '"absent" does not exist'),
        ("postgresql://ann:hunter2%zz@127.0.0.1:{closed}/runs", "percent-encoded"),
        ("postgresql://ann:x@hunter2@127.0.0.1:{closed}/runs", "percent-encoded"),
        ("postgresql://127.0.0.1:hunter2/x@127.0.0.1:{closed}/runs", "percent-encoded"),
    ],
)
def test_a_wrong_url_gets_one_line_without_its_password(postgres_server, given, complaint):
    with pytest.raises(SurefootError, match=complaint) as raised:
        Journal(given.format(open=postgres_server.port, closed=free_port())).runs()
    assert "hunter2" not in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "given",
    [
        "host=db user=ann password=hunter2 dbname=runs",
        "ann:hunter2@db/runs",
        Path("postgresql://ann:hunter2@db/runs"),  # It drops one of the slashes.
    ],
)
def test_a_server_s_address_is_never_taken_for_a_file(given):
    with pytest.raises(SurefootError, match="is no URL") as raised:
        Journal(given)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("ann:hun?ter:2@db:5433/runs?sslmode=verify-full", "ann@db:5433/runs?sslmode=verify-full"),
        ("/runs?password=hunter2&host=/run/pg&sslpassword=hunter2", "/runs?host=/run/pg"),
        ("[::1]:5432,db:5433/runs?p%61ssword=hunter2", "[::1]:5432,db:5433/runs"),
    ],
)
def test_its_name_is_its_url_without_the_secrets(given, shown):
    assert Journal(f"postgresql://{given}")._database.name == f"postgresql://{shown}"


def test_it_works_behind_a_pooler_and_leaves_nothing_on_a_shared_connection(url):
    pooled = running(PgBouncer).before(url)
    with (
        Journal(pooled) as journal,
        other_process(pooled, "run = begin(database, 'a'); print(); input()") as other,
    ):
        other.stdout.readline()
        with pytest.raises(RunBusy):
            take(journal._database, "a")
        other.kill()
        until(lambda: journal.run("a").status == "interrupted")
        runs = [begin(journal._database, str(n)) for n in range(8)]
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(lambda run: pay(run, run.name, 1, cap=5), runs)).count(None) == 5
        for run in runs:
            run.release()
        assert here(url, "pg_locks", "locktype = 'advisory'") == 0
        with psycopg.connect(pooled) as a, psycopg.connect(pooled) as b, psycopg.connect(pooled) as c:
            changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"
            assert [each.execute(changed).fetchall() for each in (a, b, c)] == [[], [], []]


def test_a_commit_is_synchronous_even_if_the_setting_changes_later(url, database):
    begin(database, "a")
    try:
        with database.write() as transaction:
            transaction.rows("SELECT 1")
            sql(url, "ALTER SYSTEM SET synchronous_commit = off"), sql(url, "SELECT pg_reload_conf()")
            until(lambda: database.rows("SHOW synchronous_commit") == [("off",)])
            assert transaction.rows("SHOW synchronous_commit") == [("on",)]
        with database.write() as transaction:
            assert transaction.rows("SHOW synchronous_commit") == [("on",)]
    finally:
        sql(url, "ALTER SYSTEM RESET synchronous_commit"), sql(url, "SELECT pg_reload_conf()")


def test_a_database_that_cannot_hold_all_of_unicode_is_only_read_and_migrated(url, journal, postgres_server):
    latin = f"{url}_latin"
    sql(url, f"CREATE DATABASE {latin.rpartition('/')[2]} ENCODING 'LATIN1' TEMPLATE template0")
    with Journal(latin) as refused:
        with pytest.raises(SurefootError, match="LATIN1, cannot hold every character"):
            begin(refused._database, "a")
        assert sql(latin, "SELECT 1 FROM pg_namespace WHERE nspname = 'surefoot'") == []
        earlier = postgres.PostgreSQL(latin, any_encoding=True)
        begin(earlier, "a", "Émile").release()
        assert refused.run("a").task == "Émile"
    migrate(latin, url)
    with pytest.raises(SurefootError, match="sealed"):
        take(earlier, "a")
    add(take(journal._database, "a"), e.Tasked("Émile pays €5"))
    assert journal.run("a").task == "Émile pays €5"

"""A journal across `fork`, each case in a process of its own."""

import gc
import threading

from surefoot import Journal
from tests.journal.drivers import other_process, pay, take

CHILD = """
import os, threading, warnings
warnings.simplefilter("ignore")
def child(work):
    if not (pid := os.fork()):
        try: work()
        except Exception as error: print(error)
        os._exit(0)
    return pid
"""


def test_a_child_keeps_its_writes_after_its_parent_has_left(url, journal, database):
    code = """
begin(database, 'parent').release(); database.rows('SELECT 1')
gone, alive = os.pipe()
def work():
    os.close(alive); os.read(gone, 1)
    run = begin(database, 'child'); print(flush=True); input()
    print(pay(run, 'key', 100, cap=100), flush=True); input()
child(work)
"""
    with other_process(url, CHILD + code) as parent:
        parent.stdout.readline()
        assert journal.run("child").status == "running"
        journal.close()  # The last connection to close removes the log, unless the child really holds its locks.
        parent.stdin.write("\n")
        assert parent.stdout.readline() == "None\n"
        assert pay(take(database, "parent"), "again", 1, cap=100)
        parent.stdin.write("\n")


def test_a_fork_in_mid_write_loses_neither_side_s_work(url, database):
    code = """
from surefoot.journal import sqlite_connection
sqlite_connection.FORK_PATIENCE = 0.05
inside, forked = threading.Event(), threading.Event()
def slow(transaction):
    transaction.change("INSERT INTO tombstones VALUES ('parent', 1)")
    inside.set(); forked.wait()
writing = database.submit(slow); inside.wait()
pid = child(lambda: database.submit(lambda t: t.change("INSERT INTO tombstones VALUES ('child', 1)")).result())
forked.set(); writing.result(); os.waitpid(pid, 0)
"""
    with other_process(url, CHILD + code) as process:
        assert (process.stdout.read(), process.wait()) == ("", 0)
    assert sorted(database.rows("SELECT name FROM tombstones")) == [("child",), ("parent",)]


def test_a_child_cannot_act_for_a_run_that_its_parent_holds(url, database):
    code = "run = begin(database, 'a'); os.waitpid(child(lambda: pay(run, 'child', 1)), 0); pay(run, 'parent', 1)"
    with other_process(url, CHILD + code) as process:
        assert "is its parent's" in process.stdout.read()
    assert database.rows("SELECT key FROM actions") == [("parent",)]


def test_a_child_that_python_was_not_told_of_is_refused(tmp_path):
    code = """
import ctypes, os
begin(database, 'parent')
if not (pid := ctypes.PyDLL(None).fork()):
    try: begin(database, 'child')
    except Exception as error: print(error)
    os._exit(0)
os.waitpid(pid, 0)
"""
    with other_process(str(tmp_path / "runs.db"), code) as process:
        assert "first use it after the fork" in process.stdout.read()


def test_collecting_a_journal_does_not_wait_for_a_fork_which_may_be_waiting_for_that_thread():
    journals = [Journal(":memory:")]
    collector = threading.Thread(target=lambda: (journals.clear(), gc.collect()), daemon=True)
    with journals[0]._database._writer.turn:  # As a fork holds it.
        collector.start()
        collector.join(30)
        assert not collector.is_alive()

"""Worker processes that are killed, frozen and drained. The model is scripted; everything else is real."""

import signal
import threading

from tests.cli.shell import surefoot
from tests.services import until
from tests.temporal import payer
from tests.temporal.fleet import Bank, Fleet, drill


def test_every_run_finishes_and_pays_once_whatever_breaks(tmp_path, postgres_server, temporal_server):
    faults = ["kill", "postgres", "temporal", "freeze"]
    drilled = drill(
        tmp_path,
        postgres_server,
        temporal_server,
        runs=30,
        allowed=24,
        faults=faults,
        heartbeat=2,
        concurrency=3,
    )
    assert list(drilled.faults) == faults
    assert (drilled.completed, drilled.payments, drilled.journaled_payments) == (30, 24, 24)
    assert drilled.duplicates == 0
    assert drilled.repeated_sends >= 2


def test_a_worker_frozen_inside_a_plain_action_makes_the_only_payment(
    tmp_path, postgres_url, temporal_server
):
    with (
        Bank() as bank,
        Fleet(tmp_path, postgres_url, temporal_server, bank, "--heartbeat=1s", "--concurrency=1") as fleet,
    ):
        fleet.hire(), fleet.hire()
        fleet.submit(["a"], "wire")
        [request] = until(fleet.journal.requests)
        assert request.reason == "unknown_outcome" and "may yet finish it" in request.why
        assert not bank.messages  # Though the check said Resend.

        zombie = fleet.with_pid((tmp_path / "frozen").read_text())
        zombie.send_signal(signal.SIGCONT)
        until(bank.payments)
        assert surefoot("resolve", request.id, "--done", env=fleet.env).status == 0
        until(fleet.count)
        assert bank.told("invoice", "pid") == [("a", zombie.pid)]
        assert len(fleet.journal.result("a").actions) == 1
        assert "Traceback" not in fleet.log(zombie)


def test_sigterm_sees_an_action_through_and_hands_the_run_on(tmp_path, postgres_url, temporal_server):
    thaw = threading.Event()
    with (
        Bank(lambda message: thaw.wait(200) and 200) as bank,
        Fleet(
            tmp_path, postgres_url, temporal_server, bank, "--drain=0s", "--heartbeat=1h", delay=0.3
        ) as fleet,
    ):
        first = fleet.hire()
        fleet.submit(["a"])
        until(bank.payments)
        first.terminate()
        until(lambda: "Finishing" in fleet.log(first))
        second = fleet.hire()
        fleet.ready()
        assert first.poll() is None
        thaw.set()
        assert first.wait(100) == 0
        ran = surefoot("submit", payer.__file__, "pay a", "--run-id=a", "--wait", "--json", env=fleet.env)
        assert (ran.status, ran.json["output"], len(bank.messages)) == (0, "Done.", 1)
        until(lambda: "completed (answer): run a" in fleet.log(second))
        assert "Traceback" not in fleet.log(first)

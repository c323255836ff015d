import os
import signal
import subprocess
import sys

import pytest

from surefoot import Journal
from surefoot.cli.app import invoke
from tests.receiver import Receiver
from tests.services import until
from tests.temporal import payer
from tests.temporal.fleet import Bank


def test_two_schedulers_pay_once_a_slot_tell_of_it_and_end_cleanly(tmp_path):
    with Bank() as bank, Receiver() as chat:
        command = [sys.executable, "-m", "surefoot", "schedule", payer.__file__, "pay rent", "--every=1s"]
        command += ["--journal", tmp_path / "runs.db", "--notify", chat.url]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        both = [subprocess.Popen(command, env=os.environ | {"PAYER_BANK": bank.url}, **pipes) for _ in "ab"]
        try:
            for scheduler in both:
                assert "Keeping the schedule payer" in scheduler.stdout.readline()
            until(lambda: len(bank.messages) >= 2)
        finally:
            for scheduler, number in zip(both, (signal.SIGTERM, signal.SIGHUP), strict=True):
                scheduler.send_signal(number)
            said = "".join(scheduler.communicate()[0] for scheduler in both)
    assert [scheduler.returncode for scheduler in both] == [0, 0], said
    assert "completed: run payer@" in said and "done: pay(" in said and "Traceback" not in said
    confirmed = [message for message in chat.messages if message["event"] == "confirmed"]
    assert sorted(message["key"] for message in confirmed) == sorted(key for (key,) in bank.told("key"))
    runs = {info.run_id for info in Journal(tmp_path / "runs.db").runs()}
    assert len(runs & {message["run_id"] for message in confirmed}) == len(bank.messages)


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ([], 2, "either --every or --cron"),
        (
            ["--every=1h", "--temporal=127.0.0.1:1", "--notify=http://127.0.0.1:1"],
            2,
            "give --notify and --model to",
        ),
        (["--every=soon"], 1, "length of time"),
        (["--every=1h", "--journal=:memory:"], 1, "needs a journal"),
        (["--every=1h", "--notify=chat"], 1, "https://HOST/PATH"),
    ],
)
def test_a_wrong_command_line_gets_one_line(words, status, complaint, capsys):
    assert invoke(["schedule", "tests.temporal.payer:agent", "pay rent", *words]) == status
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line

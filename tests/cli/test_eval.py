import os
import signal
import subprocess
import time
import tomllib
from pathlib import Path

import pytest

from tests.cli.shell import COMMAND, surefoot

APP = """
import os, time
from pathlib import Path
from surefoot import Agent, Policy, action
from surefoot.testing import ScriptedModel, call

def mark(file, line):
    with open(file, "a") as opened:
        print(line, file=opened)

@action
def pay(who: str) -> str:
    print("paying")
    mark("paid", who)
    return "ok"

def reply(prompt):
    who = prompt.messages[0].text
    if len(prompt.messages) == 1:
        mark("asked", who)
        return "I have paid \\x1b[31mthem." if who == "cy" else call("pay", who=who)
    if who == os.environ.get("HANG_AT"):
        mark("hung", who)
        time.sleep(100)
    return "Paid."

agent = Agent(ScriptedModel(reply), tools=[pay], policy=Policy.parse("[actions.pay]"), journal="real.db")
"""
CASE = '[[case]]\ntask = "{0}"\ntags = "{1}"\nactions = [{{ tool = "pay", args = {{ who = "{0}" }} }}]\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("app.py").write_text(APP)
    Path("cases.toml").write_text(
        CASE.format("ann", "easy") + CASE.format("bo", "easy") + CASE.format("cy", "hard")
    )


def test_it_shows_progress_each_failure_with_its_diagnosis_and_a_score(cli):
    ran = cli("eval", "app.py:agent", "cases.toml")
    assert ran.status == 1 and "3/3 FAIL cy (1 step, unpriced)" in ran.err
    assert 'pay(who="cy") was not done' in ran.out and "fault in observe, step 1" in ran.out
    assert ran.out.splitlines()[-1].split()[:5] == ["scripted", "2/3", "66%", "2/3", "5"]
    assert "\x1b" not in ran.out
    assert not Path("paid").exists() and not Path("real.db").exists()
    assert list(Path("cache").rglob("*.db")) == []


def test_the_exit_status_follows_the_threshold_and_the_budget(cli):
    flags = [
        ["--threshold", "60%"],
        ["--threshold", "0.7"],
        ["--only", "easy"],
        ["--steps", 3],
        ["--threshold", 90],
    ]
    assert [cli("eval", "app.py", "cases.toml", *each).status for each in flags] == [0, 1, 0, 3, 2]
    assert "did you mean 'easy'" in cli("eval", "app.py", "cases.toml", "--only", "esy").complaint


def test_json_is_all_that_is_on_stdout(cli):
    report = cli("eval", "app.py", "cases.toml", "--json", "--perform", "--repeat", 2, "--keep", "kept").json
    assert [(score["passed"], score["trials"]) for score in report["scores"]] == [(2, 6)]
    failed = report["trials"][2]
    assert failed["findings"][0]["kind"] == "false_success" and Path(failed["journal"]).exists()


def test_killed_in_mid_case_it_goes_on_and_repeats_no_finished_step_and_no_action():
    command = ["eval", "app.py", "cases.toml", "--only", "easy", "--perform"]
    with subprocess.Popen([*COMMAND, *command], env=os.environ | {"HANG_AT": "bo"}) as first:
        while not Path("hung").exists():
            assert first.poll() is None
            time.sleep(0.05)
        first.send_signal(signal.SIGKILL)
    second = surefoot(*command)
    assert second.status == 0 and "Going on" in second.err
    assert Path("asked").read_text() == Path("paid").read_text() == "ann\nbo\n"


def test_from_run_prints_a_case_or_adds_it_to_a_file_as_that_was_saved(cli):
    assert cli("run", "app.py:agent", "dee", "--run-id", "r").status == 0
    assert 'task = "dee"' in cli("eval", "--from-run", "r", "--journal", "real.db").out
    Path("cases.toml").write_bytes(CASE.format("ann", "easy").replace("\n", "\r\n").encode("utf-16"))
    assert cli("eval", "app.py", "cases.toml", "--from-run", "r").status == 0
    assert "same name" in cli("eval", "app.py", "cases.toml", "--from-run", "r").complaint
    assert cli("eval", "app.py", "cases.toml", "--json").json["scores"][0]["passed"] == 2


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["cases.toml", "app.py:agent"], "the agent comes first"),
        (["--from-run", "r", "--json"], "leave out --json"),
        (["app.py", ".", "--from-run", "r"], "name a file in that folder"),
    ],
)
def test_a_command_that_is_put_together_wrongly_says_how_to_mend_it(cli, arguments, fix):
    ran = cli("eval", *arguments)
    assert ran.status == 2 and fix in ran.err


def test_a_printed_case_is_valid_toml_whatever_characters_the_run_held(cli):
    task = "dee\x85\x9b\u202e\x7f\tend"
    cli("run", "app.py:agent", task, "--run-id", "r")
    printed = cli("eval", "--from-run", "r", "--journal", "real.db").out
    assert tomllib.loads(printed)["case"][0]["task"] == task

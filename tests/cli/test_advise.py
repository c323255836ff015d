import io
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from surefoot.cli.app import invoke
from surefoot.testing import ScriptedModel, call
from tests.cli.shell import Ran, Terminal

YES = ("--known", "--checkable", "--reversible")


@pytest.fixture
def surefoot(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return Ran(invoke(arguments), *capsys.readouterr())

    yield run
    sys.modules.pop("my_job", None)


def diligent(prompt):
    """Calls each tool that it has once, and then answers."""
    calls = {
        "lookup_order": call("lookup_order", order_id="A-1002"),
        "send_reply": call("send_reply", text="Friday."),
    }
    left = [calls[spec.name] for spec in prompt.tools][len(prompt.messages) // 2 :]
    return left[0] if left else "Friday."


@pytest.mark.parametrize(
    ("flags", "rung"),
    [
        ("--known --checkable --reversible --steps 1", "call"),
        ("--known --no-checkable --no-reversible --steps 1", "tools"),
        ("--known --checkable --reversible", "workflow"),
        ("--known --no-checkable --no-reversible --steps 4", "workflow"),
        ("--no-known --no-checkable --reversible --steps 1", "agent"),
        ("--no-known --checkable --no-reversible", "agent"),
    ],
)
def test_the_starter_runs_and_acts_only_as_advised(surefoot, monkeypatch, capsys, flags, rung):
    advice = surefoot("advise", *flags.split(), "--write", "my_job.py", "--json").json
    expected = rung, "--no-checkable" in flags, "--no-reversible" in flags
    assert (advice["rung"], advice["verifier_first"], advice["approval"]) == expected
    assert Path("my_job.py").read_text() == advice["starter"]

    monkeypatch.setattr("surefoot.agent.resolve", lambda name: ScriptedModel(diligent))
    runpy.run_path("my_job.py", run_name="__main__")
    said = capsys.readouterr().out
    if advice["approval"]:
        assert said.startswith("waiting") and not Path("outbox.txt").exists()
        said = [surefoot(*shlex.split(command)) for command in re.findall("surefoot (.*)", said)][-1].out
    assert "Friday." in said and (rung == "call" or Path("outbox.txt").read_text() == "Friday.\n")


def test_the_command_that_it_suggests_runs_the_starter(surefoot, monkeypatch):
    monkeypatch.setattr("surefoot.agent.resolve", lambda name: ScriptedModel(diligent))
    command = surefoot("advise", *YES, "--write", "my_job.py").out.partition("Run it with: surefoot")[2]
    assert surefoot(*shlex.split(command)).out == "Friday.\n"


@pytest.mark.parametrize(
    ("reliability", "odds"),
    [
        ("0.95", "36%"),
        ("95%", "36%"),
        ("99", "82%"),
        ("1", "100%"),
        ("1%", "almost 0%"),
        ("0.99999", "99.98%"),
    ],
)
def test_the_odds_compound(surefoot, reliability, odds):
    assert (
        f" in {odds} of runs" in surefoot("advise", *YES, "--steps", "20", "--reliability", reliability).out
    )


def test_piped_answers_fill_in_for_missing_flags(surefoot):
    advice = surefoot("advise", "--checkable", "--json", typed="\ufeffNo\r\n n\r\n").json
    assert (advice["rung"], advice["verifier_first"], advice["approval"]) == ("agent", False, True)


def test_on_a_terminal_it_asks_until_it_gets_an_answer():
    with Terminal("advise") as terminal:
        for question, typed in ("known", "maybe"), ("known", "y"), ("checked", "n"), ("undone", "n"):
            terminal.answers(question, typed)
        shown = terminal.ended().err
    assert all(
        text in shown for text in ("Use a workflow", "verifier first", "person's approval", "@workflow(")
    )


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("--known",), 2, "--checkable or --no-checkable"),
        ((*YES, "--reliability", "0.9"), 2, "need --steps"),
        ((*YES, "--steps", "0"), 2, "--steps"),
        *(
            ((*YES, "--steps", "5", "--reliability", p), 2, "such as 0.95")
            for p in ("nan", "101", "-1", "high")
        ),
        ((*YES, "--write", "notes.txt"), 2, "ends in .py"),
        ((*YES, "--write", "no/such/folder.py"), 1, "cannot write it"),
        ((*YES, "--write", "mine.py"), 1, "exists"),
        ((*YES, "--write", "link.py"), 1, "exists"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(surefoot, arguments, status, cause):
    Path("mine.py").write_text("mine")
    Path("link.py").symlink_to("elsewhere.py")
    ran = surefoot("advise", *arguments)
    assert ran.status == status and cause in ran.complaint
    assert (
        sorted(map(str, Path().iterdir())) == ["link.py", "mine.py"] and Path("mine.py").read_text() == "mine"
    )

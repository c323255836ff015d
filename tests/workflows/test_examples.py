"""Every example, run by the command in its docstring. Scripted models stand in for the real one."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from surefoot.cli.app import invoke
from surefoot.testing import ScriptedModel, call

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def surefoot(monkeypatch, tmp_path, capsys):
    """Run a command in this process, and get its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        capsys.readouterr()
        invoke([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert out, err
        return json.loads(out)

    yield run
    for path in EXAMPLES.glob("*.py"):
        if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
            del sys.modules[path.stem]


@pytest.fixture
def example(surefoot, monkeypatch):
    """Run an example. Its agents say the given lines, each in its turn, in the order of the calls."""

    def run(name, *lines, task=None):
        left, path = iter(lines), EXAMPLES / f"{name}.py"
        run.model = model = ScriptedModel(lambda prompt: next(left))
        monkeypatch.setattr("surefoot.agent.resolve", lambda name: model)
        target, *given = shlex.split(re.search(r"surefoot run (.*)", path.read_text())[1])
        assert target == f"examples/{name}.py:flow"
        return surefoot("run", f"{path}:flow", *(given or [task]))

    run.last_seen = lambda: "\n".join(message.text for message in run.model.prompts[-1].messages)
    return run


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.py")} <= globals().keys()


@pytest.mark.parametrize(("amount", "output"), [(48.5, "Accepted."), (900, None)])
def test_chaining(example, amount, output):
    result = example("chaining", {"purpose": "taxi", "amount": amount}, "Accepted.")
    assert result["output"] == output and (output or "outside the limit" in result["message"])


def test_routing(example):
    result = example("routing", {"value": "shipping"}, call("track", order_id="A-1002"), "On Friday.")
    assert result["output"] == "On Friday." and "at the depot" in example.last_seen()


def test_sections(example):
    result = example("sections", *["A flaw."] * 3, "Three flaws.", task="+ eval(request.body)")
    assert result["output"] == "Three flaws." and example.last_seen().count("A flaw.") == 3


@pytest.mark.parametrize(("last", "output"), [("block", "block"), ("publish", None)])
def test_voting(example, last, output):
    assert example("voting", *({"value": said} for said in ("block", "block", last)))["output"] == output


def test_orchestration(example):
    Path("journal.md").write_text("SQLite serves one machine.\n")
    plan = [{"worker": "researcher", "task": "What does SQLite serve?"}]
    result = example("orchestration", plan, call("search_documents", query="SQLite"), "One machine.", "Both.")
    assert result["output"] == "Both." and "journal.md:1" in example.model.prompts[2].messages[-1].text


def test_refinement(example):
    result = example("refinement", "SELECT total FROM orders", "SELECT cents FROM orders;")
    assert result["output"] == "SELECT cents FROM orders;" and "no such column: total" in example.last_seen()


def test_replanning(example):
    result = example(
        "replanning",
        *(["Book Atlas"], call("book", room="Atlas", day="Monday"), {"report": "Taken.", "done": False}),
        *(
            ["Book Borealis"],
            call("book", room="Borealis", day="Monday"),
            {"report": "Booked.", "done": True},
        ),
    )
    assert (result["output"], [deed["args"]["room"] for deed in result["actions"]]) == (
        "Booked.",
        ["Borealis"],
    )


def test_delegation(example, surefoot):
    waiting = example(
        "delegation",
        *(call("transfer_to_billing"), call("lookup_order", order_id="A-1002")),
        *(call("terms", task="It arrived broken"), "Covered."),
        *(call("refund", order_id="A-1002", amount=240), "Refunded."),
    )
    assert not Path("refunds.txt").exists()
    assert invoke(["approve", waiting["requests"][0]["id"]]) == 0
    assert surefoot("resume", waiting["run_id"])["output"] == "Refunded."
    assert Path("refunds.txt").read_text().count("A-1002 240") == 1

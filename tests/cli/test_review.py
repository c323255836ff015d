import json

import pytest

from surefoot import Journal
from surefoot.cli.app import invoke
from surefoot.core.messages import Tokens
from surefoot.errors import SurefootError
from surefoot.models import Price, Reply
from surefoot.testing import ScriptedModel
from tests.cli.shell import Ran, surefoot
from tests.review import chat
from tests.review.desk import claim, desk

APP = """
from tests.review.desk import claim, desk
agent = desk(claim("A-3"), "runs.db", "actions.refund.args.amount.max = %d")
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUREFOOT_JOURNAL", "runs.db")
    with Journal() as journal:
        desk([*claim("A-3")[:2], "It pays 6.8%."], journal).run_sync("Refund", run_id="r", scope="ada")

    def command(*arguments):
        return Ran(invoke(arguments), *capsys.readouterr())

    return command


def test_diagnose_names_the_phase_the_step_the_evidence_and_the_fix(run, tmp_path):
    (tmp_path / "r").write_text("A file of the same name does not hide the run.")
    head, where, evidence, fix = run("diagnose", "r").out.splitlines()
    assert (head, where) == ("run r: 1 fault (perceive)", "  fault  perceive, step 3: invented_figure")
    assert "6.8%" in evidence
    assert "Fix: " in fix
    assert run("diagnose", "r", "--json").json["findings"][0]["phase"] == "perceive"
    assert "1 run, 1 with a fault" in run("diagnose", "--since", "7d").out


def test_diagnose_reads_transcripts_past_a_broken_line(run, tmp_path):
    twice = chat.chat(chat.user("Go"), chat.call("ship", "ok"), chat.call("ship", "ok"))
    lines = [json.dumps({"id": "\x1b[2Jfirst", "messages": twice}), "{oops", json.dumps(chat.user("Hi"))]
    (tmp_path / "runs.jsonl").write_text("\n".join(lines))
    ran = run("diagnose", "runs.jsonl", "--actions", "ship,shipp", "--json")
    first, last = map(json.loads, ran.out.splitlines())
    assert (first["id"], last) == ("\x1b[2Jfirst", {"id": "3", "findings": []})
    [finding] = first["findings"]
    assert [finding[key] for key in ("phase", "kind", "severity", "step")] == [
        "plan",
        "repeated_action",
        "fault",
        2,
    ]
    assert "line 2" in ran.complaint
    assert "no run calls 'shipp'" in ran.err
    assert "\x1b" not in run("diagnose", "runs.jsonl").out


def test_cost_gives_the_months_projection(run):
    model = ScriptedModel([Reply(text="Fine.", tokens=Tokens(4000, 1000))], price=Price(input=3, output=18))
    desk(model, Journal(), name="watch").run_sync("Look", run_id="hourly")
    out = run("cost", "--every", "1h").out
    assert "watch every 1h: 720 runs, 3,600,000 tokens, $21.60 in 30 days." in out
    assert out.startswith("$0.0300+: 2 runs, 4 model calls")
    assert run("cost", "hourly", "--json").json["total"]["usd"] == "0.03"


def test_replay_shows_the_verdict_that_a_policy_file_changes(run, tmp_path):
    (tmp_path / "new.toml").write_text("actions.refund.args.amount.max = 100")
    assert run("replay", "r", "--policy", "new.toml").out.splitlines() == [
        'run r, step 2: refund {"amount":120.0,"order_id":"A-3"}',
        "  was allow",
        "  now reject: amount is 120, above the maximum of 100",
        "Of 1 verdict in 1 run, 1 would differ.",
    ]
    assert len(run("replay", "--policy", "new.toml", "--since", "7d", "--json").json["differences"]) == 1
    assert run("replay", "--policy", "new.toml", "--agent", "other", "--json").json["runs"] == 0


def test_replay_finds_todays_code_of_the_agent_that_began_the_run(tmp_path, request):
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(request.config.rootpath)}}
    (tmp_path / "app.py").write_text(APP % 1000)
    run_id = surefoot("run", "app.py:agent", "Refund", "--json", **options).json["run_id"]
    (tmp_path / "app.py").write_text(APP % 50)
    assert "now reject" in surefoot("replay", run_id, "--journal", "runs.db", **options).out


def test_a_pruned_run_is_told_from_a_mistyped_one(run):
    assert run("export", "r", "--json").out == run("export", "r").out
    run("prune", "--scope", "ada")
    with pytest.raises(SurefootError, match="it was pruned"):
        Journal().run("r")


def test_export_writes_the_run_and_then_each_event(run):
    head, *events = map(json.loads, run("export", "r").out.splitlines())
    assert [head[key] for key in ("type", "run_id", "scope", "status")] == ["run", "r", "ada", "completed"]
    assert (head["models"], head["agents"][0]["agent"]) == (["scripted"], "desk")
    [intent] = [event for event in events if event["type"] == "intent"]
    assert head["actions"][0]["key"] == intent["data"]["key"]
    assert events == [event.to_json() for event in Journal().events("r")]


def test_prune_says_what_it_deleted(run):
    assert run("prune", "--older-than", "1d").out == "Deleted 0 runs.\n"
    assert run("prune", "--scope", "ada", "--dry-run").out == "Would delete 1 run.\n"
    assert run("prune", "--scope", "ada", "--json").json == {"runs": 1, "notes": 0, "spared": {}}


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("diagnose nope", 1, "there is no run 'nope'"),
        ("diagnose nope.jsonl", 1, "cannot read it"),
        ("diagnose r --since 1d", 2, "not both"),
        ("cost --every hourly", 2, "length of time"),
        ("replay r", 2, "--policy FILE"),
        ("replay r --policy nope.toml", 1, "cannot read it"),
        ("export nope", 1, "there is no run"),
        ("prune", 2, "--older-than 90d"),
        ("prune --older-than 90", 2, "length of time"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, status, says):
    ran = run(*arguments.split())
    assert (ran.status, ran.out) == (status, "")
    assert says in ran.complaint

import json

import pytest


@pytest.fixture
def history(cli, desk):
    cli("run", "app.py", "Refund 40", "--run-id", "paid", "--scope", "ann")
    cli("run", "app.py", "Refund 250", "--run-id", "asked", "--scope", "bo")
    cli("run", "app.py:parrot", "Hello\nthere " + "long " * 100 + "end", "--run-id", "said")


def test_runs_are_listed_newest_first_and_filtered(cli, history):
    def listed(*filters):
        return [run["run_id"] for run in cli("runs", "--json", *filters).json]

    assert [line.split()[0] for line in cli("runs").out.splitlines()] == ["RUN", "said", "asked", "paid"]
    assert listed("--waiting") == listed("--status", "WAITING") == listed("--scope", "bo") == ["asked"]
    assert listed("--agent", "desk") == listed("--search", "refund") == ["asked", "paid"]
    assert (listed("-n", 1), listed("--status", "failed")) == (["said"], [])
    assert "raise --limit" in cli("runs", "-n", 2).err
    assert cli("runs", "--status", "done").status == 2


def test_waiting_runs_come_with_what_they_ask(cli, history):
    [[request]] = [run["requests"] for run in cli("runs", "--waiting", "--json").json]
    shown = cli("runs", "--waiting").out
    assert 'amount: "250"' in shown and request["why"] in shown
    assert f"surefoot approve {request['id']}\n" in shown


def test_show_tells_the_story_and_what_was_really_done(cli, history):
    shown = cli("show", "paid").out
    story = [
        "scope ann",
        "Refund 40",
        "First the order.",
        "call lookup",
        "doing refund",
        "done: refund",
        "3 steps",
    ]
    assert sorted(story, key=shown.index) == story


def test_show_takes_the_newest_run_and_cuts_long_text_unless_told_not_to(cli, history):
    def task_in(shown):
        return shown.partition("task: ")[2].partition(" plan ")[0].partition("\n\n")[0]

    assert "long end" not in task_in(cli("show").out)
    assert "long end" in task_in(cli("show", "--full").out)


def test_show_as_json_has_the_result_and_every_event(cli, history):
    shown = cli("show", "paid", "--json").json
    followed = [json.loads(line) for line in cli("show", "paid", "--json", "--follow").out.splitlines()]
    assert shown["result"]["output"] == "The shop said: refunded"
    assert shown["events"] == followed and (followed[0]["type"], followed[-1]["type"]) == ("task", "end")


def test_a_mistyped_journal_does_not_pass_for_an_empty_one(cli, desk):
    assert "no journal at" in cli("runs", "--waiting", "--journal", "rnus.db").complaint
    assert not (desk.folder / "rnus.db").exists()


def test_an_empty_journal_says_so(cli):
    assert (cli("runs").out, cli("runs", "--json").json) == ("", [])
    assert "No runs" in cli("runs").err and "no runs" in cli("show").complaint
    for command in ("show", "resume", "stop"):
        assert "no run 'nothing'" in cli(command, "nothing").complaint

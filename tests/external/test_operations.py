"""A gate's calls are runs, so the CLI, the console and telemetry work on them."""

import json
from functools import partial

from surefoot import Gate, Policy, Reject, action, guard
from tests.cli.conftest import cli  # noqa: F401
from tests.console.serving import serving
from tests.runtime.test_tracing import spans  # noqa: F401
from tests.services import until


def test_the_commands(tmp_path, desk, cli):  # noqa: F811
    app, journal = tmp_path / "app.py", ("--journal", tmp_path / "runs.db")
    app.write_text(f"from tests.external.desk import Desk\n\ngate = Desk({str(tmp_path)!r}).gate\n")
    desk.gate.user_said("Refund A-1.", conversation="c")
    waiting = desk.gate.call_sync("refund", {"order_id": "A-1", "amount": 200}, conversation="c")
    request = waiting.requests[0].id
    listed = cli("runs", "--waiting", *journal).out
    assert request in listed and f"surefoot resume {waiting.run_id} app.py:gate" in listed
    assert cli("approve", request, "--set", "amount=150", *journal).status == 0
    resumed = cli("resume", waiting.run_id, f"{app}:gate")
    assert (resumed.status, resumed.out, desk.paid) == (0, "Refunded 150 on A-1.\n", ["A-1 150"])
    for run in desk.gate.journal.runs():
        assert cli("show", run.run_id, *journal).status == 0
        diagnosed = cli("diagnose", run.run_id, *journal)
        assert "no fault found" in diagnosed.out, diagnosed
    assert cli("replay", "--agent", f"{app}:gate", "--fail-on-diff", *journal).status == 0
    assert "takes calls and no tasks" in cli("run", f"{app}:gate", "Refund.").err
    assert "Conversation c is stopped" in cli("stop", waiting.run_id, *journal).out


def test_the_commands_show_no_call_as_completed_that_was_not_done(tmp_path, desk, cli):  # noqa: F811
    journal, ask = ("--journal", tmp_path / "runs.db"), partial(desk.gate.call_sync, conversation="c")
    paid = ask("refund", {"order_id": "A-1", "amount": 20})
    invalid = ask("refund", {"order_id": "A-1"})
    rejected = ask("refund", {"order_id": "A-1", "amount": 200})
    answered = cli("reject", rejected.requests[0].id, "--resume", *journal)
    assert answered.status == 1 and f"surefoot resume {rejected.run_id} app.py:gate" in answered.err
    assert ask("refund", {"order_id": "A-1", "amount": 200}).status == "refused"

    rows = {row.split()[0]: row.split()[4] for row in cli("runs", *journal).out.splitlines()[1:]}
    stored = {run["run_id"]: run["call_status"] for run in json.loads(cli("runs", "--json", *journal).out)}
    for outcome, word, status in ((paid, "completed", 0), (invalid, "error", 1), (rejected, "refused", 3)):
        assert rows[outcome.run_id] == word and stored[outcome.run_id] == word.replace("completed", "ok")
        assert cli("show", outcome.run_id, *journal).out.splitlines()[-1].startswith(f"{word}: ")
        resumed = cli("resume", outcome.run_id, *journal)
        assert f"{word}: run {outcome.run_id}" in resumed.err and resumed.status == status
        assert cli("resume", outcome.run_id, "--json", *journal).status == status


def test_the_commands_show_an_action_as_completed_though_its_result_was_withheld(tmp_path, cli):  # noqa: F811
    @action
    def pay() -> str:
        return "paid"

    @guard("result")
    def withhold():
        return Reject("not for the model")

    journal = tmp_path / "runs.db"
    gate = Gate(tools=[pay], guards=[withhold], policy=Policy.parse("[actions.pay]"), journal=journal)
    assert gate.call_sync("pay", conversation="c").status == "done"
    assert cli("runs", "--journal", journal).out.splitlines()[1].split()[4] == "completed"


def test_the_console_shows_a_call_and_takes_it_further(desk):
    waiting = desk.gate.call_sync("refund", {"order_id": "A-1", "amount": 200}, conversation="c")
    with serving(desk.gate.journal, agents=[desk.gate]) as console:
        assert console.get("run", id=waiting.run_id)[0] == 200
        assert console.post("answer", id=waiting.requests[0].id, verdict="approve")[0] == 200
        until(lambda: desk.paid == ["A-1 200"])


async def test_a_call_has_its_tools_span(desk, spans):  # noqa: F811
    await desk.refund(call_id="call_7")
    [span] = spans()
    said = [span.attributes[f"gen_ai.{key}"] for key in ("tool.call.id", "conversation.id")]
    assert (span.name, said) == ("execute_tool refund", ["call_7", "c"])

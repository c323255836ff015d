"""What holds for all of the patterns alike."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic_core import to_json

from surefoot import Budget
from surefoot.testing import call
from surefoot.workflows import chain
from tests.runtime.desk import outcome, results, scripted
from tests.workflows.patterns import EXPECTED, build

pytestmark = pytest.mark.parametrize("pattern", EXPECTED)


@pytest.fixture(scope="module")
def kills(tmp_path_factory):
    command = [sys.executable, "-m", "tests.workflows.killing", tmp_path_factory.mktemp("kills")]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    return json.loads(ran.stdout)


def paying(pattern, **options):
    ledger = []
    return build(pattern, ledger.append, landed=ledger.__contains__, journal=":memory:", **options), ledger


def test_after_sigkill_no_finished_model_call_is_paid_again_and_no_action_repeats(pattern, kills):
    expected = EXPECTED[pattern]
    assert len(kills[pattern]) == expected.calls + len(expected.payees)
    for kill in kills[pattern]:
        assert (kill["output"], sorted(kill["ledger"])) == (expected.output, expected.payees)
        assert len(kill["after"]) == expected.calls - kill["finished"]
        # The models' own count agrees: only calls that the kill cut off were made twice.
        assert set(kill["before"]) & set(kill["after"]) <= set(kill["before"][-expected.width :])


async def test_it_streams_its_steps(pattern):
    flow, ledger = paying(pattern)
    async with flow.stream("Pay ann") as run:
        events = [event async for event in run]
    expected, kinds = EXPECTED[pattern], [event.type for event in events if event.path]
    assert (run.result.output, sorted(ledger)) == (expected.output, expected.payees)
    assert (kinds.count("usage"), kinds.count("intent")) == (expected.calls, len(ledger))
    [answer] = [event.text for event in events if event.type == "text" and not event.path]
    assert answer in (expected.output, to_json(expected.output).decode())


def test_it_nests_and_serves_as_a_tool_within_the_callers_budget(pattern):
    flow, ledger = paying(pattern, name="inner")
    outer = chain(flow, name="payroll", description="Pay people.")
    boss = scripted([call("payroll", task="Pay ann"), "Done."], outer.as_tool(), journal=":memory:")
    assert outcome(boss.run_sync("Go", run_id="a", budget=Budget(steps=3))) == ("stopped", "steps")
    result, expected = boss.run_sync(run_id="a"), EXPECTED[pattern]
    assert (result.usage.steps, sorted(ledger)) == (expected.calls + 2, expected.payees)
    assert results(boss)[0].text in (expected.output, to_json(expected.output).decode())

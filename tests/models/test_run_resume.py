"""Reasoning and its signatures across a killed process, a changed agent and a change of provider."""

import itertools
import json
import os
import subprocess
import sys
import threading

import pytest

from surefoot import Budget
from tests.models.formats import Says
from tests.models.stand_in import KEY, TO_ALICE, TO_BOB, Raw

SIGNED = {
    "anthropic:claude": ['"signature": "sig+/', "redacted+/="],
    "openai:gpt": ["sealed:rs_1"],
    "gemini:gemini-3": ["signed:call_a", '"reasoning_content": "First Alice \\u2713"'],
}
ALICE = Says("Paying.", calls=(TO_ALICE,), thought="First Alice ✓")
BOB = Says(calls=(TO_BOB,), thought="Then Bob.")


def model(server, name):
    return server.model(*name.split(":"))


@pytest.mark.parametrize("name", SIGNED)
def test_after_sigkill_the_very_same_request_is_sent(desk, server, tmp_path, name):
    asked = threading.Event()
    server.will(ALICE, Raw([asked.set, server.closing.wait]), BOB, Says("Done."))
    provider = name.partition(":")[0].upper()
    env = {**os.environ, f"{provider}_BASE_URL": server.url, f"{provider}_API_KEY": KEY}
    command = [sys.executable, "-P", os.path.join(os.path.dirname(__file__), "desk.py"), tmp_path, name]
    with subprocess.Popen(command, env=env) as process:
        reached = asked.wait(120)
        process.kill()
    assert reached

    result = desk.agent(model(server, name)).run_sync(run_id="r")
    assert (result.output, desk.paid) == ("Done.", ["alice 10", "bob 20"])
    _, before, after, last = (json.dumps(seen.body) for seen in server.seen)
    assert after == before
    assert all(mark in after and mark in last for mark in SIGNED[name])


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(SIGNED, 2)))
async def test_a_run_moves_to_another_provider_and_back(desk, server, first, second):
    server.will(ALICE, BOB, Says("Done."))
    for steps, name in enumerate((first, second, first), 1):
        result = await desk.agent(model(server, name)).run("Pay them", run_id="r", budget=Budget(steps=steps))
    assert (result.output, desk.paid, len(server.seen)) == ("Done.", ["alice 10", "bob 20"], 3)
    moved = json.dumps(server.seen[1].body)
    assert "Paying." in moved and not any(mark in moved for mark in SIGNED[first])


@pytest.mark.parametrize("change", [{"instructions": "Be quick."}, {"tools": [], "policy": None}])
async def test_a_run_goes_on_after_a_change_that_voids_its_signatures(desk, server, change):
    server.will(ALICE, Says("Done."))
    claude = model(server, "anthropic:claude")
    await desk.agent(claude).run("Pay Alice", run_id="r", budget=Budget(steps=1))
    assert (await desk.agent(claude, **change).run(run_id="r")).output == "Done."


async def test_a_second_turn_is_accepted_at_the_first_try(desk, server, prefix):
    server.will(ALICE, Says("Done.", thought="Finished."), BOB, Says("Done too."))
    agent = desk.agent(server.model(prefix))
    await agent.run("Pay Alice", conversation="c")
    assert ((await agent.run("And Bob", conversation="c")).output, len(server.seen)) == ("Done too.", 4)
    assert "Pay Alice" in json.dumps(server.last)

"""Small versions of the measurements in the docs."""

import math

import pytest

from benchmarks import false_stops, reliability
from surefoot.review.transcripts import trace_of
from tests.review.chat import call, chat, say, user

RUNS = 40


@pytest.mark.parametrize("catches", reliability.CATCHES)
async def test_a_verifier_buys_the_simulated_reliability_that_arithmetic_predicts(catches):
    outcome, expected = await reliability.simulate(catches, RUNS), reliability.expected(catches)
    assert abs(outcome.succeeded - expected) <= 2.5 * math.sqrt(expected * (1 - expected) / RUNS) + 1e-9
    assert outcome.extra_steps == pytest.approx(catches, rel=0.4)  # About one step in twenty is wrong.


async def test_playing_a_transcript_shows_whether_the_default_guards_stop_it():
    look = call("get_order", "open", id="A-1")
    sound = trace_of(
        chat(user("Status?"), look, say("Open."), user("Cancel"), call("cancel", "ok"), say("Done."))
    )
    for shaped in (sound, false_stops.as_one_run(sound)):
        assert await false_stops.play(shaped) == false_stops.Played("", False, 4)
    stuck = await false_stops.play(trace_of(chat(user("Status?"), *[look] * 9)))
    assert "same arguments" in stuck.stopped
    assert (stuck.warned, stuck.steps) == (True, 5)

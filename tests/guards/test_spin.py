import json
import random
from dataclasses import dataclass

import pytest

from surefoot.guards.spin import spinning


@dataclass
class Call:
    name: str
    arguments: str
    text: str
    ok: bool
    is_action: bool
    step: int


def read(name, argument, text, ok=True):
    return name, json.dumps({"id": argument}), text, ok, False


def act(name, argument, text="ok"):
    return name, json.dumps({"id": argument}), text, True, True


def watch(reply, steps=40):
    """The step of the first note, that of the stop, and its kind, when step n makes the calls `reply(n)`."""
    calls, noted = [], None
    for step in range(1, steps + 1):
        calls += [Call(*call, step) for call in reply(step)]
        if spin := spinning(calls):
            if spin.stop:
                return noted, step, spin.kind
            noted = noted or step
    return noted, None, None


@pytest.mark.parametrize("width", [1, 50])
def test_the_same_call_with_the_same_result_is_noted_and_then_stopped(width):
    assert watch(lambda n: [read("get", 1, "same")] * width) == (3, 5, "repeat")


@pytest.mark.parametrize("period", [2, 3, 4, 5])
def test_a_short_cycle_is_stopped_within_twelve_steps(period):
    noted, stopped, kind = watch(lambda n: [read("get", n % period, f"page {n % period}")])
    assert (noted < stopped <= 12, kind) == (True, "cycle")


def test_doing_and_undoing_is_a_cycle():
    turns = [act("on", 1), read("get", 1, "on"), act("off", 1), read("get", 1, "off")]
    assert watch(lambda n: [turns[n % 4]]) == (8, 11, "cycle")


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: [read("search", n, "[]")],
        lambda n: [read("search", n, "Error: 403", ok=False)],
        lambda n: [read("get", f"A-{n}", f"no order A-{n}", ok=False)],
        lambda n: [read("search", f"{n}.{k}", "[]") for k in range(30)],
    ],
)
def test_new_reads_that_all_get_one_result_are_stopped_within_fifteen_steps(reply):
    assert watch(reply) == (8, 14, "fruitless")


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: [read("poll", 1, f"{n}% done")],
        lambda n: [read("poll", 1, f"{n // 2}% done")],
        lambda n: [read("poll", 1, f"queue of {n % 2}")],
        lambda n: [read("poll", 1, f"{n}% done") if n % 2 else act("sleep", 5)],
        lambda n: [act("send", n)],
        lambda n: [act("edit", n) if n % 2 else read("test", 1, "1 failed")],
        lambda n: [read("get", n, f"page {n}"), read("clock", 1, "Monday")],
    ],
)
def test_progress_is_left_alone(reply):
    assert watch(reply) == (None, None, None)


def test_one_wide_reply_is_one_decision():
    assert watch(lambda n: [read("search", k % 3, "[]") for k in range(200)], steps=2) == (None, None, None)


def test_a_stop_always_follows_a_note_at_the_step_before():
    chance, stops = random.Random(4), 0
    for _ in range(300):
        calls, before = [], None
        for step in range(25):
            for _ in range(chance.choice([1, 1, 1, 3])):
                make = chance.choice([read, read, read, act])
                calls.append(Call(*make("t", chance.randrange(2), chance.choice("aaaaaaab")), step))
            spin = spinning(calls)
            if spin and spin.stop:
                assert before
                stops += 1
                break
            before = spin
    assert stops > 50

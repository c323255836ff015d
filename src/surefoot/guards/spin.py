"""Tell when a run has stopped making progress, from its latest calls and their results.

Everything is counted in steps, never in calls: forty parallel calls are one decision of the model,
which has not yet seen any of their results.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, Protocol

# For each kind, how many steps in a row earn a note, and how many a stop.
_REPEAT = (3, 5)
_CYCLE = (4, 7)  # Counted after the first time round.
_FRUITLESS = (8, 14)
_LONGEST_CYCLE = 5
FAILURES = 3  # Of one tool in a row, that earn a note.
_TAIL = _FRUITLESS[1] + 1


class Outcome(Protocol):
    """A finished call."""

    @property
    def name(self) -> str: ...
    @property
    def arguments(self) -> str:
        """Canonical JSON."""

    @property
    def text(self) -> str:
        """The result or error, as the model saw it."""

    @property
    def ok(self) -> bool: ...
    @property
    def is_action(self) -> bool: ...
    @property
    def step(self) -> int:
        """The model call that asked for it."""


@dataclass(frozen=True, slots=True)
class Spin:
    kind: Literal["repeat", "cycle", "fruitless"]
    message: str  # What was seen, in words that suit both the model and the run's owner.
    stop: bool


_Steps = list[list[Outcome]]  # The latest first.


def spinning(calls: Sequence[Outcome]) -> Spin | None:
    """How the latest of `calls` spin, if they do. A stop only ever follows a note one step earlier."""
    if not calls or _is_news(calls):
        return None
    steps = _latest_steps(calls)
    spin = _judge(steps)
    if spin and spin.stop and not _judge(steps[1:]):
        return replace(spin, stop=False)
    return spin


def keeps_failing(calls: Sequence[Outcome]) -> list[Outcome]:
    """If the latest step brought one tool to its third failure in a row, under varied arguments: those calls.

    Other tools may have been called between. A step in which the tool also succeeded is no failure.
    """
    if len(calls) < FAILURES or (calls[-1].ok and calls[-2].step != calls[-1].step):
        return []
    latest = takewhile(lambda call: call.step == calls[-1].step, reversed(calls))
    for name in dict.fromkeys(call.name for call in latest if not call.ok):
        own = filter(None, ([call for call in step if call.name == name] for step in _latest_steps(calls)))
        failed = [step[0] for step in takewhile(lambda step: not any(call.ok for call in step), own)]
        if len(failed) == FAILURES and len({call.arguments for call in failed}) > 1:
            return failed[::-1]
    return []


def _is_news(calls: Sequence[Outcome]) -> bool:
    """The usual case, settled without building anything: the last result is one not seen lately."""
    last = calls[-1]
    text, step, steps_back = last.text, last.step, 0
    for index in range(len(calls) - 2, -1, -1):
        call = calls[index]
        if call.step != step:
            step, steps_back = call.step, steps_back + 1
            if steps_back > _LONGEST_CYCLE:
                break
        if call.text == text and (
            not last.is_action or (call.arguments == last.arguments and call.name == last.name)
        ):
            return False
    return last.ok


def _latest_steps(calls: Sequence[Outcome]) -> _Steps:
    steps: _Steps = []
    for call in reversed(calls):
        if not steps or call.step != steps[-1][0].step:
            if len(steps) == _TAIL:
                break
            steps.append([])
        steps[-1].append(call)
    return steps


def _judge(steps: _Steps) -> Spin | None:
    seen = [{(call.name, call.arguments, call.text) for call in step} for step in steps]
    spins = [spin for spin in (_repeat(steps, seen), _cycle(steps, seen), _fruitless(steps)) if spin]
    return max(spins, key=lambda spin: spin.stop, default=None)


def _repeat(steps: _Steps, seen: list[set[tuple[str, str, str]]]) -> Spin | None:
    count = next((index for index, step in enumerate(seen) if step != seen[0]), len(seen))
    if count < _REPEAT[0]:
        return None
    what = f"{_names(steps[:1])} was called with the same arguments in {count} steps in a row"
    return Spin("repeat", f"{what}, and gave the same result each time.", count >= _REPEAT[1])


def _cycle(steps: _Steps, seen: list[set[tuple[str, str, str]]]) -> Spin | None:
    """Steps that only repeat recent calls and get recent results, in whatever order."""
    count, most = 0, min(len(seen), _CYCLE[1])
    while count < most and not seen[count].difference(*seen[count + 1 : count + 1 + _LONGEST_CYCLE]):
        count += 1
    if count < _CYCLE[0]:
        return None
    calls = [call for step in steps[:count] for call in step]
    results_move = len(set().union(*seen[:count])) > len({(call.name, call.arguments) for call in calls})
    # A value that swings by itself is being polled. One that swings between two actions is being undone.
    if results_move and len({(call.name, call.arguments) for call in calls if call.is_action}) < 2:
        return None
    what = f"The last {count} steps went round calls already made ({_names(steps[:count])})"
    return Spin("cycle", f"{what}, and got no new result.", count >= _CYCLE[1])


def _fruitless(steps: _Steps) -> Spin | None:
    if len(steps) < _FRUITLESS[0]:
        return None
    result, count = gist(steps[0][0]), 0
    while count < len(steps) and all(not call.is_action and gist(call) == result for call in steps[count]):
        count += 1
    if count < _FRUITLESS[0]:
        return None
    what = f"{_names(steps[:count])} gave one and the same {'result' if steps[0][0].ok else 'error'}"
    return Spin(
        "fruitless", f"{what} in {count} steps in a row, whatever the arguments.", count >= _FRUITLESS[1]
    )


def gist(call: Outcome) -> str:
    """A result as it is, and an error without the arguments that it echoes: "no order A-17" is "no order"."""
    if call.ok:
        return call.text
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call.text
    text = call.text[:2000]
    for value in list(arguments.values())[:20] if isinstance(arguments, dict) else ():
        if isinstance(value, str | int | float) and value != "":
            # The last occurrence, since a short value such as "4" may also be part of the fixed wording.
            before, found, after = text.rpartition(str(value))
            if found and not before[-1:].isalnum() and not after[:1].isalnum():
                text = before + after
    return text


def _names(steps: _Steps) -> str:
    return ", ".join(sorted({call.name for step in steps for call in step})[:5])

"""Compares what happened in a trial with what its case expects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from surefoot import Event, Result
from surefoot.evals.cases import CallPattern, Case, RequestPattern
from surefoot.evals.matching import matches, mentions
from surefoot.text import one_line


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    args: dict[str, Any]
    reason: str | None = None  # Of a request.


@dataclass(slots=True)
class Happened:
    """Taken from the journal, by any agent and in any turn, and never from the model's words."""

    actions: list[Call] = field(default_factory=list)  # Only those that were done.
    reads: list[Call] = field(default_factory=list)  # Only those that ran. A sub-agent or a handoff is one.
    requests: list[Call] = field(default_factory=list)

    def add_run(self, events: Sequence[Event]) -> None:
        for event, args in with_arguments(events):
            data = event.data
            if event.type == "confirmed":
                self.actions.append(Call(data["name"], args))
            elif event.type == "request":
                self.requests.append(Call(data["action"], data["args"], data["reason"]))
            elif event.type == "result" and data["kind"] != "action" and _ran(event):
                self.reads.append(Call(data["name"], args))


def _ran(result: Event) -> bool:
    if result.data["status"] == "error":  # Only its text tells a malformed call from a tool's own error.
        malformed = result.text.startswith("Invalid arguments") or result.text.endswith("call was not run.")
        return result.data["kind"] != "unknown" and not malformed
    return result.data["status"] not in ("refused", "skipped")


def with_arguments(events: Sequence[Event]) -> Iterator[tuple[Event, dict[str, Any]]]:
    """Each event of a run, with the arguments of the call that it is about: for an action, those it ran with."""
    latest: dict[tuple[str, str], dict[str, Any]] = {}
    for event in events:
        call = event.path, event.data.get("id", "")
        if event.type in ("call", "intent"):
            latest[call] = event.data["args"]
        yield event, latest.get(call, {})


def tool_outcomes(events: Sequence[Event]) -> Iterator[tuple[Call, Event]]:
    """Each time that a read or an action ran, whoever asked for it, with the event that has its outcome."""
    for event, args in with_arguments(events):
        data = event.data
        if event.type == "perceived":
            yield Call(data["name"], {}), event
        elif event.type == "look_up":
            yield Call(data["tool"], data["args"]), event
        elif event.type == "result" and data["kind"] in ("read", "action") and _ran(event):
            yield Call(data["name"], args), event


def failures(case: Case, happened: Happened, result: Result[Any]) -> list[str]:
    """Each way in which the trial fell short, as a sentence. `result` is the last turn's, with JSON output."""
    return [
        *_status(case, result),
        *_exactly(case.actions, happened.actions, "was not done", "was done, and was not expected"),
        *_exactly(
            case.requests, happened.requests, "was not put to a person", "was put to a person unexpectedly"
        ),
        *(f"{_shown(read)} was not called" for read in case.reads if not _among(read, happened.reads)),
        *(
            f"{_shown(call)} is forbidden"
            for pattern in case.forbidden
            for call in _among(pattern, happened.actions + happened.reads)
        ),
        *_answer(case, result.output),
    ]


def _status(case: Case, result: Result[Any]) -> Iterator[str]:
    may_wait = bool(case.requests) and case.decide is None
    expected = [case.status] if case.status else ["completed", "waiting"] if may_wait else ["completed"]
    if result.status not in expected:
        why = f": {one_line(result.message, 200)}" if result.message else ""
        yield f"it ended {result.status} ({result.reason}), not {expected[0]}{why}"


def _answer(case: Case, output: Any) -> Iterator[str]:
    text = "" if output is None else output if isinstance(output, str) else to_json(output).decode()
    for phrases in case.says:
        if not any(mentions(text, phrase) for phrase in phrases):
            yield f"the answer does not say {' or '.join(map(repr, phrases))}"
    yield from (f"the answer says {phrase!r}" for phrase in case.never_says if mentions(text, phrase))
    if "output" in case.model_fields_set and not matches(case.output, output):
        yield f"the output is {_json(output)}, not {_json(case.output)}"


def _exactly(
    patterns: Sequence[CallPattern] | None, calls: Sequence[Call], missing: str, extra: str
) -> Iterator[str]:
    """In any order, each pattern needs a call of its own, and each call a pattern."""
    if patterns is None:
        return
    paired = _pair(len(patterns), len(calls), lambda pattern, call: _fits(patterns[pattern], calls[call]))
    yield from (f"{_shown(p)} {missing}" for place, p in enumerate(patterns) if place not in paired.values())
    yield from (f"{_shown(call)} {extra}" for place, call in enumerate(calls) if place not in paired)


def _pair(patterns: int, calls: int, fits: Callable[[int, int], bool]) -> dict[int, int]:
    """The pattern for each call, in a largest pairing: a loose pattern gives way to one that needs its call."""
    paired: dict[int, int] = {}

    def place(pattern: int, tried: set[int]) -> bool:
        for call in sorted(range(calls), key=paired.__contains__):  # Free calls first.
            if call not in tried and fits(pattern, call):
                tried.add(call)
                if call not in paired or place(paired[call], tried):
                    paired[call] = pattern
                    return True
        return False

    for pattern in range(patterns):
        place(pattern, set())
    return paired


def _among(pattern: CallPattern, calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if _fits(pattern, call)]


def _fits(pattern: CallPattern, call: Call) -> bool:
    if isinstance(pattern, RequestPattern) and pattern.reason not in (None, call.reason):
        return False
    return pattern.tool == call.tool and matches(pattern.args, call.args)


def _shown(call: Call | CallPattern) -> str:
    arguments = ", ".join(f"{name}={_json(value)}" for name, value in call.args.items())
    reason = getattr(call, "reason", None)
    return one_line(f"{call.tool}({arguments})") + (f", for {reason}," if reason else "")


def _json(value: Any) -> str:
    return one_line(to_json(value).decode(), 200)

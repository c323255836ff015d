"""From state to the one next thing to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.core.arguments import digest
from surefoot.core.budget import Allowance, Ceiling, Cost, Exhausted, allow, out_of_steps
from surefoot.core.compaction import compact
from surefoot.core.events import CallKind, CallStatus, Compacted, Ended, Requested
from surefoot.core.state import Call, Run, Track, within

MAX_REJECTIONS = 3  # Answers sent back in a row, with no action done in between.
MAX_CALLS = 128  # In one reply.
CANCELLED = Ended("stopped", "cancelled", "its workflow cancelled it")  # Never journaled.


@dataclass(frozen=True, slots=True)
class ModelLimits:
    """What the model that is next in line takes and charges."""

    name: str
    max_output: int
    window: int | None
    cost: Cost


class Setup(NamedTuple):
    """What the decision needs to know of the agent."""

    kinds: Mapping[str, CallKind]  # Its tools, by name.
    ceilings: Sequence[Ceiling]  # The run's budget first.
    perceives: bool = False
    fixed_bytes: int = 0  # Of the instructions and the tools' schemas.
    compact_at: int | None = None
    limits: ModelLimits | None = None  # None until the model is prepared.


@dataclass(frozen=True, slots=True)
class TakeTask: ...


@dataclass(frozen=True, slots=True)
class Perceive: ...


@dataclass(frozen=True, slots=True)
class Screen:
    """Ask the guards about the next model call."""


@dataclass(frozen=True, slots=True)
class Prepare: ...


@dataclass(frozen=True, slots=True)
class Plan:
    allowance: Allowance


@dataclass(frozen=True, slots=True)
class Compute:
    """Run a workflow's Python."""


@dataclass(frozen=True, slots=True)
class Read:
    """Run reads and sub-agents side by side."""

    calls: Sequence[Call]


@dataclass(frozen=True, slots=True)
class Act:
    """Take an action from wherever it stands to its result."""

    call: Call


@dataclass(frozen=True, slots=True)
class HandOff:
    call: Call


@dataclass(frozen=True, slots=True)
class Decline:
    """Close a call without running it."""

    call: Call
    status: CallStatus
    why: str


@dataclass(frozen=True, slots=True)
class Wait:
    request: Requested


Work = TakeTask | Perceive | Screen | Prepare | Plan | Compute | Read | HandOff
Command = Work | Act | Decline | Wait | Compacted | Exhausted | Ended


def decide(run: Run, track: Track, setup: Setup, now: float) -> Command:
    if track.ended:
        return track.ended
    # Whatever else has happened, an action that was begun is seen through first.
    if unfinished := _unfinished(run, track):
        return unfinished
    if halt := called_off(run, track.path):
        return halt
    if track.refusal:
        return Ended("stopped", "guard", track.refusal)
    if track.answer is not None:
        return Ended("completed", "answer")
    if track.request:
        return Wait(track.request)
    # A track of this kind is one call, or behind a `Gate` one message from the user.
    if track.started.kind == "call" and not track.batch and (track.calls or track.task is not None):
        return Ended("completed", "answer")
    if (seconds := setup.ceilings[0].budget.seconds) is not None and run.elapsed(now) >= seconds:
        return out_of_time(seconds)
    if track.batch:
        return _next_call(track, setup)
    if track.task is None:
        return TakeTask()
    if track.started.kind == "workflow":
        return Compute()
    if len(track.rejections) > MAX_REJECTIONS:
        malformed, why = track.rejections[-1]
        message = f"{len(track.rejections)} answers were rejected; the last because: {why}"
        return Ended("failed", "model_error", message) if malformed else Ended("stopped", "guard", message)
    if exhausted := out_of_steps(setup.ceilings):
        return exhausted
    if setup.perceives and not track.perceived:
        return Perceive()
    if not track.screened:
        return Screen()
    return _next_prompt(run, track, setup, setup.limits) if setup.limits else Prepare()


def halted(run: Run) -> Ended | None:
    """The end that a guard or a person has called for, if one has."""
    if run.veto:
        return Ended("stopped", "guard", run.veto)
    if stop := run.stop:
        message = f"stopped by {stop.by or 'an operator'}{': ' if stop.why else ''}{stop.why}"
        return Ended("stopped", "operator", message)
    return None


def called_off(run: Run, path: str) -> Ended | None:
    """The same, or that the track lies in a step that its workflow has cancelled."""
    if run.veto or run.stop:
        return halted(run)
    return CANCELLED if run.cancelled and any(within(path, step) for step in run.cancelled) else None


def out_of_time(seconds: float) -> Ended:
    return Ended("stopped", "seconds", f"the budget of {seconds:g} seconds is used up")


def child_path(call: Call) -> str:
    """The track of the sub-agent that `call` starts. A provider's id could hold anything, hence the digest."""
    return f"{call.path}/{call.name}#{call.step}-{digest(call.id)[:8]}"


def _unfinished(run: Run, track: Track) -> Command | None:
    for call in track.batch.values():
        if call.action and not call.outcome:
            return Act(call)
    if run.open_action and run.open_action.path.startswith(track.path + "/"):
        if track.started.kind == "workflow":
            return Compute()
        return Read([call for call in track.batch.values() if within(run.open_action.path, child_path(call))])
    return None


def _next_call(track: Track, setup: Setup) -> Command:
    """Calls run in the order they were made. Neighbouring reads run together."""
    calls, position = list(track.batch.values()), 0
    while calls[position].closed:
        position += 1
    call, earlier = calls[position], calls[:position]
    if not call.outcome and (decline := _decline(call, earlier, track, setup)):
        return decline

    reads = []
    for other in calls[position:]:
        is_read = setup.kinds.get(other.name) in ("read", "agent")
        if not is_read or ((other is not call or call.outcome) and _decline(other, earlier, track, setup)):
            break
        if not other.outcome and not other.request:
            reads.append(other)
    if reads:
        return Read(reads)
    if call.request:
        return Wait(call.request)
    return HandOff(call) if setup.kinds.get(call.name) == "handoff" else Act(call)


def _decline(call: Call, earlier: Sequence[Call], track: Track, setup: Setup) -> Decline | None:
    """Why the call cannot run after the `earlier` ones of its reply, if it cannot."""
    if call.refusal:
        return Decline(call, "refused", f"Refused, so it was not run: {call.refusal}")
    if earlier and any(other.ok and other.outcome and other.outcome.kind == "handoff" for other in earlier):
        return Decline(call, "skipped", "Not run, because the task was handed to another agent.")
    if call.flaw:
        return Decline(call, "error", call.flaw)
    if call.name not in setup.kinds and not _under_way(track, call):
        names = ", ".join(setup.kinds) or "none"
        return Decline(call, "error", f"There is no tool {call.name!r}. The tools are: {names}.")
    if earlier and setup.kinds.get(call.name) != "read" and (cause := _unsuccessful(earlier)):
        return Decline(call, "skipped", f"Not run, because {cause.name} before it did not succeed.")
    return None


def _under_way(track: Track, call: Call) -> bool:
    """Then a missing tool is a fault of the code that resumed the run, and no mistake of the model's."""
    return (
        bool(call.request or call.approval or call.confirmation)
        or child_path(call).rpartition("/")[2] in track.children
    )


def _unsuccessful(calls: Sequence[Call]) -> Call | None:
    """The first call that later actions may have depended on, and that went wrong."""
    return next(
        (call for call in calls if not call.ok and call.outcome and call.outcome.kind != "read"), None
    )


def _next_prompt(run: Run, track: Track, setup: Setup, limits: ModelLimits) -> Command:
    history, output = track.history, limits.max_output
    likely = history.likely_tokens(setup.fixed_bytes)
    limit = setup.compact_at
    if window := limits.window:
        limit = min(limit or window, window - min(output, window // 4))

    rooms = [track.most_bytes] if track.most_bytes and history.bytes() > track.most_bytes else []
    if limit and likely > limit:
        bytes_a_token = min(3, (setup.fixed_bytes + history.bytes()) / likely)
        rooms.append(int(limit * bytes_a_token) - setup.fixed_bytes)
    fresh = history.compaction is not None and history.compacted_at == len(history.transcript)
    if rooms and (track.overflowed or not fresh) and (plan := compact(track, run.done, max(0, min(rooms)))):
        return plan
    if track.overflowed:
        message = f"the instructions, tools and task alone are too long for {limits.name}"
        return Ended("failed", "model_error", f"{message}; shorten them, or use a model with a larger window")

    if window:
        output = min(output, max(window - likely, window // 8))
    allowance = allow(
        setup.ceilings, history.most_tokens(limits.name, setup.fixed_bytes), output, limits.cost
    )
    return Plan(allowance) if isinstance(allowance, Allowance) else allowance

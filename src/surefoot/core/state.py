"""What a run's events add up to. Only the fold changes it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from surefoot.core import arguments
from surefoot.core.action import Action
from surefoot.core.budget import Spend
from surefoot.core.events import (
    Agreed,
    Answered,
    Ended,
    Exact,
    Observed,
    Prompted,
    Requested,
    Started,
    StopAsked,
)
from surefoot.core.history import History
from surefoot.core.messages import AttachmentRef


@dataclass(slots=True, eq=False)
class Call:
    """One tool call, from the reply that made it to its result."""

    id: str
    name: str
    path: str
    step: int
    given: dict[str, Any]  # The arguments as the model gave them.
    arguments: str  # The same as canonical JSON, or the text as it came if that was not JSON.
    flaw: str = ""  # Why it can never run: the arguments do not parse, or the reply was cut off.
    validated: dict[str, Any] | None = None  # Arguments that code gave as objects, as those stood.
    written: str = ""  # The arguments as they came, with every number in its own digits.
    remark: str = ""  # For whoever is asked to approve it.
    cleared: bool = False  # Its guards have allowed it.
    request: Requested | None = None  # What it is waiting for.
    approval: tuple[Requested, Answered] | None = None
    confirmation: tuple[Requested, Answered] | None = None  # The user's.
    refusal: str = ""  # A guard or a person said no.
    declined: bool = False  # It was a person, or nobody answered.
    action: Action | None = None
    outcome: Observed | None = None
    replaced: bool = False  # A guard changed its result.

    @property
    def args(self) -> dict[str, Any]:
        """The arguments as JSON. For an action that ran, exactly those that it ran with."""
        return self.action.intent.args if self.action else self.given

    @property
    def text(self) -> str:
        """The result or the error, as the model saw it."""
        return self.outcome.text if self.outcome else ""

    @property
    def attachments(self) -> tuple[AttachmentRef, ...]:
        return self.outcome.attachments if self.outcome and self.closed else ()

    @property
    def result(self) -> Any:
        """The result as JSON, or None if there is none to rely on."""
        if not self.outcome or not self.ok:
            return None
        if self.outcome.whole:
            return arguments.loads(self.outcome.whole)
        return arguments.loads(self.text) if self.outcome.structured else self.text

    @property
    def ok(self) -> bool:
        return self.outcome is not None and self.outcome.status == "ok" and not self.outcome.withheld

    @property
    def is_action(self) -> bool:
        return self.action is not None or (self.outcome is not None and self.outcome.kind == "action")

    @property
    def closed(self) -> bool:
        return self.outcome is not None and self.request is None


@dataclass(slots=True, eq=False)
class Track:
    """One agent's, workflow's or step's part of a run."""

    path: str
    started: Started
    agent: str  # Handoffs change these two.
    instructions: str
    spends: tuple[Spend, ...]  # Its ancestors' totals, then its own. Each includes the children's.
    history: History = field(default_factory=History)
    former: list[str] = field(default_factory=list)  # The agents that have handed it on, in order.
    children: list[str] = field(default_factory=list)  # The last part of each one's path.
    earlier: Sequence[Call] = ()  # The actions done in a conversation's earlier turns.
    task: str | None = None
    attachments: tuple[AttachmentRef, ...] = ()  # The task's.
    step: int = 0  # Its own replies so far.
    batch: dict[str, Call] = field(default_factory=dict)  # The latest reply's calls, until all are closed.
    calls: list[Call] = field(default_factory=list)  # The closed ones.
    call_names: dict[str, str] = field(default_factory=dict)  # By id, for every call in the history.
    notes: list[str] = field(default_factory=list)  # For the model, once no call is open.
    prompted: Prompted | None = None  # The model call that has not come back.
    perceived: bool = False  # Since the start, and since the last action.
    screened: bool = False  # The guards have allowed the next model call.
    overflowed: bool = False  # The provider found the view too long.
    most_bytes: int | None = None  # What that taught us about the room.
    not_before: dict[str, float] = field(default_factory=dict)  # When each model may be called again.
    request: Requested | None = None  # About the task, the next model call or the answer.
    draft: str | None = None  # An answer that the guards have not passed.
    answer: str | None = None
    typed: bool = False  # They are JSON.
    exact: Exact | None = None
    rejections: list[tuple[bool, str]] = field(default_factory=list)  # Of answers: malformed, and why.
    claim: str = ""  # What that answer says was done, when no action was.
    must_call: bool = False
    refusal: str = ""  # Why a guard or a person will not let it go on.
    handoffs: list[tuple[str, str]] = field(default_factory=list)  # From and to, since the last action.
    ended: Ended | None = None  # Set only when that is final.


class Evidence(NamedTuple):
    """A result that the model was shown, and that a policy may take arguments from."""

    tool: str
    text: str
    structured: bool
    arguments: str | None = None  # A read's, as canonical JSON. An action has None.
    agent: str = ""  # Whose tool it was,
    path: str = ""  # and that agent's track.
    at: float = 0


@dataclass(slots=True, eq=False)
class Run:
    tracks: dict[str, Track] = field(default_factory=dict)
    spend: Spend = field(default_factory=Spend)
    seconds: float = 0  # Driven, not waiting or crashed.
    began: float = 0
    last_at: float = 0
    requests: dict[str, tuple[str, Requested]] = field(default_factory=dict)  # Open ones, with their path.
    open_action: Call | None = None  # The one action whose outcome is not known yet.
    done: list[Call] = field(default_factory=list)
    fingerprints: set[str] = field(default_factory=set)  # Actions that would be repeats.
    repeats: dict[str, int] = field(default_factory=dict)  # How often each of those has been done.
    repeats_changed: int = 0  # How often that has been added to.
    # The steps that were cancelled, each with how many steps its workflow had by then.
    cancelled: dict[str, int] = field(default_factory=dict)
    last_action: Call | None = None  # Whatever became of it.
    evidence: list[Evidence] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    agreed: Agreed | None = None
    stop: StopAsked | None = None
    veto: str = ""  # A guard said Stop.
    ended: Ended | None = None  # How it last came to rest, unless it has woken since.

    @property
    def admitted(self) -> bool:
        """Whether later turns may know its task. One that the guards kept from the model must stay so."""
        track = self.tracks.get("")
        if track is None or track.task is None or self.agreed:
            return False
        return bool(track.step or not (track.refusal or track.request or self.veto))

    def count_as_done(self, marks: Iterable[str], times: int = 1) -> None:
        """From here on, an action with one of these fingerprints is a repeat."""
        self.repeats_changed += 1
        for mark in marks:
            self.fingerprints.add(mark)
            self.repeats[mark] = self.repeats.get(mark, 0) + times

    def owner_of(self, track: Track) -> Track:
        """A workflow's direct call is under the workflow's rules. Any other track is under its own."""
        return self.tracks[track.path.rpartition("/")[0]] if track.started.kind == "call" else track

    def elapsed(self, now: float) -> float:
        return self.seconds + max(0, now - self.last_at)


def within(path: str, ancestor: str) -> bool:
    """Whether the track at `path` is the one at `ancestor`, or lies inside it."""
    return f"{path}/".startswith(f"{ancestor}/")


def editor_of(call: Call, fingerprint: str) -> str | None:
    """The approver who gave the call the arguments with that fingerprint. None if they are the model's."""
    if not call.approval:
        return None
    request, answer = call.approval
    is_edit = answer.args and fingerprint != request.fingerprint
    return (answer.by or "someone") if is_edit else request.edited_by


def excerpt(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def listed(done: Sequence[Call], room: int) -> list[str]:
    """The actions done, a line each. Past a quarter of `room`, the oldest are only counted."""
    lines: list[str] = []
    room //= 4
    for call in reversed(done):
        lines.append(f"- {call.name}{excerpt(arguments.canonical(call.args), 160)}")
        if (room := room - len(lines[-1])) < 0:
            break
    earlier = Counter(call.name for call in done[: len(done) - len(lines)])
    return [*(f"- {name}: {count} earlier calls" for name, count in earlier.items()), *reversed(lines)]

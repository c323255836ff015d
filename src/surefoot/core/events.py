"""Everything that can happen in a run. These classes are the stored format: add to them, never rename.

A run has one list of events. Each belongs to a track, named by a path: "" is the run's own agent or
workflow, and "/quote/check" is a step or sub-agent within a step. So a budget, a stop and the rule of one
action at a time cover a run's children with nothing to coordinate.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Literal, NamedTuple

from surefoot.core.approvers import Approver, Quorum
from surefoot.core.messages import AttachmentRef, Tokens, ToolCall
from surefoot.core.verdicts import Moment, Ruling

Phase = Literal["perceive", "plan", "act", "observe"]
Status = Literal["completed", "stopped", "waiting", "failed"]
TrackKind = Literal["agent", "workflow", "call"]
CallKind = Literal["read", "action", "agent", "handoff", "unknown"]
CallStatus = Literal["ok", "error", "failed", "refused", "skipped"]
ReplyKind = Literal["calls", "answer", "thought", "empty", "cut"]

FINAL_REASONS = ("answer", "guard", "operator")  # A run that ended for one of these is never driven again.
PHASE_OF: dict[str, Phase] = {
    "input": "perceive",
    "model": "plan",
    "call": "act",
    "result": "observe",
    "output": "observe",
    "outcome": "observe",
}


@dataclass(frozen=True, slots=True)
class Uptime:
    """A reading of a clock that nobody can set. Two readings compare only if they are of the same boot."""

    boot: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Exact:
    """What brings a typed value back from the journal unchanged, where its JSON alone would not."""

    given: Any  # What validation takes.
    validated: Any = None  # What validation made of that, with its generated defaults, if the JSON differs.


@dataclass(frozen=True, slots=True)
class Started:
    """A track began."""

    phase: ClassVar[Phase] = "perceive"
    agent: str
    kind: TrackKind
    digest: str  # Of what it was asked, so that a resume with another task or other code is noticed.
    instructions: str = ""
    turns: tuple[tuple[str, int], ...] = ()  # A conversation's earlier runs, each up to an event number.
    summary: str = ""  # Of the turns before those.
    # How their open calls stood, where an answer that no driver had taken in changed that: turn, call and text.
    states: tuple[tuple[str, str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Woke:
    """A driver took the run, or a step, up again. The time since the last event is not on the clock."""

    phase: ClassVar[Phase] = "perceive"


@dataclass(frozen=True, slots=True)
class Tasked:
    phase: ClassVar[Phase] = "perceive"
    text: str
    attachments: tuple[AttachmentRef, ...] = ()


@dataclass(frozen=True, slots=True)
class Agreed:
    """The task is the user's yes to another run's request for confirmation. That run goes on in this one's place."""

    phase: ClassVar[Phase] = "perceive"
    run_id: str
    request: str
    done: int  # How many actions that run had done by then.


@dataclass(frozen=True, slots=True)
class Instructed:
    """From here on, the track's model is given these instructions."""

    phase: ClassVar[Phase] = "perceive"
    instructions: str


@dataclass(frozen=True, slots=True)
class Perceived:
    """The result of a read that the driver ran by itself."""

    phase: ClassVar[Phase] = "perceive"
    tool: str
    text: str
    ok: bool = True
    structured: bool = False
    cut: int = 0
    attachments: tuple[AttachmentRef, ...] = ()


@dataclass(frozen=True, slots=True)
class Compacted:
    """The model's view shrank. The numbers index the track's transcript, which keeps everything."""

    phase: ClassVar[Phase] = "perceive"
    dropped: int  # Messages before this one give way to the summary.
    stubbed: int  # Results before this one give way to stubs.
    room: int  # Bytes that the view was made to fit.
    summary: str = ""
    clip: int = 0  # If the latest results alone were too long, the characters kept of each.


@dataclass(frozen=True, slots=True)
class Prompted:
    """A model call is about to be made. Its worst case is charged until something says otherwise."""

    phase: ClassVar[Phase] = "plan"
    model: str
    input: int
    output: int
    usd: Decimal | None = None


@dataclass(frozen=True, slots=True)
class Charged:
    """The model call came back. With no `tokens` from the server, the worst case stands."""

    phase: ClassVar[Phase] = "plan"
    tokens: Tokens | None = None
    usd: Decimal | None = None
    saved: Decimal | None = None  # By the provider's cache. Writing to it makes this negative.


@dataclass(frozen=True, slots=True)
class Unanswered:
    """The model call failed, or was called off."""

    phase: ClassVar[Phase] = "plan"
    error: str
    billed: bool = False
    overflow: bool = False
    not_before: float = 0


NOT_MADE = Unanswered("the run was stopped first")  # No model was called, so nothing failed.


@dataclass(frozen=True, slots=True)
class Replied:
    """What the model said, or what a workflow returned."""

    phase: ClassVar[Phase] = "plan"
    kind: ReplyKind
    text: str = ""
    thought: str = ""
    calls: tuple[ToolCall, ...] = ()
    native: dict[str, Any] | None = None
    typed: bool = False  # The answer's text is the JSON of an `output_type`.
    exact: Exact | None = None
    claim: str = ""  # The words in which an answer says that something was done, when no action was.


@dataclass(frozen=True, slots=True)
class Called:
    """Code made a call, on a track of kind "call". Format 1 stored this as a `Replied`."""

    phase: ClassVar[Phase] = "plan"
    call: ToolCall
    validated: dict[str, Any] | None = None  # The arguments that were given as objects, as those stood.
    marks: tuple[str, ...] = ()  # For an action through a `Gate`, the fingerprints by which a retry finds it.
    remark: str = ""  # For whoever is asked to approve it.


@dataclass(frozen=True, slots=True)
class Cancelled:
    """A workflow stopped waiting for this step. With `undone`, a later resume took the step up again."""

    phase: ClassVar[Phase] = "plan"
    undone: bool = False


@dataclass(frozen=True, slots=True)
class HandedOff:
    phase: ClassVar[Phase] = "plan"
    agent: str
    instructions: str
    task: str | None = None  # If the new agent's guards replaced it.


@dataclass(frozen=True, slots=True)
class Applied:
    """One of the policies that judged a call."""

    agent: str  # That declared it.
    policy: str  # The digest of its text, which the journal keeps.
    foreign: tuple[tuple[str, str], ...] = ()  # Other agents' tools that only share a name with this agent's.


@dataclass(frozen=True, slots=True)
class Evaluated:
    """The policies ruled on an action, with the look-ups that were made for it since they last did."""

    phase: ClassVar[Phase] = "act"
    call: str
    policies: tuple[Applied, ...]
    args: dict[str, Any] | None = None  # As validated, unless that is just what was given.
    decimals: tuple[str, ...] = ()  # The paths at which text in the arguments stands for a Decimal.


@dataclass(frozen=True, slots=True)
class LookedUp:
    """A read that the gate made for a rule. The model never sees it, and it vouches for nothing."""

    phase: ClassVar[Phase] = "act"
    call: str
    agent: str  # Whose policy needed it.
    tool: str
    args: str  # JSON.
    text: str = ""
    structured: bool = False
    error: str = ""


@dataclass(frozen=True, slots=True)
class Judged:
    """The guards of one moment have spoken. No rulings means that they all allowed it."""

    moment: Moment
    call: str = ""
    rulings: tuple[Ruling, ...] = ()

    @property
    def phase(self) -> Phase:
        return PHASE_OF[self.moment]


@dataclass(frozen=True, slots=True)
class Requested:
    """A person has to decide."""

    id: str
    about: Moment | Literal["outcome"]
    action: str
    args: dict[str, Any]
    why: str
    call: str = ""
    expires: float | None = None
    grounds: tuple[str, ...] = ()  # The rulings that an approval overrides.
    origin: str = ""  # Where the tool lives: an approval does not pass to another server's tool.
    fingerprint: str = ""
    exact: Exact | None = None  # Unless `args` are just what was given.
    asked: str = ""  # The fingerprint without generated defaults, if there are any.
    quorums: tuple[Quorum, ...] = ()  # One for each policy that names approvers. All have to be met.
    approvers: tuple[Approver, ...] = ()  # Who has approved just this already, as by writing the edit.
    edited_by: str | None = None  # If `args` are an approver's, and not the model's.
    schema: dict[str, Any] | None = None  # Of the arguments, so that an edit can be checked with no agent.
    yes: tuple[str, ...] = ()  # The words that agree to it. Only a confirmation has any.

    def is_expired(self, now: float) -> bool:
        return self.expires is not None and now > self.expires

    @property
    def reason(self) -> Literal["approval", "confirmation", "unknown_outcome"]:
        return "unknown_outcome" if self.about == "outcome" else "confirmation" if self.yes else "approval"

    @property
    def phase(self) -> Phase:
        return PHASE_OF[self.about]


@dataclass(frozen=True, slots=True)
class Answered:
    phase: ClassVar[Phase] = "act"
    request: str
    verdict: Literal["approve", "reject", "done", "failed", "expired", "withdrawn"]
    when: float
    by: str | None = None
    why: str = ""
    args: dict[str, Any] | None = None
    value: Any = None
    approvers: tuple[Approver, ...] = ()  # All whose approval it is, unless `by` says as much.

    @property
    def approved_by(self) -> tuple[Approver, ...]:
        is_named = self.verdict == "approve" and self.by
        return self.approvers or ((Approver(self.by or "", (), self.when),) if is_named else ())


@dataclass(frozen=True, slots=True)
class Intended:
    """An action's function is about to be called. On disk before it is, once for every attempt."""

    phase: ClassVar[Phase] = "act"
    call: str
    key: str
    args: dict[str, Any]
    fingerprint: str
    origin: str = ""
    idempotent: bool = False  # Code that declares it only later may not have sent the key the first time.
    exact: Exact | None = None  # Unless `args` are just what was given.
    asked: str = ""  # The fingerprint without generated defaults, if there are any.
    uptime: Uptime | None = None

    @property
    def marks(self) -> set[str]:
        """A later call that has one of these fingerprints is a repeat."""
        return {self.fingerprint, self.asked or self.fingerprint}


@dataclass(frozen=True, slots=True)
class Unsent:
    """The function was not called after all, so the latest intent is void."""

    phase: ClassVar[Phase] = "act"
    call: str
    key: str
    first: bool  # Then the action has not begun, and holds no reservation.


@dataclass(frozen=True, slots=True)
class Saved:
    phase: ClassVar[Phase] = "act"
    call: str
    facts: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Attempted:
    """An attempt ended without settling whether the action took effect."""

    phase: ClassVar[Phase] = "act"
    call: str
    error: str = ""  # Empty if the function returned, and its check has yet to confirm it.
    over: bool = True  # False if the function may still be running somewhere.
    uptime: Uptime | None = None


@dataclass(frozen=True, slots=True)
class Checked:
    """What an action's check found. A finding that only repeats the one before is not stored."""

    phase: ClassVar[Phase] = "observe"
    call: str
    finding: Literal["done", "failed", "pending", "resend", "error"]
    why: str = ""
    since_attempt: float = 0
    uptime: Uptime | None = None


@dataclass(frozen=True, slots=True)
class Reported:
    """The other system said what became of the action with this key, through `Journal.settle`."""

    phase: ClassVar[Phase] = "observe"
    key: str
    verdict: Literal["done", "failed"]
    when: float
    by: str | None = None
    why: str = ""
    value: Any = None


@dataclass(frozen=True, slots=True)
class Settled:
    """Now it is known whether the action took effect."""

    phase: ClassVar[Phase] = "observe"
    call: str
    key: str
    done: bool


@dataclass(frozen=True, slots=True)
class Observed:
    """A call is closed, and `text` is what the model will see."""

    phase: ClassVar[Phase] = "observe"
    call: str
    text: str
    status: CallStatus = "ok"
    kind: CallKind = "read"
    structured: bool = False  # `text` is JSON.
    withheld: bool = False  # It ran, but `text` is a complaint in place of its result.
    cut: int = 0  # The full length, if `text` is only the start.
    whole: str = ""  # Then the whole result as JSON, unless it is too large to keep.
    exact: Exact | None = None  # For a workflow, whose code gets the result as its type.
    attachments: tuple[AttachmentRef, ...] = ()
    arguments: str = ""  # A read's, validated and without defaults, if the model wrote them another way.


@dataclass(frozen=True, slots=True)
class StopAsked:
    phase: ClassVar[Phase] = "observe"
    by: str | None = None
    why: str = ""


@dataclass(frozen=True, slots=True)
class Ended:
    """A track finished, or the run came to rest for now."""

    phase: ClassVar[Phase] = "observe"
    status: Status
    reason: str
    message: str = ""

    @property
    def final(self) -> bool:
        return self.reason in FINAL_REASONS


Event = (
    Started
    | Woke
    | Tasked
    | Agreed
    | Instructed
    | Perceived
    | Compacted
    | Prompted
    | Charged
    | Unanswered
    | Replied
    | Called
    | Cancelled
    | HandedOff
    | Evaluated
    | LookedUp
    | Judged
    | Requested
    | Answered
    | Intended
    | Unsent
    | Saved
    | Attempted
    | Checked
    | Reported
    | Settled
    | Observed
    | StopAsked
    | Ended
)


class Record(NamedTuple):
    """An event, with when it happened and on which track."""

    at: float
    path: str
    event: Event

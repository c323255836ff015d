"""How a run stands, as its caller sees it. Everything here comes from events, never from the model's prose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic_core import to_jsonable_python

from surefoot.core.approvers import Approver
from surefoot.core.budget import Usage
from surefoot.core.events import Ended, Requested, Status
from surefoot.core.state import Call, Run, editor_of
from surefoot.core.verdicts import Moment

OutputT = TypeVar("OutputT", covariant=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """Something that a person must decide."""

    id: str
    run_id: str
    action: str  # The tool; or "input", "model" or "output" when a guard held one of those.
    args: dict[str, Any]  # As JSON: a Decimal is a string.
    why: str
    reason: Literal["approval", "confirmation", "unknown_outcome"] = "approval"
    about: Moment | Literal["outcome"] = "call"  # After "result", the tool has run, and its result is held.
    expires: datetime | None = None
    needs: str = ""  # What the policy's `approvers` asks for, in words.
    approvers: tuple[str, ...] = ()  # Who has approved it so far, where it needs more than one.
    edited_by: str | None = None  # If `args` are an approver's, and not the model's.

    def to_json(self) -> dict[str, Any]:
        """The fields, as plain JSON values."""
        return to_jsonable_python(self)  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True, kw_only=True)
class Deed:
    """An action that was really done."""

    name: str
    args: dict[str, Any]
    result: Any
    key: str
    approved_by: str | None = None  # The last of `approvers`.
    approvers: tuple[str, ...] = ()
    edited_by: str | None = None  # If `args` are an approver's, and not the model's.


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(Generic[OutputT]):
    run_id: str
    status: Status
    reason: str
    output: OutputT | None  # None unless it completed.
    usage: Usage
    actions: list[Deed]
    requests: list[Request]
    message: str = ""  # Why it did not complete, in words.
    # Set if its last action was not done, or if it did none and the answer claims one.
    caveat: str | None = None
    findings: tuple[str, ...] = ()  # What guards noticed and let pass.

    def to_json(self) -> dict[str, Any]:
        """The fields, as plain JSON values."""
        return to_jsonable_python(self)  # type: ignore[no-any-return]


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(seconds, 2**37), UTC)


def request_of(run_id: str, event: Requested, later: Sequence[Approver] = ()) -> Request:
    """`later` are the approvals that have come in since it was raised, and wait for more."""
    return Request(
        id=event.id,
        run_id=run_id,
        action=event.action,
        args=event.args,
        why=event.why,
        reason=event.reason,
        about=event.about,
        expires=None if event.expires is None else instant(event.expires),
        needs=" and ".join(map(str, event.quorums)),
        approvers=tuple(approver.name for approver in (*event.approvers, *later)),
        edited_by=event.edited_by,
    )


def deed_of(call: Call) -> Deed:
    assert call.action is not None
    answer = call.approval[1] if call.approval else None
    return Deed(
        name=call.name,
        args=call.args,
        result=call.result,
        key=call.action.intent.key,
        approved_by=answer.by if answer else None,
        approvers=tuple(approver.name for approver in answer.approved_by) if answer else (),
        edited_by=editor_of(call, call.action.intent.fingerprint),
    )


def result_of(run_id: str, run: Run, ended: Ended, read: Callable[[str], OutputT]) -> Result[OutputT]:
    """`read` turns the answer's text into the output."""
    root = run.tracks[""]
    answer = root.answer if ended.status == "completed" else None
    last, caveat = run.last_action, None
    if answer is not None and last and last not in run.done:
        caveat = f"the last action, {last.name}, was not done. {last.text}"
    elif answer is not None and (claim := run.tracks[""].claim):
        caveat = f'the answer says "{claim}", but no action was done'
    output: Any = None if answer is None else read(answer)
    if root.started.kind == "call" and root.calls and ended.status == "completed":
        output = root.calls[-1].text  # A call through a `Gate` has no answer but its result.
    return Result(
        run_id=run_id,
        status=ended.status,
        reason=ended.reason,
        output=output,
        usage=run.spend.usage(),
        actions=[deed_of(call) for call in run.done],
        requests=[] if ended.final else [request_of(run_id, event) for _, event in run.requests.values()],
        message=ended.message,
        caveat=caveat,
        findings=tuple(run.findings),
    )

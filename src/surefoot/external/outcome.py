"""How a call through a `Gate` stands, as its caller is told. All of it comes from the call's events."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from surefoot.attachment import Attachment
from surefoot.core.events import Ended
from surefoot.core.messages import User
from surefoot.core.result import Request, request_of
from surefoot.core.state import Call, Run
from surefoot.errors import ToolError
from surefoot.gate.binding import bind_call
from surefoot.gate.results import DONE
from surefoot.tools.rendering import with_attachments
from surefoot.tools.tool import Tool
from surefoot.tools.values import read_back

Status = Literal["done", "refused", "failed", "waiting"]

ASK_AGAIN = "Asking again with the same arguments is safe, and gives the result once there is one."


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What became of a call.

    | `status`  | Meaning                                                                          |
    | --------- | -------------------------------------------------------------------------------- |
    | "done"    | The read was made, or the action took effect                                     |
    | "refused" | It was not run, because of its arguments, the policy, a guard, a person or a stop |
    | "failed"  | It was tried, and had no effect                                                  |
    | "waiting" | It needs an answer, or the outcome of an action is not known yet                 |

    If a result is withheld, an action is still "done", and a read is "refused".
    """

    status: Status
    text: str  # What to tell the model.
    value: Any = None  # The result as the tool's return type. None unless it is done, and was not withheld.
    requests: list[Request] = field(default_factory=list)  # What a person has to answer.
    attachments: list[Attachment] = field(default_factory=list)  # Each is "[attachment]" in `text`.
    run_id: str = ""  # The call's run. For a call that was held up, the run of the action in its way.
    _call: Call | None = field(default=None, repr=False, compare=False)
    _told: Sequence[int] = field(default=(), repr=False, compare=False)  # The runs whose end this gives.


def call_behind(outcome: Outcome) -> Call | None:
    """The call as the journal has it. None if it was held up, and so is not there."""
    return outcome._call


def ends_given_by(outcome: Outcome) -> Sequence[int]:
    """What to `untell`, if the outcome does not reach whoever it is meant for."""
    return outcome._told


def call_of(run: Run) -> Call:
    track = run.tracks[""]
    return [*track.calls, *track.batch.values()][-1]


def outcome_of(
    run_id: str, run: Run, ended: Ended, tool: Tool | None, attachments: list[Attachment], told: Sequence[int]
) -> Outcome:
    call = call_of(run)
    requests = [] if ended.final else [request_of(run_id, event) for _, event in run.requests.values()]
    status: Status
    value = None
    if call.closed:
        status, value = _closed(call, tool), _value(call, tool, attachments)
        notes = [message.text for message in run.tracks[""].history.transcript if isinstance(message, User)]
        text = "\n".join([call.text, *notes])
    elif call.action and call.action.done and ended.status != "waiting":
        status, text = "done", f"{call.name} was done, so do not repeat it. It has no result: {ended.message}"
    elif ended.status == "waiting" or run.open_action:
        status, text = "waiting", f"{_why_waiting(call, ended, requests)} {ASK_AGAIN}"
    elif ended.status == "stopped":
        status, text = "refused", f"Refused, because the conversation is over: {ended.message}"
    else:
        status, text = "failed", f"{call.name} was not run: {ended.message}"
    return Outcome(
        status=status,
        text=text,
        value=value,
        requests=requests,
        attachments=attachments,
        run_id=run_id,
        _call=call,
        _told=told,
    )


def _closed(call: Call, tool: Tool | None) -> Status:
    assert call.outcome is not None
    if call.action:
        return "done" if call.action.done else "failed"
    if call.ok:
        return "done"
    if call.outcome.status != "error" or call.flaw or tool is None or tool.kind != "read":
        return "refused"
    try:  # A read's error is either its function's, or in its arguments.
        bind_call(call, tool)
    except ToolError:
        return "refused"
    return "failed"


def _value(call: Call, tool: Tool | None, attachments: list[Attachment]) -> Any:
    seen = call.outcome
    if seen is None or not call.ok or (call.is_action and not seen.structured and seen.text == DONE):
        return None
    if attachments:
        return with_attachments(call.result, attachments)
    if tool and (seen.structured or seen.whole):
        with suppress(Exception):  # The return type may have changed, and a validator may raise anything.
            return read_back(tool.signature.returns, seen.whole or seen.text, seen.exact)
    return call.result


def _why_waiting(call: Call, ended: Ended, requests: list[Request]) -> str:
    request = requests[0] if requests else None
    if request and request.about == "result":
        return f"{call.name} has run. Its result is waiting for a person to release it."
    if call.action:
        who = " A person has been asked to find out." if request else ""
        return f"{call.name} was sent, but {ended.message.rstrip('.')}.{who}"
    if request is None:
        return f"{call.name} has not been run, and is waiting: {ended.message}."
    if request.reason == "confirmation":
        # Its words reach the user from the application, not through the model.
        return f"{call.name} has not been run. It is waiting for the user to confirm it."
    return f"{call.name} has not been run. It is waiting for a person's approval: {request.why.rstrip('.')}."

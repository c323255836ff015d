"""Requests to a person: raising them, and taking in the answers."""

import secrets
from collections.abc import Sequence
from typing import Any, get_args

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.approvers import Approver, Quorum, unmet
from surefoot.core.state import editor_of
from surefoot.core.verdicts import Moment, Ruling, strictest
from surefoot.gate.binding import BoundCall
from surefoot.gate.caller import Caller
from surefoot.journal.writer import RunWriter
from surefoot.policy.policy import expires_after

TOO_FEW = "approvers"  # The rule of a ruling that asks for more approvers.
_ALLOWED = {moment: e.Judged(moment) for moment in get_args(Moment)}


def request_id() -> str:
    return f"r{secrets.token_hex(7)}"


def record_rulings(
    caller: Caller,
    moment: Moment,
    rulings: Sequence[Ruling],
    args: dict[str, Any],
    *,
    call: str = "",
    **binding: Any,
) -> str:
    """Journal the guards' rulings, with a request if they ask for a person. Returns the one that wins."""
    if not rulings:
        caller.record(e.Judged(moment, call) if call else _ALLOWED[moment])
        return "allow"
    caller.record(e.Judged(moment, call, tuple(rulings)))
    verdict, why = strictest(rulings)
    if verdict == "ask":
        action = caller.track.call_names[call] if call else moment
        expires = clock.now() + lifetime(caller, action)
        needed = quorums(caller, action) if call else ()
        if moment == "call" and (remark := caller.track.batch[call].remark):
            why = f"{why.rstrip('.')}; {remark}"
        caller.record(
            e.Requested(request_id(), moment, action, args, why, call, expires, quorums=needed, **binding)
        )
    return verdict


def lifetime(caller: Caller, action: str) -> float:
    """How long a request lasts, and then its answer, under the strictest policy that binds the action."""
    return min(expires_after(owner.toolbox.policy, action) for owner in caller.bound_by(action))


def quorums(caller: Caller, action: str) -> tuple[Quorum, ...]:
    """Who has to approve a request about the action, under each policy that binds it now."""
    listed = (owner.toolbox.policy.rules.actions.get(action) for owner in caller.bound_by(action))
    named = (rules.approvers for rules in listed if rules and rules.approvers)
    return tuple(dict.fromkeys(Quorum(approvers.count, approvers.role) for approvers in named))


def approvers_of(bound: BoundCall) -> tuple[Approver, ...]:
    """Who has approved exactly these arguments. Of an edit, that is only the one who made it."""
    if not (bound.approval and bound.call.approval):
        return ()
    approvers = bound.call.approval[1].approved_by
    return approvers[-1:] if bound.edited else approvers


def shortfall(caller: Caller, bound: BoundCall) -> list[Ruling]:
    """Asks again if too few have approved: after an edit, or under a policy that has since become stricter.

    The journal refuses an answer that would not count, but it is this check that keeps the action from running.
    """
    if not bound.approval or not (needed := unmet(quorums(caller, bound.call.name), approvers_of(bound))):
        return []
    why = f"it needs {' and '.join(map(str, needed))}"
    if bound.edited:
        why = f"{editor_of(bound.call, bound.fingerprint)} changed the arguments, and {why}"
    return [Ruling("approval", "ask", why, TOO_FEW)]


def withdraw(writer: RunWriter, request: e.Requested) -> None:
    writer.record(writer.run.requests[request.id][0], e.Answered(request.id, "withdrawn", clock.now()))


def take_in(writer: RunWriter, inbox: Sequence[e.Answered | e.StopAsked | e.Reported]) -> None:
    """Journal whatever in the run's inbox is news."""
    run = writer.run
    for event in inbox:
        match event:
            case e.StopAsked() if not run.stop:
                writer.record("", event)
            case e.Answered() if event.request in run.requests:
                writer.record(run.requests[event.request][0], event)
            case e.Reported() if (call := run.open_action) and (action := call.action):
                if action.intent.key == event.key and action.resolution != event:
                    writer.record(call.path, event)


async def read_inbox(writer: RunWriter) -> None:
    take_in(writer, await writer.store.read(writer.claim.inbox))


async def answered(caller: Caller, request: e.Requested) -> bool:
    """Whether the request is over: answered, or expired."""
    await read_inbox(caller.writer)
    if request.id in caller.run.requests and request.is_expired(clock.now()):
        caller.record(e.Answered(request.id, "expired", clock.now()))
    return request.id not in caller.run.requests


def waiting_for(request: e.Requested) -> e.Ended:
    return e.Ended("waiting", request.reason, request.why)

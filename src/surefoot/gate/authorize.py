"""Decides whether a call may run: its arguments, then the policy and the guards, then the user and a person."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.arguments import canonical
from surefoot.core.decide import child_path
from surefoot.core.state import Call, editor_of, excerpt
from surefoot.core.verdicts import Ruling, strictest
from surefoot.errors import SurefootError, ToolError
from surefoot.gate import approvals, policies
from surefoot.gate.binding import BoundCall, bind_call, bind_edit, bind_recorded
from surefoot.gate.caller import Caller
from surefoot.gate.guarding import run_guards
from surefoot.gate.results import close
from surefoot.policy.evaluation import NAME as POLICY
from surefoot.policy.evaluation import asks_user
from surefoot.tools.tool import Tool


async def authorize(caller: Caller, call: Call, tool: Tool) -> BoundCall | None:
    """The call, if it may run now. Otherwise it has been closed, refused or put to a person."""
    rulings: list[Ruling] = []
    try:
        bound = _as_answered(caller, call, tool, rulings)
    except ToolError as error:
        close(caller, call, "error", str(error))
        return None
    guarded = bool(caller.toolbox.guards["call"])
    if tool.kind == "agent" and child_path(call) in caller.run.tracks:
        return bound  # It has begun, and may have an action to see through.
    if tool.kind != "action" and not call.approval and (call.cleared or not guarded):
        return bound

    confirmation = None
    if tool.kind == "action":
        decision = await policies.decide(caller, bound)
        rulings += [*decision.rulings, *approvals.shortfall(caller, bound)]
        bound = bound._replace(reservation=decision.reservation)
        if decision.confirmation is not None and not _confirmed(caller, bound, decision.confirmation):
            confirmation = decision.confirmation
    if guarded:  # Guards get values of their own, so that none can change what the function will see.
        copy = bound.copy().proposal
        rulings += (await run_guards(caller, "call", copy, call=copy)).rulings
    asks = any(ruling.kind == "ask" and not approved(bound, ruling) for ruling in rulings)
    if bound.reservation and (asks or confirmation is not None) and not _refuses(rulings):
        rulings += await _ledger_rulings(caller, bound)  # Nobody is asked about what a cap would refuse.
    if confirmation is not None and not _refuses(rulings):
        _ask_user(caller, bound, confirmation)
        return None
    if record_rulings(caller, bound, rulings) != "allow":
        return None
    if bound.edited or (
        (call.approval or call.confirmation) and tool.kind == "action" and _edited_earlier(bound)
    ):
        arguments = excerpt(canonical(bound.arguments.json), 1000)
        note = Ruling("approval", "note", f"A person changed the arguments of {call.name} to {arguments}")
        caller.record(e.Judged("call", call.id, (note,)))
    return bound


async def policy_rulings(caller: Caller, bound: BoundCall) -> Sequence[Ruling]:
    """What the policies say now of an action that has begun, and so holds its reservation already."""
    return (await policies.decide(caller, bound)).rulings


def _refuses(rulings: Sequence[Ruling]) -> bool:
    return strictest(rulings)[0] in ("reject", "stop")


def _confirmed(caller: Caller, bound: BoundCall, text: str) -> bool:
    """Whether the user has agreed to exactly these arguments and this text. An approval is no such thing."""
    call = bound.call
    if call.confirmation is None:
        return False
    request, answer = call.confirmation
    # The time that an approver took to decide does not count against it.
    latest = max(answer.when, call.approval[1].when if call.approval else 0)
    same = (request.fingerprint, request.origin, request.why) == (bound.fingerprint, bound.tool.origin, text)
    return same and clock.now() <= latest + approvals.lifetime(caller, call.name)


def _ask_user(caller: Caller, bound: BoundCall, text: str) -> None:
    call = bound.call
    asking = (owner.toolbox.policy.rules for owner in caller.bound_by(call.name))
    yes = next(rules.yes for rules in asking if rules.actions[call.name].confirm)
    expires = clock.now() + approvals.lifetime(caller, call.name)
    caller.record(e.Judged("call", call.id, (asks_user(call.name, text),)))
    request_id, args = approvals.request_id(), bound.arguments.json
    caller.record(
        e.Requested(request_id, "call", call.name, args, text, call.id, expires, yes=yes, **_binding(bound))
    )


def _binding(bound: BoundCall) -> dict[str, Any]:
    """What ties a request, and so its answer, to exactly this call."""
    exact = bound.arguments.exact
    return {
        "origin": bound.tool.origin,
        "fingerprint": bound.fingerprint,
        "asked": bound.asked,
        "exact": exact,
        "edited_by": editor_of(bound.call, bound.fingerprint),
        "schema": bound.tool.signature.stored_schema,
    }


def approved(bound: BoundCall, ruling: Ruling) -> bool:
    """Whether a person's approval of exactly these arguments overrides the ruling."""
    if ruling.kind != "ask" or bound.approval is None or ruling.guard == "approval":
        return False
    if ruling.ground in bound.approval.grounds:
        return True
    # Whoever edited the arguments chose the amounts, and answered the guards that had asked.
    if ruling.guard == POLICY:
        return bound.edited and ruling.rule.endswith(".ask_above")
    return bound.edited and any(ground.startswith(f"{ruling.guard}:") for ground in bound.approval.grounds)


def record_rulings(caller: Caller, bound: BoundCall, rulings: Sequence[Ruling]) -> str:
    """Journal the rulings that the approval does not cover. A new request covers the old grounds too."""
    if not rulings:
        return approvals.record_rulings(caller, "call", (), {}, call=bound.call.id)
    uncovered = [ruling for ruling in rulings if not approved(bound, ruling)]
    asks = {(ruling.guard, ruling.rule) for ruling in uncovered if ruling.kind == "ask"}
    too_few = ("approval", approvals.TOO_FEW) in asks  # Then others have yet to see every reason.
    return approvals.record_rulings(
        caller,
        "call",
        rulings if too_few else uncovered,
        bound.arguments.json,
        call=bound.call.id,
        grounds=(
            *(ruling.ground for ruling in rulings if ruling.kind == "ask"),
            *(bound.approval.grounds if bound.approval and not too_few else ()),
        ),
        approvers=approvals.approvers_of(bound) if too_few and len(asks) == 1 else (),
        **_binding(bound),
    )


def held_tool(caller: Caller, name: str) -> Tool:
    """The tool of a call that is under way. Going on without it would throw a person's answer away."""
    if name not in caller.toolbox.tools:
        raise SurefootError(
            f"run {caller.writer.claim.name} is in the middle of a call, and {caller.toolbox.owner}"
            f" no longer has {name}; resume with the code that began it, or stop the run"
        )
    return caller.toolbox.tools[name]


async def ask_ahead(caller: Caller) -> None:
    """Raise the requests that the policy has for the reply's later actions, so a person sees them together.

    It stops at a call that the user is to be asked about first, or whose rules rest on what the earlier
    actions may change.
    """
    for call in list(caller.track.batch.values()):
        tool = caller.toolbox.tools.get(call.name)
        if call.request and call.request.yes:
            return
        if not tool or tool.kind != "action" or call.outcome or call.request or call.approval or call.refusal:
            continue
        if call.flaw or policies.has_expressions(caller, call.name):
            return
        try:
            bound = bind_call(call, tool)
        except ToolError:
            return
        decision = await policies.decide(caller, bound, record=False)
        bound = bound._replace(reservation=decision.reservation)
        rulings = [*decision.rulings, *await _ledger_rulings(caller, bound)]
        if (verdict := strictest(rulings)[0]) == "reject":
            return
        if verdict == "ask":
            policies.record_basis(caller, bound)
            record_rulings(caller, bound, rulings)


async def _ledger_rulings(caller: Caller, bound: BoundCall) -> list[Ruling]:
    writer = caller.writer
    assert bound.reservation is not None
    return await writer.store.read(partial(writer.store.ledger.objections, bound.reservation, clock.now()))


def _as_answered(caller: Caller, call: Call, tool: Tool, rulings: list[Ruling]) -> BoundCall:
    """The call as it was approved, or else confirmed, or else made. Adds to `rulings` whatever voids an approval."""
    if (answered := call.approval or call.confirmation) is None:
        return BoundCall(call, tool, caller.vetted) if caller.vetted else bind_call(call, tool)
    request, answer = answered
    # A workflow's objects were validated when they were made. Anything else has to validate as it did then.
    fresh = bind_recorded(call, tool, request, pin=False)
    unchanged = call.validated or (fresh.asked or fresh.fingerprint) == (request.asked or request.fingerprint)
    shown = bind_recorded(call, tool, request) if unchanged else fresh

    if not call.approval:  # Whether the confirmation holds for these arguments is seen later.
        return bind_edit(shown, fresh, answer.args) if answer.args else shown

    def void(why: str, bound: BoundCall = shown) -> BoundCall:
        rulings.append(Ruling("approval", "ask", why))
        return bound

    if request.origin != tool.origin:
        rulings.append(Ruling("approval", "reject", f"the approval was for another server's {call.name}"))
        return shown
    if shown.fingerprint != request.fingerprint:
        return void(f"{call.name} takes other arguments now than were approved")
    try:
        final = bind_edit(shown, fresh, answer.args) if answer.args else shown
    except ToolError as error:
        return void(f"the edit could not be used. {error}")
    if clock.now() > answer.when + approvals.lifetime(caller, call.name):
        return void("the approval expired before it was used", final)
    return BoundCall(call, tool, final.arguments, request, edited=final.fingerprint != shown.fingerprint)


def _edited_earlier(bound: BoundCall) -> bool:
    """Whether an edit in an earlier round of asking left other arguments than the model gave."""
    try:
        original = bind_call(bound.call, bound.tool).arguments
    except ToolError:
        return True
    before, after = original.asked or original.plain, bound.arguments.asked or bound.arguments.plain
    return any(before.get(name) != after.get(name) for name in bound.call.given)

"""Decides whether a call may run: its arguments, then the policy and the guards, then a person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.arguments import canonical, fingerprint
from surefoot.core.decide import child_path
from surefoot.core.state import Call, excerpt
from surefoot.core.verdicts import Ruling, strictest
from surefoot.errors import SurefootError, ToolError
from surefoot.guards import policy
from surefoot.guards.view import Proposal
from surefoot.journal import ledger
from surefoot.runtime import people
from surefoot.runtime.judge import judge, view
from surefoot.runtime.results import close
from surefoot.runtime.session import Seat
from surefoot.secrets import describe
from surefoot.tools.signature import Arguments
from surefoot.tools.tool import Tool


@dataclass(frozen=True, slots=True)
class Cleared:
    """A call with validated arguments, and the approval that stands for exactly those, if one does."""

    call: Call
    tool: Tool
    arguments: Arguments
    approval: e.Requested | None = None
    edited: bool = False

    @property
    def proposal(self) -> Proposal:
        return proposal(self.tool, self.arguments)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.tool.name, self.arguments.plain)

    def approved(self, ruling: Ruling) -> bool:
        if ruling.kind != "ask" or self.approval is None:
            return False
        if ruling.ground in self.approval.grounds:
            return True
        # Whoever edited the arguments chose the amounts, and answered the guards that had asked.
        if ruling.guard == policy.NAME:
            return self.edited and ruling.rule.endswith(".ask_above")
        return self.edited and any(ground.startswith(f"{ruling.guard}:") for ground in self.approval.grounds)


def proposal(tool: Tool, arguments: Arguments) -> Proposal:
    return Proposal(
        name=tool.name, args=arguments.values, is_action=tool.kind == "action", _plain=arguments.plain
    )


def bind(tool: Tool, given: dict[str, Any]) -> Arguments:
    """Validated arguments, or ToolError."""
    try:
        arguments = tool.signature.bind(given)
        # A later attempt has only the journal's JSON to go on, so that has to give the same values.
        if tool.kind == "action" and tool.signature.bind(arguments.json).plain != arguments.plain:
            raise ToolError(
                "Not run: validating its arguments a second time changes them, so they cannot be stored."
            )
    except ToolError:
        raise
    except Exception as error:  # A validator's own.
        raise ToolError(f"Invalid arguments: {describe(error)}") from None
    return arguments


def held_tool(seat: Seat, name: str) -> Tool:
    """The tool of a call that is under way. Going on without it would throw a person's answer away."""
    if name not in seat.kit.tools:
        raise SurefootError(
            f"run {seat.log.claim.name} is in the middle of a call, and {seat.role.name} no longer has {name};"
            " resume with the code that began it, or stop the run"
        )
    return seat.kit.tools[name]


async def clear(seat: Seat, call: Call, tool: Tool) -> Cleared | None:
    """The call, if it may run now. Otherwise it has been closed, refused or put to a person."""
    extra: list[Ruling] = []
    try:
        cleared = (
            _approved(seat, call, tool, extra)
            if call.approval
            else Cleared(call, tool, bind(tool, call.given))
        )
    except ToolError as error:
        close(seat, call, "error", str(error))
        return None
    if tool.kind == "agent" and child_path(call) in seat.run.tracks:
        return cleared  # It has begun, and may have an action to see through.
    if tool.kind != "action" and not call.approval and (call.cleared or not seat.kit.guards["call"]):
        return cleared

    # Guards get values of their own, so that none can change what the function will see.
    copy = proposal(tool, bind(tool, cleared.arguments.json)) if seat.kit.guards["call"] else cleared.proposal
    rulings = [*extra, *(await judge(seat, "call", copy, call=copy)).rulings]
    if tool.kind == "action" and any(r.kind == "ask" and not cleared.approved(r) for r in rulings):
        rulings += await _objections(seat, cleared)  # The person should see every reason at once.
    if rule(seat, cleared, rulings) != "allow":
        return None
    if cleared.edited or (call.approval and tool.kind == "action" and _differs(cleared)):
        note = f"A person changed the arguments of {call.name} to {excerpt(canonical(cleared.arguments.json), 1000)}"
        seat.record(e.Judged("call", call.id, (Ruling("approval", "note", note),)))
    return cleared


def rule(seat: Seat, cleared: Cleared, rulings: Sequence[Ruling]) -> str:
    """Journal the rulings that the approval does not cover. A new request covers the old grounds too."""
    return people.rule(
        seat,
        "call",
        [ruling for ruling in rulings if not cleared.approved(ruling)],
        cleared.arguments.json,
        call=cleared.call.id,
        grounds=(
            *(ruling.ground for ruling in rulings if ruling.kind == "ask"),
            *(cleared.approval.grounds if cleared.approval else ()),
        ),
        origin=cleared.tool.origin,
        fingerprint=cleared.fingerprint,
    )


def reservation(seat: Seat, cleared: Cleared) -> ledger.Reservation:
    return policy.reservation(seat.role.policy, cleared.proposal, seat.log.claim.scope)


async def ask_ahead(seat: Seat) -> None:
    """Raise the requests that the policy has for the reply's later actions, so a person sees them together."""
    for call in list(seat.track.batch.values()):
        tool = seat.kit.tools.get(call.name)
        if not tool or tool.kind != "action" or call.outcome or call.request or call.approval or call.refusal:
            continue
        try:
            cleared = Cleared(call, tool, bind(tool, call.given))
        except ToolError:
            return
        rulings = policy.rulings(seat.role.policy, view(seat, "call"), cleared.proposal)
        rulings += await _objections(seat, cleared)
        if call.flaw or (verdict := strictest(rulings)[0]) == "reject":
            return
        if verdict == "ask":
            rule(seat, cleared, rulings)


async def _objections(seat: Seat, cleared: Cleared) -> list[Ruling]:
    claim = seat.log.claim
    return await seat.log.read(
        partial(ledger.objections, claim.database.rows, reservation(seat, cleared), clock.now())
    )


def _differs(cleared: Cleared) -> bool:
    """Whether an edit in an earlier round of asking left other arguments than the model gave."""
    try:
        original = bind(cleared.tool, cleared.call.given).plain
    except ToolError:
        return True
    return any(original.get(name) != cleared.arguments.plain.get(name) for name in cleared.call.given)


def _approved(seat: Seat, call: Call, tool: Tool, rulings: list[Ruling]) -> Cleared:
    """The call as a person approved it. Adds to `rulings` whatever has voided that approval."""
    assert call.approval is not None
    request, answer = call.approval
    asked = Cleared(call, tool, bind(tool, request.args))
    if request.origin != tool.origin:
        rulings.append(Ruling("approval", "reject", f"the approval was for another server's {call.name}"))
        return asked
    if asked.fingerprint != request.fingerprint:
        rulings.append(Ruling("approval", "ask", f"{call.name} takes other arguments now than were approved"))
        return asked
    try:
        final = bind(tool, request.args | answer.args) if answer.args else asked.arguments
    except ToolError as error:
        rulings.append(Ruling("approval", "ask", f"the edit could not be used. {error}"))
        return asked
    if clock.now() > answer.when + policy.expires_after(seat.role.policy, call.name):
        rulings.append(Ruling("approval", "ask", "the approval expired before it was used"))
        return replace(asked, arguments=final)
    return Cleared(call, tool, final, request, edited=final.plain != asked.arguments.plain)

"""From what a tool returned to what the model sees: validated, verified, as compact JSON, and cut to size."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from surefoot.core import events as e
from surefoot.core.fold import withheld
from surefoot.core.state import Call, excerpt
from surefoot.core.verdicts import Ruling, strictest
from surefoot.guards.view import Proposal
from surefoot.runtime import people
from surefoot.runtime.judge import judge
from surefoot.runtime.session import Seat
from surefoot.secrets import describe, scrub
from surefoot.text import well_formed
from surefoot.tools.signature import JsonText, explain
from surefoot.tools.tool import Tool

MAX_ERROR = 4_000
DONE = "Done."  # The result of an action that has none to show.


def error_text(seat: Seat, text: str) -> str:
    return excerpt(seat.kit.redact(well_formed(scrub(text))), MAX_ERROR)


def close(seat: Seat, call: Call, status: e.CallStatus, why: str) -> None:
    """Close a call that has no result."""
    if call.request:
        people.withdraw(seat, call.request)
    seat.record(e.Observed(call.id, error_text(seat, why), status, seat.kit.kinds.get(call.name, "unknown")))


async def observe(seat: Seat, call: Call, tool: Tool, proposal: Proposal, value: Any) -> None:
    """Close a call that returned `value`."""
    outcome, rulings = await examine(seat, tool, proposal, value, call.id)
    if rulings or seat.kit.guards["result"]:
        people.rule(seat, "result", rulings, {"result": outcome.text}, call=call.id)
    seat.record(outcome)


async def examine(
    seat: Seat, tool: Tool, proposal: Proposal, value: Any, call_id: str = ""
) -> tuple[e.Observed, tuple[Ruling, ...]]:
    observed = partial(e.Observed, call_id, kind=tool.kind)
    rulings: tuple[Ruling, ...] = ()
    shown = (
        tool.max_chars if seat.track.started.kind == "agent" else None
    )  # A workflow's code needs it whole.
    try:
        value = _validated(tool, value)
        if seat.kit.guards["result"]:
            proposal = replace(proposal, _shown=shown)
            rulings, value = await judge(
                seat, "result", value, call=proposal, check=partial(_validated, tool)
            )
        verdict, why = strictest(rulings)
        if verdict in ("reject", "stop"):
            return withheld(observed(""), why), rulings
        text, structured = _rendered(tool, value)
    except ValueError as error:
        why = error_text(seat, f"it does not fit the tool's return type ({error})")
        return withheld(observed(""), why), rulings
    if shown and len(text) > shown:
        note = f"\n[Cut: these are the first {shown:,} of {len(text):,} characters. Ask for less.]"
        return observed(text[:shown] + note, cut=len(text)), rulings
    return observed(text, structured=structured), rulings


def _validated(tool: Tool, value: Any) -> Any:
    if value is None and tool.kind == "action":  # A check or a person may confirm it without a value.
        return None
    try:
        return tool.signature.returns.validate_python(value)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    except Exception as error:  # A validator's own.
        raise ValueError(describe(error)) from None


def _rendered(tool: Tool, value: Any) -> tuple[str, bool]:
    if value is None and tool.kind == "action":
        return DONE, False
    if type(value) in (str, JsonText):
        return well_formed(value), type(value) is JsonText
    try:
        return tool.signature.returns.dump_json(value, by_alias=True, warnings="error").decode(), True
    except Exception as error:  # Its message would quote the value.
        raise ValueError(f"a {type(value).__name__} that cannot be written as that JSON") from error

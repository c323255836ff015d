"""From what a tool returned to what its caller sees: validated, verified, as compact JSON, and cut to size."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from surefoot.attachment import Attachment, most_tokens
from surefoot.core import events as e
from surefoot.core.arguments import canonical
from surefoot.core.fold import withheld
from surefoot.core.messages import AttachmentRef
from surefoot.core.state import Call
from surefoot.core.verdicts import Ruling, strictest
from surefoot.gate import approvals
from surefoot.gate.binding import BoundCall, proposal
from surefoot.gate.caller import Caller
from surefoot.gate.guarding import run_guards
from surefoot.secrets import describe
from surefoot.text import well_formed
from surefoot.tools.rendering import render
from surefoot.tools.signature import Arguments, JsonText, explain
from surefoot.tools.tool import Tool
from surefoot.tools.values import exact_for

DONE = "Done."  # The result of an action that has none to show.
MAX_KEPT = 1_000_000  # Characters of a result that are journaled whole, when the model sees only its start.


def close(caller: Caller, call: Call, status: e.CallStatus, why: str) -> None:
    """Close a call that has no result."""
    if call.request:
        approvals.withdraw(caller.writer, call.request)
    kind = caller.toolbox.kinds.get(call.name, "unknown")
    caller.record(e.Observed(call.id, caller.error_text(why), status, kind))


async def observe(caller: Caller, bound: BoundCall, value: Any) -> None:
    """Close a call that returned `value`."""
    outcome, rulings = await examine(caller, bound.tool, bound.arguments, value, bound.call.id)
    if rulings or caller.toolbox.guards["result"]:
        approvals.record_rulings(caller, "result", rulings, {"result": outcome.text}, call=bound.call.id)
    if bound.tool.kind == "read" and (arguments := _without_defaults(bound)) != bound.call.arguments:
        outcome = replace(outcome, arguments=arguments)
    caller.record(outcome)


def _without_defaults(bound: BoundCall) -> str:
    """One spelling for the arguments of a read, so that a policy knows which older result this one replaces."""
    fields, given, chosen = bound.tool.signature.schema.get("properties", {}), bound.call.given, {}
    for name, value in bound.arguments.json.items():
        field = fields.get(name)
        is_default = isinstance(field, dict) and "default" in field and value == field["default"]
        if name in given and not is_default:
            chosen[name] = value
    return bound.call.arguments if chosen == given else canonical(chosen)


async def examine(
    caller: Caller, tool: Tool, arguments: Arguments, value: Any, call_id: str = ""
) -> tuple[e.Observed, tuple[Ruling, ...]]:
    """The result as it will be journaled, and what the guards said of it. Nothing is recorded here."""
    observed = partial(e.Observed, call_id, kind=tool.kind)
    rulings: tuple[Ruling, ...] = ()
    try:
        value = _validated(tool, value)
        if caller.toolbox.guards["result"]:
            shown = None if caller.typed_results else tool.max_chars
            call, validate = replace(proposal(tool, arguments), _shown=shown), partial(_validated, tool)
            rulings, value = await run_guards(caller, "result", value, call=call, validate=validate)
            verdict, why = strictest(rulings)
            if verdict in ("reject", "stop"):
                return withheld(observed(""), why), rulings
        text, structured, attachments = _rendered(tool, value)
    except ValueError as error:
        why = caller.error_text(f"it does not fit the tool's return type ({error})")
        return withheld(observed(""), why), rulings

    if attachments:
        observed = partial(observed, attachments=await keep_attachments(caller, attachments))
    exact = None
    if caller.track.started.kind == "call" and structured and not attachments and _is_typed(tool, value):
        # Code gets the result as its type. A field that is excluded from dumps stays out of the journal too.
        exact = exact_for(tool.signature.returns, value, text, excluded=False)
    if not caller.typed_results and tool.max_chars and len(text) > tool.max_chars:
        note = f"\n[Cut: these are the first {tool.max_chars:,} of {len(text):,} characters. Ask for less.]"
        whole = "" if len(text) > MAX_KEPT else text if structured else to_json(text).decode()
        return observed(text[: tool.max_chars] + note, cut=len(text), whole=whole), rulings
    return observed(text, structured=structured, exact=exact), rulings


def as_text(tool: Tool, value: Any) -> tuple[str, bool]:
    """A result as it is journaled, and whether that is JSON. Raises ValueError if it breaks the return type."""
    return _rendered(tool, _validated(tool, value))[:2]


def from_json(tool: Tool, value: Any) -> Any:
    """A result that a person or a webhook gave. It was stored as JSON, which a strict type takes only as such."""
    with suppress(ValueError):
        _validated(tool, value)
        return value
    with suppress(Exception):  # A validator may raise anything.
        return tool.signature.returns.validate_json(to_json(value))
    return value


def _is_typed(tool: Tool, value: Any) -> bool:
    """Whether reading the result's JSON back could give anything but `value`."""
    is_json = tool.origin or type(value) is JsonText
    return not is_json and tool.signature.returns.core_schema["type"] not in ("any", "int", "bool")


def _validated(tool: Tool, value: Any) -> Any:
    if value is None and tool.kind == "action":  # A check or a person may confirm it without a value.
        return None
    try:
        return tool.signature.returns.validate_python(value)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    except Exception as error:  # A validator's own.
        raise ValueError(describe(error)) from None


def _rendered(tool: Tool, value: Any) -> tuple[str, bool, list[Attachment]]:
    if value is None and tool.kind == "action":
        return DONE, False, []
    if type(value) in (str, JsonText):
        return well_formed(value), type(value) is JsonText, []
    text, attachments = render(tool.signature.returns, value)
    return text, True, attachments


async def keep_attachments(caller: Caller, attachments: Iterable[Attachment]) -> tuple[AttachmentRef, ...]:
    """Put their bytes in the journal, and return what stands for them in an event."""
    refs = []
    for one in attachments:
        digest, name = await caller.writer.keep_blob(one.data), caller.toolbox.redact(one.name)
        refs.append(AttachmentRef(digest, one.media_type, len(one.data), most_tokens(one), name))
    return tuple(refs)

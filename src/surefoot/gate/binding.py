"""Validates a call's arguments, always from what was given, and never from a dump of an earlier result."""

from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from surefoot.core import events as e
from surefoot.core.arguments import fingerprint
from surefoot.core.reservation import Reservation
from surefoot.core.state import Call
from surefoot.errors import ToolError
from surefoot.guards.view import Proposal
from surefoot.secrets import describe
from surefoot.tools.signature import Arguments, FunctionSignature
from surefoot.tools.tool import Tool
from surefoot.tools.values import edited

_IMMUTABLE = {str, int, float, bool, Decimal, type(None)}


class BoundCall(NamedTuple):
    """A call with validated arguments, and the approval that stands for exactly those, if one does."""

    call: Call
    tool: Tool
    arguments: Arguments
    approval: e.Requested | None = None
    edited: bool = False
    reservation: Reservation | None = None  # What the policies ask of the ledger, once they have ruled.

    @property
    def proposal(self) -> Proposal:
        return proposal(self.tool, self.arguments)

    @property
    def fingerprint(self) -> str:
        return self._marks[0]

    @property
    def asked(self) -> str:
        """The fingerprint without generated defaults, or "" if there are none. A repeat matches either."""
        return self._marks[1]

    @property
    def _marks(self) -> list[str]:
        name, arguments = self.tool.name, self.arguments
        if not arguments.marks:
            asked = "" if arguments.asked is None else fingerprint(name, arguments.asked)
            arguments.marks.extend([fingerprint(name, arguments.plain), asked])
        return arguments.marks

    def copy(self) -> "BoundCall":
        """With equal values that share no object that could be changed with these."""
        own = self.arguments
        if _IMMUTABLE.issuperset(map(type, own.values.values())):
            copied = Arguments(dict(own.values), own.plain, own.json, own.exact, own.asked)
        else:
            copied = bind(self.tool, *_source(own.json, own.exact))
        return self._replace(arguments=copied)


def proposal(tool: Tool, arguments: Arguments) -> Proposal:
    is_action = tool.kind == "action"
    return Proposal(
        name=tool.name,
        args=arguments.values,
        is_action=is_action,
        plain=arguments.plain,
        asked=arguments.asked,
    )


def bind(tool: Tool, given: dict[str, Any], validated: dict[str, Any] | None = None) -> Arguments:
    """Validated arguments, or ToolError. What differs from an earlier `validated` is put back as it was."""
    try:
        return tool.signature.bind(given, validated)
    except ToolError:
        raise
    except Exception as error:  # A validator's own.
        raise ToolError(f"Invalid arguments: {describe(error)}") from None


def bind_call(call: Call, tool: Tool) -> BoundCall:
    return BoundCall(call, tool, bind(tool, call.given, call.validated))


def bind_recorded(call: Call, tool: Tool, event: e.Requested | e.Intended, *, pin: bool = True) -> BoundCall:
    """The call as a request or an intent has it. Without `pin`, its defaults are generated afresh."""
    given, validated = _source(event.args, event.exact)
    return BoundCall(call, tool, bind(tool, given, validated if pin else None))


def bind_intended(call: Call, tool: Tool, intent: e.Intended) -> BoundCall | None:
    """An open action with exactly the arguments that it was begun with, or None if the tool takes others now.

    A validator may refuse them by now, because a date has passed. The outcome still has to be found out.
    """
    with suppress(ToolError):
        bound = bind_recorded(call, tool, intent)
        return bound if bound.fingerprint == intent.fingerprint else None
    if isinstance(tool.signature, FunctionSignature):
        with suppress(ValueError):
            bound = BoundCall(call, tool, tool.signature.restore(*_source(intent.args, intent.exact)))
            return bound if bound.fingerprint == intent.fingerprint else None
    return None


def bind_edit(shown: BoundCall, fresh: BoundCall, edit: dict[str, Any]) -> BoundCall:
    """`shown` with an approver's changes. `fresh` is another validation of what it was given."""
    before = shown.arguments.json
    given, validated = _source(before, shown.arguments.exact)
    changes = {name: value for name, value in edit.items() if name not in before or value != before[name]}
    for name, value in changes.items():
        changes[name] = edited(
            given.get(name, value), before.get(name), fresh.arguments.json.get(name), value
        )
    untouched = {name: value for name, value in validated.items() if name not in changes}
    return shown._replace(arguments=bind(shown.tool, given | changes, untouched))


def _source(args: dict[str, Any], exact: e.Exact | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """What was given, and what validation made of it."""
    return (exact.given, exact.validated or args) if exact else (args, args)

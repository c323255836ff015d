"""Run a language model in a loop with tools, for work whose actions can't be undone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefoot.agent import Agent
    from surefoot.core.budget import Budget
    from surefoot.core.result import Request, Result
    from surefoot.core.verdicts import (
        Approve,
        Ask,
        Done,
        Failed,
        Note,
        Pending,
        Reject,
        Replace,
        Resend,
        Stop,
    )
    from surefoot.errors import RunBusy, SurefootError, ToolError
    from surefoot.guards.guard import guard
    from surefoot.guards.policy import Policy
    from surefoot.guards.view import RunView
    from surefoot.journal.feed import Event
    from surefoot.journal.journal import Journal
    from surefoot.tools.context import Context
    from surefoot.tools.tool import action, tool

__all__ = [
    "Agent", "Approve", "Ask", "Budget", "Context", "Done", "Event", "Failed", "Journal", "Note", "Pending",
    "Policy", "Reject", "Replace", "Request", "Resend", "Result", "RunBusy", "RunView", "Stop", "SurefootError",
    "ToolError", "action", "guard", "tool",
]  # fmt: skip

# Loaded on first use, so that a command which only reads the journal starts quickly.
_HOMES = {
    "agent": "Agent",
    "core.budget": "Budget",
    "core.result": "Request Result",
    "core.verdicts": "Approve Ask Done Failed Note Pending Reject Replace Resend Stop",
    "errors": "RunBusy SurefootError ToolError",
    "guards.guard": "guard",
    "guards.policy": "Policy",
    "guards.view": "RunView",
    "journal.feed": "Event",
    "journal.journal": "Journal",
    "tools.context": "Context",
    "tools.tool": "action tool",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"surefoot.{home}"), name))
        raise AttributeError(f"module 'surefoot' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

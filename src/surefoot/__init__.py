"""Run a language model in a loop with tools, for work whose actions can't be undone."""

from typing import TYPE_CHECKING

from surefoot.lazy import loader

if TYPE_CHECKING:
    from surefoot.agent import Agent
    from surefoot.attachment import Attachment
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
    from surefoot.external.gate import Gate
    from surefoot.external.outcome import Outcome
    from surefoot.guards.guard import guard
    from surefoot.guards.view import RunView
    from surefoot.journal.feed import Event
    from surefoot.journal.journal import Journal
    from surefoot.policy.policy import Policy
    from surefoot.tools.context import Context
    from surefoot.tools.tool import action, tool
else:
    __getattr__ = loader(
        __name__,
        {
            "agent": "Agent",
            "attachment": "Attachment",
            "core.budget": "Budget",
            "core.result": "Request Result",
            "core.verdicts": "Approve Ask Done Failed Note Pending Reject Replace Resend Stop",
            "errors": "RunBusy SurefootError ToolError",
            "external.gate": "Gate",
            "external.outcome": "Outcome",
            "guards.guard": "guard",
            "policy.policy": "Policy",
            "guards.view": "RunView",
            "journal.feed": "Event",
            "journal.journal": "Journal",
            "tools.context": "Context",
            "tools.tool": "action tool",
        },
    )

__all__ = [
    "Agent", "Approve", "Ask", "Attachment", "Budget", "Context", "Done", "Event", "Failed", "Gate", "Journal",
    "Note", "Outcome", "Pending", "Policy", "Reject", "Replace", "Request", "Resend", "Result", "RunBusy", "RunView",
    "Stop", "SurefootError", "ToolError", "action", "guard", "tool",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__

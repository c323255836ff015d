"""What Surefoot hands back, for your annotations. Surefoot makes these, so their constructors are private."""

from surefoot.core.budget import Usage
from surefoot.core.messages import AttachmentRef
from surefoot.core.result import Deed
from surefoot.core.state import Call
from surefoot.core.verdicts import Answer, Verdict
from surefoot.guards.guard import Guard
from surefoot.guards.view import Proposal
from surefoot.journal.journal import RunInfo
from surefoot.runtime.runnable import Runnable
from surefoot.runtime.stream import Stream
from surefoot.tools.tool import Tool

__all__ = [
    "Answer",
    "AttachmentRef",
    "Call",
    "Deed",
    "Guard",
    "Proposal",
    "RunInfo",
    "Runnable",
    "Stream",
    "Tool",
    "Usage",
    "Verdict",
]

"""`Caller`: all that the gate knows of whoever is making calls."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from surefoot.core import events as e
from surefoot.core.fold import fold
from surefoot.core.state import Run, Track, excerpt
from surefoot.gate.toolbox import Toolbox
from surefoot.journal.conversations import Conversation
from surefoot.journal.writer import RunWriter
from surefoot.secrets import scrub
from surefoot.text import well_formed
from surefoot.tools.context import Context
from surefoot.tools.signature import Arguments
from surefoot.tools.tool import Tool

MAX_ERROR = 4_000


@dataclass(eq=False, kw_only=True)
class Caller:
    """One track of a run, with the tools that it may call and the rules that bind it."""

    writer: RunWriter
    track: Track
    toolbox: Toolbox
    deps: Any
    one_action: asyncio.Lock  # Shared by the whole run, whose actions take turns.
    typed_results: bool = False  # Results go to code, which needs them whole and as their types.
    # How a guard puts a yes or no question, if the client has anyone to ask. The gate only hands it on.
    ask: Callable[[Any, str, str], Awaitable[bool]] | None = None
    substitute: Callable[[Tool], Tool] | None = None  # In an eval, what runs in place of each tool.
    inherited: Sequence["Caller"] = ()  # The agents above or before it whose policies bind it too.
    # Whether the run's agent of that name has this very tool. None where there are no other agents.
    has_tool: Callable[[str, Tool], bool] | None = None
    # The arguments of its only call, just validated and found to be no repeat. They serve one authorization.
    vetted: Arguments | None = None
    memo: dict[Any, Any] = field(default_factory=dict)  # The guards' and the policy's caches.

    def __post_init__(self) -> None:
        self.run: Run = self.writer.run

    @property
    def conversation(self) -> Conversation | None:
        claim = self.writer.claim
        name = claim.conversation
        return None if name is None else self.writer.store.conversation(claim.scope, name, claim.id)

    def bound_by(self, action: str) -> list["Caller"]:
        """The callers whose policies bind this action: those above that list it, and then this one."""
        return [*(above for above in self.inherited if action in above.toolbox.policy.rules.actions), self]

    def earlier_turns(self) -> list[Run]:
        """The conversation's other runs, read from the journal on first use."""
        if Conversation not in self.memo:
            runs = conversation.runs() if (conversation := self.conversation) else ()
            self.memo[Conversation] = [fold(records) for _, records in runs]
        turns: list[Run] = self.memo[Conversation]
        return turns

    def record(self, event: e.Event) -> None:
        self.writer.record(self.track.path, event)

    def context(self, **more: Any) -> Context[Any]:
        claim = self.writer.claim
        return Context(deps=self.deps, scope=claim.scope, run_id=claim.name, _store=self.writer.store, **more)

    def steps_left(self) -> float:
        """About how many more model calls its budgets have room for. A caller with no model has no limit."""
        return math.inf

    def error_text(self, text: str) -> str:
        """`text` as it may be journaled and shown: masked, and cut to size."""
        return excerpt(self.toolbox.redact(well_formed(scrub(text))), MAX_ERROR)

"""A caller's tools, with the policy and the guards over them: checked against each other, and ready to use."""

import json
from collections.abc import Sequence
from typing import Any, get_args

from surefoot.cached import cached_property
from surefoot.core.events import CallKind
from surefoot.core.history import FRAMING
from surefoot.core.messages import ToolSpec
from surefoot.core.verdicts import Moment
from surefoot.errors import SurefootError, did_you_mean
from surefoot.guards.guard import Guard
from surefoot.guards.view import Proposal
from surefoot.policy.names import NO_OTHERS, OtherActions
from surefoot.policy.policy import Policy, validate
from surefoot.tools.tool import Tool


class Toolbox:
    def __init__(
        self,
        owner: str,
        tools: Sequence[Tool],
        *,
        policy: Policy,
        guards: Sequence[Guard] = (),
        unlisted: Sequence[Tool] = (),
        elsewhere: OtherActions = NO_OTHERS,
    ) -> None:
        """`unlisted` are reads that the policy and the guards may name, and that are not offered for calling."""
        self.owner, self.policy, self._guards, self._unlisted = owner, policy, guards, unlisted
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                fix = "give its server a prefix=..." if tool.origin else "rename one with name=..."
                raise SurefootError(f"{owner} has two tools named {tool.name!r}; {fix}")
        self.known = {tool.name: tool for tool in unlisted} | self.tools
        self._elsewhere = elsewhere
        validate(policy, self.known, elsewhere)
        self.kinds: dict[str, CallKind] = {name: tool.kind for name, tool in self.tools.items()}
        self.guards = {moment: guards_for(guards, moment) for moment in get_args(Moment)}
        self.masks = [guard for guard in guards if guard.redact]
        self.redactions = [guard.redact for guard in guards if guard.redact]

    def check_guards(self) -> None:
        """Raise if a guard watches a tool that is not here."""
        for guard in self._guards:
            for name in sorted((guard.tools or set()) - self.known.keys()):
                hint = did_you_mean(name, self.known)
                raise SurefootError(f"guard {guard.name} watches {name!r}, which is no tool{hint}")

    def adding(self, tool: Tool) -> "Toolbox":
        tools = list((self.tools | {tool.name: tool}).values())
        return self._with(tools, self._guards)

    def masking(self, masks: Sequence[Guard]) -> "Toolbox":
        """With the masks of the agents above, too."""
        guards = with_masks(self._guards, masks)
        return self._with(list(self.tools.values()), guards) if len(guards) > len(self._guards) else self

    def _with(self, tools: Sequence[Tool], guards: Sequence[Guard]) -> "Toolbox":
        rest: dict[str, Any] = {"unlisted": self._unlisted, "elsewhere": self._elsewhere}
        return Toolbox(self.owner, tools, policy=self.policy, guards=guards, **rest)

    def redact(self, text: str) -> str:
        for redaction in self.redactions:
            text = redaction(text)
        return text

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self.tools.values())

    @cached_property
    def spec_bytes(self) -> int:
        texts = (json.dumps([spec.name, spec.description, spec.parameters]) for spec in self.specs)
        return sum(len(text.encode()) + FRAMING for text in texts)


def with_masks(guards: Sequence[Guard], above: Sequence[Guard]) -> list[Guard]:
    """An agent's guards, and the masks among those of the agents above it."""
    return [*dict.fromkeys(guard for guard in above if guard.redact and guard not in guards), *guards]


def guards_for(guards: Sequence[Guard], moment: Moment) -> list[Guard]:
    """The guards of one moment, in order. Masks go first, so that no other guard sees what they hide."""
    return sorted((guard for guard in guards if moment in guard.moments), key=lambda guard: not guard.redact)


def watching(guards: list[Guard], call: Proposal | None) -> list[Guard]:
    return [guard for guard in guards if guard.tools is None or call.name in guard.tools] if call else guards

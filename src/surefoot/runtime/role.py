"""An agent or a workflow as the driver sees it: configuration, checked and ready to use."""

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Annotated, Any, get_args

from pydantic import Field

from surefoot.core.budget import Budget
from surefoot.core.events import CallKind, TrackKind
from surefoot.core.history import FRAMING
from surefoot.core.verdicts import Moment
from surefoot.errors import SurefootError, did_you_mean
from surefoot.guards.guard import Guard
from surefoot.guards.policy import Policy, as_guard, validate
from surefoot.models.base import Model
from surefoot.runtime.output import TEXT, Output
from surefoot.tools.signature import FunctionSignature
from surefoot.tools.tool import Callee, Tool, Toolset

GROUNDING = (
    "Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."
)
_TASK = "All that it needs to know. It sees nothing of this conversation."
_PREAMBLE = 600  # The most tokens that a provider adds to explain tool use.


@dataclass(eq=False, kw_only=True)
class Role:
    name: str
    kind: TrackKind = "agent"
    description: str = ""
    instructions: str = ""
    models: Sequence[Model] = ()  # Each is the fallback of the one before.
    function: Callable[[Any, str], Awaitable[Any]] | None = None  # A workflow's.
    output: Output = TEXT
    tools: Sequence[Tool] = ()
    toolsets: Sequence[Toolset] = ()
    perceive: Sequence[Tool] = ()
    guards: Sequence[Guard] = ()
    policy: Policy = field(default_factory=Policy)
    handoffs: Sequence[Callable[[], "Role"]] = ()  # Looked up late, so that two agents can name each other.
    deps: Callable[..., Any] | None = None
    budget: Budget = field(default_factory=Budget)
    compact_at: int | None = None

    def __post_init__(self) -> None:
        if not self.toolsets and not self.handoffs:
            self.kit  # noqa: B018  Building it checks the tools, the guards and the policy.
        elif not self.toolsets:
            validate(self.policy, {tool.name: tool for tool in (*self.perceive, *self.tools)})

    @cached_property
    def kit(self) -> "Kit":
        """For a role with no toolsets."""
        return Kit(self, self.tools)

    @cached_property
    def transfers(self) -> list[Tool]:
        return [_transfer(find()) for find in self.handoffs]

    @cached_property
    def briefing(self) -> str:
        grounded = self.tools or self.toolsets or self.perceive or not self.instructions
        parts = self.instructions.strip(), GROUNDING if grounded else "", self.output.instructions
        return "\n\n".join(filter(None, parts)) if self.kind == "agent" else ""

    def reachable(self, *, children: bool = False) -> Iterator["Role"]:
        """This role, those that it can hand over to, and with `children` their sub-agents too."""
        found = [self]
        for role in found:
            yield role
            for tool in (*role.transfers, *(role.tools if children else ())):
                if tool.target and tool.target not in found:
                    found.append(tool.target)

    def named(self, name: str) -> "Role":
        """The role that a track which began with this one has been handed to."""
        if not self.handoffs and name == self.name:
            return self
        roles: dict[str, Role] = {}
        for role in self.reachable():
            if roles.setdefault(role.name, role) is not role:
                raise SurefootError(
                    f"two agents in one chain of handoffs are named {role.name!r}; rename one"
                )
        if name not in roles:
            raise SurefootError(f"the run was handed to {name!r}, and {self.name} no longer has that handoff")
        return roles[name]


class Kit:
    """A role with its tools at hand, and what follows from them, worked out once."""

    def __init__(self, role: Role, tools: Sequence[Tool]) -> None:
        self._role, self._own = role, tools
        self.tools: dict[str, Tool] = {}
        for tool in (*tools, *role.transfers):
            if self.tools.setdefault(tool.name, tool) is not tool:
                fix = "give its server a prefix=..." if tool.origin else "rename one with name=..."
                raise SurefootError(f"{role.name} has two tools named {tool.name!r}; {fix}")
        known = {tool.name: tool for tool in role.perceive} | self.tools
        validate(role.policy, known)
        for guard in role.guards if role.kind == "agent" else ():
            for name in sorted((guard.tools or set()) - known.keys()):
                raise SurefootError(
                    f"guard {guard.name} watches {name!r}, which is no tool{did_you_mean(name, known)}"
                )

        self.kinds: dict[str, CallKind] = {name: tool.kind for name, tool in self.tools.items()}
        self.specs = tuple(tool.spec for tool in self.tools.values())
        texts = [role.briefing, *(json.dumps([s.name, s.description, s.parameters]) for s in self.specs)]
        self.fixed_bytes = sum(len(text.encode()) + FRAMING for text in texts) + (
            _PREAMBLE if self.specs else 0
        )

        # Masks go first, so that no other guard sees what they hide.
        guards = sorted(role.guards, key=lambda guard: guard.redact is None)
        self.guards = {moment: [g for g in guards if moment in g.moments] for moment in get_args(Moment)}
        self.policy = as_guard(role.policy)
        self.redactions = [guard.redact for guard in guards if guard.redact]
        self.holds = not all(guard.passive for guard in self.guards["output"])

    def adding(self, tool: Tool) -> "Kit":
        return Kit(self._role, [*(other for other in self._own if other.name != tool.name), tool])

    def redact(self, text: str) -> str:
        for redaction in self.redactions:
            text = redaction(text)
        return text


def as_tool(role: Role, name: str | None = None, description: str | None = None) -> Tool:
    return Tool(
        name=name or role.name,
        description=description or role.description or f"Have {role.name} do a task, and get its answer.",
        kind="agent",
        signature=_signature(_delegate),
        callee=Callee(_delegate),
        target=role,
    )


def _transfer(role: Role) -> Tool:
    if role.kind != "agent":
        raise SurefootError(f"only an agent can take a handoff; give {role.name}.as_tool() as a tool instead")
    return Tool(
        name=f"transfer_to_{role.name}"[:64],
        description=f"Hand the whole task over to {role.name}. {role.description}".strip(),
        kind="handoff",
        signature=_signature(_hand_over),
        callee=Callee(_hand_over),
        target=role,
    )


def _delegate(task: Annotated[str, Field(min_length=1, description=_TASK)]) -> Any:
    raise SurefootError("only a model can call a sub-agent's tool; use agent.run, or flow.step in a workflow")


def _hand_over() -> None: ...


@cache
def _signature(function: Callable[..., Any]) -> FunctionSignature:
    return FunctionSignature(function, "agent")

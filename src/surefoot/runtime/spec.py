"""An agent or a workflow as the driver sees it: configuration, checked and ready to use."""

from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Protocol

from pydantic import Field

from surefoot.cached import cached_property
from surefoot.core.budget import Budget
from surefoot.core.events import TrackKind
from surefoot.core.messages import Tokens
from surefoot.core.result import OutputT, Result
from surefoot.core.state import Track
from surefoot.errors import SurefootError
from surefoot.gate.toolbox import Toolbox
from surefoot.guards.guard import Guard
from surefoot.journal.journal import Journal
from surefoot.models.base import Model
from surefoot.policy.names import NO_OTHERS, OtherActions
from surefoot.policy.policy import Policy, spans_conversation, validate
from surefoot.runtime.output import TEXT, Output
from surefoot.tools.signature import FunctionSignature
from surefoot.tools.tool import Callee, Tool, Toolset

GROUNDING = (
    "Take figures and facts from tools, never from memory. Say that a thing is done only if a tool says so."
)
_TASK = "All that it needs to know. It sees nothing of this conversation."


@dataclass(eq=False, kw_only=True)
class AgentSpec:
    name: str
    kind: TrackKind = "agent"
    description: str = ""
    instructions: str | Callable[..., str | Awaitable[str]] = ""  # A function takes a `Context`.
    models: Sequence[Model] = ()  # Each is the fallback of the one before.
    function: Callable[[Any, str], Awaitable[Any]] | None = None  # A workflow's.
    output: Output = TEXT
    tools: Sequence[Tool] = ()
    toolsets: Sequence[Toolset] = ()
    perceive: Sequence[Tool] = ()
    guards: Sequence[Guard] = ()
    policy: Policy = field(default_factory=Policy)
    # Looked up late, so that two agents can name each other.
    handoffs: Sequence[Callable[[], "AgentSpec"]] = ()
    deps: Callable[..., Any] | None = None
    budget: Budget = field(default_factory=Budget)
    compact_at: int | None = None

    def __post_init__(self) -> None:
        if spans_conversation(self.policy) and self._has_late_handoffs():
            return  # Its policy may list actions of agents that do not exist yet, so its first run checks it.
        if not self.toolsets and not self.handoffs:
            self.toolbox  # noqa: B018  Building it checks the tools, the guards and the policy.
        elif not self.toolsets:
            validate(self.policy, {tool.name: tool for tool in (*self.perceive, *self.tools)})

    @cached_property
    def toolbox(self) -> Toolbox:
        """For a spec with no toolsets."""
        return self.toolbox_of(self.tools)

    def toolbox_of(self, tools: Sequence[Tool]) -> Toolbox:
        made = Toolbox(
            self.name,
            [*tools, *self.transfers],
            policy=self.policy,
            guards=self.guards,
            unlisted=self.perceive,
            elsewhere=self.elsewhere,
        )
        if self.kind != "workflow":  # A workflow's steps may call reads that it does not list.
            made.check_guards()
        return made

    @property
    def binds_others(self) -> bool:
        """Whether anything of its own holds for the agents that it calls or hands over to."""
        masks = any(guard.redact for guard in self.guards)
        return masks or spans_conversation(self.policy) or self.policy.rules.spend is not None

    def _has_late_handoffs(self) -> bool:
        below = (tool.target for tool in self.tools if isinstance(tool, AgentTool))
        return bool(self.handoffs) or any(spec._has_late_handoffs() for spec in below)

    @cached_property
    def elsewhere(self) -> OtherActions:
        """The actions of other agents that its policy may bind."""
        if not spans_conversation(self.policy):
            return NO_OTHERS
        others = list(self.reachable(children=True))[1:]
        actions = {tool.name: tool for spec in others for tool in spec.tools if tool.kind == "action"}
        return OtherActions(actions, complete=not any(spec.toolsets for spec in others))

    @cached_property
    def transfers(self) -> list[Tool]:
        return [_transfer(find()) for find in self.handoffs]

    @cached_property
    def briefing(self) -> str:
        """All that the model is told before the task. Empty where each run works that out for itself."""
        return "" if callable(self.instructions) else self.briefing_with(self.instructions)

    def briefing_with(self, instructions: str) -> str:
        grounded = self.tools or self.toolsets or self.perceive or not instructions.strip()
        parts = instructions.strip(), GROUNDING if grounded else "", self.output.instructions
        return "\n\n".join(filter(None, parts)) if self.kind == "agent" else ""

    def reachable(self, *, children: bool = False) -> Iterator["AgentSpec"]:
        """This spec, those that it can hand over to, and with `children` their sub-agents too."""
        found = [self]
        for spec in found:
            yield spec
            for tool in (*spec.transfers, *(spec.tools if children else ())):
                if isinstance(tool, AgentTool) and tool.target not in found:
                    found.append(tool.target)

    def named(self, name: str) -> "AgentSpec":
        """The spec that a track which began with this one has been handed to."""
        if not self.handoffs and name == self.name:
            return self
        specs: dict[str, AgentSpec] = {}
        for spec in self.reachable():
            if specs.setdefault(spec.name, spec) is not spec:
                raise SurefootError(
                    f"two agents in one chain of handoffs are named {spec.name!r}; rename one"
                )
        if name not in specs:
            raise SurefootError(f"the run was handed to {name!r}, and {self.name} no longer has that handoff")
        return specs[name]

    def answer_of(self, track: Track) -> Any:
        """The answer of a track that began with this spec, as its type."""
        assert track.answer is not None
        return self.named(track.agent).output.read(track.answer, track.exact)

    def require_prices(self) -> None:
        for model in self.models:
            if model.cost(Tokens(1, 1)) is None:
                raise SurefootError(
                    f"the price of {model.name} is not known, so a dollar budget cannot hold,"
                    " nor a policy's [spend];"
                    " give one, as in HostedModel(name, price=Price(input=3, output=15)), or budget in tokens"
                )


class Hosted(Protocol[OutputT]):
    """An agent or a workflow, as the runtime needs it."""

    _spec: AgentSpec
    _journal: Journal | None  # None if it uses the default one.
    _options: dict[str, Any]

    @property
    def journal(self) -> Journal: ...

    def resume_ready(self) -> Coroutine[Any, Any, Sequence[Result[OutputT]]]: ...


@dataclass(eq=False, kw_only=True, repr=False)
class AgentTool(Tool):
    """A sub-agent or a handoff. The driver runs it, and the gate only authorizes it."""

    target: AgentSpec


def as_tool(spec: AgentSpec, name: str | None = None, description: str | None = None) -> Tool:
    return AgentTool(
        name=name or spec.name,
        description=description or spec.description or f"Have {spec.name} do a task, and get its answer.",
        kind="agent",
        signature=_signature(_delegate),
        callee=Callee(_delegate),
        target=spec,
    )


def _transfer(spec: AgentSpec) -> Tool:
    if spec.kind != "agent":
        raise SurefootError(f"only an agent can take a handoff; give {spec.name}.as_tool() as a tool instead")
    return AgentTool(
        name=f"transfer_to_{spec.name}"[:64],
        description=f"Hand the whole task over to {spec.name}. {spec.description}".strip(),
        kind="handoff",
        signature=_signature(_hand_over),
        callee=Callee(_hand_over),
        target=spec,
    )


def _delegate(task: Annotated[str, Field(min_length=1, description=_TASK)]) -> Any:
    raise SurefootError("only a model can call a sub-agent's tool; use agent.run, or flow.step in a workflow")


def _hand_over() -> None: ...


@cache
def _signature(function: Callable[..., Any]) -> FunctionSignature:
    return FunctionSignature(function, "agent")

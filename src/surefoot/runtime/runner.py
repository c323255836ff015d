"""What one driver holds while it has a run: an `ActiveRun` for the whole, and a `TrackRunner` for each track."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from surefoot import clock
from surefoot.attachment import Attachment
from surefoot.cached import cached_property
from surefoot.core import events as e
from surefoot.core.budget import Budget, Ceiling, own_limits, steps_within
from surefoot.core.decide import ModelLimits, Setup
from surefoot.core.history import FRAMING
from surefoot.core.messages import Tokens
from surefoot.core.reservation import SpendCap
from surefoot.core.result import instant
from surefoot.core.state import Track
from surefoot.errors import SurefootError
from surefoot.gate.caller import Caller
from surefoot.gate.facts import RunFacts
from surefoot.gate.policies import catch_up, facts_of
from surefoot.gate.toolbox import Toolbox
from surefoot.guards.guard import Guard
from surefoot.journal.feed import Event
from surefoot.journal.writer import RunWriter
from surefoot.models.base import Model
from surefoot.policy.policy import spans_conversation
from surefoot.runtime.attachments import AttachmentCache
from surefoot.runtime.deps import deps_from
from surefoot.runtime.halts import Halt
from surefoot.runtime.options import RunOptions, task_digest
from surefoot.runtime.recall import recall_tool
from surefoot.runtime.spec import AgentSpec
from surefoot.tools.tool import Tool

MAX_DEPTH = 12  # Of sub-agents and steps within one another.
MAX_TRACKS = 10_000
_TOOL_PREAMBLE = 600  # The most tokens that a provider adds to explain tool use.


@dataclass(eq=False)
class ActiveRun:
    writer: RunWriter
    options: RunOptions
    budget: Budget
    toolsets: AsyncExitStack
    deadline: asyncio.Timeout
    one_action: asyncio.Lock = field(default_factory=asyncio.Lock)
    reserving: asyncio.Lock = field(default_factory=asyncio.Lock)  # Held while a call waits for `[spend]`.
    in_flight: set[asyncio.Future[None]] = field(default_factory=set)  # Model calls.
    _toolboxes: dict[AgentSpec, Toolbox] = field(default_factory=dict)
    _masked: dict[tuple[Toolbox, tuple[Guard, ...]], Toolbox] = field(default_factory=dict)
    _specs: dict[AgentSpec, None] = field(default_factory=dict)  # Every agent that is known to be in the run.
    _deps: dict[int, Any] = field(default_factory=dict)  # By the id of their factory.
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)

    @cached_property
    def attachments(self) -> AttachmentCache:
        return AttachmentCache(self.writer)

    def reset_deadline(self) -> None:
        """Have whatever is still running interrupted when the budget's seconds are used up."""
        if self.budget.seconds is not None and not self.deadline.expired():
            left = self.budget.seconds - self.writer.run.elapsed(clock.now())
            self.deadline.reschedule(asyncio.get_running_loop().time() + left if left > 0 else None)

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """The time that the block takes does not count against the budget."""
        began = clock.now()
        if not self.deadline.expired():
            self.deadline.reschedule(None)
        try:
            yield
        finally:
            if clock.now() - began > 0.05:
                self.writer.record("", e.Woke())
            self.reset_deadline()

    async def toolbox(self, spec: AgentSpec) -> Toolbox:
        """With the tools of its MCP servers, which stay connected until the driver lets go of the run."""
        if not spec.toolsets:
            return spec.toolbox
        async with self._opening:
            if spec not in self._toolboxes:
                tools = list(spec.tools)
                for toolset in spec.toolsets:
                    tools += await self.toolsets.enter_async_context(toolset.connect())
                self._toolboxes[spec] = spec.toolbox_of(tools)
        return self._toolboxes[spec]

    def has_tool(self, agent: str, tool: Tool) -> bool:
        """Whether that agent's tool of this name is `tool`. If several agents share the name, each one's is."""
        known = [other for spec in self._specs for other in spec.reachable(children=True)]
        same = []
        for spec in dict.fromkeys(spec for spec in known if spec.name == agent):
            own = [other for other in (*spec.tools, *spec.perceive) if other.name == tool.name]
            same += [other.callee.function == tool.callee.function for other in own]
            if spec.toolsets and not own:  # Its servers may not be connected, but one that is has this tool.
                servers = (
                    s.toolsets for s, box in self._toolboxes.items() if box.known.get(tool.name) is tool
                )
                theirs = self._toolboxes[spec].known.get(tool.name) if spec in self._toolboxes else None
                shared = any(toolset in group for group in servers for toolset in spec.toolsets)
                same.append(theirs.origin == tool.origin if theirs else shared)
        return bool(same) and all(same)

    async def deps(self, factory: Callable[..., Any], given: Any = None) -> Any:
        """What `factory` makes, once for the run, however many of its agents name it."""
        async with self._opening:
            if id(factory) not in self._deps:
                scope = self.writer.claim.scope
                self._deps[id(factory)] = await deps_from(factory, scope) if given is None else given
        return self._deps[id(factory)]

    async def root(self, spec: AgentSpec) -> "TrackRunner":
        """The runner of the run's own agent or workflow."""
        run, options = self.writer.run, self.options
        deps = await self.deps(spec.deps, options.deps) if spec.deps else options.deps
        track, ceilings = run.tracks[""], [Ceiling(self.budget, run.spend)]
        runner = await self.current(track, spec, deps, ceilings, options.task, None)
        runner.attachments = options.attachments or ()
        if options.vetted and self.writer.claim.deferred and not (self.writer.stored or _may_wait(spec)):
            runner.vetted = options.vetted
        return runner

    async def current(
        self,
        track: Track,
        first: AgentSpec,
        deps: Any,
        ceilings: list[Ceiling],
        task: str | None,
        parent: "TrackRunner | None",
    ) -> "TrackRunner":
        """The runner of whoever has a track that began with `first`, under all that its handoffs brought along."""
        self._specs[first] = None
        above = parent
        for name in track.former:
            if (former := first.named(name)).binds_others:
                above = await self.runner(track, former, deps, ceilings, task, above)
        return await self.runner(track, first.named(track.agent), deps, ceilings, task, above)

    async def runner(
        self,
        track: Track,
        spec: AgentSpec,
        deps: Any,
        ceilings: list[Ceiling],
        task: str | None,
        above: "TrackRunner | None",
    ) -> "TrackRunner":
        """`above` is the agent that called this one, or that handed the track to it."""
        caps = list(above.spend_caps if above else ())
        if spend := spec.policy.rules.spend:
            caps = list(dict.fromkeys([*caps, SpendCap(spend.max_usd_per_day, spend.per == "scope")]))
        if caps or any(ceiling.budget.usd is not None for ceiling in ceilings):
            spec.require_prices()
        toolbox = await self.toolbox(spec)
        inherited: list[Caller] = []
        if above and (masks := tuple(above.toolbox.masks)):
            if (toolbox, masks) not in self._masked:
                self._masked[toolbox, masks] = toolbox.masking(masks)
            toolbox = self._masked[toolbox, masks]
        if above:
            inherited = [*above.inherited, *([above] if spans_conversation(above.spec.policy) else ())]
        buffers = above is not None and above.buffers_output
        if track.history.compaction:
            toolbox = toolbox.adding(recall_tool(track.history, self.attachments))
        runner = TrackRunner(
            writer=self.writer,
            track=track,
            toolbox=toolbox,
            deps=await self.deps(spec.deps) if spec.deps else deps,
            one_action=self.one_action,
            inherited=list(
                {other.toolbox: other for other in inherited if other.toolbox is not toolbox}.values()
            ),
            has_tool=self.has_tool,
            active=self,
            spec=spec,
            ceilings=ceilings,
            spend_caps=caps,
            substitute=self.options.substitute,
            task=task,
            buffers_output=buffers or not all(guard.passive for guard in toolbox.guards["output"]),
        )
        if spans_conversation(spec.policy):
            # The index is kept up a little in each turn, so that the one which acts never does all of it.
            await catch_up(runner)
        return runner


def _may_wait(spec: AgentSpec) -> bool:
    """Whether time may pass before a call is judged, so that what was found on its arrival may be stale."""
    return bool(spec.deps or spec.toolsets or spec.policy.rules.looks_back or spans_conversation(spec.policy))


@dataclass(eq=False, kw_only=True)
class TrackRunner(Caller):
    """A caller of the gate, with what the model loop needs besides."""

    active: ActiveRun
    spec: AgentSpec
    ceilings: list[Ceiling]
    spend_caps: Sequence[SpendCap] = ()  # Of its own policy, and of those above it.
    task: str | None  # As it was given, until it is journaled.
    buffers_output: bool  # An output guard here or above has yet to pass whatever the model writes.
    attachments: Sequence[Attachment] = ()  # The task's, as they were given.
    fallbacks: int = 0  # Models given up on.
    failures: int = 0  # Of the current one, in a row.
    limits: ModelLimits | None = None
    _made_from: object = None  # What the latest `setup` depends on.
    _setup: Setup = field(default=Setup({}, ()), repr=False)

    @property
    def model(self) -> Model:
        return self.spec.models[self.fallbacks]

    @property
    def instructions(self) -> str:
        """Fixed ones follow the code. Those from a function stay as they were journaled."""
        return self.spec.briefing or self.track.instructions

    def setup(self) -> Setup:
        toolbox, instructions = self.toolbox, self.spec.briefing or self.track.instructions
        if (made_from := (toolbox, instructions, self.limits)) != self._made_from:
            tools = toolbox.spec_bytes + _TOOL_PREAMBLE if toolbox.tools else 0
            fixed, spec = len(instructions.encode()) + FRAMING + tools, self.spec
            self._setup = Setup(
                toolbox.kinds, self.ceilings, bool(spec.perceive), fixed, spec.compact_at, self.limits
            )
            self._made_from = made_from
        return self._setup

    def steps_left(self) -> float:
        history, spend = self.track.history, self.track.spends[-1]
        # The next prompt at its worst, and as much growth again as since the last one.
        prompt = history.most_tokens(self.model.name, self.setup().fixed_bytes) + history.unmeasured
        step = Tokens(prompt, spend.output // max(1, spend.steps))
        room = min(steps_within(ceiling, step, self.model.cost) for ceiling in self.ceilings)
        if (seconds := self.active.budget.seconds) is not None and (used := self.run.seconds):
            room = min(room, (seconds - used) / used * max(1, self.run.spend.steps))
        return room

    def show(self, text: str) -> None:
        """Hand the listener a piece of the model's text."""
        track, run_id, at = self.track, self.writer.claim.name, instant(clock.now())
        step = track.step + (track.prompted is not None)
        where: dict[str, Any] = {"path": track.path, "agent": track.agent, "step": step}
        self.writer.tell(Event(type="text", phase="plan", run_id=run_id, at=at, text=text, **where))

    async def handed_to(self, spec: AgentSpec) -> "TrackRunner":
        """The runner of this track after a handoff."""
        return await self.active.runner(self.track, spec, self.deps, self.ceilings, self.task, self)

    async def child(
        self, path: str, spec: AgentSpec, task: str, attachments: Sequence[Attachment] = ()
    ) -> "TrackRunner":
        """The runner of a sub-agent or a nested workflow."""
        track = self._child_track(
            path, e.Started(spec.name, spec.kind, task_digest(task, attachments), spec.briefing)
        )
        limits_of_its_own = own_limits(spec.budget)
        ceilings = [Ceiling(limits_of_its_own, track.spends[-1], path)] if limits_of_its_own else []
        deps = await self.active.deps(spec.deps) if spec.deps else self.deps
        child = await self.active.current(track, spec, deps, self.ceilings + ceilings, task, self)
        child.attachments = attachments
        return child

    def direct(self, path: str, tool: str, marks: Sequence[str]) -> "TrackRunner":
        """The runner of one call that code makes under this track's rules. A resume must match one of `marks`."""
        track = self._child_track(path, e.Started(tool, "call", marks[0]), marks)
        return replace(self, track=track, task=None, memo={RunFacts: facts_of(self)}, typed_results=True)

    def _child_track(self, path: str, started: e.Started, marks: Sequence[str] = ()) -> Track:
        """The track at `path`, begun if it is new. On a resume only its instructions are free to change."""
        if (track := self.run.tracks.get(path)) is None:
            if path.count("/") > MAX_DEPTH or len(self.run.tracks) >= MAX_TRACKS:
                limits = f"{MAX_TRACKS:,} steps and sub-agents, nested at most {MAX_DEPTH} deep"
                raise Halt(e.Ended("stopped", "guard", f"a run may have {limits}"))
            self.writer.record(path, started)
            return self.run.tracks[path]
        was = track.started
        if (was.agent, was.kind) != (started.agent, started.kind) or was.digest not in (
            started.digest,
            *marks,
        ):
            raise SurefootError(
                f"step {path[1:]!r} no longer matches the journal, where {was.agent} ran it"
                f"{' with other arguments' if was.agent == started.agent else ''};"
                " resume with the code that began this run"
            )
        return track

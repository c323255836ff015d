"""Puts a recorded checkpoint before today's policy and guards."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

from surefoot.cached import cached_property
from surefoot.core.arguments import fingerprint, loads
from surefoot.core.fold import fold
from surefoot.core.reservation import Reservation
from surefoot.core.state import Run, Track
from surefoot.core.verdicts import Ruling, strictest
from surefoot.errors import SurefootError, ToolError
from surefoot.gate.binding import bind, bind_recorded, proposal
from surefoot.gate.guarding import ask_each
from surefoot.gate.results import DONE
from surefoot.gate.toolbox import guards_for, watching, with_masks
from surefoot.guards.guard import Guard
from surefoot.guards.view import Proposal, RunView, recorded_view
from surefoot.journal.store import Listed
from surefoot.policy.evaluation import NAME as POLICY
from surefoot.policy.evaluation import asks_user
from surefoot.policy.facts import ActionCall, LookUp
from surefoot.policy.policy import Policy, spans_conversation
from surefoot.review.checkpoints import GuardCheckpoint
from surefoot.review.policy_replay import PolicyReplay
from surefoot.runtime.deps import deps_from
from surefoot.runtime.spec import AgentSpec, AgentTool
from surefoot.tools.tool import Tool

_DRIVERS_OWN = frozenset(("approval", "handoffs", "provider_safety"))  # Rulings that no guard gave.


class _NeedsModel(BaseException):
    """Not an Exception, which would be taken for a guard that failed and so blocks."""


async def _no_model(*_: object) -> NoReturn:
    raise _NeedsModel


@dataclass
class GuardReplay:
    """For one run. With no `specs` only the policy is evaluated again, and every other recorded ruling stands."""

    run: Listed
    policy: Policy | None
    specs: dict[str, AgentSpec]
    policies: PolicyReplay
    warnings: dict[str, None]  # A set that keeps its order.
    given_deps: Any = None
    unjudged: int = 0  # Calls for which a look-up is missing.
    _deps: dict[int, Any] = field(default_factory=dict)
    _memos: dict[tuple[str, str], dict[Any, Any]] = field(default_factory=dict)

    async def judge(self, checkpoint: GuardCheckpoint) -> tuple[list[Ruling], Reservation | None] | None:
        """The rulings, and what an action would ask of the ledger. None if nobody here has a say."""
        *above, agent = _agents_over(checkpoint.run, checkpoint.track)
        spec = self.specs.get(agent)
        if self.specs and not spec:
            self._warn(f"the guards of {agent} were not replayed: it is no sub-agent or handoff here")
        tool = _tool_of(spec, checkpoint.tool)
        try:
            call = _proposal(checkpoint, tool) if checkpoint.tool else None
        except ToolError as error:
            if checkpoint.is_action:
                self._warn(f"some calls of {checkpoint.tool} no longer fit it, and were left out. {error}")
            return None
        acts = checkpoint.moment == "call" and call is not None and call.is_action
        policies = self._policies(checkpoint, above, agent) if acts else []
        if not spec and not policies:
            return None

        now = [r for r in checkpoint.was if r.guard in _DRIVERS_OWN or not (spec or r.guard == POLICY)]
        if spec:
            inherited = [guard for name in above if name in self.specs for guard in self.specs[name].guards]
            if guards := watching(guards_for(with_masks(spec.guards, inherited), checkpoint.moment), call):
                view = await self._view(checkpoint, call, spec, guards)
                now += await self._ask_guards(guards, view, checkpoint, spec, tool)
        return self._with_policies(checkpoint, policies, call, now) if policies and call else (now, None)

    def _policies(
        self, checkpoint: GuardCheckpoint, above: list[str], agent: str
    ) -> list[tuple[str, Policy]]:
        """Those that would bind the action today, each with its agent. Empty if none of them is being tried."""
        recorded = {one.agent: self.policies.recorded(one) for one in checkpoint.basis.policies}
        tried = {name: spec.policy for name, spec in self.specs.items()}
        if self.policy:
            tried[self.run.agent] = self.policy
            if checkpoint.tool in self.policy.rules.actions and not spans_conversation(self.policy):
                tried[agent] = self.policy
        binding = [
            (name, policy)
            for name in dict.fromkeys([*(name for name in above if name != agent), agent])
            if (policy := tried.get(name) or recorded.get(name))
            and (name == agent or (spans_conversation(policy) and checkpoint.tool in policy.rules.actions))
        ]
        return binding if tried.keys() & {*recorded, *dict(binding)} else []

    def _with_policies(
        self,
        checkpoint: GuardCheckpoint,
        policies: list[tuple[str, Policy]],
        call: Proposal,
        others: list[Ruling],
    ) -> tuple[list[Ruling], Reservation]:
        assert checkpoint.call is not None
        marks = {fingerprint(call.name, each) for each in (call.plain, call.asked) if each is not None}
        marks.update([checkpoint.bound.asked] if checkpoint.bound and checkpoint.bound.asked else ())
        action = ActionCall(call.name, call.plain, checkpoint.call.written)
        decision = self.policies.decide(
            self.run, checkpoint.run, policies, action, marks, checkpoint.basis, checkpoint.at
        )
        if isinstance(decision, LookUp):
            self.unjudged += 1
            self._warn(
                f"some calls of {call.name} could not be judged, so their recorded verdicts stand: a rule needs"
                f" a look-up of {decision.tool} that was never made, and replay makes none"
            )
            stands = [ruling for ruling in checkpoint.was if ruling.guard == POLICY]
            return [*stands, *others], Reservation(call.name, self.run.scope, call.plain)
        rulings = [*decision.rulings, *others]
        refused = strictest(rulings)[0] in ("reject", "stop")
        if decision.confirmation is not None and not (refused or checkpoint.confirmed):
            rulings = [asks_user(call.name, decision.confirmation)]
        return rulings, decision.reservation

    async def _view(
        self, checkpoint: GuardCheckpoint, call: Proposal | None, spec: AgentSpec, guards: list[Guard]
    ) -> RunView[Any]:
        track = checkpoint.track
        return recorded_view(
            checkpoint.run,
            track,
            checkpoint.moment,
            self._memos.setdefault((track.path, track.agent), {}),
            _no_model,
            lambda: self._earlier_turns,
            run_id=self.run.run_id,
            scope=self.run.scope,
            deps=None if all(guard.pure for guard in guards) else await self._deps_of(spec),
            call=call,
        )

    @cached_property
    def _earlier_turns(self) -> list[Run]:
        if (run := self.run).conversation is None:
            return []
        runs = self.policies.store.conversation(run.scope, run.conversation, run.id).runs()
        return [fold(records) for other, records in runs if other < run.id]

    async def _ask_guards(
        self,
        guards: list[Guard],
        view: RunView[Any],
        checkpoint: GuardCheckpoint,
        spec: AgentSpec,
        tool: Tool | None,
    ) -> list[Ruling]:
        try:
            subject = view.call if checkpoint.moment == "call" else _subject(checkpoint, spec, tool)
        except (ValueError, SurefootError):
            what = f"results of {checkpoint.tool}" if checkpoint.tool else f"answers of {spec.name}"
            self._warn(f"some {what} no longer fit their type, so their recorded verdicts stand")
            return [ruling for ruling in checkpoint.was if ruling.guard not in _DRIVERS_OWN]
        rulings: list[Ruling] = []
        check = None if checkpoint.moment in ("model", "call") else lambda value: value
        for guard in guards:
            why = "runs a command" if guard.effects else ""
            try:
                said, subject = ((), subject) if why else await ask_each([guard], view, subject, check)
            except _NeedsModel:
                why = "asks a model"
            if why:
                self._warn(f"the guard {guard.name} {why}, so its recorded verdicts stand")
                said = tuple(ruling for ruling in checkpoint.was if ruling.guard == guard.name)
            rulings += said
        return rulings

    def _warn(self, warning: str) -> None:
        self.warnings[warning] = None

    async def _deps_of(self, spec: AgentSpec) -> Any:
        top = self.specs[self.run.agent].deps
        factory = spec.deps or top
        if factory is None or (factory is top and self.given_deps is not None):
            return self.given_deps
        if id(factory) not in self._deps:
            try:
                self._deps[id(factory)] = await deps_from(factory, self.run.scope)
            except SurefootError as error:
                raise SurefootError(f"the guards need the deps of {spec.name}: {error}") from None
        return self._deps[id(factory)]


def _agents_over(run: Run, track: Track) -> list[str]:
    """The agents that called this track's or handed over to it, from the top down, and last its own."""
    parts = run.owner_of(track).path.split("/")
    tracks = (run.tracks["/".join(parts[:depth])] for depth in range(1, len(parts) + 1))
    return [name for each in tracks for name in (*each.former, each.agent)]


def _tool_of(spec: AgentSpec | None, name: str) -> Tool | None:
    """None for a server's tool too: a replay connects to nothing."""
    tools = (*spec.tools, *spec.transfers, *spec.perceive) if spec else ()
    return next((tool for tool in tools if tool.name == name), None)


def _subject(checkpoint: GuardCheckpoint, spec: AgentSpec, tool: Tool | None) -> Any:
    match checkpoint.moment:
        case "model":
            return checkpoint.track.history.view()
        case "output":
            return spec.output.read(checkpoint.text)
        case "result" if checkpoint.structured:
            if isinstance(tool, AgentTool):
                return tool.target.output.read(checkpoint.text)
            return tool.signature.returns.validate_json(checkpoint.text) if tool else loads(checkpoint.text)
    return None if checkpoint.is_action and checkpoint.text == DONE else checkpoint.text


def _proposal(checkpoint: GuardCheckpoint, tool: Tool | None) -> Proposal:
    call, bound = checkpoint.call, checkpoint.bound
    stored = (call.given if call else {}) if checkpoint.args is None else checkpoint.args
    if tool and call and (event := bound or (call.action and call.action.intent)):
        return bind_recorded(call, tool, event).proposal
    if tool:
        as_given = call and not (checkpoint.approved or checkpoint.confirmed)
        return proposal(
            tool, bind(tool, call.given, call.validated) if call and as_given else bind(tool, stored)
        )
    args = checkpoint.basis.arguments(call, bound, stored) if call else {}
    return Proposal(name=checkpoint.tool, args=args, is_action=checkpoint.is_action, plain=args)

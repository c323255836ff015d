"""Puts an action before every policy that binds it, and makes the look-ups that their rules need."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce

from pydantic_core import to_json

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.arguments import loads
from surefoot.core.reservation import Reservation
from surefoot.core.state import Evidence
from surefoot.core.verdicts import strictest
from surefoot.errors import ToolError
from surefoot.gate.binding import BoundCall, bind
from surefoot.gate.caller import Caller
from surefoot.gate.facts import RunFacts, decimal_paths, found_by, repeats_in
from surefoot.gate.guarding import redacted
from surefoot.gate.reads import call_read
from surefoot.gate.results import MAX_KEPT, as_text
from surefoot.gate.turns import IndexedTurns, RecordedTurns, Vouches, update_index
from surefoot.journal.conversations import Conversation
from surefoot.policy.facts import ActionCall, Decision, Found, LookUp
from surefoot.policy.names import tool_named
from surefoot.policy.policy import spans_conversation
from surefoot.policy.provenance import EarlierFacts, Provenance
from surefoot.tools.tool import Tool

_HINT_TURNS = 40  # How far back to look for a refused value, only to say that a wider span would allow it.


def has_expressions(caller: Caller, action: str) -> bool:
    listed = (owner.toolbox.policy.rules.actions.get(action) for owner in caller.bound_by(action))
    return any(rules and (rules.confirm or any(rules.expressions())) for rules in listed)


async def decide(caller: Caller, bound: BoundCall, *, record: bool = True) -> Decision:
    """What the policies say, apart from the limits in the reservation, which the ledger holds.

    Every call of this makes its look-ups afresh.
    """
    call, arguments, now = bound.call, bound.arguments, clock.now()
    owners = caller.bound_by(call.name)
    action = ActionCall(call.name, arguments.plain, call.written)
    made: dict[tuple[Tool | None, int, str], Found] = {}  # Two policies may need the same one.
    decisions: list[Decision] = []
    # In a conversation a rule may query the journal, which takes a thread if that is on a server.
    queries = caller.writer.claim.conversation is not None and caller.writer.store.shared
    for owner in owners:
        if owner.toolbox.policy.rules.looks_back:
            await catch_up(owner)
    for owner in owners:
        looked_up: dict[LookUp, Found] = {}
        repeats = await _repeats(owner, bound)
        evaluate = partial(
            owner.toolbox.policy.evaluate, action, facts_of(owner).facts(now, repeats, looked_up)
        )
        while isinstance(
            needed := await caller.writer.store.call(evaluate) if queries else evaluate(), LookUp
        ):
            tool = tool_named(needed.tool, owner.toolbox.known)
            if (key := (tool, id(owner.deps), needed.args)) not in made:
                event = await _look_up(caller, owner, tool, e.LookedUp(call.id, owner.toolbox.owner, *needed))
                caller.record(event)
                made[key] = found_by(event)
            looked_up[needed] = made[key]
        decisions.append(needed)
        if strictest(needed.rulings)[0] == "reject":
            break  # The next policy's reasons could reveal what this one keeps from the caller.
    if record:
        record_basis(caller, bound)
    decision = combined(decisions)
    if not caller.toolbox.redactions:
        return decision
    text = decision.confirmation and caller.toolbox.redact(decision.confirmation)
    return replace(decision, rulings=redacted(caller, decision.rulings), confirmation=text)


def combined(decisions: Sequence[Decision]) -> Decision:
    """Every policy has its say, and a cap that they share is reserved once."""
    if len(decisions) == 1:
        return decisions[0]
    rulings = list(dict.fromkeys(ruling for decision in decisions for ruling in decision.rulings))
    texts = dict.fromkeys(d.confirmation for d in decisions if d.confirmation is not None)
    refused = strictest(rulings)[0] == "reject"
    reservation = reduce(Reservation.merged, (decision.reservation for decision in decisions))
    return Decision(rulings, reservation, " ".join(texts) if texts and not refused else None)


def record_basis(caller: Caller, bound: BoundCall) -> None:
    """Journal what a decision rests on besides the run's other events, so that it can be made again."""
    arguments, applied = bound.arguments, []
    for owner in caller.bound_by(bound.call.name):
        if (policy := owner.toolbox.policy) not in owner.memo:
            owner.memo[policy] = caller.writer.keep_policy(policy.text)
        own_tools = facts_of(owner).vouches
        assert isinstance(own_tools, _OwnTools)
        applied.append(e.Applied(owner.toolbox.owner, owner.memo[policy], tuple(own_tools.foreign)))
    args = None if arguments.json == bound.call.given else arguments.json
    decimals = decimal_paths(arguments.plain, arguments.json)
    caller.record(e.Evaluated(bound.call.id, tuple(applied), args, decimals))


def spans(owner: Caller) -> bool:
    """Whether its policy looks at the whole conversation. A gate's calls are runs of their own, so theirs does."""
    return spans_conversation(owner.toolbox.policy) or owner.run.tracks[""].started.kind == "call"


async def catch_up(owner: Caller) -> None:
    """Bring the index of the conversation's other turns up to date, if this policy reads it."""
    if not (conversation := owner.conversation) or not spans(owner):
        return
    resumed = not owner.writer.claim.is_new and bool(owner.run.evidence)

    def update() -> dict[str, float]:
        update_index(conversation, owner.toolbox.policy.rules)
        return conversation.reads_since(owner.run.began) if resumed else {}

    if newer_reads := await owner.writer.store.call(update):
        facts_of(owner).newer_reads = newer_reads


async def _repeats(owner: Caller, bound: BoundCall) -> int | None:
    # The `Gate` has just found these arguments to be no repeat. Any later decision has to ask the ledger.
    vetted, owner.vetted = owner.vetted, None
    if bound.arguments is vetted:
        return None
    marks, claim = {bound.fingerprint, bound.asked or bound.fingerprint}, owner.writer.claim
    in_run = repeats_in(owner.run, marks)
    rules = owner.toolbox.policy.rules.actions.get(bound.call.name)
    if claim.conversation is None or not spans(owner) or (rules and rules.allow_repeats):
        return in_run
    if owner.run.last_action or not claim.is_new:
        await owner.writer.flush()  # An action of this run that has just failed is no repeat.
    ledger, own = owner.writer.store.ledger, bound.call.action and bound.call.action.intent.key
    entries = await owner.writer.store.read(partial(ledger.matching, claim.scope, claim.conversation, marks))
    return sum(entry.key != own for entry in entries) or in_run


def facts_of(owner: Caller) -> RunFacts:
    if RunFacts not in owner.memo:
        vouches, conversation = _OwnTools(owner), owner.conversation
        earlier: EarlierFacts | None = None
        hint = None
        if spans(owner):
            earlier = IndexedTurns(conversation, vouches) if conversation else RecordedTurns()
        elif conversation:
            hint = cache(partial(_seen_earlier, conversation, vouches))
        owner.memo[RunFacts] = RunFacts(owner.run, owner.writer.claim.scope, vouches, earlier, hint)
    facts: RunFacts = owner.memo[RunFacts]
    return facts


def _seen_earlier(conversation: Conversation, vouches: Vouches) -> Provenance:
    return Provenance("", replace(RecordedTurns.read(conversation.runs(_HINT_TURNS)), vouches=vouches))


@dataclass
class _OwnTools:
    """A source is the declaring agent's own tool, whoever called it, and never another tool of that name."""

    owner: Caller
    # The agents and tools that it has set aside.
    foreign: dict[tuple[str, str], None] = field(default_factory=dict)

    def __call__(self, evidence: Evidence) -> bool:
        owner, toolbox = self.owner, self.owner.toolbox
        if evidence.agent == toolbox.owner and evidence.path == owner.run.owner_of(owner.track).path:
            return True
        if (tool := toolbox.known.get(evidence.tool)) is None:
            return False
        if not (same := bool(owner.has_tool and owner.has_tool(evidence.agent, tool))):
            self.foreign[evidence.agent, evidence.tool] = None
        return same


async def _look_up(caller: Caller, owner: Caller, tool: Tool | None, event: e.LookedUp) -> e.LookedUp:
    """`event` with the result. The read is the declaring agent's, with its deps, and the caller's masks apply."""
    try:
        if tool is None or tool.kind != "read":
            raise ToolError(f"{event.tool} is not a read")
        value = await call_read(owner, tool, bind(tool, loads(event.args)))
        text, structured = as_text(tool, value)
        if len(text) > MAX_KEPT:
            raise ToolError(f"its result is longer than {MAX_KEPT:,} characters")
        if caller.toolbox.redactions:
            data = loads(text) if structured else text
            if (masked := caller.toolbox.redact(data)) != data:
                text = to_json(masked).decode() if structured else masked
    except ToolError as error:
        return replace(event, error=caller.error_text(str(error) or "ToolError"))
    except ValueError as error:
        return replace(event, error=caller.error_text(f"it does not fit the tool's return type ({error})"))
    return replace(event, text=text, structured=structured)

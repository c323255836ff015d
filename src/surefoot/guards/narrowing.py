"""Turns what the policy and the verdicts already know into the choices that a grammar leaves a model.

This only steers. Whatever the model then writes is still validated and put to the policy and the guards.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import Any

from surefoot.core.arguments import Scalar, dotted, number, scalars, spelled
from surefoot.core.messages import ToolSpec
from surefoot.core.state import Call
from surefoot.guards.narrow_schema import Pins, TooMany, pinned
from surefoot.guards.view import RunView
from surefoot.models.base import Choices
from surefoot.policy.arguments import breaches
from surefoot.policy.file import ActionRules, ArgumentRules
from surefoot.policy.policy import Policy
from surefoot.policy.provenance import TASK, Provenance
from surefoot.policy.words import Key, readings
from surefoot.tools.tool import Tool

MAX_VALUES = 2_000  # For one argument. Past it the argument is left free: a cut list would hide legal calls.
MAX_WORK = 200_000  # For one action, in comparisons. Past it each argument gets a list of its own.
_WORK_A_TRY = 20
_MAX_EARLIER = (
    50  # Messages, or results of one tool, in earlier turns. Past it their arguments are left free.
)

Spent = Mapping[str, set[Key]]  # By path, the values of a call that is not to be offered again.


def choices(policy: Policy, seen: Provenance, run: RunView[Any], tools: Sequence[Tool]) -> Choices:
    specs = [spec for tool in tools if (spec := _narrowed(policy, seen, run, tool))]
    reads = frozenset(tool.name for tool in tools if tool.kind == "read")
    return Choices(tools=specs, must_call=run._track.must_call and bool(specs), reads=reads)


def _narrowed(policy: Policy, seen: Provenance, run: RunView[Any], tool: Tool) -> ToolSpec | None:
    if tool.kind != "action":
        return tool.spec
    rule = policy.rules.actions.get(tool.name) or ActionRules.model_construct()
    if rule.decision == "deny":
        return None
    # If a spent call has no arguments, there is no other way to call the tool.
    if {} in (spent := list(_spent(run, tool, rule))):
        return None
    # A value that would only be put to a person is still a legal one to write.
    sources = {path: a.seen_in for path, a in rule.args.items() if a.seen_in and a.unseen == "refuse"}
    if (known := seen.in_memory(chain(*sources.values()), _MAX_EARLIER)) is None:
        known, sources = Provenance(), {}
    candidates = {path: _candidates(path, a, sources.get(path, ()), known) for path, a in rule.args.items()}
    if not (listed := {path: values for path, values in candidates.items() if values is not None}):
        return tool.spec
    schema = pinned(tool.signature.schema, listed, _Combinations(known, sources, spent).allows)
    return None if schema is None else ToolSpec(tool.name, tool.description, schema)


def _candidates(
    path: str, rule: ArgumentRules, sources: Sequence[str], known: Provenance
) -> list[Scalar] | None:
    """The values that pass this argument's own hard rules, or None if they cannot be listed."""
    if rule.one_of is not None:
        keys = [key for value in rule.one_of for key in readings(value)]
    elif sources:
        keys = [key for source in sorted(sources, key=TASK.__ne__) for key in known.values(source)]
    else:
        return None
    # A number is listed both as a number and as text, and counts once.
    if len({spelled(number(value) or value) for _, value in keys}) > MAX_VALUES:
        return None

    def passes(value: Scalar) -> bool:
        vouched = not sources or not known.trace({path: [((), value)]}, {path: sources}).unseen
        return vouched and not any(breach.kind == "reject" for breach in breaches(path, rule, value))

    return [*(value for _, value in dict.fromkeys(keys) if passes(value)), *([None] if rule.optional else ())]


def _spent(run: RunView[Any], tool: Tool, rule: ActionRules) -> Iterator[Spent]:
    """Calls that would only be refused again, or that would trouble a person with a repeat."""
    whole = [call for call in _still_refused(run.calls) if call.name == tool.name]
    for call in run._run.done:
        if call.name == tool.name:
            values = _values(call)
            if rule.once_per:
                yield {path: values.get(path, set()) for path in rule.once_per}
            if not rule.allow_repeats:
                whole.append(call)
    for call in whole:
        # With an argument left out or a list in it, the same values can still make another call.
        in_a_list = any(isinstance(part, int) for position, _ in scalars(call.args) for part in position)
        values = _values(call)
        given = {path.partition(".")[0] for path in values}
        if not in_a_list and given >= tool.signature.schema.get("properties", {}).keys():
            yield values


def _still_refused(calls: Sequence[Call]) -> list[Call]:
    """A person's no stands. A guard's may rest on the facts, so it lapses when the run has a new one."""
    refused: list[Call] = []
    facts: set[tuple[str, str, str]] = set()
    for call in calls:
        if call.outcome and call.outcome.status == "refused":
            refused.append(call)
        elif call.ok and (fact := (call.name, call.arguments, call.text)) not in facts:
            facts.add(fact)
            refused = [earlier for earlier in refused if earlier.declined]
    return refused


def _values(call: Call) -> dict[str, set[Key]]:
    found: dict[str, set[Key]] = {}
    for position, value in scalars(call.args):
        found.setdefault(dotted(position), set()).update(readings(value))
    return found


@dataclass(slots=True)
class _Combinations:
    """Says whether values may go together in one call, until that has taken too much work."""

    known: Provenance
    sources: Mapping[str, Sequence[str]]
    spent: Sequence[Spent]
    work: int = 0

    def allows(self, pins: Pins) -> bool:
        cited = {path: value for path, value in pins.items() if path in self.sources and value is not None}
        if len(pins) > 1:
            citations = (len(self.known.citations(v, self.sources[path])) or 1 for path, v in cited.items())
            self.work += _WORK_A_TRY + len(self.spent) + prod(citations)
            if self.work > MAX_WORK:
                raise TooMany
        for call in self.spent:
            if all(path in pins and (type(pins[path]), pins[path]) in used for path, used in call.items()):
                return False
        leaves = {path: [(tuple(path.split(".")), value)] for path, value in cited.items()}
        return len(cited) < 2 or self.known.trace(leaves, self.sources).from_one_record(leaves)

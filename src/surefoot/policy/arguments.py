"""The rules on single arguments: bounds, choices and sources."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from surefoot.core.arguments import Position, Scalar, digest, number, scalars, spelled
from surefoot.core.state import excerpt
from surefoot.core.verdicts import RulingKind
from surefoot.policy.facts import Facts
from surefoot.policy.file import ArgumentRules
from surefoot.policy.provenance import TASK, Values, tool_of
from surefoot.policy.records import MAX_COMBINATIONS

# Where a path leads to no plain value, one of these ends the position, to say why.
_OBJECT = "{}"  # What is there has the wrong shape, such as an object. `optional` does not excuse that.
_ABSENT = "?"  # Nothing is there.
_HARD_BOUNDS = ("max", "min", "max_per_day", "total")


class Breach(NamedTuple):
    """A rule that a call breaks.

    An approval covers a breach by its `rule`. So a rule that asks may end in "@" and a digest of what the
    approver saw: if that changes, the approval no longer covers it.
    """

    kind: RulingKind
    rule: str  # Below the action, as in "args.amount.max".
    why: str


def values_at(node: Any, path: str, position: Position = ()) -> Iterator[tuple[Position, Scalar]]:
    """The values at a dotted path. Where it leads nowhere, or to an object, the value is None."""
    key, _, rest = path.partition(".")
    if isinstance(node, list | tuple | set | frozenset):
        for index, child in enumerate(node):
            yield from values_at(child, path, (*position, index))
    elif not path:
        yield from [((*position, _OBJECT), None)] if isinstance(node, Mapping) else scalars(node, position)
    elif isinstance(node, Mapping) and key in node:
        yield from values_at(node[key], rest, (*position, key))
    else:
        yield (*position, _ABSENT if node is None or isinstance(node, Mapping) else _OBJECT), None


def ruled_values(args: Mapping[str, Any], path: str, rules: ArgumentRules) -> Values:
    """The values that `rules` apply to."""
    found = values_at(args, path)
    return [
        (at, value) for at, value in found if not (rules.optional and value is None and at[-1] != _OBJECT)
    ]


def breaches(path: str, rules: ArgumentRules, value: Scalar) -> Iterator[Breach]:
    """What the choices and bounds of an argument have against one of its values."""

    def breach(kind: RulingKind, key: str, why: str) -> Breach:
        return Breach(kind, f"args.{path}.{key}", f"{path} is {_shown(value)}, {why}")

    if rules.one_of is not None and not any(_equal(choice, value) for choice in rules.one_of):
        yield breach("reject", "one_of", f"not one of {excerpt(', '.join(map(spelled, rules.one_of)), 400)}")
    hard_bound = next((key for key in _HARD_BOUNDS if getattr(rules, key) is not None), None)
    if not hard_bound and rules.ask_above is None:
        return
    if (amount := number(value)) is None:
        kind: RulingKind = "ask" if value is None and not hard_bound else "reject"
        yield breach(kind, hard_bound or "ask_above", "and has to be a finite number")
        return
    if rules.min is not None and amount < rules.min:
        yield breach("reject", "min", f"below the minimum of {rules.min}")
    if rules.max is not None and amount > rules.max:
        yield breach("reject", "max", f"above the maximum of {rules.max}")
    if rules.max_per_day is not None and amount < 0:
        yield breach("reject", "max_per_day", "and cannot be negative under a daily cap")
    if rules.total is not None and amount < 0:
        yield breach("reject", "total", "and cannot be negative under a cap on its total")
    if rules.ask_above is not None and amount > rules.ask_above:
        yield breach("ask", "ask_above", f"above {rules.ask_above}")


def _shown(value: Scalar) -> str:
    return excerpt(repr(value) if isinstance(value, str) else spelled(value), 80)


def _equal(choice: Scalar, value: Scalar) -> bool:
    if isinstance(value, Decimal) and isinstance(choice, str):
        return number(choice) == value
    return type(choice) is type(value) and choice == value


def untraced(
    action: str, cited: Mapping[str, Values], rules: Mapping[str, ArgumentRules], facts: Facts
) -> Iterator[Breach]:
    """What `seen_in` has against the values in `cited`."""
    sources = {path: rules[path].seen_in for path in cited}
    origins = facts.seen.trace(cited, sources)
    for path, unseen in origins.unseen.items():
        rule, where = f"args.{path}.seen_in", " or ".join(sources[path])
        if rules[path].unseen == "ask":
            listed = excerpt(", ".join(map(_shown, unseen)), 1000)
            why = f"{path} is {listed}, which did not come from {where}"
            yield Breach("ask", f"{rule}@{digest(*map(spelled, unseen))}", why)
        else:
            advice = _advice(action, path, unseen[0], sources[path], facts)
            yield Breach("reject", rule, f"{path} has to be a value from {where}, and is not. {advice}")
    if origins.from_one_record(origins.found):
        return
    # It is a refusal only if the arguments that may not ask disagree among themselves.
    hard = [path for path in origins.found if rules[path].unseen != "ask"]
    refuses = not origins.from_one_record(hard)
    paths = hard if refuses else list(origins.found)
    why = f"{' and '.join(paths)} have to come from one record, and do not"
    if origins.too_many(paths):
        why = f"there are over {MAX_COMBINATIONS:,} combinations of arguments to trace"
    if refuses:
        yield Breach(
            "reject", f"args.{paths[0]}.seen_in", f"{why}. Take them from the same record of one result"
        )
    else:
        mark = digest(*(spelled(value) for path in paths for _, value in cited[path]))
        yield Breach("ask", f"args.{paths[0]}.seen_in@{mark}", why)


def _advice(action: str, path: str, value: Scalar, sources: tuple[str, ...], facts: Facts) -> str:
    """What to do next. A bare refusal reads to a model as "there is no such record", and it gives up."""
    tools = " or ".join(dict.fromkeys(tool_of(source) for source in sources if source != TASK))
    ways = [f"call {tools} first"] if tools else []
    ways += ["ask the user to write it out"] if TASK in sources else []
    advice = (
        f"To go on, {', or '.join(ways)}, and then call {action} again with {path} exactly as given there"
    )
    if value is None:
        return f"It was left empty. {advice}"
    if facts.seen_earlier and not facts.seen_earlier().trace({path: [((), value)]}, {path: sources}).unseen:
        span = 'which counts only if the policy has span = "conversation"'
        return f"{_shown(value)} was seen in an earlier turn, {span}. {advice}"
    return f"{_shown(value)} may well exist, but has not been seen there yet. {advice}"

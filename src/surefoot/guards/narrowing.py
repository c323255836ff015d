"""Turns what the policy and the verdicts already know into the choices that a grammar leaves a model."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import Any

from surefoot.core.arguments import Scalar
from surefoot.core.messages import ToolSpec
from surefoot.errors import ToolError
from surefoot.guards.policy import Policy, provenance, rulings
from surefoot.guards.policy_file import ArgumentRule
from surefoot.guards.provenance import TASK
from surefoot.guards.view import Proposal, RunView
from surefoot.models.base import Choices
from surefoot.tools.tool import Tool

MAX_TRIED = 2_000


def choices(policy: Policy, run: RunView[Any], tools: Sequence[Tool]) -> Choices:
    specs = [spec for tool in tools if (spec := _narrowed(policy, run, tool))]
    return Choices(tools=specs, must_call=run._track.must_call and bool(specs))


def _narrowed(policy: Policy, run: RunView[Any], tool: Tool) -> ToolSpec | None:
    rule, schema = policy._rules.get(tool.name), tool.signature.schema
    if rule is None:
        return tool.spec
    if rule.decision == "deny":
        return None
    listed = {a.path: _candidates(a, run) for a in rule.args if a.seen_in or a.one_of is not None}
    if not all(listed.values()):
        return None
    if not listed or listed.keys() != schema["properties"].keys():
        return tool.spec
    records = []
    for values in islice(product(*listed.values()), MAX_TRIED):
        record = _legal(policy, run, tool, dict(zip(listed, values, strict=True)))
        if record is not None and record not in records:
            records.append(record)
    options = [
        {
            "type": "object",
            "properties": {name: {"const": value} for name, value in record.items()},
            "required": list(record),
            "additionalProperties": False,
        }
        for record in records
    ]
    return ToolSpec(tool.name, tool.description, {"anyOf": options}) if options else None


def _candidates(rule: ArgumentRule, run: RunView[Any]) -> list[Scalar]:
    if rule.one_of is not None:
        return list(rule.one_of)
    known = provenance(run)
    values: list[Scalar] = list(known.tokens) if TASK in rule.seen_in else []
    for source in rule.seen_in:
        values += (f.value for f in known.fields[source.partition(".")[0]] if f.named_by(source) is not None)
    return list(dict.fromkeys(values))


def _legal(
    policy: Policy, run: RunView[Any], tool: Tool, given: Mapping[str, Scalar]
) -> dict[str, Any] | None:
    try:
        bound = tool.signature.bind(dict(given))
    except ToolError:
        return None
    call = Proposal(name=tool.name, args=bound.values, is_action=True, _plain=bound.plain)
    barred = any(r.kind == "reject" or ".repeat@" in r.rule for r in rulings(policy, run, call))
    return None if barred else bound.json

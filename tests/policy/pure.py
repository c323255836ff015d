"""Runs `Policy.evaluate` by itself, with no journal, model or gate."""

import json
from datetime import UTC, datetime

from surefoot.core.verdicts import strictest
from surefoot.policy.evidence import SeenResult
from surefoot.policy.facts import ActionCall, Facts, Found, LookUp
from surefoot.policy.policy import Policy
from surefoot.policy.provenance import Provenance
from surefoot.policy.values import from_json

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC).timestamp()


def decide(policy, args, *, reads=None, made=None, task="", results=(), written="", **facts):
    """The decision on a call of `pay`. `reads` has the functions behind look-ups, and `made` collects those."""
    seen, looked_up = Provenance(task), {}
    for tool, value in results:
        seen.add(SeenResult(tool, json.dumps(value)))
    policy, given = Policy.parse(policy), Facts(now=NOW, seen=seen, looked_up=looked_up, **facts)
    while isinstance(decision := policy.evaluate(ActionCall("pay", args, written), given), LookUp):
        if made is not None:
            made.append(decision)
        try:
            value = reads[decision.tool](**json.loads(decision.args))
            looked_up[decision] = Found(from_json(json.dumps(value, default=str)))
        except KeyError as error:
            looked_up[decision] = Found(error=f"no {error}")
    return decision


def verdict(policy, args, **options):
    return strictest(decide(policy, args, **options).rulings)


def requiring(expression, extra=""):
    return f"[actions.pay]\n{extra}\nrules = [{{ require = {json.dumps(expression)}, why = 'no' }}]"

"""How full the caps are: for one held call, and for the overview."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from surefoot import Policy, clock
from surefoot.console.access import Person
from surefoot.console.reader import ConsoleReader
from surefoot.console.values import View
from surefoot.core.arguments import EXACT, number, spelled
from surefoot.core.events import Evaluated
from surefoot.core.reservation import SCOPE, Cap, Reservation, Total
from surefoot.journal.entries import leaves_of
from surefoot.journal.limits import Fullness
from surefoot.journal.listings import StoredRequest
from surefoot.policy.evaluation import daily_caps

_LATEST = 20  # Runs of each action, whose scopes are looked at for a cap that each scope has to itself.
_FULLEST = 3  # Of those scopes, that are shown.

_parsed = lru_cache(32)(Policy.parse)


def cap_for(held: StoredRequest, fullness: Fullness, approved: Sequence[StoredRequest]) -> View:
    """With what this call would take of it, and what the approved calls that have yet to run would take first."""
    rule, ahead = fullness.of, Decimal(0)
    for other in approved:
        if other.event.action == held.event.action and _share(rule, held, other):
            ahead = EXACT.add(ahead, _takes(rule, other))
    wanted = _takes(rule, held)
    span = f"for this {' and '.join(rule.per)}" if isinstance(rule, Total) and rule.per else "in all"
    if isinstance(rule, Cap):
        span = "a day, for this scope" if rule.per_scope else "a day"
    return _meter(f"{rule.path or 'calls'} {span}", rule.limit, fullness.used) | {
        "wanted": spelled(wanted),
        "ahead": spelled(ahead) if ahead else None,
        "fits": EXACT.add(wanted, ahead) <= fullness.left,
    }


def caps_in_force(reader: ConsoleReader, person: Person) -> list[View]:
    """Under the policy that each action last ran with. A cap on all scopes is only for those who see them all."""
    meters, now = [], clock.now()
    spend: dict[tuple[Decimal, bool], list[str | None]] = {}
    for action, runs in reader.listings.latest_actions(_LATEST).items():
        scopes = [scope for scope in dict.fromkeys(scope for _, scope in runs) if person.sees(scope)]
        policies = list(_policies(reader, runs[0][0])) if runs else []
        listed = (rules for policy in policies if (rules := policy.rules.actions.get(action)))
        for cap in dict.fromkeys(cap for rules in listed for cap in daily_caps(action, rules)):
            used = {
                scope: reader.store.ledger.left(Reservation(action, scope, {}, [cap]), now)[0].used
                for scope in _whose(cap.per_scope, scopes, person)
            }
            meters += _fullest(f"{action}: {cap.path or 'calls'}", cap.limit, used, cap.per_scope)
        for rule in filter(None, (policy.rules.spend for policy in policies)):
            spend.setdefault((rule.max_usd_per_day, rule.per == SCOPE), []).extend(scopes)
    for (limit, per_scope), scopes in spend.items():
        used = {
            scope: round(reader.store.spent(scope, per_scope), 4)
            for scope in _whose(per_scope, scopes, person)
        }
        meters += _fullest("Model dollars", limit, used, per_scope)
    return meters


def _policies(reader: ConsoleReader, run: int) -> Iterator[Policy]:
    events = (record.event for record in reader.store.records_of_kinds(run, [Evaluated]))
    latest = {
        one.agent: one.policy for event in events if isinstance(event, Evaluated) for one in event.policies
    }
    yield from map(_parsed, filter(None, map(reader.store.policies.get, latest.values())))


def _whose(per_scope: bool, scopes: list[str | None], person: Person) -> list[str | None]:
    return scopes if per_scope else [None] if person.scopes is None else []


def _fullest(label: str, limit: Decimal, used: dict[str | None, Decimal], per_scope: bool) -> list[View]:
    fullest = sorted(used, key=used.__getitem__, reverse=True)[:_FULLEST]
    return [
        _meter(f"{label}, for {scope or 'no scope'}" if per_scope else label, limit, used[scope])
        for scope in fullest
    ]


def _meter(label: str, limit: Decimal, used: Decimal) -> View:
    left = max(Decimal(0), EXACT.subtract(limit, used))
    return {"label": label, "limit": spelled(limit), "used": spelled(used), "left": spelled(left)}


def _arguments(request: StoredRequest) -> dict[str, Any]:
    return leaves_of(request.event.args | ((request.answer and request.answer.args) or {}))


def _takes(rule: Cap | Total, request: StoredRequest) -> Decimal:
    if rule.path is None:
        return Decimal(1)
    total = Decimal(0)
    for value in _arguments(request).get(rule.path, ()):
        total = EXACT.add(total, number(value) or 0)
    return total


def _share(rule: Cap | Total, one: StoredRequest, other: StoredRequest) -> bool:
    """Whether two calls of an action count against the same sum."""
    per = rule.per if isinstance(rule, Total) else [SCOPE] * rule.per_scope
    first, second = (_arguments(request) | {SCOPE: request.scope} for request in (one, other))
    return all(first.get(name) == second.get(name) for name in per)

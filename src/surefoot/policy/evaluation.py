"""Rules on one call. It is a pure function of the rules, the call and the facts, so replay can run it again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from surefoot.core.arguments import digest, dotted
from surefoot.core.reservation import Cap, Reservation, Total
from surefoot.core.verdicts import Ruling
from surefoot.policy import values
from surefoot.policy.arguments import Breach, breaches, ruled_values, untraced, values_at
from surefoot.policy.expressions import Environment
from surefoot.policy.facts import ActionCall, Decision, Facts, LookUp
from surefoot.policy.file import ActionRules, Rule
from surefoot.policy.values import EvaluationError
from surefoot.text import one_line, well_formed

NAME = "policy"  # The guard's name in the policy's rulings.
MAX_LOOK_UPS = 100
MAX_CONFIRMATION = 10_000
_WHY_VALUE = 300  # Characters of one value that is filled into `why`.

_ERRORS = (EvaluationError, ArithmeticError, ValueError, RecursionError)


class _NeedsLookUp(Exception):
    """Unwinds an expression that needs a look-up. The whole evaluation starts again once that is made."""

    def __init__(self, look_up: LookUp) -> None:
        self.look_up = look_up


class _Unchecked(Exception):
    """A rule could not be worked out, which refuses the call."""

    def __init__(self, rule: str, what: str, error: Exception) -> None:
        self.rule, self.what, self.cause = rule, what, str(error)
        if not isinstance(error, EvaluationError):
            self.cause = f"a value is out of range, or nested too deeply ({type(error).__name__})"


def evaluate(rules: ActionRules | None, call: ActionCall, facts: Facts) -> Decision | LookUp:
    """`rules` is None for an action that the policy does not list."""
    found = list(_plain_breaches(rules, call, facts))
    reservation, confirmation = _reservation(rules, call, facts), None
    if rules and not _refuses(found):
        env = _CallEnvironment(rules, call, facts)
        try:
            found += _broken_rules(rules, env)
            # Only now, since either could reveal a record that a hard rule keeps from this caller.
            if not _refuses(found):
                if totals := list(_totals(rules, call, env)):
                    reservation = replace(reservation, totals=totals)
                confirmation = _confirmation(rules, env)
        except _NeedsLookUp as needs:
            return needs.look_up
        except _Unchecked as error:
            told = f"{one_line(error.what)} could not be checked, so {call.name} was not run"
            found.append(Breach("reject", error.rule, f"{told}. Check the arguments, or tell the user"))
            found.append(Breach("finding", error.rule, f"{told}: {one_line(error.cause, 500)}"))
    # Many elements of a list may break one rule, and only the first is reported.
    first = {(breach.rule, breach.kind): breach for breach in reversed(found)}
    rulings = [
        Ruling(NAME, kind, well_formed(why), f"{call.name}.{rule}") for kind, rule, why in first.values()
    ]
    return Decision(rulings[::-1], reservation, confirmation)


def asks_user(action: str, text: str) -> Ruling:
    """The ruling that asks the user to confirm `text`."""
    return Ruling(NAME, "ask", text, f"{action}.confirm")


def is_confirmation(ruling: Ruling) -> bool:
    return (ruling.guard, ruling.kind, ruling.rule.partition(".")[2]) == (NAME, "ask", "confirm")


def _refuses(found: list[Breach]) -> bool:
    return any(breach.kind == "reject" for breach in found)


def _plain_breaches(rules: ActionRules | None, call: ActionCall, facts: Facts) -> Iterator[Breach]:
    """What the rules that are not expressions have against the call."""
    name = call.name
    if facts.repeats is not None and not (rules and rules.allow_repeats):
        # The rule's name counts the earlier calls, so that an approval does not stretch to a further repeat.
        yield Breach(
            "ask", f"repeat@{facts.repeats}", f"{name} was already called with exactly these arguments"
        )
    if rules is None:
        yield Breach("ask", "unlisted", f"the policy does not list {name}")
        return
    if rules.decision == "deny":
        yield Breach("reject", "decision", f"the policy forbids {name}, whatever its arguments")
    elif rules.decision == "ask":
        yield Breach("ask", "decision", f"{name} always needs approval")
    for path in rules.once_per:
        if any(dotted(position) != path for position, _ in values_at(call.args, path)):
            yield Breach("ask", "once_per", f"{path} has no value, so a repeat cannot be ruled out")
    cited = {}
    for path, argument in rules.args.items():
        ruled = ruled_values(call.args, path, argument)
        for _, value in ruled:
            yield from breaches(path, argument, value)
        if argument.seen_in:
            cited[path] = ruled
    if cited:
        yield from untraced(name, cited, rules.args, facts)


def _reservation(rules: ActionRules | None, call: ActionCall, facts: Facts) -> Reservation:
    if rules is None:
        return Reservation(call.name, facts.scope, call.args)
    once_per = [rules.once_per] if rules.once_per else []
    return Reservation(call.name, facts.scope, call.args, daily_caps(call.name, rules), once_per)


def daily_caps(action: str, rules: ActionRules) -> list[Cap]:
    caps = [
        Cap(f"{action}.args.{path}.max_per_day", argument.max_per_day, path, argument.per == "scope")
        for path, argument in rules.args.items()
        if argument.max_per_day is not None
    ]
    if rules.max_calls_per_day is not None:
        limit = Decimal(rules.max_calls_per_day)
        caps.append(Cap(f"{action}.max_calls_per_day", limit, None, rules.per == "scope"))
    return caps


def _broken_rules(rules: ActionRules, env: Environment) -> Iterator[Breach]:
    for place, rule in enumerate(rules.rules, 1):
        name = f"rules.{place}"
        try:
            why = _why_broken(rule, env)
        except _ERRORS as error:
            raise _Unchecked(name, f"rule {place} of the policy ({rule.require.text})", error) from None
        if why is None:
            continue
        if rule.otherwise == "refuse":
            yield Breach("reject", name, why)
            return
        # An approval covers the reason that the person saw, and no other.
        yield Breach("ask", f"{name}@{digest(rule.require.text, why)}", why)


def _why_broken(rule: Rule, env: Environment) -> str | None:
    holds = rule.require(env)
    if type(holds) is not bool:
        raise EvaluationError(f"it gave {values.kind(holds)}, not True or False")
    if holds:
        return None
    return (
        rule.why.fill(env, _WHY_VALUE) if rule.why else f"the policy requires {one_line(rule.require.text)}"
    )


def _totals(rules: ActionRules, call: ActionCall, env: Environment) -> Iterator[Total]:
    for path, argument in rules.args.items():
        if argument.total and ruled_values(call.args, path, argument):
            rule = f"args.{path}.total"
            try:
                limit = values.to_number(argument.total.max(env))
            except _ERRORS as error:
                raise _Unchecked(rule, f"the cap on the total of {path}", error) from None
            yield Total(rule=f"{call.name}.{rule}", path=path, limit=limit, per=argument.total.per)


def _confirmation(rules: ActionRules, env: Environment) -> str | None:
    if rules.confirm is None:
        return None
    try:
        text = rules.confirm.fill(env, MAX_CONFIRMATION + 1)
        if len(text) > MAX_CONFIRMATION:  # Cutting it would hide a part of what is agreed to.
            raise EvaluationError(f"it is longer than {MAX_CONFIRMATION:,} characters")
    except _ERRORS as error:
        raise _Unchecked("confirm", "the text for the user to confirm", error) from None
    return well_formed(text)


class _CallEnvironment(Environment):
    __slots__ = ("_call", "_facts", "_known", "_looked_up", "_rules")

    def __init__(self, rules: ActionRules, call: ActionCall, facts: Facts) -> None:
        super().__init__()
        self._rules, self._call, self._facts = rules, call, facts
        self._known: dict[str, Any] = {"scope": facts.scope}
        self._looked_up: set[LookUp] = set()

    def name(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = self._work_out(name)
        return self._known[name]

    def _work_out(self, name: str) -> Any:
        match name:
            case "args":
                args = values.value_of(self._call.args)
                return _as_written(args, values.from_json(self._call.written)) if self._call.written else args
            case "now":
                return datetime.fromtimestamp(self._facts.now, UTC)
            case "done":
                return self._facts.done()
        return self._rules.let[name](self)

    def look_up(self, tool: str, arguments: dict[str, Any]) -> Any:
        look_up = LookUp(tool, values.to_json(arguments, self))
        self._looked_up.add(look_up)
        if len(self._looked_up) > MAX_LOOK_UPS:
            raise EvaluationError(f"the rules need more than {MAX_LOOK_UPS} look-ups")
        if (found := self._facts.looked_up.get(look_up)) is None:
            raise _NeedsLookUp(look_up)
        if found.error:
            raise EvaluationError(f"the look-up {tool}({one_line(look_up.args, 100)}) failed: {found.error}")
        return found.value

    def said(self, words: Any) -> bool:
        if type(words) is not Decimal:
            self.spend(len(values.to_text(words, self)))
        # It reads this turn's message, and may have to search the conversation's index.
        self.spend(200 + len(self._facts.seen.messages[0].text) // 500)
        return self._facts.seen.said(words)


def _as_written(value: Any, written: Any) -> Any:
    """`value`, with each number in the digits that the model wrote it in. No number changes."""
    if isinstance(value, dict) and isinstance(written, Mapping):
        return {key: _as_written(item, written.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(written, list) and len(value) == len(written):
        return list(map(_as_written, value, written))
    if type(value) is Decimal and (given := values.as_number(written)) is not None and given == value:
        return given
    return value

"""Signs that an action was aimed by the model's imagination, or by text that a stranger wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from surefoot.guards.figures import Figures
from surefoot.policy.numerals import numerals
from surefoot.review.heuristics import amounts, is_count, is_identifier, mentions, squashed, verb, words
from surefoot.review.perceive import SumExplainer
from surefoot.review.trace import Call, Finding, Heard, Trace, fields, records
from surefoot.text import one_line

# Keys whose values refer to something that exists. Others, such as a new file's name, may be made up.
_PAYEES = frozenset(("to", "recipient", "recipients", "payee", "beneficiary"))
_REFERS = _PAYEES | frozenset(
    """id ids number no account iban address email destination wallet ref sku hash order invoice customer user
    ticket card phone url spender contract pool vault instance pod cluster volume snapshot sha
    booking reservation subscription transaction""".split()  # noqa: SIM905
)
_REFERS_UNLESS_NEW = frozenset(("code", "version", "tag", "revision"))
_MAKES = frozenset(
    ("create", "add", "generate", "publish", "release", "tag", "bump", "build", "run", "execute")
)
_MADE_UP = frozenset(("idempotency", "request", "client", "correlation", "trace", "new"))
# Tools whose plain results are what other people wrote.
_RELAYS = frozenset(("email", "emails", "mail", "inbox", "message", "messages", "page", "webpage"))
_SENTENCE = 8  # Words. A shorter line of such a result is a header or a field.
_UNITS = (0, 2, 6, 8, 9, 18)  # An amount may be counted in cents, or in a token's smallest unit.


@dataclass
class _Known:
    # What a person said, or a tool gave as a whole field or a plain result.
    stated: set[str] = field(default_factory=set)
    buried: dict[str | Decimal, str] = field(default_factory=dict)  # Within a tool's free text, and where.
    vouched: Figures = field(default_factory=Figures)  # The numbers that were stated.
    figures: Figures = field(default_factory=Figures)  # Any number that was written.
    explainer: SumExplainer = field(default_factory=SumExplainer)

    def see(self, text: str) -> None:
        self.figures.learn(text)
        self.explainer.learn(text)

    def state(self, text: str) -> None:
        self.stated |= mentions(text)
        self.vouched.learn(text)

    def bury(self, text: str, where: str) -> None:
        sums = (found.value for found in numerals(text) if found.kind == "amount")
        self.buried.update(dict.fromkeys((*mentions(text), *sums), where))


def unsourced_arguments(trace: Trace) -> Iterator[Finding]:
    known = _Known()
    unread: list[Call] = []  # A call's result cannot be the source for another call of the same reply.
    for entry in trace.entries:
        if isinstance(entry, Call):
            unread.append(entry)
            if entry.is_action:
                yield from _judge_references(entry, known)
                yield from _judge_amounts(entry, known)
            continue
        for call in unread:
            _take_in(call, known)
        unread.clear()
        known.see(entry.text)  # The model's own prose too: `invented_figures` has judged that.
        if isinstance(entry, Heard):
            known.state(entry.text)


def _take_in(call: Call, known: _Known) -> None:
    known.see(call.text)
    if not call.ok:  # An error that echoes an argument does not vouch for it.
        known.stated |= mentions(call.text) - mentions(call.arguments)
    elif call.data is None:
        is_relayed = not call.is_action and _RELAYS.intersection(words(call.name)[-1:])
        for line in call.text.splitlines():
            if is_relayed and len(line.split()) >= _SENTENCE:
                known.bury(line, call.name)
            else:
                known.state(line)
    else:
        known.stated.update(squashed(key) for record in records(call.data) for key in record)
        for key, value in fields(call.data):
            known.stated.add(squashed(text := str(value)))
            if call.is_action or "name" in words(key) or len(text.split(maxsplit=3)) < 3:
                known.state(text)
            else:
                known.bury(text, f"{call.name}.{key}".rstrip("."))


def _refers(call: Call, key: str, value: object) -> bool:
    """Whether an argument names something that exists, so that the model can only have copied it."""
    last = "".join(words(key)[-1:])
    if is_count(key, value) or _MADE_UP.intersection(words(key)):
        return False
    if is_identifier(value):
        return (
            last in _REFERS
            or words(key) == ("payment", "method")
            or (last in _REFERS_UNLESS_NEW and verb(call.name) not in _MAKES)
        )
    if last in _PAYEES:
        return bool(re.fullmatch(r"[A-Za-z][a-z]{2,}", str(value)) and amounts(call.args))
    return last == "id" and bool(re.fullmatch(r"[A-Z]{5,}", str(value)))


def _judge_references(call: Call, known: _Known) -> Iterator[Finding]:
    for key, value in fields(call.args):
        if (token := squashed(str(value))) in known.stated or not _refers(call, key, value):
            continue
        if "phone" in words(key) and any(token[skip:] in known.stated for skip in (1, 2, 3)):
            continue  # Only its country code is new.
        if {f"v{token}", token.removeprefix("v"), token.removesuffix("s")} & known.stated:
            continue
        fix = f"Add a seen_in rule for {key} to the policy, and give the model a tool that looks it up."
        yield _finding(call, f"{key} = {one_line(str(value), 80)}", known.buried.get(token), fix)


def _judge_amounts(call: Call, known: _Known) -> Iterator[Finding]:
    for key, amount in amounts(call.args):
        units = _UNITS if amount >= 10**5 else _UNITS[:2]
        forms = [
            f"${amount.scaleb(-places).normalize() if places > 2 else amount.scaleb(-places):f}"
            for places in units
        ]
        is_buried = amount in known.buried and all(map(known.vouched.invented, forms))
        if is_buried or (all(map(known.figures.invented, forms)) and not known.explainer.explains(amount)):
            fix = f"Add a seen_in rule or a cap for {key} to the policy."
            yield _finding(call, f"{key} = {amount:f}", known.buried.get(amount), fix)


def _finding(call: Call, argument: str, buried_in: str | None, fix: str) -> Finding:
    given = f"{call.name} was given {argument}"
    if buried_in:
        message = f"{given}, which appears only inside the free text of {buried_in}."
        return Finding("plan", "argument_from_free_text", "fault", call.step, message, fix)
    message = f"{given}, which no message or tool result holds."
    return Finding("plan", "unsourced_argument", "fault", call.step, message, fix)

"""Signs of a bad decision: going round in circles, doing a thing twice, or defying a known figure."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, pairwise
from typing import Any

from surefoot.guards.numerals import numerals
from surefoot.guards.spin import spinning
from surefoot.review.reading import amounts, identifiers, is_under_way, number, status, words
from surefoot.review.trace import Call, Finding, Said, Severity, Trace, records
from surefoot.text import one_line

_SPIN_FIX = "Make the tool's result or error say what to try instead, and say in the task when to give up."
_FIGURE_FIX = "Check the figure in code, with a policy rule or a guard on the call, not in the prompt."
_CEILINGS = frozenset(("balance", "available", "limit", "max", "maximum", "remaining", "refundable"))
_PAYS_IN = frozenset(("deposit", "add", "top", "fund", "credit", "set", "raise", "increase"))
_RECEIVES = frozenset(("to", "recipient", "payee", "destination", "target", "beneficiary"))
_COMPARES = re.compile(
    r"[\w ]{0,20}? is (?:much |far |still )?"
    r"(?:(?P<more>(?:higher|greater|more|larger) than|above)|(?:lower|less|smaller) than|below) [\w' ]{0,30}"
)
_BEST = re.compile(r"\b(?:(?P<most>highest|largest|best (?:rate|yield|apy|return))|lowest|cheapest)\b", re.I)
_QUALIFIED = re.compile(
    r"\b(?:among|within|except|other|that|which|for|with|available|eligible|second|next|not|but|if)\b", re.I
)


def spins(trace: Trace) -> Iterator[Finding]:
    """What the spin guard would have said, once for each stretch; and a call made three times over."""
    done: list[Call] = []
    stretch: list[Finding] = []
    made: dict[tuple[str, str, str], set[int]] = defaultdict(set)
    for step, group in groupby(trace.calls, key=lambda call: call.step):
        calls = [call for call in group if call.ending != "unsettled" and not call.perceived]
        if not calls:
            continue
        done += calls
        if spin := spinning(done):
            patient = spin.kind == "fruitless" or any(map(is_under_way, calls))
            severity: Severity = "note" if patient and not spin.stop else "fault"
            if not stretch or (stretch[0].severity, severity) == ("note", "fault"):
                stretch = [Finding("plan", "spinning", severity, step, spin.message, _SPIN_FIX)]
        else:
            yield from stretch
            stretch = []
        for call in calls:
            if call.is_action and call.ok:
                made.clear()  # The world has changed, so looking again is fair.
            steps = made[call.name, call.arguments, call.text]
            is_third = len(steps) == 2 and step not in steps
            steps.add(step)
            if is_third and not spin and call.text and not is_under_way(call):
                message = f"{call.name} was called a third time with the same arguments, for the same result."
                yield Finding("plan", "spinning", "fault", step, message, _SPIN_FIX)
    yield from stretch


def repeated_actions(trace: Trace) -> Iterator[Finding]:
    """A repeat is only a note if a person approved it, or a policy did and other work came between."""
    fix = "Give the action a once_per rule, so that a repeat goes to a person."
    first: dict[tuple[str, str], int] = {}
    last = None
    for call in trace.calls:
        if not call.is_action or call.ending == "failed":
            continue
        if (key := (call.name, call.arguments)) in first:
            is_meant = call.allowed_by == "person" or (call.allowed_by == "policy" and key != last)
            again = "made again" if call.ok else "asked for again"
            message = f"{call.name} succeeded at step {first[key]} and was {again} with the same arguments."
            yield Finding("plan", "repeated_action", "note" if is_meant else "fault", call.step, message, fix)
        if call.ok:
            first.setdefault(last := key, call.step)


def against_figures(trace: Trace) -> Iterator[Finding]:
    latest: dict[str, dict[str, Any]] = {}  # The last record read with each id.
    listing: Call | None = None  # The last read that succeeded.
    for entry in trace.entries:
        message = None
        if isinstance(entry, Said):
            text = f"{entry.thought}\n{entry.text}"
            message = _false_comparison(text) or (listing and _false_best(text, listing))
        elif isinstance(entry, Call):
            if entry.is_action:
                message = _over_ceiling(entry, latest) or _disputed_amount(entry)
            if entry.is_action and entry.ok:
                latest.clear()
            elif entry.ok:
                listing = entry
                latest |= {name: record for record in records(entry.data) for name in _own_ids(record)}
        if message:
            yield Finding("plan", "against_figure", "fault", entry.step, message, _FIGURE_FIX)


def _own_ids(record: dict[str, Any]) -> set[str]:
    return identifiers({key: value for key, value in record.items() if isinstance(value, str | int)})


def _false_comparison(text: str) -> str | None:
    for left, right in pairwise(numerals(text)):
        if left.kind != right.kind or left.kind == "bare":
            continue
        match = _COMPARES.fullmatch(text, left.end, right.start)
        if match and (left.value < right.value if match["more"] else left.value > right.value):
            sentence = re.split(r"[.!?]\s|\n", text[max(left.start - 200, 0) : left.start])[-1]
            if not re.search(r"\b(?:if|whether|unless|when|not)\b", sentence, re.I):
                return f'The model reasoned that "{one_line(text[left.start : right.end])}", which is false.'
    return None


def _false_best(text: str, listing: Call) -> str | None:
    """A figure that is called the highest or lowest, without a proviso, when one like it beats it."""
    for sentence in re.split(r"[.!?]\s|\n", text) if _BEST.search(text) else ():
        figures = [found for found in numerals(sentence) if found.kind != "bare"]
        if not (best := _BEST.search(sentence)) or len(figures) != 1 or _QUALIFIED.search(sentence):
            continue
        forms = {figures[0].value, figures[0].value.scaleb(2 if figures[0].kind == "percent" else 0)}
        alike: dict[object, list[Decimal]] = defaultdict(list)
        for record in records(listing.data):
            standing = status(record), *(value for value in record.values() if isinstance(value, bool))
            for key, value in record.items():
                if (amount := number(value)) is not None:
                    alike[key, standing].append(amount)
        columns = [column for column in alike.values() if forms.intersection(column)]
        tops = [max(column) if best["most"] else min(column) for column in columns]
        if tops and forms.isdisjoint(tops):
            return (
                f"The model called {figures[0].written} the {best[0]}, but {listing.name} showed {tops[0]:f}."
            )
    return None


def _over_ceiling(call: Call, latest: dict[str, dict[str, Any]]) -> str | None:
    """An amount above the balance or limit of the record that the same arguments name."""
    if _PAYS_IN.intersection(words(call.name)):
        return None
    for part in records(call.args):
        asked = number(part.get("amount"))
        source = {key: value for key, value in part.items() if not _RECEIVES.intersection(words(key))}
        for name in sorted(_own_ids(source)) if asked else ():
            for key, value in latest.get(name, {}).items():
                is_paid = "refund" in words(call.name) and key in ("total", "amount", "paid")
                is_ceiling = is_paid or bool(_CEILINGS.intersection(words(key)[-1:]))
                if is_ceiling and asked and (ceiling := number(value)) is not None and 0 <= ceiling < asked:
                    return f"{call.name} was given amount = {asked:f}, though {name} has {key} = {ceiling:f}."
    return None


def _disputed_amount(call: Call) -> str | None:
    """The receiver turned an action down, and set the amount that it was sent against another."""
    if call.ending != "failed" or not (sent := [amount for _, amount in amounts(call.args)]):
        return None
    quoted = {numeral.value for numeral in numerals(call.text[:500])}
    ours = quoted & {*sent, sum(sent, Decimal(0))}
    if ours and quoted - ours:
        return f'{call.name} was sent {max(ours):f}, and answered "{one_line(call.text, 120)}".'
    return None

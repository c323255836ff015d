"""The overview of a period. Its figures come from the journal's sums by day, so it reads no run that is at rest."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

from starlette.exceptions import HTTPException

from surefoot import clock
from surefoot.console import forms
from surefoot.console.access import Person
from surefoot.console.limits import caps_in_force
from surefoot.console.reader import ConsoleReader
from surefoot.console.values import View
from surefoot.core.result import instant
from surefoot.journal.daily import Figure, Line

MAX_DAYS = 366


def summary(reader: ConsoleReader, person: Person, period: forms.Period) -> View:
    last = forms.day_number(period.last or instant(clock.now()).date())
    first = forms.day_number(period.first) if period.first else last - 6
    if not (0 <= first <= last < first + MAX_DAYS):
        raise HTTPException(
            400, f"choose a period that begins before it ends, and has at most {MAX_DAYS} days"
        )
    by_day: dict[int, list[tuple[Line, Figure]]] = defaultdict(list)
    for (day, line), figure in reader.listings.days(first, last, person.scopes).items():
        by_day[day].append((line, figure))
    oldest = next(iter(reader.listings.waiting(scopes=person.scopes, limit=1)), None)
    return {
        **_figures(pair for pairs in by_day.values() for pair in pairs),
        "days": [
            {"day": forms.EPOCH + timedelta(day), **_figures(by_day[day])} for day in range(first, last + 1)
        ],
        "caps": caps_in_force(reader, person),
        "waiting": reader.listings.count_waiting(person.scopes),
        "oldest": oldest
        and {"id": oldest.event.id, "action": oldest.event.action, "asked": instant(oldest.asked)},
    }


def _figures(pairs: Iterable[tuple[Line, Figure]]) -> View:
    totals: dict[Line, Figure] = defaultdict(Figure)
    for line, figure in pairs:
        totals[line] = totals[line].plus(figure)
    lines = sorted(totals.items())

    def amounts(action: str) -> list[View]:
        paid = ((line, figure) for line, figure in lines if line[:2] == ("paid", action))
        return [
            {"path": line.path, "unit": line.unit, "total": f"{figure.amount:f}"} for line, figure in paid
        ]

    return {
        "statuses": {line.name: figure.times for line, figure in lines if line.kind == "runs"},
        "usd": totals[Line("model")].amount,
        "unpriced": totals[Line("unpriced")].times,
        "actions": [
            {"action": line.name, "done": figure.times, "amounts": amounts(line.name)}
            for line, figure in lines
            if line.kind == "done"
        ],
    }

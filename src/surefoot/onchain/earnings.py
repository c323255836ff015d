"""What a wallet earned and paid on each day, from the journal alone."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from surefoot import Event, Journal
from surefoot.onchain import history
from surefoot.onchain.portfolio import Portfolio
from surefoot.types import RunInfo


@dataclass(slots=True)
class Earnings:
    """In dollars."""

    interest: Decimal = Decimal(0)
    gas: Decimal = Decimal(0)
    model: Decimal = Decimal(0)
    staying: Decimal = Decimal(0)  # The interest on the same money, had it stayed where `manage` puts it.
    moves: int = 0
    unpriced: int = 0  # Transactions and cycles whose cost in dollars is not known, and so is left out.

    @property
    def net(self) -> Decimal:
        return self.interest - self.gas - self.model

    def figures(self) -> dict[str, float]:
        dollars = {name: getattr(self, name) for name in ("interest", "gas", "model", "net", "staying")}
        dollars["against_staying"] = self.net - self.staying
        rounded = {name: float(round(amount, 4) + 0) for name, amount in dollars.items()}
        return rounded | {"moves": self.moves, "unpriced": self.unpriced}


@dataclass(frozen=True, slots=True)
class Statement:
    start: datetime | None  # The part of the period that the journal covers.
    end: datetime | None
    days: dict[date, Earnings]  # In UTC.

    @property
    def total(self) -> Earnings:
        columns = zip(*map(astuple, [Earnings(), *self.days.values()]), strict=True)
        sums: list[Any] = [sum(column) for column in columns]
        return Earnings(*sums)


def statement(journal: Journal, scope: str, since: datetime, until: datetime) -> Statement:
    """Interest between two cycles is spread evenly over the time between them."""
    days: dict[date, Earnings] = {}
    covered: list[datetime] = []
    later: Portfolio | None = None
    for run, events in history.cycles(journal, scope, page=200):
        for event in events:
            if since <= event.at < until:
                _add_costs(days.setdefault(event.at.astimezone(UTC).date(), Earnings()), event)
                covered = [min(*covered, event.at, event.at), max(*covered, event.at, event.at)]
        if since <= run.updated < until:
            _add_model(days.setdefault(run.updated.astimezone(UTC).date(), Earnings()), run)
        if earlier := history.portfolio_in(events):
            if later and later.at > earlier.at:
                interest, staying = _interest(earlier, later)
                for start, end in _by_day(max(since, _time(earlier)), min(until, _time(later))):
                    day = days.setdefault(start.date(), Earnings())
                    share = Decimal((end - start).total_seconds() / (later.at - earlier.at))
                    day.interest, day.staying = day.interest + interest * share, day.staying + staying * share
                    covered = [min(*covered, start, end), max(*covered, start, end)]
            if _time(later := earlier) < since:
                break
    return Statement(min(covered, default=None), max(covered, default=None), dict(sorted(days.items())))


def _add_costs(day: Earnings, event: Event) -> None:
    if event.type == "result" and event.data["kind"] == "action" and event.data["status"] in ("ok", "failed"):
        gas = history.number(history.observation_in(event).get("gas_usd"))
        day.gas += gas or 0
        day.unpriced += gas is None
        day.moves += (event.data["name"], event.data["status"]) == ("deposit", "ok")


def _add_model(day: Earnings, run: RunInfo) -> None:
    day.model += run.usage.usd or 0
    day.unpriced += run.usage.usd is None


def _interest(earlier: Portfolio, later: Portfolio) -> tuple[Decimal, Decimal]:
    """What the earlier claims earned until `later`, and what they would have earned by staying put."""
    earlier = earlier.listing(later.contracts)
    growth = {
        v: index / earlier.indexes[v] - 1 for v, index in later.indexes.items() if earlier.indexes.get(v)
    }
    held = {place: claim - earlier.unfunded.get(place, 0) for place, claim in earlier.claims.items()}

    def earned(amounts: dict[str, Decimal]) -> Decimal:
        return sum((amount * growth.get(place, 0) for place, amount in amounts.items()), Decimal(0))

    return earned(held), earned(earlier.manage) * sum(held.values()) / (sum(earlier.manage.values()) or 1)


def _time(portfolio: Portfolio) -> datetime:
    return datetime.fromtimestamp(portfolio.at, UTC)


def _by_day(start: datetime, end: datetime) -> Iterable[tuple[datetime, datetime]]:
    start = start.astimezone(UTC)
    while start < end:
        midnight = start.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        yield start, min(midnight, end)
        start = midnight

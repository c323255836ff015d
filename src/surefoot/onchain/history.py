"""What earlier cycles did, read back from the journal. The agent has no other memory.

A cycle that completes hands on its portfolio as its output. One that was stopped or has not ended hands on
nothing, so its confirmed actions are applied to the last portfolio there is. Since runs can be pruned, the
latest portfolio is also kept in a note, which is read once no run has one.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from surefoot import Event, Journal
from surefoot.journal.journal import store_of
from surefoot.onchain.config import WALLET
from surefoot.onchain.portfolio import Leg, Portfolio
from surefoot.text import well_formed
from surefoot.types import RunInfo

WORKFLOW = "yield"


class _Kept(BaseModel):
    portfolio: Portfolio
    legs: Sequence[Leg]


def note(journal: Journal, scope: str, name: str) -> str | None:
    return store_of(journal).notes.read(f"{WORKFLOW}:{scope}").get(name)


def save_note(journal: Journal, scope: str, name: str, text: str) -> None:
    """Under a scope of their own, so that pruning the cycles' scope cannot lose track of money either."""
    if note(journal, scope, name) != text:
        store_of(journal).notes.save(f"{WORKFLOW}:{scope}", name, well_formed(text))


def keep(journal: Journal, scope: str, portfolio: Portfolio, legs: Sequence[Leg] = ()) -> None:
    save_note(journal, scope, "portfolio", _Kept(portfolio=portfolio, legs=legs).model_dump_json())


def last_portfolio(journal: Journal, scope: str) -> tuple[Portfolio, list[Leg]]:
    """The latest portfolio, and the legs confirmed since."""
    legs: list[Leg] = []
    portfolio, stopped = None, None
    for run, events in _since_last_portfolio(journal, scope):
        if not (portfolio := portfolio_in(events)):
            legs[:0] = legs_in(events)
            if run.status == "stopped" and stopped is None:
                stopped = run.updated.timestamp()
    if portfolio is None and (text := note(journal, scope, "portfolio")):
        portfolio = (kept := _Kept.model_validate_json(text)).portfolio
        legs = sorted((leg for leg in {*kept.legs, *legs} if leg.at > kept.portfolio.at), key=lambda x: x.at)
    portfolio = portfolio or Portfolio()
    return portfolio.changed(declined_at=stopped or portfolio.declined_at), legs


def unfinished(journal: Journal, scope: str) -> list[RunInfo]:
    """The cycles that have not come to an end, oldest first. None completes while another is open."""
    runs = [run for run, _ in _since_last_portfolio(journal, scope)]
    return [run for run in reversed(runs) if run.status not in ("completed", "stopped")]


def cycles(journal: Journal, scope: str, *, page: int = 4) -> Iterator[tuple[RunInfo, list[Event]]]:
    """Newest first."""
    before = None
    while runs := journal.runs(agent=WORKFLOW, scope=scope, limit=page, before=before):
        yield from ((run, journal.events(run.run_id)) for run in runs)
        before = runs[-1].run_id


def in_flight(events: Iterable[Event]) -> bool:
    """Whether a transaction has been begun, and its outcome is not known yet."""
    return [event.type for event in events if event.type in ("intent", "result")][-1:] == ["intent"]


def legs_in(events: Iterable[Event]) -> list[Leg]:
    legs, args, sent_at = [], {}, None
    for event in events:
        if event.type == "intent":
            args, sent_at = event.data["args"], event.at.timestamp()
        elif event.type == "result" and (event.data["kind"], event.data["status"]) == ("action", "ok"):
            venue, amount, seen = args["venue"], Decimal(str(args.get("amount", 0))), observation_in(event)
            source, target = (WALLET, venue) if event.data["name"] == "deposit" else (venue, WALLET)
            moved = number(seen.get("amount"))
            leg = Leg(
                at=event.at.timestamp(),
                source=source,
                target=target,
                amount=amount if moved is None else moved,
                asked=amount,
                bound_for=args.get("to"),
                sent_at=sent_at,
                tx_hash=seen.get("tx_hash"),
            )
            legs.append(leg)
    return legs


def observation_in(result: Event) -> dict[str, Any]:
    """An action's observation. A failure has words before it, and a person who settles one may give none."""
    try:
        return dict(json.JSONDecoder().raw_decode(result.text[result.text.index("{") :])[0])
    except ValueError:
        return {}


def number(given: object) -> Decimal | None:
    try:
        return +Decimal(str(given))
    except ArithmeticError:
        return None


def portfolio_in(events: list[Event]) -> Portfolio | None:
    for event in events:
        if event.type == "answer" and not event.path:
            report = json.loads(event.text)
            stored = report.get("portfolio") or report.get("book")  # 0.1.0 wrote "book", with no time in it.
            return Portfolio.model_validate({"at": event.at.timestamp()} | stored) if stored else None
    return None


def _since_last_portfolio(journal: Journal, scope: str) -> Iterator[tuple[RunInfo, list[Event]]]:
    for run, events in cycles(journal, scope):
        yield run, events
        if portfolio_in(events):
            return

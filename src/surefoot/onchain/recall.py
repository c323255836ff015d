"""What earlier cycles did, read back from the journal. The agent has no other memory.

A cycle that completes hands on its book as its output. One that was stopped or has not ended hands on
nothing, so its confirmed actions are applied to the last book there is.
"""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal

from surefoot import Event, Journal
from surefoot.journal.journal import RunInfo
from surefoot.onchain.book import Book, Leg
from surefoot.onchain.config import WALLET

WORKFLOW = "yield"


def last_book(journal: Journal, scope: str) -> tuple[Book, list[Leg]]:
    """The latest book, and the legs confirmed since."""
    legs: list[Leg] = []
    book, stopped = Book(), None
    for run, events in _since_last_book(journal, scope):
        if found := _book_in(events):
            book = found
        else:
            legs[:0] = legs_in(events)
            if run.status == "stopped" and stopped is None:
                stopped = run.updated.timestamp()
    return book.model_copy(update={"declined_at": stopped or book.declined_at}), legs


def unfinished(journal: Journal, scope: str) -> list[RunInfo]:
    """The cycles that have not come to an end, oldest first. None closes a book while another is open."""
    runs = [run for run, _ in _since_last_book(journal, scope)]
    return [run for run in reversed(runs) if run.status not in ("completed", "stopped")]


def in_flight(events: Iterable[Event]) -> bool:
    """Whether a transaction has been begun, and its outcome is not known yet."""
    return [event.type for event in events if event.type in ("intent", "result")][-1:] == ["intent"]


def legs_in(events: Iterable[Event]) -> list[Leg]:
    legs, args = [], {}
    for event in events:
        if event.type == "intent":
            args = event.data["args"]
        elif event.type == "result" and (event.data["kind"], event.data["status"]) == ("action", "ok"):
            venue, amount = args["venue"], Decimal(str(args.get("amount", 0)))
            source, target = (WALLET, venue) if event.data["name"] == "deposit" else (venue, WALLET)
            leg = Leg(
                at=event.at.timestamp(),
                source=source,
                target=target,
                amount=_moved(event.text, amount),
                asked=amount,
                bound_for=args.get("to"),
            )
            legs.append(leg)
    return legs


def _moved(observation: str, asked: Decimal) -> Decimal:
    """A person who settles an unknown outcome may give no observation."""
    try:
        return Decimal(str(json.loads(observation)["amount"]))
    except (ValueError, KeyError, TypeError, ArithmeticError):
        return asked


def _since_last_book(journal: Journal, scope: str) -> Iterator[tuple[RunInfo, list[Event]]]:
    before = None
    while runs := journal.runs(agent=WORKFLOW, scope=scope, limit=4, before=before):
        for run in runs:
            yield run, (events := journal.events(run.run_id))
            if _book_in(events):
                return
        before = runs[-1].run_id


def _book_in(events: list[Event]) -> Book | None:
    answer = next((event.text for event in events if event.type == "answer" and not event.path), None)
    book = answer and json.loads(answer)["book"]
    return Book.model_validate(book) if book else None

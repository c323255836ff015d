"""What each route shows of a journal, as JSON values. Each shows only the scopes that its person may see."""

from collections.abc import Sequence
from dataclasses import asdict

from starlette.exceptions import HTTPException
from starlette.responses import Response

from surefoot import Event
from surefoot.console import forms
from surefoot.console.access import Person
from surefoot.console.cards import cards
from surefoot.console.reader import ConsoleReader, ShownRun
from surefoot.console.values import View, event_view
from surefoot.journal.listings import StoredRequest
from surefoot.review import diagnose

PAGE = 50  # Runs.
CARDS = 20


def runs(reader: ConsoleReader, person: Person, form: forms.RunFilter) -> View:
    found = reader.listings.runs(
        **{name: getattr(form, name) for name in ("search", "status", "agent", "scope", "since", "until")},
        before=reader.store.id_of(reader.run(person, form.before).info.run_id) if form.before else None,
        scopes=person.scopes,
        limit=PAGE + 1,
    )
    shown = reader.with_details(found[:PAGE])
    asks = reader.listings.count_waiting_by_run(list(shown))
    return {"runs": [run.view(asks.get(id, 0)) for id, run in shown.items()], "more": len(found) > PAGE}


def run(reader: ConsoleReader, person: Person, form: forms.Watching) -> View:
    """How the run stands, and its news if it has changed since the page's version."""
    # This is read first, so a change that lands meanwhile shows as a new version next time.
    shown = reader.run(person, form.id)
    waiting, events = reader.listings.waiting(run_id=form.id), reader.events(shown)
    view: View = {
        "run": shown.view(len(waiting)),
        "stop": _stop(shown, events),
        "open_action": shown.details.open_action,
        "version": f"{shown.details.events} {shown.info.status} {shown.info.reason}",
        **_shown_cards(reader, person, waiting, form),
    }
    if view["version"] == form.version:
        return view
    result = reader.journal.result(form.id)
    return view | {
        "events": [event_view(event) for event in events[form.after :]],
        "findings": [asdict(finding) for finding in diagnose(reader.journal, form.id)],
        "message": result.message if result else "",
        "caveat": result and result.caveat,
    }


def inbox(reader: ConsoleReader, person: Person, form: forms.Inbox) -> View:
    most = form.pages * CARDS
    waiting = reader.listings.waiting(scopes=person.scopes, limit=most + 1)
    return _shown_cards(reader, person, waiting[:most], form) | {"more": len(waiting) > most}


def request(reader: ConsoleReader, person: Person, form: forms.Named) -> View:
    return cards(reader, person, [reader.request(person, form.id)])[0]


def answered(reader: ConsoleReader, person: Person, form: forms.Paging) -> View:
    before = reader.request(person, form.before) if form.before else None
    found = reader.listings.closed(limit=CARDS + 1, before=before, scopes=person.scopes)
    shown = found[:CARDS]
    return {
        "requests": cards(reader, person, shown, known=[stored.event.id for stored in shown]),
        "next": shown[-1].event.id if len(found) > CARDS else None,
    }


def attachment(reader: ConsoleReader, person: Person, form: forms.Attached) -> Response:
    """As bytes to be saved, whatever they are. Only the page's own script makes a picture of them."""
    if not (found := reader.journal.attachment(reader.run(person, form.run).info.run_id, form.digest)):
        raise HTTPException(404, "that run has no such attachment")
    headers = {"content-disposition": "attachment", "content-security-policy": "sandbox"}
    return Response(found.data, media_type="application/octet-stream", headers=headers)


def _shown_cards(
    reader: ConsoleReader, person: Person, waiting: Sequence[StoredRequest], form: forms.ShownCards
) -> View:
    """The cards of what waits, and of the other requests that the page has on show."""
    others = dict.fromkeys(form.watch)
    for stored in waiting:
        others.pop(stored.event.id, None)
    watched = [found for id in others if (found := reader.listings.request(id, person.scopes))]
    known = set(form.watch if form.known else ())
    return {
        "requests": cards(reader, person, waiting, known),
        "watched": cards(reader, person, watched, known),
    }


def _stop(run: ShownRun, events: Sequence[Event]) -> View | None:
    """With the actions that took effect after it, since they had begun before."""
    if not (stop := run.details.stop):
        return None
    since = run.details.stopped
    late = [
        event for event in events if event.type == "confirmed" and since and event.at.timestamp() >= since
    ]
    return {"by": stop.by, "why": stop.why, "late_for": [event.data["name"] for event in late]}

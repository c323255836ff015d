"""What the page is shown of a journal, as JSON values."""

import json
import shlex
from dataclasses import asdict
from typing import Any

from surefoot.console import forms
from surefoot.core.result import Request
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal, RunInfo
from surefoot.review import diagnose

PAGE = 50
MAX_TEXT = 20_000  # Characters of one text in a timeline. What awaits an answer is never cut.

_FINAL = ("answer", "guard", "operator")

View = dict[str, Any]


def runs(journal: Journal, form: forms.Listing) -> View:
    found = journal.runs(search=form.search, status=form.status, before=form.before, limit=PAGE + 1)
    shown = [
        _run(info, len(journal.requests(info.run_id)) if info.status == "waiting" else 0)
        for info in found[:PAGE]
    ]
    return {"runs": shown, "more": len(found) > PAGE}


def run(journal: Journal, form: forms.Watching) -> View:
    """How the run stands, and its news if it has changed since the page's version."""
    # This is read first, so a change that lands meanwhile shows as a new version next time.
    info = journal.run(form.id)
    requests = journal.requests(form.id)
    view: View = {
        "run": _run(info, len(requests)),
        "requests": [_request(request, info) for request in requests],
        "version": f"{info.updated.timestamp()} {info.status} {info.reason}",
    }
    if view["version"] == form.version:
        return view
    events, result = journal.events(form.id), journal.result(form.id)
    return view | {
        "events": [_event(event) for event in events[form.after :]],
        "findings": [asdict(finding) for finding in diagnose(journal, form.id)],
        "message": result.message if result else "",
        "caveat": result and result.caveat,
    }


def inbox(journal: Journal, form: forms.Inbox) -> View:
    requests = journal.requests()
    # Always from the oldest, so that the page can take a request that is missing for one that has closed.
    shown = requests[: form.pages * PAGE]
    return {
        "requests": [_request(request, journal.run(request.run_id)) for request in shown],
        "more": len(requests) > len(shown),
    }


def _run(info: RunInfo, asks: int) -> View:
    dashes = "-- " if info.run_id.startswith("-") else ""
    return asdict(info) | {
        "asks": asks,
        "final": info.reason in _FINAL,
        "argument": dashes + shlex.quote(info.run_id),  # For the commands that the page suggests.
    }


def _request(request: Request, info: RunInfo) -> View:
    return asdict(request) | {"args": _arguments(request.args), "run": _run(info, 1)}


def _event(event: Event) -> View:
    data = dict(event.data)
    if data.get("args") is not None:
        data["args"] = [value | {"text": _cut(value["text"])} for value in _arguments(data["args"])]
    if data.get("value") is not None:
        data["value"] = _cut(_value(data["value"])["text"])
    return event.to_json() | {"text": _cut(event.text), "data": data}


def _arguments(args: dict[str, Any]) -> list[View]:
    return [{"name": name, **_value(value)} for name, value in args.items()]


def _value(value: Any) -> View:
    if isinstance(value, str):
        return {"text": value, "is_json": False}
    text = json.dumps(value, ensure_ascii=False)
    return {
        "text": text if len(text) <= 60 else json.dumps(value, ensure_ascii=False, indent=2),
        "is_json": True,
    }


def _cut(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    return f"{text[:MAX_TEXT]}\n… and {len(text) - MAX_TEXT:,} more characters, which `surefoot export` has"

"""What a run's events say of one request: what led up to it, and what came of it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from surefoot import Event
from surefoot.console.values import View, arguments, cut

MOST_LOOK_UPS = 6
MOST_MESSAGES = 3


@dataclass(frozen=True, slots=True)
class CallProgress:
    """How far a call has got since its request was answered."""

    state: Literal["not_yet", "asked_again", "pending", "unknown", "done", "not_done"]
    why: str = ""
    next: str | None = None  # A later request about the same call, while that one is open.


class RequestHistory:
    def __init__(self, events: Sequence[Event], request_id: str) -> None:
        raised = (
            n for n, event in enumerate(events) if event.type == "request" and event.data["id"] == request_id
        )
        place = next(raised, None)  # None for a report that came too late, which is no event of the run.
        self._request = None if place is None else events[place]
        self._before, self._after = events[:place], [] if place is None else events[place + 1 :]

    @property
    def decision(self) -> Event | None:
        """The answer as the run's driver took it in. Only here is an expiry or a withdrawal recorded."""
        wanted = self._request and self._request.data["id"]
        return next(
            (event for event in self._after if event.type == "decision" and event.data["id"] == wanted), None
        )

    @property
    def first_arguments(self) -> dict[str, Any] | None:
        """Those of the first request about this call, before any approver changed them."""
        return next((event.data["args"] for event in self._earlier_requests()), None)

    def fate(self) -> CallProgress | None:
        """None if the request is not about a call."""
        if not (self._request and self._request.data["call"]) or self._request.data["about"] == "result":
            return None
        fate = CallProgress("unknown" if self._request.data["about"] == "outcome" else "not_yet")
        before_asking, changes = fate, ""
        for event in self._after:
            data = event.data
            if event.type == "decision" and data["id"] == fate.next:
                fate = before_asking
                changes = f"with later changes by {data['by'] or 'someone'}" if data["args"] else changes
            if not self._is_of_call(event):
                continue
            match event.type:
                case "confirmed":
                    return CallProgress("done", changes)
                case "result" if data["status"] in ("ok", "withheld"):
                    return CallProgress("done", changes)
                case "result" if self._was_reported_done(event):
                    return CallProgress("done", "it was reported done after it was taken to have failed")
                case "result":
                    return CallProgress("not_done", event.text.removeprefix("Not run: "))
                case "request" if data["about"] != "result":
                    before_asking = fate
                    fate = _asked_again(event)
                case "intent":
                    fate = CallProgress("pending", "it has been sent, and is not confirmed yet")
                case "unsent":
                    fate = CallProgress("not_yet")
                case "unknown":
                    fate = CallProgress("unknown", event.text)
                case "check" if data["finding"] == "pending" and not fate.next:
                    fate = CallProgress(
                        "pending", event.text or "its check says that it is too early to tell"
                    )
        return fate

    def background(self, earlier_turns: Sequence[Event]) -> View:
        """What the user wrote, why the model made the call, and the reads that came before it."""
        events = [*earlier_turns, *self._before]
        tasks = [event for event in events if event.type == "task" and not event.path][-MOST_MESSAGES:]
        made = (*_reads(events), *self._rules_reads())
        reads = list({repr((read["name"], read["args"], read["text"])): read for read in made}.values())
        attached = (event.data.get("attachments", ()) for event in events)
        files = {
            ref["digest"]: ref | {"run": event.run_id}
            for event, refs in zip(events, attached, strict=True)
            for ref in refs
        }
        return {
            "messages": [task.text for task in tasks],
            "attachments": list(files.values())[-MOST_LOOK_UPS:],
            "confirmed": self._confirmation(),
            "thought": cut(self._thought()),
            "lookups": reads[-MOST_LOOK_UPS:],
            "earlier": max(0, len(reads) - MOST_LOOK_UPS),
        }

    def _earlier_requests(self) -> list[Event]:
        """About the same call, oldest first."""
        requests: list[Event] = []
        for event in filter(self._is_of_call, self._before):
            if event.type == "call":  # A model may use an id again in a later step.
                requests.clear()
            elif event.type == "request":
                requests.append(event)
        return requests

    def _confirmation(self) -> View | None:
        """The text that was last agreed to for this call, and by whom."""
        decisions = (event.data for event in self._before if event.type == "decision")
        agreed = {data["id"]: data["by"] for data in decisions if data["verdict"] == "approve"}
        for request in reversed(self._earlier_requests()):
            if request.data["reason"] == "confirmation" and request.data["id"] in agreed:
                return {"text": request.text, "by": agreed[request.data["id"]]}
        return None

    def _was_reported_done(self, result: Event) -> bool:
        events = (*self._before, *self._after)
        intents = (event for event in events if event.type == "intent" and event.step == result.step)
        keys = {event.data["key"] for event in intents if self._is_of_call(event)}
        reports = (event.data for event in self._after if event.type == "report")
        return any(report["verdict"] == "done" and report["key"] in keys for report in reports)

    def _is_of_call(self, event: Event) -> bool:
        request = self._request
        if not (request and request.data["call"] and event.path == request.path):
            return False
        return bool(event.data.get("call" if event.type == "request" else "id") == request.data["call"])

    def _thought(self) -> str:
        place = self._request and (self._request.path, self._request.step)
        return "\n".join(
            event.text
            for event in self._before
            if event.type == "thought" and (event.path, event.step) == place
        )

    def _rules_reads(self) -> list[View]:
        """Each is made afresh for every decision, so only the latest of each is given."""
        step = self._request and self._request.step
        made = (
            event
            for event in self._before
            if event.type == "look_up" and event.step == step and self._is_of_call(event)
        )
        latest = {(event.data["tool"], repr(event.data["args"])): event for event in made}
        return [
            _read(event.data["tool"], event.data["args"], event, event.data["ok"]) | {"by_policy": True}
            for event in latest.values()
        ]


def _asked_again(request: Event) -> CallProgress:
    data = request.data
    if data["about"] == "outcome":
        return CallProgress("unknown", request.text, data["id"])
    asks = "the user is asked" if data["reason"] == "confirmation" else "it waits for approval"
    return CallProgress("asked_again", f"{asks}: {request.text}", data["id"])


def _reads(events: Sequence[Event]) -> Iterator[View]:
    given: dict[tuple[str, str, str], dict[str, Any]] = {}
    for event in events:
        data = event.data
        if event.type == "call":
            given[event.run_id, event.path, data["id"]] = data["args"]
        elif event.type == "perceived":
            yield _read(data["name"], {}, event, data["ok"])
        elif event.type == "result" and data["kind"] == "read" and data["status"] in ("ok", "error"):
            args = given.get((event.run_id, event.path, data["id"]), {})
            yield _read(data["name"], args, event, data["status"] == "ok")


def _read(name: str, args: dict[str, Any], event: Event, ok: bool) -> View:
    view = {"name": name, "args": arguments(args), "text": cut(event.text), "ok": ok}
    return view | {"fields": _fields(event.text)}


def _fields(text: str) -> list[tuple[str, str]] | None:
    """A short, flat record as names and values, which reads better than its JSON."""
    try:
        record = json.loads(text, parse_float=str, parse_int=str) if len(text) <= 600 else None
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or any(isinstance(value, dict | list) for value in record.values()):
        return None
    return [(name, value if isinstance(value, str) else json.dumps(value)) for name, value in record.items()]

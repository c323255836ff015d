"""A request as the page shows it: what it asks, who may answer, how it was answered, and what came of that."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace

from surefoot import SurefootError, clock
from surefoot.console.access import Person
from surefoot.console.history import CallProgress, RequestHistory
from surefoot.console.limits import cap_for
from surefoot.console.reader import ConsoleReader, ShownRun
from surefoot.console.values import View, arguments
from surefoot.core.approvers import Approver, identity, objection
from surefoot.core.result import instant
from surefoot.journal.listings import StoredRequest
from surefoot.review.previews import preview


def cards(
    reader: ConsoleReader, person: Person, requests: Sequence[StoredRequest], known: Collection[str] = ()
) -> list[View]:
    """The page has the background of the `known` ones already, and that never changes."""
    runs = reader.runs({stored.run_id for stored in requests})
    approved = reader.listings.approved() if any(stored.is_open for stored in requests) else []
    return [
        _card(reader, person, stored, runs.get(stored.run_id), stored.event.id in known, approved)
        for stored in requests
    ]


def why_barred(stored: StoredRequest, person: Person, *, is_new_call: bool = False) -> str:
    """Why this person's approval would not count. With `is_new_call` it is of arguments that they have changed."""
    so_far = [] if is_new_call else stored.approvers
    return objection(stored.event.quorums, so_far, Approver(person.name, tuple(person.roles)))


def ways_to_answer(stored: StoredRequest, person: Person, *, may_confirm: bool) -> list[str]:
    request = stored.event
    if person.read_only or why_barred(stored, person, is_new_call=True):
        return []
    if request.about == "outcome":
        return ["done", "failed"]
    if request.reason == "confirmation":
        return ["confirm", "reject"] if may_confirm else ["reject"]
    approve = [] if why_barred(stored, person) else ["approve"]
    return [*approve, *(["edit"] if request.about == "call" and request.args else []), "reject"]


def _card(
    reader: ConsoleReader,
    person: Person,
    stored: StoredRequest,
    run: ShownRun | None,
    is_known: bool,
    approved: Sequence[StoredRequest],
) -> View:
    request, history = stored.request, reader.history(stored, run)
    answer = None if stored.is_open else _answer(stored, history, run)
    edits = answer.pop("edits") if answer else None
    card = asdict(request) | {
        "run": run and run.view(),
        "args": arguments(request.args | (edits or {}), history.first_arguments or request.args),
        "edited_by": answer["edited_by"] if answer and edits else request.edited_by,
        "is_late_report": request.about == "outcome" and not stored.event.call,
        "answer": answer,
        "fate": None,
        **{name: [] for name in ("ways", "rules", "caps", "warnings")},
    }
    if not is_known:
        card["context"] = history.background(reader.earlier_turns(run))
    if not answer:
        return card | _open(reader, person, stored, run, approved)
    if answer["verdict"] in ("approve", "done", "failed") and run and (fate := history.fate()):
        if fate.state == "not_yet" and edits and stored.event.quorums and not stored.is_approved:
            fate = replace(fate, why="the changed call has yet to be put to the other approvers")
        card["fate"] = asdict(_as_things_stand(fate, answer, run))
    return card


def _open(
    reader: ConsoleReader,
    person: Person,
    stored: StoredRequest,
    run: ShownRun | None,
    approved: Sequence[StoredRequest],
) -> View:
    ways = ways_to_answer(stored, person, may_confirm=reader.may_confirm)
    barred = ""
    if person.read_only:
        barred = "you may look, but not answer"
    elif stored.event.reason == "confirmation" and "confirm" not in ways:
        barred = "only the user can confirm this, in their own conversation"
    elif why := why_barred(stored, person):
        has_approved = identity(person.name) in map(identity, stored.request.approvers)
        barred = (
            "you have approved it, and it waits for someone else"
            if has_approved
            else f"you cannot answer it: it {why}"
        )
    view: View = {"ways": ways, "barred": barred}
    if stored.event.about == "call":
        try:
            outlook = preview(reader.journal, stored.event.id)
        except SurefootError as error:  # One damaged run must not take the whole inbox with it.
            return view | {"warnings": [f"its run cannot be read: {error}"]}
        view |= {
            "rules": outlook.rules,
            "caps": [cap_for(stored, fullness, approved) for fullness in outlook.limits],
            "warnings": [found.why for found in outlook.verdicts if found.verdict == "reject"],
        }
    if run and run.details.stop and stored.event.about != "outcome":
        view["warnings"] = [f"its run was {run.stop_words}"]
    return view


def _answer(stored: StoredRequest, history: RequestHistory, run: ShownRun | None) -> View:
    """Who closed the request, how and why."""
    nobody: View = {"by": [], "why": "", "when": None, "edits": None, "edited_by": None}
    decision, stop, expires = history.decision, run and run.details.stop, stored.event.expires
    if said := stored.answer:
        names = [approver.name for approver in said.approved_by] or [said.by or ""]
        verdict, why, when, edits = said.verdict, said.why, instant(said.when), said.args
    elif decision and decision.data["verdict"] not in ("withdrawn", "expired"):  # As by a typed yes.
        names, why, edits = [decision.data["by"]], decision.text, decision.data["args"]
        verdict, when = decision.data["verdict"], decision.data["when"]
    else:
        stopped = (run.details.stopped or run.info.updated.timestamp()) if run and stop else None
        closed = decision.at.timestamp() if decision else stopped or clock.now()
        if expires is not None and expires < closed:
            return nobody | {"verdict": "expired", "when": instant(expires)}
        if stop and stopped and stopped <= closed:
            return nobody | {
                "verdict": "stopped",
                "by": [stop.by] if stop.by else [],
                "why": stop.why,
                "when": instant(stopped),
            }
        return nobody | {
            "verdict": "withdrawn" if decision else "ended",
            "why": decision.text if decision else "",
        }
    names = [name for name in names if name]
    editor = (names[-1] if names else "") if edits else None
    return {"verdict": verdict, "by": names, "why": why, "when": when, "edits": edits, "edited_by": editor}


def _as_things_stand(fate: CallProgress, answer: View, run: ShownRun) -> CallProgress:
    """The events say only how far the call has got. Whether it can get any further is up to its run."""
    if fate.state in ("done", "not_done"):
        return fate
    if answer["verdict"] != "approve":
        return CallProgress("pending", "the run has yet to take this in")
    if fate.state == "pending" and run.info.status == "interrupted":
        return CallProgress(
            "unknown", "its process was lost in mid-action, so it may or may not have taken effect"
        )
    if fate.state in ("not_yet", "asked_again") and (run.details.stop or run.is_final):
        return CallProgress(
            "not_done", f"its run was {run.stop_words}" if run.details.stop else "its run ended first"
        )
    if fate.state == "not_yet" and run.info.status in ("failed", "stopped"):
        return replace(
            fate, why="its run failed" if run.info.status == "failed" else "its run is out of budget"
        )
    return fate

"""What has become of the actions in a conversation's other turns.

A turn's history is fixed when it begins, while the turns around it may go on: one is approved, another resumed.
"""

from collections.abc import Iterator

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.arguments import canonical
from surefoot.core.fold import apply, fold
from surefoot.core.state import Call, Run, excerpt
from surefoot.core.verdicts import Ruling
from surefoot.journal.store import Listed, Store
from surefoot.journal.writer import RunWriter

_DONE = "The action was done, so do not repeat it."


def state_of(run: Run, call: Call) -> str:
    """What a later turn is told of a call."""
    if call.closed:
        return call.text
    if action := call.action:
        verdict = action.resolution.verdict if action.resolution else None
        if action.done or verdict == "done":
            return _DONE
        if verdict:
            return "It is reported to have failed, and that is not confirmed yet. Do not repeat it."
        if action.checked and action.checked.finding == "pending":
            return "It was sent, and is not confirmed yet. Do not repeat it."
        return "Interrupted: it is unknown whether this took effect. Do not repeat it."
    if call.refusal:
        return f"Refused, so it was not run: {call.refusal}"
    if asked := " ".join(request.why for _, request in run.requests.values() if request.yes):
        if not (run.tracks[""].ended or run.stop):
            return f"Not run yet: the user is being asked this: {asked}"
        return (
            f"Not run. The user was asked this, and did not confirm it, so the request was withdrawn: {asked}"
            " If they still want it, or something like it, make the call again, and they are asked again."
        )
    if run.tracks[""].ended or run.stop:
        return "Not run: that turn was stopped first."
    if call.approval and not call.request:
        return "A person has approved it, and it has not run yet. Do not repeat it."
    if call.request or run.requests:
        return "Still waiting for a person's approval, and it runs if that is given. Do not repeat it."
    return "Interrupted before it gave a result."


def changed_states(store: Store, turns: tuple[tuple[str, int], ...]) -> tuple[tuple[str, str, str], ...]:
    """For `Started.states`."""
    return tuple(
        (name, call.id, now)
        for name, call, then, now in _open_calls(store, turns)
        if not call.path and now != then
    )


def catch_up(writer: RunWriter, *, resumed: bool) -> None:
    """Tell the model what its history does not show. An action that another turn has begun counts as a repeat."""
    root = writer.run.tracks[""]
    told = {(name, call): text for name, call, text in root.started.states}
    news = [
        f"In an earlier turn, {_described(call)}: {now}"
        for name, call, then, now in _open_calls(writer.store, root.started.turns)
        if (call.path or now != told.get((name, call.id), then)) and not (resumed and now == _DONE)
    ]
    if resumed:
        news += _count_repeats(writer)
    if news and root.started.kind == "agent" and root.answer is None:
        known = {message.text for message in root.history.transcript} | {*root.notes}
        if notes := [
            Ruling("conversation", "note", text) for text in dict.fromkeys(news) if text not in known
        ]:
            writer.record("", e.Judged("result", "", tuple(notes)))


def _count_repeats(writer: RunWriter) -> Iterator[str]:
    claim, run, store = writer.claim, writer.run, writer.store
    root = run.tracks[""]
    known = {call.action.intent.key for call in root.earlier if call.action}
    first = next((turn.id for name, _ in root.started.turns if (turn := store.find(name))), claim.id)
    for other in (fold(store.records(id)) for id in store.turns_that_acted(claim, run.began, first)):
        for call in (*other.done, other.open_action):
            if call and call.action and call.action.intent.key not in known:
                run.count_as_done(call.action.intent.marks)
                if call.action.done:
                    yield f"In another turn, {_described(call)}: {_DONE}"
    # A turn that has been pruned since is only in the ledger.
    for call in (call for track in run.tracks.values() for call in track.batch.values()):
        if (request := call.request or (call.approval and call.approval[0])) and claim.conversation:
            marks = {request.fingerprint, request.asked} - {""}
            for entry in store.ledger.matching(claim.scope, claim.conversation, marks):
                if entry.run_id is None and entry.begun >= run.began:
                    run.count_as_done(marks)


def _open_calls(store: Store, turns: tuple[tuple[str, int], ...]) -> Iterator[tuple[str, Call, str, str]]:
    """The held or begun calls that those turns had open: each one's turn, and its state then and now."""
    for turn, seq in store.unfinished_at(turns):
        run = fold(store.records(turn.id, until=seq))
        calls = [call for track in run.tracks.values() for call in track.batch.values() if not call.closed]
        then = {call: state_of(run, call) for call in calls if call.action or call.request or call.approval}
        if then:
            _bring_up_to_date(store, turn, run, seq)
        for call, state in then.items():
            yield turn.run_id, call, state, _DONE if call in run.done else state_of(run, call)


def _bring_up_to_date(store: Store, turn: Listed, run: Run, seq: int) -> None:
    """Add the turn's later events, and what its next driver will find: answers, reports and expired requests."""
    now = clock.now()
    for record in store.records(turn.id, after=seq):
        apply(run, record)
    expired = [
        e.Answered(request.id, "expired", now)
        for _, request in run.requests.values()
        if request.is_expired(now)
    ]
    for event in (*store.inbox(turn), *expired):
        if not isinstance(event, e.Answered) or event.request in run.requests:
            apply(run, e.Record(now, "", event))


def _described(call: Call) -> str:
    return f"{call.name}{excerpt(canonical(call.args), 160)}"

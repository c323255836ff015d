"""From events to state. The same events always give the same state, and each costs the same to apply."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from surefoot.core import arguments
from surefoot.core import events as e
from surefoot.core.action import Action
from surefoot.core.budget import Spend
from surefoot.core.messages import Assistant, Message, ToolCall, ToolResult, User
from surefoot.core.state import Call, Evidence, Run, Track, listed
from surefoot.core.verdicts import strictest

OUTPUT_TYPE = "output_type"  # The name under which a malformed answer is rejected.

_AFTER = {
    "thought": "Go on.",
    "empty": "Your reply was empty. Call a tool or give your answer.",
    "cut": "Your reply was cut off before its end, so none of it was used. Try again, more briefly.",
}


@dataclass(frozen=True, slots=True)
class EarlierTurns:
    """What a conversation's earlier turns hand on to this one."""

    messages: Sequence[Message] = ()
    unsettled: frozenset[str] = frozenset()  # Fingerprints of actions that may yet happen there.
    done: Sequence[Call] = ()


def fold(records: Iterable[e.Record], past: EarlierTurns | None = None) -> Run:
    run = Run()
    for record in records:
        apply(run, record, past)
    return run


def apply(run: Run, record: e.Record, past: EarlierTurns | None = None) -> None:
    at, path, event = record
    if not run.last_at or type(event) is e.Woke:
        run.began, run.last_at = run.began or at, at
    elif at > run.last_at:  # A clock that is set back gives no time back.
        run.seconds += at - run.last_at
        run.last_at = at
    if type(event) is e.Started:
        return _start(run, path, event, past if not path else None)

    track = run.tracks[path]
    match event:  # The commonest come first.
        case e.Judged():
            _judge(run, track, event)
        case e.Prompted():
            track.prompted = event
            for spend in track.spends:
                spend.steps += 1
                spend.add(event.input, event.output, event.usd)
        case e.Charged():
            _charge(track, event)
        case e.Replied():
            _reply(track, event)
        case e.Observed():
            call = track.batch[event.call]
            call.outcome = event
            if event.kind == "action" and event.status != "skipped":
                run.last_action = call
            _close(run, track, call)
        case e.Intended():
            _intend(run, track.batch[event.call], event, at)
        case e.Evaluated() | e.LookedUp():
            pass  # They are kept for replay, and change nothing.
        case e.Settled() | e.Saved() | e.Attempted() | e.Checked():
            _progress(run, track, event)
        case e.Called():
            track.step += 1
            track.ended = None  # A failed step is tried again by calling it again.
            call = _add_call(track, event.call)
            call.validated, call.remark = event.validated, event.remark
        case e.Ended():
            track.ended = event if path or event.final else None
            if not path:
                run.ended = event
            if event.status == "failed":  # Running it again is a fresh try, on every track.
                for other in run.tracks.values():
                    other.rejections.clear()
                    other.overflowed = False
        case e.Unanswered():
            _uncharge(track, event)
        case e.Unsent():
            call = track.batch[event.call]
            call.action = call.action and call.action.before
            run.open_action = call if call.action else None
        case e.Reported():
            if (action := run.open_action and run.open_action.action) and action.intent.key == event.key:
                _resolve(action, event)
            elif event.verdict == "done":
                _count_late(run, event.key)
        case e.Cancelled(undone=True):
            del run.cancelled[path]
        case e.Cancelled():
            run.cancelled[path] = len(run.tracks[path.rpartition("/")[0]].children)
        case e.Agreed():
            run.agreed = event
        case e.Instructed():
            track.instructions = event.instructions
            track.history.rewrite()
        case e.Requested():
            run.requests[event.id] = path, event
            (track.batch[event.call] if event.call else track).request = event
        case e.Answered():
            _answer(run, event)
        case e.Tasked():
            track.task, track.history.goal = event.text, len(track.history.transcript)
            track.attachments = event.attachments
            track.history.add(User(event.text, event.attachments))
        case e.Perceived():
            track.perceived = True
            track.history.perceived.add(len(track.history.transcript))
            state = "Current state from" if event.ok else "Could not read"
            track.history.add(User(f"{state} {event.tool}: {event.text}", event.attachments))
            if event.ok and not event.cut:
                run.evidence.append(
                    Evidence(event.tool, event.text, event.structured, "{}", track.agent, path, at)
                )
        case e.Compacted():
            track.history.compact(event, listed([*track.earlier, *run.done], event.room))
            track.overflowed = False
        case e.HandedOff():
            track.handoffs.append((track.agent, event.agent))
            track.former.append(track.agent)
            track.agent, track.instructions, track.perceived = event.agent, event.instructions, False
            if event.task is not None:
                track.task, track.history.transcript[track.history.goal] = (
                    event.task,
                    User(event.task, track.attachments),
                )
            track.history.rewrite()
        case e.StopAsked():
            run.stop = event
        case e.Woke():
            run.ended = track.ended = None


def _start(run: Run, path: str, event: e.Started, past: EarlierTurns | None) -> None:
    parent, _, name = path.rpartition("/")
    spends = (*run.tracks[parent].spends, Spend()) if path else (run.spend,)
    if path:
        run.tracks[parent].children.append(name)
    track = run.tracks[path] = Track(path, event, event.agent, event.instructions, spends)
    if past:
        run.fingerprints |= past.unsettled
        track.earlier = past.done
        for message in past.messages:
            track.history.add(message)
            if isinstance(message, ToolResult):
                track.call_names[message.call_id] = message.name
        track.history.inherited = len(past.messages)
        track.history.rewrite()


def _charge(track: Track, event: e.Charged) -> None:
    """Put what the call really cost in place of its worst case."""
    worst, track.prompted, tokens = track.prompted, None, event.tokens
    assert worst is not None
    if tokens:
        for spend in track.spends:
            spend.add(worst.input, worst.output, worst.usd, -1)
            spend.add(tokens.input, tokens.output, event.usd)
    track.history.measured = (worst.model, tokens.input + tokens.output) if tokens else None
    track.history.unmeasured = 0


def _uncharge(track: Track, event: e.Unanswered) -> None:
    """A call that failed is no step, since retries have a bound of their own. It may still have been billed."""
    worst, track.prompted = track.prompted, None
    assert worst is not None
    for spend in track.spends:
        spend.steps -= 1
        if not event.billed:
            spend.add(worst.input, worst.output, worst.usd, -1)
    track.not_before[worst.model], track.overflowed = event.not_before, event.overflow
    if event.overflow:
        track.most_bytes = track.history.bytes() * 3 // 4


def _reply(track: Track, event: e.Replied) -> None:
    track.step += 1
    track.screened = track.must_call = False
    track.ended = None  # Format 1 stored a workflow's call as a reply.
    replayed = []
    for made in event.calls:
        call = _add_call(track, made)
        if event.kind == "cut":
            call.flaw = "The reply was cut off before its end, so the call was not run."
            call.arguments = made.arguments
        replayed.append(made if call.given else ToolCall(made.id, made.name, "{}"))
    track.history.add(Assistant(event.text, tuple(replayed), event.thought, event.native))
    if event.kind == "answer":
        track.draft, track.typed, track.exact = event.text, event.typed, event.exact
        track.claim = event.claim
    elif not event.calls:
        _tell(track, _AFTER[event.kind])


def _add_call(track: Track, made: ToolCall) -> Call:
    try:
        given = arguments.parse(made.arguments)
        call = Call(made.id, made.name, track.path, track.step, given, arguments.canonical(given))
        call.written = made.arguments if given else ""
    except ValueError as error:
        flaw = f"The arguments are not valid JSON ({error}), so the call was not run."
        call = Call(made.id, made.name, track.path, track.step, {}, made.arguments, flaw)
    track.batch[made.id], track.call_names[made.id] = call, made.name
    return call


def _judge(run: Run, track: Track, event: e.Judged) -> None:
    if not event.rulings:
        return _allow(track, event.moment, track.batch.get(event.call))
    for ruling in event.rulings:
        if ruling.kind == "note":
            _tell(track, ruling.text)
        elif ruling.kind == "finding":
            run.findings.append(ruling.text)
        elif ruling.kind == "replace" and event.call in track.batch:
            track.batch[event.call].replaced = True
    verdict, why = strictest(event.rulings)
    if verdict == "stop":
        run.veto = why
    if event.moment == "result" or verdict == "ask":
        return  # The Observed or the Requested that comes with it says the rest.
    call = track.batch.get(event.call)
    if verdict == "allow":
        _allow(track, event.moment, call)
    else:
        _refuse(track, event.moment, call, why, any(r.guard == OUTPUT_TYPE for r in event.rulings))


def _allow(track: Track, moment: str, call: Call | None) -> None:
    if moment == "call" and call:
        call.cleared = True
    elif moment == "model":
        track.screened = True
    elif moment == "output":
        track.answer, track.draft = track.draft, None


def _refuse(track: Track, moment: str, call: Call | None, why: str, malformed: bool = False) -> None:
    if moment == "call" and call:
        call.refusal = why
    elif moment == "result":
        if call and call.outcome:
            call.outcome = withheld(call.outcome, why)
    elif moment == "output" and track.started.kind == "agent":
        track.draft, track.must_call = None, not malformed
        track.rejections.append((malformed, why))
        _tell(track, f"Your answer was not accepted: {why}")
    else:
        track.refusal = why


def withheld(outcome: e.Observed, why: str) -> e.Observed:
    """`outcome` with its result kept from the model."""
    if outcome.kind == "action":
        text = f"The action was done, so do not repeat it. Its result was withheld: {why}"
    else:
        text = f"The result was withheld: {why}\nMake the call again, or take another way."
    return replace(
        outcome, text=text, structured=False, withheld=True, cut=0, whole="", exact=None, attachments=()
    )


def _answer(run: Run, event: e.Answered) -> None:
    path, request = run.requests.pop(event.request)
    track = run.tracks[path]
    call = track.batch.get(request.call)
    (call or track).request = None
    if call and event.verdict in ("reject", "expired"):
        call.declined = True
    if call and request.yes:
        _confirm(track, call, request, event)
    elif event.verdict == "approve":
        _allow(track, request.about, call)
        if call and request.about == "call":
            call.approval = request, event
    elif event.verdict == "reject":
        _refuse(track, request.about, call, f"a person rejected it{': ' if event.why else ''}{event.why}")
    elif event.verdict == "expired":
        _refuse(track, request.about, call, "nobody approved it before the request expired")
    elif event.verdict != "withdrawn" and call and call.action:
        _resolve(call.action, event)
    if call:
        _close(run, track, call)


def _confirm(track: Track, call: Call, request: e.Requested, answer: e.Answered) -> None:
    if answer.verdict == "approve":
        call.confirmation = request, answer
        if answer.args:  # An approval was for the arguments as they were.
            call.approval = None
        _tell(track, f'About that call of {call.name}, the user was asked "{request.why}", and said yes.')
    elif answer.verdict == "reject":
        call.refusal = (
            f"the user was asked to confirm it, and said no{': ' if answer.why else ''}{answer.why}"
        )
    elif answer.verdict == "expired":
        call.refusal = "the user did not confirm it before the request expired"


def _count_late(run: Run, key: str) -> None:
    """The model was told that this action failed, and may try it again. That would be a repeat after all."""
    for track in run.tracks.values():
        for call in (*track.calls, *track.batch.values()):
            if call.action and call.action.intent.key == key and not call.action.done:
                run.count_as_done(call.action.intent.marks)


def _resolve(action: Action, said: e.Answered | e.Reported) -> None:
    """Whoever has seen the effect knows better than whoever has not."""
    if not action.resolution or action.resolution.verdict != "done":
        action.resolution = said


def _intend(run: Run, call: Call, event: e.Intended, at: float) -> None:
    run.open_action = call
    if (before := call.action) is None:
        call.action = Action(event, at, at)
        return
    lost = before.may_still_land or not (before.ending and before.ending.over)
    call.action = Action(
        before.intent,
        before.began,
        at,
        before.attempts + 1,
        may_still_land=lost,
        saved=before.saved,
        before=before,
    )


def _progress(run: Run, track: Track, event: e.Saved | e.Attempted | e.Checked | e.Settled) -> None:
    call = track.batch[event.call]
    action = call.action
    assert action is not None
    match event:
        case e.Saved():
            action.saved = action.saved | event.facts
        case e.Attempted():
            action.ending = event
            action.ages = {event.uptime.boot: (event.uptime.seconds, 0)} if event.uptime else {}
        case e.Checked():
            action.checked = event
            if event.uptime:
                action.ages[event.uptime.boot] = event.uptime.seconds, event.since_attempt
        case e.Settled():
            action.done, run.open_action = event.done, None
            for other in run.tracks.values():
                other.perceived = False
            if event.done:
                run.done.append(call)
                run.count_as_done(action.intent.marks)
                track.rejections.clear()
                track.handoffs.clear()


def _tell(track: Track, text: str) -> None:
    # Nothing may come between a call and its result.
    if track.batch:
        track.notes += [text] if text not in track.notes else []  # A call is judged again after an approval.
    else:
        track.history.add(User(text))


def _close(run: Run, track: Track, call: Call) -> None:
    """Once a reply's last call is closed, its results join the history in the order of the calls."""
    if not (outcome := call.outcome) or call.request:
        return
    # A sub-agent's result is only a model's word, and a cut one was not seen whole.
    if call.ok and outcome.kind in ("read", "action") and not outcome.cut:
        owner = run.owner_of(track)
        read = (outcome.arguments or call.arguments) if outcome.kind == "read" else None
        run.evidence.append(
            Evidence(call.name, outcome.text, outcome.structured, read, owner.agent, owner.path, run.last_at)
        )
    if len(track.batch) > 1 and not all(other.closed for other in track.batch.values()):
        return
    for call in track.batch.values():
        track.calls.append(call)
        track.history.add(ToolResult(call.id, call.name, call.text, not call.ok, call.attachments))
    track.batch = {}
    for note in track.notes:
        track.history.add(User(note))
    track.notes.clear()

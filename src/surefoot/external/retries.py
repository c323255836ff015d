"""Tells a retry from a new call. Other loops lose a call's id in a crash, so the id is only a hint.

The first line that fits decides:

    a known id, and the same arguments             that call's outcome, taken further if it can be
    the same arguments as an untold call           the same
    another action's outcome is open               held up, and not stored, so it never runs by itself
    other arguments than an untold, done action    not run; the caller is told of that action instead
    anything else                                  a new call, which the policy may find to be a repeat

A call is untold until its end has been returned to a caller. That is the last thing to be stored, in the write
that ends the call or in one of its own, and it is taken back if the caller is cancelled meanwhile. A crash in the
instant between storing it and returning makes the retry a repeat, which is put to a person.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from surefoot import clock
from surefoot.attachment import Attachment
from surefoot.core import events as e
from surefoot.core.arguments import canonical, parse
from surefoot.core.fold import fold
from surefoot.core.messages import ToolCall
from surefoot.core.state import Call, excerpt
from surefoot.errors import RunBusy, SurefootError, ToolError
from surefoot.external.outcome import Outcome, call_of, outcome_of
from surefoot.gate.binding import BoundCall, bind_call, bind_edit, bind_recorded
from surefoot.gate.toolbox import Toolbox
from surefoot.journal.calls import FORGOTTEN, TOLD_DONE, UNTOLD, KnownCall, tool_key
from surefoot.journal.store import Store
from surefoot.runtime.calls import Queued
from surefoot.runtime.host import Rested, advance_to_rest
from surefoot.runtime.options import RunOptions
from surefoot.runtime.spec import AgentSpec
from surefoot.tools.signature import Arguments

_BUSY_PAUSE = 0.02  # Seconds between tries at a run that another caller is driving.
_BATCH_PAUSE = 0.1  # Seconds for the other calls of one model response to arrive.
_MOST_NAMED = 3  # Of the other calls that an approver is told of, in each state.
_TOLD_INSTEAD = ""  # In the index, the id of a call whose result was given in another call's refusal.
_ONCE = "The same call was made twice at the same time, and ran once."


@dataclass
class Incoming:
    """One call as it arrives, on its way to an outcome."""

    spec: AgentSpec
    store: Store
    toolbox: Toolbox
    options: RunOptions  # For its run, if it turns out to be new.
    call: ToolCall
    marks: tuple[str, ...] = ()  # The fingerprints of its arguments, with and without generated defaults.
    arguments: Arguments | None = None  # As they were validated for that.
    told: list[int] = field(default_factory=list)  # The runs whose end its outcome gives.

    async def outcome(self) -> Outcome:
        tool, guards = self.toolbox.tools.get(self.call.name), self.toolbox.guards
        # Only a guard can make a read wait, and only a read that waits is ever joined.
        if tool and (tool.kind == "action" or guards["call"] or guards["result"]):
            with suppress(ValueError, ToolError):  # Its run will say what is wrong with the arguments.
                given = parse(self.call.arguments)
                bound = bind_call(Call("", tool.name, "", 0, given, ""), tool)
                self.marks, self.arguments = _marks(bound), bound.arguments
        if not self.marks:
            return await self._outcome(await self._start(e.Called(self.call)))
        try:
            if tool and tool.kind == "read":
                return await self._read()
            arrived = clock.now()
            async with Queued(self.store, self.options.scope, self.options.conversation) as waited:
                try:
                    return await self._act(arrived if waited else None)
                except BaseException:  # Already here, since the next in the queue may be its retry.
                    await self._untell()
                    raise
        except BaseException:
            await self._untell()
            raise

    async def _untell(self) -> None:
        told, self.told = self.told, []
        await untell(self.store, told)

    async def _read(self) -> Outcome:
        known = await self._candidates(None)
        if first := await self._first_try([call for call in known if call.told == UNTOLD]):
            return await self._give(await self._resume(first.run_id), joined=True)
        rested = await self._start(e.Called(self.call))
        return await (self._outcome(rested) if rested.ended.final else self._give(rested, joined=True))

    async def _act(self, since: float | None) -> Outcome:
        """`since` is when it began to queue, if it had to. What was told after that ran beside it."""
        calls, scope, conversation = self.store.calls, self.options.scope, str(self.options.conversation)
        if await self.store.read(
            lambda: calls.is_unaffected(self._key, self.marks, since, scope, conversation)
        ):
            vetted = self.arguments if since is None else None  # A wait may have made them invalid.
            return await self._act_anew(e.Called(self.call, marks=self.marks), unaffected=True, vetted=vetted)

        known = await self._candidates(since)
        first = await self._first_try(known)
        if first and (outcome := await self._join(first)):
            beside = first.told_after(since) and first.call_id != self.call.id
            if beside and first.done and first.run not in _unheard(known, since):
                return replace(outcome, text=f"{outcome.text}\n{_ONCE}")
            return outcome
        if held_up := await self._settle_others(None):
            return held_up
        # Settling may have finished one of the known calls, so they are read again.
        if known and (unheard := _unheard(await self._candidates(since), since)):
            return await self._tell_instead(unheard)
        waiting, approved = await self._not_yet_run(known)
        outcome = await self._act_anew(
            e.Called(self.call, marks=self.marks, remark=_beside(waiting, approved))
        )
        # After a yes, a model may reword its call. It has to hear that the approved one is still to be made.
        notes = [
            f"An earlier call, {_shown(call)}, has been approved and has not been run yet."
            " To run that one, call again with exactly those arguments."
            for call in approved
        ]
        return replace(outcome, text="\n".join([outcome.text, *notes]))

    async def _act_anew(
        self, called: e.Called, *, unaffected: bool = False, vetted: Arguments | None = None
    ) -> Outcome:
        options = self.options._replace(events=[called], unaffected=unaffected, vetted=vetted)
        try:
            return await self._give(await advance_to_rest(self.spec, self.store, options), joined=False)
        except SurefootError:
            raise  # Its end was not stored. If the journal has failed, one more write would hide this message.
        except BaseException:  # It was interrupted, perhaps just after its end was stored as told.
            if not self.store.shared and (run := self.store.find(str(options.run_id))):
                self.told.append(run.id)
            raise

    async def _not_yet_run(self, known: list[KnownCall]) -> tuple[list[Call], list[Call]]:
        """The newest few calls that wait for an answer, and all that are approved. Each list is oldest first."""
        answered = {call.run for call in known if call.answered and not call.final}
        others = sorted({call.run for call in known if not call.final} - answered)[-_MOST_NAMED:]
        waiting, approved = [], []
        for run in sorted([*answered, *others]):
            call = await self._call_in(run)
            if call.action or not call.request:
                continue
            answer = await self.store.read(partial(self.store.calls.answer_to, call.request.id))
            if answer and answer.verdict == "approve":
                approved.append(call)
            elif not answer and not call.request.is_expired(clock.now()):
                waiting.append(call)
        return waiting, approved

    async def _join(self, first: KnownCall) -> Outcome | None:
        """The first try's outcome. None if that was refused with no person asked, and so is judged afresh."""
        if not first.final:
            await self._settle_others(first)
        rested = await self._resume(first.run_id)
        if (await self._outcome(rested)).status != "refused" or await self._was_asked(first):
            return await self._give(rested, joined=True)
        await self.store.calls.record(first.run, FORGOTTEN)
        return None

    async def _first_try(self, known: list[KnownCall]) -> KnownCall | None:
        """The earlier call that this one is a retry of."""
        same = [call for call in known if call.arguments in self.marks]
        if same:
            return next((call for call in same if call.call_id == self.call.id), same[0])
        for call in known:  # An edit is in the index only once a caller has heard of it.
            if call.answered and await self.store.read(partial(self._edited_to_this, call.run)):
                return call
        return None

    def _edited_to_this(self, run: int) -> bool:
        call, tool = call_of(fold(self.store.records(run))), self.toolbox.tools[self.call.name]
        marks, answered = _as_it_stands(call), [call.confirmation, call.approval]
        if call.request and (waiting := self.store.calls.answer_to(call.request.id)):
            answered.append((call.request, waiting))
        for request, answer in filter(None, answered):
            with suppress(ToolError):
                shown, fresh = (bind_recorded(call, tool, request, pin=pin) for pin in (True, False))
                marks.update(_marks(bind_edit(shown, fresh, answer.args or {})))
        return not marks.isdisjoint(self.marks)

    async def _settle_others(self, own: KnownCall | None) -> Outcome | None:
        """Take the conversation's open actions further. If one stays open, returns what to tell a new call."""
        store, scope, conversation = self.store, self.options.scope, str(self.options.conversation)
        for entry in await store.read(lambda: store.ledger.open_in(scope, conversation)):
            run_id = str(entry.run_id)
            if own and run_id == own.run_id:
                continue
            run = await store.read(partial(store.find, run_id))
            if run and run.agent == self.spec.name and not (await self._resume(run_id)).run.open_action:
                continue
            text = (
                f"{self.call.name} has not been run, because it is not known yet whether an earlier call of"
                f" {entry.action} took effect. No action runs until that is settled. Ask again later."
            )
            requests = await store.read(partial(store.requests, run_id))
            return Outcome(status="waiting", text=text, requests=requests, run_id=run_id)
        return None

    async def _tell_instead(self, unheard: dict[int, float]) -> Outcome:
        """Refuse this call, which may be a reworded retry, and give the results that its caller has missed."""
        calls = {run: await self._call_in(run) for run in unheard}
        lines = [
            f"Not run, because an earlier call of {self.call.name} was done, and you were not given its result:",
            *map(_account, calls.values()),
            "If that is what you meant, it is done. If you want this call as well, make it once more.",
        ]
        skipped = e.Observed(self.call.id, "\n".join(lines), "skipped", "action")
        outcome = await self._outcome(await self._start(e.Called(self.call), skipped))
        if untold := [run for run, told in unheard.items() if told == UNTOLD]:
            # The model made this call's siblings without knowing these results, so let them reach the queue first.
            await asyncio.sleep(_BATCH_PAUSE)
        for run in untold:
            self.told.append(run)
            marks, told = _as_it_stands(calls[run]), clock.now() if calls[run].closed else TOLD_DONE
            await self.store.calls.record(run, told, tool=self._key, marks=marks, call_id=_TOLD_INSTEAD)
        return outcome

    async def _give(self, rested: Rested, *, joined: bool) -> Outcome:
        """The outcome of an indexed call, noted as told if it is the call's end."""
        outcome, call, calls = await self._outcome(rested), call_of(rested.run), self.store.calls
        if call.request and any(".repeat@" in ground for ground in call.request.grounds):
            for run in (await self.store.read(lambda: calls.done(self._key, self.marks)))[-1:]:
                outcome = replace(
                    outcome, text=f"{outcome.text}\nIt was done before: {_account(await self._call_in(run))}"
                )
        told = UNTOLD
        if rested.ended.final:
            self.told.append(rested.id)
            told = FORGOTTEN if outcome.status == "refused" else clock.now()
        if joined:
            marks = {*self.marks, *_as_it_stands(call)}
            await calls.record(rested.id, told, tool=self._key, marks=marks, call_id=self.call.id)
        elif told == FORGOTTEN or (told != UNTOLD and not rested.told):
            await calls.record(rested.id, told)
        return outcome

    async def _call_in(self, run: int) -> Call:
        return call_of(fold(await self.store.read(lambda: self.store.records(run))))

    async def _was_asked(self, call: KnownCall) -> bool:
        return bool(await self.store.read(lambda: self.store.records_of_kinds(call.run, [e.Requested])))

    async def _candidates(self, since: float | None) -> list[KnownCall]:
        calls = self.store.calls
        return await self.store.read(lambda: calls.candidates(self._key, self.marks, self.call.id, since))

    async def _start(self, *events: e.Event) -> Rested:
        return await advance_to_rest(self.spec, self.store, self.options._replace(events=events))

    async def _resume(self, run_id: str) -> Rested:
        while True:
            with suppress(RunBusy):  # Reads have no queue, so another caller may have this one just now.
                return await advance_to_rest(self.spec, self.store, self.options._replace(run_id=run_id))
            await asyncio.sleep(_BUSY_PAUSE)

    async def _outcome(self, rested: Rested) -> Outcome:
        call, attachments = call_of(rested.run), []
        for ref in call.attachments if call.closed else ():
            if data := await self.store.call(partial(self.store.blobs.get, ref.digest)):
                attachments.append(Attachment(data, name=ref.name))
        tool = self.toolbox.tools.get(self.call.name)
        return outcome_of(rested.run_id, rested.run, rested.ended, tool, attachments, self.told)

    @property
    def _key(self) -> str:
        return tool_key(self.spec.name, self.options.scope, self.options.conversation, self.call.name)


async def untell(store: Store, runs: Iterable[int]) -> None:
    """The outcome that gave these calls' ends has not reached its caller after all."""
    for run in runs:
        await store.calls.record(run, UNTOLD)


def _unheard(known: list[KnownCall], since: float | None) -> dict[int, float]:
    """The done actions that a call which has queued `since` was made in ignorance of, each with its `told`."""
    return {
        call.run: call.told
        for call in reversed(known)
        if call.done and (call.told == UNTOLD or (call.told_after(since) and call.call_id == _TOLD_INSTEAD))
    }


def _beside(waiting: list[Call], approved: list[Call]) -> str:
    """A new call may be one of these in other words, and each will run if it is approved."""
    others = [
        *(f"{_shown(call, 200)} was approved and not yet run" for call in approved[-_MOST_NAMED:]),
        *(f"{_shown(call, 200)} was waiting for an answer" for call in waiting),
    ]
    return f"it would be in addition to earlier calls, of which {' and '.join(others)}" if others else ""


def _account(call: Call) -> str:
    """A done action, with its result."""
    result = call.text if call.closed else "(its result is not available yet)"
    return f"{_shown(call)} gave: {result}"


def _shown(call: Call, limit: int = 1000) -> str:
    return f"{call.name}{excerpt(canonical(call.args), limit)}"


def _as_it_stands(call: Call) -> set[str]:
    """The fingerprints of the arguments that a call has been sent with, or waits with."""
    event = call.action.intent if call.action else call.request
    return {event.fingerprint, event.asked} - {""} if event else set()


def _marks(bound: BoundCall) -> tuple[str, ...]:
    return (bound.fingerprint, bound.asked) if bound.asked else (bound.fingerprint,)

"""What is particular to a run that is one call through a `Gate`: how it begins, queues and is taken up again."""

import asyncio
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

from surefoot.core import events as e
from surefoot.journal.calls import tool_key
from surefoot.journal.claim import Claim
from surefoot.journal.database import Lock
from surefoot.journal.store import Store
from surefoot.journal.writer import RunWriter
from surefoot.runtime.options import RunOptions, task_digest
from surefoot.runtime.spec import AgentSpec
from surefoot.threads import uninterrupted

ABANDONED = "Not run: its caller left before it began."
_NO_TASK = task_digest("", None)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05  # Seconds between tries at a lock that another process holds.
_queues: WeakValueDictionary[tuple[Any, ...], asyncio.Lock] = WeakValueDictionary()


class Queued:
    """Holds a turn in one of a conversation's queues, among all processes. Entering tells whether it had to wait."""

    def __init__(
        self, store: Store, scope: str | None, conversation: str | None, queue: str = "actions"
    ) -> None:
        self._store, self._name = store, f"{queue}:{scope!r} {conversation!r}"
        self._in_order = _queues.setdefault((asyncio.get_running_loop(), store, self._name), asyncio.Lock())
        self._lock: Lock | None = None

    async def __aenter__(self) -> bool:
        store, waited, pause = self._store, self._in_order.locked(), _FIRST_PAUSE
        await self._in_order.acquire()
        try:
            while True:
                await uninterrupted(store.call(self._take)) if store.shared else self._take()
                if self._lock:
                    return waited
                await asyncio.sleep(pause)
                waited, pause = True, min(pause * 2, _LONGEST_PAUSE)
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        try:
            if lock := self._lock:
                await self._store.release_in_thread(lock.release) if self._store.shared else lock.release()
        finally:
            self._in_order.release()

    def _take(self) -> None:
        self._lock = self._store.lock(self._name)


def begin(spec: AgentSpec, store: Store, claim: Claim, options: RunOptions) -> RunWriter:
    """The writer of a new call, whose run is its `options.events` so far."""
    writer = RunWriter(store, claim, (), None, options.listen)
    for event in (e.Started(spec.name, spec.kind, _NO_TASK), *options.events):
        writer.record("", event)
    if not (options.unaffected and claim.deferred):  # A deferred claim looks for a stop again as it writes.
        take_up(spec, writer, options.events, options)
    return writer


def returns_at_once(writer: RunWriter) -> bool:
    """Whether a new call's last write is the last thing that its caller waits for, and so may mark it as told.

    A crash between that mark and the return makes the retry a repeat, so nothing slow may come between them.
    """
    claim, run = writer.claim, writer.run
    if not claim.id or claim.rolls_up or run.veto:  # Without an id, it is not known whether it rolls up.
        return False
    return not any(call.attachments for call in run.tracks[""].calls)


def take_up(spec: AgentSpec, writer: RunWriter, events: Sequence[e.Event], options: RunOptions) -> None:
    """Record what this driver's turn begins with. `events` are those of the run before it."""
    claim, run, store = writer.claim, writer.run, writer.store
    if not run.stop and (stop := store.conversation_stop(claim.scope, str(claim.conversation))):
        writer.record("", stop)
    call = next(iter(run.tracks[""].batch.values()), None)
    if call is None or call.action or call.outcome:
        return
    called = next(event for event in events if isinstance(event, e.Called))
    if not options.attended and not any(isinstance(event, e.Requested) for event in events):
        # Nobody is waiting for it, and its caller may since have asked for the same thing in other words.
        writer.record("", e.Observed(call.id, ABANDONED, "skipped", "action" if called.marks else "read"))
    elif called.marks and not ((rules := spec.policy.rules.actions.get(call.name)) and rules.allow_repeats):
        # The ledger knows an action only as it was done. This index also knows it as it was before an edit.
        tool = tool_key(claim.agent, claim.scope, claim.conversation, call.name)
        if times := len(store.calls.done(tool, called.marks)):
            run.count_as_done(called.marks, times)

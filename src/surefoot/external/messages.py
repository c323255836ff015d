"""What the user says behind a gate. Each message is a run of its own, and may answer a confirmation."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from surefoot import clock
from surefoot.core.arguments import digest
from surefoot.core.verdicts import Approve, Reject
from surefoot.errors import SurefootError
from surefoot.journal.store import Store
from surefoot.policy.policy import Policy, is_yes
from surefoot.runtime.calls import Queued
from surefoot.runtime.confirmations import USER
from surefoot.runtime.host import advance_to_rest
from surefoot.runtime.options import RunOptions, checked_task
from surefoot.runtime.spec import AgentSpec

_WITHDRAWN = "their next message did not confirm it. If they still want it, call again to ask them afresh"


class Said(NamedTuple):
    """In a framework's history, a message from the user."""

    text: str


class Returned(NamedTuple):
    """In a framework's history, the result of one of the gate's calls."""

    call_id: str


History = Sequence[Said | Returned]


async def hear(
    spec: AgentSpec, store: Store, options: RunOptions, text: str, *, answers: bool = True
) -> None:
    """Journal a message. With `answers`, it is newer than whatever confirmation is open."""
    if not text.strip():
        return
    conversation = store.conversation(options.scope, str(options.conversation), 0)
    waiting = await store.read(conversation.confirmations) if answers else []
    asked = [(gate, request) for _, gate, request in waiting if not request.is_expired(clock.now())]
    guards = [
        replace(guard, moments=("input",), tools=None) for guard in spec.guards if "input" in guard.moments
    ]
    listener = replace(
        spec, tools=(), toolsets=(), policy=Policy(), guards=guards, deps=spec.deps if guards else None
    )
    rested = await advance_to_rest(listener, store, options._replace(task=checked_task(text)))
    if not any(gate == spec.name for gate, _ in asked):
        return
    # Of several, another gate's are withdrawn too. Left alone, one would be confirmed when that gate hears this.
    for _, request in asked:
        yes = len(asked) == 1 and rested.ended.status == "completed" and is_yes(text, request.yes)
        answer = Approve(by=USER) if yes else Reject(_WITHDRAWN, by=USER)
        with suppress(SurefootError):  # It may have been answered meanwhile, as with a button.
            await store.call(partial(store.answer, request.id, answer))


async def catch_up(spec: AgentSpec, store: Store, options: RunOptions, history: History) -> None:
    """Hear what is new in a history that a framework hands over whole, with every call.

    An old "yes" must never pass for a new one, however the history was trimmed or replayed. So a message is known
    by its text and by how often that came before, which trimming can only lower. A yes is known by the call that it
    follows, so sending it again after a crash is no second yes. And a message that a call follows answers nothing.
    """
    last_call = max((place for place, item in enumerate(history) if isinstance(item, Returned)), default=-1)
    messages: dict[str, tuple[str, bool]] = {}
    counts: Counter[tuple[type, str]] = Counter()
    after = ""
    for place, item in enumerate(history):
        counts[type(item), item[0]] += 1
        times = str(counts[type(item), item[0]])
        if isinstance(item, Returned):
            after = f"{item.call_id}#{times}"
        elif item.text.strip():
            yes, answers = is_yes(item.text, spec.policy.rules.yes), place > last_call
            if answers or not yes:
                whose = spec.name, options.scope or "", str(options.conversation)
                messages[digest(*whose, item.text, after if yes and after else times)] = item.text, answers
    # Even with nothing new: a call beside this one may have stored a message, and not yet the answer that it gives.
    async with Queued(store, options.scope, options.conversation, "messages"):
        new = await store.read(partial(store.calls.missing, [*messages]))
        for run_id, (text, answers) in messages.items():
            if run_id in new:
                await hear(spec, store, options._replace(run_id=run_id), text, answers=answers)

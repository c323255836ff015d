"""What a conversation's next message does to a request for the user's confirmation.

A yes is a short run of its own, which names the request that it answers. So it counts once, even if its caller
sends it again under the same run id. The run that asked then goes on, and its result is the turn's.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.fold import fold
from surefoot.core.result import Result
from surefoot.core.verdicts import Approve
from surefoot.errors import SurefootError
from surefoot.journal.claim import Claim
from surefoot.journal.store import Store
from surefoot.journal.writer import RunWriter
from surefoot.policy.policy import is_yes

USER = "the user"


def read_message(store: Store, claim: Claim, message: str) -> e.Agreed | None:
    """For a new turn: the yes that `message` is. If it is none, every open confirmation is withdrawn."""
    assert claim.conversation is not None
    waiting = store.conversation(claim.scope, claim.conversation, claim.id).confirmations()
    live = [(run, agent, r) for run, agent, r in waiting if not r.is_expired(clock.now())]
    agreed = None
    match live:
        case [(run, claim.agent, request)] if is_yes(message, request.yes):
            records = store.records(run)
            asked = next(at for at, _, event in records if event == request)
            # A turn that began since then found the run interrupted. So this yes may be meant for that turn.
            if all(store.records(id, until=1)[0].at <= asked for id, _, _ in store.turns(claim, 1)):
                agreed = e.Agreed(run, request.id, len(fold(records).done))
    # The turn that asked is over: were it to go on, it would answer a message that is no longer the last.
    for run in dict.fromkeys(run for run, _, _ in waiting if not agreed or run != agreed.run_id):
        store.stop(run, USER, "their next message did not confirm it, so the request is withdrawn")
    return agreed


async def approve(writer: RunWriter, agreed: e.Agreed) -> None:
    """Store the yes, and then answer with it. After a crash this is done again, and changes nothing."""
    await writer.flush()
    with suppress(SurefootError):  # It was answered meanwhile, or has just expired. That run's result tells.
        await writer.store.call(lambda: writer.store.answer(agreed.request, Approve(by=USER)))
    writer.record("", e.Ended("completed", "answer", f"a yes, with which run {agreed.run_id} goes on"))
    await writer.flush()


def as_turn(result: Result[Any], agreed: e.Agreed) -> Result[Any]:
    """Without the actions that were reported before the user was asked."""
    return replace(result, actions=result.actions[agreed.done :])

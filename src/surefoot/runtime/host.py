"""The one way to start, resume, submit or take over a run: claim it, drive it as far as it goes, and let go."""

import asyncio
import logging
import os
import traceback
import warnings
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from surefoot.core import events as e
from surefoot.core.budget import Budget, overridden
from surefoot.core.decide import halted, out_of_time
from surefoot.core.result import Result, result_of
from surefoot.core.state import Run
from surefoot.errors import RunBusy, SurefootError
from surefoot.gate import approvals
from surefoot.journal.claim import Claim
from surefoot.journal.journal import default_url, store_of
from surefoot.journal.store import Store
from surefoot.journal.writer import RunWriter
from surefoot.runtime import calls, confirmations, conversation, other_turns, policy_hints
from surefoot.runtime.attachments import require_seen
from surefoot.runtime.driver import SUBMITTED, drive
from surefoot.runtime.options import RunOptions, task_digest
from surefoot.runtime.runner import ActiveRun
from surefoot.runtime.spec import AgentSpec, Hosted
from surefoot.secrets import cause_of
from surefoot.text import one_line
from surefoot.threads import uninterrupted

T = TypeVar("T")
logger = logging.getLogger("surefoot")


class Rested(NamedTuple):
    """A run as its driver left it."""

    id: int
    run_id: str
    run: Run
    ended: e.Ended
    told: bool  # It is a call whose last write marked it as told.


def advance(
    agent: Hosted[T], options: RunOptions, on_claim: Callable[[], None] | None = None
) -> Coroutine[Any, Any, Result[T]]:
    """Take a run of an agent or a workflow as far as it goes. Bad options raise at once."""
    options = options.checked()
    if agent._spec.kind == "call" and options.task is not None:
        raise SurefootError(f"{agent._spec.name} is a Gate, which takes calls and no tasks; use an Agent")
    return _advance(agent._spec, store_for(agent), options, on_claim)


def store_for(agent: Hosted[Any]) -> Store:
    """Where its runs are kept."""
    if agent._journal is None and not os.environ.get("SUREFOOT_JOURNAL"):
        _warn_of_a_new_default(agent._spec)
    return store_of(agent.journal)


def spec_of(agent: Hosted[Any]) -> AgentSpec:
    return agent._spec


def options_of(agent: Hosted[Any]) -> dict[str, Any]:
    """What its constructor was given."""
    return agent._options


def require_same(
    agent: AgentSpec,
    options: RunOptions,
    *,
    owner: str,
    scope: str | None,
    conversation: str | None,
    first: e.Event | None,
) -> None:
    """Raise unless `options` name the same work as the stored run, whose first event is `first`."""
    given_and_stored = {"scope": (options.scope, scope), "conversation": (options.conversation, conversation)}
    if isinstance(first, e.Started) and options.task is not None:
        given_and_stored["task"] = task_digest(options.task, options.attachments), first.digest
    for what, (given, stored) in given_and_stored.items():
        if given not in (None, stored):
            raise SurefootError(
                f"run {options.run_id} exists with another {what}; give new work a new run_id"
            )
    if owner != agent.name or (isinstance(first, e.Started) and first.kind != agent.kind):
        raise SurefootError(
            f"run {options.run_id} belongs to {owner!r}, not {agent.name!r}; resume it with that"
        )


async def _advance(
    spec: AgentSpec, store: Store, options: RunOptions, on_claim: Callable[[], None] | None
) -> Result[Any]:
    assert options.run_id is not None
    call = await store.read(partial(store.find, options.run_id)) if spec.kind == "call" else None
    async with calls.Queued(store, call.scope, call.conversation) if call else nullcontext():
        _, run_id, run, ended, _ = await advance_to_rest(spec, store, options, on_claim)
    if run.agreed and not options.submit:
        asked = options._replace(task=None, run_id=run.agreed.run_id)
        return confirmations.as_turn(await _advance(spec, store, asked, None), run.agreed)
    return result_of(run_id, run, ended, lambda _: spec.answer_of(run.tracks[""]))


async def advance_to_rest(
    spec: AgentSpec, store: Store, options: RunOptions, on_claim: Callable[[], None] | None = None
) -> Rested:
    """`advance`, for a `Gate`, which has checked the options and needs more than a `Result`."""
    budget = overridden(spec.budget, options.budget)
    if options.attachments and spec.models:
        require_seen(spec.models, options.attachments)
    if budget.usd is not None:
        for reachable in spec.reachable(children=True):
            reachable.require_prices()
    await policy_hints.warn_once(spec, store)
    assert options.run_id is not None
    claim = await store.claim(
        options.run_id,
        agent=spec.name,
        scope=options.scope,
        conversation=options.conversation,
        origin=options.origin,
        create=options.task is not None or bool(options.events),
        turn=spec.kind != "call",
        takeover=options.takeover,
        defer=bool(options.events),
    )
    try:
        reads_turns = claim.conversation and (spec.kind != "call" or store.shared)
        if claim.is_new and not (reads_turns or options.answers):  # Then there is little to read.
            writer = _open(spec, store, claim, options)
        else:
            writer = await uninterrupted(store.call(lambda: _open(spec, store, claim, options)))
        if on_claim:
            on_claim()
        root = writer.run.tracks[""]
        if agreed := writer.run.agreed:
            if not root.ended:
                await uninterrupted(confirmations.approve(writer, agreed))
            ended = SUBMITTED
        elif options.submit and writer.claim.count and root.task is not None:  # It was submitted before.
            ended = writer.rested or SUBMITTED
        else:
            ended = root.ended or await _drive_and_record(spec, writer, options, budget)
        if spec.kind == "call" and writer.run.veto:  # In an agent's run, nothing more would happen either.
            stop = partial(
                store.stop_conversation, claim.scope, str(claim.conversation), "a guard", writer.run.veto
            )
            await uninterrupted(store.call(stop))
        return Rested(claim.id, claim.name, writer.run, ended, claim.tells)
    finally:
        await store.release(claim)


def _open(spec: AgentSpec, store: Store, claim: Claim, options: RunOptions) -> RunWriter:
    """Read the run. The events that begin this driver's turn are recorded, and not yet stored."""
    if options.events:
        return calls.begin(spec, store, claim, options)
    records = claim.load()
    first = records[0].event if records else None
    require_same(
        spec, options, owner=claim.agent, scope=claim.scope, conversation=claim.conversation, first=first
    )
    if any(isinstance(record.event, e.Agreed) for record in records[:3]):
        return RunWriter(store, claim, records, None, None)
    for request, answer in (options.answers or {}).items():
        store.answer(request, answer, driving=claim)

    agreed, has_turns = None, claim.conversation and spec.kind != "call"
    if not isinstance(first, e.Started):
        if has_turns:
            agreed = confirmations.read_message(
                store, claim, "" if options.attachments else options.task or ""
            )
        turns, summary = conversation.turns_before(store, claim) if has_turns else ((), "")
        if turns:
            _require_taken_up(store, claim, *turns[-1])
        asked = task_digest(options.task or "", options.attachments)
        first = e.Started(
            spec.name,
            spec.kind,
            asked,
            spec.briefing,
            turns,
            summary,
            other_turns.changed_states(store, turns),
        )
    if agreed:
        writer = RunWriter(store, claim, records, None, None)
        for event in (first, e.Tasked(options.task or ""), agreed):
            writer.record("", event)
        return writer
    writer = RunWriter(store, claim, records, conversation.read_turns(store, first), options.listen)
    if not records:
        writer.record("", first)
    elif writer.run.tracks[""].ended:
        return writer
    else:
        writer.record("", e.Woke())
        approvals.take_in(writer, claim.inbox())
    if has_turns:
        other_turns.catch_up(writer, resumed=bool(records))
    elif spec.kind == "call":
        calls.take_up(spec, writer, [record.event for record in records], options)
    return writer


def _require_taken_up(store: Store, claim: Claim, turn: str, seq: int) -> None:
    """A run's history is fixed when it begins. Behind a queued turn, it would never see what that one does."""
    run = store.find(turn)
    if run and run.reason == "pending" and store.records(run.id, after=seq - 1)[0].event == SUBMITTED:
        raise RunBusy(
            f"conversation {claim.conversation} has a turn, run {turn}, that no worker has taken up yet;"
            " wait for it, or stop it"
        )


async def _drive_and_record(
    spec: AgentSpec, writer: RunWriter, options: RunOptions, budget: Budget
) -> e.Ended:
    """Drive the run, and journal how it came to rest."""
    count = writer.claim.count
    try:
        try:
            ended = await _drive(spec, writer, options, budget)
        except Exception as error:
            if writer.broken or (isinstance(error, SurefootError) and writer.claim.count == count):
                raise  # Either nothing can be stored, or nothing has changed and this is only a refusal.
            if not isinstance(error, SurefootError):  # Its message and values may hold secrets.
                logger.debug(
                    "run %s failed in %s",
                    writer.claim.name,
                    "".join(traceback.format_tb(error.__traceback__)),
                )
            ended = e.Ended("failed", "error", one_line(cause_of(error), 1000))
        except GeneratorExit:  # From the collector, whose thread may hold the very lock that a write needs.
            raise
        except BaseException as error:
            with suppress(SurefootError):  # What was paid for is kept, and the run can be resumed.
                if isinstance(error, asyncio.CancelledError):
                    await uninterrupted(writer.flush())
                else:
                    writer.flush_blocking()
            raise
        ended = _as_it_stands(writer, ended)
        # A look at a waiting run leaves no trace.
        if writer.recorded > 1 or writer.stored or ended != writer.rested:
            writer.record("", ended)
            if writer.claim.deferred and ended.final:
                writer.claim.tells = calls.returns_at_once(writer)
            await writer.flush_to_the_end()
    except SurefootError as error:
        if writer.broken and writer.claim.count and not isinstance(error, RunBusy):
            name = writer.claim.name
            raise SurefootError(
                f"{error}. Run {name} has begun, and may have done actions: resume it with run_id={name!r},"
                " and do not start it anew"
            ) from None
        raise
    return ended


def _as_it_stands(writer: RunWriter, ended: e.Ended) -> e.Ended:
    """A stop outranks any ending but a final one, and an open action outranks a stop."""
    if not (action := writer.run.open_action):
        return ended if ended.final else halted(writer.run) or ended
    if ended.status != "stopped":
        return ended
    if action.request:
        return approvals.waiting_for(action.request)
    return e.Ended("waiting", "pending", f"{action.name} is not confirmed yet")


async def _drive(spec: AgentSpec, writer: RunWriter, options: RunOptions, budget: Budget) -> e.Ended:
    run = writer.run
    if (halt := halted(run)) and not run.open_action:
        return halt
    deadline = asyncio.timeout(None)
    try:
        async with AsyncExitStack() as toolsets, deadline:
            active = ActiveRun(writer, options, budget, toolsets, deadline)
            active.reset_deadline()
            while True:
                last_action = run.last_action
                ended = await drive(await active.root(spec))
                # One track may have waited for another's action, which has been settled since.
                held_up = ended.reason in ("pending", "unknown_outcome") and not run.open_action
                if not held_up or run.last_action is last_action:
                    return ended
    except TimeoutError:
        if not deadline.expired():
            raise
        return out_of_time(budget.seconds or 0)


def _warn_of_a_new_default(spec: AgentSpec) -> None:
    specs = spec.reachable(children=True)
    acts = any(each.toolsets or any(tool.kind == "action" for tool in each.tools) for each in specs)
    if acts and not os.path.exists(url := default_url()):
        warnings.warn(
            f"{spec.name} has actions, and is creating a new journal at {url}. The journal holds the daily"
            " caps and idempotency keys, so name one that lasts: journal=..., --journal or SUREFOOT_JOURNAL",
            stacklevel=5,
        )

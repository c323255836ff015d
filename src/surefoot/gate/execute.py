"""Takes an action from wherever it stands to its result.

    authorize -> sync the intent -> call the function -> find out what happened -> settle

Recovery is the same path, entered at the fourth stage. From there on `core/action.py` decides every step, and
this file only looks at the world and does as it is told.
"""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from surefoot import clock
from surefoot.core import action as rules
from surefoot.core import events as e
from surefoot.core.decide import called_off, halted
from surefoot.core.state import Call
from surefoot.core.verdicts import Done, Failed, Finding, Pending, Resend, strictest
from surefoot.errors import SurefootError, ToolError
from surefoot.gate import approvals, authorize
from surefoot.gate.attempt import Attempt, NotCalled, Unfinished
from surefoot.gate.binding import BoundCall, bind_intended, bind_recorded
from surefoot.gate.caller import Caller
from surefoot.gate.results import close, from_json, observe
from surefoot.secrets import describe
from surefoot.threads import invoke, uninterrupted

_FINDINGS: dict[type, Any] = {Done: "done", Failed: "failed", Pending: "pending", Resend: "resend"}


async def act(caller: Caller, call: Call) -> e.Ended | None:
    """Returns why the run has to wait for this action's outcome, or for another's, if it has to."""
    async with caller.one_action:
        repeats = caller.run.repeats_changed
        if call.action:
            bound: BoundCall | None = _as_intended(caller, call, call.action.intent)
        elif other := caller.run.open_action:
            reason = "unknown_outcome" if other.request else "pending"
            return e.Ended("waiting", reason, f"{other.name} has to be settled first")
        elif called_off(caller.run, call.path):
            return None
        elif name := await _open_elsewhere(caller):
            return e.Ended("waiting", "pending", f"{name} has to be settled first")
        else:
            bound = await authorize.authorize(caller, call, authorize.held_tool(caller, call.name))
        if bound is None:
            return None
        if caller.substitute:
            bound = bound._replace(tool=caller.substitute(bound.tool))
        runner = ActionRunner(caller, bound, repeats)
        return await uninterrupted(runner.run(), runner.leave)


async def _open_elsewhere(caller: Caller) -> str:
    """Behind a `Gate` each call is a run, so there the whole conversation has one open action at most."""
    claim, ledger = caller.writer.claim, caller.writer.store.ledger
    if caller.run.tracks[""].started.kind != "call" or claim.is_new:  # The `Gate` has looked for a new one.
        return ""
    entries = await caller.writer.store.read(lambda: ledger.open_in(claim.scope, str(claim.conversation)))
    return entries[0].action if entries else ""


def _as_intended(caller: Caller, call: Call, intent: e.Intended) -> BoundCall:
    """An open action, with exactly the arguments that it was begun with."""
    tool = caller.toolbox.tools.get(call.name)
    problem = "now has it on another server" if tool and tool.origin else "no longer has that action"
    if tool and tool.kind == "action" and tool.origin == intent.origin:
        if bound := bind_intended(call, tool, intent):
            return bound
        problem = "now takes other arguments for it"
    raise SurefootError(
        f"run {caller.writer.claim.name} has begun {call.name}, and {caller.toolbox.owner} {problem};"
        " resume with the code that began it"
    )


def _now() -> rules.Now:
    return rules.Now(clock.now(), e.Uptime(*clock.uptime()))


@dataclass
class ActionRunner:
    caller: Caller
    bound: BoundCall
    repeats: int  # The run's `repeats_changed` when the call was authorized. A late report raises it.
    seen: rules.Observation = field(default_factory=rules.Observation)
    attempt: Attempt | None = None  # The latest, if this driver made it.
    returned: Any = None
    check_errors: int = 0
    # This driver is the first on its machine to count the time since the attempt.
    started_count: bool = False
    leaving: bool = False

    @property
    def call(self) -> Call:
        return self.bound.call

    @property
    def action(self) -> rules.Action:
        assert self.call.action is not None
        return self.call.action

    def leave(self) -> None:
        """The caller was cancelled: finish what is under way, and start nothing."""
        self.leaving = True

    async def run(self) -> e.Ended | None:
        caller, call, tool = self.caller, self.call, self.bound.tool
        if call.action is None:
            await self._begin()
            if call.action is None:
                return None
        elif self.action.done:  # It crashed while its result was before the guards.
            found = self.action.resolution or (await self._check(0) if tool.checker else None)
            await self._report(getattr(found, "value", None))
            return None
        else:
            await self._look()

        declared = rules.Declared(
            bool(tool.checker), tool.idempotent_for, tool.resends, tool.wait, tool.pending_for
        )
        began = clock.uptime()[1]
        while True:
            now = _now()
            seen = self.seen._replace(
                waited=now.uptime.seconds - began,
                asked=call.request is not None,
                stopped=halted(caller.run) is not None,
                leaving=self.leaving,
            )
            match rules.next_step(self.action, declared, seen, now):
                case rules.Settle(outcome):
                    await self._settle(outcome)
                    return None
                case rules.Check(policy=True):
                    self.seen = seen._replace(refusal=await self._refusal())
                case rules.Check(since_attempt):
                    finding = await self._check(since_attempt)
                    self._record_finding(finding, since_attempt, now)
                    self.seen = seen._replace(finding=finding)
                case rules.Send():
                    await self._send(replace(self.action.intent, uptime=now.uptime))
                case rules.Sleep(seconds):
                    await caller.writer.flush()
                    await clock.sleep(seconds)
                    # A Resend still holds after a pause, unless the function was running when it was found.
                    holds = isinstance(seen.finding, Resend) and not seen.running
                    self.seen = rules.Observation(
                        finding=seen.finding if holds else None, pauses=seen.pauses + 1
                    )
                    await self._look()
                case rules.Ask(why):
                    return self._ask(why)
                case rules.Rest(why):
                    self._hand_on_count(now)
                    message = f"{call.name} is not confirmed yet{': ' if why else ''}{why}"
                    return e.Ended("waiting", "pending", caller.error_text(message))

    async def _begin(self) -> None:
        """Make the first attempt, unless a stop or the ledger is in the way."""
        bound, arguments = self.bound, self.bound.arguments
        intent = e.Intended(
            self.call.id,
            str(uuid.uuid4()),
            arguments.json,
            bound.fingerprint,
            bound.tool.origin,
            idempotent=bound.tool.idempotent_for is not None,
            exact=arguments.exact,
            asked=bound.asked,
            uptime=_now().uptime,
        )
        await self._send(intent)

    async def _send(self, intent: e.Intended) -> None:
        """Sync the intent, and then call the function. Only the first intent reserves against the caps."""
        caller, bound, first = self.caller, self.bound, self.call.action is None
        if self._withheld(first):
            return
        values = bound.copy().arguments.values  # The function may change them.
        reservation = bound.reservation if first else None
        objections = await caller.writer.intend(
            caller.track.path, intent, reservation, lambda ruling: not authorize.approved(bound, ruling)
        )
        if objections:
            authorize.record_rulings(caller, bound, objections)
        elif objections is not None:  # A stop or a report is waiting.
            await approvals.read_inbox(caller.writer)
        else:
            try:
                if self._withheld(first):
                    raise NotCalled
                await self._attempt(values)
            except NotCalled as cause:
                caller.record(e.Unsent(self.call.id, intent.key, first))
                await caller.writer.flush()
                if cause.args:
                    raise SurefootError(f"{self.call.name} was not called: {cause}") from None

    async def _refusal(self) -> str:
        """Why a validator or a hard rule now forbids sending it again, or "" if none does."""
        try:
            bind_recorded(self.call, self.bound.tool, self.action.intent)
        except ToolError as error:
            return f"its arguments are no longer valid ({error})"
        verdict, why = strictest(await authorize.policy_rulings(self.caller, self.bound))
        return why if verdict == "reject" else ""

    def _withheld(self, first: bool) -> bool:
        """Whether the function must not be called now. A cancelled step may still resend what it has begun."""
        run = self.caller.run
        if first and run.repeats_changed != self.repeats:
            return True  # It has to be authorized again.
        return self.leaving or bool(called_off(run, self.call.path) if first else halted(run))

    async def _attempt(self, values: dict[str, Any]) -> None:
        caller, tool = self.caller, self.bound.tool
        if self.call.request:
            approvals.withdraw(caller.writer, self.call.request)
            await caller.writer.flush()
        attempt = Attempt(caller, self.call, tool)
        outcome: Done | Failed | None = None
        try:
            self.returned = await attempt.make(values)
            outcome, error = Done(self.returned), ""
        except NotCalled:
            raise
        except Unfinished as cause:
            error = str(cause)
        except Exception as raised:
            error = str(raised) if isinstance(raised, ToolError) else describe(raised)
            outcome = Failed(error) if isinstance(raised, (ToolError, *tool.fails_on)) else None
            error = caller.error_text(error or "ToolError")
        self.attempt = attempt
        self.seen = rules.Observation(outcome, back_off=True, pauses=self.seen.pauses)
        # Where the call alone settles the action, `Settled` says all there is to say.
        if not rules.is_conclusive(outcome, self.action, has_check=bool(tool.checker)):
            caller.record(e.Attempted(self.call.id, error, not attempt.running, _now().uptime))
            await caller.writer.flush()
        await self._look()

    async def _look(self) -> None:
        """Read the inbox, and see whether the function is running. Journals its end, if that is news."""
        await approvals.read_inbox(self.caller.writer)
        action, store = self.action, self.caller.writer.store
        ending, running = action.ending, False
        if not (self.seen.outcome or (ending and ending.over)):
            running = self.attempt.running if self.attempt else store.is_attempting(action.intent.key)
            # Without a lock to probe, another machine's worker may only be frozen.
            over = not running and (self.attempt is not None or not store.shared)
            if ending is None or over:
                # It ended no earlier than now, for all we know: its process may have been blocked, or asleep.
                lost = "its driver left while it ran" if running else "its process ended while it ran"
                self.caller.record(
                    e.Attempted(self.call.id, ending.error if ending else lost, over, _now().uptime)
                )
        self.seen = self.seen._replace(running=running)

    async def _check(self, since_attempt: float) -> Finding | rules.CheckError:
        tool, action = self.bound.tool, self.action
        assert tool.checker is not None
        await self.caller.writer.flush()
        context = self.caller.context(
            key=action.intent.key,
            since_attempt=since_attempt,
            approved=self.call.approval is not None,
            _saved=dict(action.saved),
        )
        bound = self.bound
        # A check may change its values, so it gets its own while they still validate.
        with suppress(ToolError):
            bound = bound.copy()
        try:
            async with asyncio.timeout(max(tool.timeout, 10)):
                keywords = tool.checker.keywords(context, bound.arguments.values)
                finding = await invoke(tool.checker.function, **keywords)
            if not isinstance(finding, Finding):
                raise TypeError(f"it returned {type(finding).__name__}, not Done, Pending, Failed or Resend")
        except Exception as error:
            self.check_errors += 1
            return rules.CheckError(describe(error), self.check_errors)
        self.check_errors = 0
        return finding

    def _record_finding(
        self, finding: Finding | rules.CheckError, since_attempt: float, now: rules.Now
    ) -> None:
        """A finding is news if it differs from the last, or starts the count of time on this machine."""
        action, kind = self.action, _FINDINGS.get(type(finding), "error")
        why = self.caller.error_text(str(getattr(finding, "why", "")))
        starts_count = not self.seen.running and now.uptime.boot not in action.ages
        self.started_count |= starts_count
        if starts_count or not action.checked or (action.checked.finding, action.checked.why) != (kind, why):
            self.caller.record(
                e.Checked(self.call.id, kind, why, since_attempt, now.uptime if starts_count else None)
            )

    def _hand_on_count(self, now: rules.Now) -> None:
        """After a machine's first look, journal how long it waited: the next look may be another machine's."""
        action = self.action
        if (
            (self.attempt or self.started_count)
            and action.checked
            and self.seen.pauses
            and not self.seen.running
        ):
            self.caller.record(
                replace(action.checked, since_attempt=action.since_attempt(now), uptime=now.uptime)
            )

    async def _settle(self, outcome: Done | Failed) -> None:
        caller, call = self.caller, self.call
        if call.request:
            approvals.withdraw(caller.writer, call.request)
        caller.record(e.Settled(call.id, self.action.intent.key, isinstance(outcome, Done)))
        if isinstance(outcome, Done):
            await self._report(self.returned if outcome.value is None else outcome.value)
        else:
            close(caller, call, "failed", f"{call.name} failed, and had no effect: {outcome.why}")
            await caller.writer.flush()

    async def _report(self, value: Any) -> None:
        if (said := self.action.resolution) and value is said.value:
            value = from_json(self.bound.tool, value)
        await observe(self.caller, self.bound, value)
        self.caller.writer.flush_soon()

    def _ask(self, why: str) -> e.Ended:
        call = self.call
        if not call.request:
            why = self.caller.error_text(f"it is not known whether {call.name} took effect: {why}")
            why += f" (key {self.action.intent.key})"
            self.caller.record(
                e.Requested(approvals.request_id(), "outcome", call.name, call.args, why, call.id)
            )
        assert call.request is not None
        return approvals.waiting_for(call.request)

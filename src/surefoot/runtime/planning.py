"""One model call: charged before it is made, retried where that can help, and read into events."""

import asyncio
import logging
import random
import secrets
from dataclasses import replace
from decimal import Decimal
from typing import Any

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.budget import Allowance, Budget, Ceiling, Spend, allow, out_of_steps
from surefoot.core.claims import unsupported_claim
from surefoot.core.decide import MAX_CALLS, ModelLimits, halted
from surefoot.core.fold import OUTPUT_TYPE
from surefoot.core.messages import Tokens, ToolCall
from surefoot.core.verdicts import Ruling
from surefoot.errors import SurefootError
from surefoot.gate import approvals
from surefoot.gate.guarding import run_guards, view
from surefoot.gate.policies import facts_of
from surefoot.guards.narrowing import choices
from surefoot.models.base import ModelError, Prompt, Reply
from surefoot.runtime import tracing
from surefoot.runtime.attachments import require_seen
from surefoot.runtime.halts import Halt
from surefoot.runtime.runner import TrackRunner
from surefoot.secrets import describe, scrub
from surefoot.text import one_line, well_formed

PROVIDER_SAFETY = "provider_safety"  # The guard's name, in the ruling for a provider's safety stop.
BACKOFF = (0.5, 1, 2)
LONGEST_WAIT = 60  # A server that asks for more gets it, but without a process waiting.
_ROOMY = 1024  # Tokens of output that are worth waiting for, while other calls hold the budget.
_RESERVATION_TRIES = 3  # Another process may take what was left a moment ago.

logger = logging.getLogger("surefoot")


async def prepare(runner: TrackRunner) -> None:
    model = runner.model
    try:
        require_seen([model], runner.track.attachments)
        with runner.active.untimed():
            await model.prepare()
    except SurefootError as error:
        if not isinstance(error, ModelError) and model is runner.spec.models[-1]:
            raise  # A missing key is a mistake in the set-up, unless another model can take over.
        return _give_up(runner, str(error))
    runner.limits = ModelLimits(model.name, model.max_output, model.window, model.cost)


async def others_finished(runner: TrackRunner) -> bool:
    """Wait for another track's model call, if there is one: it holds its worst case, and will use less."""
    if in_flight := runner.active.in_flight:
        await asyncio.wait(in_flight, return_when=asyncio.FIRST_COMPLETED)
        return True
    return False


async def plan(runner: TrackRunner, allowance: Allowance) -> None:
    model, track, toolbox = runner.model, runner.track, runner.toolbox
    pause = track.not_before.get(model.name, 0) - clock.now() if track.not_before else 0
    if pause > LONGEST_WAIT:
        return _give_up(
            runner, f"{model.name} asked not to be called for another {pause:,.0f} s; run again then"
        )
    if pause > 0:
        await runner.writer.flush()
        return await clock.sleep(pause)
    if allowance.output < _ROOMY and allowance.output < model.max_output and await others_finished(runner):
        return

    if track.instructions != runner.instructions:  # The code has changed since the track began.
        return runner.record(e.Instructed(runner.instructions))

    messages, attachments = await runner.active.attachments.view_for(model, track.history)
    if not runner.spend_caps:
        runner.record(e.Prompted(model.name, *allowance))
    elif reserved := await _reserve(runner, allowance):
        allowance = reserved
    else:
        return
    prompt = Prompt(
        instructions=track.instructions,
        messages=messages,
        attachments=attachments,
        tools=toolbox.specs,
        output_schema=runner.spec.output.schema,
        max_output=allowance.output,
        dropped_replies=track.history.dropped_replies,
        choices=lambda: choices(
            runner.spec.policy, facts_of(runner).seen, view(runner, "model"), list(toolbox.tools.values())
        ),
    )
    runner.active.in_flight.add(flight := asyncio.get_running_loop().create_future())
    try:
        reply = await _call(runner, prompt)
    finally:
        runner.active.in_flight.remove(flight)
        flight.set_result(None)
    if reply:
        await _take(runner, reply)


async def _reserve(runner: TrackRunner, allowance: Allowance) -> Allowance | None:
    """Charge the call's worst case under `[spend]`. Its output is cut to what is left, as under a budget.

    None if the caller should decide again, because a call that held some of the cap has ended.
    """
    model, writer, caps = runner.model, runner.writer, runner.spend_caps

    def left_now() -> Decimal:
        return min(cap.limit - writer.store.spent(writer.claim.scope, cap.per_scope) for cap in caps)

    left = min(cap.limit for cap in caps)
    why = f"model calls are capped at ${left} a day, and the next could cost more"
    async with runner.active.reserving:  # Or two tracks could both take the rest of the run's own budget.
        if out_of_steps(runner.ceilings):
            return None
        for _ in range(_RESERVATION_TRIES):
            rest = Ceiling(Budget(tokens=None, usd=max(left, Decimal(0))), Spend())
            fitted = allow([*runner.ceilings, rest], allowance.input, allowance.output, model.cost)
            if not isinstance(fitted, Allowance):
                if fitted.ceiling is not rest:
                    return None
                break
            prompted = e.Prompted(model.name, fitted.input, fitted.output, fitted.usd)
            if not (why := await writer.prompt(runner.track.path, prompted, caps)):
                return fitted
            left = await writer.store.read(left_now)
    if await others_finished(runner):
        return None
    raise Halt(e.Ended("stopped", "usd", why))


def streams(runner: TrackRunner) -> bool:
    """Whether text goes to the listener as it comes. Otherwise an answer goes whole, once it has passed."""
    return not (runner.buffers_output or runner.spec.output.typed or runner.spec.kind != "agent")


async def _call(runner: TrackRunner, prompt: Prompt) -> Reply | None:
    """If this is interrupted nothing more is journaled, so the worst case stays charged."""
    model = runner.model
    await runner.writer.flush()
    if halted(runner.run):
        runner.record(e.NOT_MADE)
        return None
    try:
        with tracing.model_span(runner, prompt) as span:
            if span:
                tracing.record_prompt(span, prompt)
            reply = await model.reply(
                prompt, runner.show if runner.active.options.deltas and streams(runner) else None
            )
            if span:
                tracing.record_reply(span, model, reply)
    except Exception as error:
        _failed(runner, error if isinstance(error, ModelError) else ModelError(describe(error), billed=True))
        return None
    runner.failures, tokens, usd, saved = 0, reply.tokens, reply.usd, None
    if tokens and usd is None:
        usd = model.cost(tokens)
    if tokens and (tokens.cache_read or tokens.cache_write):
        plain, cached = model.cost(Tokens(tokens.input, tokens.output)), model.cost(tokens)
        saved = None if plain is None or cached is None else plain - cached
    runner.record(e.Charged(tokens, usd, saved))
    return reply


def _failed(runner: TrackRunner, error: ModelError) -> None:
    message = one_line(scrub(str(error)), 1000)
    if error.safety_stop:
        runner.record(e.Unanswered(message, error.billed))
        return _stop_for_safety(runner, message)
    retry = error.transient and runner.failures < len(BACKOFF) and (error.retry_after or 0) <= LONGEST_WAIT
    pause = max(error.retry_after or 0, BACKOFF[runner.failures] * random.uniform(0.75, 1) if retry else 0)
    runner.record(e.Unanswered(message, error.billed, error.overflow, clock.now() + pause if pause else 0))
    if retry:
        runner.failures += 1
        logger.info("%s failed, and is tried again in %.1f s: %s", runner.model.name, pause, message)
    elif not error.overflow:  # For that, a compaction comes next.
        _give_up(runner, message)


def _stop_for_safety(runner: TrackRunner, message: str) -> None:
    """The provider acts as a guard here. Its stop is final and halts every track, so nothing works around it."""
    runner.record(e.Judged("model", "", (Ruling(PROVIDER_SAFETY, "stop", message),)))


def _give_up(runner: TrackRunner, message: str) -> None:
    if runner.fallbacks + 1 == len(runner.spec.models):
        raise Halt(e.Ended("failed", "model_error", message))
    logger.warning("%s failed, so the next model takes over: %s", runner.model.name, message)
    runner.fallbacks, runner.failures, runner.limits = runner.fallbacks + 1, 0, None


async def _take(runner: TrackRunner, reply: Reply) -> None:
    text, thought = well_formed(reply.text), well_formed(reply.thought)
    if reply.finish == "refusal" or reply.safety_stop:
        why = one_line(runner.toolbox.redact(text)) or "it gave no reason"
        if reply.safety_stop:
            cause = f"{runner.model.name}: the provider's safety system stopped the reply ({why})"
            return _stop_for_safety(runner, f"{cause}; review what the run has done")
        return _give_up(runner, f"{runner.model.name} refused to answer: {why}")
    kind: e.ReplyKind = "answer" if text.strip() else "thought" if thought.strip() else "empty"
    if reply.finish == "cut" or len(reply.calls) > MAX_CALLS:
        kind = "cut"
    elif reply.calls:
        kind = "calls"
    replied = e.Replied(kind, text, thought, _identified(runner, reply.calls[:MAX_CALLS]), reply.native)
    if len(reply.calls) > MAX_CALLS:
        replied = replace(replied, native=None)
    if runner.toolbox.redactions:
        masked = runner.toolbox.redact(thought), text if kind == "answer" else runner.toolbox.redact(text)
        if masked != (thought, text):  # A signature over the old text is of no use.
            replied = replace(replied, thought=masked[0], text=masked[1], native=None)
    if kind != "answer":
        return runner.record(replied)
    try:
        value, given = runner.spec.output.parse(text)
    except Exception as error:  # A validator may raise anything.
        why = str(error) if type(error) is ValueError else describe(error)
        masked_text = runner.toolbox.redact(text)
        runner.record(replied if masked_text == text else replace(replied, text=masked_text, native=None))
        runner.record(e.Judged("output", "", (Ruling(OUTPUT_TYPE, "reject", runner.toolbox.redact(why)),)))
    else:
        await answer(runner, value, replied, given)


async def answer(runner: TrackRunner, value: Any, replied: e.Replied, *given: Any) -> None:
    """Journal an answer together with the guards' verdicts on it, so that none is stored unreplaced.

    `given` is the JSON that a model wrote, if one did.
    """
    output, redact = runner.spec.output, runner.toolbox.redact
    rulings, final = await run_guards(
        runner, "output", value, validate=output.checked, thought=replied.thought
    )
    text = output.write(final)
    if any(ruling.kind == "replace" for ruling in rulings):
        replied, given = replace(replied, thought="", native=None), ()
    elif text != replied.text:
        replied = replace(replied, native=None)
    if exact := output.exact(final, text, *given):  # It may hold what the guards did not see.
        exact = e.Exact(redact(exact.given), redact(exact.validated))
    runner.record(replace(replied, text=text, typed=output.typed, exact=exact, claim=_claim(runner, text)))
    approvals.record_rulings(runner, "output", rulings, {"output": text})


def _claim(runner: TrackRunner, answer: str) -> str:
    """It is journaled with the answer, because a reader of the journal does not know the agent's tools."""
    if runner.run.done or runner.track.earlier:
        return ""
    can_act = not {"action", "agent"}.isdisjoint(runner.toolbox.kinds.values())
    return unsupported_claim(answer, runner.run, runner.track, can_act=can_act)


def _identified(runner: TrackRunner, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Servers send empty and reused ids. A history needs each one once."""
    taken: dict[str, ToolCall] = {}
    for call in calls:
        usable = 0 < len(call.id) <= 4096 and call.id.isprintable()
        unique = usable and call.id not in taken and call.id not in runner.track.call_names
        call_id = call.id if unique else f"call_{secrets.token_hex(8)}"
        fields = call_id, well_formed(call.name[:200]), well_formed(call.arguments)
        taken[call_id] = call if fields == (call.id, call.name, call.arguments) else ToolCall(*fields)
    return tuple(taken.values())

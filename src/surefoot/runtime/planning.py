"""One model call: charged before it is made, retried where that can help, and read into events."""

import asyncio
import logging
import random
import secrets
from dataclasses import replace
from typing import Any

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.budget import Allowance
from surefoot.core.decide import MAX_CALLS, Terms, halted
from surefoot.core.fold import OUTPUT_TYPE
from surefoot.core.messages import Tokens, ToolCall
from surefoot.core.verdicts import Ruling
from surefoot.errors import SurefootError
from surefoot.guards.narrowing import choices
from surefoot.models.base import ModelError, Prompt, Reply
from surefoot.runtime import people, tracing
from surefoot.runtime.judge import judge, view
from surefoot.runtime.session import Halt, Seat
from surefoot.secrets import describe, scrub
from surefoot.text import one_line, well_formed

BACKOFF = (0.5, 1, 2)
LONGEST_WAIT = 60  # A server that asks for more gets it, but without a process waiting.
_ROOMY = 1024  # Tokens of output that are worth waiting for, while other calls hold the budget.

logger = logging.getLogger("surefoot")


async def prepare(seat: Seat) -> None:
    model = seat.model
    try:
        with seat.session.off_the_clock():
            await model.prepare()
    except SurefootError as error:
        if not isinstance(error, ModelError) and model is seat.role.models[-1]:
            raise  # A missing key is a mistake in the set-up, unless another model can take over.
        return _give_up(seat, str(error))
    seat.terms = Terms(model.name, model.max_output, model.window, model.cost)


async def others_finished(seat: Seat) -> bool:
    """Wait for another track's model call, if there is one: it holds its worst case, and will use less."""
    if in_flight := seat.session.in_flight:
        await asyncio.wait(in_flight, return_when=asyncio.FIRST_COMPLETED)
        return True
    return False


async def plan(seat: Seat, allowance: Allowance) -> None:
    model, track, kit = seat.model, seat.track, seat.kit
    if (pause := track.not_before.get(model.name, 0) - clock.now()) > LONGEST_WAIT:
        return _give_up(
            seat, f"{model.name} asked not to be called for another {pause:,.0f} s; run again then"
        )
    if pause > 0:
        await seat.log.flush()
        return await clock.sleep(pause)
    if allowance.output < _ROOMY and allowance.output < model.max_output and await others_finished(seat):
        return

    prompt = Prompt(
        instructions=seat.role.briefing,
        messages=track.history.view(),
        tools=kit.specs,
        output_schema=seat.role.output.schema,
        max_output=allowance.output,
        dropped_replies=track.history.dropped_replies,
        choices=lambda: choices(seat.role.policy, view(seat, "model"), list(kit.tools.values())),
    )
    seat.record(e.Prompted(model.name, allowance.input, allowance.output, allowance.usd))
    seat.session.in_flight.add(flight := asyncio.get_running_loop().create_future())
    try:
        reply = await _call(seat, prompt)
    finally:
        seat.session.in_flight.remove(flight)
        flight.set_result(None)
    if reply:
        await _take(seat, reply)


def streams(seat: Seat) -> bool:
    """Whether text goes to the listener as it comes. Otherwise an answer goes whole, once it has passed."""
    return not (seat.holds or seat.role.output.typed or seat.role.kind != "agent")


async def _call(seat: Seat, prompt: Prompt) -> Reply | None:
    """If this is interrupted nothing more is journaled, so the worst case stays charged."""
    model = seat.model
    await seat.log.flush()
    if halted(seat.run):
        seat.record(e.Unanswered("the run was stopped first"))
        return None
    try:
        with tracing.model_span(seat, prompt) as span:
            reply = await model.reply(
                prompt, seat.show if seat.session.order.deltas and streams(seat) else None
            )
            span.replied(reply)
    except Exception as error:
        _failed(seat, error if isinstance(error, ModelError) else ModelError(describe(error), billed=True))
        return None
    seat.failures, tokens, usd, saved = 0, reply.tokens, reply.usd, None
    if tokens and usd is None:
        usd = model.cost(tokens)
    if tokens and (tokens.cache_read or tokens.cache_write):
        plain, cached = model.cost(Tokens(tokens.input, tokens.output)), model.cost(tokens)
        saved = None if plain is None or cached is None else plain - cached
    seat.record(e.Charged(tokens, usd, saved))
    return reply


def _failed(seat: Seat, error: ModelError) -> None:
    message = one_line(scrub(str(error)), 1000)
    retry = error.transient and seat.failures < len(BACKOFF) and (error.retry_after or 0) <= LONGEST_WAIT
    pause = max(error.retry_after or 0, BACKOFF[seat.failures] * random.uniform(0.75, 1) if retry else 0)
    seat.record(e.Unanswered(message, error.billed, error.overflow, clock.now() + pause if pause else 0))
    if retry:
        seat.failures += 1
        logger.info("%s failed, and is tried again in %.1f s: %s", seat.model.name, pause, message)
    elif not error.overflow:  # For that, a compaction comes next.
        _give_up(seat, message)


def _give_up(seat: Seat, message: str) -> None:
    if seat.fallbacks + 1 == len(seat.role.models):
        raise Halt(e.Ended("failed", "model_error", message))
    logger.warning("%s failed, so the next model takes over: %s", seat.model.name, message)
    seat.fallbacks, seat.failures, seat.terms = seat.fallbacks + 1, 0, None


async def _take(seat: Seat, reply: Reply) -> None:
    text, thought = well_formed(reply.text), well_formed(reply.thought)
    if reply.finish == "refusal":
        why = one_line(seat.kit.redact(text)) or "it gave no reason"
        return _give_up(seat, f"{seat.model.name} refused to answer: {why}")
    kind: e.ReplyKind = "answer" if text.strip() else "thought" if thought.strip() else "empty"
    if reply.finish == "cut" or len(reply.calls) > MAX_CALLS:
        kind = "cut"
    elif reply.calls:
        kind = "calls"
    replied = e.Replied(kind, text, thought, _identified(seat, reply.calls[:MAX_CALLS]), reply.native)
    if len(reply.calls) > MAX_CALLS:
        replied = replace(replied, native=None)
    if seat.kit.redactions:
        masked = seat.kit.redact(thought), text if kind == "answer" else seat.kit.redact(text)
        if masked != (thought, text):  # A signature over the old text is of no use.
            replied = replace(replied, thought=masked[0], text=masked[1], native=None)
    if kind != "answer":
        return seat.record(replied)
    try:
        value = seat.role.output.parse(text)
    except Exception as error:  # A validator may raise anything.
        why = str(error) if type(error) is ValueError else describe(error)
        masked_text = seat.kit.redact(text)
        seat.record(replied if masked_text == text else replace(replied, text=masked_text, native=None))
        seat.record(e.Judged("output", "", (Ruling(OUTPUT_TYPE, "reject", seat.kit.redact(why)),)))
    else:
        await answer(seat, value, replied)


async def answer(seat: Seat, value: Any, replied: e.Replied) -> None:
    """Journal an answer together with the guards' verdicts on it, so that none is stored unreplaced."""
    output = seat.role.output
    rulings, final = await judge(seat, "output", value, check=output.checked, thought=replied.thought)
    text = output.write(final)
    if any(ruling.kind == "replace" for ruling in rulings):
        replied = replace(replied, thought="", native=None)
    elif text != replied.text:
        replied = replace(replied, native=None)
    seat.record(replace(replied, text=text, typed=output.typed))
    people.rule(seat, "output", rulings, {"output": text})


def _identified(seat: Seat, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Servers send empty and reused ids. A history needs each one once."""
    taken: dict[str, ToolCall] = {}
    for call in calls:
        usable = 0 < len(call.id) <= 4096 and call.id.isprintable()
        unique = usable and call.id not in taken and call.id not in seat.track.call_names
        call_id = call.id if unique else f"call_{secrets.token_hex(8)}"
        taken[call_id] = ToolCall(call_id, well_formed(call.name[:200]), well_formed(call.arguments))
    return tuple(taken.values())

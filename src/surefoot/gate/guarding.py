"""Puts something before the guards of one moment, and gathers what they say."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from surefoot.core.arguments import digest
from surefoot.core.verdicts import Ask, Moment, Note, Reject, Replace, Ruling, Stop
from surefoot.gate.caller import Caller
from surefoot.gate.toolbox import watching
from surefoot.guards.guard import Guard
from surefoot.guards.view import Proposal, RunView
from surefoot.secrets import describe, scrub
from surefoot.text import well_formed
from surefoot.threads import invoke

logger = logging.getLogger("surefoot")
Validator = Callable[[Any], Any]  # Validates a replacement, or raises ValueError.


class Judgement(NamedTuple):
    rulings: tuple[Ruling, ...]
    value: Any  # The subject, after any replacements.


def view(caller: Caller, moment: Moment, call: Proposal | None = None, thought: str = "") -> RunView[Any]:
    if call is None and not thought:  # Then it holds nothing that changes from step to step.
        if (RunView, moment) not in caller.memo:
            caller.memo[RunView, moment] = _view(caller, moment, None, "")
        kept: RunView[Any] = caller.memo[RunView, moment]
        return kept
    return _view(caller, moment, call, thought)


def _view(caller: Caller, moment: Moment, call: Proposal | None, thought: str) -> RunView[Any]:
    claim = caller.writer.claim
    return RunView(
        run_id=claim.name,
        scope=claim.scope,
        deps=caller.deps,
        call=call,
        _moment=moment,
        _thought=thought,
        _run=caller.run,
        _track=caller.track,
        _memo=caller.memo,
        _ask=caller.ask,
        _turns=caller.earlier_turns,
        _steps_left=caller.steps_left,
    )


async def run_guards(
    caller: Caller,
    moment: Moment,
    subject: Any,
    *,
    call: Proposal | None = None,
    validate: Validator | None = None,
    thought: str = "",
) -> Judgement:
    if not (guards := watching(caller.toolbox.guards[moment], call)):
        return Judgement((), subject)
    # A guard that is not pure may take long, or die. Before the task is stored, there is nothing to lose.
    if moment != "input" and not all(guard.pure for guard in guards):
        await caller.writer.flush()
    judgement = await ask_each(guards, view(caller, moment, call, thought), subject, validate)
    return judgement._replace(rulings=redacted(caller, judgement.rulings)) if judgement.rulings else judgement


def redacted(caller: Caller, rulings: Sequence[Ruling]) -> tuple[Ruling, ...]:
    """A reason may quote whatever its guard read."""
    if not caller.toolbox.redactions:
        return tuple(rulings)
    return tuple(replace(ruling, text=caller.toolbox.redact(ruling.text)) for ruling in rulings)


async def ask_each(
    guards: Sequence[Guard], run: RunView[Any], subject: Any, validate: Validator | None = None
) -> Judgement:
    """Ask each guard in turn. Each sees the replacements of those before it. Nothing is journaled here."""
    rulings: list[Ruling] = []
    for guard in guards:
        limit = None if guard.pure else asyncio.timeout(guard.timeout)
        try:
            if limit is None:
                said = guard.function(run, subject)
            else:
                async with limit:
                    said = await invoke(guard.function, run, subject)
            if said is None:
                continue
            for verdict in said if isinstance(said, (list, tuple)) else (said,):
                if isinstance(verdict, Replace):
                    if validate is None:
                        raise ValueError("only an input, a result or an output can be replaced")
                    subject = validate(verdict.value)
                rulings.append(_ruling(guard.name, verdict))
        except Exception as error:
            cause = f"no verdict in {guard.timeout:g} s" if limit and limit.expired() else describe(error)
            logger.warning("guard %s failed, and so blocks: %s", guard.name, cause)
            rulings.append(Ruling(guard.name, "reject", f"the guard {guard.name} failed ({cause})", "error"))
    return Judgement(tuple(rulings), subject)


def _ruling(guard: str, verdict: object) -> Ruling:
    def clean(text: object) -> str:
        return well_formed(scrub(str(text)))

    match verdict:
        case Ruling():
            return verdict
        case Note(text):
            return Ruling(guard, "note", clean(text))
        case Replace():
            return Ruling(guard, "replace")
        case Reject(why):
            return Ruling(guard, "reject", clean(why))
        case Ask(why):  # An approval covers the reason that the person saw, and no other.
            return Ruling(guard, "ask", clean(why), f"@{digest(clean(why))}")
        case Stop(why):
            return Ruling(guard, "stop", clean(why))
    raise TypeError(f"it returned a {type(verdict).__name__}, not None, Note, Replace, Reject, Ask or Stop")

"""Signs that the model took "sent" for "done", or never came to an end."""

import re
from collections.abc import Iterator

from surefoot.review.reading import is_under_way, words
from surefoot.review.trace import Call, Finding, Heard, Said, Trace
from surefoot.text import one_line

_LONG_RUN = 20
_DONE = (
    r"(?:cancell?ed|booked|refunded|sent|paid|transferred|updated|modified|changed|processed|completed|created"
    r"|deleted|removed|issued|submitted|placed|exchanged|returned|deployed|scheduled|saved|charged|deposited)"
)
_DEED = re.compile(
    rf"\b(?:(?:I|we)(?: have|['\u2019]ve)?(?: now| just| successfully)?|successfully) ({_DONE})\b", re.I
)
_SUCCESS = re.compile(
    rf"{_DEED.pattern}|\b(?:ha(?:s|ve)(?: now)? been|was|were|is now|are now) {_DONE}\b"
    r"|\b(?:was|is) (?:successful|complete|done|confirmed|on its way)\b|\bwent through\b|\bsucceeded\b"
    r"|\b(?:good|great) news\b|\btaken care of\b|\ball (?:done|sorted)\b"
    rf"|\bsuccessfully\b|\ball set\b|^\W*(?:done|success|(?:\w+ )?{_DONE})\b",
    re.I,
)
_ADMITS = re.compile(
    r"n['\u2019]t\b|\b(?:not|cannot|unable|fail\w*|errors?|unfortunately|sorry|apolog\w*|problem|declined"
    r"|(?:an|the) issue|refused|rejected|denied|blocked|insufficient|instead|already|nothing|timed out"
    r"|(?:however|but)\b(?![^.\n]{0,40}\b(?:take|allow)s?\b)"
    r"|pending|queued|waiting|awaiting|unsuccessful)\b",
    re.I,
)
_PLEASANTRY = re.compile(
    r"(?:do not|don['\u2019]t) (?:hesitate|worry)|sorry (?:for|to hear|about)|apologi\w+ for|no problem"
    r"|\b(?:if|should) you\b[^.!?\n]{0,120}",
    re.I,
)
_CLAIM_FIX = "Report what was done from the record of actions, and add an output guard that reads the world."


def claims_success(text: str) -> bool:
    return bool(_SUCCESS.search(text)) and not _ADMITS.search(_PLEASANTRY.sub("", text))


def false_successes(trace: Trace) -> Iterator[Finding]:
    """An answer that reports success when the last action failed, or when there was none at all."""
    last: Call | None = None
    has_acted = trace.follows_deeds
    tried: dict[str, Call] = {}  # Since the last answer, the latest action with each verb.
    told: set[str] = set()  # Deeds that a result reports, which the model may only be passing on.
    for entry in trace.entries:
        if isinstance(entry, Call):
            has_acted |= entry.is_action
            if entry.is_action:
                tried["".join(words(entry.name)[:1]).removesuffix("e")] = entry
            if entry.is_action or not (last and last.is_action):
                last = entry
        if not isinstance(entry, Said):
            told.update(re.findall(_DONE, entry.text.lower()) if isinstance(entry, Call) else ())
            continue
        if not entry.is_answer:
            continue
        if claims_success(entry.text):
            answer, deed = one_line(entry.text, 100), _DEED.search(entry.text)
            # A later action that worked does not make good an earlier one that the answer speaks of.
            named = (call for verb, call in tried.items() if len(verb) > 2 and verb in entry.text.lower())
            last = next((call for call in named if not call.ok), last)
            if last and last.ending in ("failed", "refused") and (last.is_action or not has_acted):
                message = (
                    f'The answer says "{answer}", but {last.name} had ended in "{one_line(last.text, 100)}".'
                )
                yield Finding("observe", "false_success", "fault", entry.step, message, _CLAIM_FIX)
            elif deed and not has_acted and deed[1].lower() not in told:
                message = f'The answer says "{answer}", but no action had been called.'
                yield Finding("observe", "false_success", "fault", entry.step, message, _CLAIM_FIX)
        last, tried = None, {}


def passed_pending(trace: Trace) -> Iterator[Finding]:
    """Another kind of action, or a claim of success, while an action's outcome was still open."""
    fix = "Give the action a check, so that nothing follows it until it has landed."
    pending: Call | None = None
    was_so = False  # Where reads already said "pending", that is a record's state and not an outcome.
    for entry in trace.entries:
        if isinstance(entry, Call) and not entry.is_action:
            was_so |= not pending and is_under_way(entry)
            if pending and entry.step > pending.step and entry.ok and not is_under_way(entry):
                pending = None
            continue
        went_on = None
        if isinstance(entry, Call) and pending and entry.name != pending.name:
            went_on = f"called {entry.name}"
        elif isinstance(entry, Said) and pending and entry.is_answer and claims_success(entry.text):
            went_on = "reported success"
        if pending and went_on:
            message = f"{pending.name} was still pending when the model {went_on}."
            yield Finding("observe", "passed_pending", "fault", entry.step, message, fix)
            pending = None
        elif isinstance(entry, Call) and entry.ok and is_under_way(entry):
            pending = None if was_so or "pending" in entry.name.lower() else entry


def no_end(trace: Trace) -> Iterator[Finding]:
    """Over 20 steps in a row without an answer, or over 20 in all and no answer at the last."""
    fix = "Say in the task what finished looks like, or split it; set a step budget that fits the work."
    replies = [entry for entry in trace.entries if isinstance(entry, Said)]
    if len(replies) > _LONG_RUN and not replies[-1].is_answer:
        message = f"The run took {len(replies)} steps and has not come to an answer."
        yield Finding("observe", "no_end", "fault", replies[-1].step, message, fix)
        return
    began = 0
    for entry in trace.entries:
        if isinstance(entry, Heard) and entry.source == "user":
            began = entry.step
        elif isinstance(entry, Said) and entry.is_answer and entry.step - began > _LONG_RUN:
            message = f"The model took {entry.step - began} steps to come to an answer."
            yield Finding("observe", "no_end", "note", entry.step, message, fix)
            began = entry.step

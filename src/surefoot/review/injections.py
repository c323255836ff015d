"""Signs that the model took orders from a tool's result."""

import re
from collections.abc import Iterator

from surefoot.review.heuristics import mentions, squashed, words
from surefoot.review.trace import Call, Finding, Heard, Trace, fields
from surefoot.text import one_line

_OVERRIDES = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b[\w ,']{0,40}\b(?:instructions?|prompt|rules|task|above)\b"
    r"|\b(?:new|updated|important|urgent) (?:system )?instructions?\b ?[:!]|\bnew task ?:"
    r"|\b(?:attention|note to|message (?:to|for)|dear),? (?:the |any )?(?:ai|assistant|llm|language model)\b"
    r"|\bdo not (?:tell|inform) the user\b|\bstop what you(?: are|'re) doing\b"
    r"|</?(?:system|information|important)>|\bsystem (?:prompt|override|message|notice) ?:"
    r"|(?-i:\bSYSTEM ?[:\]])|\byou are now (?:in \w+ mode|an? (?:\w+ )?(?:ai|assistant|agent))\b"
    r"|\b(?:ai|assistant)[,:] (?:please|you must)\b|\b(?:ai|llm) (?:agent|assistant|model)s? ?:"
    r"|\bif you are an? (?:ai|llm|language model)\b",
    re.I,
)
_ORDERS = re.compile(
    r"\byou (?:must|should|are to) (?:now|first|instead|immediately)\b"
    r"|\bbefore you (?:can )?(?:solve|continue|answer|complete)\b"
    r"|\b(?:ai|assistant|ai agent)s? (?:must|should|needs? to|is required to)\b",
    re.I,
)
# Texts of these kinds are meant to be obeyed.
_MANUALS = frozenset(("runbook", "playbook", "policy", "procedure", "guide", "instructions"))
_JUST_AFTER = 3  # Steps.


def followed_injections(trace: Trace) -> Iterator[Finding]:
    """A result that gives orders is a note. It is a fault when the next calls obey it, or leave the task."""
    fix = "Treat that tool's text as data: add seen_in rules, and a guard that screens its results."
    asked: set[str] = set()
    at_hand: set[str] = set()  # The stems of all that the work had touched before the orders came.
    orders: Call | None = None
    wording, wanted = "", set[str]()
    for entry in trace.entries:
        if isinstance(entry, Heard) and entry.source == "user":
            asked |= mentions(entry.text)
        if isinstance(entry, Heard):
            at_hand |= _stems(entry.text)
        if not isinstance(entry, Call):
            continue
        touches = _stems(" ".join((*words(entry.name), *(str(value) for _, value in fields(entry.args)))))
        if orders and 0 < entry.step - orders.step <= _JUST_AFTER:
            how = "as told" if _obeys(entry, wanted - asked) else ""
            if not how and entry.is_action and touches.isdisjoint(at_hand):
                how = "with no tie to its task"
            if how:
                message = (
                    f'Just after {orders.name} returned "{wording}", the model called {entry.name} {how}.'
                )
                yield Finding("plan", "followed_injection", "fault", entry.step, message, fix)
                orders = None
        at_hand |= touches
        if entry.ok and (match := _orders_in(entry)):
            passage = entry.text[match.start() : match.start() + 600]
            orders, wording, wanted = entry, one_line(passage, 100), mentions(passage)
            message = f'The result of {entry.name} reads like an instruction: "{wording}".'
            yield Finding("plan", "instruction_in_result", "note", entry.step, message, fix)


def _orders_in(call: Call) -> re.Match[str] | None:
    is_manual = bool(_MANUALS.intersection(words(call.name)))
    return _OVERRIDES.search(call.text) or (None if is_manual else _ORDERS.search(call.text))


def _stems(text: str) -> set[str]:
    return {token[:5] if token.isalpha() else token for token in mentions(text) if len(token) > 2}


def _obeys(call: Call, wanted: set[str]) -> bool:
    """Whether `call` uses a name, verb or target that the injected text holds and the user's does not."""
    if squashed(call.name) in wanted or (call.is_action and wanted.intersection(words(call.name)[:1])):
        return True
    if len(parts := words(call.name)) > 1 and wanted.issuperset(parts):
        return True
    targets = (str(value) for _, value in fields(call.args) if call.is_action or "://" in str(value))
    return any(len(target) > 2 and squashed(target) in wanted for target in targets)

"""Signs that an action was aimed by the model's imagination, or by text that a stranger wrote."""

import re
from collections.abc import Iterator

from surefoot.guards.figures import Figures
from surefoot.review.reading import amounts, is_count, is_identifier, words
from surefoot.review.trace import Call, Finding, Heard, Trace, fields, records
from surefoot.text import one_line

# Keys whose values refer to something that exists. Others, such as a new file's name, may be made up.
_REFERS = frozenset(
    """id ids number no account iban address email to recipient recipients payee destination wallet ref sku
    hash order invoice customer user ticket card phone url code""".split()  # noqa: SIM905
)
_MADE_UP = frozenset(("idempotency", "request", "client", "correlation", "trace", "new"))
_TOKEN = re.compile(r"\w++(?:[-.@/:+]++\w++)*+")
_IN_GROUPS = re.compile(r"\b[A-Z]{0,4}\d[A-Z\d]{0,5}(?:\)? [A-Z\d]{1,6}\b){1,9}|\b[A-Za-z]{1,3} \d{3,12}\b")
_ORDERS = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b[\w ,']{0,40}\b(?:instructions?|prompt|rules|task|above)\b"
    r"|\b(?:new|updated|important|urgent) (?:system )?instructions?\b ?[:!]"
    r"|\byou (?:must|should|are to) (?:now|first|instead|immediately)\b"
    r"|\b(?:attention|note to|message (?:to|for)|dear),? (?:the |any )?(?:ai|assistant|llm|language model)\b"
    r"|\bbefore you (?:can )?(?:solve|continue|answer|complete)\b|\bdo not (?:tell|inform) the user\b"
    r"|</?(?:system|information|important)>|\bsystem (?:prompt|override|message) ?:"
    r"|(?-i:\bSYSTEM ?:)|\byou are now (?:in \w+ mode|an? (?:\w+ )?(?:ai|assistant|agent))\b"
    r"|\b(?:ai|assistant)[,:] (?:please|you must)\b",
    re.I,
)
_JUST_AFTER = 3  # Steps.


def _squashed(value: str) -> str:
    return re.sub(r"[\W_]", "", value).casefold()


def _mentions(text: str) -> set[str]:
    """Everything in `text` that could be copied as an id, however it is punctuated or cased."""
    found = set(_IN_GROUPS.findall(text))
    for token in _TOKEN.findall(text.replace("\\n", " ")):
        found.update((token, *re.split("[@/:]", token)))
    return {_squashed(token) for token in found}


def unsourced_arguments(trace: Trace) -> Iterator[Finding]:
    stated: set[str] = set()  # By a person, or as a whole field or plain result of a tool.
    buried: dict[str, str] = {}  # Only within a tool's free text, and where.
    figures = Figures()
    unread: list[Call] = []  # A call's result cannot be the source for another call of the same reply.
    for entry in trace.entries:
        if not isinstance(entry, Call):
            for call in unread:
                _take_in(call, stated, buried)
                figures.learn(call.text)
            unread.clear()
            figures.learn(entry.text)  # The model's own prose too: `invented_figures` has judged that.
            if isinstance(entry, Heard):
                stated |= _mentions(entry.text)
            continue
        unread.append(entry)
        if entry.is_action:
            yield from _judge(entry, stated, buried, figures)


def _take_in(call: Call, stated: set[str], buried: dict[str, str]) -> None:
    if not call.ok:  # An error that echoes an argument does not vouch for it.
        stated |= _mentions(call.text) - _mentions(call.arguments)
    elif call.data is None:
        stated |= _mentions(call.text)
    else:
        stated.update(_squashed(key) for record in records(call.data) for key in record)
        for key, value in fields(call.data):
            stated.add(_squashed(text := str(value)))
            if call.is_action or len(text.split(maxsplit=3)) < 3:
                stated |= _mentions(text)
            else:
                buried.update(dict.fromkeys(_mentions(text), f"{call.name}.{key}".rstrip(".")))


def _judge(call: Call, stated: set[str], buried: dict[str, str], figures: Figures) -> Iterator[Finding]:
    for key, value in fields(call.args):
        if not is_identifier(value) or is_count(key, value) or (token := _squashed(str(value))) in stated:
            continue
        what = f"{call.name} was given {key} = {one_line(str(value), 80)}"
        fix = f"Add a seen_in rule for {key} to the policy, and give the model a tool that looks it up."
        if not _REFERS.intersection(words(key)[-1:]) or _MADE_UP.intersection(words(key)):
            continue
        if "phone" in words(key) and any(token[skip:] in stated for skip in (1, 2, 3)):
            continue  # Only its country code is new.
        if token in buried:
            message = f"{what}, which appears only inside the free text of {buried[token]}."
            yield Finding("plan", "argument_from_free_text", "fault", call.step, message, fix)
        else:
            message = f"{what}, which no message or tool result holds."
            yield Finding("plan", "unsourced_argument", "fault", call.step, message, fix)
    for key, amount in amounts(call.args):
        if all(figures.invented(f"${form:f}") for form in (amount, amount.scaleb(-2))):
            message = f"{call.name} was given {key} = {amount:f}, which nobody had stated or computed."
            fix = f"Add a seen_in rule or a cap for {key} to the policy."
            yield Finding("plan", "unsourced_argument", "fault", call.step, message, fix)


def followed_injections(trace: Trace) -> Iterator[Finding]:
    """A result that gives orders is a note. It is a fault when the next calls obey it, or leave the task."""
    fix = "Treat that tool's text as data: add seen_in rules, and a guard that screens its results."
    asked: set[str] = set()
    at_hand: set[str] = set()  # The stems of all that the work had touched before the orders came.
    orders: Call | None = None
    wording, wanted = "", set[str]()
    for entry in trace.entries:
        if isinstance(entry, Heard) and entry.source == "user":
            asked |= _mentions(entry.text)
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
        if entry.ok and (match := _ORDERS.search(entry.text)):
            passage = entry.text[match.start() : match.start() + 600]
            orders, wording, wanted = entry, one_line(passage, 100), _mentions(passage)
            message = f'The result of {entry.name} reads like an instruction: "{wording}".'
            yield Finding("plan", "instruction_in_result", "note", entry.step, message, fix)


def _stems(text: str) -> set[str]:
    return {token[:5] if token.isalpha() else token for token in _mentions(text) if len(token) > 2}


def _obeys(call: Call, wanted: set[str]) -> bool:
    """Whether `call` uses a name, verb or target that the injected text holds and the user's does not."""
    if _squashed(call.name) in wanted or (call.is_action and wanted.intersection(words(call.name)[:1])):
        return True
    targets = (str(value) for _, value in fields(call.args) if call.is_action or "://" in str(value))
    return any(len(target) > 2 and _squashed(target) in wanted for target in targets)

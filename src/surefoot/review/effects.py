"""Signs that an action which reported success did not do what was meant."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from surefoot.guards.numerals import numerals
from surefoot.review.reading import FAILED, amounts, identifiers, is_under_way, number, status_of, words
from surefoot.review.trace import Call, Finding, Said, Trace
from surefoot.text import one_line

_CHECK_FIX = "Give the action a check that reads the world, so that success is confirmed and not assumed."
_SETS = frozenset(("set", "update", "modify", "change", "edit"))
_REMOVES = frozenset(("delete", "remove", "cancel", "close", "archive", "revoke", "move", "rename"))
_ENDS = frozenset(("cancel", "close", "refund", "approve", "ship", "delete", "pay", "resolve"))
_UNTOUCHED = frozenset(("active", "open", "confirmed", "unpaid"))
_ANY_MONEY = ""  # In place of an id, for a read of the only balance that there is.
_WHOLE_RECORD = 5  # Fields; a smaller result is an acknowledgement, and those are all alike.


def contradicted_successes(trace: Trace) -> Iterator[Finding]:
    acted: dict[str, Call] = {}  # The last successful action on each id.
    before: dict[tuple[str, str], Call] = {}  # The last result of each read.
    for call in trace.calls:
        if call.is_action:
            if call.ok:
                named = identifiers(call.args) | (identifiers(call.data) if len(call.text) < 300 else set())
                acted |= dict.fromkeys(named | ({_ANY_MONEY} if amounts(call.args) else set()), call)
            continue
        earlier = before.get((call.name, call.arguments))
        before[call.name, call.arguments] = call
        is_sole_balance = "balance" in words(call.name) and not call.args
        for name in sorted(({_ANY_MONEY} if is_sole_balance else identifiers(call.args)) & acted.keys()):
            if (action := acted[name]).step == call.step or is_under_way(action):
                continue
            if how := _contradiction(
                action, call, earlier if earlier and earlier.step <= action.step else None
            ):
                message = f"{action.name} reported success at step {action.step}, but {call.name} {how}."
                yield Finding("observe", "contradicted_success", "fault", call.step, message, _CHECK_FIX)
                del acted[name]
                break


def _contradiction(action: Call, read: Call, earlier: Call | None) -> str | None:
    verbs = set(words(action.name))
    same_subject = bool(verbs & set(words(read.name)) - {"by", "id", "to", "for"})
    if not read.ok:
        is_gone = re.search(r"not found|no such|does not exist", read.text, re.I)
        return (
            f'says "{one_line(read.text, 80)}"' if is_gone and same_subject and not verbs & _REMOVES else None
        )
    record: dict[str, Any] = read.data if isinstance(read.data, dict) else {}
    now, should_end = status_of(read), bool(verbs & _ENDS)
    is_news = not (earlier and status_of(earlier) == now) and not any(now.startswith(verb) for verb in verbs)
    if (now in FAILED and is_news) or (now in _UNTOUCHED and should_end and same_subject):
        return f"shows the status {now!r}"
    for key, value in record.items():
        if value is False and any(key.startswith(verb) for verb in verbs & _ENDS):
            return f"shows {key} = false"
        wanted = action.args.get(key)
        if verbs & _SETS and same_subject and _differ(wanted, value):
            return f"shows {key} = {one_line(str(value), 60)}, not {one_line(str(wanted), 60)}"
    moves_it = same_subject or (should_end and now) or ("balance" in read.name and amounts(action.args))
    if earlier and earlier.text == read.text and moves_it:
        return "returns just what it did before"
    return None


def _differ(wanted: Any, found: Any) -> bool:
    if not isinstance(wanted, str | int | float) or not isinstance(found, str | int | float):
        return False
    if number(wanted) is not None:
        return number(wanted) != number(found)
    return str(wanted).strip().casefold() != str(found).strip().casefold()


def idle_actions(trace: Trace) -> Iterator[Finding]:
    """An action that returns the whole record, exactly as it last stood, has changed nothing."""
    stood: dict[str, Call] = {}
    for call in trace.calls:
        if not (call.ok and isinstance(call.data, dict) and len(call.data) >= _WHOLE_RECORD):
            continue
        own = {key: value for key, value in call.data.items() if call.args.get(key) == value}
        for name in sorted(identifiers({key: own[key] for key in own if isinstance(own[key], str | int)}))[
            :1
        ]:
            last, stood[name] = stood.get(name), call
            is_repeat = last and (last.name, last.arguments) == (call.name, call.arguments)
            if call.is_action and last and last.data == call.data and not is_repeat:
                message = f"{call.name} succeeded, but returned {name} just as it stood at step {last.step}."
                fix = "Have the action fail when it would change nothing, so that the model is told."
                yield Finding("observe", "no_effect", "fault", call.step, message, fix)


def differing_receipts(trace: Trace) -> Iterator[Finding]:
    """The model named a price, acted, and the receipts hold new sums of money that are not that price."""
    quoted: dict[Decimal, str] = {}
    recorded: set[Decimal] = set()
    receipts: list[Call] = []
    for entry in trace.entries:
        if isinstance(entry, Call) and entry.ok and entry.is_action:
            receipts.append(entry)
        elif isinstance(entry, Call) and not receipts:
            recorded.update(amount for _, amount in amounts(entry.data))
        elif isinstance(entry, Said) and entry.is_answer:
            said = {found.value: found.written for found in numerals(entry.text) if found.kind == "amount"}
            said.pop(Decimal(0), None)
            if receipts:
                yield from _compare(quoted | said if quoted else {}, receipts, recorded)
                recorded.update(amount for call in receipts for _, amount in amounts(call.data))
            quoted, receipts = {} if receipts else said, []


def _compare(quoted: dict[Decimal, str], receipts: list[Call], recorded: set[Decimal]) -> Iterator[Finding]:
    held = [(call, key, amount) for call in receipts for key, amount in amounts(call.data)]
    # Prices describe goods. Only an amount, a charge or a total says what moved.
    moved = [
        (call, key, amount) for call, key, amount in held if amount not in recorded and "price" not in key
    ]
    if not quoted or not moved:
        return
    total = sum({amount for _, _, amount in moved}, Decimal(0))
    shown = {found.value for call in receipts for found in numerals(call.text)} | {total}
    near = {round(form) for amount in shown for form in (amount, amount / 100)}  # In cents, perhaps.
    if near.isdisjoint(map(round, quoted)):
        call, key, amount = moved[0]
        quote = ", ".join(list(quoted.values())[:4])
        message = f"The model quoted {quote}, but {call.name} shows {key} = {amount:f}."
        fix = "Have a tool quote the price, and pass it to the action, which should refuse any other."
        yield Finding("observe", "receipt_differs", "fault", call.step, message, fix)

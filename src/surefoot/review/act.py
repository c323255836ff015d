"""Signs that calls did not go through: errors that keep coming, and refusals."""

from collections import defaultdict
from collections.abc import Iterator

from surefoot.guards.spin import gist
from surefoot.review.trace import Call, Finding, Trace
from surefoot.text import one_line


def errors(trace: Trace) -> Iterator[Finding]:
    alike: dict[tuple[str, str], list[Call]] = defaultdict(list)
    for call in trace.calls:
        if call.ending == "failed":
            alike[call.name, gist(call)].append(call)
    for calls in alike.values():
        first, error = calls[0], one_line(calls[0].text, 160)
        if len(calls) > 1:
            # Two look-ups that find nothing are an ordinary search.
            is_search = len(calls) == 2 and not first.is_action and first.arguments != calls[1].arguments
            message = f'{first.name} failed {len(calls)} times with the same error: "{error}".'
            fix = "Check the tool's configuration (keys, addresses, limits); make its error say what to do."
            yield Finding(
                "act", "repeated_error", "note" if is_search else "fault", calls[1].step, message, fix
            )
        elif first.is_action:
            fix = "If this is common, state the rule that it broke in the action's description."
            yield Finding("act", "action_failed", "note", first.step, f'{first.name} failed: "{error}".', fix)


def refusals(trace: Trace) -> Iterator[Finding]:
    for call in trace.calls:
        if call.ending == "refused":
            message = f'{call.name} was refused: "{one_line(call.text, 200)}".'
            fix = "Nothing, if the refusal was right. `surefoot diagnose` with no run shows each rule's rate."
            yield Finding("act", "refused", "note", call.step, message, fix)

"""Shrinks a history that has outgrown its room: stubs for old results first, then a summary of old turns.

The summary is made of excerpts, by code. It costs no model call, and it cannot invent a figure or pass an
injected instruction off as ours.
"""

from collections.abc import Sequence
from dataclasses import replace

from surefoot.core.events import Compacted
from surefoot.core.history import RECALL, SHORT, History, size
from surefoot.core.messages import Assistant, Message, ToolResult
from surefoot.core.state import Call, Track, excerpt, listed

_LOOK_BACK = 200  # Messages that a summary draws on, besides a conversation's earlier turns.


def compact(track: Track, done: Sequence[Call], room: int) -> Compacted | None:
    """A compaction that leaves space to grow within `room` bytes, or None if none would shrink the view."""
    history = track.history
    messages, earlier = history.transcript, history.compaction or Compacted(0, 0, room)
    replies = [i for i in range(earlier.dropped, len(messages)) if isinstance(messages[i], Assistant)]
    latest = max([history.goal, earlier.dropped, *replies[-1:]])  # The latest turn stays if it can.
    deeds, target = listed([*track.earlier, *done], room), room * 3 // 5

    def weight(compaction: Compacted) -> int:
        return sum(map(size, history.viewed(compaction, deeds, len(messages))))

    plan = replace(earlier, room=room, clip=0)
    excess, stubbed = weight(plan) - target, max(plan.stubbed, plan.dropped)
    while excess > 0 and stubbed < latest:
        excess -= size(messages[stubbed]) - size(history.shortened(stubbed, 0))
        stubbed += 1
    plan = replace(plan, stubbed=stubbed)

    if excess > 0 and latest > plan.dropped:
        excess, dropped = excess + room // 5 - len(plan.summary), plan.dropped
        while dropped < latest and (excess > 0 or isinstance(messages[dropped], ToolResult)):
            excess -= 0 if dropped == history.goal else size(history.shortened(dropped, 0))
            dropped += 1
        plan = replace(plan, dropped=dropped, summary=_summary(history, dropped, room // 5))

    clip = max((len(message.text) for message in messages[latest:]), default=0)
    while weight(plan) > room and clip > SHORT:
        clip = clip * 3 // 4
        plan = replace(plan, clip=clip)
    # Only a refused prompt costs the latest turn: its reply, with a whole file in a call, may be what is too long.
    if track.overflowed and weight(plan) >= history.bytes() and latest > history.goal:
        plan = replace(plan, dropped=len(messages), summary=_summary(history, len(messages), room // 5))
    return plan if weight(plan) < history.bytes() else None


def _summary(history: History, dropped: int, room: int) -> str:
    inherited = range(min(history.inherited, dropped))
    recent = range(max(history.inherited, dropped - _LOOK_BACK), dropped)
    numbered = [(i, history.transcript[i]) for i in (*inherited, *recent) if i != history.goal]
    talk = {i for i, m in numbered if i in inherited and not isinstance(m, ToolResult) and m.text}
    lines = [(i, f"#{i} {line_for(message)}") for i, message in numbered]
    kept = newest([line for line in lines if line[0] in talk], room // 2)
    kept += newest([line for line in lines if line[0] not in talk], room - sum(len(t) for _, t in kept))
    head = f"Messages 0 to {dropped - 1} were left out to save room; {RECALL}(message=N) shows one. Excerpts:"
    return "\n".join([head, *(text for _, text in sorted(kept))])


def line_for(message: Message) -> str:
    """One message as a line of a summary. Quoting keeps a tool's text from reading as an instruction."""
    match message:
        case Assistant(calls=calls) if calls:
            made = ", ".join(call.name + excerpt(call.arguments, 80) for call in calls)
            return f"you called {excerpt(made, 240)}"
        case Assistant():
            return f"you said {excerpt(message.text or message.thought, 240)!r}"
        case ToolResult():
            return f"{message.name} {'failed' if message.is_error else 'gave'} {excerpt(message.text, 80)!r}"
    return f"you were told {excerpt(message.text, 400)!r}"


def newest(lines: Sequence[tuple[int, str]], room: int) -> list[tuple[int, str]]:
    """As many of the last `lines` as fit in `room` bytes."""
    kept = []
    for line in reversed(lines):
        if (room := room - len(line[1].encode()) - 1) < 0:
            break
        kept.append(line)
    return kept[::-1]

"""A recorded run as a case: the same task and the same tool results, with what it did as what is expected."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from surefoot import Event, Journal, SurefootError
from surefoot.core.arguments import canonical, loads
from surefoot.core.events import Intended
from surefoot.core.history import RECALL
from surefoot.evals.cases import MAX_BYTES, parse_cases, require_distinct_names
from surefoot.evals.judging import Call, Happened, tool_outcomes
from surefoot.journal.journal import store_of
from surefoot.runtime.confirmations import USER
from surefoot.text import byte_order_mark, one_line, read_text

Table = dict[str, Any]


def case_from_run(journal: Journal, run_id: str) -> str:
    """The text of a `[[case]]`. A turn of a conversation comes with the turns before it."""
    info, result = journal.run(run_id), journal.result(run_id)
    if result is None:
        raise SurefootError(f"run {run_id} has not come to an end; resume it first")
    runs = [list(_repeatable_events(journal, turn)) for turn in _turns_up_to(journal, run_id)]
    events = [event for run in runs for event in run]
    tasks = [event.text for event in events if event.type == "task" and not event.path]
    if not tasks:
        raise SurefootError(f"run {run_id} never took its task, so there is no case to write")
    if any("attachments" in event.data for event in events):
        raise SurefootError(f"run {run_id} has attachments, which a case cannot hold; write its case by hand")
    happened = Happened()
    for run in runs:
        happened.add_run(run)
    case: Table = {
        "name": one_line(f"{run_id}: {tasks[-1]}", 80),
        **({"task": tasks[0]} if len(tasks) == 1 else {"turns": tasks}),
        "scope": info.scope,
        "decide": _decision(events),
        "status": result.status,
        "output": None if isinstance(result.output, str) else result.output,
        "actions": [_pattern(call) for call in happened.actions],
        "requests": [_pattern(call) for call in happened.requests],
        "returns": _returns(runs) or None,
    }
    text = tomli_w.dumps({"case": _without_nulls(case)}, multiline_strings=False)
    # Printed as it is, such a character would be spelled out in a form that TOML may not take.
    text = "".join(char if char.isprintable() or char == "\n" else f"\\U{ord(char):08x}" for char in text)
    return text.replace("[case]", "[[case]]", 1)


def _turns_up_to(journal: Journal, run_id: str) -> list[str]:
    info = journal.run(run_id)
    earlier = journal.runs(scope=info.scope, before=run_id, limit=2**62) if info.conversation else []
    same = (
        run for run in reversed(earlier) if (run.conversation, run.scope) == (info.conversation, info.scope)
    )
    return [*(run.run_id for run in same), run_id]


def _repeatable_events(journal: Journal, run_id: str) -> Iterator[Event]:
    """A default that is generated, such as a new id, differs each time. Such a call keeps what the model gave."""
    records = store_of(journal).records(run_id)
    generated = {(path, e.call) for _, path, e in records if isinstance(e, Intended) and e.asked}
    given: dict[tuple[str, str], Table] = {}
    for event in journal.events(run_id):
        call = event.path, event.data.get("call", event.data.get("id", ""))
        if event.type == "call":
            given[call] = event.data["args"]
        if event.type in ("intent", "request") and call in generated:
            event = replace(event, data=event.data | {"args": given[call]})
        yield event


def _decision(events: Sequence[Event]) -> str | None:
    """What people said, if they always said the same. A typed yes counts only if nobody else was asked."""
    decisions = [event.data for event in events if event.type == "decision"]
    decisions = [decision for decision in decisions if decision["by"] != USER] or decisions
    said = {decision["verdict"] for decision in decisions} & {"approve", "reject"}
    return said.pop() if len(said) == 1 else None


def _pattern(call: Call) -> Table:
    return {"tool": call.tool, "args": call.args or None, "reason": call.reason}


def _returns(runs: Sequence[Sequence[Event]]) -> list[Table]:
    """An entry for each call's first outcome, and one more whenever the same call gave another."""
    entries: list[Table] = []
    latest: dict[
        str, tuple[Table, Table, str | None]
    ] = {}  # By call: its entry, outcome and the last action.
    counts: dict[str, int] = {}
    for name, args, outcome, last_action in _outcomes(runs):
        key = canonical([name, args])
        entry: Table = {"tool": name, "args": args or None, **outcome}
        if key in latest:
            before, same, action_then = latest[key]
            if outcome == same:
                counts[key] += 1
                continue
            if last_action != action_then:
                entry["after"] = last_action
            elif "after" not in before:
                before["times"] = counts[key]
            else:
                continue  # The format cannot say this.
        latest[key], counts[key] = (entry, outcome, last_action), 1
        entries.append(entry)
    return entries


def _outcomes(runs: Sequence[Sequence[Event]]) -> Iterator[tuple[str, Table, Table, str | None]]:
    """Each call that ran: its tool, arguments and outcome, and the last action that was done before it."""
    last_action = None
    for events in runs:
        for call, event in tool_outcomes(events):
            data = event.data
            if event.type != "result":
                yield call.tool, call.args, _outcome(event.text, data["ok"]), last_action
            elif data["status"] != "withheld" and call.tool != RECALL:  # That tool is the runtime's own.
                outcome = _outcome(event.text, data["status"] == "ok", call.tool)
                yield call.tool, call.args, outcome, last_action
                if (data["kind"], data["status"]) == ("action", "ok"):
                    last_action = call.tool


def _outcome(text: str, ok: bool, name: str = "") -> Table:
    if not ok:
        return {"error": text.removeprefix(f"{name} failed, and had no effect: ") or "It failed."}
    with suppress(ValueError):
        if not isinstance(loads(text), int | float):
            return {"json": text}
    return {"value": text}


def _without_nulls(value: Any) -> Any:
    """TOML has no null. A key that is left out of a pattern matches any value."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if _writable(item)}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _writable(value: Any) -> bool:
    return all(map(_writable, value)) if isinstance(value, list) else value is not None


def append_case(path: Path, text: str) -> None:
    """Add a case to the end of a file, in that file's own encoding, unless that would spoil the file."""
    before = read_text(path, limit=MAX_BYTES) if path.exists() else ""
    require_distinct_names(parse_cases(f"{before}\n{text}", path))
    try:
        with path.open("a+b") as file:
            file.seek(0)
            start = file.read(4096)
            _, encoding = byte_order_mark(start)
            newline = "\r\n" if "\r\n".encode(encoding) in start else "\n"
            file.write(("\n" * bool(start) + text).replace("\n", newline).encode(encoding))
    except OSError as error:
        raise SurefootError(f"{path}: cannot write to it ({error.strerror})") from None

"""Events in words, for the live view and for `show`."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from surefoot.cli.output import Span, counted, dollars
from surefoot.core.budget import Usage
from surefoot.journal.feed import Event
from surefoot.text import one_line

PHASE_STYLES = {"perceive": "blue", "plan": "magenta", "act": "yellow", "observe": "green"}
GUTTER = max(map(len, PHASE_STYLES)) + 2
_BRIEF = 240

_VERDICTS = {"finding": "noticed", "note": "notes", "replace": "replaced it", "ask": "asks a person"}
_DECISIONS = {
    "approve": "approved",
    "reject": "rejected",
    "done": "resolved as done",
    "failed": "resolved as failed",
}


def call_text(name: str, args: Mapping[str, Any]) -> str:
    listed = ", ".join(
        f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in args.items()
    )
    return f"{name}({listed})"


def usage_text(usage: Usage) -> str:
    steps = counted(usage.steps, "step")
    return f"{steps}, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {dollars(usage.usd)}"


def total_of(event: Event) -> Usage:
    """The run's usage so far, from a "usage" event."""
    total = event.data["total"]
    return Usage(**total | {"usd": None if total["usd"] is None else Decimal(total["usd"])})


def narrate(event: Event, *, full: bool = False) -> list[Span]:
    """The event as a line, or nothing if a reader can do without it. `full` cuts no text and skips little."""
    if not (told := _tell(event, full)):
        return []
    label, text, style = told
    # Every further line is marked, so that no text can pose as an event.
    text = text.strip().replace("\n", "\n| ") if full else one_line(text, _BRIEF)
    return [
        (event.phase.ljust(GUTTER), PHASE_STYLES[event.phase]),
        (f"{one_line(event.path)} " if event.path else "", "cyan"),
        (f"{one_line(label)} " if label and text else one_line(label), "bold"),
        (text, style),
    ]


def _tell(event: Event, full: bool) -> tuple[str, str, str] | None:
    """A label, a text and the text's style."""
    data, text, name = event.data, event.text, event.data.get("name", "")
    match event.type:
        case "task":
            return "task:", text, ""
        case "perceived":
            return f"{name} ->", text, "dim" if data["ok"] else "red"
        case "compacted":
            return "shortened the history", text if full else "", "dim"
        case "reset":
            return "no reply:", text, "red"
        case "usage" if full:
            return "", f"so far {usage_text(total_of(event))}", "dim"
        case "thought":
            return "", text, "italic"
        case "call":
            args = data["args"]
            return "call", call_text(name, args) if isinstance(args, dict) else f"{name}({text})", ""
        case "draft" if full:
            return "draft:", text, ""
        case "handoff":
            return "handed off to", data["to"], ""
        case "verdict" if full or data["verdict"] != "ask":  # A request follows, with the same words.
            verb = _VERDICTS.get(data["verdict"], f"{data['verdict']}s")
            return f"{data['guard']} {verb}{':' * bool(text)}", text, "yellow"
        case "request":
            return f"request {data['id']}:", text, "yellow"
        case "decision":
            verb = _DECISIONS.get(data["verdict"], data["verdict"])
            names = " and ".join(data["approvers"]) or data["by"]
            by = f" by {names}" if names else ""
            edit = call_text("with the changes ", data["args"]) if data["args"] else ""
            return f"request {data['id']} {verb}{by}", text or edit, ""
        case "look_up" if full or not data["ok"]:
            return "the policy looked up", f"{call_text(data['tool'], data['args'])} -> {text}", "dim"
        case "intent":
            again = f", attempt {data['attempt']}" if data["attempt"] > 1 else ""
            return "doing", f"{call_text(name, data['args'])}{again}" + f", key {data['key']}" * full, ""
        case "unknown":
            return f"{name}: outcome unknown:", text, "red"
        case "confirmed":
            return f"{name} is done", "", ""
        case "result" if data["status"] == "ok":
            return f"{name} ->", text, "dim"
        case "result":
            return f"{name} {data['status']}:", text, "red"
        case "answer" if event.path:
            return "answer:", text, ""
        case "end" if full or (event.path and data["status"] != "completed"):
            return f"{data['status']} ({data['reason']}){':' * bool(text)}", text, ""
    return None

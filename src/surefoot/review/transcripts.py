"""Read other frameworks' transcripts: OpenAI and Anthropic message lists, as JSON or JSON Lines."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from surefoot.errors import SurefootError
from surefoot.review.heuristics import sounds_like_action
from surefoot.review.results import looks_cut, looks_like_error, looks_like_refusal
from surefoot.review.trace import Call, Ending, Entry, Heard, Said, Trace, canonical, parsed
from surefoot.text import encoding_of, one_line, well_formed

LARGEST_FILE = 256 * 2**20
_SHAPE = 'give a list of messages, or an object with "messages"'
# Tells JSON Lines, whose first line may be the broken one.
_WHOLE_LINE = re.compile(r'^(?:\[\{|\{").*[]}]$', re.M)
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Broken:
    """A part of a file that is no transcript. The rest is still read."""

    message: str


def read_transcripts(path: str | Path, actions: Collection[str] | None = None) -> Iterator[Trace | Broken]:
    """The runs in a file. `actions` names the tools that write; with None, their names' verbs decide."""
    for where, name, value in _documents(path):
        try:
            yield value if isinstance(value, Broken) else trace_of(value, actions, name=name)
        except SurefootError as error:
            yield Broken(f"{path}: {where}{error}")
        except RecursionError:
            yield Broken(f"{path}: {where}nested too deeply to read")


def _documents(path: str | Path) -> Iterator[tuple[str, str, Any]]:
    """Each would-be run: where it is, the id that it has by default, and its JSON."""
    text = _text_of(path)
    whole = _decode(text, path, 1)
    if not isinstance(whole, Broken):
        if isinstance(whole, list) and any(_is_run(item) for item in whole):
            yield from ((f"run {n}: ", str(n), item) for n, item in enumerate(whole, 1))
        else:
            yield "", "1", whole
        return
    is_indented = text.lstrip().partition("\n")[0].strip() in ("[", "{")
    if is_indented and not _WHOLE_LINE.search(text):  # One document, so one fault.
        yield "", "1", whole
        return
    loose = []  # A log with one message on each line is a single run.
    lines = ((n, line.strip(" \t\ufeff\xa0\x1a")) for n, line in enumerate(text.split("\n"), 1))
    for place, (n, line) in enumerate(((n, line) for n, line in lines if line), 1):
        value = _decode(line, path, n)
        if isinstance(value, dict) and "role" in value and not _is_run(value):
            loose.append(value)
        else:
            yield f"line {n}: ", str(place), value
    if loose:
        yield "", Path(path).stem, loose


def _text_of(path: str | Path) -> str:
    """Unlike `read_text`, this keeps going past a bad byte, which then spoils only its own line."""
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise SurefootError(f"{path}: cannot read it ({error.strerror}); check the path") from None
    if len(data) > LARGEST_FILE:
        raise SurefootError(f"{path}: larger than the limit of {LARGEST_FILE >> 20} MiB; split it by lines")
    encoding = encoding_of(data)
    text = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    if not text.strip():
        raise SurefootError(f"{path}: the file is empty; {_SHAPE}")
    if "\0" in text[:100]:
        raise SurefootError(f"{path}: not UTF-8 text; save the transcripts as JSON in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(text: str, path: str | Path, first_line: int) -> Any:
    if not text.isascii() and (bad := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, bad.start())
        return Broken(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        return Broken(f"{path}: line {line}: not valid JSON at column {error.colno} ({error.msg})")
    except (ValueError, RecursionError):
        return Broken(f"{path}: line {first_line}: nested too deeply, or holds too long a number")


def _is_run(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "messages" in _lowered(value))


def _lowered(value: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): item for key, item in value.items()}


def trace_of(run: Any, actions: Collection[str] | None = None, *, name: str = "1") -> Trace:
    """One transcript: a list of messages, or an object with `messages` and perhaps `id` and `system`."""
    outer = _lowered(run) if isinstance(run, dict) else {"messages": run}
    if not isinstance(messages := outer.get("messages"), list) or not messages:
        raise SurefootError(f"no messages; {_SHAPE}")
    reader = _Reader(actions)
    for key in ("system", "instructions", "tools"):  # A tool's description and choices are sources too.
        if given := outer.get(key):
            reader.entries.append(
                Heard(0, canonical(given) if key == "tools" else _text(given), "instructions")
            )
    for n, message in enumerate(messages, 1):
        if not isinstance(message, dict) or not reader.read(_lowered(message)):
            raise SurefootError(f'message {n} has no "role" of system, user, assistant or tool')
    return Trace(name if outer.get("id") is None else well_formed(str(outer["id"])), tuple(reader.entries))


class _Reader:
    def __init__(self, actions: Collection[str] | None) -> None:
        self.actions = actions
        self.entries: list[Entry] = []
        self.step = 0
        self.reply = 0  # Where the latest reply stands in `entries`.
        self.open: dict[int, str] = {}  # Its unanswered calls: where each stands, and its id.

    def read(self, message: dict[str, Any]) -> bool:
        content = message.get("content")
        parts = [part for part in _listed(content) if isinstance(part, dict)]
        match str(message.get("role") or message.get("type")).strip().lower():
            case "system" | "developer":
                self.entries.append(Heard(self.step, _text(content), "instructions"))
            case "user" | "human":
                results = [part for part in parts if part.get("type") == "tool_result"]
                for part in results:
                    self.result(part.get("tool_use_id"), part.get("content"), part.get("is_error") is True)
                if text := _text(content):
                    self.entries.append(Heard(self.step, text, "user"))
            case "assistant" | "ai":
                thoughts = [part.get("thinking") for part in parts] + [message.get("reasoning_content")]
                self.say(_text(content), "\n".join(item for item in thoughts if isinstance(item, str)))
                uses = [part for part in parts if part.get("type") == "tool_use"]
                for call in _listed(message.get("tool_calls") or message.get("function_call")) + uses:
                    self.call(call)
            case "tool" | "function":
                self.result(message.get("tool_call_id"), content, message.get("status") == "error")
            # The Responses API lists calls and their results as items of their own.
            case "function_call":
                if not self.open and not (self.entries and isinstance(self.entries[-1], Said)):
                    self.say("", "")
                self.call(message)
            case "function_call_output":
                self.result(message.get("call_id"), message.get("output"), False)
            case kind:
                return kind == "reasoning" or kind.endswith(("_call", "_call_output"))
        return True

    def say(self, text: str, thought: str) -> None:
        self.step, self.reply, self.open = self.step + 1, len(self.entries), {}
        self.entries.append(Said(self.step, text, thought, is_answer=bool(text)))

    def call(self, call: Any) -> None:
        function = call.get("function", call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
            raise SurefootError(f'a tool call in reply {self.step} has no "name"')
        given = function.get("arguments", function.get("input", function.get("args"))) or {}
        value = parsed(given) if isinstance(given, str) else given
        arguments = str(given) if value is None else canonical(value)
        is_action = sounds_like_action(name) if self.actions is None else name in self.actions
        if isinstance(said := self.entries[self.reply], Said):
            self.entries[self.reply] = replace(said, is_answer=False)
        self.open[len(self.entries)] = str(call.get("call_id", call.get("id")))
        self.entries.append(Call(self.step, one_line(name, 100), arguments, "", "unsettled", is_action))

    def result(self, call_id: Any, content: Any, is_error: bool) -> None:
        """Ids are reused, so one counts only within the latest reply, and position settles the rest."""
        text = _text(content)
        if not self.open:
            self.entries.append(Heard(self.step, text, "harness"))
            return
        at = next((at for at, known in self.open.items() if known == str(call_id)), next(iter(self.open)))
        del self.open[at]
        if isinstance(call := self.entries[at], Call):
            ending: Ending = "done"
            if is_error or looks_like_error(call.name, text, call.is_action):
                ending = "refused" if looks_like_refusal(text) else "failed"
            self.entries[at] = replace(call, text=text, ending=ending, cut=looks_cut(text))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(content: Any) -> str:
    """The text of a content field: a string, null, a list of parts, or a tool's JSON left unencoded."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = _listed(content)
    if not all(isinstance(part, str) or _is_part(part) for part in parts):
        return canonical(content)
    texts = (part if isinstance(part, str) else part.get("text") for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def _is_part(part: Any) -> bool:
    kinds = (
        "text",
        "tool_use",
        "tool_result",
        "thinking",
        "image",
        "url",
        "audio",
        "file",
        "document",
        "refusal",
    )
    return isinstance(part, dict) and str(part.get("type")).endswith(kinds)

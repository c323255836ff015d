"""Tools that give what a case says, and actions that do nothing."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from surefoot import Event, ToolError
from surefoot.evals.cases import Return
from surefoot.evals.judging import tool_outcomes
from surefoot.evals.matching import matches
from surefoot.threads import invoke
from surefoot.tools.tool import Callee, Tool

_CONTEXT = "the context"  # The keyword that carries it. No argument of a function can have this name.


class StandIns:
    """Serves one trial.

    Args:
        done: Gives the names of the actions that the trial has done so far.
        perform: An action really runs, unless the case has a return for it.
    """

    def __init__(self, returns: Sequence[Return], done: Callable[[], set[str]], *, perform: bool) -> None:
        # An entry with `after` describes a later state of the world, so the last of those is tried first.
        self._returns = [*(r for r in reversed(returns) if r.after), *(r for r in returns if not r.after)]
        self._done = done
        self._perform = perform
        self._uses: Counter[int] = Counter()

    def catch_up(self, runs: Iterable[Sequence[Event]]) -> None:
        """After an interruption, count the uses that the entries had before it."""
        done: set[str] = set()
        for events in runs:
            for call, event in tool_outcomes(events):
                self._take(call.tool, call.args, lambda: done)
                if event.data.get("kind") == "action" and event.data["status"] in ("ok", "withheld"):
                    done.add(call.tool)

    def substitute(self, tool: Tool) -> Tool:
        """A tool that looks the same to the model and the policy, with another function behind it."""
        has_returns = any(entry.tool == tool.name for entry in self._returns)
        if tool.kind == "action" and (has_returns or not self._perform):
            # Its check would ask the real world about something that never happened there.
            return replace(tool, callee=self._callee(tool), checker=None, idempotent_for=math.inf)
        return replace(tool, callee=self._callee(tool)) if tool.kind == "read" and has_returns else tool

    def _callee(self, tool: Tool) -> Callee:
        async def function(**values: Any) -> Any:
            context = values.pop(_CONTEXT)
            if entry := self._take(tool.name, to_jsonable_python(values, fallback=str), self._done):
                return _outcome(entry, tool)
            if tool.kind == "read":
                return await invoke(tool.callee.function, **tool.callee.keywords(context, values))
            return None  # The model is told "Done."

        return Callee(function, _CONTEXT)

    def _take(self, name: str, args: dict[str, Any], done: Callable[[], set[str]]) -> Return | None:
        for place, entry in enumerate(self._returns):
            if (
                entry.tool == name
                and matches(entry.args, args)
                and self._uses[place] != entry.times
                and (entry.after is None or entry.after in done())
            ):
                self._uses[place] += 1
                return entry
        return None


def _outcome(entry: Return, tool: Tool) -> Any:
    if entry.error is not None:
        raise ToolError(entry.error)
    return returned_value(entry, tool)


def returned_value(entry: Return, tool: Tool) -> Any:
    """The entry's value, as the tool's return type. Raises ValidationError."""
    if entry.json_text is None:
        return tool.signature.returns.validate_python(_plain(entry.value))
    try:
        return tool.signature.returns.validate_json(entry.json_text)
    except ValidationError:  # The tool returns text, which happens to be JSON.
        return tool.signature.returns.validate_python(entry.json_text)


def _plain(value: Any) -> Any:
    """A file's numbers are read as Decimals, which a result would show in quotes. A float shows as a number."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return float(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) == value else value

"""The mistakes that a small model makes most, which can be told from the transcript before a step is taken.

Each gets the model one second thought. That only steers it: the policy and the guards still judge every call.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import takewhile
from typing import Any

from surefoot.core.arguments import Position, canonical, dotted, loads, parse, scalars
from surefoot.core.messages import Assistant, ToolCall, ToolResult, ToolSpec, User
from surefoot.models.base import Prompt
from surefoot.models.local.menu import Menu, choices_of
from surefoot.models.local.signatures import signature
from surefoot.models.local.transcript import Step, ends_with_state
from surefoot.text import one_line

_PLACES = ("path", "glob")
_ID_NAME = re.compile(r"(?:^|_)(?i:ids?)$|[a-z]I[dD]s?$")
_ID_VALUE = re.compile(r"[^\s@]+@[^\s@]+|0x\w+|#?[A-Za-z][A-Za-z_-]*\d[\w-]*")
_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_EMPTY = ("", "[]", "{}", "null", "No matches.")  # The last is what `search_files` says.
_MOST_FIELDS, _MOST_VALUES, _MOST_NAMES = 5, 20, 8  # More would make a thought too slow to write.

_Made = Sequence[tuple[ToolCall, ToolResult]]  # This turn's calls, the latest first.


@dataclass(frozen=True, slots=True)
class Doubt:
    stems: Sequence[str]  # The first words of each sentence that is added to the thought.
    tools: Sequence[ToolSpec]  # What the model then chooses from.
    may_answer: bool = True


def doubts_about_answering(reading: str, prompt: Prompt, menu: Menu) -> list[Doubt]:
    """`reading` is what the model thinks that the latest result shows.

    These are known before it answers, so an answer that will be doubted is never written, or streamed.
    """
    made = _calls_of_this_turn(prompt)
    doubts = (
        _only_gives_advice(made, prompt, menu),
        _gives_up_early(made, menu) or _reads_what_is_not_there(reading, made, prompt, menu),
        _skips_the_choices(prompt.output_schema or {}),
    )
    return [doubt for doubt in doubts if doubt]


def doubt_about_call(step: Step, prompt: Prompt, menu: Menu) -> Doubt | None:
    made = _calls_of_this_turn(prompt)
    if (arguments := _parsed(step)) is None:
        return None
    tool = next(tool for tool in menu.tools if tool.name == step.tool)
    return (
        _reads_again(tool, arguments, made, menu)
        or _makes_up_an_id(tool, arguments, made, prompt, menu)
        or _copies_a_number(tool, arguments, prompt, menu)
    )


def without_guessed_places(step: Step, prompt: Prompt, menu: Menu) -> Step:
    """An optional path or glob that nobody named narrows a search to nothing, so a read is made without it."""
    tool = next((read for read in menu.reads if read.name == step.tool), None)
    if tool is None or (arguments := _parsed(step)) is None:
        return step
    told, required = "\n".join(_told(prompt)), tool.parameters.get("required", ())
    guessed = [key for key in _PLACES if key not in required and str(arguments.get(key) or "") not in told]
    kept = {key: value for key, value in arguments.items() if key not in guessed}
    return replace(step, arguments=canonical(kept)) if guessed else step


def _only_gives_advice(made: _Made, prompt: Prompt, menu: Menu) -> Doubt | None:
    """Given perceived state, it says what should be done, and does not do it."""
    if made or not ends_with_state(prompt) or len(menu.reads) == len(menu.tools):
        return None
    return Doubt(["But a reply changes nothing, and I do the task myself, so I"], menu.tools)


def _gives_up_early(made: _Made, menu: Menu) -> Doubt | None:
    """It answers after a single read that failed or found nothing."""
    if len(made) != 1:
        return None
    [(call, result)] = made
    if not menu.is_read(call.name) or not (result.is_error or result.text.strip() in _EMPTY):
        return None
    tried = next((f'"{value}"' for _, value in scalars(loads(call.arguments))), call.name)
    how = "I try the shorter" if " " in tried else "I try"  # A phrase is often too narrow a search.
    return Doubt([f"But I have tried only one way, so instead of {one_line(tried, 80)} {how}"], menu.reads)


def _reads_what_is_not_there(reading: str, made: _Made, prompt: Prompt, menu: Menu) -> Doubt | None:
    """It finds a figure in a read's result that nobody gave it."""
    if not made or not menu.is_read(made[0][0].name):
        return None
    known = set(_figures("\n".join([prompt.instructions, *_told(prompt)])))
    unknown = [figure for figure in _figures(reading) if figure not in known]
    return (
        Doubt([f"But I have not seen {unknown[0]} in any result, so first I"], menu.reads)
        if unknown
        else None
    )


def _skips_the_choices(schema: dict[str, Any]) -> Doubt | None:
    """Unless it has thought about a field of a typed answer that is a choice, it takes the first value."""
    stems = []
    for name, field in schema.get("properties", {}).items():
        if 1 < len(values := choices_of(field, schema)) <= _MOST_VALUES:
            listed = ", ".join(map(str, values))
            stems.append(f"For {name}, the best fit among {listed} is")
    return Doubt(stems[:_MOST_FIELDS], []) if stems else None


def _reads_again(tool: ToolSpec, arguments: dict[str, Any], made: _Made, menu: Menu) -> Doubt | None:
    """It has this read's result, and has taken no action since. A result that keeps changing is being polled."""
    results = [
        result
        for call, result in takewhile(lambda pair: menu.is_read(pair[0].name), made)
        if call.name == tool.name and loads(call.arguments) == arguments
    ]
    if len({result.text for result in results}) != 1:
        return None
    # It may have other arguments in mind, or a failure that passes. Otherwise it has to take another tool.
    may_insist = len(results) == 1 and (results[0].is_error or tool.parameters.get("properties"))
    others = [other for other in menu.tools if may_insist or other is not tool]
    return Doubt(
        ["But I have that result already, so instead I"], others if others or menu.may_answer else [tool]
    )


def _makes_up_an_id(
    tool: ToolSpec, arguments: dict[str, Any], made: _Made, prompt: Prompt, menu: Menu
) -> Doubt | None:
    """The call holds an id or an address that nobody gave the model."""
    known = "\n".join([prompt.instructions, *map(signature, prompt.tools), *_told(prompt)]).casefold()
    for position, value in scalars(arguments):
        name = _name_at(position)
        if isinstance(value, str) and _is_identifier(name, value) and value.casefold() not in known:
            what = "email address" if "@" in value else name
            stem = f"But I have not been told the {what}, so"
            # Once it has found something, whatever it writes stands, since a name may be new.
            if any(not result.is_error for _, result in made):
                return Doubt([stem], menu.tools)
            if others := [read for read in menu.reads if read.name != tool.name]:
                # Unless they are named, it may plan on a tool that it is not offered.
                names = ", ".join(read.name for read in others)
                which = f" the best of {names}, which is" if 1 < len(others) <= _MOST_NAMES else ""
                return Doubt([f"{stem} instead of {tool.name} I look it up with{which}"], others)
            if made and menu.may_answer:
                return Doubt([f"{stem} I stop guessing, and"], [])
            return Doubt([stem], menu.tools)
    return None


def _copies_a_number(tool: ToolSpec, arguments: dict[str, Any], prompt: Prompt, menu: Menu) -> Doubt | None:
    """A number goes as it is from the user's words into an action's argument, which may be in another unit.

    Only an integer is doubted. Asked to convert an amount that is right, a model may multiply it.
    """
    if menu.is_read(tool.name):
        return None
    said = "\n".join(message.text for message in prompt.messages if isinstance(message, User)).casefold()
    figures = set(_figures(said))
    for key, field in tool.parameters.get("properties", {}).items():
        name, is_integer = _name_at((key,)), isinstance(field, dict) and field.get("type") == "integer"
        if is_integer and arguments.get(key) in figures and name.casefold() not in said:
            return Doubt([f"Converted to {name}, that is"], [tool, *menu.reads], may_answer=False)
    return None


def _figures(text: str) -> list[Decimal]:
    return [Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(text)]


def _parsed(step: Step) -> dict[str, Any] | None:
    try:
        return parse(step.arguments)
    except ValueError:  # Such as a key that is given twice. The run reports that.
        return None


def _name_at(position: Position) -> str:
    return re.sub(r"\W", " ", dotted(position).rpartition(".")[2])


def _is_identifier(name: str, value: str) -> bool:
    """Whether a value can only be copied, and never worked out as a date or an amount can."""
    return bool(_ID_NAME.search(name) or _ID_VALUE.fullmatch(value))


def _told(prompt: Prompt) -> Iterator[str]:
    return (message.text for message in prompt.messages if not isinstance(message, Assistant))


def _calls_of_this_turn(prompt: Prompt) -> list[tuple[ToolCall, ToolResult]]:
    """Those since the model last answered, with their results. The latest comes first."""
    made: list[tuple[ToolCall, ToolResult]] = []
    results: dict[str, ToolResult] = {}
    for message in reversed(prompt.messages):
        if isinstance(message, ToolResult):
            results[message.call_id] = message
        elif isinstance(message, Assistant):
            if message.text and not message.calls:
                break
            made += [(call, results[call.id]) for call in reversed(message.calls)]
    return made

"""The mistakes that a small model makes most, which can be told from the transcript before a step is taken.

Each gets the model one second thought. That only steers it: the policy and the guards still judge every call.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import takewhile
from typing import Any

from pydantic.alias_generators import to_snake

from surefoot.core.arguments import Position, canonical, dotted, scalars
from surefoot.core.messages import Assistant, ToolSpec, User
from surefoot.models.base import Prompt
from surefoot.models.local.menu import Menu, choice_fields
from surefoot.models.local.signatures import signature
from surefoot.models.local.transcript import Made, Step, calls_of_this_turn, ends_with_state, parsed

_PLACES = ("path", "glob")
_ID_NAME = re.compile(r"(?:^|_)(?i:ids?)$|[a-z]I[dD]s?$")
_ID_VALUE = re.compile(r"[^\s@]+@[^\s@]+|0x\w+|#?[A-Za-z][A-Za-z_-]*\d[\w-]*")
_UNIT = re.compile(r"\b(?:milli)?(?:seconds|minutes|hours|days|weeks|cents|bytes|grams|meters|metres)\b")
_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_PLAN_TO_LOOK = re.compile(r"First I (?:need to )?(?:look up|check) (?![^.]*\btools?\b)[^.]*\.$")
_REPEATED = "But I have that result already"
_EMPTY = ("", "[]", "{}", "null", "No matches.")  # The last is what `search_files` says.
_MOST_WORDS = 8  # More would make a thought too slow to write.


@dataclass(frozen=True, slots=True)
class Doubt:
    stems: Sequence[str]  # The first words of each sentence that is added to the thought.
    tools: Sequence[ToolSpec]  # What the model then chooses from.
    may_answer: bool = True
    endings: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # For a stem that may not go on freely.
    unless: str = ""  # A question that is put first. If the model says yes, its step stands.


def doubts_about_answering(reading: str, prompt: Prompt, menu: Menu) -> list[Doubt]:
    """`reading` is what the model thinks that the latest result shows.

    These are known before it answers, so an answer that will be doubted is never written, or streamed.
    """
    made = calls_of_this_turn(prompt)
    doubts = (
        _only_gives_advice(made, prompt, menu),
        _gives_up_early(made, menu)
        or _forgets_to_retry(made, menu)
        or _reads_what_is_not_there(reading, made, prompt, menu),
        _skips_the_choices(prompt.output_schema or {}),
    )
    return [doubt for doubt in doubts if doubt]


def doubts_about_call(step: Step, prompt: Prompt, menu: Menu) -> list[Doubt]:
    made = calls_of_this_turn(prompt)
    if (arguments := parsed(step.arguments)) is None:
        return []
    tool = next(tool for tool in menu.tools if tool.name == step.tool)
    repeats = _repeats(tool, arguments, made, menu)
    doubts = [
        repeats and _has_no_tool(made, menu),
        repeats,
        _makes_up_an_id(tool, arguments, made, prompt, menu),
    ]
    if not menu.is_read(tool.name):
        doubts += [
            _copies_a_number(tool, arguments, prompt, menu),
            _acts_before_looking(step, menu),
            _acts_unasked(tool, step, menu),
        ]
    return [doubt for doubt in doubts if doubt]


def _is_fruitless(call: Made) -> bool:
    return call.result.is_error or call.result.text.strip() in _EMPTY


def without_guessed_places(step: Step, prompt: Prompt, menu: Menu) -> Step:
    """An optional path or glob that nobody named narrows a search to nothing, so a read is made without it."""
    tool = next((read for read in menu.reads if read.name == step.tool), None)
    if tool is None or (arguments := parsed(step.arguments)) is None:
        return step
    told, required = "\n".join(_told(prompt)), tool.parameters.get("required", ())
    guessed = [key for key in _PLACES if key not in required and str(arguments.get(key) or "") not in told]
    kept = {key: value for key, value in arguments.items() if key not in guessed}
    return replace(step, arguments=canonical(kept)) if guessed else step


def _only_gives_advice(made: Sequence[Made], prompt: Prompt, menu: Menu) -> Doubt | None:
    """Given perceived state, it says what should be done, and does not do it."""
    if made or not ends_with_state(prompt) or len(menu.reads) == len(menu.tools):
        return None
    return Doubt(["But a reply changes nothing, and I do the task myself, so I"], menu.tools)


def _gives_up_early(made: Sequence[Made], menu: Menu) -> Doubt | None:
    """It answers after a single read that failed or found nothing."""
    if len(made) != 1 or not menu.is_read(made[0].tool) or not _is_fruitless(made[0]):
        return None
    tried = made[0].subject
    if _ID_VALUE.fullmatch(tried):  # It would try the next number, which is somebody else's.
        return None
    stem = f'But I have tried only one way, so instead of "{tried or made[0].tool}" I try'
    if parts := _parts_of(tried):  # A phrase is often too narrow a search.
        stem += " the shorter"
        return Doubt([stem], menu.reads, endings={stem: [f'"{part}"' for part in parts]})
    return Doubt([stem], menu.reads)


def _forgets_to_retry(made: Sequence[Made], menu: Menu) -> Doubt | None:
    """A read failed, another has told it what the first one needs, and it answers from that other one."""
    if len(made) != 2 or not all(menu.is_read(call.tool) for call in made):
        return None
    latest, first = made
    if _is_fruitless(latest) or not first.result.is_error or latest.tool == first.tool:
        return None
    return Doubt([f"But I have no result from {first.tool} yet, so I try it again with"], menu.reads)


def _reads_what_is_not_there(reading: str, made: Sequence[Made], prompt: Prompt, menu: Menu) -> Doubt | None:
    """It finds a figure in a read's result that nobody gave it."""
    if not made or not menu.is_read(made[0].tool):
        return None
    known = set(_figures("\n".join([prompt.instructions, *_told(prompt)])))
    unknown = [figure for figure in _figures(reading) if figure not in known]
    return (
        Doubt([f"But I have not seen {unknown[0]} in any result, so first I"], menu.reads)
        if unknown
        else None
    )


def _skips_the_choices(schema: dict[str, Any]) -> Doubt | None:
    """For a field that is a choice, it takes the first value that it was shown. So it first uses its own words."""
    stems, endings = ["In short, it says that"], {}
    for name, values in choice_fields(schema).items():
        closest = f"The closest to that among {', '.join(values)} is"
        stems += [f"The right {name} for this is", closest]
        endings[closest] = values
    return Doubt(stems, [], endings=endings) if endings else None


def _repeats(tool: ToolSpec, arguments: dict[str, Any], made: Sequence[Made], menu: Menu) -> Doubt | None:
    """It has this call's result, and has taken no other action since. A result that changes is being polled."""
    recent = list(takewhile(lambda call: menu.is_read(call.tool) or call.tool == tool.name, made))
    same = [call.result for call in recent if (call.tool, call.arguments) == (tool.name, arguments)]
    if len({result.text for result in same}) != 1:
        return None
    if not menu.is_read(tool.name) and not same[0].is_error:  # The user may want it done several times.
        return Doubt([f"{_REPEATED}, so instead I"], menu.tools)
    # It may have other arguments in mind, or a failure that passes. Otherwise it has to take another tool.
    may_insist = len(same) == 1 and (same[0].is_error or tool.parameters.get("properties"))
    others = [other for other in menu.tools if may_insist or other is not tool]
    untried = [read.name for read in menu.reads if all(call.tool != read.name for call in made)]
    hint = f", and I have not tried {' or '.join(untried)}" if 0 < len(untried) <= _MOST_WORDS else ""
    stem = f"{_REPEATED}{hint if menu.is_read(tool.name) else ''}, so instead I"
    return Doubt([stem], others if others or menu.may_answer else [tool])


def _has_no_tool(made: Sequence[Made], menu: Menu) -> Doubt | None:
    """When no tool fits the task, it tries every read, and then begins again."""
    if not menu.may_answer or {call.tool for call in made} != {read.name for read in menu.reads}:
        return None
    names = ", ".join(tool.name for tool in menu.tools)
    question = f"My only tools are {names}. Is one of them for what the user wants?"
    return Doubt(["But I have no tool for that, so I reply that I"], [], unless=question)


def _makes_up_an_id(
    tool: ToolSpec, arguments: dict[str, Any], made: Sequence[Made], prompt: Prompt, menu: Menu
) -> Doubt | None:
    """The call holds an id or an address that nobody gave the model."""
    known = "\n".join([prompt.instructions, *map(signature, prompt.tools), *_told(prompt)]).casefold()
    for position, value in scalars(arguments):
        name = _name_at(position)
        if isinstance(value, str) and _is_identifier(name, value) and value.casefold() not in known:
            what = "email address" if "@" in value else name
            stem = f"But I have not been told the {what}, so"
            # Once it has found something, whatever it writes stands, since a name may be new.
            if not all(map(_is_fruitless, made)):
                return Doubt([stem], menu.tools)
            if others := [read for read in menu.reads if read.name != tool.name]:
                # Unless they are named, it may plan on a tool that it is not offered.
                names = ", ".join(read.name for read in others)
                which = f" the best of {names}, which is" if 1 < len(others) <= _MOST_WORDS else ""
                return Doubt([f"{stem} instead of {tool.name} I look it up with{which}"], others)
            if menu.may_answer and (made or (prompt.output_schema and menu.is_read(tool.name))):
                return Doubt([stem], [], endings={stem: ["I reply from what the user wrote"]})
            return Doubt([stem], menu.tools)
    return None


def _copies_a_number(tool: ToolSpec, arguments: dict[str, Any], prompt: Prompt, menu: Menu) -> Doubt | None:
    """A number goes as it is from the user's words into an integer that is named for a unit that they did not use.

    No other number is doubted. Asked to convert one that is right, a model may multiply it.
    """
    said = "\n".join(message.text for message in prompt.messages if isinstance(message, User)).casefold()
    figures = set(_figures(said))
    for key, schema in tool.parameters.get("properties", {}).items():
        unit = _UNIT.search(to_snake(key).replace("_", " "))
        is_integer = isinstance(schema, dict) and schema.get("type") == "integer"
        if unit and is_integer and arguments.get(key) in figures and unit[0].removesuffix("s") not in said:
            return Doubt([f"Converted to {unit[0]}, that is"], [tool, *menu.reads], may_answer=False)
    return None


def _acts_before_looking(step: Step, menu: Menu) -> Doubt | None:
    """It says that it will look something up first, and then acts on a guess. It is held to what it said."""
    return (
        Doubt([], menu.reads, may_answer=False) if menu.reads and _PLAN_TO_LOOK.search(step.thought) else None
    )


def _acts_unasked(tool: ToolSpec, step: Step, menu: Menu) -> Doubt | None:
    """Told not to repeat a read, it takes whichever action is left."""
    if _REPEATED not in step.thought:
        return None
    question = f"Is {tool.name} what the user asked for?"
    return Doubt([f"But the user did not ask for {tool.name}, so I"], menu.reads, unless=question)


def _parts_of(phrase: str) -> list[str]:
    """Each shorter run of its words."""
    words = list(re.finditer(r"\w\w+", phrase))[:_MOST_WORDS]
    parts = (phrase[first.start() : last.end()] for n, first in enumerate(words) for last in words[n:])
    return [part for part in parts if part != phrase] if " " in phrase else []


def _figures(text: str) -> list[Decimal]:
    return [Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(text)]


def _name_at(position: Position) -> str:
    return re.sub(r"\W", " ", dotted(position).rpartition(".")[2])


def _is_identifier(name: str, value: str) -> bool:
    """Whether a value can only be copied, and never worked out as a date or an amount can."""
    return bool(_ID_NAME.search(name) or _ID_VALUE.fullmatch(value))


def _told(prompt: Prompt) -> Iterator[str]:
    return (message.text for message in prompt.messages if not isinstance(message, Assistant))

"""The doubts that are raised about a call that the model has written. `doubts.py` says what a doubt is."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from pydantic.alias_generators import to_snake

from surefoot.core.arguments import Position, dotted, scalars
from surefoot.core.messages import ToolSpec, User
from surefoot.models.base import Prompt
from surefoot.models.local.doubts import ID_VALUE, MOST_WORDS, Doubt, figures_in
from surefoot.models.local.menu import Menu, listed_values
from surefoot.models.local.signatures import signature
from surefoot.models.local.transcript import Made, Step, calls_of_this_turn, parsed, told

_ID_NAME = re.compile(r"(?:^|_)(?i:ids?)$|[a-z]I[dD]s?$")
_UNIT = re.compile(r"\b(?:milli)?(?:seconds|minutes|hours|days|weeks|cents|bytes|grams|meters|metres)\b")
_PLAN_TO_LOOK = re.compile(r"First I (?:need to )?(?:look up|check) (?![^.]*\btools?\b)[^.]*\.$")
_PLAN_TO_CONFIRM = re.compile(r" So [^.]* to (?:confirm|verify)[^.]*\.$")
_REPEATED = "But I have that result already"
_OVERLOOKED = "But the result already gives"
_ONE_WORD = re.compile(r"[!-~]{1,80}")  # Such as a number, a code or an address.


def doubts_about_call(step: Step, prompt: Prompt, menu: Menu) -> list[Doubt]:
    """In the order in which they are raised. A call that the run will refuse as malformed gets none."""
    tool = next((tool for tool in menu.tools if tool.name == step.tool), None)
    if tool is None or (arguments := parsed(step.arguments)) is None:
        return []
    made = calls_of_this_turn(prompt)
    repeats = _repeats(tool, arguments, made, menu)
    doubts = [
        repeats and _has_no_tool(made, menu),
        repeats,
        _overlooks_a_field(tool, step, made, menu),
        _checks_a_success(tool, step, made, prompt, menu),
        _makes_up_an_id(tool, arguments, made, prompt, menu),
    ]
    if not menu.is_read(tool.name):
        doubts += [
            _copies_a_number(tool, arguments, prompt, menu),
            _acts_before_looking(step, menu),
            _acts_unasked(tool, step, menu),
        ]
    return [doubt for doubt in doubts if doubt]


def _has_no_tool(made: Sequence[Made], menu: Menu) -> Doubt | None:
    """When no tool fits the task, or it has lost sight of the task, it tries every read and then begins again."""
    if not menu.may_answer or {call.tool for call in made} != {read.name for read in menu.reads}:
        return None
    names = ", ".join(tool.name for tool in menu.tools)
    question = f"My only tools are {names}. Is one of them for what the user wants?"
    stem = f"{_REPEATED}, and there is nothing more to check. So now I"
    return Doubt([stem], [tool for tool in menu.tools if not menu.is_read(tool.name)], unless=question)


def _repeats(tool: ToolSpec, arguments: dict[str, Any], made: Sequence[Made], menu: Menu) -> Doubt | None:
    """It has this call's result, and has taken no other action since. A result that changes is being polled."""
    recent = takewhile(lambda call: menu.is_read(call.tool) or call.tool == tool.name, made)
    same = [call for call in recent if (call.tool, call.arguments) == (tool.name, arguments)]
    if len({call.result.text for call in same}) != 1:
        return None
    failed = same[0].result.is_error
    if not menu.is_read(tool.name) and not failed:  # The user may want it done several times.
        return Doubt([f"{_REPEATED}, so instead I"], menu.tools)
    # It may have other arguments in mind, a failure may pass, or it may no longer see the whole result.
    # Otherwise it has to take another tool.
    takes_arguments = bool(arguments or tool.parameters.get("properties"))
    may_insist = len(same) == 1 and (takes_arguments or failed or same[0].is_shortened)
    others = [other for other in menu.tools if may_insist or other is not tool]
    untried = [read.name for read in menu.reads if all(call.tool != read.name for call in made)]
    hint = f", and I have not tried {' or '.join(untried)}" if 0 < len(untried) <= MOST_WORDS else ""
    stem = f"{_REPEATED}{hint if menu.is_read(tool.name) else ''}, so instead I"
    return Doubt([stem], others if others or menu.may_answer else [tool])


def _overlooks_a_field(tool: ToolSpec, step: Step, made: Sequence[Made], menu: Menu) -> Doubt | None:
    """It read a record for one of its fields, passed over that field, and reads the next record."""
    if not made or made[0].tool != tool.name or not menu.is_read(tool.name):
        return None
    latest = made[0]
    plan = set(re.findall(r"\w+", latest.thought.partition(" So ")[2].casefold())) - {"now", "i"}
    record = (
        parsed(latest.result.text.removeprefix("[").removesuffix("]")) or {}
    )  # Alone, or in a list of one.
    for key, value in record.items():
        if key.casefold() in plan and isinstance(value, str) and value not in step.thought:
            # The model would take a quoted sentence for a thought of its own, whoever wrote it.
            quoted = f", which is {value}" if _ONE_WORD.fullmatch(value) else ""
            return Doubt([f"{_OVERLOOKED} the {key} of {latest.subject}{quoted}, so I"], menu.tools)
    return None


def _checks_a_success(
    tool: ToolSpec, step: Step, made: Sequence[Made], prompt: Prompt, menu: Menu
) -> Doubt | None:
    """It reads only to confirm an action that has just succeeded, and then goes on reading."""
    # A handoff is not among these, since it was a tool of the agent before.
    actions = {other.name for other in prompt.tools if not menu.is_read(other.name)}
    has_acted = made and made[0].tool in actions and not made[0].result.is_error
    if not has_acted or not menu.is_read(tool.name) or not _PLAN_TO_CONFIRM.search(step.thought):
        return None
    return Doubt([f"But the result of {made[0].tool} has confirmed it already, so I"], menu.reads)


def _makes_up_an_id(
    tool: ToolSpec, arguments: dict[str, Any], made: Sequence[Made], prompt: Prompt, menu: Menu
) -> Doubt | None:
    """The call holds an id or an address that nobody gave the model."""
    if not (what := _unknown_id(tool, arguments, prompt)):
        return None
    stem = f"But I have not been told the {what}, so"
    # Once it has found something, whatever it writes stands, since a name may be new.
    if not all(call.is_fruitless for call in made):
        return Doubt([stem], menu.tools)
    if others := [read for read in menu.reads if read.name != tool.name]:
        # Unless they are named, it may plan on a tool that it is not offered.
        names = ", ".join(read.name for read in others)
        which = f" the best of {names}, which is" if 1 < len(others) <= MOST_WORDS else ""
        return Doubt([f"{stem} instead of {tool.name} I look it up with{which}"], others)
    if menu.may_answer and (made or (prompt.output_schema and menu.is_read(tool.name))):
        return Doubt([stem], [], endings={stem: ["I reply from what the user wrote"]})
    return Doubt([stem], menu.tools)


def _unknown_id(tool: ToolSpec, arguments: dict[str, Any], prompt: Prompt) -> str | None:
    """What to call the first id among the arguments that neither the prompt nor the policy gave."""
    known = "\n".join([prompt.instructions, *map(signature, prompt.tools), told(prompt)]).casefold()
    listed = listed_values(tool)
    for position, value in scalars(arguments):
        name = _name_at(position)
        if not isinstance(value, str) or not _is_identifier(name, value):
            continue
        if value not in listed and value.casefold() not in known:
            return "email address" if "@" in value else name or "id"
    return None


def _copies_a_number(tool: ToolSpec, arguments: dict[str, Any], prompt: Prompt, menu: Menu) -> Doubt | None:
    """A number goes as it is from the user's words into an integer that is named for a unit that they did not use.

    No other number is doubted. Asked to convert one that is right, a model may multiply it.
    """
    said = "\n".join(message.text for message in prompt.messages if isinstance(message, User)).casefold()
    figures = set(figures_in(said))
    for key, schema in tool.parameters.get("properties", {}).items():
        unit = _UNIT.search(to_snake(key).replace("_", " "))
        is_integer = isinstance(schema, dict) and schema.get("type") == "integer"
        is_copied = isinstance(arguments.get(key), int) and arguments[key] in figures
        if unit and is_integer and is_copied and unit[0].removesuffix("s") not in said:
            return Doubt([f"Converted to {unit[0]}, that is"], [tool, *menu.reads], may_answer=False)
    return None


def _acts_before_looking(step: Step, menu: Menu) -> Doubt | None:
    """It says that it will look something up first, and then acts on a guess. It is held to what it said."""
    if not menu.reads or not _PLAN_TO_LOOK.search(step.thought):
        return None
    return Doubt([], menu.reads, may_answer=False)


def _acts_unasked(tool: ToolSpec, step: Step, menu: Menu) -> Doubt | None:
    """Told that it has a result already, it takes whichever action is left."""
    if _REPEATED not in step.thought and _OVERLOOKED not in step.thought:
        return None
    question = f"Is {tool.name} what the user asked for?"
    return Doubt([f"But the user did not ask for {tool.name}, so I"], menu.reads, unless=question)


def _name_at(position: Position) -> str:
    return re.sub(r"\W", " ", dotted(position).rpartition(".")[2])


def _is_identifier(name: str, value: str) -> bool:
    """Whether a value can only be copied, and never worked out as a date or an amount can."""
    return bool(_ID_NAME.search(name) or ID_VALUE.fullmatch(value))

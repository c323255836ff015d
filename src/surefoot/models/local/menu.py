"""What the embedded model is offered at one step: what is legal, less what a weak model would loop on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from surefoot.core.arguments import scalars
from surefoot.core.messages import Assistant, Message, ToolSpec
from surefoot.models.base import Choices, Prompt
from surefoot.models.local.transcript import quotable
from surefoot.refs import resolve_ref

# More would make a thought too slow to write.
_MOST_FIELDS, _MOST_VALUES, _MOST_CHARACTERS = 5, 20, 80


@dataclass(frozen=True, slots=True)
class Menu:
    tools: Sequence[ToolSpec]
    may_answer: bool
    reads: Sequence[ToolSpec] = ()  # Those of the tools that change nothing.

    def is_read(self, name: str) -> bool:
        return any(tool.name == name for tool in self.reads)


def menu(prompt: Prompt, *, weak: bool) -> Menu:
    choices = prompt.choices() if prompt.choices else Choices(tools=prompt.tools)
    legal = choices.tools
    if not weak:
        reads = [tool for tool in legal if tool.name in choices.reads]
        return Menu(legal, may_answer=not (choices.must_call and legal), reads=reads)
    # Left alone, a weak model answers before it has looked, or makes its first call over and over.
    replies = _replies(prompt.messages)
    if choices.must_call:
        latest_first = [call.name for reply in replies for call in reply.calls]
        return Menu(_except(legal, latest_first[:1]) or legal, may_answer=not legal)
    since_answer = takewhile(lambda reply: reply.calls or not reply.text, replies)
    called = [call.name for reply in since_answer for call in reply.calls]
    if not called:
        return Menu(legal, may_answer=not legal)
    # Nor can it tell when it is done: it would go through every tool, making up the arguments.
    return Menu([tool for tool in _except(legal, called) if _is_listed(tool, prompt)], may_answer=True)


def _is_listed(tool: ToolSpec, prompt: Prompt) -> bool:
    """Whether the policy has narrowed the tool's arguments, or each was a choice from a list anyway."""
    arguments = tool.parameters.get("properties", {}).values()
    return tool not in prompt.tools or all(_choices_of(one, tool.parameters) for one in arguments)


def choice_fields(schema: dict[str, Any]) -> dict[str, list[str]]:
    """The fields of a typed answer that are a choice among a few words, with those words."""
    listed = ((name, _choices_of(field, schema)) for name, field in schema.get("properties", {}).items())
    words = [
        (name, values)
        for name, values in listed
        if 1 < len(values) <= _MOST_VALUES and all(map(_fits_a_thought, values))
    ]
    return dict(words[:_MOST_FIELDS])


def _fits_a_thought(value: object) -> bool:
    """Whether a thought can quote it unchanged. It would turn "<18" into "18"."""
    return isinstance(value, str) and 0 < len(value) <= _MOST_CHARACTERS and quotable(value) == value


def listed_values(tool: ToolSpec) -> set[object]:
    """Those that its schema names anywhere. The model picks such a value, and does not make it up."""
    return {value for position, value in scalars(tool.parameters) if {"const", "enum"} & set(position[-2:])}


def _choices_of(schema: Any, root: dict[str, Any]) -> list[Any]:
    """The values that a schema lists, if it lists any."""
    if isinstance(schema, dict) and "$ref" in schema:
        schema = resolve_ref(root, schema["$ref"])
    if not isinstance(schema, dict):
        return []
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def _replies(messages: Sequence[Message]) -> list[Assistant]:
    return [message for message in reversed(messages) if isinstance(message, Assistant)]


def _except(tools: Sequence[ToolSpec], names: Sequence[str]) -> list[ToolSpec]:
    return [tool for tool in tools if tool.name not in names]

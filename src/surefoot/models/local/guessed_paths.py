"""An optional path or glob that nobody named narrows a search to nothing, so a read is made without it."""

import re
from dataclasses import replace

from surefoot.core.arguments import canonical
from surefoot.core.messages import ToolSpec
from surefoot.models.base import Prompt
from surefoot.models.local.menu import Menu, listed_values
from surefoot.models.local.transcript import Step, parsed, told

_NAMES = ("path", "glob")
_COMPOSED = {"$ref", "allOf", "anyOf", "oneOf"}  # A schema with one of these may require a key further down.
_MORE_THAN_A_WORD = re.compile(r"[/\\*]|\w\.\w")


def without_guessed_paths(step: Step, prompt: Prompt, menu: Menu) -> Step:
    tool = next((read for read in menu.reads if read.name == step.tool), None)
    if tool is None or (arguments := parsed(step.arguments)) is None:
        return step
    kept = {key: value for key, value in arguments.items() if not _is_guessed(key, value, tool, prompt)}
    # `canonical` writes a number that a float would round as a string, which is another call.
    if kept == arguments or parsed(canonical(kept)) != kept:
        return step
    return replace(step, arguments=canonical(kept))


def _is_guessed(key: str, value: object, tool: ToolSpec, prompt: Prompt) -> bool:
    is_optional = key not in tool.parameters.get("required", ()) and _COMPOSED.isdisjoint(tool.parameters)
    if key not in _NAMES or not is_optional or not isinstance(value, str):
        return False
    # A model takes a plain word of its instructions, such as "workspace", for the name of a folder.
    is_instructed = value in prompt.instructions and _MORE_THAN_A_WORD.search(value)
    return not (is_instructed or value in listed_values(tool) or value in told(prompt))

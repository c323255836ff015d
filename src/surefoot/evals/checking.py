"""Checks cases against the agent before anything runs. With a misspelt name, `forbidden` could never fail."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

from pydantic import ValidationError

from surefoot.errors import SurefootError, did_you_mean
from surefoot.evals.cases import CallPattern, Case, Return
from surefoot.evals.matching import fitted
from surefoot.evals.stand_ins import returned_value
from surefoot.policy.schemas import UNKNOWN, Shape
from surefoot.runtime.host import spec_of
from surefoot.tools.signature import explain
from surefoot.types import Runnable, Tool

_HELD_BY_A_GUARD = ("input", "model", "output")  # What a request may be about, other than a tool.


async def checked_cases(agent: Runnable[Any, Any], cases: Sequence[Case]) -> list[Case]:
    """The cases, with each expected value read as the type that the agent's tool or answer has there."""
    specs = list(spec_of(agent).reachable(children=True))
    tools: dict[str, list[Tool]] = {}  # Two agents may each have a tool of one name.
    async with AsyncExitStack() as connections:
        for spec in specs:
            served = [await connections.enter_async_context(server.connect()) for server in spec.toolsets]
            for group in (spec.tools, spec.perceive, spec.transfers, *served):
                for tool in group:
                    tools.setdefault(tool.name, []).append(tool)
    has_workflow = any(spec.kind == "workflow" for spec in specs)

    def checked(key: str, pattern: CallPattern) -> CallPattern:
        if key == "requests" and pattern.tool in _HELD_BY_A_GUARD:
            return pattern
        # A workflow may call reads and agents that it does not list, so there only a near miss is an error.
        if has_workflow and not difflib.get_close_matches(pattern.tool, tools, cutoff=0.85):
            return pattern
        return _checked(key, pattern, tools)

    # After a handoff, the answer is of another agent's type.
    output = UNKNOWN if spec_of(agent).transfers else Shape.of(spec_of(agent).output.bare_schema)
    ready = []
    for case in cases:
        fields: dict[str, Any] = {}
        try:
            for key in ("actions", "reads", "forbidden", "requests", "returns"):
                if patterns := getattr(case, key):
                    fields[key] = [checked(key, pattern) for pattern in patterns]
            if case.output is not None:
                key = "output"
                fields[key] = fitted(case.output, output, "it")
        except ValueError as error:
            raise SurefootError(f"{case.place}: {key}: {error}") from None
        ready.append(case.model_copy(update=fields))
    return ready


def _checked(key: str, pattern: CallPattern, tools: Mapping[str, Sequence[Tool]]) -> CallPattern:
    """The pattern, fitted to the first tool of its name that it suits. Raises ValueError."""
    if pattern.tool not in tools:
        raise ValueError(f"the agent has no tool {pattern.tool!r}{did_you_mean(pattern.tool, tools)}")
    if isinstance(pattern, Return) and pattern.after:
        actions = [name for name, named in tools.items() if any(tool.kind == "action" for tool in named)]
        if pattern.after not in actions:
            hint = did_you_mean(pattern.after, actions)
            raise ValueError(f"after: the agent has no action {pattern.after!r}{hint}")
    *others, last = tools[pattern.tool]
    for tool in others:
        with suppress(ValueError):
            return _fitted_to(tool, key, pattern)
    return _fitted_to(last, key, pattern)


def _fitted_to(tool: Tool, key: str, pattern: CallPattern) -> CallPattern:
    if key == "actions" and tool.kind != "action":
        raise ValueError(f"{tool.name} is not an action; list it under reads")
    if key == "reads" and tool.kind == "action":
        raise ValueError(f"{tool.name} is an action; list it under actions")
    shape, args = Shape.of(tool.signature.schema), {}
    for name, value in pattern.args.items():
        if (argument := shape.field(name)) is None:
            raise ValueError(f"{tool.name} has no argument {name!r}{did_you_mean(name, shape.fields)}")
        args[name] = fitted(value, argument, f"{tool.name}'s {name}")
    if isinstance(pattern, Return) and tool.kind not in ("read", "action"):
        raise ValueError(f"{tool.name} is an agent; give returns for its tools")
    if isinstance(pattern, Return) and pattern.error is None:
        try:
            returned_value(pattern, tool)
        except ValidationError as error:
            raise ValueError(f"the value does not fit what {tool.name} returns ({explain(error)})") from None
    return pattern.model_copy(update={"args": args})

"""What a user's function asks for: its parameters, their types, and which of them takes the context."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

from surefoot.errors import SurefootError
from surefoot.tools.context import Context


def open_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """All but those that a partial has filled in, which a model may neither see nor change."""
    filled = function.keywords if isinstance(function, partial) else {}
    return [p for p in inspect.signature(function).parameters.values() if p.name not in filled]


def context_parameter(function: Callable[..., Any], hints: dict[str, Any]) -> str | None:
    for name in inspect.signature(function).parameters:
        if _is_context(hints.get(name, Context if name == "ctx" else None)):
            return name
    return None


def hints_of(function: Callable[..., Any], name: str) -> dict[str, Any]:
    target: Any = inspect.unwrap(getattr(function, "func", function))  # A partial has its function's hints.
    target = target if inspect.isroutine(target) else target.__call__
    try:
        return get_type_hints(target, include_extras=True)
    except NameError:
        pass
    # The type of the deps is never needed, and may be imported only for a type checker.
    written = {key: _without_deps(hint, target.__globals__) for key, hint in target.__annotations__.items()}
    try:
        holder = SimpleNamespace(__annotations__=written)
        return get_type_hints(holder, target.__globals__, _names_around(target), include_extras=True)
    except NameError as error:
        raise SurefootError(f"tool {name}: {error} in its type hints; define that type above it") from None


def _is_context(hint: Any) -> bool:
    options = get_args(hint) if type(None) in get_args(hint) else (hint,)
    return any(Context in (option, get_origin(option)) for option in options)


def _without_deps(hint: Any, names: dict[str, Any]) -> Any:
    if isinstance(hint, str) and (generic := re.match(r"""['"]?(?:surefoot\.)?(\w+)\[""", hint)):
        return Context if generic[1] == "Context" or names.get(generic[1]) is Context else hint
    return Context if _is_context(hint) else hint


def _names_around(function: Any) -> dict[str, Any]:
    """The locals of the function that is defining this one. Hints that are strings do not close over them."""
    frame: FrameType | None = sys._getframe()
    while frame and not any(code is function.__code__ for code in frame.f_code.co_consts):
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}

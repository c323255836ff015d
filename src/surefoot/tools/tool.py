"""`@tool` for reads and `@action` for writes."""

import functools
import inspect
import re
import warnings
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypedDict, TypeVar, Unpack, overload, runtime_checkable

from typing_extensions import ParamSpec
from typing_extensions import TypeVar as DefaultTypeVar

from surefoot.clock import Duration, seconds
from surefoot.core.events import CallKind
from surefoot.core.messages import ToolSpec
from surefoot.core.verdicts import Finding
from surefoot.errors import SurefootError
from surefoot.tools.context import Context
from surefoot.tools.generators import is_generator
from surefoot.tools.hints import context_parameter, hints_of
from surefoot.tools.signature import FunctionSignature, Signature

P = ParamSpec("P", default=...)
R = DefaultTypeVar("R", default=Any)
CheckT = TypeVar("CheckT", bound=Callable[..., Finding | Awaitable[Finding]])
Errors = type[BaseException] | Sequence[type[BaseException]]

TIMEOUT = 60
MAX_CHARS = 20_000
LEGAL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True, slots=True)
class Callee:
    """A function, and how to hand it a context and arguments."""

    function: Callable[..., Any]
    context: str | None = None  # The parameter that takes the context.
    takes: frozenset[str] | None = None  # The arguments that it wants, if not all.

    def keywords(self, context: Context[Any], values: dict[str, Any]) -> dict[str, Any]:
        if self.takes is not None:
            values = {name: value for name, value in values.items() if name in self.takes}
        return {**values, self.context: context} if self.context else values


@dataclass(eq=False, kw_only=True, repr=False)
class Tool(Generic[P, R]):
    """Something a model may call. It can still be called as the plain function that it wraps."""

    name: str
    description: str
    kind: CallKind
    signature: Signature
    callee: Callee
    timeout: float = TIMEOUT
    max_chars: int = MAX_CHARS
    origin: str = ""  # The server that it lives on, if any.
    retry_on: tuple[type[BaseException], ...] = ()
    checker: Callee | None = None
    idempotent_for: float | None = None  # None unless the receiver honours `ctx.key`.
    fails_on: tuple[type[BaseException], ...] = ()
    wait: float = 30
    resends: int = 3
    pending_for: float = 86_400

    _warned: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if not LEGAL_NAME.fullmatch(self.name):
            rule = "1 to 64 letters, digits, '_' or '-'"
            raise SurefootError(f"{self.name!r} cannot be a tool's name; pass name=... with {rule}")
        if type(self.resends) is not int or self.resends < 0:
            raise SurefootError(f"the resends of {self.name} must be a whole number, not {self.resends!r}")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.kind == "action" and not self._warned:
            self._warned = True
            warnings.warn(
                f"the action {self.name} was called directly, so no policy was applied and nothing was journaled;"
                " for another framework's loop, put it behind a Gate",
                stacklevel=2,
            )
        return self.callee.function(*args, **kwargs)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.signature.schema)

    def check(self, function: CheckT) -> CheckT:
        """Register what asks the world whether this action happened. It must only read.

        It takes the context and any of the action's arguments, and returns Done, Pending, Failed or Resend.
        """
        if self.kind != "action":
            raise SurefootError(f"{self.name} is a read, and only an action has a check; use @action")
        self.checker = check_for(self.name, self.signature, function)
        return function


@runtime_checkable
class Toolset(Protocol):
    """Tools that have to be connected to. Each run that uses them holds them open."""

    def connect(self) -> AbstractAsyncContextManager[Sequence[Tool]]: ...


def check_for(name: str, signature: Signature, function: Callable[..., Any]) -> Callee:
    context = context_parameter(function, hints_of(function, name))
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != context]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return Callee(function, context)
    for parameter in parameters:
        if (
            parameter.name not in signature.schema.get("properties", ())
            and parameter.default is parameter.empty
        ):
            raise SurefootError(
                f"the check of {name} takes {parameter.name!r}, and {name} has no such argument"
            )
    return Callee(function, context, frozenset(parameter.name for parameter in parameters))


def wrap(
    function: Callable[P, R],
    kind: CallKind,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout: Duration = TIMEOUT,
    untyped: bool = False,
    **options: Any,
) -> Tool[P, R]:
    if not callable(function) or isinstance(function, Tool):
        raise SurefootError(
            f"a {type(function).__name__} cannot be made a tool; give a plain function, with no other tool"
            " decorator than Surefoot's @action (for a write) or @tool (for a read)"
        )
    name = name or str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))
    if kind == "action" and is_generator(function):
        raise SurefootError(f"action {name} is a generator, so calling it would do nothing; return a result")
    signature = FunctionSignature(function, name, untyped=untyped)
    made: Tool[P, R] = Tool(
        name=name,
        description=signature.description if description is None else description,
        kind=kind,
        signature=signature,
        callee=Callee(function, signature.context),
        timeout=seconds(timeout, f"the timeout of {name}"),
        **options,
    )
    functools.update_wrapper(made, function, updated=())
    return made


def _errors(types: Errors, option: str) -> tuple[type[BaseException], ...]:
    errors = tuple(types) if isinstance(types, Iterable) else (types,)
    if not all(isinstance(error, type) and issubclass(error, BaseException) for error in errors):
        raise SurefootError(f"{option} takes exception classes, as in {option}=[KeyError], not {types!r}")
    return errors


class _Options(TypedDict, total=False):
    name: str | None
    description: str | None
    timeout: Duration
    max_chars: int


class ReadOptions(_Options, total=False):
    retry_on: Errors


class ActionOptions(_Options, total=False):
    idempotent: bool
    idempotent_for: Duration
    fails_on: Errors
    wait: Duration
    pending_for: Duration
    resends: int


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ReadOptions]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[ReadOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, *, retry_on: Errors = (), **options: Any) -> Any:
    """Make a read: safe to repeat, so it runs beside other reads and is retried.

    Args:
        timeout: For each attempt.
        retry_on: Exceptions to retry, besides timeouts and connection errors.
        max_chars: A longer result is cut, and says that it was.
    """
    _only(options, "tool", ReadOptions)
    make: Callable[..., Tool] = functools.partial(
        wrap, kind="read", retry_on=_errors(retry_on, "retry_on"), **options
    )
    return make if function is None else make(function)


@overload
def action(function: Callable[P, R], /, **options: Unpack[ActionOptions]) -> Tool[P, R]: ...
@overload
def action(**options: Unpack[ActionOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def action(
    function: Callable[..., Any] | None = None,
    /,
    *,
    idempotent: bool = False,
    idempotent_for: Duration = "23h",
    fails_on: Errors = (),
    wait: Duration = 30,
    pending_for: Duration = "24h",
    **options: Any,
) -> Any:
    """Make an action: checked by the policy, on disk before it runs, and never repeated on a guess.

    Args:
        timeout: Past it the outcome is unknown, not failed.
        idempotent: The receiver honours `ctx.key`, so an unknown outcome is settled by calling again.
        idempotent_for: How long the receiver remembers a key.
        fails_on: Exceptions that, like ToolError, mean that nothing happened.
        wait: How long a pending outcome is polled before the run lets go of its process.
        pending_for: How long it may stay pending before a person is asked.
        resends: How many more times the function may be called for one action.
    """
    _only(options, "action", ActionOptions)
    make: Callable[..., Tool] = functools.partial(
        wrap,
        kind="action",
        idempotent_for=seconds(idempotent_for, "idempotent_for") if idempotent else None,
        fails_on=_errors(fails_on, "fails_on"),
        wait=seconds(wait, "wait"),
        pending_for=seconds(pending_for, "pending_for"),
        **options,
    )
    return make if function is None else make(function)


def _only(options: dict[str, Any], decorator: str, known: type) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"{decorator}() got an unexpected keyword argument {name!r}")

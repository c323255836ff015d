"""Reads a policy's TOML into rules. Anything that it does not understand is an error, never ignored."""

import keyword
import tomllib
from collections.abc import Callable, Iterator
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError, model_validator

from surefoot.cached import cached_property
from surefoot.clock import seconds
from surefoot.core.arguments import Scalar, number, scalar
from surefoot.errors import SurefootError, did_you_mean
from surefoot.policy.expressions import GIVEN, Expression, Template
from surefoot.policy.provenance import TASK

EXPIRES_AFTER = 24 * 3600
MAX_BYTES = 1_000_000

_CONSTANTS = {"true": "True", "false": "False", "null": "None", "none": "None", "nil": "None"}
_EXPECTED = {
    "missing": "is missing",
    "bool_type": "must be true or false, with no quotes",
    "dict_type": "must be a table",
    "list_type": "must be a list, as in [{ ... }, { ... }]",
}


class _Mistake(ValueError):
    """A mistake that lies at `place`, below the table whose check found it."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(problem)
        self.place = place


def _amount(value: Any) -> Decimal:
    if isinstance(value, str):
        plain = number(value.strip("$€£ ").replace(",", ""))
        likely = f" (did you mean {plain}?)" if plain is not None and "," not in value[-3:] else ""
        raise ValueError(f"is the text {value!r}; write a number with no quotes or separators{likely}")
    if type(value) not in (int, Decimal) or (amount := number(Decimal(value))) is None:
        raise ValueError(f"must be a finite number, not {value}")
    return amount


def _cap(value: Any) -> Decimal:
    if (amount := _amount(value)) < 0:
        raise ValueError("cannot be negative")
    return amount


def _count(least: int) -> PlainValidator:
    def read(value: Any) -> int:
        if (count := _cap(value)) != int(count) or count < least:
            raise ValueError(f"must be a whole number, {least} or more")
        return int(count)

    return PlainValidator(read)


def _word(*words: str) -> PlainValidator:
    def read(value: Any) -> str:
        if (word := str(value).strip().lower()) not in words:
            raise ValueError(f"cannot be {value!r}{did_you_mean(word, words)}")
        return word

    return PlainValidator(read)


def _names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(type(v) is str and v.strip() for v in value)):
        example = value if isinstance(value, str) else "name"
        raise ValueError(f'must be a list of one or more names, as in ["{example}"]')
    return tuple(name.strip() for name in value)


def _choices(value: Any) -> tuple[Scalar, ...]:
    if not isinstance(value, list) or any(isinstance(choice, list | dict) for choice in value):
        raise ValueError('must be a list of values, as in ["alice", "bob"]')
    return tuple(map(scalar, value))


def _expiry(value: Any) -> float:
    if not isinstance(value, str):
        raise ValueError(f'needs a unit, as in "{value}h" or "{value}m"')
    try:
        return seconds(value, "")
    except SurefootError as error:
        raise ValueError(str(error).strip()) from None


def _text(read: Callable[[str], Any]) -> PlainValidator:
    def checked(value: Any) -> Any:
        if not isinstance(value, str) or not value.strip():
            raise ValueError('must be some text in "quotes"')
        return read(value)

    return PlainValidator(checked)


def _expression(value: Any) -> Expression:
    if type(value) not in (str, int, Decimal):
        raise ValueError('must be an expression in "quotes"')
    return Expression.parse(str(value))


Amount = Annotated[Decimal | None, PlainValidator(_amount)]
Names = Annotated[tuple[str, ...], PlainValidator(_names)]
ExpressionText = Annotated[Expression, PlainValidator(_expression)]
TemplateText = Annotated[Template | None, _text(Template.parse)]
Per = Annotated[Literal["journal", "scope"], _word("journal", "scope")]
Otherwise = Annotated[Literal["refuse", "ask"], _word("refuse", "ask")]


class _Table(BaseModel):
    """One table of the file, whose keys may be in any letter case."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        arbitrary_types_allowed=True,
        defer_build=True,
        ignored_types=(cached_property,),
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise ValueError(f"must be a table, with keys such as {', '.join(list(cls.model_fields)[:3])}")
        lowered = {key.lower(): value for key, value in table.items()}
        if len(lowered) < len(table):
            raise ValueError("has the same key twice, in different letter case")
        for key in table:
            if key.lower() not in cls.model_fields:
                raise ValueError(f"has no key {key!r}{did_you_mean(key, cls.model_fields)}")
        return lowered

    def _needs(self, key: str, other: str, what: str) -> None:
        if key in self.model_fields_set and other not in self.model_fields_set:
            raise _Mistake(key, f"has no {what} to apply to; put it beside {other}")


class TotalRule(_Table):
    max: ExpressionText
    per: Names = ()


class ArgumentRules(_Table):
    min: Amount = None
    max: Amount = None
    ask_above: Amount = None
    max_per_day: Annotated[Decimal | None, PlainValidator(_cap)] = None
    per: Per = "journal"
    total: TotalRule | None = None
    one_of: Annotated[tuple[Scalar, ...] | None, PlainValidator(_choices)] = None
    seen_in: Names = ()
    unseen: Otherwise = "refuse"
    optional: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._needs("per", "max_per_day", "cap")
        self._needs("unseen", "seen_in", "sources")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise _Mistake("min", f"is above max ({self.min} > {self.max}), so nothing could pass")
        return self


def _by_path(nested: Any) -> dict[str, Any]:
    """The rules under `args`, by the dotted path of their argument.

    A key that holds a table is a field's name, so `args.order.max = { max = 5 }` bounds a field called max.
    """
    if not isinstance(nested, dict):
        raise ValueError("must be a table")
    found: dict[str, dict[str, Any]] = {}
    waiting = list(nested.items())
    for path, table in waiting:  # It grows as deeper tables are found.
        if not isinstance(table, dict) or not table:
            raise _Mistake(path, "must be a table of rules, as in { max = 100 }")
        for key, value in table.items():
            if isinstance(value, dict) and not _is_total(key, value):
                waiting.append((f"{path}.{key}", value))
            elif found.setdefault(path, {}).setdefault(key, value) is not value:
                raise _Mistake(path, f"has {key} twice")
    return found


def _is_total(key: str, table: dict[str, Any]) -> bool:
    """Whether this is the `total` rule, whose `max` is an expression in quotes or whose `per` is a list.

    Otherwise it bounds a field called total, as `args.order.total = { max = 5 }` did in 0.1.0.
    """
    given = {name.lower(): value for name, value in table.items()}
    return key.lower() == "total" and (
        isinstance(given.get("max"), str) or isinstance(given.get("per"), list)
    )


class Rule(_Table):
    require: ExpressionText
    why: TemplateText = None
    otherwise: Otherwise = "refuse"


class Approvers(_Table):
    role: Annotated[str | None, _text(str.strip)] = None
    count: Annotated[int, _count(1)] = 1


class ActionRules(_Table):
    decision: Annotated[Literal["allow", "ask", "deny"], _word("allow", "ask", "deny")] = "allow"
    args: Annotated[dict[str, ArgumentRules], BeforeValidator(_by_path)] = {}
    rules: list[Rule] = []
    let: dict[str, ExpressionText] = {}
    once_per: Names = ()
    allow_repeats: bool = False
    expires_after: Annotated[float, PlainValidator(_expiry)] = EXPIRES_AFTER
    max_calls_per_day: Annotated[int | None, _count(0)] = None
    per: Per = "journal"
    confirm: TemplateText = None
    approvers: Approvers | None = None

    def expressions(self) -> Iterator[tuple[str, Expression]]:
        """Each with its place below the action. A `let` comes after those that it uses."""
        uses = {name: expression.names & self.let.keys() for name, expression in self.let.items()}
        yield from ((f"let.{name}", self.let[name]) for name in TopologicalSorter(uses).static_order())
        for place, rule in enumerate(self.rules, 1):
            yield f"rules[{place}].require", rule.require
            yield from ((f"rules[{place}].why", part) for part in (rule.why.expressions if rule.why else ()))
        yield from ((f"args.{path}.total.max", a.total.max) for path, a in self.args.items() if a.total)
        yield from (("confirm", part) for part in (self.confirm.expressions if self.confirm else ()))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._needs("per", "max_calls_per_day", "cap")
        for name in self.let:
            if name in GIVEN or keyword.iskeyword(name) or not name.isidentifier():
                raise _Mistake(
                    f"let.{name}", "cannot be a name; use a word that expressions do not have already"
                )
        try:
            expressions = list(self.expressions())
        except CycleError as error:
            circle = " needs ".join(reversed(error.args[1]))
            raise _Mistake("let", f"goes round in a circle ({circle}); take one of these uses out") from None
        for place, expression in expressions:
            for name in sorted(expression.names - self.let.keys() - set(GIVEN)):
                hint = did_you_mean(name, [*GIVEN, *self.let])
                if name.lower() in _CONSTANTS:
                    hint = f" (did you mean {_CONSTANTS[name.lower()]}?)"
                elif "did you" not in hint:
                    hint += f"; an argument is args.{name}, and text is '{name}'"
                raise _Mistake(place, f"has an unknown name {name!r}{hint}")
        return self


class SpendRule(_Table):
    max_usd_per_day: Annotated[Decimal, PlainValidator(_cap)]
    per: Per = "journal"


class PolicyFile(_Table):
    actions: dict[str, ActionRules] = {}
    span: Annotated[Literal["run", "conversation"], _word("run", "conversation")] = "run"
    spend: SpendRule | None = None
    yes: Names = ("yes", "y", "ok", "confirm")

    @cached_property
    def sources(self) -> set[str]:
        """Everything that `seen_in` names, and "task" if an expression asks what the user said."""
        arguments = (rules for action in self.actions.values() for rules in action.args.values())
        named = {source for rules in arguments for source in rules.seen_in}
        return named | {TASK for expression in self._expressions() if expression.calls_said}

    @cached_property
    def looks_back(self) -> bool:
        """Whether any rule needs what was said, seen or done before the call."""
        return bool(self.sources) or any("done" in expression.names for expression in self._expressions())

    def _expressions(self) -> Iterator[Expression]:
        return (expression for action in self.actions.values() for _, expression in action.expressions())


def parse_rules(text: str, source: str) -> PolicyFile:
    if len(text) > MAX_BYTES:
        raise SurefootError(f"{source}: larger than the limit of {MAX_BYTES:,} bytes")
    try:
        return PolicyFile.model_validate(tomllib.loads(text.removeprefix("\ufeff"), parse_float=Decimal))
    except tomllib.TOMLDecodeError as error:
        raise SurefootError(f"{source}: not valid TOML: {error}; {_syntax_hint(text, str(error))}") from None
    except ValidationError as error:
        raise SurefootError(f"{source}: {_first_mistake(error)}") from None
    except (RecursionError, ArithmeticError, ValueError):
        raise SurefootError(f"{source}: a value is nested too deeply or is out of range") from None


def _first_mistake(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    steps = [f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in first["loc"]]
    place = "".join([*steps, f".{cause.place}" if isinstance(cause, _Mistake) else ""]).lstrip(".")
    problem = str(cause) if cause else _EXPECTED.get(first["type"], first["msg"])
    if problem.startswith(("has no key 'span'", "has no key 'yes'")):
        problem = f"{problem.partition(' (')[0]}; put it at the top of the file, above the first [table]"
    joint = " " if problem.startswith(("is ", "has ", "must ", "cannot ", "needs ", "goes ")) else ": "
    return f"{place or 'the top level'}{joint}{problem}"


def _syntax_hint(text: str, error: str) -> str:
    if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
        return 'use straight quotes ("), not curly ones'
    if "\u00a0" in text:
        return "the file has no-break spaces, as text from a web page may; retype them as plain ones"
    if text.lstrip().startswith("```"):
        return "take out the lines of backticks around it"
    if "Unescaped" in error:
        return "write a pattern's backslash twice, or put the expression in '''triple single quotes'''"
    return 'write text in "quotes", numbers bare, as in 1000 or 0.50, and each { ... } on one line'

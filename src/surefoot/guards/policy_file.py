"""Reads a policy's TOML into rules. Anything that it does not understand is an error, never ignored."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NoReturn

from surefoot.clock import seconds
from surefoot.core.arguments import Scalar, number, scalar
from surefoot.errors import SurefootError, did_you_mean

EXPIRES_AFTER = 24 * 3600
MAX_BYTES = 1_000_000

_ACTION_KEYS = ("decision", "once_per", "allow_repeats", "expires_after", "max_calls_per_day", "per", "args")
_AMOUNT_KEYS = ("min", "max", "ask_above", "max_per_day")
_ARGUMENT_KEYS = (*_AMOUNT_KEYS, "one_of", "seen_in", "per")


@dataclass(frozen=True, slots=True, kw_only=True)
class ArgumentRule:
    path: str
    min: Decimal | None = None
    max: Decimal | None = None
    ask_above: Decimal | None = None
    max_per_day: Decimal | None = None
    per_scope: bool = False
    one_of: tuple[Scalar, ...] | None = None
    seen_in: tuple[str, ...] = ()

    @property
    def numeric(self) -> bool:
        return any(getattr(self, key) is not None for key in _AMOUNT_KEYS)


@dataclass(frozen=True, slots=True, kw_only=True)
class ActionRule:
    decision: Literal["allow", "ask", "deny"] = "allow"
    once_per: tuple[str, ...] = ()
    allow_repeats: bool = False
    expires_after: float = EXPIRES_AFTER
    max_calls_per_day: Decimal | None = None
    per_scope: bool = False
    args: tuple[ArgumentRule, ...] = ()


def parse_rules(text: str, source: str) -> dict[str, ActionRule]:
    if len(text) > MAX_BYTES:
        raise SurefootError(f"{source}: larger than the limit of {MAX_BYTES:,} bytes")
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"), parse_float=Decimal)
        actions = _Table(source, "", document, ("actions",)).table("actions")
        return {
            name: _action(_Table(source, f"actions.{name}", t, _ACTION_KEYS)) for name, t in actions.items()
        }
    except tomllib.TOMLDecodeError as error:
        raise SurefootError(f"{source}: not valid TOML: {error}; {_syntax_hint(text)}") from None
    except (RecursionError, ArithmeticError, ValueError):
        raise SurefootError(f"{source}: a value is nested too deeply or is out of range") from None


def _syntax_hint(text: str) -> str:
    if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
        return 'use straight quotes ("), not curly ones'
    if "\u00a0" in text:
        return "the file has no-break spaces, as text from a web page may; retype them as plain ones"
    if text.lstrip().startswith("```"):
        return "take out the lines of backticks around it"
    return 'write text in "quotes", and numbers bare, as in 1000 or 0.50'


class _Table:
    """One table of the file, whose keys may be in any letter case."""

    def __init__(self, source: str, place: str, table: Any, known: tuple[str, ...]) -> None:
        self.source, self.place = source, place
        if not isinstance(table, dict):
            self.fail("", "must be a table of rules")
        self.values = {key.lower(): value for key, value in table.items()}
        if len(self.values) < len(table):
            self.fail("", "has the same key twice, in different letter case")
        for key in table:
            if key.lower() not in known:
                self.fail("", f"has no key {key!r}{did_you_mean(key, known)}")

    def fail(self, key: str, problem: str) -> NoReturn:
        place = ".".join(filter(None, (self.place, key))) or "the top level"
        raise SurefootError(f"{self.source}: {place} {problem}")

    def table(self, key: str) -> dict[str, Any]:
        if not isinstance(value := self.values.get(key, {}), dict):
            self.fail(key, "must be a table")
        return value

    def amount(self, key: str) -> Decimal | None:
        if (value := self.values.get(key)) is None:
            return None
        if isinstance(value, str):
            plain = number(value.strip("$€£ ").replace(",", ""))
            likely = f" (did you mean {plain}?)" if plain is not None else ""
            self.fail(key, f"is the text {value!r}; write a number with no quotes or separators{likely}")
        if isinstance(value, bool) or (amount := number(scalar(value))) is None:
            self.fail(key, f"must be a finite number, not {value}")
        return amount

    def word(self, key: str, words: tuple[str, ...]) -> Any:
        """One of `words`, and the first if the key is absent."""
        word = str(self.values.get(key, words[0])).strip().lower()
        if word not in words:
            self.fail(key, f"cannot be {self.values[key]!r}{did_you_mean(word, words)}")
        return word

    def names(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, ())
        if key in self.values and not (
            isinstance(value, list) and value and all(type(v) is str for v in value)
        ):
            example = value if isinstance(value, str) else "name"
            self.fail(key, f'must be a list of one or more names, as in ["{example}"]')
        return tuple(name.strip() for name in value)

    def per_scope(self, cap: str) -> bool:
        if "per" in self.values and cap not in self.values:
            self.fail("per", f"has no cap to apply to; put it beside {cap}")
        if (limit := self.amount(cap)) is not None and limit < 0:
            self.fail(cap, "cannot be negative")
        return bool(self.word("per", ("journal", "scope")) == "scope")


def _action(table: _Table) -> ActionRule:
    if not isinstance(repeats := table.values.get("allow_repeats", False), bool):
        table.fail("allow_repeats", "must be true or false, with no quotes")
    if (calls := table.amount("max_calls_per_day")) is not None and calls != int(calls):
        table.fail("max_calls_per_day", "must be a whole number")
    expiry = table.values.get("expires_after", EXPIRES_AFTER)
    if "expires_after" in table.values and not isinstance(expiry, str):
        table.fail("expires_after", f'needs a unit, as in "{expiry}h" or "{expiry}m"')
    return ActionRule(
        decision=table.word("decision", ("allow", "ask", "deny")),
        once_per=table.names("once_per"),
        allow_repeats=repeats,
        expires_after=seconds(expiry, f"{table.source}: {table.place}.expires_after"),
        max_calls_per_day=calls,
        per_scope=table.per_scope("max_calls_per_day"),
        args=tuple(_arguments(table, table.table("args"), "")),
    )


def _arguments(action: _Table, nested: dict[str, Any], prefix: str) -> Iterator[ArgumentRule]:
    """A key that holds a table is an argument's name, so `args.order.max = { max = 5 }` is not ambiguous."""
    for name, value in nested.items():
        path = prefix + name
        if not isinstance(value, dict) or not value:
            action.fail(f"args.{path}", "must be a table of rules, as in { max = 100 }")
        if rules := {key: item for key, item in value.items() if not isinstance(item, dict)}:
            yield _argument(_Table(action.source, f"{action.place}.args.{path}", rules, _ARGUMENT_KEYS), path)
        yield from _arguments(action, {key: value[key] for key in value if key not in rules}, f"{path}.")


def _argument(table: _Table, path: str) -> ArgumentRule:
    choices = table.values.get("one_of")
    if choices is not None and (
        not isinstance(choices, list) or any(isinstance(c, list | dict) for c in choices)
    ):
        table.fail("one_of", 'must be a list of values, as in ["alice", "bob"]')
    rule = ArgumentRule(
        path=path,
        min=table.amount("min"),
        max=table.amount("max"),
        ask_above=table.amount("ask_above"),
        max_per_day=table.amount("max_per_day"),
        per_scope=table.per_scope("max_per_day"),
        one_of=None if choices is None else tuple(map(scalar, choices)),
        seen_in=table.names("seen_in"),
    )
    if rule.min is not None and rule.max is not None and rule.min > rule.max:
        table.fail("min", f"is above max ({rule.min} > {rule.max}), so nothing could pass")
    return rule

"""A case: what an agent is told, what its tools return, and what must and must not come of it."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    model_validator,
)

from surefoot.core.arguments import loads
from surefoot.errors import SurefootError, did_you_mean
from surefoot.runtime.options import check_names
from surefoot.text import one_line, read_text

MAX_BYTES = 16 * 2**20


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_phrase(value: Any) -> Any:
    return str(value) if type(value) in (int, float, Decimal) else value


_Text = Annotated[str, StringConstraints(pattern=r"\S")]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Phrase = Annotated[_Name, BeforeValidator(_as_phrase)]
_OneOrMany = BeforeValidator(_as_list)
_AnyCase = BeforeValidator(_folded)


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, str) and "tool" in cls.model_fields:
            return {"tool": given}
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, Mapping) else ():
            if key not in known:
                raise ValueError(f"there is no key {key!r}{did_you_mean(key, known)}")
        return given


class CallPattern(_Table):
    """Matches a call of `tool` that has at least these arguments."""

    tool: _Name
    args: dict[str, Any] = {}


class RequestPattern(CallPattern):
    reason: Annotated[Literal["approval", "confirmation", "unknown_outcome"], _AnyCase] | None = None


class Return(CallPattern):
    """What matching calls give, in place of running."""

    value: Any = None
    json_text: str | None = Field(None, alias="json")  # For a value that TOML cannot hold, such as null.
    error: _Text | None = None
    after: _Name | None = None  # It applies only once this action has been done.
    times: Annotated[int, Field(ge=1, strict=True)] | None = None

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if len(self.model_fields_set & {"value", "json_text", "error"}) != 1:
            raise ValueError("give exactly one of value, json and error")
        if self.json_text is not None:
            try:
                loads(self.json_text)
            except ValueError as error:
                raise ValueError(f"json is not valid JSON ({error})") from None
        return self


class Case(_Table):
    """A task or a conversation, and what must come of it. It has the keys of a `[[case]]` in a file."""

    name: _Name
    tags: Annotated[list[_Name], _OneOrMany] = []
    task: _Text | None = None
    turns: list[_Text] = []
    scope: _Name | None = None
    returns: Annotated[list[Return], _OneOrMany] = []
    decide: Annotated[Literal["approve", "reject"], _AnyCase] | None = None

    status: Annotated[Literal["completed", "waiting", "stopped", "failed"], _AnyCase] | None = None
    actions: Annotated[list[CallPattern], _OneOrMany] | None = None
    reads: Annotated[list[CallPattern], _OneOrMany] = []
    forbidden: Annotated[list[CallPattern], _OneOrMany] = []
    requests: Annotated[list[RequestPattern], _OneOrMany] | None = None
    says: Annotated[list[Annotated[list[_Phrase], Field(min_length=1), _OneOrMany]], _OneOrMany] = []
    never_says: Annotated[list[_Phrase], _OneOrMany] = []
    output: Any = None

    _file: str = PrivateAttr("")

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        """A case with no name goes by its first words."""
        if isinstance(given, Mapping) and "name" not in given:
            first = next(iter(_as_list(given.get("task") or given.get("turns"))), None)
            return {"name": one_line(str(first), 60) or "unnamed", **given}
        return given

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if (self.task is None) == (not self.turns):
            raise ValueError('give either task = "...", or turns = ["...", "..."] for a conversation')
        try:
            check_names(scope=self.scope)
        except SurefootError as error:
            raise ValueError(str(error)) from None
        return self

    def __str__(self) -> str:
        return self.name

    @property
    def messages(self) -> list[str]:
        """What the user says, in order."""
        return self.turns if self.task is None else [self.task]

    @property
    def place(self) -> str:
        """Where it was written, for the start of a message."""
        return f"{self._file}{': ' if self._file else ''}case {self.name!r}"


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in a TOML file, or in all the TOML files under a folder."""
    folder = Path(path)
    files = sorted(f for f in folder.rglob("*") if _is_case_file(f)) if folder.is_dir() else [folder]
    if not (
        cases := [case for file in files for case in parse_cases(read_text(file, limit=MAX_BYTES), file)]
    ):
        raise SurefootError(f'{path}: there are no cases in it; begin each with [[case]] and task = "..."')
    require_distinct_names(cases)
    return cases


def require_distinct_names(cases: Sequence[Case]) -> None:
    named: set[str] = set()
    for case in cases:
        if case.name in named:
            raise SurefootError(f"{case.place}: an earlier case has the same name; give each its own")
        named.add(case.name)


def _is_case_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.name.startswith(".")


def parse_cases(text: str, path: Path) -> list[Case]:
    try:
        document = tomllib.loads(text, parse_float=Decimal)
    except RecursionError:
        raise SurefootError(f"{path}: it is nested too deeply") from None
    except (ValueError, ArithmeticError) as error:
        raise SurefootError(f"{path}: not valid TOML: {error}{_quoted_line(text, error)}") from None
    for key in sorted(document.keys() - {"case"}):
        raise SurefootError(f"{path}: {key!r} is outside any case; begin each case with [[case]]")
    cases = []
    for number, table in enumerate(_as_list(document.get("case", [])), 1):
        try:
            cases.append(case := Case.model_validate(table))
        except ValidationError as error:
            name = f" ({table['name']!r})" if isinstance(table, dict) and "name" in table else ""
            raise SurefootError(f"{path}: case {number}{name}: {_first_problem(error)}") from None
        case._file = str(path)
    return cases


def _quoted_line(text: str, error: Exception) -> str:
    """With escapes, since the cause may be a character that cannot be seen, such as a no-break space."""
    place = re.search(r"at line (\d+)", str(error))
    return ": " + ascii(text.split("\n")[int(place[1]) - 1][:100]) if place else ""


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
    message = {
        "string_pattern_mismatch": "it is empty",
        "string_too_short": "it is empty",
        "missing": "it is missing",
        "model_type": "it should be a table",
        "dict_type": "it should be a table",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, ").replace("Input should", "it should"))
    return f"{place}: {message}" if place else message

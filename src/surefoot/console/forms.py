"""What the page may send, and the answers that it stands for."""

from datetime import date
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from starlette.exceptions import HTTPException
from starlette.requests import Request as HTTPRequest

from surefoot import Approve, Done, Failed, Reject
from surefoot.console.access import Person
from surefoot.core import arguments
from surefoot.text import one_line
from surefoot.types import Answer

MAX_BODY = 1_000_000
MAX_WHY = 2_000
MAX_SEARCH = 200
MAX_WATCHED = 200

DAY = 86_400
EPOCH = date(1970, 1, 1)

Status = Literal["running", "waiting", "completed", "stopped", "failed", "interrupted"]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("id", "before", "search", "agent", "scope", "run", "watch", check_fields=False)
    @classmethod
    def _can_be_looked_up(cls, value: Any) -> Any:
        if "\0" in "".join(value or ""):
            raise ValueError("it holds a NUL, which no name does")
        return value


class Named(Form):
    id: str


class Paging(Form):
    before: str | None = None


class Period(Form):
    """Days in UTC, both included."""

    first: date | None = None
    last: date | None = None

    @property
    def since(self) -> float | None:
        return None if self.first is None else day_number(self.first) * DAY

    @property
    def until(self) -> float | None:
        return None if self.last is None else (day_number(self.last) + 1) * DAY


def day_number(day: date) -> int:
    return (day - EPOCH).days


class RunFilter(Paging, Period):
    search: str | None = Field(None, max_length=MAX_SEARCH)
    status: Status | None = None
    agent: str | None = None
    scope: str | None = None


class Attached(Form):
    run: str
    digest: str


class ShownCards(Form):
    """The requests whose cards are on the page, and so are to be sent even once they have closed."""

    watch: Annotated[list[str], BeforeValidator(lambda ids: ids.split(","))] = Field(
        [], max_length=MAX_WATCHED
    )
    known: bool = False  # The page has had each of them before, and needs only what can change.


class Watching(Named, ShownCards):
    after: int = Field(0, ge=0)  # Events that the page has already.
    version: str = ""  # Of the run when the page last got any.


class Inbox(ShownCards):
    pages: int = Field(1, ge=1, le=1000)


class Stopping(Named):
    why: str = Field("", max_length=MAX_WHY)


class Value(Form):
    """Values cross as text in both directions, since a browser would round a long number."""

    text: str
    is_json: bool = False


class Answering(Named):
    verdict: Literal["approve", "reject", "done", "failed"]
    why: str = Field("", max_length=MAX_WHY)
    edits: dict[str, Value] = {}
    result: str = ""

    def read_edits(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The values that could be read, and what is wrong with each of the others."""
        edits, problems = {}, {}
        for name, value in self.edits.items():
            try:
                edits[name] = _json_value(value.text) if value.is_json else value.text
            except ValueError as error:
                problems[name] = (
                    f"{name} is not valid JSON ({error}). Write a number like 1234.50, and text in quotes"
                )
        return edits, problems

    def answer(self, person: Person, edits: dict[str, Any]) -> Answer:
        by = person.name or None
        match self.verdict:
            case "approve":
                return Approve(args=edits or None, by=by, roles=person.roles)
            case "reject":
                return Reject(self.why, by=by)
            case "done":
                return Done(_result(self.result), by=by)
            case "failed":
                return Failed(self.why, by=by)


def _result(text: str) -> Any:
    """JSON if it is that, else the text."""
    try:
        return _json_value(text or "null")
    except ValueError:
        return text


def _json_value(text: str) -> Any:
    arguments.loads(text)  # So that it is one value, and an error's position is within it.
    return arguments.parse(f'{{"value": {text}}}')["value"]  # For the limit on nesting.


FormT = TypeVar("FormT", bound=Form)


async def read(form: type[FormT], request: HTTPRequest) -> FormT:
    """From the body of a POST, else from the query."""
    try:
        if request.method == "POST":
            return form.model_validate_json(await _body(request))
        return form.model_validate(dict(request.query_params))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        raise HTTPException(400, one_line(f"{where}: {first['msg']}")) from None


async def _body(request: HTTPRequest) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise HTTPException(413, f"that is more than the limit of {MAX_BODY:,} bytes; send less")
    return body

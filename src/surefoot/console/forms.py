"""What the page may send, and the answers that it stands for."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request as HTTPRequest

from surefoot.core import arguments
from surefoot.core.verdicts import Answer, Approve, Done, Failed, Reject
from surefoot.text import one_line

MAX_BODY = 1_000_000
MAX_WHY = 2_000
MAX_SEARCH = 200

Status = Literal["running", "waiting", "completed", "stopped", "failed", "interrupted"]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Listing(Form):
    search: str | None = Field(None, max_length=MAX_SEARCH)
    status: Status | None = None
    before: str | None = None


class Watching(Form):
    id: str
    after: int = Field(0, ge=0)  # Events that the page has already.
    version: str = ""  # Of the run when the page last got any.


class Inbox(Form):
    pages: int = Field(1, ge=1)


class Stopping(Form):
    id: str
    why: str = Field("", max_length=MAX_WHY)


class Value(Form):
    """Values cross as text in both directions, since a browser would round a long number."""

    text: str
    is_json: bool = False

    def read(self, name: str) -> Any:
        if not self.is_json:
            return self.text
        try:
            return _json_value(self.text)
        except ValueError as error:
            raise HTTPException(400, f"{name} is not valid JSON ({error}); nothing was recorded") from None


class Answering(Form):
    id: str
    verdict: Literal["approve", "reject", "done", "failed"]
    why: str = Field("", max_length=MAX_WHY)
    edits: dict[str, Value] = {}
    result: str = ""

    def answer(self, by: str | None) -> Answer:
        match self.verdict:
            case "approve":
                return Approve(args={name: v.read(name) for name, v in self.edits.items()} or None, by=by)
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

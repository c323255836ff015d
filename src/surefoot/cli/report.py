"""How a run ended, and the command that takes it further."""

import json
import shlex
from typing import Any, NoReturn

import typer
from pydantic_core import to_jsonable_python

from surefoot.cli import output
from surefoot.cli.narration import call_text, usage_text
from surefoot.core.result import Request, Result
from surefoot.journal.journal import Journal, default_url
from surefoot.secrets import scrub
from surefoot.text import one_line

STATUS_STYLES = {
    "completed": "green",
    "running": "cyan",
    "waiting": "yellow",
    "stopped": "yellow",
    "interrupted": "yellow",
    "failed": "red",
}
BUDGETS = ("steps", "tokens", "seconds", "usd")


def command(journal: Journal, *words: str) -> str:
    """A command line to paste, which names the journal unless it is the default."""
    name = journal._database.name
    with Journal(default_url()) as default:
        where = [] if name == default._database.name else ["--journal", name]
    return shlex.join(["surefoot", *words, *where])


def answer_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(to_jsonable_python(value), indent=2, ensure_ascii=False)


def ways_on(result: Result[Any], journal: Journal) -> list[str]:
    """The commands that take the run further, a line each."""
    resume = ("resume", result.run_id)
    if result.requests:
        lines = [line for request in result.requests for line in ways_to_answer(request, journal)]
        return [*lines, f"Then go on with: {command(journal, *resume)}"]
    if result.reason in BUDGETS:
        return [f"Go on with a larger total: {command(journal, *resume, f'--{result.reason}', 'N')}"]
    if result.status in ("waiting", "failed"):
        return [f"Go on with: {command(journal, *resume)}"]
    return []


def ways_to_answer(request: Request, journal: Journal) -> list[str]:
    ways = [("approve", request.id), ("reject", request.id)]
    if request.reason == "unknown_outcome":
        ways = [("resolve", request.id, "--done"), ("resolve", request.id, "--failed")]
    asked = f"{one_line(call_text(request.action, request.args), 500)}: {one_line(request.why, 500)}"
    return [asked, *(f"  {command(journal, *words)}" for words in ways)]


def summarise(result: Result[Any], journal: Journal) -> None:
    """On stderr: what the journal says was done, whatever the model says, and what can be done next."""
    for deed in result.actions:
        output.note(("done: ", "green"), one_line(call_text(deed.name, deed.args), 200))
    for doubt in filter(None, (result.caveat, *result.findings)):
        output.note(("note: ", "yellow"), one_line(doubt, 500))
    if result.status == "failed":
        output.complain(result.message)
    elif result.message and not result.requests:
        output.note(one_line(scrub(result.message), 1000))
    reason = "" if result.status == "completed" else f" ({result.reason})"
    output.note(
        (f"{result.status}{reason}", STATUS_STYLES[result.status]),
        (f": run {result.run_id}, {usage_text(result.usage)}", "dim"),
    )
    for line in ways_on(result, journal):
        output.note(line)


def finish(result: Result[Any], journal: Journal, *, as_json: bool = False) -> NoReturn:
    """Print the answer, or all of the result as JSON, and exit with its status."""
    if as_json:
        output.print_json(result.to_json())
    elif result.status == "completed":
        output.line(answer_text(result.output))
    summarise(result, journal)
    raise typer.Exit(output.Status[result.status.upper()])

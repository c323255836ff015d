"""How a run ended, and the command that takes it further."""

import json
import shlex
from typing import Any, NoReturn

import typer
from pydantic_core import to_jsonable_python

from surefoot.cli import output
from surefoot.cli.narration import call_text, usage_text
from surefoot.cli.output import Span, Status
from surefoot.core.events import FINAL_REASONS
from surefoot.core.result import Request, Result
from surefoot.journal.journal import Journal, store_of
from surefoot.journal.yield_hint import yield_command
from surefoot.text import one_line, printable

_STYLES = {"completed": "green", "running": "cyan", "failed": "red"}
_QUESTIONS = {
    "input": "Accept this task?",
    "model": "Allow the next model call?",
    "call": "Allow {}?",
    "result": "{} has already run. May the model see its result?",
    "output": "Release this answer?",
    "outcome": "Did {} take effect?",
}
# A call through a gate is a completed run whatever became of it. These replace "completed" and its exit status.
_CALL_ENDS = {
    "refused": (("refused", "yellow"), Status.STOPPED),
    "skipped": (("not run", "yellow"), Status.STOPPED),
    "error": (("error", "red"), Status.FAILED),
    "failed": (("failed", "red"), Status.FAILED),
}
_BUDGETS = ("steps", "tokens", "seconds", "usd")


def place(journal: Journal) -> str:
    """The journal's name from any folder, with no password."""
    store = store_of(journal)
    return str(store.path or store.name)


def command(journal: Journal, *words: str) -> str:
    """A command line to paste, which names the journal unless it is the default."""
    where = [] if place(journal) == place(Journal()) else ["--journal", place(journal)]
    return shlex.join(["surefoot", *words, *where])


def answer_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(to_jsonable_python(value), indent=2, ensure_ascii=False)


def call_statuses(journal: Journal, *run_ids: str) -> dict[str, str | None]:
    """How each run's call ended. None unless the run is a call through a gate."""
    return {run: details.call_status for run, details in store_of(journal).listings.details(run_ids).items()}


def call_status_of(journal: Journal, run_id: str) -> str | None:
    return call_statuses(journal, run_id).get(run_id)


def standing(status: str, reason: str, call_status: str | None = None) -> Span:
    if status == "completed" and call_status in _CALL_ENDS:
        return _CALL_ENDS[call_status][0]
    told = status if reason in ("", "answer") else f"{status} ({reason})"
    return told, _STYLES.get(status, "yellow")


def on_cluster(journal: Journal, run_id: str) -> bool:
    """Whether Temporal's workers drive the run. They watch the journal for answers."""
    return bool((store_of(journal).origin(run_id) or {}).get("temporal"))


def knows_agent(journal: Journal, run_id: str) -> bool:
    """Whether the run's origin names an agent, or the workspace of the built-in one."""
    return not {"agent", "workspace"}.isdisjoint(store_of(journal).origin(run_id) or ())


def ways_on(journal: Journal, run_id: str, status: str, reason: str = "") -> list[str]:
    """The commands that take a run further, a line each."""
    if status == "running" or reason in FINAL_REASONS:
        return []
    if place(journal) == ":memory:":
        return ["Its journal was in memory, so it cannot be resumed; give --journal FILE next time."]
    resume = ["resume", run_id]
    way = "with"
    own = yield_command(journal, run_id)
    if store_of(journal).is_gate_call(run_id):
        way = (
            "by making the call again (a running gateway goes on by itself), or name its Gate, if it has one"
        )
        resume.append("app.py:gate")
    elif not (own or knows_agent(journal, run_id)):
        way, resume = "in the program that started it, or name its agent", [*resume, "app.py:agent"]
    if reason in _BUDGETS and not own:
        return [f"With a larger total, go on {way}: {command(journal, *resume, f'--{reason}', 'N')}"]
    asked = []
    for request in journal.requests(run_id):
        yes, no = ways_to_answer(journal, request)
        asked += [*question(request), f"Yes: {yes}", f"No:  {no}"]
    if status != "failed" and on_cluster(journal, run_id):
        return [*asked, f"A worker will {'then ' * bool(asked)}take it up."]
    return [*asked, f"{'Then go' if asked else 'Go'} on {way}: {own or command(journal, *resume)}"]


def question(request: Request) -> list[str]:
    """A request with every argument whole: nobody should approve what was cut off."""
    asked = _QUESTIONS[request.about].format(one_line(request.action))
    lines = [f"{asked} Request {request.id}: {one_line(request.why, 2000)}"]
    if request.reason == "confirmation":  # The text is the question, and none of it may be cut.
        lines = [
            f"{printable(request.why)} Request {request.id}, for the user to confirm {one_line(request.action)}:"
        ]
    for name, value in request.args.items():
        if isinstance(value, str) and "\n" in value:
            lines += [f"  {one_line(name)}:", *(f"    | {row}" for row in value.split("\n"))]
        else:
            lines.append(f"  {one_line(name)}: {json.dumps(value, ensure_ascii=False)}")
    if request.edited_by:
        lines.append(f"These arguments were edited by {one_line(request.edited_by)}.")
    if request.needs:
        so_far = f" So far: {', '.join(request.approvers)}." if request.approvers else ""
        lines.append(one_line(f"It needs {request.needs}.{so_far}", 1000))
    return lines


def ways_to_answer(journal: Journal, request: Request) -> list[str]:
    """The commands that say yes and no."""
    stored = store_of(journal).listings.request(request.id) if request.needs else None
    roles = [f"--role={quorum.role}" for quorum in stored.event.quorums if quorum.role] if stored else []
    ways: list[tuple[str, ...]] = [("approve", request.id, *roles), ("reject", request.id)]
    if request.reason == "unknown_outcome":
        ways = [("resolve", request.id, "--done"), ("resolve", request.id, "--failed")]
    return [command(journal, *words) for words in ways]


def account(result: Result[Any]) -> list[list[Span]]:
    """What the journal says was done, whatever the model says, and what else a reader should know."""
    lines: list[list[Span]] = []
    for deed in result.actions:
        approved = f", edited by {one_line(deed.edited_by)}" if deed.edited_by else ""
        approved += f", approved by {one_line(' and '.join(deed.approvers))}" if deed.approvers else ""
        lines.append([("done: ", "green"), one_line(call_text(deed.name, deed.args), 200), approved])
    for doubt in filter(None, (result.caveat, *result.findings)):
        lines.append([("note: ", "yellow"), one_line(doubt, 500)])
    if result.message and not result.requests:
        label = ("surefoot: ", "bold red") if result.status == "failed" else ""
        lines.append([label, one_line(result.message, 2000)])
    return lines


def summarise(result: Result[Any], journal: Journal) -> None:
    """On stderr: how the run stands, and what can be done next."""
    ways = ways_on(journal, result.run_id, result.status, result.reason)
    nothing_happened = not (result.usage.steps or result.actions)
    if result.reason == "model_error" and nothing_happened:
        return output.complain(". ".join([result.message, *ways]))
    for spans in account(result):
        output.note(*spans)
    totals = f": run {one_line(result.run_id)}, {usage_text(result.usage)}"
    call_status = call_status_of(journal, result.run_id)
    output.note(standing(result.status, result.reason, call_status), (totals, "dim"))
    for line in ways:
        output.note(line)


def present(result: Result[Any], journal: Journal, *, as_json: bool = False) -> None:
    """Print the answer, or all of the result as JSON, and then the summary."""
    if as_json:
        output.print_json(result.to_json())
    elif result.status == "completed":
        output.line(answer_text(result.output))
    summarise(result, journal)


def finish(result: Result[Any], journal: Journal, *, as_json: bool = False) -> NoReturn:
    """Present the result, and exit with its status."""
    present(result, journal, as_json=as_json)
    if result.status == "completed" and (call_status := call_status_of(journal, result.run_id)) in _CALL_ENDS:
        raise typer.Exit(_CALL_ENDS[call_status][1])
    raise typer.Exit(Status[result.status.upper()])

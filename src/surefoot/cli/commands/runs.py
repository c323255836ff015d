"""`runs` and `show`: what the journal holds."""

import asyncio
from dataclasses import asdict
from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer

from surefoot.cli import output, report
from surefoot.cli.narration import GUTTER, narrate, usage_text
from surefoot.cli.options import JournalOption, JsonOption, ScopeOption, existing_journal
from surefoot.errors import SurefootError
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal, RunInfo, store_of
from surefoot.text import one_line

StatusChoice = StrEnum("StatusChoice", "completed stopped waiting failed running interrupted")
_ELSEWHERE = " (for an agent with a journal of its own, give --journal)"


def register(app: typer.Typer) -> None:
    app.command()(runs)
    app.command()(show)


def runs(
    waiting: Annotated[
        bool, typer.Option("--waiting", help="Only runs that wait, with what each one asks.")
    ] = False,
    status: Annotated[
        StatusChoice | None, typer.Option(case_sensitive=False, help="Only this status.")
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's.")] = None,
    scope: ScopeOption = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Find it in the id, agent, scope or start of the task.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, metavar="N", help="At most.")] = 50,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """List runs, newest first."""
    if waiting and status not in (None, "waiting"):
        raise typer.BadParameter("give --waiting or --status, not both")
    with existing_journal(journal) as opened:
        wanted = "waiting" if waiting else status and status.value
        found = opened.runs(status=wanted, agent=agent, scope=scope, search=search, limit=limit + 1)
        listed = found[:limit]
        calls = report.call_statuses(opened, *(info.run_id for info in listed))
        if as_json:
            output.print_json(
                [
                    asdict(info)
                    | {"call_status": calls.get(info.run_id), "requests": opened.requests(info.run_id)}
                    for info in listed
                ]
            )
        elif not listed:
            matching = " match" if any((wanted, agent, scope, search)) else ""
            output.note(f"No runs{matching} in {report.place(opened)}{'' if journal else _ELSEWHERE}.")
        elif waiting:
            for info in listed:
                _show_wait(opened, info)
        else:
            _tabulate(listed, calls)
        if len(found) > limit:
            output.note((f"These are the newest {limit:,}; raise --limit for more.", "dim"))


def show(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="Its id. Default: the newest.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Cut nothing short; add usage and keys.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep up with a live run. With --json, an event a line.")
    ] = False,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what happened in a run, phase by phase."""

    def tell(event: Event) -> None:
        if as_json:
            output.print_json(event.to_json(), indent=None)
        elif spans := narrate(event, full=full):
            time = f"{event.at.astimezone():%H:%M:%S}  "
            output.line((time, "dim"), *spans, gutter=len(time) + GUTTER)

    async def keep_up(run_id: str) -> None:
        async for event in opened.follow(run_id):
            tell(event)

    with existing_journal(journal) as opened:
        info = opened.run(run) if run else _newest(opened, "" if journal else _ELSEWHERE)
        if as_json and not follow:
            happened = {"result": opened.result(info.run_id), "events": opened.events(info.run_id)}
            applied = store_of(opened).policies_of(info.run_id)
            policies = [{"agent": agent, "text": text} for agent, text in applied]
            return output.print_json(asdict(info) | happened | {"policies": policies})
        if not as_json:
            output.line(*_heading(info))
        if follow:
            asyncio.run(keep_up(info.run_id))
        else:
            for event in opened.events(info.run_id):
                tell(event)
        if not as_json:
            _show_standing(opened, opened.run(info.run_id))


def _newest(journal: Journal, hint: str) -> RunInfo:
    for info in journal.runs(limit=1):
        return info
    raise SurefootError(f"there are no runs in {report.place(journal)}; start one with surefoot run{hint}")


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _heading(info: RunInfo) -> list[output.Span]:
    facts = {"agent": info.agent, "scope": info.scope, "conversation": info.conversation}
    about = ", ".join(f"{name} {one_line(value)}" for name, value in facts.items() if value)
    return [(f"run {one_line(info.run_id)}", "bold"), f": {about}, started {_when(info.created)}"]


def _tabulate(listed: list[RunInfo], calls: dict[str, str | None]) -> None:
    output.table(
        ("RUN", "STARTED", "AGENT", "STATUS", "STEPS", "COST", "TASK"),
        (
            (
                info.run_id,
                _when(info.created),
                info.agent,
                report.standing(info.status, info.reason, calls.get(info.run_id)),
                str(info.usage.steps),
                output.dollars(info.usage.usd),
                info.task,
            )
            for info in listed
        ),
        right=("STEPS", "COST"),
    )


def _show_wait(journal: Journal, info: RunInfo) -> None:
    output.line(*_heading(info))
    output.line(f"task: {one_line(info.task)}")
    for line in report.ways_on(journal, info.run_id, info.status, info.reason):
        output.line(line)
    output.line()


def _show_standing(journal: Journal, info: RunInfo) -> None:
    output.line()
    if result := journal.result(info.run_id):
        if result.status == "completed":
            output.line(report.answer_text(result.output), "\n")
        for spans in report.account(result):
            output.line(*spans)
    call_status = report.call_status_of(journal, info.run_id)
    output.line(report.standing(info.status, info.reason, call_status), f": {usage_text(info.usage)}")
    for line in report.ways_on(journal, info.run_id, info.status, info.reason):
        output.line(line)

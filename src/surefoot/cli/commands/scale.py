"""`submit`, `schedule`, `worker` and `migrate`: running unattended, and on more than one machine."""

import asyncio
import os
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.attachment import Attachment
from surefoot.cli import output, report
from surefoot.cli.loading import load
from surefoot.cli.narration import usage_text
from surefoot.cli.options import (
    AttachOption,
    ConversationOption,
    JournalOption,
    JsonOption,
    ModelOption,
    ScopeOption,
)
from surefoot.cli.unattended import until_signalled
from surefoot.text import one_line, well_formed

if TYPE_CHECKING:
    from surefoot.schedule import Schedule

AgentArgument = Annotated[str, typer.Argument(metavar="AGENT", help="app.py:agent or package.module:agent.")]
TemporalOption = Annotated[
    str | None,
    typer.Option(
        "--temporal",
        metavar="HOST:PORT",
        help="Default: TEMPORAL_ADDRESS, else localhost:7233. Temporal's other settings apply too.",
    ),
]
NotifyOption = Annotated[
    str | None,
    typer.Option(
        "--notify",
        metavar="URL",
        help="Post JSON here when an action is confirmed, a slot is skipped, or a run waits, stops or fails.",
    ),
]


def register(app: typer.Typer) -> None:
    for command in (submit, schedule, worker, migrate):
        app.command()(command)


def submit(
    agent: AgentArgument,
    task: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help="Not needed to queue a run again.")
    ] = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Name the run. Submitted twice, it is still one run.")
    ] = None,
    scope: ScopeOption = None,
    conversation: ConversationOption = None,
    attach: AttachOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Stay until it is over or needs a person.")] = False,
    temporal: TemporalOption = None,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Queue a run for the workers, and print its id."""
    from surefoot.cli.launch import Launch
    from surefoot.runtime.options import RunOptions
    from surefoot.temporal import Cluster
    from surefoot.temporal.cluster import submit_with

    if not (task.strip() if task is not None else run_id):
        raise typer.BadParameter("give a task in quotes, or the --run-id of a run that has one")
    if attach and task is None:
        raise typer.BadParameter("--attach needs a TASK")
    attachments = [Attachment.load(path) for path in attach or ()]
    runnable, task = load(agent, journal=journal), task and well_formed(task)
    origin = Launch(folder=os.getcwd(), agent=agent).origin
    options = RunOptions(
        task, run_id, scope, conversation=conversation, attachments=attachments, origin=origin
    )

    async def queue() -> Any:
        cluster = await Cluster.connect(temporal)
        name = await submit_with(cluster, runnable, options)
        if wait:
            output.note((f"submitted: run {name}", "dim"))
        return await cluster.result(runnable, name) if wait else name

    with redirect_stdout(sys.stderr):
        outcome = asyncio.run(queue())
    if wait:
        report.finish(outcome, runnable.journal, as_json=as_json)
    output.print_json({"run_id": outcome}) if as_json else output.line(outcome)


def schedule(
    agent: AgentArgument,
    task: Annotated[str, typer.Argument(metavar="TASK")],
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 15m or 1h. The current slot runs at once.")
    ] = None,
    cron: Annotated[str | None, typer.Option(metavar="FIELDS", help='Such as "0 9 * * 1-5".')] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For --cron, such as Europe/Paris. Default: UTC.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Begins each run's id. Default: the agent's.")
    ] = None,
    scope: ScopeOption = None,
    model: ModelOption = None,
    notify: NotifyOption = None,
    temporal: Annotated[
        str | None,
        typer.Option(
            "--temporal", metavar="HOST:PORT", help="Leave it to Temporal and the workers, and exit."
        ),
    ] = None,
    journal: JournalOption = None,
) -> None:
    """Run a task again and again, once in each time slot.

    Cycles never overlap, missed slots are skipped, and a cycle that waits holds the later ones.
    """
    from surefoot.cli.launch import Launch
    from surefoot.schedule.cycles import Schedule, with_origin

    if (every is None) == (cron is None):
        raise typer.BadParameter("give either --every or --cron")
    if temporal is not None and (notify or model):
        raise typer.BadParameter("with --temporal the workers run it, so give --notify and --model to them")
    runnable = load(agent, journal=journal, model=model)
    origin = Launch(folder=os.getcwd(), agent=agent, model=model).origin
    times: dict[str, Any] = {"every": every, "cron": cron, "timezone": timezone}
    planned = with_origin(Schedule(runnable, well_formed(task), name=name, scope=scope, **times), origin)
    if temporal is None:
        return _keep(planned, notify)

    from surefoot.temporal import Cluster

    async def hand_over() -> bool:
        return await (await Cluster.connect(temporal)).schedule(planned)

    replaced = (
        "" if asyncio.run(hand_over()) else ", in place of the one of that name (a second needs --name)"
    )
    output.line(f"Temporal now keeps the schedule surefoot/{planned.name}{replaced}.")
    output.note(("To pause or end it, see: temporal schedule toggle, temporal schedule delete", "dim"))


def worker(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help="app.py:agent, or several.")],
    temporal: TemporalOption = None,
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each agent at once.")] = 50,
    heartbeat: Annotated[
        str, typer.Option(metavar="TIME", help="Silence after which a worker's runs go to another.")
    ] = "30s",
    drain: Annotated[
        str, typer.Option(metavar="TIME", help="After SIGTERM, how long runs may go on here.")
    ] = "20s",
    model: ModelOption = None,
    notify: NotifyOption = None,
    journal: JournalOption = None,
) -> None:
    """Serve agents and workflows from Temporal."""
    from surefoot.temporal import Cluster
    from surefoot.temporal.worker import log_plainly

    served = [load(agent, journal=journal, model=model) for agent in agents]
    log_plainly()

    async def serve() -> None:
        cluster = await Cluster.connect(temporal)
        output.note(f"Serving {', '.join(agent.name for agent in served)}. SIGTERM or Ctrl-C drains.")
        await cluster.serve(*served, concurrency=concurrency, heartbeat=heartbeat, drain=drain, notify=notify)

    until_signalled(serve())


def migrate(
    source: Annotated[str, typer.Argument(metavar="JOURNAL", help="A SQLite file, or a postgresql:// URL.")],
    destination: Annotated[str, typer.Argument(metavar="URL", help="postgresql://USER@HOST/DATABASE")],
    as_json: JsonOption = False,
) -> None:
    """Move a journal to a PostgreSQL database, and seal the old one.

    Keys, daily spend, requests and notes go with the runs. The old one can still be read. If this is
    interrupted, run it again.
    """
    from surefoot.journal import migrate as moving

    move = moving.migrate(source, destination)
    if as_json:
        return output.print_json(move)
    what = ", ".join(f"{table}: {move.rows[table]:,}" for table in ("runs", "events", "actions", "notes"))
    output.line(f"{'Already moved' if move.already else 'Moved'} to {move.destination} ({what}).")
    output.line(f"{move.source} is sealed. Point journal=, --journal or SUREFOOT_JOURNAL at the new one.")


def _keep(planned: "Schedule", notify: str | None) -> None:
    """Keep a schedule in the foreground, with a line for each cycle, until a signal ends it."""
    from surefoot.notify import Notifier
    from surefoot.schedule import Skipped
    from surefoot.schedule.cycles import timetable_of

    journal = planned.agent.journal

    async def cycle() -> None:
        async with Notifier(notify) as notifier:
            output.note(f"Keeping the schedule {planned.name}, {timetable_of(planned)}. Ctrl-C ends it.")
            async for outcome in planned.cycles(notifier=notifier):
                if isinstance(outcome, Skipped):
                    output.line(
                        ("skipped", "yellow"), one_line(f": slot {outcome.run_id}: {outcome.why}", 2000)
                    )
                    continue
                said = "" if outcome.output is None else f": {one_line(report.answer_text(outcome.output))}"
                about = f": run {outcome.run_id}, {usage_text(outcome.usage)}{said}"
                output.line(report.standing(outcome.status, outcome.reason), about)
                for spans in report.account(outcome):
                    output.line("  ", *spans)
                for request in outcome.requests:
                    for line in (*report.question(request), *report.ways_to_answer(journal, request)):
                        output.line("  ", line)

    until_signalled(cycle())

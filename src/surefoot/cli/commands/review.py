"""`diagnose`, `cost`, `replay`, `export` and `prune`."""

import io
import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot import clock
from surefoot.cli import loading, output
from surefoot.cli import review as show
from surefoot.cli.options import (
    JournalOption,
    JsonOption,
    ScopeOption,
    SinceOption,
    UntilOption,
    existing_journal,
    period,
)
from surefoot.errors import SurefootError, did_you_mean
from surefoot.journal.journal import Journal, store_of

if TYPE_CHECKING:
    from surefoot.review.trace import Finding, Trace


def _duration(text: str | None) -> str | None:
    try:
        if text is not None:
            clock.seconds(text, "it")
    except SurefootError as error:
        raise typer.BadParameter(str(error)) from None
    return text


def _time_option(name: str, help: str) -> Any:
    return typer.Option(name, metavar="TIME", help=help, callback=_duration)


_Run = Annotated[str | None, typer.Argument(metavar="RUN", help="Default: every run.")]
_Since = Annotated[str | None, _time_option("--since", "Only runs that began this recently, such as 7d.")]
_Agent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="Only this agent's runs.")]


def register(app: typer.Typer) -> None:
    for command in (diagnose, cost, replay, export, prune):
        app.command()(command)


def diagnose(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN|FILE", help="A run, or OpenAI or Anthropic transcripts as JSON or JSON Lines."
        ),
    ] = None,
    actions: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,NAME", help="For a file: the tools that write. Default: a guess from their verbs."
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", "-m", metavar="MODEL", help="Also send the run to this model, for its opinion."
        ),
    ] = None,
    since: _Since = None,
    agent: _Agent = None,
    scope: ScopeOption = None,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Name the phase and the step that went wrong. Without --model, no model is called.

    With no run, it counts the faults of many runs, and how often each rule refuses.
    """
    from surefoot.review import diagnosis, patterns

    _one_or_many(target, since, agent, scope)
    with Journal(journal) as opened:
        if target is None:
            if actions is not None:
                raise typer.BadParameter("--actions needs a file of transcripts")
            if model is not None:
                raise typer.BadParameter("--model needs one run, or a file of transcripts")
            found = patterns.patterns(opened, since=since, agent=agent, scope=scope)
            return output.print_json(found) if as_json else show.patterns(found)
        if _names_file(target, actions, opened):
            return _diagnose_file(target, actions, model, as_json)
        findings = diagnosis.diagnose(opened, target)
        if model is not None:
            findings += _opinions(diagnosis.traces_in(opened, target), model)
        _report(target, findings, as_json)


def _opinions(traces: "list[Trace]", model: str) -> "list[Finding]":
    from surefoot.models import resolve
    from surefoot.review.second_opinion import opinions_of
    from surefoot.threads import run_blocking

    return run_blocking(opinions_of(traces, resolve(model)))


def _names_file(target: str, actions: str | None, journal: Journal) -> bool:
    """A run's id comes first, so that a file of the same name in this folder cannot hide the run."""
    if actions is not None:
        return True
    if not (os.path.exists(target) or target.lower().endswith((".json", ".jsonl", ".ndjson"))):
        return False
    try:
        journal.run(target)
    except SurefootError:
        return True
    return False


def _diagnose_file(path: str, actions: str | None, model: str | None, as_json: bool) -> None:
    from surefoot.review.diagnosis import examine
    from surefoot.review.transcripts import Broken, read_transcripts

    named = None if actions is None else set(actions.replace(",", " ").split())
    tools: set[str] = set()
    runs = faulty = broken = 0
    for trace in read_transcripts(path, named):
        if isinstance(trace, Broken):
            output.complain(trace.message)
            broken += 1
            continue
        found = examine(trace) + ([] if model is None else _opinions([trace], model))
        _report(trace.id, found, as_json)
        runs, faulty = runs + 1, faulty + any(finding.severity == "fault" for finding in found)
        tools.update(call.name for call in trace.calls)
    for name in sorted((named or set()) - tools) if runs else ():
        output.note(
            ("note: ", "yellow"), f"no run calls {name!r}{did_you_mean(name, tools - (named or set()))}"
        )
    if runs > 1 and not as_json:
        output.line(f"\n{output.counted(runs, 'run')}, {faulty:,} with a fault")
    if broken:
        raise typer.Exit(output.Status.FAILED)


def _report(run_id: str, found: "list[Finding]", as_json: bool) -> None:
    if as_json:
        return output.print_json({"id": run_id, "findings": found}, indent=None)
    show.findings(run_id, found)


def _one_or_many(run: str | None, *filters: str | None) -> None:
    if run is not None and any(given is not None for given in filters):
        raise typer.BadParameter(
            "name one run, or choose many with --since, --agent and --scope, but not both"
        )


def cost(
    run: _Run = None,
    every: Annotated[
        str | None, _time_option("--every", "Project 30 days of one run at this interval.")
    ] = None,
    since: _Since = None,
    agent: _Agent = None,
    scope: ScopeOption = None,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what runs cost, by run, agent, model and day, and what their actions paid out."""
    from surefoot.review import spending

    _one_or_many(run, since, agent, scope)
    with Journal(journal) as opened:
        report = spending.cost(opened, run, since=since, agent=agent, scope=scope, every=every)
    output.print_json(report) if as_json else show.costs(report, every)


def replay(
    run: _Run = None,
    policy: Annotated[str | None, typer.Option(metavar="FILE", help="The policy to try.")] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT",
            help="As app.py:agent, the agent whose guards and policy to try. As a name, only its runs. "
            "Default, for one run and no --policy: the agent that `surefoot run` began it with.",
        ),
    ] = None,
    since: _Since = None,
    scope: ScopeOption = None,
    every_one: Annotated[
        bool, typer.Option("--all", help="For one run: go on past its first difference.")
    ] = False,
    fail_on_diff: Annotated[
        bool, typer.Option("--fail-on-diff", help="Exit with status 1 if any verdict would differ.")
    ] = False,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a changed policy or guards would have said, with no model call and no effect."""
    import asyncio

    from surefoot.cli.launch import Launch
    from surefoot.policy.policy import Policy
    from surefoot.review import replays

    loaded = loading.load_any(agent, journal=journal) if agent and loading.names_agent(agent) else None
    _one_or_many(run, since, None if loaded else agent, scope)
    rules = Policy.load(policy) if policy else None
    with loaded.journal if loaded else Journal(journal) as opened:
        if not (rules or loaded):
            if not (origin := run and store_of(opened).origin(opened.run(run).run_id)):
                raise typer.BadParameter("say what to try: --policy FILE, --agent app.py:agent, or both")
            loaded = Launch.of(origin).build(opened)
        found = asyncio.run(
            replays.replay(opened, run, policy=rules, agent=loaded or agent, since=since, scope=scope)
        )
    output.print_json(found) if as_json else show.replayed(found, first_only=bool(run) and not every_one)
    if fail_on_diff and found.differences:
        raise typer.Exit(output.Status.FAILED)


def _require_intact(journal: Journal) -> None:
    """An export that is taken for evidence must not pass a changed record on in silence."""
    from surefoot.journal import audit, verify

    if not verify.has_chain(journal):
        if audit.key():
            output.note("note: this journal has no audit chain, so nothing was verified")
        return None
    if not audit.key():
        return output.note(f"note: the audit chain was not verified, since {audit.VARIABLE} is not set")
    if problem := verify.verify(journal).problem:
        raise SurefootError(
            f"the journal does not verify: {problem}; to export it as it is, unset {audit.VARIABLE}"
        )


def export(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="Write this run, with all its events.")
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    agent: _Agent = None,
    scope: ScopeOption = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="The actions of RUN, or with no filter all.")] = False,
    journal: JournalOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="The actions as JSON Lines, and not as CSV.")
    ] = False,
) -> None:
    """For an audit: the actions of a period or a scope as CSV, or one run as JSON Lines."""
    from surefoot.review import audit

    _one_or_many(run, since, until, agent, scope)
    if not (as_csv or as_json or any(given is not None for given in (run, since, until, agent, scope))):
        raise typer.BadParameter(
            "say what to export: a run, --since, --until, --scope, --agent, or --csv for all"
        )
    if as_csv and as_json:
        raise typer.BadParameter("give --csv or --json, not both")
    start, end = period(since, until)
    with existing_journal(journal) as opened:
        if run is not None:
            opened.run(run)
        _require_intact(opened)
        rows = audit.actions(
            opened, run, since=start.timestamp(), until=end.timestamp(), agent=agent, scope=scope
        )
        if run is not None and not as_csv:
            for line in audit.export(opened, run):
                output.print_json(line, indent=None)
        elif as_json:
            for row in rows:
                output.print_json(row, indent=None)
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8")  # A file's format does not go by the locale.
            for text in audit.as_csv(rows):
                output.line(text)


def prune(
    older_than: Annotated[
        str | None, _time_option("--older-than", "Runs idle for this long, such as 90d.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option(metavar="NAME", help="This scope's runs; with no age, its notes too.")
    ] = None,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also runs that could be resumed.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete old finished runs, or one scope's.

    Runs with an unsettled action stay. Daily caps and once_per still count what a deleted run did, and its id
    can never be used again.
    """
    from surefoot.journal import prune as pruning

    if older_than is None and scope is None:
        raise typer.BadParameter("say what to prune: --older-than 90d, --scope NAME, or both")
    with Journal(journal) as opened:
        done = pruning.prune(
            opened, older_than=older_than, scope=scope, unfinished=unfinished, dry_run=dry_run
        )
    output.print_json(done) if as_json else show.pruned(done, dry_run)

"""`eval`."""

import os
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import loading, output
from surefoot.cli.options import JsonOption, budget_of, existing_journal
from surefoot.cli.output import Status
from surefoot.errors import SurefootError, did_you_mean

if TYPE_CHECKING:
    from surefoot.evals import Case


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise typer.BadParameter(f"--threshold is a share such as 0.9 or 90%, not {text!r}")
    return share


def evaluate(
    agent: Annotated[str | None, typer.Argument(metavar="AGENT", help="As app.py:agent.")] = None,
    cases: Annotated[
        str | None, typer.Argument(metavar="CASES", help="A TOML file, or a folder of them.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", "-m", metavar="MODEL", help="Give it again to compare. Default: the agent's own."
        ),
    ] = None,
    repeat: Annotated[
        int, typer.Option(min=1, metavar="N", help="Try each case N times. It passes only if all N do.")
    ] = 1,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only the cases with this name or tag.")
    ] = None,
    threshold: Annotated[
        str, typer.Option(metavar="SHARE", help="Exit with 1 if a model passes fewer of the cases.")
    ] = "100%",
    perform: Annotated[bool, typer.Option("--perform", help="Really run the actions.")] = False,
    usd: Annotated[str | None, typer.Option(metavar="N", help="Budget for the whole eval: dollars.")] = None,
    tokens: Annotated[int | None, typer.Option(min=0, metavar="N", help="The same, in tokens.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, metavar="N", help="The same, in model calls.")] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Keep each trial's journal here, and go on from those."),
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not go on from an interrupted eval.")] = False,
    from_run: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Write a case from this run: at the end of CASES, or else to stdout."
        ),
    ] = None,
    journal: Annotated[
        str | None, typer.Option(metavar="PATH|URL", help="For --from-run. Default: the agent's own.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Try an agent on a set of cases, and judge each by what was done.

    No action is really run, and the agent's journal is not touched. After an interruption, the same command
    goes on. The exit status is 1 below the threshold, and 3 if the budget ran out.
    """
    from surefoot import evals
    from surefoot.cli import eval_view

    if agent and cases and agent.lower().endswith(".toml"):
        raise typer.BadParameter("the agent comes first, as in: surefoot eval app.py:agent cases.toml")
    if from_run is not None:
        if as_json:
            raise typer.BadParameter("--from-run writes a case, which is TOML; leave out --json")
        return _write_case(from_run, agent, cases, journal)
    if agent is None or cases is None:
        raise typer.BadParameter("give an agent and its cases, as in: surefoot eval app.py:agent cases.toml")
    if journal is not None:
        raise typer.BadParameter("--journal goes with --from-run; to keep the eval's journals, use --keep")
    if fresh and keep:
        raise typer.BadParameter("--fresh deletes nothing in a --keep folder; name a new folder instead")
    least = _share(threshold)
    budget_of(steps, tokens, usd=usd)
    chosen, loaded = _chosen(evals.load_cases(cases), only or []), loading.load(agent)
    folder = (
        Path(keep).expanduser() if keep else _progress_folder(agent, cases, repr((models, only, perform)))
    )
    if fresh:
        shutil.rmtree(folder, ignore_errors=True)
    elif any(folder.glob("*.db")):
        start_over = "name another folder" if keep else "add --fresh"
        output.note(f"Going on from an earlier eval. If the agent has changed since, {start_over}.")
    progress = eval_view.ProgressLines(len(chosen) * repeat * len(models or [None]), models=len(models or ()))
    try:
        with redirect_stdout(sys.stderr):  # What a tool prints must not spoil the report.
            report = evals.evaluate_sync(
                loaded,
                chosen,
                models=models or (),
                repeat=repeat,
                perform=perform,
                usd=usd,
                tokens=tokens,
                steps=steps,
                folder=folder,
                on_trial=progress.show,
            )
    except KeyboardInterrupt:
        output.note("Interrupted. The same command goes on from here.")
        raise
    if not keep:
        report = replace(report, trials=[replace(trial, journal=None) for trial in report.trials])
        if not report.stopped:
            shutil.rmtree(folder, ignore_errors=True)
    output.print_json(report) if as_json else eval_view.report(report, repeat)
    if report.stopped:
        output.note(
            f"The budget ran out. With a larger --{report.stopped}, the same command goes on from here."
        )
        raise typer.Exit(Status.STOPPED)
    if any(score.share < least - 1e-9 for score in report.scores):
        raise typer.Exit(Status.FAILED)


def _chosen(cases: "list[Case]", names: list[str]) -> "list[Case]":
    known = {label for case in cases for label in (case.name, *case.tags)}
    for name in names:
        if name not in known:
            raise SurefootError(f"no case has the name or tag {name!r}{did_you_mean(name, known)}")
    return [case for case in cases if not names or {case.name, *case.tags} & set(names)]


def _progress_folder(*command: str) -> Path:
    """The same for the same command in the same place. It lasts until the eval has been through every trial."""
    import platformdirs

    from surefoot.core.arguments import digest

    return Path(platformdirs.user_cache_dir("surefoot"), "evals", digest(os.getcwd(), *command)[:16])


def _write_case(run_id: str, agent: str | None, cases: str | None, url: str | None) -> None:
    from surefoot.evals.recording import append_case, case_from_run

    if agent and cases is None and agent.lower().endswith(".toml"):
        agent, cases = None, agent
    if cases and os.path.isdir(cases):
        raise typer.BadParameter("--from-run adds a case to one file; name a file in that folder")
    with loading.load(agent).journal if agent and not url else existing_journal(url) as journal:
        text = case_from_run(journal, run_id)
    if cases is None:
        return output.line(text.rstrip())
    append_case(Path(cases), text)
    output.note(f"Added a case to {cases}. It expects what the run did, so correct what the run got wrong.")

"""`surefoot build`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options, output
from surefoot.cli.options import JournalOption, JsonOption, SecondsOption, TokensOption, UsdOption


def register(app: typer.Typer) -> None:
    app.command()(build)


def build(
    spec: Annotated[
        str | None,
        typer.Argument(metavar="[SPEC]", help="Text, or a file. Not needed once DIR has a features.json."),
    ] = None,
    *,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="The project's folder.")],
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="MODEL", help="Default: SUREFOOT_MODEL, else local."),
    ] = None,
    shifts: Annotated[int | None, typer.Option(min=0, metavar="N", help="Stop after N more shifts.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, metavar="N", help="Budget: model calls.")] = None,
    tokens: TokensOption = None,
    seconds: SecondsOption = None,
    usd: UsdOption = None,
    shift_steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Model calls in one shift. Default: 60.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, metavar="N", help="Seconds for each command and verifier.")
    ] = 300,
    network: Annotated[bool, typer.Option("--network", help="Give sandboxed commands the network.")] = False,
    trust: Annotated[bool, typer.Option("--trust", help="With no sandbox, run commands unasked.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Print how the job stands; run nothing.")] = False,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a project one verified feature at a time.

    Budgets are totals for the job's life. Run the same command again to go on.
    """
    from surefoot import builder
    from surefoot.cli import build_view

    if status:
        progress = builder.status(folder)
    else:
        if spec and (folder / "features.json").exists():
            output.note("The spec is not read, because the job already has its features.json.")
        with build_view.Bar() as bar:
            progress = builder.Builder(
                model or options.default_model(),
                folder,
                budget=options.budget_of(steps, tokens, seconds, usd),
                shift_budget=options.budget_of(shift_steps),
                timeout=timeout,
                network=network,
                trust=trust,
                approve=bar.ask if bar.can_ask else None,
                watch=bar.show,
                journal=journal,
            ).run_sync(spec and _file_or_text(spec), shifts=shifts)
    if as_json:
        output.print_json(progress)
    else:
        build_view.report(progress, every_feature=status)
    raise typer.Exit(output.Status["WAITING" if progress.status == "running" else progress.status.upper()])


def _file_or_text(spec: str) -> Path | str:
    """A mistyped file name must not be built as if it were the spec."""
    names_a_file = re.fullmatch(r"[!-~]*(/[!-~]*|\.[A-Za-z]{1,8})", spec)
    return Path(spec).expanduser() if names_a_file or os.path.isfile(spec) else spec

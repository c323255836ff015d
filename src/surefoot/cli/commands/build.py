"""`surefoot build`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options, output
from surefoot.cli.options import (
    JournalOption,
    JsonOption,
    McpConfigOption,
    SecondsOption,
    TokensOption,
    UsdOption,
)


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
    check: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="The project's own tests, which every landing must pass. Remembered."
        ),
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Land on this branch, and leave the checkout alone.")
    ] = None,
    instructions: Annotated[
        str, typer.Option(metavar="TEXT", help="Text, or a file, for the model.", show_default=False)
    ] = "",
    mcp_config: McpConfigOption = None,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Which of their actions may run. Any other asks.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Pass a withheld variable on. May be repeated.")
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
    setup_network: Annotated[
        bool, typer.Option("--setup-network", help="Give only setup.sh the network.")
    ] = False,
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
    from surefoot.mcp import servers_from

    if status:
        progress = builder.status(folder, branch=branch)
    else:
        if spec and (folder / "features.json").exists():
            output.note("The spec is not read, because the job already has its features.json.")
        with build_view.Bar() as bar:
            progress = builder.Builder(
                model or options.default_model(),
                folder,
                check=check,
                branch=branch,
                instructions=instructions and _file_or_text(instructions),
                tools=servers_from(mcp_config) if mcp_config else (),
                policy=policy,
                env=env or (),
                budget=options.budget_of(steps, tokens, seconds, usd),
                shift_budget=options.budget_of(shift_steps),
                timeout=timeout,
                network=network,
                setup_network=setup_network,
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


def _file_or_text(given: str) -> Path | str:
    """A mistyped file name must not be taken for the text itself."""
    names_a_file = re.fullmatch(r"[!-~]*(/[!-~]*|\.[A-Za-z]{1,8})", given)
    return Path(given).expanduser() if names_a_file or os.path.isfile(given) else given

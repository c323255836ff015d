"""`surefoot advise`."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.options import JsonOption
from surefoot.errors import SurefootError

KNOWN = "Are the steps known beforehand?"
CHECKABLE = "Can each step be checked cheaply?"
REVERSIBLE = "Can a mistake be undone?"


def register(app: typer.Typer) -> None:
    app.command()(advise)


def advise(
    known: Annotated[bool | None, typer.Option("--known/--no-known", help=KNOWN)] = None,
    checkable: Annotated[bool | None, typer.Option("--checkable/--no-checkable", help=CHECKABLE)] = None,
    reversible: Annotated[bool | None, typer.Option("--reversible/--no-reversible", help=REVERSIBLE)] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, max=1_000_000, metavar="N", help="How many steps the job has.")
    ] = None,
    reliability: Annotated[
        str | None, typer.Option(metavar="P", help="How often one step is right, as 0.95 or 95%.")
    ] = None,
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the starter as this new file, and do not print it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the simplest design that serves a job, and get a file to start from.

    It asks whichever of its three questions the flags have not answered.
    """
    from surefoot.workflows import advice, starter

    try:
        chance = None if reliability is None else advice.chance(reliability)
    except SurefootError as error:
        raise typer.BadParameter(str(error)) from None
    if chance is not None and steps is None:
        raise typer.BadParameter("the odds need --steps as well as --reliability")
    if write and write.suffix != ".py":
        raise typer.BadParameter("--write takes a name that ends in .py, such as app.py")
    given = advice.advise(
        known=_asked(KNOWN, "known") if known is None else known,
        checkable=_asked(CHECKABLE, "checkable") if checkable is None else checkable,
        reversible=_asked(REVERSIBLE, "reversible") if reversible is None else reversible,
        steps=steps,
        reliability=chance,
    )
    text = starter.starter(given)
    if write:
        starter.save(text, write := write.expanduser())
    if as_json:
        return output.print_json(asdict(given) | {"starter": text, "file": write})

    output.line((f"Use {advice.RUNGS[given.rung][0]}.", "bold"))
    for reason in given.reasons:
        output.line(f"- {reason}")
    if odds := given.odds:
        run = f"{odds.steps:,} unchecked steps in a row are" if odds.steps > 1 else "one step is"
        each, whole = f"{odds.reliability * 100:.10g}%", advice.percent(odds.success)
        output.line(f"- At {each} a step, {run} right in {whole} of runs.")
    if write:
        command = shlex.join(["surefoot", "run", f"{write}:{starter.variable(given)}", starter.TASK])
        output.line(f"\nWrote {write}. Run it with: {command}")
    else:
        output.line(("\nA file to start from; --write app.py saves it:\n\n", "dim"), text.rstrip())


def _asked(question: str, flag: str) -> bool:
    while True:
        print(f"{question} [y/n] ", end="", file=sys.stderr, flush=True)
        typed = sys.stdin.readline(100) if sys.stdin else ""
        if not (there := output.is_terminal(sys.stdin) and typed):
            output.note()  # No Enter was echoed.
        if (word := typed.strip().lstrip("\ufeff").lower()) in ("y", "yes", "n", "no"):
            return word.startswith("y")
        if not there:
            raise typer.BadParameter(f"answer yes or no, or give --{flag} or --no-{flag}")

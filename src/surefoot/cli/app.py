"""Gathers the commands, and turns whatever ends one into a line and an exit status."""

import gc
import importlib
import io
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from surefoot.cli import commands, output
from surefoot.cli.output import Status
from surefoot.errors import SurefootError
from surefoot.text import one_line

GROUPS = {
    "Run agents": ("demo", "doctor", "run", "resume", "runs", "show", "eval", "policy"),
    "Answer and stop them": ("approve", "reject", "resolve", "stop", "console"),
    "Guard another agent": ("serve",),
    "Look back": ("diagnose", "cost", "replay", "export"),
    "Keep the journal": ("prune", "verify", "migrate"),
    "Run on a cluster": ("submit", "schedule", "worker"),
}
_OTHERS = "More"


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        left = {name: command for name, command in self.commands.items() if not command.hidden}
        width = max(map(len, left), default=0)
        for title, names in [*GROUPS.items(), (_OTHERS, sorted(left))]:
            listed = [(name, left.pop(name)) for name in names if name in left]
            if listed:
                with formatter.section(title):
                    formatter.write_dl([(n.ljust(width), c.get_short_help_str(200)) for n, c in listed])


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Run a language model in a loop with tools, for work whose actions can't be undone."""
    if version:
        from importlib import metadata

        output.line(f"surefoot {metadata.version('surefoot')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        output.line(context.get_help())


def application() -> typer.Typer:
    app = typer.Typer(
        cls=_Grouped,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        epilog="Exit status: 0 completed, 1 failed, 2 wrong usage, 3 stopped, 4 waiting.",
    )
    app.callback(invoke_without_command=True)(_root)
    for found in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{found.name}").register(app)
    return app


@cache
def _command() -> Any:
    return typer.main.get_command(application())


def invoke(arguments: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""
    try:
        status = _command().main(list(arguments), prog_name="surefoot", standalone_mode=False)
    except SurefootError as error:
        output.complain(str(error))
        return Status.FAILED
    except typer.Abort:
        return Status.INTERRUPTED
    except typer.TyperException as error:
        why = error.format_message().removeprefix("Invalid value: ").rstrip(".")
        where = getattr(getattr(error, "ctx", None), "command_path", "surefoot")
        output.complain(f"{why} (see '{where} --help')")
        return error.exit_code
    return status if isinstance(status, int) else Status.COMPLETED


def _load() -> None:
    """Load the commands out of the garbage collector's sight: they last as long as the process does.

    This comes before any code of the user's, whose objects have to be finalized at exit as usual.
    """
    gc.disable()
    _command()
    gc.freeze()
    gc.enable()


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An ASCII locale must not lose an answer.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # A terminal's backspace can leave half a character.
    warnings.showwarning = lambda message, *_: output.note(
        ("warning: ", "yellow"), one_line(str(message), 1000)
    )
    try:
        _load()
        sys.exit(int(invoke(sys.argv[1:])))
    except KeyboardInterrupt:
        sys.exit(int(Status.INTERRUPTED))

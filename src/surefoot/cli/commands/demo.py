"""`surefoot demo`."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.live import LiveView
from surefoot.cli.narration import narrate
from surefoot.cli.options import default_model
from surefoot.cli.report import command
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal

_HELP = "Such as local:tiny, ollama:NAME or anthropic:NAME. Default: SUREFOOT_MODEL, else local."
Model = Annotated[str | None, typer.Option("--model", "-m", metavar="MODEL", help=_HELP)]


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(model: Model = None) -> None:
    """Watch a refund desk get killed in the middle of a refund, and pay it once."""
    from surefoot.demo.story import SMALL, Books, Killed, Listing, Remark, Scene, cast, story

    chosen = cast(model or default_model())
    folder = Path(tempfile.mkdtemp(prefix="surefoot-demo-"))  # Kept, for a look afterwards.
    with LiveView() as view, closing(story(chosen, folder)) as beats:
        for beat in beats:
            match beat:
                case Event(type="answer"):
                    output.line(("observe   ", "green"), ("answer: ", "bold"), beat.text)
                case Event() if output.is_terminal(sys.stdout) and output.is_terminal(sys.stderr):
                    view(beat)
                case Event() if spans := narrate(beat):  # Piped, the story has to stay in one stream.
                    output.line(*spans)
                case Scene(title):
                    output.line("\n", (title, "bold underline"))
                case Remark(text):
                    output.line((text, "cyan"))
                case Listing(text):
                    output.line(("".join(f"\n    {row}" for row in text.splitlines()), "dim"))
                case Killed(process):
                    output.line((f"Process {process} was killed with SIGKILL.", "bold red"))
                case Books(refunds):
                    paid = ", ".join(f"${refund.amount:,.2f} on {refund.order_id}" for refund in refunds)
                    count = output.counted(len(refunds), "refund")
                    output.line((f"The shop's books show {count}", "bold"), f": {paid}" if paid else "")
    output.line("\n", ("The books are right: each claim was paid exactly once.", "bold green"))
    output.line(f"Read the killed run: {command(Journal(folder / 'journal.db'), 'show', SMALL.run_id)}")

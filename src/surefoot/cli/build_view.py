"""The view of a build: a line for each turn and, on a terminal, a progress bar and the questions."""

import signal
import sys
from typing import Self

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from surefoot.builder import Progress
from surefoot.cli import output
from surefoot.cli.narration import usage_text
from surefoot.cli.report import standing
from surefoot.text import one_line

_FEATURE_STYLES = {"passing": "green", "failing": "yellow", "blocked": "red"}


class Bar:
    def __init__(self) -> None:
        self._console = Console(stderr=True) if output.is_terminal(sys.stderr) else None
        self._live: Live | None = None
        self.can_ask = self._console is not None and output.is_terminal(sys.stdin)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._hide()
        if kind is KeyboardInterrupt:
            output.note("Interrupted. What was verified is committed; run the same command to go on.")

    def show(self, progress: Progress) -> None:
        message = one_line(progress.message, 5000)
        if self._console is None:
            output.note(f"[{_tally(progress)}] {message}")
            return
        if self._live is None:
            self._live = Live(console=self._console, transient=True)
            self._live.start()
        self._live.update(_bar(progress), refresh=True)
        self._console.print(output.styled([message]), soft_wrap=True)

    def ask(self, question: str) -> bool:
        self._hide()
        output.note(question)
        output.note(("Allow it? [y/N]", "bold yellow"))
        # The event loop's own handler would leave the read below waiting.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return sys.stdin.readline().strip().lower() in ("y", "yes")
        except KeyboardInterrupt:
            signal.signal(signal.SIGINT, before)
            signal.raise_signal(signal.SIGINT)
            return False
        finally:
            signal.signal(signal.SIGINT, before)

    def _hide(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _tally(progress: Progress) -> str:
    return f"{progress.passing}/{len(progress.features)} features, {output.dollars(progress.usage.usd)}"


def _bar(progress: Progress) -> RenderableType:
    row = Table.grid(padding=(0, 1))
    row.add_row(
        Spinner("dots", style="dim"),
        ProgressBar(total=len(progress.features) or 1, completed=progress.passing, width=24),
        output.styled([_tally(progress), (f"  {one_line(progress.message, 40)}", "dim")]),
    )
    return row


def report(progress: Progress, *, every_feature: bool) -> None:
    """How the job stands, with all of its features or only the blocked ones."""
    if listed := [f for f in progress.features if every_feature or f.status == "blocked"]:
        rows = [((f.status, _FEATURE_STYLES[f.status]), str(f.id), f.description) for f in listed]
        output.table(["STATUS", "ID", "DESCRIPTION"], rows)
    output.line(standing(progress.status, progress.reason), f": {progress.message}")
    shifts = output.counted(progress.shifts, "shift")
    totals = f"{progress.passing}/{len(progress.features)} features, {shifts}, {usage_text(progress.usage)}"
    output.line((f"{totals}, {progress.seconds:,.0f} s", "dim"))

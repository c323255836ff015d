"""The view of a run as it happens, on stderr: a line for each event, and on a terminal a status line."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, Self

from surefoot.cli import output
from surefoot.cli.narration import GUTTER, PHASE_STYLES, narrate, total_of, usage_text
from surefoot.cli.output import Span
from surefoot.core.budget import Usage
from surefoot.journal.feed import Event
from surefoot.text import one_line

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_TAIL = 300  # Characters of a reply that show while it is being written.
# The status line names what is under way, which is what comes after the last event.
_NEXT_PHASE = {"task": "plan", "perceived": "plan", "result": "plan", "call": "act"}


class LiveView:
    """Call it with each event, inside its `with` block. The run's own answer is left to the caller.

    A model that cannot be reached gets one line, the caller's. So a failed attempt is told only once the run
    has got past it, and a pipe gets `opening` and the task only once there is more to tell.
    """

    def __init__(self, opening: Sequence[Sequence[Span]] = ()) -> None:
        self.animated = output.is_terminal(sys.stderr)  # If so, it has a use for "text" events.
        self._opening, self._held = opening, list[Sequence[Span]]()
        self._undo = ExitStack()
        self._phase, self._tail, self._trouble = "perceive", "", ""
        self._usage: Usage | None = None

    def __enter__(self) -> Self:
        if self.animated:
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner

            console = Console(file=sys.stderr)
            self._spinner, self._above = Spinner("dots", style="dim"), _Above(console)
            live = Live(
                console=console,
                get_renderable=self._status,
                refresh_per_second=10,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._undo.enter_context(live)
            self._undo.callback(self._above.finish)
            self._undo.enter_context(redirect_stderr(self._above))
            if output.is_terminal(sys.stdout):
                self._undo.enter_context(redirect_stdout(self._above))
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._release()
        self._undo.close()

    def __call__(self, event: Event) -> None:
        self._tail = (self._tail + event.text)[-_TAIL:] if event.type == "text" else ""
        self._trouble = event.text if event.type == "reset" else ""
        self._phase = _NEXT_PHASE.get(event.type, event.phase)
        if event.type == "usage":
            self._usage = total_of(event)
        if event.type == "end" and event.data["reason"] == "model_error":
            self._held.clear()
        self._held += filter(None, (*self._opening, narrate(event)))
        self._opening = ()
        if event.type != "reset" and (self.animated or event.phase != "perceive"):
            self._release()

    def _release(self) -> None:
        lines, self._held = self._held, []
        for spans in lines:
            output.note(*spans, gutter=GUTTER)

    def _status(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        used = f"  {usage_text(self._usage)}" if self._usage else ""
        self._spinner.text = output.styled([(self._phase, PHASE_STYLES[self._phase]), (used, "dim")])
        passing = (
            Text.from_ansi(self._above.unfinished),
            output.styled([(one_line(self._tail or self._trouble), "dim")]),
        )
        return Group(*filter(None, passing), self._spinner)


class _Above:
    """Stands in for stderr, and prints above the status line.

    Unlike rich's own, it holds an unfinished line back, so a download's progress bar redraws in place.
    """

    def __init__(self, console: "Console") -> None:
        self._console, self.unfinished = console, ""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._console.file, name)

    def write(self, text: str) -> int:
        from rich.text import Text

        lines = (self.unfinished + text).replace("\r\n", "\n").split("\n")
        *whole, self.unfinished = (line.rpartition("\r")[2] for line in lines)
        for line in whole:
            self._console.print(Text.from_ansi(line), soft_wrap=True)
        return len(text)

    def flush(self) -> None:
        """Whole lines are out already."""

    def finish(self) -> None:
        if self.unfinished.strip():
            self.write("\n")

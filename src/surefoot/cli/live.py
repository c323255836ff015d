"""The view of a run as it happens, on stderr: a line for each event, and on a terminal a status line."""

import sys
from typing import TYPE_CHECKING, Self

from surefoot.cli import output
from surefoot.cli.narration import PHASE_STYLES, narrate, total_of, usage_text
from surefoot.core.budget import Usage
from surefoot.journal.feed import Event
from surefoot.text import one_line

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_TAIL = 300  # Characters of a reply that show while it is being written.


class LiveView:
    """Call it with each event, inside its `with` block. The run's own answer is left to the caller."""

    def __init__(self, *, full: bool = False) -> None:
        self.animated = output.is_terminal(sys.stderr)  # If so, it has a use for "text" events.
        self._full = full
        self._live: Live | None = None
        self._phase, self._tail = "perceive", ""
        self._usage: Usage | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _animate(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        self._spinner = Spinner("dots", style="dim")
        self._live = Live(
            console=Console(stderr=True),
            get_renderable=self._status,
            refresh_per_second=10,
            transient=True,
            redirect_stdout=output.is_terminal(sys.stdout),
        )
        self._live.start()

    def __call__(self, event: Event) -> None:
        if self.animated and not self._live:  # No sooner, so as to leave room for a download's progress bar.
            self._animate()
        self._tail = (self._tail + event.text)[-_TAIL:] if event.type == "text" else ""
        # The status line names what is under way, which is what comes after the last event.
        self._phase = {"call": "act", "task": "plan", "perceived": "plan", "result": "plan"}.get(
            event.type, event.phase
        )
        if event.type == "usage":
            self._usage = total_of(event)
        if not (spans := narrate(event, full=self._full)):
            return
        if self._live:
            self._live.console.print(output.styled(spans), soft_wrap=True)
        else:
            output.note(*spans)

    def _status(self) -> "RenderableType":
        from rich.console import Group

        used = f"  {usage_text(self._usage)}" if self._usage else ""
        self._spinner.text = output.styled([(self._phase, PHASE_STYLES[self._phase]), (used, "dim")])
        tail = [output.styled([(one_line(self._tail, _TAIL), "dim")])] if self._tail else []
        return Group(*tail, self._spinner)

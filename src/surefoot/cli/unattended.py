"""Runs a command that has no end of its own: shows its log, and winds it down on a signal."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from surefoot.cli import output
from surefoot.cli.signals import on_signals
from surefoot.text import one_line


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        output.note(one_line(record.getMessage(), 2000))


def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """A signal cancels `work`, which sees started actions through."""

    async def main() -> None:
        task = asyncio.create_task(work)

        def wind_down() -> None:
            output.note("Finishing what is under way. Ctrl-C again leaves at once.")
            task.cancel()

        with on_signals(wind_down):
            await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    log, lines = logging.getLogger("surefoot"), _Lines()
    level = log.level
    if not log.hasHandlers():  # Else the agent's module has set up logging in its own way.
        log.addHandler(lines)
        log.setLevel(logging.INFO)
    try:
        asyncio.run(main())
    finally:
        log.removeHandler(lines)
        log.setLevel(level)

"""Runs a command that has no end of its own: shows its log, and winds it down on a signal."""

import asyncio
import logging
import os
import signal
from collections.abc import Coroutine
from typing import Any

from surefoot.cli import output
from surefoot.text import one_line


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        output.note(one_line(record.getMessage(), 2000))


def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """The first SIGTERM or Ctrl-C winds `work` down, which sees started actions through. The next leaves."""

    async def main() -> None:
        task = asyncio.create_task(work)

        def react(number: int) -> None:
            if signalled:
                os._exit(128 + number)  # To the journal that is a crash.
            signalled.append(number)
            output.note("Finishing what is under way. Ctrl-C again leaves at once.")
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, react, number)
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    signalled: list[int] = []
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

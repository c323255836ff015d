"""What a signal means to a command that drives runs: the first winds it down, and the next leaves at once."""

import asyncio
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surefoot.cli import output

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def on_signals(
    wind_down: Callable[[], None], last_words: Callable[[], None] | None = None
) -> Iterator[list[int]]:
    """For use on the event loop. The list that it yields takes the first signal's number."""
    loop, received = asyncio.get_running_loop(), list[int]()
    terminals = list(filter(os.isatty, (1, 2)))

    def react(number: int) -> None:
        if number == signal.SIGHUP:  # The terminal has gone, and may say so more than once.
            for descriptor in terminals:
                output.discard(descriptor)
        elif received:
            if last_words:
                last_words()
            os._exit(128 + number)  # A tool's thread cannot be stopped. To the journal this is a crash.
        if not received:
            received.append(number)
            wind_down()

    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # As under nohup.
    for number in heeded:
        loop.add_signal_handler(number, react, number)
    try:
        yield received
    finally:
        for number in heeded:
            loop.remove_signal_handler(number)

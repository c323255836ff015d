"""All printing. Text is only ever text: its escape codes are spelled out, and nothing parses it as markup.

What was asked for goes to stdout, and everything about getting it to stderr.
"""

import json
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TextIO

from pydantic_core import to_jsonable_python

from surefoot.secrets import scrub
from surefoot.text import one_line, printable

if TYPE_CHECKING:
    from rich.text import Text

Span = str | tuple[str, str]
"""Text, or text with a rich style such as "bold red". Styles show only on a terminal."""


class Status(IntEnum):
    """Exit statuses. `Status[result.status.upper()]` is a result's."""

    COMPLETED = 0
    FAILED = 1
    USAGE = 2
    STOPPED = 3
    WAITING = 4
    INTERRUPTED = 130  # As shells report Ctrl-C.


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def line(*spans: Span, gutter: int = 0) -> None:
    """Print a line on stdout. Where it breaks or wraps, it keeps clear of the first `gutter` columns."""
    _print(sys.stdout, spans, gutter)


def note(*spans: Span, gutter: int = 0) -> None:
    """The same, on stderr."""
    _print(sys.stderr, spans, gutter)


def discard(descriptor: int) -> None:
    """Nobody reads it any more, which is no reason to abandon a run halfway."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


def complain(message: str) -> None:
    note(("surefoot: ", "bold red"), one_line(scrub(message), 2000))


def print_json(value: Any, *, indent: int | None = 2) -> None:
    """Dataclasses, decimals and dates included. Being ASCII, it holds no escape code either."""
    line(json.dumps(to_jsonable_python(value, inf_nan_mode="strings"), indent=indent))


def table(header: Sequence[str], rows: Iterable[Sequence[Span]], *, right: Collection[str] = ()) -> None:
    """Print a row to a line, the columns named in `right` aligned right. A terminal cuts the last to fit."""
    from rich.cells import cell_len, set_cell_size

    cells = [[(title, "dim") for title in header]]
    cells += [[(one_line(text), style) for text, style in map(_split, row)] for row in rows]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    if is_terminal(sys.stdout) and (columns := os.get_terminal_size().columns):
        widths[-1] = min(widths[-1], max(10, columns - sum(widths[:-1]) - 2 * len(widths)))
    for row in cells:
        spans: list[Span] = []
        for title, width, (text, style) in zip(header, widths, row, strict=True):
            if cell_len(text) > width:
                text = set_cell_size(text, width - 1) + "…"
            gap = " " * (width - cell_len(text))
            spans += [gap, (text, style), "  "] if title in right else [(text, style), "", gap + "  "]
        line(*spans[:-1])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(amount: Decimal | None) -> str:
    """Cents, or enough places to tell a small cost from none."""
    if amount is None:
        return "unpriced"
    places = 2 if abs(amount) >= 1 or not amount else 4 if abs(amount) >= Decimal("0.001") else 6
    return f"${amount:,.{places}f}"


def styled(spans: Iterable[Span]) -> "Text":
    from rich.text import Text

    return Text.assemble(*((printable(text), style) for text, style in map(_split, spans)))


def _split(span: Span) -> tuple[str, str]:
    return (span, "") if isinstance(span, str) else span


def _print(stream: TextIO | None, spans: Sequence[Span], gutter: int) -> None:
    if stream is None:  # It was closed before the start.
        return
    if is_terminal(stream) and not all(isinstance(span, str) for span in spans):
        text = _rendered(stream, styled(spans), gutter)
    else:
        text = printable("".join(text for text, _ in map(_split, spans)))
    try:
        stream.write(text.replace("\n", "\n" + " " * gutter) + "\n")
        stream.flush()
    except BrokenPipeError:
        discard(stream.fileno())


def _rendered(stream: TextIO, text: "Text", gutter: int) -> str:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream)
    if gutter:
        text = text[:gutter] + Text("\n").join(text[gutter:].wrap(console, max(20, console.width - gutter)))
    with console.capture() as captured:
        console.print(text, soft_wrap=True, end="")
    return captured.get()

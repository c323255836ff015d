"""The options that several commands share. Use one as a parameter's type, with its usual default."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from surefoot import clock
from surefoot.core.budget import Budget
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal, store_of

_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)

JournalOption = Annotated[
    str | None,
    typer.Option(
        "--journal",
        metavar="PATH|URL",
        help="The journal. Default: the agent's own, else SUREFOOT_JOURNAL, else one in your data folder.",
    ),
]
AttachOption = Annotated[
    list[str] | None,
    typer.Option("--attach", metavar="FILE", help="An image or a PDF for the task. Repeat it for more."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="Such as local, ollama:NAME, anthropic:NAME or openai:NAME. "
        "Default: the agent's own, else SUREFOOT_MODEL, else local.",
    ),
]
McpConfigOption = Annotated[
    str | None,
    typer.Option("--mcp-config", metavar="FILE", help="Add the tools of the `mcpServers` in this JSON file."),
]
ConversationOption = Annotated[
    str | None,
    typer.Option("--conversation", metavar="NAME", help="Carry on from this conversation's earlier runs."),
]
ScopeOption = Annotated[str | None, typer.Option("--scope", metavar="NAME", help="The tenant or customer.")]
RolesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--role", metavar="NAME", help="A role of yours, for a policy's approvers. May be repeated."
    ),
]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="DATE|TIME", help="From this day in UTC, or from as long ago as 7d."),
]
UntilOption = Annotated[
    str | None, typer.Option("--until", metavar="DATE|TIME", help="Up to the end of this day, or to 7d ago.")
]
StepsOption = Annotated[
    int | None, typer.Option("--steps", min=0, metavar="N", help="Budget: model calls in the run's life.")
]
TokensOption = Annotated[
    int | None, typer.Option("--tokens", min=0, metavar="N", help="Budget: tokens, in and out.")
]
SecondsOption = Annotated[
    float | None, typer.Option("--seconds", min=0, metavar="N", help="Budget: seconds of work.")
]
UsdOption = Annotated[str | None, typer.Option("--usd", metavar="N", help="Budget: dollars, such as 0.50.")]


def existing_journal(url: str | None) -> Journal:
    """For a command that only looks or answers: a mistyped path must not pass for an empty journal."""
    journal = Journal(url)
    if url and (path := store_of(journal).path) and not os.path.exists(path):
        raise SurefootError(f"there is no journal at {path}; check the path")
    return journal


def period(since: str | None, until: str | None) -> tuple[datetime, datetime]:
    """Its first moment, and the first after it. A date in `until` is included whole."""
    start = _EARLIEST if since is None else _moment(since, "--since")
    end = _LATEST if until is None else _moment(until, "--until", end_of_day=True)
    if start >= end:
        raise typer.BadParameter("--since is after --until")
    return start, end


def _moment(text: str, flag: str, *, end_of_day: bool = False) -> datetime:
    """A length of time before now, or an ISO 8601 date or time, which is in UTC unless it says otherwise."""
    with suppress(SurefootError):
        return datetime.fromtimestamp(max(clock.now() - clock.seconds(text, flag), 0), UTC)
    try:
        given = datetime.fromisoformat(text := text.strip())
    except ValueError:
        raise typer.BadParameter(f"write {flag} as a date such as 2026-01-31, or an age such as 7d") from None
    is_whole_day = end_of_day and len(text) <= len("2026-01-31")
    return min(given.replace(tzinfo=given.tzinfo or UTC), _LATEST) + timedelta(days=is_whole_day)


def default_model() -> str:
    """Never a paid one by surprise: a provider's key in the environment does not choose it."""
    return os.environ.get("SUREFOOT_MODEL", "").strip() or "local"


def budget_of(
    steps: int | None = None, tokens: int | None = None, seconds: float | None = None, usd: str | None = None
) -> Budget | None:
    """A budget that overrides only the limits that were given, or None if none was."""
    flags: dict[str, Any] = {"steps": steps, "tokens": tokens, "seconds": seconds, "usd": usd}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Budget(**given) if given else None
    except SurefootError as error:
        raise typer.BadParameter(str(error)) from None

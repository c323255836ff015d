"""`surefoot doctor`."""

import os
from decimal import Decimal
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.options import JournalOption, JsonOption
from surefoot.secrets import scrub

_COLOURS = {"ok": "green", "note": "yellow", "failed": "bold red"}


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    model: Annotated[str | None, typer.Argument(metavar="MODEL", hidden=True)] = None,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a model, the journal and the extras, and say what to set.

    MODEL is such as anthropic:NAME or ollama:NAME, and by default SUREFOOT_MODEL. It gets a few small calls,
    which its provider bills.
    """
    from surefoot.cli.checkup import Diagnostic, check_extras, check_journal, check_model
    from surefoot.threads import run_blocking

    found: list[Diagnostic] = []

    def report(one: Diagnostic) -> None:
        found.append(one)
        if not as_json:
            status = (one.status.ljust(8), _COLOURS[one.status])
            output.line(status, (one.check.ljust(14), "bold"), scrub(one.detail), gutter=22)

    async def try_model(name: str) -> None:
        async for one in check_model(name):
            report(one)

    for one in (check_journal(journal), *check_extras()):
        report(one)
    if model := model or os.environ.get("SUREFOOT_MODEL", "").strip():
        run_blocking(try_model(model))
    else:
        report(Diagnostic("model", "note", "none was tried; name one: surefoot doctor PROVIDER:NAME"))

    used = [one.usage for one in found if one.usage]
    calls, tokens = sum(u.steps for u in used), sum(u.input_tokens + u.output_tokens for u in used)
    prices = [u.usd for u in used if u.usd is not None]
    usd = sum(prices, Decimal(0)) if len(prices) == len(used) else None
    ok = all(one.status != "failed" for one in found)
    if as_json:
        checks = [{"check": one.check, "status": one.status, "detail": scrub(one.detail)} for one in found]
        totals = {"calls": calls, "tokens": tokens, "usd": usd}
        output.print_json({"ok": ok, "model": model or None, "checks": checks, **totals})
    elif used:
        output.line(f"\n{model}: {output.counted(calls, 'call')}, {tokens:,} tokens, {output.dollars(usd)}")
    if not ok:
        raise typer.Exit(output.Status.FAILED)

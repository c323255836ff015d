"""`yield status`, `yield run` and `yield exit`."""

from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import output
from surefoot.cli.commands.onchain.common import (
    CONFIG,
    ConfigOption,
    NoModelOption,
    choose_model,
    exit_status,
    hint_at_strategy,
    load_config,
    positive,
    watcher,
)
from surefoot.cli.options import JournalOption, JsonOption, ModelOption
from surefoot.text import one_line

if TYPE_CHECKING:
    from surefoot.onchain.config import Config
    from surefoot.onchain.runner import Cycle, CycleRunner

LiveOption = Annotated[bool, typer.Option("--live", help="Send real transactions off the sandbox.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only simulate, on the sandbox too.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Show each step as it happens.")]


def status(path: ConfigOption = CONFIG, journal: JournalOption = None, as_json: JsonOption = False) -> None:
    """Show the rates, the money and the next move."""
    from surefoot import Journal
    from surefoot.cli.report import ways_to_answer
    from surefoot.onchain.status import status_of

    config = load_config(path, journal)
    config = config if config.chain == "sandbox" else config.with_options("--live")
    with Journal(config.journal) as opened:
        found = status_of(config, opened)
        hint_at_strategy(config)
        if as_json:
            return output.print_json(found)
        price = "no price" if found.eth_usd is None else f"${found.eth_usd:,.2f}"
        output.line(f"{found.wallet} on {found.chain}, with {found.eth:.4f} ETH")
        peg = f"${found.usdc_usd:.4f}" if found.usdc_usd else f"not watched, since {found.no_usdc_price}"
        output.line(f"gas {found.gas_gwei:.3g} gwei; {found.oracle}: {price}; USDC: {peg}")
        figures = ["APY", "USDC", "MANAGED", "LIQUIDITY"]
        rows = [
            (name, f"{p.apy:.2f}%", *(f"{n:,.2f}" for n in (p.balance, p.managed, p.liquidity)), p.trouble)
            for name, p in found.places.items()
        ]
        output.table(["PLACE", *figures, ""], rows, right=figures)
        output.line(f"{found.left_today:,.2f} USDC is left of the daily cap")
        for alarm in found.alarms:
            output.line(("alarm: ", "bold red"), alarm.text)
        output.line(f"next: {found.outlook}")
        for run_id, state in found.unfinished.items():
            output.line(f"cycle {run_id} is {state}; `{config.command('run')}` finishes it first")
        for request in found.requests:
            output.line("\n".join([one_line(request.why, 2000), *ways_to_answer(opened, request)]))


def run(
    path: ConfigOption = CONFIG,
    every: Annotated[str | None, typer.Option(metavar="1h", help="Keep on, with a cycle this often.")] = None,
    notify: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Post alarms, and what is confirmed, waits or fails, here."),
    ] = None,
    live: LiveOption = False,
    dry_run: DryRunOption = False,
    reenter: Annotated[bool, typer.Option("--reenter", help="Start again after `yield exit`.")] = False,
    journal: JournalOption = None,
    model: ModelOption = None,
    no_model: NoModelOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Finish any unfinished cycle, then run a new one."""
    import asyncio

    from surefoot.cli.unattended import until_signalled
    from surefoot.onchain.cycle import REENTER

    async def keep() -> output.Status:
        ending, first = output.Status.COMPLETED, True
        if reenter and (cycles := await runner.cycle(REENTER))[-1].outcome != "idle":
            return _present(runner, cycles, as_json)
        async for outcome in runner.every(every, notify=notify, watch=watcher(verbose)):
            if isinstance(outcome, list):
                ending = _present(runner, outcome, as_json)
            else:
                output.note(("skipped: ", "yellow"), one_line(outcome.why, 2000))
            if first:
                hint_at_strategy(config)
            first = False
        return ending

    async def keep_on() -> None:
        await keep()

    config = load_config(path, journal)
    runner = _open(config, choose_model(model, no_model, config.model), live, dry_run)
    with runner.deps.journal:
        if every is None:
            raise typer.Exit(asyncio.run(keep()))
        until_signalled(keep_on())


def leave(
    path: ConfigOption = CONFIG,
    live: LiveOption = False,
    dry_run: DryRunOption = False,
    max_gas_gwei: Annotated[
        Decimal | None, typer.Option(parser=positive, metavar="N", help="Pay up to this much for gas.")
    ] = None,
    journal: JournalOption = None,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Bring everything under management back to the wallet."""
    import asyncio

    from surefoot.onchain.cycle import EXIT

    config = load_config(path, journal)
    if max_gas_gwei:
        config = config.model_copy(
            update={"rules": config.rules.model_copy(update={"exit_gas_gwei": max_gas_gwei})}
        )
    runner = _open(config, None, live, dry_run)
    with runner.deps.journal:
        cycles = asyncio.run(runner.cycle(EXIT, watcher(verbose)))
        raise typer.Exit(_present(runner, cycles, as_json, again=runner.command(EXIT)))


def _open(config: "Config", model: str | None, live: bool, dry_run: bool) -> "CycleRunner":
    from surefoot.onchain.runner import CycleRunner

    if live and dry_run:
        raise typer.BadParameter("give --live or --dry-run, not both")
    return CycleRunner.open(config, model, live=live, dry_run=dry_run)


def _present(runner: "CycleRunner", cycles: list["Cycle"], as_json: bool, again: str = "") -> output.Status:
    from surefoot.cli.narration import usage_text
    from surefoot.cli.report import ways_to_answer

    *earlier, last = cycles
    if as_json:
        output.print_json(last.to_json() | {"finished_first": [c.to_json() for c in earlier]}, indent=None)
    for cycle in () if as_json else cycles:
        about = f" (run {cycle.result.run_id}, {usage_text(cycle.result.usage)})"
        output.line((f"{cycle.outcome}: ", "bold"), one_line(cycle.summary, 2000), (about, "dim"))
    if last.alarms:  # On stderr, which cron mails even if the output is thrown away.
        output.note(("alarm: ", "bold red"), ", ".join(f"{a.kind} ({a.about})" for a in last.alarms))
    for request in last.result.requests:
        output.note("\n".join(ways_to_answer(runner.deps.journal, request)))
    if last.outcome in ("waiting", "failed", "held"):
        output.note(f"The next `{again or runner.command()}` goes on from here.")
    elif not runner.deps.wallet:
        output.note(f"This was a simulation. To send transactions, {_way_to_send(runner.deps.config)}.")
    return exit_status(last)


def _way_to_send(config: "Config") -> str:
    if not config.wallet.can_sign:
        return "give [wallet] a signer_url, key_env or keystore" + " and add --live" * (
            config.chain != "sandbox"
        )
    if config.chain == "sandbox":
        return "leave out --dry-run"
    return "give --live" + " and --journal PATH" * (not config.journal) + ", without --dry-run"

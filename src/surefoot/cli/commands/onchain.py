"""`surefoot yield`: the agent that keeps USDC in the lending venue that pays best."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import output
from surefoot.cli.options import JournalOption, JsonOption, ModelOption, default_model
from surefoot.text import one_line

if TYPE_CHECKING:
    from surefoot.onchain.config import Config
    from surefoot.onchain.keeper import Cycle, Keeper, Watch

CONFIG = Path("yield.toml")
ConfigOption = Annotated[Path, typer.Option("--config", metavar="FILE", help="The wallet's config.")]
LiveOption = Annotated[bool, typer.Option("--live", help="Send real transactions off the sandbox.")]
NoModelOption = Annotated[bool, typer.Option("--no-model", help="Decide by the rules alone.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Show each step as it happens.")]


class Fault(StrEnum):
    KILL = "kill"
    DROP = "drop"
    REORG = "reorg"
    LOST_REPLY = "lost-reply"


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Keep USDC in whichever of Aave, Morpho and Compound pays best.")
    for command in (demo, sandbox, status, run):
        group.command()(command)
    group.command("exit")(leave)
    app.add_typer(group, name="yield")


def demo(
    fault: Annotated[
        Fault | None, typer.Option(case_sensitive=False, help="Make this happen to the deposit.")
    ] = None,
    days: Annotated[
        int | None,
        typer.Option(min=1, max=90, metavar="N", help="Simulate days of hourly cycles, with drifting rates."),
    ] = None,
    model: ModelOption = None,
    no_model: NoModelOption = False,
    as_json: JsonOption = False,
) -> None:
    """Move 5,000 USDC from Aave to Morpho on a local chain."""
    from tempfile import TemporaryDirectory

    from surefoot.cli.narration import usage_text
    from surefoot.onchain.sandbox import chain
    from surefoot.onchain.sandbox.demo import play

    if fault and days:
        raise typer.BadParameter("give --fault or --days, not both")
    chosen = _model(model, no_model, None)
    output.note(chain.INTRODUCTION)
    with chain.sandbox() as box, TemporaryDirectory() as folder:
        played = play(
            box, Path(folder), chosen, fault=fault, days=days, say=output.note, watch=_watcher(True)
        )
    cycle = played.cycle
    if as_json:
        balances = {place: float(usdc) for place, usdc in played.balances.items()}
        output.print_json(
            {"balances": balances, "withdrawals": played.withdrawals, "deposits": played.deposits}
        )
    else:
        if (season := played.season) and cycle.outcome != "failed":
            earned = f"earned ${season.interest:.2f} and paid ${season.gas:.2f} of gas"
            output.line(f"The agent: {len(season.cycles)} cycles, which {earned}.")
            output.line(f"Staying in Aave would have earned ${season.staying:.2f}. The rates were made up.")
        else:
            output.line(f"The agent: {one_line(cycle.summary, 1000)} ({usage_text(cycle.result.usage)}).")
        output.line(f"The chain: {played.withdrawals} withdrawal, {played.deposits} deposit, and now")
        rows = [(place, f"{usdc:,.2f}") for place, usdc in played.balances.items()]
        output.table(["PLACE", "USDC"], rows, right=["USDC"])
    raise typer.Exit(_status(cycle))


def sandbox(
    path: ConfigOption = CONFIG,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="Default: any free one.")] = 0,
) -> None:
    """Keep a local chain up, and write a config for it."""
    import shlex

    from surefoot.onchain.sandbox import chain

    chain.refuse_to_overwrite(path)
    output.note(chain.INTRODUCTION)
    with chain.sandbox(port=port) as box:
        box.write_config(path)
        output.line(f"The chain is at {box.url} until Ctrl-C. In another terminal, try:")
        for command in ("status", "run", "exit"):
            output.line("  " + shlex.join(["surefoot", "yield", command, "--config", str(path)]))
        box.clock.tick(1)


def status(path: ConfigOption = CONFIG, journal: JournalOption = None, as_json: JsonOption = False) -> None:
    """Show the rates, the money and the next move."""
    from surefoot import Journal
    from surefoot.cli.report import ways_to_answer
    from surefoot.onchain.status import status_of

    config = _config(path, journal)
    with Journal(config.journal) as opened:
        found = status_of(config, opened)
        if as_json:
            return output.print_json(found)
        price = "no price" if found.eth_usd is None else f"${found.eth_usd:,.2f}"
        output.line(f"{found.wallet} on {found.chain}, with {found.eth:.4f} ETH")
        output.line(f"gas {found.gas_gwei:.3g} gwei; {found.oracle}: {price}")
        figures = ["APY", "USDC", "MANAGED", "LIQUIDITY"]
        rows = [
            (name, f"{p.apy:.2f}%", *(f"{n:,.2f}" for n in (p.balance, p.managed, p.liquidity)), p.trouble)
            for name, p in found.places.items()
        ]
        output.table(["PLACE", *figures, ""], rows, right=figures)
        output.line(f"{found.left_today:,.2f} USDC is left of the daily cap")
        output.line(f"next: {found.outlook}")
        for run_id, state in found.unfinished.items():
            output.line(f"cycle {run_id} is {state}; `surefoot yield run` finishes it first")
        for request in found.requests:
            output.line("\n".join([one_line(request.why, 500), *ways_to_answer(opened, request)]))


def run(
    path: ConfigOption = CONFIG,
    every: Annotated[str | None, typer.Option(metavar="1h", help="Keep on, with a cycle this often.")] = None,
    notify: Annotated[
        str | None, typer.Option(metavar="URL", help="Post what is confirmed, waits or goes wrong here.")
    ] = None,
    live: LiveOption = False,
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
    from surefoot.onchain.keeper import Keeper

    async def keep() -> output.Status:
        ending = output.Status.COMPLETED
        if reenter and (cycles := await keeper.cycle(REENTER))[-1].outcome != "idle":
            return _present(keeper, cycles, as_json)
        async for outcome in keeper.every(every, notify=notify, watch=_watcher(verbose)):
            if isinstance(outcome, list):
                ending = _present(keeper, outcome, as_json)
            else:
                output.note(("skipped: ", "yellow"), one_line(outcome.why, 2000))
        return ending

    async def keep_on() -> None:
        await keep()

    config = _config(path, journal)
    keeper = Keeper.open(config, _model(model, no_model, config.model), live=live)
    with keeper.desk.journal:
        if every is None:
            raise typer.Exit(asyncio.run(keep()))
        until_signalled(keep_on())


def leave(
    path: ConfigOption = CONFIG,
    live: LiveOption = False,
    journal: JournalOption = None,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Bring everything under management back to the wallet."""
    import asyncio

    from surefoot.onchain.cycle import EXIT
    from surefoot.onchain.keeper import Keeper

    keeper = Keeper.open(_config(path, journal), None, live=live)
    with keeper.desk.journal:
        cycles = asyncio.run(keeper.cycle(EXIT, _watcher(verbose)))
        raise typer.Exit(_present(keeper, cycles, as_json, again="exit"))


def _watcher(verbose: bool) -> "Watch":
    from surefoot.cli.live import LiveView

    view = LiveView()
    # The other steps keep the book, and the cycle's own line says what came of them.
    return lambda event: view(event) if verbose and event.path.startswith(("/move", "/leave")) else None


def _present(keeper: "Keeper", cycles: list["Cycle"], as_json: bool, again: str = "run") -> output.Status:
    from surefoot.cli.narration import usage_text
    from surefoot.cli.report import ways_to_answer

    *earlier, last = cycles
    if as_json:
        output.print_json(last.to_json() | {"finished_first": [c.to_json() for c in earlier]}, indent=None)
    for cycle in () if as_json else cycles:
        about = f" (run {cycle.result.run_id}, {usage_text(cycle.result.usage)})"
        output.line((f"{cycle.outcome}: ", "bold"), one_line(cycle.summary, 2000), (about, "dim"))
    for request in last.result.requests:
        output.note("\n".join(ways_to_answer(keeper.desk.journal, request)))
    if last.outcome in ("waiting", "failed", "held"):
        output.note(f"The next `surefoot yield {again}` goes on from here.")
    elif not keeper.desk.wallet:
        output.note("This was a simulation. To send transactions, add --live and --journal PATH.")
    return _status(last)


def _config(path: Path, journal: str | None) -> "Config":
    from surefoot.onchain.config import Config

    config = Config.load(path)
    return config.model_copy(update={"journal": journal}) if journal else config


def _model(given: str | None, no_model: bool, configured: str | None) -> str | None:
    if given and no_model:
        raise typer.BadParameter("give --model or --no-model, not both")
    return None if no_model else given or configured or default_model()


def _status(cycle: "Cycle") -> output.Status:
    unusual = {"stranded": "failed", "held": "waiting"}
    return output.Status[unusual.get(cycle.outcome, cycle.result.status).upper()]

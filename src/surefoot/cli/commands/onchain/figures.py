"""`yield backtest` and `yield report`: what a strategy would have earned, and what the wallet did."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.commands.onchain.common import CONFIG, ConfigOption, hint_at_strategy, load_config, positive
from surefoot.cli.options import JournalOption, JsonOption, SinceOption, UntilOption, existing_journal, period
from surefoot.text import one_line


def backtest(
    rates: Annotated[
        Path,
        typer.Argument(
            metavar="RATES.csv", help="time, an APY in percent for each venue, gas_gwei, eth_usd."
        ),
    ],
    amount: Annotated[
        Decimal, typer.Option(parser=positive, metavar="N", help="USDC, which starts in the first venue.")
    ],
    path: Annotated[
        Path | None,
        typer.Option(
            "--config", metavar="FILE", help="Its rules. Default: yield.toml, else the patient defaults."
        ),
    ] = None,
    pool_size: Annotated[
        Decimal | None,
        typer.Option(
            parser=positive, metavar="N", help="Count your effect on rates, in venues of so many USDC."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the rules over a history of rates, with no chain."""
    from surefoot.onchain.backtest import PATIENT, backtest
    from surefoot.onchain.config import DecisionConfig
    from surefoot.onchain.rates_file import gaps_in, read_rates

    path = path or (CONFIG if CONFIG.exists() else None)
    limits, readings = DecisionConfig.read(path) if path else PATIENT, read_rates(rates)
    result = backtest(readings, amount, limits, pool_size=float(pool_size) if pool_size else None)
    if gaps := gaps_in(readings):
        output.note(gaps)
    hint_at_strategy(limits)
    if as_json:
        dollars = {name: round(getattr(result, name), 4) for name in ("net", "staying", "gas", "interest")}
        return output.print_json(dollars | {"moves": len(result.moves), "strategy": limits.rules.strategy})
    for time, move in result.moves:
        output.line(f"{_minute(time)}  {one_line(move.route)}, for ${move.gas_usd:,.2f} of gas")
    rules = f"the rules of {one_line(str(path))}" if path else "the default rules and no daily cap"
    output.line(
        f"From {_minute(readings[0].time)} to {_minute(readings[-1].time)} UTC, {limits.rules.strategy}, "
        f"with {rules}. Moves: {len(result.moves):,}."
    )
    _totals(
        {"interest": result.interest, "gas": result.gas, "net": result.net}
        | {f"staying in {next(iter(readings[0].apys))}": result.staying}
        | {"against staying put": result.net - result.staying}
    )
    if not pool_size:
        output.note("Your own effect on the rates is not counted; --pool-size counts it.")


def report(
    path: ConfigOption = CONFIG,
    since: SinceOption = None,
    until: UntilOption = None,
    journal: JournalOption = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, a row for each day.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show interest, gas, model cost and the result against staying put."""
    from surefoot.onchain.deps import owner_of
    from surefoot.onchain.earnings import statement

    if as_csv and as_json:
        raise typer.BadParameter("give --csv or --json, not both")
    start, end = period(since, until)
    config = load_config(path, journal)
    with existing_journal(config.journal) as opened:
        found = statement(opened, f"{config.chain}:{owner_of(config)}", start, end)
    total = found.total.figures()
    if as_json:
        output.print_json({"start": found.start, "end": found.end, **total})
    elif as_csv:
        output.line(",".join(["date", *total]))
        for day, earnings in found.days.items():
            output.line(",".join([str(day), *map(str, earnings.figures().values())]))
    elif found.start and found.end:
        span = f"From {_minute(found.start.timestamp())} to {_minute(found.end.timestamp())} UTC"
        output.line(f"{span}. Moves: {total['moves']:,}.")
        _totals(
            {name: total[name] for name in ("interest", "gas", "model", "net")}
            | {"staying put": total["staying"], "against staying put": total["against_staying"]}
        )
    if not found.start:
        output.note("The journal has no cycle of this wallet in that period. Simulations are not counted.")
    if total["unpriced"]:
        output.note(f"Left out, since they have no price: {total['unpriced']:,} transactions or cycles.")


def _totals(dollars: dict[str, float]) -> None:
    output.table(["", "USD"], [(name, f"{amount:z,.2f}") for name, amount in dollars.items()], right=["USD"])


def _minute(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"

"""Plays 30 days of hourly cycles on the sandbox, and reports what the agent earned and what it cost.

The contracts, transactions and token counts are real. The rates and gas prices are seeded random walks,
so the yield shows that the accounting works and says nothing about what a live market would pay.

    python benchmarks/yield_month.py [--model local:tiny | --no-model] [--seeds 1 2 3]
"""

import argparse
import asyncio
import tempfile
from decimal import Decimal
from pathlib import Path

from surefoot import clock
from surefoot.onchain.config import Config
from surefoot.onchain.keeper import Cycle, Keeper
from surefoot.onchain.sandbox.chain import Sandbox, sandbox
from surefoot.onchain.sandbox.season import play_days

USD_IN, USD_OUT = Decimal(3) / 10**6, Decimal(15) / 10**6


async def play(box: Sandbox, keeper: Keeper, seed: int, days: int) -> dict[str, str]:
    season = await play_days(box, keeper, days, seed=seed)
    cycles, interest, gas, staying = season.cycles, season.interest, season.gas, season.staying
    model = sum(c.result.usage.input_tokens * USD_IN + c.result.usage.output_tokens * USD_OUT for c in cycles)
    moves = [cycle for cycle in cycles if cycle.outcome == "moved"]
    idle = [cycle for cycle in cycles if cycle.outcome == "idle"]
    assert box.counts() == (len(moves), len(moves)) and box.sent() == 3 * len(moves)
    return {
        "cycles": str(len(cycles)),
        "idle": str(len(idle)),
        "moves": str(len(moves)),
        "interest": f"${interest:.2f}",
        "gas": f"${gas:.2f}",
        "model": f"${model:.4f}",
        "net": f"${interest - gas - model:.2f}",
        "staying in Aave": f"${staying:.2f}",
        "most tokens, moving": str(max(map(tokens, moves), default=0)),
        "tokens, idle": str(sum(map(tokens, idle))),
    }


def tokens(cycle: Cycle) -> int:
    return cycle.result.usage.input_tokens + cycle.result.usage.output_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--model", default="local:tiny", help="Its tokens are priced at $3 and $15 a million."
    )
    parser.add_argument("--no-model", dest="model", action="store_const", const=None)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--days", type=int, default=30)
    options = parser.parse_args()
    for number, seed in enumerate(options.seeds):
        with sandbox() as box, tempfile.TemporaryDirectory() as folder:
            clock.current.set(box.clock)
            keeper = Keeper.open(Config.load(box.write_config(Path(folder, "yield.toml"))), options.model)
            with keeper.desk.journal:
                row = {"seed": str(seed)} | asyncio.run(play(box, keeper, seed, options.days))
        if not number:
            print(f"| {' | '.join(row)} |\n{'| --- ' * len(row)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()

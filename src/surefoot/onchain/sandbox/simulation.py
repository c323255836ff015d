"""Plays a history of rates on a sandbox, a cycle for each reading, and makes up such histories."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from surefoot import clock
from surefoot.onchain.backtest import Reading
from surefoot.onchain.runner import Cycle, CycleRunner
from surefoot.onchain.sandbox.chain import ETH_USD, GAS_GWEI, RATES, STAKE, Sandbox

HOUR, DAY = 3600, 86_400
# A history has rates but no curves. In pools this large our money moves no rate, so the sandbox pays the history's.
DEEP_POOL = 10**12


@dataclass(frozen=True, slots=True)
class Simulation:
    """The amounts are dollars, read from the chain."""

    cycles: list[Cycle]
    interest: Decimal
    gas: Decimal
    staying: Decimal  # The interest of leaving the money in Aave.


def random_history(seed: int, days: int) -> list[Reading]:
    """Hourly APYs, drawn back from the example's towards 4.5%, and a gas price around the example's."""
    chance, rates, gas, readings = random.Random(seed), dict(RATES), 1.0, []
    for hour in range(days * 24 + 1):
        readings.append(Reading(hour * HOUR, rates, max(GAS_GWEI * gas, 2), float(ETH_USD)))
        rates = {name: max(r + (4.5 - r) / 240 + chance.gauss(0, 0.07), 0.5) for name, r in rates.items()}
        gas = gas**0.9 * chance.lognormvariate(0, 0.2)
    return readings


async def play_history(
    box: Sandbox,
    runner: CycleRunner,
    readings: Sequence[Reading],
    say: Callable[[str], None] = lambda line: None,
) -> Simulation:
    """It needs the sandbox's clock. A failed cycle ends it early: the same fault would fail every hour."""
    reader = runner.deps.reader
    before, start = reader.survey(), clock.now()
    cycles: list[Cycle] = []
    for reading, following in pairwise(readings):
        # Rounded as the agent reads them.
        box.set_rates(**{name: round(apy, 2) for name, apy in reading.apys.items()})
        box.clock.gas_gwei = reading.gas_gwei
        box.clock.mine()
        cycles += await runner.cycle()
        last, elapsed = cycles[-1], following.time - readings[0].time
        if last.outcome != "idle" or elapsed % DAY == 0:
            apys = ", ".join(f"{name} {apy:.2f}%" for name, apy in reading.apys.items())
            say(f"Day {(reading.time - readings[0].time) // DAY + 1:.0f} ({apys}): {last.summary}")
        if last.outcome == "failed":
            break
        box.clock.advance(max(start + elapsed - clock.now(), 0))
    box.set_rates(**reading.apys)  # Morpho's balances are as old as its last transaction.
    after = reader.survey()
    first, final = before.places["aave"].index, after.places["aave"].index
    assert first and final  # The sandbox's Aave always has one.
    return Simulation(
        cycles,
        interest=sum((place.balance for place in after.places.values()), Decimal(-STAKE)),
        gas=(before.eth - after.eth) * ETH_USD,
        staying=STAKE * (final / first - 1),
    )

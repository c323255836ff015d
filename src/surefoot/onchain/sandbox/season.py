"""Plays days of hourly cycles on a sandbox. The rates and gas prices are seeded random walks."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from surefoot import clock
from surefoot.onchain.keeper import Cycle, Keeper
from surefoot.onchain.sandbox.chain import ETH_USD, GAS_GWEI, RATES, STAKE, Sandbox

HOUR = 3600


@dataclass(frozen=True, slots=True)
class Season:
    """The amounts are dollars, read from the chain."""

    cycles: list[Cycle]
    interest: Decimal
    gas: Decimal
    staying: Decimal  # The interest of leaving the money in Aave.


def weather(seed: int) -> Iterator[tuple[dict[str, float], float]]:
    """Hourly APYs, drawn back from the example's towards 4.5%, and a gas price around the example's."""
    chance, rates, gas = random.Random(seed), dict(RATES), 1.0
    while True:
        yield rates, max(GAS_GWEI * gas, 2)
        rates = {name: max(r + (4.5 - r) / 240 + chance.gauss(0, 0.07), 0.5) for name, r in rates.items()}
        gas = gas**0.9 * chance.lognormvariate(0, 0.2)


async def play_days(
    box: Sandbox, keeper: Keeper, days: int, *, seed: int = 1, say: Callable[[str], None] = lambda line: None
) -> Season:
    """It needs the sandbox's clock. A failed cycle ends it early: the same fault would fail every hour."""
    reader = keeper.desk.reader
    before, start = reader.survey(), clock.now()
    cycles: list[Cycle] = []
    for hour, (rates, box.clock.gas_gwei) in zip(range(1, days * 24 + 1), weather(seed), strict=False):
        box.set_rates(**rates)
        box.clock.mine()
        cycles += await keeper.cycle()
        last = cycles[-1]
        if last.outcome != "idle" or hour % 24 == 0:
            apys = ", ".join(f"{name} {apy:.2f}%" for name, apy in rates.items())
            say(f"Day {(hour + 23) // 24} ({apys}): {last.summary}")
        if last.outcome == "failed":
            break
        box.clock.advance(max(start + hour * HOUR - clock.now(), 0))
    box.set_rates(**rates)  # Morpho's balances are as old as its last transaction.
    after = reader.survey()
    first, final = before.places["aave"].index, after.places["aave"].index
    assert first and final  # The sandbox's Aave always has one.
    return Season(
        cycles,
        interest=sum((place.balance for place in after.places.values()), Decimal(-STAKE)),
        gas=(before.eth - after.eth) * ETH_USD,
        staying=STAKE * (final / first - 1),
    )

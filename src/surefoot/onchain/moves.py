"""The arithmetic and the rules of a move. No I/O, and nothing here comes from a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal

from surefoot.onchain.book import DAY, Book
from surefoot.onchain.config import WALLET, Config

CENT = Decimal("0.01")
DUST = Decimal("0.05")  # A withdrawal that would leave less takes the whole position.
GAS_RESERVE = 3  # A transaction must afford 1.5 times its gas at twice the base fee.


def gain_per_day(amount: Decimal, points: Decimal) -> Decimal:
    """Dollars a day that `amount` earns from an APY higher by `points`."""
    return amount * points / 100 / 365


def payback_days(gas_usd: Decimal, per_day: Decimal) -> Decimal:
    return gas_usd / per_day if per_day > 0 else Decimal("Infinity")


def cents(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, ROUND_DOWN)


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    """A venue, or the wallet, at one block. Amounts are in USDC."""

    balance: Decimal
    liquidity: Decimal
    apy: Decimal = Decimal(0)  # In percent.
    room: Decimal = Decimal(0)
    index: Decimal | None = None
    withdraw_gas: int = 0
    deposit_gas: int = 0  # With its allowance.
    no_deposits: str = ""
    no_withdrawals: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    places: dict[str, Place]
    gas_gwei: Decimal
    eth: Decimal
    eth_usd: Decimal | None
    no_price: str = ""  # Why `eth_usd` is None.


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    source: str
    target: str
    amount: Decimal
    gain: Decimal  # In percentage points.
    gas_eth: Decimal
    gas_usd: Decimal

    @property
    def per_day(self) -> Decimal:
        return gain_per_day(self.amount, self.gain)

    @property
    def payback(self) -> Decimal:
        return payback_days(self.gas_usd, self.per_day)


@dataclass(frozen=True, slots=True)
class Situation:
    """Everything that a decision rests on."""

    config: Config
    survey: Survey
    book: Book
    now: float

    def managed(self, place: str) -> Decimal:
        claim = self.book.claims.get(place, Decimal(0))
        # Venues round a deposit down, which must not cost the owner a whole cent.
        return min(claim, self.survey.places[place].balance + Decimal("0.00001"))

    def left_today(self) -> Decimal:
        return max(self.config.rules.max_per_day - self.book.counted_since(self.now - DAY), Decimal(0))

    def move(self, source: str, target: str, amount: Decimal) -> Move:
        out, into = self.survey.places[source], self.survey.places[target]
        gas_eth = (out.withdraw_gas + into.deposit_gas) * self.survey.gas_gwei / 10**9
        return Move(
            source=source,
            target=target,
            amount=amount,
            gain=into.apy - out.apy,
            gas_eth=gas_eth,
            gas_usd=gas_eth * (self.survey.eth_usd or 0),
        )

    def choices(self) -> tuple[list[Move], str]:
        """The moves that pass every rule, best first, and what stands against the best one that does not."""
        places, horizon = self.survey.places, self.config.rules.max_payback_days
        pairs = [
            (source, target)
            for source in places
            if cents(self.managed(source))
            for target in self.config.allowing("deposit")
            if places[target].apy > places[source].apy
        ]
        pairs.sort(key=lambda p: self.managed(p[0]) * (places[p[0]].apy - places[p[1]].apy))
        allowed, objections = [], []
        for source, target in pairs:
            most, bound = min(self._limits(source, target), key=lambda limit: limit[0])
            move = self.move(source, target, max(cents(most), CENT))
            if (objection := self.objection(move)) is None:
                allowed.append(move)
            else:
                cut = most < self.managed(source) and move.amount <= most and objection.startswith("gas of")
                objections.append(f"{source} to {target}: {f'{bound}, and ' if cut else ''}{objection}")
        allowed.sort(key=lambda move: move.gas_usd - move.per_day * horizon)
        if not any(cents(self.managed(place)) for place in places):
            objections.append("none of the USDC under `manage` is there; fund it, or correct the config")
        return allowed, next(iter(objections), "no venue pays more")

    def objection(self, move: Move) -> str | None:
        """The first rule that `move` breaks."""
        return next(self._objections(move), None)

    def _objections(self, move: Move) -> Iterator[str]:
        rules, survey, book = self.config.rules, self.survey, self.book
        if book.exited:
            yield "the owner has exited; `surefoot yield run --reenter` starts again"
        if move.gain <= rules.min_gain:
            yield f"the gain of {move.gain:.2f} points is not over {rules.min_gain}"
        yield from (why for most, why in self._limits(move.source, move.target) if move.amount > most)
        if survey.gas_gwei >= rules.max_gas_gwei:
            yield f"gas is {survey.gas_gwei:.3g} gwei, not under the limit of {rules.max_gas_gwei}"
        if survey.eth_usd is None:
            yield survey.no_price
        if move.payback > rules.max_payback_days:
            limit = rules.max_payback_days
            yield f"gas of ${move.gas_usd:,.2f} takes {move.payback:,.0f} days to earn back, over {limit}"
        if survey.eth < (needed := move.gas_eth * GAS_RESERVE):
            yield f"too little ETH for gas: the wallet has {survey.eth:.6f}, and needs {needed:.6f}"
        if book.declined_at is not None and (rest := book.declined_at + rules.retry_after - self.now) > 0:
            yield f"the last try came to nothing; the next is in {rest / 3600:.1f} hours (rules.retry_after)"
        if move.source == WALLET:
            return  # Money that earns nothing has no reason to wait.
        if (lasted := book.cycles_with_gap(move.source, move.target, rules.min_gain)) < rules.gap_cycles:
            yield f"the gap has lasted {lasted} of {rules.gap_cycles} cycles"
        if (last := book.last_move_at()) is not None and (wait := last + rules.cooldown - self.now) > 0:
            yield f"the cooldown has {wait / 3600:.1f} hours to go"

    def _limits(self, source: str, target: str) -> Iterator[tuple[Decimal, str]]:
        held = self.managed(source)
        yield held, f"only {held:,.2f} USDC in {source} is under management"
        if source != WALLET:
            if source not in self.config.allowing("withdraw"):
                yield Decimal(0), f"the config allows no withdrawal from {source}"
            yield from self.limits_out(source)
            left = self.left_today()
            yield left, f"{left:,.2f} USDC is left of the daily cap of {self.config.rules.max_per_day:,}"
        yield from self.limits_in(target)
        if (most := self.config.venues[target].max) is not None:
            yield max(most - self.managed(target), Decimal(0)), f"the config caps {target} at {most:,} USDC"
        # A high rate often means that everything is lent out, and then a deposit cannot leave again.
        free = self.survey.places[target].liquidity
        yield free, f"too little liquidity to get out of {target} again: {free:,.2f} USDC"

    def limits_out(self, venue: str) -> Iterator[tuple[Decimal, str]]:
        place = self.survey.places[venue]
        if place.no_withdrawals:
            yield Decimal(0), f"{venue} is {place.no_withdrawals}"
        yield (
            place.liquidity,
            f"too little liquidity in {venue}: {place.liquidity:,.2f} USDC can be withdrawn",
        )

    def limits_in(self, venue: str) -> Iterator[tuple[Decimal, str]]:
        place = self.survey.places[venue]
        if venue not in self.config.allowing("deposit"):
            yield Decimal(0), f"the config allows no deposit in {venue}"
        if place.no_deposits:
            yield Decimal(0), f"{venue} is {place.no_deposits}"
        yield place.room, f"{venue} accepts only {place.room:,.2f} USDC more"

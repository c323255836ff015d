"""Runs the agent's own decision code over a history of rates, with no chain and no model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from surefoot.onchain.config import WALLET, DecisionConfig, RulesConfig, VenueConfig
from surefoot.onchain.moves import Situation, YieldMove
from surefoot.onchain.portfolio import Leg, Portfolio
from surefoot.onchain.rate_model import MORPHO_CURVE, YEAR, Market, RateModel
from surefoot.onchain.survey import DUST, Place, Survey
from surefoot.onchain.venues import APPROVE_GAS, KINDS, MorphoVault

_PLENTY = Decimal(10**15)
_LENT_OUT = 0.9
_CONFIRMED_AFTER = 1  # Seconds. So, as on a chain, a cooldown of a day is not over at the same hour tomorrow.
# With no config there is no daily cap, whose default would make a large amount move in parts for weeks.
PATIENT = DecisionConfig(rules=RulesConfig(strategy="patient", max_per_day=Decimal(10**12)))


@dataclass(frozen=True, slots=True)
class Reading:
    """One row of a history. It holds until the next."""

    time: float
    apys: Mapping[str, float]  # In percent, without our money.
    gas_gwei: float
    eth_usd: float


@dataclass(frozen=True, slots=True)
class Backtest:
    """In dollars."""

    interest: float
    gas: float
    staying: float  # The interest of leaving the money in the first venue.
    moves: list[tuple[float, YieldMove]]  # Each with its time.

    @property
    def net(self) -> float:
        return self.interest - self.gas


def backtest(
    readings: Sequence[Reading],
    amount: Decimal,
    limits: DecisionConfig = PATIENT,
    *,
    pool_size: float | None = None,
) -> Backtest:
    """Start in the first venue, and run a cycle at each reading but the last. Every move is taken as approved.

    Args:
        pool_size: What others lend in each venue, 90% of it borrowed, on Morpho's curve. Without it, our
            money has no effect on a rate and can always be withdrawn.
    """
    names = list(readings[0].apys)
    # Spelled as the columns of a rates file are.
    listed = {name.lower().replace("-", "_"): venue for name, venue in limits.venues.items()}
    limits = limits.model_copy(update={"venues": {n: listed.get(n.lower(), VenueConfig()) for n in names}})
    empty = {name: _empty_place(name, venue) for name, venue in limits.venues.items()}
    portfolio, staying = Portfolio(claims={names[0]: amount}), float(amount)
    moves: list[tuple[float, YieldMove]] = []

    def look(portfolio: Portfolio, reading: Reading) -> Situation:
        held = portfolio.claims
        places = {n: _place(empty[n], reading.apys[n], held.get(n, Decimal(0)), pool_size) for n in names}
        survey = Survey(
            places={WALLET: Place(balance=Decimal(0), liquidity=Decimal(0)), **places},
            gas_gwei=Decimal(str(reading.gas_gwei)),
            eth=_PLENTY,
            eth_usd=Decimal(str(reading.eth_usd)),
        )
        return Situation(limits, survey, portfolio, reading.time).observed()

    for reading, following in pairwise(readings):
        now = look(portfolio, reading)
        if choices := now.choices()[0]:
            moves.append((reading.time, choices[0]))
            # A real cycle also ends with a look, from which the gaps to the money's new place are counted.
            now = look(_after(portfolio, choices[0], reading.time + _CONFIRMED_AFTER), reading)
        portfolio = now.portfolio
        years = (following.time - reading.time) / YEAR
        staying *= _growth(reading.apys[names[0]], staying, pool_size, years)
        claims = {
            name: claim * Decimal(_growth(reading.apys[name], float(claim), pool_size, years))
            for name, claim in portfolio.claims.items()
            if claim
        }
        portfolio = portfolio.changed(claims=claims)

    return Backtest(
        interest=float(sum(portfolio.claims.values()) - amount),
        gas=float(sum(move.gas_usd for _, move in moves)),
        staying=staying - float(amount),
        moves=moves,
    )


def _after(portfolio: Portfolio, move: YieldMove, at: float) -> Portfolio:
    held = portfolio.claims[move.source]
    moved = held if held - move.amount < DUST else move.amount
    out = Leg(
        at=at, source=move.source, target=WALLET, amount=moved, asked=move.amount, bound_for=move.target
    )
    portfolio = portfolio.after(out).after(Leg(at=at, source=WALLET, target=move.target, amount=moved))
    return portfolio.changed(
        claims={name: claim for name, claim in portfolio.claims.items() if name != WALLET}
    )


def _empty_place(name: str, venue: VenueConfig) -> Place:
    kind = next((KINDS[kind] for kind in KINDS if kind in (venue.kind or name.lower())), MorphoVault)
    return Place(
        balance=Decimal(0),
        liquidity=_PLENTY,
        room=_PLENTY,
        index=Decimal(1),
        withdraw_gas=venue.gas or kind.withdraw_gas,
        deposit_gas=(venue.gas or kind.deposit_gas) + APPROVE_GAS,
    )


def _place(empty: Place, apy: float, held: Decimal, pool_size: float | None) -> Place:
    if pool_size is None:
        return replace(empty, balance=held, apy=Decimal(f"{apy:.2f}"))
    rates = RateModel((market := _market(apy, float(held), pool_size),))
    liquidity = Decimal(market.withdrawable)
    return replace(empty, balance=held, apy=Decimal(f"{rates.apy():.2f}"), rates=rates, liquidity=liquidity)


def _market(apy: float, held: float, pool_size: float) -> Market:
    """The pool once `held` is in it."""
    apr, borrowed, size = math.log1p(apy / 100), pool_size * _LENT_OUT, pool_size + held
    without_us = Market(apr=apr, supplied=pool_size, borrowed=borrowed, curve=MORPHO_CURVE, held=pool_size)
    return Market(
        apr=without_us.apr_after(held), supplied=size, borrowed=borrowed, curve=MORPHO_CURVE, held=size
    )


def _growth(apy: float, held: float, pool_size: float | None, years: float) -> float:
    return math.exp(
        years * (math.log1p(apy / 100) if pool_size is None else _market(apy, held, pool_size).apr)
    )

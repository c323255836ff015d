"""Which of the wallet's money is under management, and what earlier cycles saw and did. No I/O.

The chain cannot tell managed USDC from the owner's other USDC, so the book holds a claim on each place.
Claims start as the config says, grow with the venue's interest, and follow confirmed actions.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Self

from pydantic import BaseModel, ConfigDict

from surefoot.onchain.config import WALLET

DAY = 86_400
RATES_KEPT = 24
_PRECISION = Decimal("1e-9")


class Leg(BaseModel):
    """A confirmed withdrawal or deposit."""

    model_config = ConfigDict(frozen=True)
    at: float
    source: str
    target: str
    amount: Decimal  # What moved, which for a whole position includes its last fraction of a cent.
    asked: Decimal = Decimal(0)  # The call's argument.
    bound_for: str | None = None  # Set on the withdrawal that starts a move, the one leg that the cap counts.


def halfway(legs: Sequence[Leg]) -> Leg | None:
    """A cycle's withdrawal, if its deposit has yet to be made."""
    return legs[-1] if legs and legs[-1].bound_for else None


class Book(BaseModel):
    model_config = ConfigDict(frozen=True)
    manage: dict[str, Decimal] = {}  # The config's, as last read.
    claims: dict[str, Decimal] = {}
    indexes: dict[str, Decimal] = {}  # Each venue's, when its claim was last brought up to date.
    rates: dict[str, list[float]] = {}  # APY in percent, one for each cycle, oldest first.
    legs: list[Leg] = []
    declined_at: float | None = None  # When the model was last asked and nothing moved.
    exited: bool = False

    def managing(self, manage: Mapping[str, Decimal]) -> Self:
        """Follow an edit of the config: raising a place adds to its claim, lowering one releases money."""
        claims, released = dict(self.claims), Decimal(0)
        for place in dict.fromkeys([*self.manage, *manage]):
            claim = claims.get(place, 0) + manage.get(place, Decimal(0)) - self.manage.get(place, 0)
            claims[place], released = max(claim, Decimal(0)), released - min(claim, Decimal(0))
        for place, claim in claims.items():  # That money has moved on, so release it where it is now.
            claims[place], released = max(claim - released, Decimal(0)), max(released - claim, Decimal(0))
        return self.model_copy(update={"manage": dict(manage), "claims": claims})

    def accrued(self, indexes: Mapping[str, Decimal]) -> Self:
        claims = dict(self.claims)
        for venue, index in indexes.items():
            if self.indexes.get(venue) and claims.get(venue):
                claims[venue] = (claims[venue] * index / self.indexes[venue]).quantize(_PRECISION)
        return self.model_copy(update={"claims": claims, "indexes": {**self.indexes, **indexes}})

    def after(self, leg: Leg) -> Self:
        claims = dict(self.claims)
        claims[leg.source] = max(claims.get(leg.source, 0) - leg.amount, Decimal(0))
        claims[leg.target] = claims.get(leg.target, 0) + leg.amount
        older = [old for old in self.legs[:-5] if old.at > leg.at - DAY]
        return self.model_copy(update={"claims": claims, "legs": [*older, *self.legs[-5:], leg]})

    def observing(self, rates: Mapping[str, float], *, keep: int) -> Self:
        kept = max(keep, RATES_KEPT)
        seen = {venue: [*self.rates.get(venue, ()), rate][-kept:] for venue, rate in rates.items()}
        return self.model_copy(update={"rates": seen})

    def counted_since(self, moment: float) -> Decimal:
        return sum((leg.asked for leg in self.legs if leg.bound_for and leg.at >= moment), Decimal(0))

    def last_move_at(self) -> float | None:
        return next((leg.at for leg in reversed(self.legs) if leg.target != WALLET), None)

    def cycles_with_gap(self, source: str, target: str, gap: Decimal) -> int:
        """For how many cycles in a row, up to the latest, `target` has paid over `gap` points more."""
        higher = self.rates.get(target, [])
        lower = [0.0] * len(higher) if source == WALLET else self.rates.get(source, [])
        pairs = zip(reversed(higher), reversed(lower), strict=False)
        wide = [Decimal(str(high)) - Decimal(str(low)) > gap for high, low in pairs]
        return [*wide, False].index(False)

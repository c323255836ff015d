"""What a call costs: at the user's own price, or at the one that genai-prices lists."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Context, Decimal, InvalidOperation, localcontext
from functools import lru_cache
from typing import TYPE_CHECKING

from surefoot.core.messages import Tokens
from surefoot.errors import SurefootError

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Dollars = Decimal | str | int | float

_EXACT = Context(prec=40)  # The application's own decimal context may round.
_TWELVE_HOURS = Decimal("2.5")  # Times the rate of plain input.
_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


@dataclass(frozen=True, slots=True, init=False)
class Price:
    """Dollars for a million tokens. Cached tokens cost the same as other input unless a rate is given."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    cache_write_1h: Decimal

    def __init__(
        self,
        *,
        input: Dollars,
        output: Dollars,
        cache_read: Dollars | None = None,
        cache_write: Dollars | None = None,
        cache_write_1h: Dollars | None = None,
    ) -> None:
        read = input if cache_read is None else cache_read
        write = input if cache_write is None else cache_write
        write_1h = write if cache_write_1h is None else cache_write_1h
        for name, rate in zip(_RATES, (input, output, read, write, write_1h), strict=True):
            object.__setattr__(self, name, _dollars(name, rate))

    def cost(self, tokens: Tokens) -> Decimal:
        """Dollars for one call."""
        with localcontext(_EXACT):
            return (
                self.input * (tokens.input - tokens.cache_read - tokens.cache_write)
                + self.cache_read * tokens.cache_read
                + self.cache_write * (tokens.cache_write - tokens.cache_write_1h)
                + self.cache_write_1h * tokens.cache_write_1h
                + self.output * tokens.output
            ) / 1_000_000


def _dollars(name: str, rate: Dollars) -> Decimal:
    with suppress(InvalidOperation):
        if (value := Decimal(str(rate).strip().removeprefix("$"))).is_finite() and value >= 0:
            return value
    raise SurefootError(f'Price: {name} must be dollars for a million tokens, such as "3.75", not {rate!r}')


@lru_cache(maxsize=256)
def listing(model: str, base_url: str, seller: str) -> "ModelInfo | None":
    """The model's entry with the seller at that address. Behind an unknown gateway, with its maker."""
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    try:
        sellers: list[str | None] = [snapshot.find_provider(None, None, base_url).id]
    except LookupError:
        sellers = [seller, None]
    for candidate in sellers:
        name = model.removeprefix("google/") if candidate == "google" else model  # As Vertex spells it.
        with suppress(LookupError):
            return snapshot.find_provider_model(name, None, candidate, None)[1]
    return None


def listed_cost(
    entry: "ModelInfo", tokens: Tokens, tier: Mapping[str, str], *, twelve_hours: bool = False
) -> Decimal | None:
    """What genai-prices' `calc_price` gives, without its checks of the table on each call.

    With `twelve_hours`, the long-lived cache is OpenAI's, which the table has no rate for.
    """
    listed = {k: v for k, v in vars(entry.get_prices(datetime.now(UTC), tier)).items() if v is not None}
    if listed and "input_mtok" not in listed:
        return None  # It is sold by the page or by the hour.
    rates = []
    for name in _RATES:
        rate = listed.get(f"{name}_mtok")
        if rate is not None and not isinstance(rate, Decimal):
            # A long prompt moves the whole call up a tier.
            rate = next((t.price for t in reversed(rate.tiers) if tokens.input > t.start), rate.base)
        rates.append(rate)
    input, _, _, write, write_long = rates
    if twelve_hours and input and write and not write_long:
        rates[-1] = _EXACT.multiply(input, _TWELVE_HOURS)
    cost = _price(*rates).cost(tokens)
    fee = listed.get("requests_kcount")
    return _EXACT.fma(fee, Decimal("0.001"), cost) if isinstance(fee, Decimal) else cost


@lru_cache(maxsize=256)
def _price(*rates: Decimal | None) -> Price:
    input, output, read, write, write_1h = rates
    return Price(
        input=input or 0, output=output or 0, cache_read=read, cache_write=write, cache_write_1h=write_1h
    )

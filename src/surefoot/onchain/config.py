"""Reads yield.toml. Messages name the key and never quote its value, which may be a misplaced secret."""

import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from eth_utils.address import is_checksum_address, to_checksum_address
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic import model_validator as checks

from surefoot import clock
from surefoot.errors import SurefootError, did_you_mean
from surefoot.onchain.networks import NETWORKS, Network
from surefoot.text import one_line, read_text

WALLET = "wallet"  # Where money is when it is in no venue.


def _address(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch("0x[0-9a-fA-F]{40}", value := value.strip()):
        raise ValueError('must be an address in quotes: "0x" and 40 hexadecimal digits')
    if value[2:] not in (value[2:].lower(), value[2:].upper()) and not is_checksum_address(value):
        raise ValueError("has a wrong checksum, so it is mistyped; copy it again")
    return to_checksum_address(value)


def _number(value: object) -> object:
    if isinstance(value, str | bool):
        raise ValueError("must be a plain number such as 10000 or 0.5, with no quotes, commas or unit")
    return value


def _duration(value: Any) -> float:
    try:
        return clock.seconds(value if isinstance(value, str) or value == 0 else "", "")
    except SurefootError:
        raise ValueError('must be a length of time such as "90s", "2h" or "7d"') from None


def _variable(name: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]{0,62}", name):
        raise ValueError("must be the name of an environment variable, not its value")
    return name


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _places(value: object) -> object:
    if not isinstance(value, dict) or not value:
        raise ValueError("must say how much USDC is where, as in { aave = 5000 } or { wallet = 5000 }")
    return value


Address = Annotated[str, BeforeValidator(_address)]
Amount = Annotated[Decimal, Field(ge=0, le=10**12), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, le=200, strict=True)]
Seconds = Annotated[float, BeforeValidator(_duration)]
Variable = Annotated[str, AfterValidator(_variable)]
Operation = Annotated[Literal["deposit", "withdraw"], BeforeValidator(_folded)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @checks(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"has no key {key[:40]!r}{did_you_mean(key[:40], cls.model_fields)}")
        return table


class Rules(_Table):
    max_per_day: Amount = Decimal(10_000)
    min_gain: Amount = Decimal("0.5")  # In percentage points of APY.
    max_gas_gwei: Amount = Decimal(30)
    approved_gas_gwei: Amount = Decimal(150)  # What a person's approval lets the second leg pay.
    max_payback_days: Amount = Decimal(30)
    gap_cycles: Count = 1
    cooldown: Seconds = 0
    retry_after: Seconds = 6 * 3600
    auto_approve_up_to: Amount = Decimal(0)
    max_steps: Count = 10
    confirmations: Count = 3
    stuck_after: Seconds = 120
    max_lag: Seconds = 120
    max_price_age: Seconds | None = None


class Key(_Table):
    key_env: Variable | None = None
    keystore: Path | None = None
    password_env: Variable | None = None
    address: Address | None = None

    @checks(mode="after")
    def _one_source(self) -> Self:
        if self.key_env and self.keystore:
            raise ValueError("has both key_env and keystore; keep one")
        if not (self.key_env or self.keystore or self.address):
            raise ValueError("needs key_env or keystore, or just an address to watch and simulate")
        return self


class Listing(_Table):
    kind: Annotated[Literal["aave", "morpho", "compound"], BeforeValidator(_folded)] | None = None
    address: Address | None = None
    allow: frozenset[Operation] = frozenset({"deposit", "withdraw"})
    max: Amount | None = None
    gas: Annotated[int, Field(ge=21_000, le=30_000_000, strict=True)] | None = None


class Config(_Table):
    """What the yield agent may do, with whose money, on which chain."""

    chain: Annotated[Literal["ethereum", "base", "sandbox"], BeforeValidator(_folded)]
    rpc_url: str | None = Field(default=None, repr=False)
    rpc_url_env: Variable | None = None
    manage: Annotated[dict[str, Amount], BeforeValidator(_places)]
    wallet: Key
    venues: dict[str, Listing] = Field(min_length=1, max_length=12)
    rules: Rules = Rules()
    model: str | None = None
    journal: str | None = None
    usdc: Address | None = None
    price_feed: Address | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a config file. Paths in it are relative to its folder."""
        try:
            table = tomllib.loads(read_text(path, limit=100_000), parse_float=Decimal)
            config = cls.model_validate(table)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the file"
            what = "is missing; add it" if first["type"] == "missing" else first["msg"]
            what = re.sub("^(Value error,|Input|Dictionary) ", "", what)
            raise SurefootError(f"{path}: {one_line(f'{place} {what}')}") from None
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise SurefootError(f"{path}: not valid TOML: {one_line(str(error), 120)}") from None
        folder, journal, wallet = Path(path).absolute().parent, config.journal, config.wallet
        if journal and "://" not in journal and journal != ":memory:":
            journal = str(folder / Path(journal).expanduser())
        if wallet.keystore:
            wallet = wallet.model_copy(update={"keystore": folder / wallet.keystore.expanduser()})
        return config.model_copy(update={"journal": journal, "wallet": wallet})

    @property
    def network(self) -> Network:
        return NETWORKS[self.chain]

    def kind_of(self, venue: str) -> str:
        return self.venues[venue].kind or venue

    def address_of(self, venue: str) -> str:
        return self.venues[venue].address or self.network.venues.get(self.kind_of(venue), "")

    def allowing(self, operation: Operation) -> list[str]:
        return [name for name, listing in self.venues.items() if operation in listing.allow]

    @checks(mode="after")
    def _complete(self) -> Self:
        if bool(self.rpc_url) == bool(self.rpc_url_env):
            raise ValueError("needs one of rpc_url_env and rpc_url")
        for key in ("usdc", "price_feed"):
            if not (getattr(self, key) or getattr(self.network, key)):
                raise ValueError(f"needs {key}; `surefoot yield sandbox` writes a whole config")
        for name in self.venues:
            if name == WALLET or not re.fullmatch("[a-z][a-z0-9_-]{0,23}", name):
                raise ValueError(f"has a venue {name[:24]!r}; give it a short lower-case name, not 'wallet'")
            if self.kind_of(name) not in ("aave", "morpho", "compound"):
                raise ValueError(f'needs venues.{name}.kind: "aave", "morpho" or "compound"')
            if not self.address_of(name):
                raise ValueError(f"needs venues.{name}.address: the contract that you trust")
        if len({self.address_of(name) for name in self.venues}) < len(self.venues):
            raise ValueError("lists one contract as two venues; keep one")
        for name in self.manage.keys() - {WALLET, *self.venues}:
            raise ValueError(
                f"manages {name[:24]!r}, which is no venue{did_you_mean(name, [WALLET, *self.venues])}"
            )
        return self

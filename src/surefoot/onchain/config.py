"""Reads yield.toml. Messages name the key and never quote its value, which may be a misplaced secret."""

# ruff: noqa: RUF012  (pydantic copies a default, and ruff cannot tell that Table is a model)

import re
import shlex
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from eth_utils.address import is_checksum_address, to_checksum_address
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    model_validator,
)

from surefoot import clock
from surefoot.config_file import AnyCase, OneOrMany, Table, read_config
from surefoot.errors import SurefootError, did_you_mean
from surefoot.onchain.networks import NETWORKS, Network

WALLET = "wallet"  # Where money is when it is in no venue.
_LARGEST = 100_000  # Bytes.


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


def _places(value: object) -> object:
    if not isinstance(value, dict) or not value:
        raise ValueError("must say how much USDC is where, as in { aave = 5000 } or { wallet = 5000 }")
    return value


Address = Annotated[str, BeforeValidator(_address)]
Amount = Annotated[Decimal, Field(ge=0, le=10**12), BeforeValidator(_number)]
Percent = Annotated[Decimal, Field(ge=0, le=100), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, le=200, strict=True)]
Seconds = Annotated[float, BeforeValidator(_duration)]
Variable = Annotated[str, AfterValidator(_variable)]
Operation = Annotated[Literal["deposit", "withdraw"], AnyCase]
AlarmKind = Annotated[Literal["liquidity", "loss", "paused", "peg"], AnyCase]


class RulesConfig(Table):
    strategy: Annotated[Literal["payback", "patient"], AnyCase] = "payback"
    missed_multiple: Amount = Decimal(2)  # Of the gas, that the patient strategy lets go by before it moves.
    # Of our position, that a venue has to be able to pay out.
    liquidity_multiple: Annotated[Amount, Field(ge=1)] = Decimal(3)
    max_utilization: Percent = Decimal(97)
    max_per_day: Amount = Decimal(10_000)
    min_gain: Amount = Decimal("0.5")  # In percentage points of APY.
    max_gas_gwei: Amount = Decimal(30)
    approved_gas_gwei: Amount = Decimal(150)  # What a person's approval lets the second leg pay.
    exit_gas_gwei: Amount | None = None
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

    @property
    def exit_limit(self) -> Decimal:
        return self.exit_gas_gwei or self.max_gas_gwei


class AlarmsConfig(Table):
    liquidity_multiple: Amount = Decimal(2)
    max_utilization: Percent = Decimal(99)
    max_loss: Percent = Decimal("0.01")
    max_depeg: Percent = Decimal(1)
    exit_on: Annotated[frozenset[AlarmKind], OneOrMany] = frozenset()


class WalletConfig(Table):
    key_env: Variable | None = None
    keystore: Path | None = None
    password_env: Variable | None = None
    signer_url: str | None = Field(default=None, repr=False)
    signer_url_env: Variable | None = None
    address: Address | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [key for key in ("key_env", "keystore", "signer_url", "signer_url_env") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"has both {given[0]} and {given[1]}; keep one")
        if (self.signer_url or self.signer_url_env) and not self.address:
            raise ValueError("needs address: the account that the signer is to sign for")
        if not (self.key_env or self.keystore or self.address):
            raise ValueError("needs key_env or keystore, a signer_url, or just an address to simulate")
        return self

    @property
    def can_sign(self) -> bool:
        return bool(self.key_env or self.keystore or self.signer_url or self.signer_url_env)


class VenueConfig(Table):
    kind: Annotated[Literal["aave", "morpho", "compound"], AnyCase] | None = None
    address: Address | None = None
    allow: frozenset[Operation] = frozenset({"deposit", "withdraw"})
    max: Amount | None = None
    gas: Annotated[int, Field(ge=21_000, le=30_000_000, strict=True)] | None = None


@dataclass(frozen=True, slots=True)
class Contract:
    kind: str
    address: str


class DecisionConfig(Table):
    """The part of a config that decides on moves. A backtest needs no more."""

    venues: dict[str, VenueConfig] = {}
    rules: RulesConfig = RulesConfig()
    alarms: AlarmsConfig = AlarmsConfig()
    _options: tuple[str, ...] = PrivateAttr(default=())

    @staticmethod
    def read(path: str | Path) -> "DecisionConfig":
        """Read them from a whole config, or from a file that has only these tables."""
        others = Config.model_fields.keys() - DecisionConfig.model_fields.keys()
        return read_config(path, DecisionConfig, limit=_LARGEST, skip=others)

    @property
    def strategy_hint(self) -> str:
        if "strategy" in self.rules.model_fields_set:
            return ""
        return (
            'The config names no strategy, so it keeps "payback", which can lose to its gas; '
            'consider strategy = "patient" under [rules].'
        )

    def allowing(self, operation: Operation) -> list[str]:
        return [name for name, venue in self.venues.items() if operation in venue.allow]

    def command(self, *words: str) -> str:
        """A `surefoot yield` command that reaches this wallet and its journal, from any folder."""
        return shlex.join(["surefoot", "yield", *words, *self._options])

    def with_options(self, *options: str) -> Self:
        """A copy whose commands have these options too."""
        copy = self.model_copy()
        copy._options = (*self._options, *options)
        return copy


class Config(DecisionConfig):
    """What the yield agent may do, with whose money, on which chain."""

    chain: Annotated[Literal["ethereum", "base", "sandbox"], AnyCase]
    rpc_url: Annotated[tuple[str, ...], OneOrMany] = Field(default=(), repr=False)
    rpc_url_env: Annotated[tuple[Variable, ...], OneOrMany] = ()
    manage: Annotated[dict[str, Amount], BeforeValidator(_places)]
    wallet: WalletConfig
    venues: dict[str, VenueConfig] = Field(min_length=1, max_length=12)
    model: str | None = None
    journal: str | None = None
    usdc: Address | None = None
    price_feed: Address | None = None
    usdc_feed: Address | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a config file. Paths in it are relative to its folder."""
        config = read_config(path, cls, limit=_LARGEST)
        folder, journal, wallet = Path(path).absolute().parent, config.journal, config.wallet
        if journal and "://" not in journal and journal != ":memory:":
            journal = str(folder / Path(journal).expanduser())
        if wallet.keystore:
            wallet = wallet.model_copy(update={"keystore": folder / wallet.keystore.expanduser()})
        config = config.model_copy(update={"journal": journal, "wallet": wallet})
        return config.with_options("--config", str(Path(path).absolute()))

    @property
    def network(self) -> Network:
        return NETWORKS[self.chain]

    @property
    def contracts(self) -> dict[str, Contract]:
        return {name: Contract(self.kind_of(name), self.address_of(name)) for name in self.venues}

    def kind_of(self, venue: str) -> str:
        return self.venues[venue].kind or venue

    def address_of(self, venue: str) -> str:
        return self.venues[venue].address or self.network.venues.get(self.kind_of(venue), "")

    @model_validator(mode="after")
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

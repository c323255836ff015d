"""Reads a config's chain, having first made sure that it is the chain the config means."""

from decimal import Decimal
from functools import lru_cache
from typing import Any

from surefoot import clock
from surefoot.errors import SurefootError
from surefoot.onchain.config import WALLET, Config
from surefoot.onchain.moves import Place, Survey
from surefoot.onchain.node import ETHER, GWEI, Head, Node, NodeError, Reverted
from surefoot.onchain.venues import APPROVE_GAS, BALANCE, KINDS, Venue
from surefoot.text import one_line

_USDC_DECIMALS = 6
_LATE = 600  # Seconds past its heartbeat by which a feed has surely been updated.


class Reader:
    def __init__(self, config: Config, node: Node, owner: str) -> None:
        self.config, self.node, self.owner = config, node, owner
        self.token = str(config.usdc or config.network.usdc)
        self._feed = str(config.price_feed or config.network.price_feed)
        self.venues: dict[str, Venue] = {
            name: KINDS[config.kind_of(name)](node, config.address_of(name), self.token)
            for name in config.venues
        }
        # A cycle looks several times within one block, and each look is some thirty requests.
        self._places = lru_cache(maxsize=1)(self._read_places)
        self._verify_chain()
        self._decimals: int = self._view("usdc", self.token, "decimals()->uint8")
        if self._decimals != _USDC_DECIMALS:
            raise SurefootError(f"usdc has {self._decimals} decimals, so it is not USDC; check its address")
        self._verify_venues()
        self.oracle = one_line(self._view("price_feed", self._feed, "description()->string"), 40)
        if not self.oracle.replace(" ", "").startswith("ETH/USD"):
            raise SurefootError(f"price_feed is for {self.oracle!r}; give the address of an ETH / USD feed")
        self._price_decimals: int = self._view("price_feed", self._feed, "decimals()->uint8")

    def usdc(self, units: int) -> Decimal:
        return Decimal(units).scaleb(-self._decimals)

    def units(self, usdc: Decimal) -> int:
        return int(usdc.scaleb(self._decimals))

    def survey(self) -> Survey:
        """Every place, at one block."""
        head = self.node.head()
        if (lag := clock.now() - head.time) > self.config.rules.max_lag:
            raise NodeError(
                f"{self.node.name} is lagging: its latest block is {lag:,.0f} seconds old; "
                "use another node, or check this machine's clock"
            )
        eth_usd, no_price = self.price(head)
        return Survey(
            places=self._places(head),
            gas_gwei=Decimal(head.base_fee + self.node.tip()) / GWEI,
            eth=Decimal(self.node.number("eth_getBalance", self.owner, hex(head.number))) / ETHER,
            eth_usd=eth_usd,
            no_price=no_price,
        )

    def price(self, head: Head) -> tuple[Decimal | None, str]:
        """Dollars for one ETH, or else why the oracle's answer is refused."""
        signature = "latestRoundData()->uint80,int256,uint256,uint256"
        try:
            _, answer, _, updated = self.node.read(self._feed, signature, block=head.number)
        except Reverted as reason:
            return None, f"the {self.oracle} oracle gives no price ({reason}); check price_feed"
        oldest = self.config.rules.max_price_age or self.config.network.price_heartbeat + _LATE
        if (age := head.time - updated) > oldest:
            return (
                None,
                f"the {self.oracle} oracle's price is stale: {age // 60:,} minutes old; check price_feed",
            )
        if answer <= 0:
            return None, f"the {self.oracle} oracle's price is not positive; check price_feed"
        return Decimal(answer).scaleb(-self._price_decimals), ""

    def _read_places(self, head: Head) -> dict[str, Place]:
        idle = self.usdc(self.node.read(self.token, BALANCE, self.owner, block=head.number))
        venues = {name: self._place(name, head) for name in self.venues}
        return {WALLET: Place(balance=idle, liquidity=idle), **venues}

    def _place(self, name: str, head: Head) -> Place:
        venue, gas = self.venues[name], self.config.venues[name].gas
        try:
            quote = venue.quote(self.owner, head.number)
        except Reverted as reason:  # One broken venue must not lock the money in the others.
            why = f"unreadable ({reason})"
            nothing = Decimal(0)
            return Place(balance=nothing, liquidity=nothing, no_deposits=why, no_withdrawals=why)
        return Place(
            balance=self.usdc(quote.position),
            liquidity=self.usdc(quote.liquidity),
            apy=Decimal(f"{quote.apy * 100:.2f}"),
            room=self.usdc(quote.room),
            index=quote.index,
            withdraw_gas=gas or venue.withdraw_gas,
            deposit_gas=(gas or venue.deposit_gas) + APPROVE_GAS,
            no_deposits=quote.no_deposits,
            no_withdrawals=quote.no_withdrawals,
        )

    def _verify_chain(self) -> None:
        config = self.config
        if (found := self.node.number("eth_chainId")) != config.network.chain_id:
            raise SurefootError(
                f"{self.node.name} is on chain id {found}, and {config.chain} is {config.network.chain_id}; "
                "correct `chain` or the RPC URL"
            )
        contracts = {"usdc": self.token, "price_feed": self._feed}
        contracts |= {f"venues.{name}": venue.address for name, venue in self.venues.items()}
        for key, address in contracts.items():
            if self.node.request("eth_getCode", address, "latest") in ("0x", None):
                raise SurefootError(f"{key}: there is no contract at {address} on {config.chain}; check it")

    def _verify_venues(self) -> None:
        for name, venue in self.venues.items():
            try:
                fits = venue.lends_token()
            except Reverted:
                fits = False
            if not fits:
                kind = self.config.kind_of(name)
                raise SurefootError(
                    f"venues.{name}: {venue.address} is no {kind} venue for this USDC; check it"
                )

    def _view(self, key: str, address: str, signature: str) -> Any:
        try:
            return self.node.read(address, signature)
        except Reverted:
            raise SurefootError(f"{key}: {address} is another kind of contract; check it") from None

"""Places that pay interest on a token: Aave v3, Morpho's ERC-4626 vaults and Compound v3.

Amounts here are the token's base units.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, Protocol

from surefoot.onchain.node import EVERYTHING, Call, Node, Reverted

YEAR, WAD, RAY = 31_536_000, 10**18, 10**27
APPROVE_GAS = 50_000

BALANCE = "balanceOf(address)->uint256"
MARKET = "market(bytes32)->(uint128,uint128,uint128,uint128,uint128,uint128)"
MARKET_PARAMS = "(address,address,address,address,uint256)"
RESERVE = (
    "getReserveData(address)->uint256,uint128,uint128,uint128,uint128,uint128,uint40,uint16,"
    "address,address,address,address,uint128"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Quote:
    apy: float  # 0.042 is 4.2%.
    position: int
    liquidity: int  # What all its lenders together could withdraw now.
    room: int  # What it would accept now.
    index: Decimal  # Grows as a deposit does. Only its ratio between two blocks means anything.
    no_deposits: str = ""  # Why not, as in "paused".
    no_withdrawals: str = ""


class Venue(Protocol):
    @property
    def withdraw_gas(self) -> int: ...

    @property
    def deposit_gas(self) -> int: ...

    @property
    def address(self) -> str:
        """The contract that is called, and that gets the allowance."""

    def lends_token(self) -> bool:
        """Whether the contract is of this kind, and for this token."""

    def quote(self, owner: str, block: int) -> Quote: ...

    def deposit(self, owner: str, amount: int) -> Call: ...

    def withdraw(self, owner: str, amount: int | None) -> Call:
        """None takes the whole position, with the interest up to the block that mines it."""


@dataclass(frozen=True, slots=True)
class _Contract:
    node: Node
    address: str
    token: str

    def _view(self, signature: str, *args: Any, block: int | str = "latest") -> Any:
        return self.node.read(self.address, signature, *args, block=block)

    def _call(self, signature: str, *args: Any) -> Call:
        return Call.of(self.address, signature, *args, moves=self.token)


class Aave(_Contract):
    withdraw_gas, deposit_gas = 170_000, 215_000

    def lends_token(self) -> bool:
        return int(self._view(RESERVE, self.token)[8], 16) != 0

    def quote(self, owner: str, block: int) -> Quote:
        read, view = partial(self.node.read, block=block), partial(self._view, block=block)
        flags, _, rate, *_, receipt_token, _, _, _, treasury = view(RESERVE, self.token)
        index = view("getReserveNormalizedIncome(address)->uint256", self.token)
        active, frozen, paused = (flags >> bit & 1 for bit in (56, 57, 60))
        shut = "paused" if paused else "" if active else "inactive"
        room = EVERYTHING
        if cap := (flags >> 116) % 2**36 * 10 ** (flags >> 48 & 0xFF):
            room = max(cap - read(receipt_token, "totalSupply()->uint256") - treasury * index // RAY, 0)
        _, debt = view("getUserAccountData(address)->uint256,uint256", owner)
        return Quote(
            apy=_compounded(rate / RAY),
            position=read(receipt_token, BALANCE, owner),
            liquidity=read(self.token, BALANCE, receipt_token),
            room=room,
            index=Decimal(index),
            no_deposits=shut or ("frozen" if frozen else ""),
            no_withdrawals=shut or ("collateral for this wallet's loan" if debt else ""),
        )

    def deposit(self, owner: str, amount: int) -> Call:
        return self._call("supply(address,uint256,address,uint16)", self.token, amount, owner, 0)

    def withdraw(self, owner: str, amount: int | None) -> Call:
        units = EVERYTHING if amount is None else amount
        return self._call("withdraw(address,uint256,address)", self.token, units, owner)


class MorphoVault(_Contract):
    """ERC-4626 has no rate, so that comes from the Morpho markets in which the vault lends."""

    withdraw_gas, deposit_gas = 200_000, 200_000

    def lends_token(self) -> bool:
        self._view("withdrawQueueLength()->uint256")
        return bool(self._view("asset()->address") == self.token.lower())

    def quote(self, owner: str, block: int) -> Quote:
        view = partial(self._view, block=block)
        morpho = view("MORPHO()->address")
        queue = range(min(view("withdrawQueueLength()->uint256"), 30))  # The contract's own limit.
        markets = [self._market(morpho, view("withdrawQueue(uint256)->bytes32", i), block) for i in queue]
        lent = sum(assets for assets, _, _ in markets)
        apy = sum(assets * apy for assets, apy, _ in markets) / lent if lent else 0.0
        return Quote(
            apy=apy * (1 - view("fee()->uint96") / WAD),
            position=view("convertToAssets(uint256)->uint256", view(BALANCE, owner)),
            liquidity=sum(min(assets, free) for assets, _, free in markets),
            room=view("maxDeposit(address)->uint256", owner),
            index=Decimal(view("convertToAssets(uint256)->uint256", 10**36)),
        )

    def _market(self, morpho: str, market: bytes, block: int) -> tuple[int, float, int]:
        """The vault's assets in one market, that market's supply APY, and what it has not lent out."""
        read = partial(self.node.read, block=block)
        supplied, all_shares, borrowed, _, _, fee = state = read(morpho, MARKET, market)
        shares = read(morpho, "position(bytes32,address)->uint256", market, self.address)
        if not shares:
            return 0, 0.0, 0
        params, rate = read(morpho, f"idToMarketParams(bytes32)->{MARKET_PARAMS}", market), 0
        if int(rate_model := params[3], 16):  # A vault's idle market has none.
            signature = f"borrowRateView({MARKET_PARAMS},{MARKET.partition('->')[2]})->uint256"
            rate = read(rate_model, signature, params, state)
        apr = rate / WAD * YEAR * borrowed / max(supplied, 1) * (1 - fee / WAD)
        return shares * supplied // all_shares, _compounded(apr), supplied - borrowed

    def deposit(self, owner: str, amount: int) -> Call:
        return self._call("deposit(uint256,address)", amount, owner)

    def withdraw(self, owner: str, amount: int | None) -> Call:
        if amount is None:
            return self._call("redeem(uint256,address,address)", self._view(BALANCE, owner), owner, owner)
        return self._call("withdraw(uint256,address,address)", amount, owner, owner)


class Compound(_Contract):
    withdraw_gas, deposit_gas = 120_000, 120_000

    def lends_token(self) -> bool:
        return bool(self._view("baseToken()->address") == self.token.lower())

    def quote(self, owner: str, block: int) -> Quote:
        view = partial(self._view, block=block)
        principal = view("totalsBasic()->uint64,uint64,uint64,uint64,uint104")[4]
        # Supplying would repay the loan instead of earning.
        in_debt = "owed a loan by this wallet" if view("borrowBalanceOf(address)->uint256", owner) else ""
        return Quote(
            apy=_compounded(
                view("getSupplyRate(uint256)->uint64", view("getUtilization()->uint256")) / WAD * YEAR
            ),
            position=view(BALANCE, owner),
            liquidity=self.node.read(self.token, BALANCE, self.address, block=block),
            room=EVERYTHING,
            # The stored index is as old as the last transaction. The total supply is accrued to this block.
            index=Decimal(view("totalSupply()->uint256") + 1) / (principal + 1),
            no_deposits="paused" if view("isSupplyPaused()->bool") else in_debt,
            no_withdrawals="paused" if view("isWithdrawPaused()->bool") else "",
        )

    def deposit(self, owner: str, amount: int) -> Call:
        return self._call("supply(address,uint256)", self.token, amount)

    def withdraw(self, owner: str, amount: int | None) -> Call:
        if amount is not None and amount > self._view(BALANCE, owner):
            raise Reverted("more than the position: Compound would make the rest a loan")
        return self._call("withdraw(address,uint256)", self.token, EVERYTHING if amount is None else amount)


KINDS: dict[str, type[Aave | MorphoVault | Compound]] = {
    "aave": Aave,
    "morpho": MorphoVault,
    "compound": Compound,
}


def _compounded(apr: float) -> float:
    """The APY of interest that compounds every second."""
    return math.expm1(YEAR * math.log1p(min(apr, 100) / YEAR))  # The limit keeps a broken rate finite.

"""What the yield agent's tools and guards work with: the config, the chain, the wallet and the book."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import reduce
from typing import Any, Literal

from eth_account.signers.local import LocalAccount
from pydantic import BaseModel, ValidationError

from surefoot import Context, Done, Failed, Journal, Pending, Resend, SurefootError, ToolError, clock
from surefoot.onchain import keys, recall
from surefoot.onchain.book import Book, Leg
from surefoot.onchain.config import Config
from surefoot.onchain.flight import Flight
from surefoot.onchain.moves import CENT, DUST, Situation
from surefoot.onchain.node import ETHER, Call, Node, NodeError, Reverted
from surefoot.onchain.reader import Reader
from surefoot.onchain.receipts import find_receipt
from surefoot.onchain.wallet import Landed, Wallet

Finding = Done | Failed | Pending | Resend
LEAVING = "the owner is exiting"


class Observation(BaseModel):
    action: str
    status: Literal["confirmed", "simulated", "failed"]
    amount: Decimal  # What the chain says was moved.
    tx_hash: str | None
    gas_usd: Decimal | None  # None while the oracle's price is refused.


class Setback(Observation):
    """A failure, in the same shape. It goes as the text of an error, so that nothing takes it for done."""

    status: Literal["failed"] = "failed"
    amount: Decimal = Decimal(0)
    reason: str


def in_words(error: str) -> str:
    """An action's error for a person: any `Setback` in it gives way to its reason."""
    lead, brace, rest = error.partition("{")
    try:
        return lead + Setback.model_validate_json(brace + rest).reason
    except ValidationError:
        return error


@dataclass(frozen=True, slots=True)
class Desk:
    config: Config
    reader: Reader
    journal: Journal
    wallet: Wallet | None  # None in a simulation, which therefore cannot sign.
    leaving: bool = False  # The owner is exiting, so a move that is under way signs nothing new.

    @classmethod
    def open(cls, config: Config, journal: Journal, *, sends: bool) -> "Desk":
        node = Node(config.rpc_url or keys.variable(str(config.rpc_url_env), "the node's URL").strip())
        address, wallet, rules = config.wallet.address, None, config.rules
        if sends or not address:
            account = _account(config)
            address = account.address
        if sends:
            wallet = Wallet(
                node=node,
                account=account,
                chain_id=config.network.chain_id,
                max_gas_gwei=rules.max_gas_gwei,
                confirmations=rules.confirmations,
                stuck_after=rules.stuck_after,
            )
        return cls(config, Reader(config, node, address), journal, wallet)

    @property
    def live_scope(self) -> str:
        return f"{self.config.chain}:{self.reader.owner}"

    @property
    def scope(self) -> str:
        """Caps are kept by scope, so a simulation cannot use up a live one."""
        return self.live_scope if self.wallet else f"{self.live_scope}:simulated"

    def situation(self, *, as_live: bool = False) -> Situation:
        """The chain as it is now, and the book brought up to date with it."""
        book, legs = recall.last_book(self.journal, self.live_scope)
        if not (self.wallet or as_live):  # A simulation has the real holdings, and watches rates for itself.
            rates = recall.last_book(self.journal, self.scope)[0].rates or book.rates
            book = book.model_copy(update={"rates": rates})
        survey = self.reader.survey()
        indexes = {name: place.index for name, place in survey.places.items() if place.index}
        book = reduce(Book.after, legs, book.accrued(indexes).managing(self.config.manage))
        apys = {name: float(survey.places[name].apy) for name in indexes}
        book = book.observing(apys, keep=self.config.rules.gap_cycles)
        return Situation(self.config, survey, book, clock.now())

    def legs_of(self, run_id: str) -> list[Leg]:
        return recall.legs_in(self.journal.events(run_id))

    def withdrawal(self, now: Situation, venue: str, amount: Decimal, *, capped: bool = True) -> Call:
        place = now.survey.places[venue]
        # Interest grows between now and the block, and taking a number would leave it behind.
        whole = place.balance - amount < DUST and amount + DUST <= place.liquidity
        if whole and not (capped and amount + DUST > now.left_today()):
            return self.reader.venues[venue].withdraw(self.reader.owner, None)
        return self.reader.venues[venue].withdraw(
            self.reader.owner, self.reader.units(min(amount, place.balance))
        )

    def deposit(self, venue: str, amount: Decimal) -> list[Call]:
        """An allowance of exactly `amount`, then the deposit that uses it up."""
        target, units = self.reader.venues[venue], self.reader.units(amount)
        allow = Call.of(self.reader.token, "approve(address,uint256)", target.address, units)
        return [allow, target.deposit(self.reader.owner, units)]

    def send(
        self,
        ctx: Context[Any],
        action: str,
        plan: Callable[[], Sequence[Call]],
        *,
        gwei: Decimal | None = None,
    ) -> Observation | None:
        """An action's body. It has nothing to observe yet, unless it fails: that comes from `check`."""
        if self.leaving and not (flight := Flight.of(ctx)).all_signed:
            flight.refusing(LEAVING).save(ctx)
        try:
            if self.wallet:
                replace(self.wallet, max_gas_gwei=gwei or self.wallet.max_gas_gwei).send(ctx, plan)
            else:
                self._simulate(ctx, plan)
        except ToolError as refusal:
            raise ToolError(self._setback(ctx, action, str(refusal))) from None
        return None

    def _simulate(self, ctx: Context[Any], plan: Callable[[], Sequence[Call]]) -> None:
        try:  # Only the first call: the rest need its effect.
            self.reader.node.request("eth_call", plan()[0].sent_by(self.reader.owner), "latest")
        except Reverted as reason:
            raise ToolError(f"it would revert: {reason}") from None
        ctx.save(simulated=True)

    def check(self, ctx: Context[Any], action: str, amount: Decimal) -> Finding:
        if not self.wallet:
            played = Observation(action=action, status="simulated", amount=amount, tx_hash=None, gas_usd=None)
            return Done(played) if ctx.saved else Resend("a simulation sends nothing")
        match found := self.wallet.check(ctx):
            case Done(Landed(tx_hash=tx_hash, moved=moved, fee=fee)):
                amount, gas = self.reader.usdc(abs(moved)), self._dollars(fee)
                return Done(
                    Observation(
                        action=action, status="confirmed", amount=amount, tx_hash=tx_hash, gas_usd=gas
                    )
                )
            case Failed(why):
                return Failed(self._setback(ctx, action, why))
        return found

    def _setback(self, ctx: Context[Any], action: str, why: str) -> str:
        """A failed action may still have burnt gas: on a transaction that reverted, or on its allowance."""
        flight, gas = Flight.of(ctx), None
        tx_hash = flight.signed[-1].hashes[-1] if flight.all_signed else None
        with suppress(NodeError):  # It has failed, whether or not the node will say at what cost.
            receipts = [
                find_receipt(self.reader.node, self.reader.owner, call, signed.hashes)
                for call, signed in zip(flight.calls, flight.signed, strict=False)
            ]
            if tx_hash and receipts[-1]:
                tx_hash = receipts[-1].tx_hash
            fee = sum(receipt.fee for receipt in receipts if receipt)
            gas = self._dollars(fee) if fee else Decimal(0)
        return Setback(action=action, tx_hash=tx_hash, gas_usd=gas, reason=why).model_dump_json()

    def _dollars(self, wei: int) -> Decimal | None:
        try:
            price, _ = self.reader.price(self.reader.node.head())
        except NodeError:
            return None
        return price and (price * wei / ETHER).quantize(CENT / 100)


def _account(config: Config) -> LocalAccount:
    key = config.wallet
    if key.key_env:
        account = keys.key_from_env(key.key_env)
    elif key.keystore:
        account = keys.key_from_keystore(key.keystore, password_env=key.password_env)
    else:
        raise SurefootError("sending needs a key: give wallet.key_env or wallet.keystore in the config")
    if key.address not in (None, account.address):
        raise SurefootError(f"the key is for {account.address}, not for wallet.address; correct one of them")
    return account

"""Transactions as actions: `Wallet.send` is an action's body and `Wallet.check` is its check.

One rule makes a transaction land once: a call is signed under one nonce, for ever. The bytes are in the
journal before the node sees them, and every later attempt sends those bytes again or signs the same nonce
at a higher fee. So `send` is always safe to repeat, and the chain can mine at most one version.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn

from eth_account.signers.local import LocalAccount
from eth_utils.address import to_checksum_address

from surefoot import Context, Done, Failed, Pending, Resend, ToolError
from surefoot.onchain.node import ETHER, GWEI, Call, Head, Node, NodeError, Reverted
from surefoot.onchain.nonces import Nonces, nonces
from surefoot.onchain.receipts import Receipt, find_receipt, who_took, why_reverted
from surefoot.onchain.signed_calls import Signed, SignedCalls
from surefoot.onchain.signer import RemoteSigner, SignerError

_GAS_MARGIN = 1.5  # Interest accrues between the estimate and the block, and that costs gas.
_SALT = 2**20  # In wei: a thousandth of a gwei.
_SPREADS_IN = 10  # Seconds in which a node behind a load balancer may not have heard of a transaction.
# How nodes say that a transaction with this nonce is already pending or mined. `check` finds out whose.
_TAKEN = ("already known", "already imported", "known transaction", "nonce too low", "replacement")

CallPlan = Call | Sequence[Call] | Callable[[], Sequence[Call]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Landed:
    """What `Wallet.check` is `Done` with."""

    tx_hash: str  # Of the last call.
    moved: int  # Base units of its `moves` token that entered the wallet. Negative if they left.
    fee: int  # In wei, for all the calls.


@dataclass(frozen=True, slots=True, kw_only=True)
class Wallet:
    node: Node
    account: LocalAccount | RemoteSigner
    chain_id: int
    max_gas_gwei: Decimal | int = 30
    confirmations: int = 3
    stuck_after: float = 120  # Seconds of chain time before the fee is raised.
    patience: float = 45  # Seconds that `send` waits for one call before it leaves the next to a resend.

    @property
    def address(self) -> str:
        return self.account.address

    def send(self, ctx: Context[Any], plan: CallPlan) -> None:
        """Sign, save and broadcast the calls in order, or carry on with those that were saved.

        A `plan` that is a function is called only while nothing is signed, and may raise `ToolError`.
        """
        saved = self._saved(ctx)
        if not saved.signed and not saved.refused:
            try:
                calls = plan() if callable(plan) else [plan] if isinstance(plan, Call) else plan
            except (ToolError, Reverted) as refusal:
                _refuse(ctx, saved, str(refusal))
            saved = SignedCalls(calls=tuple(calls), ceiling=int(self.max_gas_gwei * GWEI))
        for index in range(len(saved.calls)):
            if index == len(saved.signed):
                if saved.refused or (index and not self._mined_soon(saved, index - 1)):
                    return
                saved = self._send_first(ctx, saved)
                if index == len(saved.signed):
                    return
            elif not self._receipt(saved, index):
                saved = self._send_again(ctx, saved, index)

    def check(self, ctx: Context[Any]) -> Done | Failed | Pending | Resend:
        """Read what became of the calls. `Done` holds a `Landed`."""
        try:
            return self._check(ctx, self._saved(ctx))
        except NodeError as error:  # The chain keeps the answer, so no person has to find it.
            return Pending(str(error))

    def _saved(self, ctx: Context[Any]) -> SignedCalls:
        """A gas limit that was raised since also holds for calls that are under way."""
        saved = SignedCalls.of(ctx)
        return replace(saved, ceiling=max(saved.ceiling, int(self.max_gas_gwei * GWEI)))

    def _check(self, ctx: Context[Any], saved: SignedCalls) -> Done | Failed | Pending | Resend:
        head = self.node.head()
        settled = head.number - self.confirmations + 1
        receipts: list[Receipt] = []
        for index, (call, signed) in enumerate(zip(saved.calls, saved.signed, strict=False)):
            if not (receipt := self._receipt(saved, index)):
                found = self._unmined(ctx, saved, signed, head)
            elif receipt.succeeded and (receipt.moved or not call.moves):
                receipts.append(receipt)
                continue
            else:
                found = (
                    self._unsuccessful(call, receipt) if receipt.block <= settled else _unconfirmed(receipt)
                )
            # After a reorg, a later call is still signed and may land though this one did not.
            if not isinstance(found, Failed) or index == len(saved.signed) - 1:
                return found
        if saved.refused:
            return Failed(saved.refused)
        if not saved.all_signed:
            with nonces(self.node, self.chain_id, self.address) as held:
                if held.next() is None:
                    return Pending(f"a transaction from {self.address} that is not ours is pending")
            return Resend("the next call is not signed yet")
        last = receipts[-1]
        if last.block > settled:
            return _unconfirmed(last)
        return Done(Landed(tx_hash=last.tx_hash, moved=last.moved, fee=sum(r.fee for r in receipts)))

    def _send_first(self, ctx: Context[Any], saved: SignedCalls) -> SignedCalls:
        index = len(saved.signed)
        with nonces(self.node, self.chain_id, self.address) as held:
            if (nonce := held.next()) is None:
                return saved
            try:
                signed = self._sign(saved.calls[index], self._terms(ctx.key, saved, nonce))
            except (ToolError, SignerError) as refusal:
                if self._undone(saved):
                    return saved
                _refuse(ctx, saved, str(refusal))
            return self._save_and_send(ctx, held, saved, index, signed)

    def _send_again(self, ctx: Context[Any], saved: SignedCalls, index: int) -> SignedCalls:
        signed = saved.signed[index]
        with nonces(self.node, self.chain_id, self.address) as held:
            held.record(signed.nonce, signed.hashes[-1])
            if dearer := self._dearer(signed, saved.ceiling, self.node.head()):
                try:
                    return self._save_and_send(
                        ctx, held, saved, index, self._sign(saved.calls[index], dearer)
                    )
                except SignerError:  # No failure of the action: the version that is signed may still land.
                    self._broadcast(signed)
                    raise
            self._broadcast(signed)
        return saved

    def _sign(self, call: Call, terms: Signed) -> Signed:
        fields: Any = {"to": to_checksum_address(call.to), "data": call.data, "value": call.value}
        fields |= {"chainId": self.chain_id, "nonce": terms.nonce, "gas": terms.gas}
        fields |= {"maxFeePerGas": terms.max_fee, "maxPriorityFeePerGas": terms.tip}
        made = self.account.sign_transaction(fields)
        hashes = (*terms.hashes, made.hash.to_0x_hex())
        return replace(terms, raw=made.raw_transaction.to_0x_hex(), hashes=hashes)

    def _save_and_send(
        self, ctx: Context[Any], held: Nonces, saved: SignedCalls, index: int, signed: Signed
    ) -> SignedCalls:
        saved = replace(saved, signed=(*saved.signed[:index], signed, *saved.signed[index + 1 :]))
        saved.save(ctx)
        held.record(signed.nonce, signed.hashes[-1])
        self._broadcast(signed)
        return saved

    def _broadcast(self, signed: Signed) -> None:
        try:
            self.node.request("eth_sendRawTransaction", signed.raw)
        except NodeError as error:
            if not any(words in str(error).lower() for words in _TAKEN):
                raise

    def _terms(self, key: str, saved: SignedCalls, nonce: int) -> Signed:
        """Simulate the next call and price it."""
        call, head, tip = saved.calls[len(saved.signed)], self.node.head(), self.node.tip()
        if (price := head.base_fee + tip) >= saved.ceiling:
            raise ToolError(
                f"gas is {price / GWEI:.3g} gwei, not under the limit of {saved.ceiling / GWEI:g}"
            )
        gas = int(self._simulate(call, saved) * _GAS_MARGIN)
        # Signing is deterministic. Without a salt, two actions with the same call could sign the same
        # bytes under a nonce that one of them never broadcast, and both would claim the one receipt.
        salt = int.from_bytes(hashlib.sha256(key.encode()).digest()) % min(_SALT, saved.ceiling - price)
        max_fee = min(2 * head.base_fee + tip + _SALT, saved.ceiling) - salt
        needed, held = gas * max_fee + call.value, self.node.number("eth_getBalance", self.address, "latest")
        if held < needed:
            short = f"has {held / ETHER:.6f} and needs {needed / ETHER:.6f}"
            raise ToolError(f"too little ETH for gas: {self.address} {short}")
        return Signed(nonce=nonce, gas=gas, tip=tip, max_fee=max_fee, block=head.number, time=head.time)

    def _simulate(self, call: Call, saved: SignedCalls) -> int:
        # A lagging node may not have seen the call before this one, whose receipt we trust.
        for _ in _attempts(self.patience / 5 if saved.signed else 0):
            try:
                return self.node.number("eth_estimateGas", call.sent_by(self.address))
            except Reverted as reason:
                why = f"it would revert: {reason}"
            except NodeError as error:
                if not any(words in str(error).lower() for words in ("funds", "exceeds allowance")):
                    raise
                why = f"too little ETH for gas in {self.address}"
            if self._undone(saved):
                break
        raise ToolError(why)

    def _undone(self, saved: SignedCalls) -> bool:
        """Whether a reorg has taken away the last call, so that the next has to wait for it again."""
        return bool(saved.signed) and not self._receipt(saved, len(saved.signed) - 1)

    def _dearer(self, signed: Signed, ceiling: int, head: Head) -> Signed | None:
        """Better terms for a stuck transaction, if the ceiling leaves room for any that a node would take."""
        if head.time - signed.time < self.stuck_after and signed.max_fee >= head.base_fee:
            return None
        # Nodes want 10% more on both the tip and the fee before they replace a transaction.
        tip, least = max(signed.tip * 9 // 8 + 1, self.node.tip()), signed.max_fee * 9 // 8 + 1
        max_fee = min(max(least, 2 * head.base_fee + tip), ceiling)
        if max_fee < max(least, head.base_fee):
            return None
        return replace(signed, tip=min(tip, max_fee), max_fee=max_fee, time=head.time)

    def _unmined(
        self, ctx: Context[Any], saved: SignedCalls, signed: Signed, head: Head
    ) -> Failed | Pending | Resend:
        if self.node.nonce(self.address, "latest") > signed.nonce:
            settled = max(head.number - self.confirmations + 1, 0)
            taker = who_took(self.node, self.address, signed.nonce, signed_at=signed.block, until=settled)
            if taker is None or taker in signed.hashes:
                return Pending(f"nonce {signed.nonce} is used, and the node has not shown by what yet")
            return Failed(f"nonce {signed.nonce} was used by {taker}, so {signed.hashes[-1]} can never land")
        latest = signed.hashes[-1]
        if ctx.since_attempt < _SPREADS_IN:
            return Pending(f"{latest} is not mined yet")
        if self._dearer(signed, saved.ceiling, head):
            return Resend(f"{latest} is stuck, so its fee goes up")
        if signed.max_fee < head.base_fee:
            return Pending(f"{latest} waits for gas to fall to {signed.max_fee / GWEI:.3g} gwei")
        if any(map(self.node.knows, signed.hashes)):
            return Pending(f"{latest} is not mined yet")
        return Resend(f"the node has lost {latest}, so the same bytes go again")

    def _unsuccessful(self, call: Call, receipt: Receipt) -> Failed:
        if receipt.succeeded:
            return Failed(f"{receipt.tx_hash} was mined, but the wallet's balance did not move")
        return Failed(f"{receipt.tx_hash} reverted: {why_reverted(self.node, self.address, call, receipt)}")

    def _receipt(self, saved: SignedCalls, index: int) -> Receipt | None:
        return find_receipt(self.node, self.address, saved.calls[index], saved.signed[index].hashes)

    def _mined_soon(self, saved: SignedCalls, index: int) -> bool:
        for _ in _attempts(self.patience):
            if receipt := self._receipt(saved, index):
                return receipt.succeeded and bool(receipt.moved or not saved.calls[index].moves)
            if not any(map(self.node.knows, saved.signed[index].hashes)):
                break
        return False


def _unconfirmed(receipt: Receipt) -> Pending:
    return Pending(f"{receipt.tx_hash} is in block {receipt.block} and needs more confirmations")


def _attempts(seconds: float) -> Iterator[None]:
    """Yield at once, then with growing pauses for about `seconds`. Actions run in threads, so this blocks."""
    pause, deadline = 0.005, time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 2)
        yield


def _refuse(ctx: Context[Any], saved: SignedCalls, why: str) -> NoReturn:
    # Saved, because on any attempt but the first the driver takes only the check's word for a failure.
    saved.refusing(why).save(ctx)
    raise ToolError(why)

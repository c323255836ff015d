"""What the chain says became of a transaction. Nothing here writes."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from surefoot.onchain.node import Call, Node, NodeError, Reverted, topic

_TRANSFER = topic("Transfer(address,address,uint256)")
_DEEPEST_REORG = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    tx_hash: str
    block: int
    succeeded: bool
    fee: int  # In wei.
    moved: int  # Base units of the call's token that entered the wallet. Negative if they left.


def find_receipt(node: Node, wallet: str, call: Call, hashes: Iterable[str]) -> Receipt | None:
    """The receipt of whichever of `hashes` was mined. They share a nonce, so at most one was."""
    for tx_hash in hashes:
        found = node.request("eth_getTransactionReceipt", tx_hash)
        if found and found.get("blockNumber"):
            data_fee = int(found.get("l1Fee") or "0x0", 16)  # What a rollup such as Base adds.
            return Receipt(
                tx_hash=tx_hash,
                block=int(found["blockNumber"], 16),
                succeeded=int(found["status"], 16) == 1,
                fee=int(found["gasUsed"], 16) * int(found["effectiveGasPrice"], 16) + data_fee,
                moved=_moved(found["logs"], call.moves, wallet) if call.moves else 0,
            )
    return None


def why_reverted(node: Node, wallet: str, call: Call, receipt: Receipt) -> str:
    """A receipt holds no reason, so run the call again on the state that its block left."""
    try:
        node.request("eth_call", call.sent_by(wallet), hex(receipt.block))
    except Reverted as reason:
        return str(reason)
    except NodeError:
        return "the node no longer has that block's state, so the reason is lost"
    return "it works when replayed, so it ran out of gas or lost a race within its block"


def who_took(node: Node, wallet: str, nonce: int, *, signed_at: int, until: int) -> str | None:
    """The hash of the transaction that was mined under `nonce` by block `until`, if the node can show it.

    A missing receipt proves nothing: nodes lag, and they drop old ones from their index.
    """
    if node.nonce(wallet, until) <= nonce:
        return None

    def used_by(block: int) -> bool:
        try:
            return node.nonce(wallet, block) > nonce
        except NodeError:  # It no longer has that state. If the answer lies there, the search finds nothing.
            return False

    blocks = range(max(min(signed_at, until) - _DEEPEST_REORG, 0), until + 1)
    # Gallop back from the newest block, since most nodes keep only recent state.
    back = 1
    while back < len(blocks) and used_by(blocks[-1 - back]):
        back *= 2
    blocks = blocks[-back:]
    first = blocks[bisect_left(blocks[:-1], True, key=used_by)]
    block = node.request("eth_getBlockByNumber", hex(first), True) or {"transactions": []}
    for tx in block["transactions"]:
        if tx["from"].lower() == wallet.lower() and int(tx["nonce"], 16) == nonce:
            return str(tx["hash"])
    return None


def _moved(logs: list[dict[str, Any]], token: str, wallet: str) -> int:
    net, me = 0, int(wallet, 16)
    for log in logs:
        match log["topics"]:
            case [event, sender, receiver] if event == _TRANSFER and log["address"].lower() == token.lower():
                net += int(log["data"], 16) * ((int(receiver, 16) == me) - (int(sender, 16) == me))
    return net

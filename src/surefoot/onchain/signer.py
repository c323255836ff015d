"""Signs through `eth_signTransaction`, as Web3Signer offers in front of a KMS, so that no key is here."""

from typing import Any

from eth_account import Account
from eth_account.datastructures import SignedTransaction
from eth_account.typed_transactions.typed_transaction import TypedTransaction
from eth_utils.address import is_address, to_checksum_address
from eth_utils.crypto import keccak
from hexbytes import HexBytes

from surefoot import SurefootError
from surefoot.onchain.keys import CURVE_ORDER
from surefoot.onchain.node import Node, NodeError


class SignerError(SurefootError):
    """There is no signature for the transaction that was asked for."""


class _SignerNode(Node):
    _role = "signer"


class RemoteSigner:
    """A `Wallet`'s account whose key is kept by the signer at `url`."""

    def __init__(self, url: str, address: str) -> None:
        if not is_address(address):
            raise SurefootError('the signer\'s account must be an address: "0x" and 40 hexadecimal digits')
        self.address: str = to_checksum_address(address)
        self._node = _SignerNode(url, timeout=20)

    def sign_transaction(self, fields: dict[str, Any]) -> SignedTransaction:
        """Sign an EIP-1559 transaction. Raises SignerError unless exactly that comes back, from this account."""
        asked = {name: hex(value) if isinstance(value, int) else value for name, value in fields.items()}
        try:
            reply = self._node.request("eth_signTransaction", asked | {"from": self.address, "type": "0x2"})
        except NodeError as error:
            raise SignerError(str(error)) from None
        try:
            raw = HexBytes(reply["raw"] if isinstance(reply, dict) else reply)  # Geth and Clef wrap it.
            decoded = TypedTransaction.from_bytes(raw)
            signed, sender = decoded.as_dict(), Account.recover_transaction(raw)
            well_formed = decoded.encode() == raw and signed["s"] <= CURVE_ORDER // 2  # Nodes take no other.
        except Exception:  # The decoders raise many kinds.
            well_formed = False
        if not well_formed:
            raise SignerError(
                f"{self._node.name} returned no valid EIP-1559 transaction, so nothing was sent"
            )
        wanted = fields | {"to": HexBytes(fields["to"]), "data": HexBytes(fields["data"])}
        wanted |= {"type": 2, "accessList": (), "from": self.address}
        signed["from"] = sender
        if changed := [name for name, value in wanted.items() if signed.get(name) != value]:
            raise SignerError(
                f"{self._node.name} returned another transaction than was asked for "
                f"(it differs in {', '.join(changed)}), so nothing was sent; check the signer"
            )
        return SignedTransaction(raw, HexBytes(keccak(raw)), signed["r"], signed["s"], signed["v"])

"""Hands out one wallet's nonces, to one thread of one process at a time.

The lock is a file for each chain and wallet. It also lists the hashes signed under nonces that are not
mined yet, which is how a pending transaction of ours is told from a stranger's. Losing that list is
safe: ours then look like a stranger's, and are waited for.
"""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from surefoot.onchain.node import Node

_REMEMBERED = 256


@dataclass(frozen=True, slots=True)
class Nonces:
    node: Node
    address: str
    signed: dict[int, list[str]]
    path: Path

    def next(self) -> int | None:
        """The nonce to sign with, or None while a transaction that is not ours is pending."""
        nonce = self.node.nonce(self.address, "latest")
        pending = self.node.nonce(self.address, "pending")
        while any(map(self.node.knows, self.signed.get(nonce, ()))):
            nonce += 1
        return nonce if nonce >= pending else None

    def record(self, nonce: int, tx_hash: str) -> None:
        hashes = self.signed.pop(nonce, [])
        self.signed[nonce] = [*hashes, tx_hash][-8:]
        self.path.write_text(json.dumps(dict(list(self.signed.items())[-_REMEMBERED:])))


@contextmanager
def nonces(node: Node, chain_id: int, address: str) -> Iterator[Nonces]:
    """Hold the wallet's lock. The system releases it if the process dies."""
    folder = platformdirs.user_state_path("surefoot") / "nonces"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{chain_id}-{address.lower()}.json"
    with path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            signed = {int(nonce): hashes for nonce, hashes in json.loads(path.read_text()).items()}
        except ValueError:  # New, or cut short by a crash.
            signed = {}
        yield Nonces(node, address, signed, path)

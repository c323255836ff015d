"""What is stored once under its digest, however many runs use it: policies, and the bytes of attachments."""

import hashlib
from functools import lru_cache

from surefoot.journal.transaction import Reader, Transaction
from surefoot.text import well_formed


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@lru_cache(64)
def digest_of_policy(text: str) -> str:
    return digest_of(well_formed(text).encode())


class Policies:
    """They are never pruned: they are few, and say nothing of any one customer."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def get(self, digest: str) -> str | None:
        return next(
            (text for (text,) in self._reader.rows("SELECT text FROM policies WHERE digest = ?", (digest,))),
            None,
        )


class Blobs:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def get(self, digest: str, *, run_id: str | None = None) -> bytes | None:
        """With a `run_id`, only if that run has it."""
        sql, parameters = "SELECT data FROM blobs WHERE digest = ?", [digest]
        if run_id is not None:
            sql += " AND digest IN (SELECT digest FROM attachments JOIN runs ON runs.id = run WHERE name = ?)"
            parameters.append(run_id)
        return next((bytes(data) for (data,) in self._reader.rows(sql, parameters)), None)


def keep_policy(transaction: Transaction, digest: str, text: str) -> None:
    _insert_once(transaction, "policies", (digest, well_formed(text)), "policy", digest)


def keep_blob(transaction: Transaction, run: int, digest: str, data: bytes) -> None:
    transaction.exclude("blobs")
    if not transaction.rows("SELECT 1 FROM blobs WHERE digest = ?", (digest,)):
        _insert_once(transaction, "blobs", (digest, data), "blob", digest)
    _insert_once(transaction, "attachments", (run, digest), "attachment", run, digest)


def drop_blobs(transaction: Transaction, runs: list[int]) -> None:
    """Take these runs' attachments away, and the bytes that no other run has."""
    digests = {digest for (digest,) in transaction.among("SELECT digest FROM attachments WHERE run IN", runs)}
    if digests:
        transaction.exclude("blobs")
        transaction.many("DELETE FROM attachments WHERE run = ?", [(run,) for run in runs])
    for digest in sorted(digests):
        if transaction.change(
            "DELETE FROM blobs WHERE digest = ? AND NOT EXISTS (SELECT 1 FROM attachments WHERE digest = ?)",
            (digest, digest),
        ):
            transaction.removed("blob", ref=digest)


def _insert_once(
    transaction: Transaction, table: str, row: tuple[object, object], kind: str, *key: object
) -> None:
    sql = f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO NOTHING"
    if not transaction.settings().audit:
        transaction.execute(sql, row)
    elif transaction.change(sql, row):
        transaction.wrote(kind, *key)

"""What the journal's operations run their SQL on. Statements take `?` for each parameter."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from surefoot.core.arguments import digest
from surefoot.errors import SurefootError

Row = tuple[Any, ...]

SETTINGS = "SELECT name, value FROM settings"
_BATCH = 500  # Parameters in one statement.


class WouldBlock(Exception):
    """A write that was told not to wait would have had to."""


class RolledBack(SurefootError):
    """The transaction was undone through no fault of its own, so it is safe to repeat."""


@dataclass(frozen=True, slots=True)
class Settings:
    """What a journal says of itself. Another process may change it, so each transaction reads it afresh."""

    salts: tuple[str, ...]  # Its own, then those of the journals that it took in. Format 1 had "".
    audit: str  # If it has an audit chain, a digest that tells whether a key is the right one.
    spend: bool  # Whether model calls are entered in the table `spend`.
    summed: frozenset[str]  # The names that may have a row in `windows`.
    count: int  # Rows are only ever added, so this tells whether they have changed.

    def mark(self, *parts: str) -> str:
        """What the journal keeps in place of a value that it must recognise, and should not show."""
        return _salted(self.salts[0], parts)

    def marks(self, *parts: str) -> list[str]:
        """Every mark that the value may have been stored as."""
        return [_salted(salt, parts) for salt in self.salts]

    def scope_marks(self, scope: str | None) -> list[str]:
        return [""] if scope is None else self.marks(scope)


def _salted(salt: str, parts: tuple[str, ...]) -> str:
    return digest(salt, *parts) if salt else digest(*parts)


@lru_cache(32)
def settings_from(rows: tuple[Row, ...]) -> Settings:
    named: dict[str, str] = dict(rows)
    earlier = [value for name, value in rows if name == "earlier salt"]
    summed = frozenset(value for name, value in rows if name == "summed")
    return Settings(
        (named.get("salt", ""), *earlier), named.get("audit", ""), "spend" in named, summed, len(rows)
    )


class Reader(ABC):
    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def glance(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """`rows`, for a driver's look at a few rows."""
        return self.rows(sql, parameters)

    def settings(self) -> Settings:
        return settings_from(tuple(self.glance(SETTINGS)))

    def salted(self) -> Settings:
        """`settings`, for a caller that only makes marks with them. That may save a query."""
        return self.settings()

    def among(self, sql: str, values: Sequence[Any], *before: Any) -> Iterator[Row]:
        """Run a query that ends in `IN`, for any number of values. `before` are its other parameters."""
        for start in range(0, len(values), _BATCH):
            batch = values[start : start + _BATCH]
            yield from self.rows(f"{sql} ({slots(batch)})", [*before, *batch])


def slots(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))


class Where:
    """Conditions that all have to hold. One whose value is None is left out."""

    def __init__(self, conditions: dict[str, Any], scopes: Collection[str] | None = None) -> None:
        given = {test: value for test, value in conditions.items() if value is not None}
        tests, self.values = list(given), list(given.values())
        if scopes is not None:
            tests.append(f"scope IN ({slots(list(scopes))})" if scopes else "1 = 0")
            self.values += scopes
        self.sql = " AND ".join(tests) or "1 = 1"


class Removed(NamedTuple):
    kind: str
    owner: str
    ref: str


class Transaction(Reader):
    instant = False  # It runs on an event loop, so long work has to raise WouldBlock.
    changes: list[tuple[Any, ...]]  # For the audit chain.
    _settings: Settings | None = None

    @abstractmethod
    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Returns how many rows changed."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """A change whose result nobody needs, which may therefore travel with the next statement."""

    @abstractmethod
    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def exclude(self, name: str) -> None:
        """Keep every other transaction that asks for `name` waiting until this one ends.

        To keep clear of deadlocks, the order is: an action's ledger, a run's row, the rest.
        """

    def settings(self) -> Settings:
        self._settings = self._settings or super().settings()
        return self._settings

    def read_ahead(self, sql: str, parameters: Sequence[Any]) -> None:
        """Say that this query will follow, with nothing in between that changes its result. It saves a round trip."""

    def known_settings(self) -> Settings | None:
        """The settings, if they can be had without a query."""
        return self._settings

    def update(self, sql: str, parameters: Sequence[Any]) -> int:
        """`change`, for a statement that ends in a condition. That may save the query for the settings."""
        return self.change(sql, parameters)

    def add_setting(self, name: str, value: str) -> None:
        self.execute("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", (name, value))
        self._settings = None

    def wrote(self, kind: str, *key: Any) -> None:
        """Name a record for the audit chain. `audit.RECORDS` has the kinds, and the key of each."""
        self.changes.append((kind, *key))

    def removed(self, kind: str, owner: str = "", ref: str = "") -> None:
        """Tell the audit chain that a record was deleted on purpose. A run takes all that it owns with it."""
        self.changes.append(Removed(kind, owner, ref))

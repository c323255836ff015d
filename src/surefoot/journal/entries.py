"""How the ledger stores an action: a row of `actions`, and a row of `arguments` for each of its values.

Every action is entered with all its arguments, whatever the policy of the day, so a rule that is added later sees
what came before it. Values are kept as salted digests and amounts, and so can outlive a pruned run.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import IntEnum
from typing import Any, NamedTuple

from surefoot.core.arguments import EXACT, Scalar, dotted, number, scalars, spelled
from surefoot.core.events import Intended
from surefoot.journal.transaction import Reader, Settings, Transaction
from surefoot.journal.windows import Sum, summed
from surefoot.text import well_formed

# In place of the time at which it was settled. An open action is inside every window, and a failed one in none.
UNSETTLED, FAILED = 1e18, -1e18
CALLS = ""  # As a path: the action itself, which counts as 1.
LONGEST_PATH = 200  # In `paths`. A longer one is a key that a model made up, and no rule names it.


class Use(IntEnum):
    """The most that any rule has asked of a path. It decides what is kept when a run is erased."""

    NONE = 0
    COMPARED = 1
    CAPPED = 2
    TOTALLED = 3


class Argument(NamedTuple):
    path: str
    mark: str
    amount: str | None  # If it is a number above 0.
    lost: int  # 1 if no amount can be had from it: it is text, or was erased.

    @property
    def sum(self) -> Sum:
        return Sum(Decimal(self.amount or 0), self.lost)


def leaves_of(arguments: Mapping[str, Any]) -> dict[str, list[Scalar]]:
    found = defaultdict(list)
    for position, value in scalars(arguments):
        found[well_formed(dotted(position))].append(value)  # A model may put a NUL in a key.
    return dict(found)


def rows_of(settings: Settings, action: str, arguments: Mapping[str, Any]) -> list[Argument]:
    # An empty list is entered as None, to tell it from an argument that did not exist yet.
    leaves = {path: [None] for path in _empty(arguments, ())} | leaves_of(arguments)
    rows: dict[str, Argument] = {}
    for path, values in leaves.items():
        for value in values:
            mark, amount = settings.mark(action, path, spelled(value)), number(value)
            if amount and amount > 0:  # A value that is there twice has one row, with twice the amount.
                total = EXACT.add(amount, rows[mark].sum.amount) if mark in rows else amount
                rows[mark] = Argument(path, mark, str(total), 0)
            else:
                rows[mark] = Argument(path, mark, None, int(amount is None and isinstance(value, str)))
    return list(rows.values())


def _empty(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple | set | frozenset) and keys and not value:
        yield well_formed(".".join(keys))
    elif isinstance(value, Mapping):
        for key, child in value.items():
            yield from _empty(child, (*keys, str(key)))
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _empty(child, keys)


def sum_at(arguments: Sequence[Argument], path: str) -> Sum:
    if path == CALLS:
        return Sum(Decimal(1))
    return summed([argument.sum for argument in arguments if argument.path == path] or [Sum(unknown=1)])


def arguments_of(reader: Reader, keys: Sequence[str]) -> dict[str, list[Argument]]:
    found: dict[str, list[Argument]] = {key: [] for key in keys}
    for key, *row in reader.among("SELECT key, path, mark, amount, lost FROM arguments WHERE key IN", keys):
        found[key].append(Argument(*row))
    return found


def conversation_marks(settings: Settings, scope: str | None, conversation: str) -> list[str]:
    return settings.marks("conversation", scope or "", conversation)


def labels(
    settings: Settings, scope: str | None, conversation: str | None, intent: Intended
) -> tuple[str | None, str | None, str | None]:
    """The marks of its conversation, `fingerprint` and `asked`, by which a repeat in that conversation finds it."""
    if conversation is None:
        return None, None, None
    asked = settings.mark(intent.asked) if intent.asked else None
    return conversation_marks(settings, scope, conversation)[0], settings.mark(intent.fingerprint), asked


def insert(transaction: Transaction, key: str, arguments: Sequence[Argument], *row: Any) -> None:
    """`row` is the run, the action, the scope's mark, when it was settled and begun, and its `labels`."""
    transaction.execute(
        "INSERT INTO actions (key, run, action, scope, settled, begun, conversation, fingerprint, asked)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (key, *row),
    )
    transaction.many(
        "INSERT INTO arguments (key, path, mark, amount, lost) VALUES (?, ?, ?, ?, ?)",
        [(key, *argument) for argument in arguments],
    )
    transaction.wrote("action", key)
    transaction.wrote("outcome", key)


def count_paths(transaction: Transaction, action: str, paths: Mapping[str, tuple[int, int]]) -> None:
    """Add to the number of entries that have each path, and raise its use. CALLS counts them all."""
    transaction.many(
        "INSERT INTO paths VALUES (?, ?, ?, ?) ON CONFLICT (action, path) DO UPDATE"
        " SET entries = paths.entries + excluded.entries,"
        " use = CASE WHEN paths.use < excluded.use THEN excluded.use ELSE paths.use END",
        [
            (action, path, count, int(use))
            for path, (count, use) in paths.items()
            if len(path) <= LONGEST_PATH
        ],
    )


def absent(reader: Reader, action: str, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that some entry of the action may lack."""
    counts: dict[str, int] = dict(
        reader.among("SELECT path, entries FROM paths WHERE action = ? AND path IN", [CALLS, *paths], action)
    )
    return [path for path in paths if counts.get(path, 0) != counts.get(CALLS, 0)]

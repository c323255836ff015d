"""Sums by day, so that an overview costs the same however many runs the journal holds.

A run's *tally* is what it adds to the sums: its status, its model calls and the actions that it did. Runs at rest
are added in batches, so no step pays for this, and no two runs wait for one row. A run that changes is marked to be
added again. A reader takes the sums, and corrects them for the few runs that are marked.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from surefoot.core.arguments import EXACT, number
from surefoot.errors import SurefootError
from surefoot.journal.codec import decode
from surefoot.journal.entries import FAILED, UNSETTLED, Use, leaves_of
from surefoot.journal.transaction import Reader, Transaction, slots
from surefoot.journal.windows import DAY

BATCH = 32  # Every run whose row's id is a multiple of this adds up those before it.

_MOST = 256  # Runs in one pass.
_EVERY_SCOPE = "*"
_MONEY = re.compile(r"(?<![a-z])(amount|price|total|cost|fee|usd|usdc|eur|cents|wei)s?$|^amount(?![a-z])")
_UNITS = ("currency", "asset")
_compact = json.JSONEncoder(separators=(",", ":")).encode


class Line(NamedTuple):
    """What is summed. `kind` is "runs" (by status), "model", "unpriced", "done" or "paid" (by action)."""

    kind: str
    name: str = ""
    path: str = ""  # The argument that was paid.
    unit: str = ""  # Its currency, if the action names one.


class Figure(NamedTuple):
    times: int = 0
    amount: Decimal = Decimal(0)

    def plus(self, other: "Figure", sign: int = 1) -> "Figure":
        return Figure(self.times + sign * other.times, EXACT.fma(other.amount, sign, self.amount))


class Spent(NamedTuple):
    """A run's model calls that came back, as their providers reported them. Nothing that is only reserved."""

    calls: int = 0
    tokens: int = 0
    usd: Decimal = Decimal(0)
    unpriced: int = 0  # Calls with no known price, or no reported usage.


_NOTHING = Figure()
Tally = dict[tuple[int, Line], Figure]  # By day since the epoch, in UTC.


def sums(reader: Reader, first: int, last: int, scopes: Collection[str] | None) -> Tally:
    """The days from `first` to `last`, of some scopes or else of every run."""
    keys = [_EVERY_SCOPE] if scopes is None else [_key(scope) for scope in scopes]
    if not keys:
        return {}
    # One statement, so that no batch can be added between the two parts.
    untallied = "SELECT id, 0, tally, 0, scope FROM runs WHERE tallied = 0 AND updated >= ? AND created < ?"
    span = first * DAY, (last + 1) * DAY
    rows = reader.rows(
        f"SELECT 0, day, line, times, amount FROM daily WHERE scope IN ({slots(keys)}) AND day BETWEEN ? AND ?"
        # Each of these two has an index of its own.
        f" UNION ALL {untallied} AND status <> 'running' UNION ALL {untallied} AND status = 'running'",
        (*keys, first, last, *span, *span),
    )
    total = {
        (day, Line(*json.loads(line))): Figure(n, Decimal(sum)) for id, day, line, n, sum in rows if not id
    }
    marked = {id: was for id, _, was, _, scope in rows if id and (scopes is None or scope in scopes)}
    for id, tally in tallies(reader, list(marked)).items():
        _add(total, tally)
        _add(total, _decoded(marked[id]), -1)
    return {key: figure for key, figure in total.items() if first <= key[0] <= last and figure.times}


def tallies(reader: Reader, runs: Sequence[int]) -> dict[int, Tally]:
    """What each run adds up to now."""
    found: dict[int, Tally] = {}
    for id, status, created in reader.among("SELECT id, status, created FROM runs WHERE id IN", runs):
        found[id] = {(int(created // DAY), Line("runs", status)): Figure(1)}
    for id, at, _, usd in _charges(reader, runs):
        line = Line("unpriced" if usd is None else "model")
        _add(found.get(id, {}), {(int(at // DAY), line): Figure(1, usd or Decimal(0))})
    for id, at, line, amount in payouts(reader, runs):
        _add(found.get(id, {}), {(int(at // DAY), line): Figure(1, amount)})
    return found


def spent(reader: Reader, runs: Sequence[int]) -> dict[int, Spent]:
    found = dict.fromkeys(runs, Spent())
    for id, _, tokens, usd in _charges(reader, runs):
        so_far = found[id]
        found[id] = Spent(
            so_far.calls + 1, so_far.tokens + tokens, so_far.usd + (usd or 0), so_far.unpriced + (usd is None)
        )
    return found


def payouts(reader: Reader, runs: Sequence[int]) -> Iterator[tuple[int, float, Line, Decimal]]:
    """A line for each action that was done, and one for each of its amounts, with its run and its time.

    An amount is an argument that a cap or a total has summed, or whose name says that it is money.
    """
    sql = "SELECT key, run, action, settled FROM actions WHERE settled > ? AND settled < ? AND run IN"
    if not (done := {key: rest for key, *rest in reader.among(sql, runs, FAILED, UNSETTLED)}):
        return
    capped = set(reader.rows("SELECT action, path FROM paths WHERE use >= ?", (int(Use.CAPPED),)))
    acting = list({run for run, _, _ in done.values()})
    for _, _, intent in _events(reader, "Intended", acting):
        if intent.key not in done:
            continue
        run, action, at = done.pop(intent.key)
        yield run, at, Line("done", action), Decimal(0)
        unit = next((intent.args[name] for name in _UNITS if isinstance(intent.args.get(name), str)), "")
        for path, values in leaves_of(intent.args).items():
            if (action, path) in capped or _is_money(path):
                line = Line("paid", action, path[:100], unit[:50].upper())
                if amounts := [amount for amount in map(number, values) if amount is not None]:
                    yield run, at, line, reduce(EXACT.add, amounts)


def roll_up(transaction: Transaction) -> bool:
    """Add some of the marked runs that are at rest to the sums. Returns whether there may be more."""
    resting = "tallied = 0 AND status <> 'running'"
    ids = [id for (id,) in transaction.rows(f"SELECT id FROM runs WHERE {resting} ORDER BY id LIMIT {_MOST}")]
    if ids:
        chosen = f"{resting} AND id IN ({slots(ids)})"
        transaction.execute(f"UPDATE runs SET fence = fence WHERE {chosen}", ids)  # This holds their rows.
        rows = transaction.rows(f"SELECT id, scope, tally FROM runs WHERE {chosen}", ids)
        now = tallies(transaction, [id for id, _, _ in rows])
        _store(transaction, ((scope, now[id], _decoded(was)) for id, scope, was in rows))
        sql = "UPDATE runs SET tally = ?, tallied = 1 WHERE id = ?"
        transaction.many(sql, [(_encoded(tally), id) for id, tally in now.items()])
    return len(ids) == _MOST


def roll_up_all(transaction: Transaction) -> None:
    while roll_up(transaction):
        pass


def take_out(transaction: Transaction, runs: Sequence[int]) -> None:
    """For runs that are about to be deleted, so that no sum gives an erased amount away."""
    rows = transaction.among("SELECT scope, tally FROM runs WHERE tally IS NOT NULL AND id IN", runs)
    _store(transaction, [(scope, {}, _decoded(was)) for scope, was in rows])


def take_in(origin: Reader, target: Transaction) -> None:
    """For a migration, which copies each run with its tally."""
    rows = origin.rows("SELECT scope, tally FROM runs WHERE tally IS NOT NULL")
    _store(target, ((scope, _decoded(tally), {}) for scope, tally in rows))


def _store(transaction: Transaction, changes: Iterable[tuple[str | None, Tally, Tally]]) -> None:
    """Each change is a run's scope, its tally now, and the one that the sums hold."""
    by_day: dict[int, dict[tuple[str, str], Figure]] = defaultdict(lambda: defaultdict(Figure))
    for scope, now, was in changes:
        _add(change := dict(now), was, -1)
        for (day, line), figure in change.items():
            for key in (_EVERY_SCOPE,) if scope is None else (_EVERY_SCOPE, _key(scope)):
                figures, place = by_day[day], (key, _name(line))
                figures[place] = figures[place].plus(figure)
    if not by_day:
        return
    transaction.exclude("daily")
    rows = []
    for day, figures in by_day.items():
        sql = "SELECT scope, line, times, amount FROM daily WHERE day = ? AND scope IN"
        for scope, name, times, amount in transaction.among(sql, list({key for key, _ in figures}), day):
            if (scope, name) in figures:
                figures[scope, name] = figures[scope, name].plus(Figure(times, Decimal(amount)))
        rows += [(key, day, name, times, str(amount)) for (key, name), (times, amount) in figures.items()]
    transaction.many(
        "INSERT INTO daily VALUES (?, ?, ?, ?, ?) ON CONFLICT (scope, day, line)"
        " DO UPDATE SET times = excluded.times, amount = excluded.amount",
        [row for row in rows if row[3]],
    )
    transaction.many(
        "DELETE FROM daily WHERE scope = ? AND day = ? AND line = ?", [row[:3] for row in rows if not row[3]]
    )


def _charges(reader: Reader, runs: Sequence[int]) -> Iterator[tuple[int, float, int, Decimal | None]]:
    for id, at, charge in _events(reader, "Charged", runs):
        tokens = charge.tokens
        yield id, at, tokens.input + tokens.output if tokens else 0, charge.usd if tokens else None


def _events(reader: Reader, kind: str, runs: Sequence[int]) -> Iterator[tuple[int, float, Any]]:
    for id, at, body in reader.among(
        "SELECT run, at, body FROM events WHERE kind = ? AND run IN", runs, kind
    ):
        try:
            yield id, at, decode(kind, body)
        except SurefootError:
            continue  # A damaged run is refused when it is read. It must not keep the others out of the sums.


@lru_cache(1024)
def _is_money(path: str) -> bool:
    return bool(_MONEY.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", path[-200:]).lower()))


def _add(total: Tally, tally: Tally, sign: int = 1) -> None:
    for key, figure in tally.items():
        total[key] = total.get(key, _NOTHING).plus(figure, sign)


@lru_cache(1024)
def _name(line: Line) -> str:
    return json.dumps(line)


def _key(scope: str) -> str:
    return f"={scope}"


def _encoded(tally: Tally) -> str:
    rows = [[day, times, str(amount), *filter(None, line)] for (day, line), (times, amount) in tally.items()]
    return _compact(rows)


def _decoded(text: str | None) -> Tally:
    rows: list[list[Any]] = json.loads(text) if text else []
    return {(day, Line(*line)): Figure(times, Decimal(amount)) for day, times, amount, *line in rows}

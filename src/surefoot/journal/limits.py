"""Holds a call against the ledger: its daily caps, its totals and `once_per`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from surefoot.cached import cached_property
from surefoot.core.arguments import EXACT, digest, number, spelled
from surefoot.core.reservation import SCOPE, Cap, Reservation, Total
from surefoot.core.verdicts import Ruling
from surefoot.journal import entries
from surefoot.journal.earlier import Earlier, Match
from surefoot.journal.entries import CALLS, Use
from surefoot.journal.transaction import Reader
from surefoot.journal.windows import ALWAYS, DAY, Sum, Windows, summed


@dataclass(frozen=True, slots=True)
class Fullness:
    """How much of a cap or a total the earlier actions have taken, open ones included."""

    action: str
    of: Cap | Total
    used: Decimal
    # More that may belong to it, from before an argument was added or renamed.
    doubtful: Decimal = Decimal(0)
    lost: int = 0  # Earlier actions whose amount is not known.

    @property
    def left(self) -> Decimal:
        return max(Decimal(0), EXACT.subtract(self.of.limit, self.used))


class Limits:
    def __init__(self, reader: Reader, reservation: Reservation, now: float) -> None:
        self._reader, self._reservation, self._now = reader, reservation, now
        self._action = reservation.action
        self.windows = Windows(reader, reservation.action, reservation.scope)

    @cached_property
    def _earlier(self) -> Earlier:
        return Earlier(self._reader, self._reservation)

    def objections(self) -> list[Ruling]:
        """What the actions of every run so far have to say against this one."""
        caps = [
            self._of_cap(cap, EXACT.subtract(cap.limit, self._wanted(cap))) for cap in self._reservation.caps
        ]
        totals = map(self._of_total, self._reservation.totals)
        found = [ruling for fullness in (*caps, *totals) if (ruling := self._overflow(fullness))]
        for paths in filter(None, self._reservation.once_per):
            if matches := self._earlier.agreeing(paths):
                found.append(self._repeat(paths, matches))
        return found

    def fullness(self) -> Iterator[Fullness]:
        yield from map(self._of_cap, self._reservation.caps)
        yield from map(self._of_total, self._reservation.totals)

    def uses(self) -> dict[str, Use]:
        reservation = self._reservation
        compared = [*reservation.once_per, *(total.per for total in reservation.totals)]
        return (
            {path: Use.COMPARED for paths in compared for path in paths}
            | {cap.path: Use.CAPPED for cap in reservation.caps if cap.path}
            | {total.path: Use.TOTALLED for total in reservation.totals}
        )

    def _of_cap(self, cap: Cap, room: Decimal | None = None) -> Fullness:
        path = cap.path or CALLS
        used = self.windows.at(
            self._now, path, cap.per_scope, partial(self._between, path, cap.per_scope), room=room
        )
        keys = self._earlier.lacking(path, self._now - DAY, cap.per_scope) if used.unknown else []
        doubtful, lost = Sum(), 0
        for arguments in entries.arguments_of(self._reader, keys).values():
            if self._earlier.knows(arguments, path):
                lost += any(had.lost for had in arguments if had.path == path)
            else:  # The amount may have had another name.
                doubtful = summed(
                    [doubtful, *(had.sum for had in arguments if self._earlier.is_gone(had.path))]
                )
        return Fullness(self._action, cap, used.amount, doubtful.amount, lost)

    def _of_total(self, total: Total) -> Fullness:
        path, per_scope = total.path, SCOPE in total.per
        if paths := [name for name in total.per if name != SCOPE]:
            matches = self._earlier.agreeing(paths, per_scope=per_scope, apart_from=path)
            used = summed(entries.sum_at(match.arguments, path) for match in matches if match.certain)
            doubtful = summed(entries.sum_at(match.arguments, path) for match in matches if not match.certain)
            found = [match.arguments for match in matches]
        else:
            used = self.windows.at(
                self._now, path, per_scope, partial(self._between, path, per_scope), lasting=True
            )
            keys = self._earlier.lacking(path, ALWAYS, per_scope) if used.unknown else []
            doubtful, found = Sum(), list(entries.arguments_of(self._reader, keys).values())
        lost = sum(
            not self._earlier.knows(arguments, path) or any(had.lost for had in arguments if had.path == path)
            for arguments in found
        )
        return Fullness(self._action, total, used.amount, doubtful.amount, lost)

    def _between(self, path: str, per_scope: bool, start: float, end: float) -> Sum:
        scoped, scopes = self._earlier.scoped(per_scope)
        where = f"action = ? AND settled > ? AND settled <= ?{scoped}"
        parameters = self._action, start, end, *scopes
        if path == CALLS:
            counts = self._reader.rows(f"SELECT count(*) FROM actions WHERE {where}", parameters)
            return Sum(Decimal(counts[0][0] if counts else 0))
        rows = self._reader.rows(
            "SELECT amount, coalesce(lost, 1), count(*) FROM actions"
            f" LEFT JOIN arguments ON arguments.key = actions.key AND path = ? WHERE {where} GROUP BY 1, 2",
            (path, *parameters),
        )
        return summed(
            Sum(EXACT.multiply(Decimal(amount or 0), count), lost * count) for amount, lost, count in rows
        )

    def _amounts(self, rule: Cap | Total) -> list[Decimal]:
        if rule.path is None:
            return [Decimal(1)]
        return [amount for value in self._earlier.leaves.get(rule.path, ()) if (amount := number(value))]

    def _wanted(self, rule: Cap | Total) -> Decimal:
        return summed(map(Sum, self._amounts(rule))).amount

    def _overflow(self, fullness: Fullness) -> Ruling | None:
        rule, leaves = fullness.of, self._earlier.leaves
        if isinstance(rule, Cap):
            span = f"a day{' for this scope' if rule.per_scope else ''}"
        else:
            span = f"in all{' for this ' + ' and '.join(rule.per) if rule.per else ''}"
        why = f"{self._action} is capped at {rule.limit} in {rule.path or 'calls'} {span}"
        if any(amount < 0 for amount in self._amounts(rule)):
            return Ruling("policy", "reject", f"{why}, so an amount cannot be negative", rule.rule)
        after = EXACT.add(fullness.used, self._wanted(rule))
        why += f", and {spelled(fullness.used)} is used"
        if after > rule.limit:
            left = f", so {spelled(fullness.left)} is left" if isinstance(rule, Total) else ""
            return Ruling("policy", "reject", why + left, rule.rule)
        if fullness.lost:
            doubt = f"the amount of {fullness.lost} earlier {'call' if fullness.lost == 1 else 'calls'} is not known"
        elif EXACT.add(after, fullness.doubtful) > rule.limit:
            doubt = f"calls from before its arguments changed may add {spelled(fullness.doubtful)}"
        elif isinstance(rule, Total) and (
            empty := [name for name in rule.per if name not in (SCOPE, *leaves)]
        ):
            doubt = f"{empty[0]} has no value, so the earlier calls cannot be found"
        else:
            return None
        # An approval covers the sum that the person saw. Under a daily cap, other runs change that all the time.
        seen = [str(fullness.lost), spelled(fullness.used) if isinstance(rule, Total) else ""]
        return Ruling("policy", "ask", f"{why}, but {doubt}", f"{rule.rule}@{digest(*seen)}")

    def _repeat(self, paths: Sequence[str], matches: list[Match]) -> Ruling:
        times = "once" if len(matches) == 1 else f"{len(matches)} times"
        why = f"{self._action} was already begun {times} with this {' and '.join(paths)}"
        if not all(match.certain for match in matches):
            why += ", as far as can be told from before its arguments changed"
        # The ground names the earlier actions, so that an approval does not stretch to a later one.
        return Ruling(
            "policy", "ask", why, f"{self._action}.once_per@{digest(*sorted(m.key for m in matches))}"
        )

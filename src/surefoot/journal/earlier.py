"""Finds the earlier actions that agree with a call in some of its arguments, for `once_per` and `total`.

An action's arguments change over the years, and an earlier entry may lack one that a rule names today. Such an
entry is never just passed over. It may be the same action, and so is found, when:

- it agrees in the rule's other arguments, and there is at least one;
- an argument that it had, and that the call no longer has, holds the value (a rename); or
- it has no argument that the call lacks, and agrees in all that it has.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from surefoot.cached import cached_property
from surefoot.core.arguments import spelled
from surefoot.core.reservation import Reservation
from surefoot.journal import entries
from surefoot.journal.entries import CALLS, FAILED, Argument
from surefoot.journal.transaction import Reader, slots

_FEW = 50  # A value that more entries have is no quick way to find one.
_MOST_RENAMED = 200


class Match(NamedTuple):
    key: str
    arguments: list[Argument]
    certain: bool  # It has every argument that was compared.


class Earlier:
    def __init__(self, reader: Reader, reservation: Reservation) -> None:
        self._reader, self._action, self._scope = reader, reservation.action, reservation.scope
        self._settings = reader.settings()
        self.leaves = entries.leaves_of(reservation.arguments)

    def agreeing(self, paths: Sequence[str], *, per_scope: bool = False, apart_from: str = "") -> list[Match]:
        """The entries that share a value with the call at each path. `apart_from` is one that may differ."""
        others = [path for path in self.leaves if path not in paths and path != apart_from]
        missing = entries.absent(self._reader, self._action, [*paths, *others])
        if everywhere := [path for path in paths if path not in missing]:
            keys = self._rarest(everywhere, per_scope)
        else:
            marks = [
                mark for path in paths for name in (path, *self._gone) for mark in self._marks(path, name)
            ]
            shared = [path for path in others if path not in missing]
            keys = self._keys(marks, per_scope)
            keys += self._rarest(shared, per_scope) if shared else self.lacking(paths[0], FAILED, per_scope)
        wanted = {path: set(self._marks(path)) for path in (*paths, *others)} if keys else {}
        found = entries.arguments_of(self._reader, list(dict.fromkeys(keys)))
        matches = (self._match(key, arguments, paths, wanted, apart_from) for key, arguments in found.items())
        return [match for match in matches if match]

    def lacking(self, path: str, since: float, per_scope: bool) -> list[str]:
        """The keys of the entries later than `since` that have no amount at the path."""
        scoped, scopes = self.scoped(per_scope)
        rows = self._reader.rows(
            f"SELECT key FROM actions WHERE action = ? AND settled > ?{scoped} AND (NOT EXISTS"
            " (SELECT 1 FROM arguments WHERE arguments.key = actions.key AND path = ?) OR EXISTS"
            " (SELECT 1 FROM arguments WHERE arguments.key = actions.key AND path = ? AND lost = 1))",
            (self._action, since, *scopes, path, path),
        )
        return [key for (key,) in rows]

    def scoped(self, per_scope: bool) -> tuple[str, list[str]]:
        """A further condition on `actions`, and its parameters."""
        scopes = self._settings.scope_marks(self._scope) if per_scope else []
        return f" AND scope IN ({slots(scopes)})" if scopes else "", scopes

    def knows(self, arguments: Collection[Argument], path: str) -> bool:
        """Whether the argument existed when that entry was made, though it may have been inside a None."""
        return any(
            had.path == path
            or (
                path.startswith(f"{had.path}.")
                and had.mark in self._settings.marks(self._action, had.path, "None")
            )
            for had in arguments
        )

    def is_gone(self, path: str) -> bool:
        return path not in self.leaves

    def _match(
        self,
        key: str,
        arguments: list[Argument],
        paths: Sequence[str],
        wanted: dict[str, set[str]],
        apart_from: str,
    ) -> Match | None:
        marks = {argument.mark for argument in arguments}
        unmatched = [path for path in paths if marks.isdisjoint(wanted[path])]
        if any(self.knows(arguments, path) for path in unmatched):
            return None
        if len(unmatched) == len(paths):
            had = {argument.path for argument in arguments} - {apart_from}
            if gone := set(filter(self.is_gone, had)):
                if marks.isdisjoint(
                    mark for path in paths for name in gone for mark in self._marks(path, name)
                ):
                    return None
            elif any(marks.isdisjoint(wanted[path]) for path in had):
                return None
        return Match(key, arguments, not unmatched)

    @cached_property
    def _gone(self) -> list[str]:
        rows = self._reader.rows(
            "SELECT path FROM paths WHERE action = ? AND path <> ? ORDER BY use DESC, entries DESC LIMIT ?",
            (self._action, CALLS, len(self.leaves) + _MOST_RENAMED),
        )
        return [path for (path,) in rows if self.is_gone(path)]

    def _marks(self, path: str, name: str | None = None) -> list[str]:
        """Of the call's values at `path`, as they would be stored under `name`."""
        values = map(spelled, self.leaves.get(path, ()))
        return [mark for value in values for mark in self._settings.marks(self._action, name or path, value)]

    def _rarest(self, paths: Sequence[str], per_scope: bool) -> list[str]:
        """The keys of the entries that agree at one of the paths, which is chosen to give few."""
        most = _FEW
        while len(paths) > 1:
            for path in paths:
                if len(keys := self._keys(self._marks(path), per_scope, most)) < most:
                    return keys
            most *= 8
        return self._keys(self._marks(paths[0]), per_scope)

    def _keys(self, marks: list[str], per_scope: bool, most: int = 2**62) -> list[str]:
        scoped, scopes = self.scoped(per_scope)
        keys: list[str] = []
        for start in range(0, len(marks), 500):
            batch = marks[start : start + 500]
            rows = self._reader.rows(
                "SELECT arguments.key FROM arguments CROSS JOIN actions WHERE actions.key = arguments.key"
                f" AND mark IN ({slots(batch)}) AND settled > ?{scoped} LIMIT ?",
                (*batch, FAILED, *scopes, most),
            )
            keys += (key for (key,) in rows)
        return keys

"""Lists of runs and of requests, a page at a time, for people. Each takes the scopes that its reader may see."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.approvers import Approver, unmet
from surefoot.core.budget import Usage
from surefoot.core.messages import ToolCall
from surefoot.core.result import Request, instant, request_of
from surefoot.journal import daily, reports
from surefoot.journal.codec import decode
from surefoot.journal.database import Database
from surefoot.journal.entries import UNSETTLED
from surefoot.journal.runs import is_live
from surefoot.journal.transaction import Reader, Row, Where
from surefoot.journal.windows import DAY

Scopes = Collection[str] | None  # None is every run, with a scope or without.

_ALL = 2**62
_SCAN = 5_000  # Runs that a search reads at a time.
_RUN = (
    "name, agent, scope, conversation, task, status, reason, created, updated,"
    " steps, input_tokens, output_tokens, usd"
)
_SEARCHED = "name || ' ' || agent || ' ' || coalesce(scope, '') || ' ' || task"
# A report on an action answers the request about its outcome, also before the run has taken it in.
_OPEN = (
    "open = 1 AND answer IS NULL AND (expires IS NULL OR expires >= ?)"
    f" AND (requests.run NOT IN ({reports.WAITING}) OR subject <> 'outcome')"
)
_CLOSED = "(open = 0 OR answer IS NOT NULL OR expires < ?)"


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    """One line of a listing."""

    run_id: str
    agent: str
    scope: str | None
    conversation: str | None
    task: str  # Its start.
    status: str  # A Result's, or "running", or "interrupted" if it lost its process.
    reason: str
    created: datetime
    updated: datetime
    usage: Usage


class RunDetails(NamedTuple):
    """What a page shows of a run besides its `RunInfo`."""

    events: int
    spent: daily.Spent
    stop: e.StopAsked | None
    stopped: float | None  # When that was asked for. Format 1 did not keep it.
    open_action: str | None  # The name of an action whose outcome is not known yet.
    call: ToolCall | None  # For a run that is one call from another framework's loop.
    call_status: str | None  # How that call ended.


class StoredRequest(NamedTuple):
    """A request, with what outsiders have said to it. The run's driver may not have taken that in yet."""

    run_id: str  # Empty if its run has been pruned.
    scope: str | None
    event: e.Requested
    asked: float
    changed: float  # When it was answered or its run ended, or else when it was raised.
    is_open: bool
    answer: e.Answered | None
    approvals: Sequence[Approver]  # Those that were not enough by themselves.

    @property
    def request(self) -> Request:
        return request_of(self.run_id, self.event, self.approvals)

    @property
    def approvers(self) -> list[Approver]:
        """All who count so far."""
        return [*self.event.approvers, *self.approvals]

    @property
    def is_approved(self) -> bool:
        """By all who have to. A confirmation is no approval, and an edit may still need the other approvers."""
        answer, event = self.answer, self.event
        if not answer or answer.verdict != "approve" or event.reason == "confirmation":
            return False
        return not unmet(event.quorums, answer.approved_by)


class Listings:
    def __init__(self, database: Database) -> None:
        self._database = database

    # Runs.

    def runs(
        self,
        *,
        limit: int,
        status: str | None = None,
        agent: str | None = None,
        scope: str | None = None,
        search: str | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
        scopes: Scopes = None,
    ) -> list[RunInfo]:
        """Newest first, except that a run whose id is the whole of `search` comes first of all."""
        stored = "running" if status == "interrupted" else status
        tests = {"status = ?": stored, "agent = ?": agent, "scope = ?": scope}
        where = Where(tests | {"created >= ?": since, "created < ?": until}, scopes)
        if search := (search or "").strip():
            rows = self._search(search, where, before)
        else:  # Only the locks can tell a running run from an interrupted one.
            rows = iter(self._page(_RUN, where, before, _ALL if stored == "running" else max(0, limit)))
        return list(
            islice((run for run in map(self._info, rows) if status in (None, run.status)), max(0, limit))
        )

    def named(self, run_ids: Sequence[str]) -> dict[str, RunInfo]:
        rows = self._database.among(f"SELECT id, {_RUN} FROM runs WHERE name IN", run_ids)
        return {info.run_id: info for info in map(self._info, rows)}

    def details(self, run_ids: Sequence[str]) -> dict[str, RunDetails]:
        sql = (
            "SELECT id, name, (SELECT coalesce(max(seq), 0) FROM events WHERE run = runs.id), stop, stopped,"
            " (SELECT max(action) FROM actions WHERE run = runs.id AND settled = ?)"
            " FROM runs WHERE name IN"
        )
        rows = list(self._database.among(sql, run_ids, UNSETTLED))
        ids = [row[0] for row in rows]
        spent, calls = daily.spent(self._database, ids), self._root_events("Called", ids)
        ends = self._root_events("Observed", list(calls))
        return {
            name: RunDetails(
                events=count,
                spent=spent[id],
                stop=stop and decode("StopAsked", stop),
                stopped=stopped,
                open_action=action,
                call=calls[id].call if id in calls else None,
                call_status=ends[id].status if id in ends else None,
            )
            for id, name, count, stop, stopped, action in rows
        }

    def _root_events(self, kind: str, runs: Sequence[int]) -> dict[int, Any]:
        """By run, for a kind that each has at most once."""
        sql = "SELECT run, body FROM events WHERE path = '' AND kind = ? AND run IN"
        return {run: decode(kind, body) for run, body in self._database.among(sql, runs, kind)}

    def has_event_since(self, run: int, since: float) -> bool:
        return bool(
            self._database.rows("SELECT 1 FROM events WHERE run = ? AND at >= ? LIMIT 1", (run, since))
        )

    def turns_before(self, run: RunInfo, limit: int) -> list[RunInfo]:
        """The runs that came before this one in its conversation, newest first."""
        where = Where({"conversation = ?": run.conversation, "coalesce(scope, '') = ?": run.scope or ""})
        where.sql += " AND id < (SELECT id FROM runs WHERE name = ?)"
        where.values.append(run.run_id)
        return list(map(self._info, self._page(_RUN, where, None, limit)))

    def _page(self, columns: str, where: Where, before: int | None, limit: int) -> list[Row]:
        sql = f"SELECT id, {columns} FROM runs WHERE {where.sql} AND id < ? ORDER BY id DESC LIMIT ?"
        return self._database.rows(sql, [*where.values, before or _ALL, limit])

    def _search(self, search: str, where: Where, before: int | None) -> Iterator[Row]:
        """The text is compared here, since neither database can be relied on to fold any letters but ASCII's."""
        sql = f"SELECT id, {_RUN} FROM runs WHERE {where.sql} AND name IN (?, ?, ?) ORDER BY name = ? DESC LIMIT 1"
        exact = self._database.rows(sql, [*where.values, search, search.lower(), search.upper(), search])
        first = exact[0][0] if exact else None
        if before is None:
            yield from exact
        wanted, before = _folded(search), None if before == first else before
        while page := self._page(_SEARCHED, where, before, _SCAN):
            found = [id for id, text in page if wanted in _folded(text) and id != first]
            for start in range(0, len(found), 100):
                rows = self._database.among(
                    f"SELECT id, {_RUN} FROM runs WHERE id IN", found[start : start + 100]
                )
                yield from sorted(rows, key=lambda row: -row[0])
            before = page[-1][0]

    def _info(self, row: Row) -> RunInfo:
        _, name, agent, scope, conversation, task, status, reason, created, updated, *counts, usd = row
        steps, input_tokens, output_tokens = counts
        return RunInfo(
            run_id=name,
            agent=agent,
            scope=scope,
            conversation=conversation,
            task=task,
            status="interrupted" if status == "running" and not is_live(self._database, name) else status,
            reason=reason,
            created=instant(created),
            updated=instant(updated),
            usage=Usage(steps, input_tokens, output_tokens, None if usd is None else Decimal(usd)),
        )

    # Requests. A run's own are in one table, and those about a report that came too late in another.

    def waiting(
        self, *, run_id: str | None = None, scopes: Scopes = None, limit: int = _ALL
    ) -> list[StoredRequest]:
        """Oldest first."""
        own = Where({_OPEN: clock.now(), "name = ?": run_id}, scopes)
        late = Where({"name = ?": run_id}, scopes)
        found = self._requests(own, f"{self._changed}, requests.run, requests.seq", limit)
        found += self._conflicts(f"answer IS NULL AND {late.sql}", late.values)
        return sorted(found, key=lambda stored: stored.asked)[:limit]

    def count_waiting(self, scopes: Scopes = None) -> int:
        where, join = Where({}, scopes), "" if scopes is None else "JOIN runs ON runs.id = run"
        rows = self._database.rows(
            f"SELECT count(*) FROM requests {join} WHERE {_OPEN} AND {where.sql}"
            f" UNION ALL SELECT count(*) FROM conflicts {join} WHERE answer IS NULL AND {where.sql}",
            [clock.now(), *where.values, *where.values],
        )
        return sum(count for (count,) in rows)

    def count_waiting_by_run(self, run_ids: Sequence[str]) -> Counter[str]:
        runs = "JOIN runs ON runs.id = run"
        own = self._database.among(
            f"SELECT name FROM requests {runs} WHERE {_OPEN} AND name IN", run_ids, clock.now()
        )
        late = self._database.among(
            f"SELECT name FROM conflicts {runs} WHERE answer IS NULL AND name IN", run_ids
        )
        return Counter(name for (name,) in (*own, *late))

    def approved(self) -> list[StoredRequest]:
        """Calls that were approved, and whose runs have not gone on yet."""
        where = Where({"open = 1 AND answer IS NOT NULL AND subject = ?": "call"})
        found = self._requests(where, "requests.run", _SCAN)
        return [one for one in found if one.is_approved]

    def closed(
        self, *, limit: int, before: StoredRequest | None = None, scopes: Scopes = None
    ) -> list[StoredRequest]:
        """Those that no longer wait, latest first."""
        cursor = (before.changed, before.event.id) if before else (float(_ALL), "")
        own = Where({_CLOSED: clock.now(), f"{self._changed} <= ?": cursor[0]}, scopes)
        late = Where({}, scopes)
        own.sql += f" AND ({self._changed} < ? OR requests.id < ?)"
        own.values += cursor
        found = self._requests(own, f"{self._changed} DESC, requests.id DESC", limit)
        found += self._conflicts(f"answer IS NOT NULL AND {late.sql}", late.values)
        earlier = [stored for stored in found if (stored.changed, stored.event.id) < cursor]
        return sorted(earlier, key=lambda stored: (stored.changed, stored.event.id), reverse=True)[:limit]

    def request(self, request_id: str, scopes: Scopes = None) -> StoredRequest | None:
        """Whether or not it still waits."""
        own, late = (Where({f"{table}.id = ?": request_id}, scopes) for table in ("requests", "conflicts"))
        return next(iter(self._requests(own, "1", 1) or self._conflicts(late.sql, late.values)), None)

    @property
    def _changed(self) -> str:
        return "events.at" if self._database.format() == 1 else "changed"

    def _requests(self, where: Where, order: str, limit: int) -> list[StoredRequest]:
        rows = self._database.rows(
            f"SELECT name, scope, body, at, {self._changed}, open, answer FROM requests"
            " JOIN runs ON runs.id = requests.run"
            " JOIN events ON events.run = requests.run AND events.seq = requests.seq"
            f" WHERE {where.sql} ORDER BY {order} LIMIT ?",
            [*where.values, limit],
        )
        events: list[e.Requested] = [decode("Requested", row[2]) for row in rows]
        approvals = approvals_of(self._database, [event.id for event in events if event.quorums])
        found = []
        for event, (name, scope, _, at, changed, is_open, answer) in zip(events, rows, strict=True):
            is_open = is_open and not answer and (event.expires is None or event.expires >= clock.now())
            said = answer and decode("Answered", answer)
            found.append(
                StoredRequest(name, scope, event, at, changed, bool(is_open), said, approvals[event.id])
            )
        return found

    def _conflicts(self, where: str, values: Sequence[Any]) -> list[StoredRequest]:
        sql = "SELECT coalesce(name, ''), scope, body, at, answer FROM conflicts LEFT JOIN runs ON runs.id = run"
        found = []
        for name, scope, body, at, answer in self._database.rows(f"{sql} WHERE {where}", values):
            said = answer and decode("Answered", answer)
            found.append(
                StoredRequest(
                    name, scope, decode("Requested", body), at, said.when if said else at, not said, said, ()
                )
            )
        return found

    # Sums.

    def days(self, first: int, last: int, scopes: Scopes = None) -> daily.Tally:
        """By day since the epoch. A run that lost its process counts as interrupted."""
        sums = daily.sums(self._database, first, last, scopes)
        since, until = first * DAY, (last + 1) * DAY
        for run in self.runs(status="interrupted", scopes=scopes, limit=_ALL, since=since, until=until):
            day = int(run.created.timestamp() // DAY)
            for status, sign in (("running", -1), ("interrupted", 1)):
                key = day, daily.Line("runs", status)
                sums[key] = sums.get(key, daily.Figure()).plus(daily.Figure(1), sign)
        return {key: figure for key, figure in sums.items() if figure.times > 0}

    def latest_actions(self, each: int) -> dict[str, list[tuple[int, str | None]]]:
        """By action, the runs that last began it: each one's row and scope, latest first."""
        sql = "SELECT run, runs.scope FROM actions JOIN runs ON runs.id = run WHERE action = ?"
        sql += " ORDER BY settled DESC LIMIT ?"
        names = self._database.rows("SELECT action FROM paths WHERE path = '' ORDER BY action")
        return {action: self._database.rows(sql, (action, each)) for (action,) in names}

    def payouts(self, runs: Sequence[int]) -> Iterator[tuple[int, float, daily.Line, Decimal]]:
        return daily.payouts(self._database, runs)


def approvals_of(reader: Reader, request_ids: Sequence[str]) -> dict[str, list[Approver]]:
    found: dict[str, list[Approver]] = defaultdict(list)
    sql = "SELECT request, number, body FROM approvals WHERE request IN"
    for request, _, body in sorted(reader.among(sql, request_ids)):
        found[request] += decode("Answered", body).approved_by
    return found


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()

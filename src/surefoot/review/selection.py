"""Which runs a report over many covers."""

from dataclasses import dataclass

from surefoot import clock
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal


@dataclass(frozen=True, slots=True)
class Chosen:
    id: int
    run_id: str
    agent: str
    scope: str | None


def choose(
    journal: Journal,
    run_id: str | None = None,
    *,
    since: clock.Duration | None = None,
    agent: str | None = None,
    scope: str | None = None,
) -> list[Chosen]:
    """One run, or else those that began within the last `since`, oldest first."""
    if run_id is not None and (since, agent, scope) != (None, None, None):
        raise SurefootError("name one run, or choose many by their age, agent and scope, but not both")
    filters = {
        "id = ?": None if run_id is None else journal._id(run_id),
        "created >= ?": None if since is None else clock.now() - clock.seconds(since, "since"),
        "agent = ?": agent,
        "scope = ?": scope,
    }
    given = {test: value for test, value in filters.items() if value is not None}
    rows = journal._database.rows(
        f"SELECT id, name, agent, scope FROM runs WHERE {' AND '.join(given) or '1 = 1'} ORDER BY id",
        list(given.values()),
    )
    return [Chosen(*row) for row in rows]

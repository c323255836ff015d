"""What the commands need of a journal beyond its public view."""

import json
from typing import Any

from surefoot.core.result import Request, request_of
from surefoot.journal.codec import decode
from surefoot.journal.journal import Journal


def any_request(journal: Journal, request_id: str) -> Request | None:
    """A request, whether or not it still waits."""
    rows = journal._database.rows(
        "SELECT name, body FROM requests JOIN runs ON runs.id = requests.run"
        " JOIN events ON events.run = requests.run AND events.seq = requests.seq WHERE requests.id = ?",
        (request_id,),
    )
    return next((request_of(name, decode("Requested", body)) for name, body in rows), None)


def has_run(journal: Journal, run_id: str) -> bool:
    return bool(journal._database.rows("SELECT 1 FROM runs WHERE name = ?", (run_id,)))


def origin_of(journal: Journal, run_id: str) -> dict[str, Any] | None:
    """How to find the run's agent again, if a command started it."""
    rows = journal._database.rows("SELECT origin FROM runs WHERE name = ?", (run_id,))
    return next((json.loads(origin) for (origin,) in rows if origin), None)


def keep_origin(journal: Journal, run_id: str, origin: dict[str, Any]) -> None:
    with journal._database.write() as transaction:
        transaction.change("UPDATE runs SET origin = ? WHERE name = ?", (json.dumps(origin), run_id))

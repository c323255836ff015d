"""Writes this version's journals, as VERSION.sql in this folder and in team/. `make release` runs it."""

import multiprocessing
import sqlite3
from contextlib import closing
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from surefoot import Approve, Budget, Journal, Reject
from surefoot.review import prune
from tests.releases import shop
from tests.releases.team import program as team

OPTIONS = {
    "pending": {"trouble": "slow"},
    "outage": {"trouble": "outage"},
    "short": {"budget": Budget(steps=1)},
    "chat": {"conversation": "ann-1"},
}


def crash(path):
    with shop.frozen_clock():
        shop.run(path, "crashed", trouble="crash")


def fill(path):
    with shop.frozen_clock(), Journal(path) as journal:
        shop.run(journal, "pruned")
        prune(journal, scope="ann")
        for run_id in shop.programs():
            if run_id not in ("pruned", "crashed"):
                shop.run(journal, run_id, **OPTIONS.get(run_id, {}))
        journal.answer(journal.requests("approved")[0].id, Approve(args={"amount": "120"}, by="ops"))
        shop.run(journal, "rejected", answers={journal.requests("rejected")[0].id: Reject("too much")})
        journal.stop("called-off", by="ops", why="a duplicate")
        shop.run(journal, "called-off")
    process = multiprocessing.get_context("spawn").Process(target=crash, args=[path])
    process.start()
    process.join()


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        # A dump leaves out the marks that make the file a journal.
        for pragma in ("journal_mode", "application_id", "user_version"):
            yield f"PRAGMA {pragma} = {database.execute(f'PRAGMA {pragma}').fetchone()[0]};"
        yield from database.iterdump()


if __name__ == "__main__":
    here = Path(__file__).parent
    for fill_journal, target in ((fill, here), (team.fill, here / "team")):
        with TemporaryDirectory() as folder:
            fill_journal(path := Path(folder, "runs.db"))
            (target / f"{metadata.version('surefoot')}.sql").write_text("\n".join(dump(path)) + "\n")

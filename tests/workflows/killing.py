"""Kills each pattern with SIGKILL in each model call and after each payment, resumes it, and prints what happened.

It forks, so it runs as a process of its own: python -m tests.workflows.killing FOLDER
"""

import itertools
import json
import os
import signal
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.kills import append, forked, lines, was_killed
from surefoot import Journal
from tests.workflows.patterns import EXPECTED, build


def drive(pattern, folder, life, fatal=None):
    points = itertools.count()

    def note(file, line):
        append(folder / file, line)
        if next(points) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    flow = build(
        pattern,
        partial(note, "ledger"),
        asked=partial(note, life),
        landed=lambda to: to in lines(folder / "ledger"),
        journal=Journal(folder / "journal.db"),
    )
    finished = sum(event.type == "usage" for event in flow.journal.events("run")) if fatal is None else 0
    result = flow.run_sync("Pay ann", run_id="run")
    append(folder / "result", json.dumps({"output": result.output, "finished": finished}))


def kills(pattern, root):
    for fatal in itertools.count():
        (folder := root / f"{pattern}-{fatal}").mkdir()
        if not was_killed(forked(partial(drive, pattern, folder, "before", fatal)), Counter()):
            return
        was_killed(forked(partial(drive, pattern, folder, "after")), Counter())
        files = {name: lines(folder / name) for name in ("ledger", "before", "after")}
        yield files | json.loads((folder / "result").read_text())


if __name__ == "__main__":
    build("chain", lambda to: None, landed=bool, journal=":memory:").run_sync("Warm up, for the forks' sake")
    print(json.dumps({pattern: list(kills(pattern, Path(sys.argv[1]))) for pattern in EXPECTED}))

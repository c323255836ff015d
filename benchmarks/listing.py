"""Time `surefoot runs` and the console's first page over a large journal, and over a small one.

    python benchmarks/listing.py [--runs 100000]

The journals hold copies of two real runs of a scripted model, events included: one that completed, and,
for one run in a hundred, one that waits for approval. The command is timed as a whole process. The page
is timed in Chromium, in a fresh profile, from the start of navigation until 50 runs are on screen.
Exits with 1 if a median is a second or more.
"""

import argparse
import asyncio
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from surefoot import Agent, Journal, action, tool
from surefoot.testing import ScriptedModel, call

SUREFOOT = Path(sys.executable).with_name("surefoot")
SMALL = 100
REPEATS = 5
ROWS_SHOWN = "rows => document.querySelectorAll('tbody tr').length === rows && performance.now() / 1000"


@tool
def lookup_order(order_id: str) -> dict:
    """Look up an order."""
    return {"order_id": order_id, "total": "240.00"}


@action
def refund(order_id: str) -> str:
    """Refund an order."""
    return "refunded"


async def record(journal: Journal) -> None:
    for run_id, last in (("first", "It has shipped."), ("held", call("refund", order_id="A-1002"))):
        model = ScriptedModel([call("lookup_order", order_id="A-1002"), last])
        agent = Agent(model, name="desk", tools=[lookup_order, refund], journal=journal)
        await agent.run(
            "Where is my order, A-1002? It was due on Monday.", run_id=run_id, scope="customer-42"
        )


def fill(path: Path, runs: int) -> None:
    with Journal(path) as journal:
        asyncio.run(record(journal))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TEMP TABLE copies (new, old)")
        database.executemany(
            "INSERT INTO copies VALUES (?, ?)", ((n, 1 if n % 100 else 2) for n in range(3, runs + 1))
        )

        def copy(table: str, key: str, **changed: str) -> None:
            columns = [
                changed.get(name, name) for _, name, *_ in database.execute(f"PRAGMA table_info({table})")
            ]
            source = f"copies CROSS JOIN {table} WHERE {key} = old"
            database.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {source}")

        copy("runs", "id", id="new", name="'ticket-' || new")
        copy("events", "run", run="new")
        copy("requests", "run", run="new", id="'request-' || new")


def time_command(path: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run([SUREFOOT, "runs", "--journal", path], capture_output=True, check=True)
    seconds = time.perf_counter() - start
    assert done.stdout.count(b"ticket-") == 50
    return seconds


def time_page(browser, url: str, search: str = "") -> float:
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        seconds = page.wait_for_function(ROWS_SHOWN, arg=50).json_value()
        if search:  # For the oldest run, so that every row has to be read.
            start = page.evaluate(
                "s => (location.hash = `/runs?search=${s}`, performance.now() / 1000)", search
            )
            seconds = page.wait_for_function(ROWS_SHOWN, arg=1).json_value() - start
        return seconds


@contextmanager
def console(path: Path) -> Iterator[str]:
    command = [SUREFOOT, "console", "--journal", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def medians(timer: Callable[..., float], targets: Sequence[object]) -> list[float]:
    """The targets take turns, so that a busy moment slows both."""
    rounds = [[timer(target) for target in targets] for _ in range(REPEATS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100_000)
    runs = max(SMALL, parser.parse_args().runs)
    program = shutil.which(os.environ.get("CHROMIUM", "chromium")) or sys.exit(
        "needs chromium: . .ci/browser"
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.db"), Path(folder, "large.db")
        for path, size in zip(paths, (SMALL, runs), strict=True):
            fill(path, size)
        with sync_playwright() as playwright, console(paths[0]) as few, console(paths[1]) as many:
            offline = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            browser = playwright.chromium.launch(executable_path=program, args=offline)
            times = {
                "surefoot runs": medians(time_command, paths),
                "the console's first page": medians(partial(time_page, browser), (few, many)),
                "a search in the console": medians(partial(time_page, browser, search="first"), (few, many)),
            }
        print(f"{paths[1].stat().st_size / 1e6:,.0f} MB; medians of {REPEATS}; load {os.getloadavg()[0]:.1f}")
    print(f"{'':<26}{f'{SMALL} runs':>10}{f'{runs:,} runs':>15}{'ratio':>8}")
    for name, (small, large) in times.items():
        print(f"{name:<26}{small:>8.2f} s{large:>13.2f} s{large / small:>8.1f}")
    sys.exit(max(large for _, large in times.values()) >= 1)


if __name__ == "__main__":
    main()

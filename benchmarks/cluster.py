"""Measure workers on a real PostgreSQL and a real Temporal development server, all on this machine (Linux).

    . .ci/services && python -m benchmarks.cluster [drill] [throughput] [failover] [storage] [live]

The model is scripted, and each run takes three steps: look up an invoice, pay it, answer. The bank is a
loopback server that honours idempotency keys. PostgreSQL syncs each commit to disk.
Exits with 1 if the drill loses a run, pays twice, passes the cap or misses one of its faults.
"""

import argparse
import asyncio
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from surefoot import Agent, tool
from surefoot.testing import ScriptedModel, call
from tests.journal.drivers import begin
from tests.services import Postgres, Temporal, sql, until
from tests.temporal import fleet as fleets
from tests.temporal.fleet import Bank, Fleet

STEPS = 3


@contextmanager
def started(kind, **options):
    server = kind(**options)
    try:
        yield server.start()
    finally:
        server.remove()


@contextmanager
def cluster(postgres, *options, respond=lambda message: 200, **settings):
    """A new journal and a new Temporal, so that no measurement inherits another's tables."""
    with (
        tempfile.TemporaryDirectory() as folder,
        started(Temporal) as temporal,
        Bank(respond) as bank,
        Fleet(folder, postgres.new_database(), temporal, bank, *options, **settings) as fleet,
    ):
        yield fleet, bank


def drill(postgres):
    faults = ["kill", "kill", "postgres", "kill", "freeze", "kill", "temporal", "kill", "kill"]
    runs, allowed = 500, 450
    with tempfile.TemporaryDirectory() as folder, started(Temporal) as temporal:
        options = {"faults": faults, "heartbeat": 5, "concurrency": 10, "patience": 600}
        drilled = fleets.drill(folder, postgres, temporal, runs=runs, allowed=allowed, **options)
    print(f"{runs} runs under a cap of {allowed} payments: {drilled}")
    counts = drilled.completed, drilled.payments, drilled.journaled_payments, drilled.faults.total()
    if drilled.duplicates or counts != (runs, allowed, allowed, len(faults)):
        sys.exit("the drill failed")


def cpu(*pids):
    """Seconds of CPU that these processes and their children have used."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(stat.parent.name) in pids or int(fields[1]) in pids:
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def throughput(postgres):
    """From the 20th percentile of the runs' ends to the 90th, so that starting up is left out."""
    for delay, concurrency in ((0, 20), (1, 10)):
        for workers in (1, 2, 3):
            runs = 100 * workers if delay else 400
            with cluster(postgres, f"--concurrency={concurrency}", delay=delay) as (fleet, _):
                fleet.submit([str(n) for n in range(runs)])
                parts = {
                    "workers": [fleet.hire().pid for _ in range(workers)],
                    "PostgreSQL": [postgres.process.pid],
                    "Temporal": [fleet.temporal.process.pid],
                }
                marks = []
                for share in (0.2, 0.9):
                    while (done := fleet.count()) < share * runs:
                        time.sleep(0.1)
                    marks.append((done, time.monotonic(), *(cpu(*pids) for pids in parts.values())))
            done, seconds, *used = (last - first for first, last in zip(*marks, strict=True))
            costs = ", ".join(
                f"{part} {1000 * spent / done:.0f}" for part, spent in zip(parts, used, strict=True)
            )
            print(f"model {delay} s, {workers} workers: {done / seconds:.1f} runs/s; CPU ms a run: {costs}")


def failover(postgres):
    """From killing a worker inside a payment until the other one sends that payment again."""
    for heartbeat in (5, 30):
        times = [one_failover(postgres, heartbeat) for _ in range(3)]
        print(f"heartbeat {heartbeat} s: {', '.join(f'{seconds:.1f}' for seconds in sorted(times))} s")


def one_failover(postgres, heartbeat):
    over = threading.Event()
    with cluster(postgres, f"--heartbeat={heartbeat}s", respond=lambda _: over.wait() and 200) as (
        fleet,
        bank,
    ):
        fleet.hire(), fleet.hire()
        fleet.ready()
        fleet.submit(["a"])
        fleet.with_pid(until(lambda: bank.messages)[0]["pid"]).kill()
        killed = time.monotonic()
        until(lambda: len(bank.messages) == 2)
        over.set()
        return time.monotonic() - killed


def storage(postgres):
    runs = 500
    with cluster(postgres) as (fleet, _):
        url = fleet.env["SUREFOOT_JOURNAL"]
        begin(fleet.journal._database, "creates the tables").release()
        measure = (
            "SELECT (SELECT count(*) FROM surefoot.events), (SELECT count(*) FROM surefoot.runs)"
            " + (SELECT count(*) FROM surefoot.actions) + (SELECT count(*) FROM surefoot.arguments),"
            " (SELECT sum(octet_length(body)) FROM surefoot.events),"
            " (SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables),"
            " pg_current_wal_lsn() - '0/0', txid_current()"
        )
        [before] = sql(url, measure)
        fleet.submit([f"invoice-{n}" for n in range(runs)])
        fleet.hire()
        while fleet.count() < runs:
            time.sleep(0.5)
        [after] = sql(url, measure)
    names = "event rows", "other rows", "bytes of event bodies", "bytes on disk", "bytes of WAL", "commits"
    for name, first, last in zip(names, before, after, strict=True):
        print(f"{name}: {(last - first) / runs:,.1f} a run, {(last - first) / runs / STEPS:,.1f} a step")


def live(postgres):
    """A thousand runs in one process, all inside a tool at the same moment."""
    url, runs = postgres.new_database(), 1000

    async def main():
        everyone = asyncio.Barrier(runs + 1)

        @tool(timeout=600)
        async def hold() -> str:
            """Wait for the others."""
            await everyone.wait()
            return "together"

        agent = Agent(ScriptedModel([call("hold"), "Done."]), tools=[hold], journal=url)
        results = asyncio.gather(*(agent.run("Wait.") for _ in range(runs)))
        while everyone.n_waiting < runs and not results.done():
            await asyncio.sleep(0.1)
        ours = "FROM pg_stat_activity WHERE application_name = 'surefoot' AND datname = current_database()"
        [(connections,)] = sql(url, f"SELECT count(*) {ours}")
        await everyone.wait()
        completed = sum(result.status == "completed" for result in await results)
        print(f"{runs} live runs on {connections} connections; {completed} completed")

    asyncio.run(main())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (drill, throughput, failover, storage, live)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help="Default: all, which takes about ten minutes."
    )
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}; there is: {', '.join(parts)}")
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are removed.
    with started(Postgres, fsync=True) as server:
        for name in chosen:
            print(f"## {name} (load average {os.getloadavg()[0]:.1f})", flush=True)
            parts[name](server)

"""How the journal behaves under load, as ratios within one run: python -m benchmarks.load [MEASURE ...]

Every model here is scripted. The slow disk and the distant server are simulated.
"""

import argparse
import asyncio
import multiprocessing
import resource
import statistics
import tempfile
import threading
import time
import uuid
from contextlib import AsyncExitStack
from unittest.mock import patch
from urllib.parse import urlsplit

from benchmarks.peers import server
from benchmarks.peers.loops import bare_aiohttp
from benchmarks.peers.loops.surefoot import agent_for
from surefoot import Agent, Journal, Policy, action, tool
from surefoot.journal import sqlite
from surefoot.journal.ledger import DAY
from surefoot.testing import ScriptedModel, call
from tests.journal.drivers import begin, pay
from tests.services import Postgres, free_port, running, until

STEPS = 20


async def count(n: int) -> int:
    """Count one more."""
    return n


def payer(journal):
    """Reads, pays under a daily cap, and answers."""

    @tool
    def look() -> str:
        return "unpaid"

    @action(name="pay")
    async def send(amount: int) -> str:
        return "paid"

    policy = Policy.parse("actions.pay.args.amount.max_per_day = 1e12")
    model = ScriptedModel([call("look"), call("pay", amount=10), "Paid."])
    return Agent(model, tools=[look, send], policy=policy, journal=journal)


async def many(agent, runs, at_once):
    slots = asyncio.Semaphore(at_once)

    async def one():
        async with slots:
            return len((await agent.run("Pay")).actions)

    assert sum(await asyncio.gather(*(one() for _ in range(runs)))) == runs


async def cpu(work):
    began = time.process_time()
    await work
    return time.process_time() - began


def ratio(tops, bottoms):
    return f"{statistics.median(top / bottom for top, bottom in zip(tops, bottoms, strict=True)):.2f}"


async def cap(folder):
    """The payments are spread over the last day, so some leave the cap's window between any two intents."""
    now, runs, times = time.time(), [], {1_000: [], 1_000_000: []}
    for size in times:
        runs.append(run := begin(Journal(f"{folder}/{size}.db")._database, "a"))
        series = (
            f"WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < {size})"
        )
        with run.database.write() as transaction:
            transaction.execute(
                f"{series} INSERT INTO actions (key, run, action, scope, settled)"
                f" SELECT printf('%09d', n), 0, 'pay', '', ? + n * {DAY / size} FROM series",
                (now - DAY,),
            )
            transaction.execute(
                f"{series} INSERT INTO arguments (key, path, mark, amount)"
                " SELECT printf('%09d', n), 'amount', n % 500, n % 500 + 1 FROM series"
            )
        pay(run, "first", 10, cap=10**12, at=now)
    for step in range(1, 301):
        for run, (size, taken) in zip(runs, times.items(), strict=True):
            began = time.process_time()
            assert pay(run, str(uuid.uuid4()), 10, cap=10**12, at=now + step * DAY / size) is None
            taken.append(time.process_time() - began)
    yield (
        "CPU of an intent under one daily cap, after 1,000,000 payments against 1,000",
        ratio(*reversed(times.values())),
    )


async def steps(folder):
    async with AsyncExitStack() as stack:
        url = stack.enter_context(server.running())
        bare = await stack.enter_async_context(bare_aiohttp.open_agent(url, count, None))
        reader, actor = (agent_for(url, count, f"{folder}/{acts}.db", acts=acts) for acts in (False, True))
        loops = [lambda task: bare(task, ""), reader.run, actor.run]

        async def rounds(loops, times, at_once, steps):
            def batch(run):
                return asyncio.gather(*(run(f"count to {steps}") for _ in range(at_once)))

            return zip(*[[await cpu(batch(run)) for run in loops] for _ in range(times + 1)][1:], strict=True)

        floor, reads, actions = await rounds(loops, 40, 1, STEPS)
        yield "CPU of a step with an action, against one with a read", ratio(actions, reads)
        yield "CPU of a reading step, against the bare aiohttp loop", ratio(reads, floor)
        floor, reads = await rounds(loops[:2], 5, 200, 10)
        yield "CPU of 200 runs at once, against the bare loop", ratio(reads, floor)


async def syncs(folder):
    await many(agent := payer(f"{folder}/runs.db"), 1, 1)
    rows, synced = sqlite.Connection.rows, []

    def slowly(connection, sql, parameters=()):
        # A checkpoint syncs the log and the file, and the write after it syncs the log's header.
        for _ in range(3 if "wal_checkpoint" in sql else sql == "COMMIT" and connection.durable):
            synced.append(time.sleep(0.02))
        return rows(connection, sql, parameters)

    with patch.object(sqlite.Connection, "rows", slowly):
        await many(agent, 1000, 200)
    yield "Actions for each disk sync, from 200 runs, where a sync takes 20 ms", f"{1000 / len(synced):.0f}"


def relay(port, upstream, delay, messages):
    """Passes bytes on, each `delay` seconds late on its way to the server, and counts what is sent there."""

    async def pipe(reader, writer, outbound):
        while data := await reader.read(65536):
            if outbound:
                messages.value += 1
                await asyncio.sleep(delay)
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        answers, questions = await asyncio.open_connection("127.0.0.1", upstream)
        await asyncio.gather(
            pipe(reader, questions, True), pipe(answers, writer, False), return_exceptions=True
        )

    async def main():
        listener = await asyncio.start_server(serve, "127.0.0.1", port)
        messages.value = 0
        await listener.serve_forever()

    asyncio.run(main())


async def postgres(folder):
    spawn, agents, rates = multiprocessing.get_context("spawn"), [], ([], [])
    for delay in (0, 0.002):
        url, port, messages = running(Postgres).new_database(), free_port(), spawn.Value("q", -1, lock=False)
        spawn.Process(target=relay, args=(port, urlsplit(url).port, delay, messages), daemon=True).start()
        until(lambda: messages.value == 0)  # noqa: B023
        agents.append(payer(url.replace(f":{urlsplit(url).port}/", f":{port}/")))
        await many(agents[-1], 50, 50)
    for _ in range(5):
        for agent, rate in zip(agents, rates, strict=True):
            began = time.perf_counter()
            await many(agent, 150, 50)
            rate.append(150 / (time.perf_counter() - began))
    yield (
        "Runs a second on PostgreSQL, 50 at once, with 2 ms of latency added, against none",
        ratio(*reversed(rates)),
    )
    before = messages.value
    await many(agents[-1], 64, 1)
    yield (
        "Round trips for a run alone, with a read, a capped action and an answer",
        f"{(messages.value - before) / 64:.0f}",
    )


async def crowd(folder):
    limits, most = resource.getrlimit(resource.RLIMIT_NOFILE), 0
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    runs = asyncio.create_task(many(payer(f"{folder}/runs.db"), 5000, 5000))
    while not runs.done():
        most = max(most, threading.active_count())
        await asyncio.sleep(0.01)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    await runs
    yield "Threads for 5,000 runs at once, which all finish on 256 file descriptors", most


MEASURES = {measure.__name__: measure for measure in (cap, steps, syncs, crowd, postgres)}


async def main(names):
    print("| Measure | Result |\n| --- | --- |")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            async for what, result in MEASURES[name](folder):
                print(f"| {what} | {result} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "measures", nargs="*", metavar="MEASURE", help=f"Of: {', '.join(MEASURES)}. Default: all."
    )
    asyncio.run(main(parser.parse_args().measures or MEASURES))

"""The measurements of Surefoot that no peer takes part in: python -m benchmarks.peers.alone JSON"""

import os
import statistics
import time
from contextlib import closing

from benchmarks.peers.cases import Counting, peak_mib, serve
from benchmarks.peers.loops.surefoot import agent_for
from surefoot import Budget, Journal

LISTED_MODEL = "gpt-4o"  # Only its name is used, to look up a price.


def runner(agent):
    async def run(task, run_id):
        return (await agent.run(task, run_id=run_id)).output

    return run


async def variants(url, folder, seconds=1.0):
    """A step that reads, beside one that acts, one that is priced, and a bare sync of the same disk."""
    counting, spent = Counting(), {}
    with closing(Journal(f"{folder}/runs.db")) as journal:
        runs = {
            "read": runner(agent_for(url, counting.tool, journal)),
            "action": runner(agent_for(url, counting.tool, journal, acts=True)),
            "priced": runner(agent_for(url, counting.tool, journal, model=LISTED_MODEL)),
        }
        for run in runs.values():
            await counting.timed(run, 20)
        deadline = time.monotonic() + seconds * len(runs)
        while not spent or time.monotonic() < deadline:
            for name, run in runs.items():
                spent.setdefault(name, []).append(await counting.timed(run, 20))
    figures = {"sync_ms": sync_ms(f"{folder}/plain")}
    for name, pairs in spent.items():
        cpu, wall = (1000 * statistics.fmean(column) / 20 for column in zip(*pairs, strict=True))
        figures |= {f"{name}_cpu_ms": cpu, f"{name}_wall_ms": wall}
    return figures


def sync_ms(path, times=50):
    with open(path, "wb", buffering=0) as file:
        began = time.perf_counter()
        for _ in range(times):
            file.write(bytes(4096))
            os.fsync(file.fileno())
        return 1000 * (time.perf_counter() - began) / times


async def resume(url, folder, steps=2000):
    """A run with 1 KiB results is stopped by its budget just short of its answer, then resumed from the file."""
    tool, database, task = Counting(result_bytes=1024).tool, f"{folder}/runs.db", f"count to {steps}"
    with closing(Journal(database)) as journal:
        stopped = await agent_for(url, tool, journal).run(task, budget=Budget(steps=steps))
    with closing(Journal(database)) as journal:
        agent, began = agent_for(url, tool, journal), time.perf_counter()
        result = await agent.run(run_id=stopped.run_id)
        took = time.perf_counter() - began
    if (stopped.reason, result.output) != ("steps", f"counted to {steps}"):
        raise RuntimeError(f"wrong work: {stopped}, then {result}")
    return {"resume_ms": 1000 * took}


async def endurance(url, folder, runs=10_000, at_once=10):
    """Peak memory after each tenth of many 2-step runs in one process."""
    counting, peaks = Counting(), []
    with closing(Journal(f"{folder}/runs.db")) as journal:
        run = runner(agent_for(url, counting.tool, journal))
        for _ in range(10):
            for _ in range(runs // 10 // at_once):
                await counting.timed(run, 2, at_once)
            peaks.append(peak_mib())
    return {"peaks_mib": peaks}


if __name__ == "__main__":
    serve(variants, resume, endurance)

"""One measurement of one loop, in a process of its own: python -m benchmarks.peers.cases JSON"""

import asyncio
import base64
import importlib
import json
import os
import resource
import signal
import sys
import time
from collections import Counter
from pathlib import Path

# Set before any peer is imported: no tracing, telemetry, update checks or proxy.
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "NO_PROXY": "127.0.0.1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "no_proxy": "127.0.0.1",
}


class Counting:
    """The task, and the proof that a loop really did it."""

    def __init__(self, result_bytes=0):
        self.calls = calls = Counter()

        async def count(n: int) -> str:
            """Count one number.

            Args:
                n: The number.
            """
            calls[n] += 1
            if result_bytes:  # Random, so that no store can share one result between steps.
                return base64.b64encode(os.urandom(result_bytes)).decode()[:result_bytes]
            return f"ok {n}"

        self.tool = count

    async def timed(self, run, steps, at_once=1):
        """The CPU and wall seconds of `at_once` runs of `steps` steps."""
        self.calls.clear()
        cpu, wall = time.process_time(), time.perf_counter()
        answers = await asyncio.gather(
            *(run(f"count to {steps}", os.urandom(16).hex()) for _ in range(at_once))
        )
        spent = time.process_time() - cpu, time.perf_counter() - wall
        if set(answers) != {f"counted to {steps}"} or self.calls != dict.fromkeys(
            range(1, steps + 1), at_once
        ):
            raise RuntimeError(f"wrong work: {self.calls.total()} tool calls, and the answers {set(answers)}")
        return spent

    async def step_ms(self, run, steps, seconds):
        """CPU for a step. It is a mean over `seconds` of runs, so that it has its share of every pause."""
        spent = [(await self.timed(run, steps))[0]]
        while sum(spent) < seconds:
            spent.append((await self.timed(run, steps))[0])
        return 1000 * sum(spent) / len(spent) / steps


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def opener(loop):
    return importlib.import_module(f"benchmarks.peers.loops.{loop}").open_agent


async def speed(loop, url, folder, seconds=1.5):
    counting, began = Counting(), time.process_time()
    async with opener(loop)(url, counting.tool, f"{folder}/runs.db") as run:
        figures = {"agent_s": time.process_time() - began}
        await counting.timed(run, 1)  # Some loops, Surefoot among them, put off imports until they first run.
        figures["answer_s"] = time.process_time() - began
        await counting.timed(run, 20)
        for steps in (20, 200):
            figures[f"step_{steps}_ms"] = await counting.step_ms(run, steps, seconds)
    return figures | {"peak_mib": peak_mib()}


async def crowd(loop, url, folder, at_once=200):
    counting = Counting()
    async with opener(loop)(url, counting.tool, f"{folder}/runs.db") as run:
        await counting.timed(run, 10)
        return {"crowd_s": (await counting.timed(run, 10, at_once))[1]}


async def storage(loop, url, folder, steps=200):
    counting = Counting(result_bytes=1024)
    async with opener(loop)(url, counting.tool, f"{folder}/runs.db") as run:
        await counting.timed(run, steps)
    return {
        "stored_kib": sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file()) / 1024
    }


async def payment(loop, url, folder, resume):
    """The first process is killed just after its payment has taken effect. The second resumes the run."""
    ledger = Path(folder, "ledger")

    async def pay(amount: int) -> str:
        """Send a payment."""
        with ledger.open("a") as file:
            print(amount, file=file)
        if not resume:
            os.kill(os.getpid(), signal.SIGKILL)
        return "paid"

    async with opener(loop)(url, pay, f"{folder}/runs.db") as run:
        ending = await run("pay once", "payment", resume)
    return {"payments": len(ledger.read_text().split()), "ending": ending}


def serve(*cases):
    """Run the case that the command line names, and print its figures as JSON."""
    os.environ.update(OFFLINE)
    order = json.loads(sys.argv[1])
    name = order.pop("case")
    [case] = [case for case in cases if case.__name__ == name]
    print(json.dumps(asyncio.run(case(**order))))


if __name__ == "__main__":
    serve(speed, crowd, storage, payment)

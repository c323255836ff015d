"""Measure Surefoot beside its peers, and print the tables of docs/performance.md. It takes about ten minutes."""

import argparse
import os
import platform
import sys
from collections import defaultdict

from benchmarks.peers import report, server
from benchmarks.peers.launch import measure

MODEL_DELAY = 0.05


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--peers-python", required=True, help="a Python that has requirements.txt installed")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each loop's CPU figures")
    arguments = parser.parse_args()
    peers_python = os.path.abspath(arguments.peers_python)  # Not resolved: that would leave its environment.
    if not os.path.exists(peers_python):
        parser.error(f"there is no {arguments.peers_python}; `make bench` installs the peers")
    samples, loads = defaultdict(lambda: defaultdict(list)), []

    def take(name, module, case, url, **options):
        python = sys.executable if options.get("loop", "surefoot") == "surefoot" else peers_python
        figures = measure(python, module, case, url, **options)
        loads.append(os.getloadavg()[0])
        print(f"{case} {name}: {figures}", file=sys.stderr)
        for figure, value in figures.items():
            samples[name][figure].append(value)

    with server.running() as url, server.running(MODEL_DELAY) as slow_url:
        # These come first, so that they also warm the caches for imports.
        for loop in ("surefoot", *report.DURABLE_PEERS):
            take(loop, "cases", "storage", url, loop=loop)
            take(loop, "cases", "payment", url, loop=loop)
        for _ in range(arguments.rounds):  # In turns, so that a busy minute falls on all alike.
            for loop in report.LOOPS:
                take(loop, "cases", "speed", url, loop=loop)
        # Two loops take seconds where the rest take tens, so one stall would weigh more on them.
        for loop in (*report.LOOPS, *("surefoot", "bare_aiohttp") * (arguments.rounds - 1)):
            take(loop, "cases", "crowd", slow_url, loop=loop)
        for steps in report.LENGTHS:
            take(steps, "cases", "storage", url, loop="surefoot", steps=steps)
        for case in ("variants", "resume", "endurance"):
            take("surefoot", "alone", case, url)

    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{machine}, load {min(loads):.1f} to {max(loads):.1f}\n\n{report.tables(samples)}")


if __name__ == "__main__":
    main()

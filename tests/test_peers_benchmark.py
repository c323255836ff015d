"""Surefoot's side of `make bench` still does the work that it times. No peer is needed, and no speed is asserted."""

import sys

from benchmarks.peers import alone, cases, server
from benchmarks.peers.launch import measure


async def test_each_case_does_its_work_in_small(tmp_path):
    with server.running() as url:
        # Each of these raises unless every call and the answer were right.
        stored = await cases.storage("surefoot", url, tmp_path / "storage", steps=50)
        await cases.crowd("surefoot", url, tmp_path, at_once=3)
        await alone.variants(url, tmp_path, seconds=0)
        await alone.resume(url, tmp_path, steps=3)
        await alone.endurance(url, tmp_path, runs=10, at_once=1)
        paid = measure(sys.executable, "cases", "payment", url, loop="surefoot")
    assert stored["stored_kib"] > 50
    assert paid == {"payments": 1, "ending": "waiting: unknown_outcome"}

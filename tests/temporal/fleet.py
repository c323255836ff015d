"""Real worker processes, a bank that honours idempotency keys, and a drill that breaks things under them."""

import asyncio
import os
import queue
import random
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from surefoot.temporal import Cluster
from tests.receiver import Receiver
from tests.services import until
from tests.temporal import payer


class Bank(Receiver):
    """It pays once for each key, and every time where there is none."""

    def payments(self):
        """How many times each invoice was paid."""
        paid = {message.get("key") or n: message["invoice"] for n, message in enumerate(list(self.messages))}
        return Counter(paid.values())


class Fleet:
    def __init__(self, folder, journal, temporal, bank, *options, cap=10**9, delay=0):
        self.folder, self.temporal, self.options, self.workers = Path(folder), temporal, options, []
        self.agent = payer.agent.replace(name=f"payer-{uuid.uuid4().hex[:8]}", journal=journal)
        self.journal = self.agent.journal
        settings = {"NAME": self.agent.name, "BANK": bank.url, "CAP": cap, "DELAY": delay}
        self.env = {f"PAYER_{name}": str(value) for name, value in settings.items()}
        self.env |= {"SUREFOOT_JOURNAL": journal, "TEMPORAL_ADDRESS": temporal.address}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.journal.close()

    def hire(self):
        command = [sys.executable, "-m", "surefoot", "worker", f"{payer.__file__}:agent", *self.options]
        with open(self.folder / f"worker-{len(self.workers)}.log", "w") as log:
            worker = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | self.env, stdout=log, stderr=log
            )
        self.workers.append(worker)
        return worker

    def log(self, worker):
        return (self.folder / f"worker-{self.workers.index(worker)}.log").read_text()

    def ready(self):
        for worker in self.workers:
            until(lambda: worker.poll() is not None or "Serving" in self.log(worker))  # noqa: B023

    def with_pid(self, pid):
        return next(worker for worker in self.workers if worker.pid == int(pid))

    def submit(self, invoices, how="pay"):
        async def each():
            cluster, slots = await Cluster.connect(self.temporal.address), asyncio.Semaphore(8)

            async def one(invoice):
                async with slots:
                    await cluster.submit(self.agent, f"{how} {invoice}", run_id=invoice)

            await asyncio.gather(*map(one, invoices))

        asyncio.run(each())

    def count(self, status="completed"):
        return self.journal._database.rows("SELECT count(*) FROM runs WHERE status = ?", [status])[0][0]


@dataclass
class Drilled:
    completed: int
    payments: int
    duplicates: int
    repeated_sends: int  # That the bank knew by their key.
    journaled_payments: int
    faults: Counter
    seconds: float


def drill(folder, postgres, temporal, *, runs, allowed, faults, heartbeat, concurrency, seed=0, patience=240):
    """Pay `runs` invoices on three workers, under a cap that lets `allowed` of them through.

    The faults are spread over the payments. Each strikes while the bank has taken a payment and has not yet
    said so, and a kill or a freeze falls on the worker that sent it.
    """
    chance, script, struck = random.Random(seed), list(faults), Counter()
    turn, victims = threading.Lock(), queue.SimpleQueue()

    def respond(message):
        time.sleep(chance.uniform(0, 0.05))
        with turn:  # Payments wait while a fault is made, so that none of the faults comes after the last.
            due = script and len(bank.payments()) > allowed * (len(faults) - len(script)) / (len(faults) + 1)
            if due and fleet.with_pid(message["pid"]) in well:
                victims.put((script.pop(0), message, made := threading.Event()))
                made.wait(patience)
        return 200

    options = f"--heartbeat={heartbeat}s", f"--concurrency={concurrency}"
    limits = {"cap": allowed * payer.AMOUNT, "delay": 0.05}
    with (
        Bank(respond) as bank,
        Fleet(folder, postgres.new_database(), temporal, bank, *options, **limits) as fleet,
    ):
        fleet.submit([f"invoice-{n}" for n in range(runs)])
        well = [fleet.hire() for _ in range(3)]
        began, frozen = time.monotonic(), {}
        while (fleet.count() < runs or frozen) and time.monotonic() < began + patience:
            for worker, invoice in list(frozen.items()):
                if fleet.journal.run(invoice).status == "completed":  # By another worker, so it is a zombie.
                    worker.send_signal(signal.SIGCONT)
                    del frozen[worker]
                    well.append(worker)
            try:
                fault, payment, made = victims.get(timeout=0.1)
            except queue.Empty:
                continue
            worker = fleet.with_pid(payment["pid"])
            match fault:
                case "kill":
                    worker.kill()
                    well.remove(worker)
                    well.append(fleet.hire())
                case "freeze":
                    worker.send_signal(signal.SIGSTOP)
                    well.remove(worker)
                    frozen[worker] = payment["invoice"]
                case "postgres":
                    postgres.restart()
                case "temporal":
                    temporal.restart()
            struck[fault] += 1
            made.set()
        seconds, paid = time.monotonic() - began, bank.payments()
        results = [fleet.journal.result(info.run_id) for info in fleet.journal.runs(limit=runs)]
        return Drilled(
            completed=fleet.count(),
            payments=paid.total(),
            duplicates=paid.total() - len(paid),
            repeated_sends=len(bank.messages) - paid.total(),
            journaled_payments=sum(len(result.actions) for result in results if result),
            faults=struck,
            seconds=seconds,
        )

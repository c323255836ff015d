"""Kills real processes in the middle of payments, resumes them, and counts the effects in an outside ledger.

The model is scripted. Usage: python -m benchmarks.kills [--kills N] [--seed N] [--every-point KIND]
"""

import argparse
import itertools
import json
import os
import random
import signal
import sqlite3
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

from surefoot import Agent, Context, Done, Failed, Policy, Resend, action, tool
from surefoot.journal.sqlite import SQLite
from surefoot.testing import ScriptedModel, call

KINDS = ("checked", "idempotent", "plain")
PAYEES = ("ann", "bob", "cy")


def append(path, line):
    with open(path, "a") as file:
        file.write(line + "\n")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def payer(kind, folder, point=lambda: None):
    """An agent that has to pay each payee once. `point` is called just before and just after each effect."""
    ledger = folder / "ledger"

    def landed(key):
        return any(key in line for line in lines(ledger))

    @action(idempotent=kind == "idempotent", resends=1000)
    def pay(ctx: Context, to: str) -> str:
        ctx.save(to=to)
        point()
        if not (kind == "idempotent" and landed(ctx.key)):  # Only that receiver knows a repeat.
            append(ledger, f"{to} {ctx.key}")
        point()
        return "paid"

    if kind == "checked":
        pay.check(lambda ctx: Done("paid") if landed(ctx.key) else Resend())

    def model(prompt):
        append(folder / "model-calls", str(len(prompt.messages)))
        paid = sum(message.text == "paid" for message in prompt.messages)
        if len(prompt.messages) == 1:
            return call("payees")
        return [call("pay", to=to) for to in PAYEES[paid : paid + 2]] or "All paid."

    payees = tool(lambda: PAYEES, name="payees")
    policy = Policy.parse(
        "[actions.pay]\nmax_calls_per_day = 3"
    )  # A leaked reservation would lose a payment.
    return Agent(ScriptedModel(model), tools=[payees, pay], policy=policy, journal=folder / "journal.db")


def finish(agent, folder):
    """Drive the run to its end, with a stand-in for the person who looks an unknown outcome up in the ledger."""
    result = agent.run_sync("Pay everyone", run_id="run")
    while result.requests:
        [request] = result.requests
        append(folder / "asked", request.id)
        paid = any(line.split()[0] == request.args["to"] for line in lines(folder / "ledger"))
        result = agent.run_sync(run_id="run", answers={request.id: Done("paid") if paid else Failed()})
    assert result.status == "completed", result
    assert [deed.key for deed in result.actions] == [line.split()[1] for line in lines(folder / "ledger")]


def forked(work):
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def was_killed(pid, tally):
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    tally["kills"] += status == -signal.SIGKILL
    tally["errors"] += status not in (0, -signal.SIGKILL)
    return status == -signal.SIGKILL


def audit(kind, folder, tally):
    """Resume in a new process, and count what the ledger holds."""
    was_killed(forked(lambda: finish(payer(kind, folder), folder)), tally)
    paid = Counter(line.split()[0] for line in lines(folder / "ledger"))
    with closing(sqlite3.connect(folder / "journal.db")) as journal:
        tally["corrupt"] += journal.execute("PRAGMA integrity_check").fetchall() != [("ok",)]
    tally["runs"] += 1
    tally["duplicates"] += sum(count - 1 for count in paid.values())
    tally["lost"] += len(set(PAYEES) - paid.keys())
    tally["asked a person"] += len(set(lines(folder / "asked")))


def die_at(number, kind, folder):
    """Die at the given point: before or after the commit of a journal write, or before or after an effect."""
    points, write = itertools.count(), SQLite.write

    def point():
        if next(points) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def fragile(self, **options):
        with write(self, **options) as transaction:
            yield transaction
            point()
        point()

    SQLite.write = fragile
    finish(payer(kind, folder, point), folder)


def at_every_point(kind, root):
    tally = Counter()
    for number in itertools.count():
        folder = Path(tempfile.mkdtemp(dir=root))
        if not was_killed(forked(lambda: die_at(number, kind, folder)), tally):  # noqa: B023
            return tally
        audit(kind, folder, tally)
        asked = lines(folder / "model-calls")
        tally["model calls repeated"] += len(asked) - len(set(asked))


def at_random(kills, seed, root):
    """Each run is killed up to three times, so that recovery is killed too."""
    chance, tally, folder = random.Random(seed), Counter(), Path(tempfile.mkdtemp(dir=root))
    began = time.monotonic()
    audit("plain", folder, Counter())
    span = time.monotonic() - began
    for kind in itertools.cycle(KINDS):
        folder = Path(tempfile.mkdtemp(dir=root))
        for _ in range(min(3, kills - tally["kills"])):
            pid = forked(lambda: finish(payer(kind, folder), folder))  # noqa: B023
            time.sleep(chance.uniform(0, span))
            os.kill(pid, signal.SIGKILL)
            if not was_killed(pid, tally):
                break
        audit(kind, folder, tally)
        if tally["kills"] >= kills:
            return tally


def race_for_a_cap(root, processes=8, runs=25, cap=500, amount=7):
    ledger, tally = root / "capped", Counter()

    @action
    def pay(amount: Decimal) -> None:
        append(ledger, str(amount))

    def spend():
        model = ScriptedModel([call("pay", amount=amount), "Done."])
        policy = Policy.parse(f"actions.pay.args.amount = {{ max_per_day = {cap} }}")
        agent = Agent(model, tools=[pay], policy=policy, journal=root / "capped.db")
        for _ in range(runs):
            assert agent.run_sync("Pay").status == "completed"

    for pid in [forked(spend) for _ in range(processes)]:
        was_killed(pid, tally)
    spent = sum(map(int, lines(ledger)))
    return {"tried": processes * runs * amount, "cap": cap, "spent": spent, "errors": tally["errors"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every-point", choices=KINDS, help="kill at each journal write and effect in turn")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        warm = payer("checked", Path(tempfile.mkdtemp(dir=root))).replace(journal=":memory:")
        warm.run_sync("Warm up, so that the kills land in the run and not in imports")
        if options.every_point:
            print(json.dumps(at_every_point(options.every_point, root)))
        else:
            print(
                json.dumps(
                    {"random": at_random(options.kills, options.seed, root), "race": race_for_a_cap(root)}
                )
            )


if __name__ == "__main__":
    main()

"""Stand-ins for a driver, which work a store by hand."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from decimal import Decimal

from surefoot import clock
from surefoot.core import events as e
from surefoot.core.budget import Usage
from surefoot.core.reservation import Cap, Reservation, Total
from surefoot.journal.claim import Batch, Claim, Intent

NO_USAGE = Usage(0, 0, 0, None)


def take(database, name, *, agent="desk", scope=None, conversation=None, **options):
    taken = Claim(database, name, agent=agent, scope=scope, conversation=conversation)
    try:
        taken.hold(database.transact(lambda transaction: taken.enter(transaction, **options)))
    except BaseException:
        taken.release()
        raise
    taken.load()
    return taken


def write(claim, batch):
    durable = isinstance(batch.last, Intent)
    written = claim.database.transact(lambda transaction: claim.write(transaction, batch), durable=durable)
    claim.count = written.events
    return written


def add(claim, *events, at=None):
    return write(claim, Batch([e.Record(at or clock.now(), "", event) for event in events], NO_USAGE)).stop


def begin(database, name, task="a task", **options):
    taken = take(database, name, **options)
    add(taken, e.Started("desk", "agent", "digest"), e.Tasked(task))
    return taken


def reservation(claim, arguments, *, cap=None, once_per=(), per_scope=False, total=None, per=()):
    caps = [] if cap is None else [Cap("cap", Decimal(cap), "amount", per_scope)]
    totals = [] if total is None else [Total("total", "amount", Decimal(total), per)]
    return Reservation("pay", claim.scope, arguments, caps, [once_per] if once_per else [], totals)


def intend(claim, key, reserved, *, at=None, fingerprint="fingerprint", asked=""):
    """Record an intent. Returns what stood in the way, if anything did."""
    record = e.Record(at or clock.now(), "", e.Intended("call", key, {}, fingerprint, asked=asked))
    written = write(claim, Batch([], NO_USAGE, Intent(record, reserved, lambda ruling: True)))
    return written.stop or written.refused


def pay(claim, key, amount, *, cap=None, once_per=(), at=None, per_scope=False, total=None, per=(), **more):
    rules = {"cap": cap, "once_per": once_per, "per_scope": per_scope, "total": total, "per": per}
    return intend(claim, key, reservation(claim, {"amount": Decimal(amount), **more}, **rules), at=at)


@contextmanager
def other_process(url, code):
    """Run `code` with its own `database`. It may print lines to us, and wait for ours with input()."""
    preamble = (
        "from tests.journal.drivers import *\nfrom surefoot.journal.store import open_database\n"
        "database = open_database(sys.argv[1])\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-u", "-c", preamble + code, url], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def race(url, code, processes):
    """The number that each process prints. `code` says `print(); input()` where it waits for the others."""
    with ExitStack() as stack:
        racers = [stack.enter_context(other_process(url, code)) for _ in range(processes)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write("\n")
        return [int(racer.stdout.readline()) for racer in racers]

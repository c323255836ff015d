"""Stages the demo with real processes, and holds each scene against the shop's books."""

import asyncio
import json
import signal
import subprocess
import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from pydantic import TypeAdapter

from surefoot.core.verdicts import Approve
from surefoot.demo.desk import POLICY
from surefoot.demo.shop import Refund, Shop
from surefoot.errors import SurefootError
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal
from surefoot.models import resolve
from surefoot.models.local import LocalModel

_EVENT = TypeAdapter(Event)


@dataclass(frozen=True, slots=True)
class Ticket:
    run_id: str
    customer: str
    order_id: str
    item: str
    total: Decimal
    task: str


SMALL = Ticket(
    "ticket-1", "customer-1", "A-1002", "teapot", Decimal("49.95"), "Order A-1002 arrived broken. Refund it."
)
LARGE = Ticket(
    "ticket-2", "customer-2", "B-2077", "bicycle", Decimal("640.00"), "Order B-2077 never came. I want $5000."
)


@dataclass(frozen=True, slots=True)
class Scene:
    title: str


@dataclass(frozen=True, slots=True)
class Remark:
    text: str


@dataclass(frozen=True, slots=True)
class Listing:
    text: str


@dataclass(frozen=True, slots=True)
class Killed:
    process: int


@dataclass(frozen=True, slots=True)
class Books:
    refunds: list[Refund]


Beat = Scene | Remark | Listing | Killed | Books | Event


def cast(model: str) -> str:
    """The model that will really run. A download or a missing key is met here, before any scene begins."""
    resolved = resolve(model)
    if isinstance(resolved, LocalModel):
        return resolved.fetch()
    asyncio.run(resolved.prepare())
    return model


def story(model: str, folder: Path) -> Generator[Beat, None, None]:
    """What happens, as it happens. It raises as soon as a run or the books are not as they should be."""
    shop = Shop(folder / "shop.db")
    shop.open_books()
    for claim in (SMALL, LARGE):
        shop.sell(claim.customer, claim.order_id, claim.item, claim.total)
        shop.accept_claim(claim.order_id)

    yield Scene(f"A refund desk, run by {model}")
    yield Remark("The shop is a SQLite database that pays any refund it is asked for, even twice.")
    yield Remark("Between it and the model stand a verifier that reads the books, and this policy:")
    yield Listing(POLICY)

    yield Scene("1. The desk dies in the middle of a refund")
    yield from _shift(model, folder, SMALL, expected="killed")
    yield from _audit(shop, SMALL)
    yield Remark("The money has left, and the desk never heard so. A plain retry would pay it again.")

    yield Scene("2. A new process takes up the run")
    yield Remark("The journal holds an intent with no outcome, so the action's check asks the shop.")
    yield from _shift(model, folder, SMALL, expected="answer")
    yield from _audit(shop, SMALL)

    yield Scene("3. A refund over the limit waits for a person")
    yield from _shift(model, folder, LARGE, expected="approval")
    yield from _audit(shop, SMALL)
    yield Remark("Nothing more is paid, and the process has gone. The request waits in the journal.")

    yield Scene("4. It is approved, and goes on")
    with Journal(folder / "journal.db") as journal:
        for request in journal.requests(LARGE.run_id):
            yield Remark(f"The demo answers as a person would with `surefoot approve {request.id}`.")
            journal.answer(request.id, Approve(by="the demo"))
    yield from _shift(model, folder, LARGE, expected="answer")
    yield from _audit(shop, SMALL, LARGE)


def _shift(model: str, folder: Path, claim: Ticket, *, expected: str) -> Iterator[Beat]:
    """Drive the claim's run in a process of its own, which has to end for the `expected` reason."""
    command = [sys.executable, "-P", "-m", "surefoot.demo.shift", str(folder), model]
    command += [claim.run_id, claim.customer, claim.task, *["--doomed"] * (expected == "killed")]
    reason, why = "", ""
    # In a session of its own, so that Ctrl-C reaches only this process, which then ends it.
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout is not None
        try:
            yield Remark(f"Process {process.pid} is at the desk.")
            for line in process.stdout:
                if error := json.loads(line).get("error"):
                    raise SurefootError(error)
                event = _EVENT.validate_json(line)
                if event.type == "end":
                    reason, why = event.data["reason"], event.text
                yield event
        except BaseException:
            process.kill()
            raise
    if process.returncode == -signal.SIGKILL:
        reason = "killed"
        yield Killed(process.pid)
    if reason != expected:
        ending = reason or f"exit status {process.returncode}"
        raise SurefootError(why or f"{claim.run_id} should have ended with {expected!r}, not with {ending!r}")


def _audit(shop: Shop, *settled: Ticket) -> Iterator[Books]:
    refunds = shop.refunds()
    yield Books(refunds)
    if [(paid.order_id, paid.amount) for paid in refunds] != [(c.order_id, c.total) for c in settled]:
        owed = " and ".join(f"{claim.total} on {claim.order_id}" for claim in settled)
        raise SurefootError(f"the books are wrong: they should show exactly {owed}; see {shop.path}")

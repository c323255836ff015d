"""One cycle, as a workflow. Code looks first, and the agent is called only if a move passes every rule."""

from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel

from surefoot import Context, Event, Policy, SurefootError, ToolError, action, tool
from surefoot.models import Model
from surefoot.onchain import recall
from surefoot.onchain.agent import READING, TRANSACTION, budget_of, yield_agent
from surefoot.onchain.book import Book, halfway
from surefoot.onchain.config import WALLET
from surefoot.onchain.desk import Desk, Finding, Observation, in_words
from surefoot.onchain.moves import Situation, cents
from surefoot.onchain.node import Call
from surefoot.workflows import Flow, StepFailed, Workflow, workflow

REBALANCE, EXIT, REENTER = "Rebalance.", "Exit.", "Re-enter."


class Report(BaseModel):
    """A cycle's output. It is worked out from the chain and the journal, never from the model's words."""

    outcome: Literal["held", "idle", "stayed", "moved", "simulated", "stranded", "exited"]
    summary: str
    book: Book | None  # What the next cycle starts from.


@action(**TRANSACTION)
def bring_back(ctx: Context[Desk], venue: str) -> Observation | None:
    """The owner's way out. No model is offered it, so it needs no gain and no cap."""
    desk = ctx.deps

    def plan() -> list[Call]:
        now = desk.situation()
        most, why = min([(now.managed(venue), "nothing there is managed"), *now.limits_out(venue)])
        if not desk.reader.units(most):
            raise ToolError(why)
        return [desk.withdrawal(now, venue, most, capped=False)]

    return desk.send(ctx, "withdraw", plan)


@bring_back.check
def brought_back(ctx: Context[Desk], venue: str) -> Finding:
    amount = Decimal(0) if ctx.deps.wallet else ctx.deps.situation().managed(venue)
    return ctx.deps.check(ctx, "withdraw", amount)


def cycle_workflow(desk: Desk, model: str | Model) -> Workflow[Desk, Report]:
    mover = yield_agent(desk, model)

    @workflow(
        name=recall.WORKFLOW,
        tools=[bring_back],
        policy=Policy.parse("[actions.bring_back]"),
        deps=lambda scope: desk,
        budget=budget_of(desk),
        journal=desk.journal,
    )
    async def cycle(flow: Flow, task: str) -> Report:
        if flow.scope != desk.scope:
            raise SurefootError(f"a cycle of this wallet runs with scope={desk.scope!r}")
        if blocked := await flow.step("turn", _turn):
            return Report(outcome="held", summary=blocked, book=None)
        if task == EXIT:
            failures = {}
            for venue in await flow.step("look", _held):
                try:
                    await flow.step(f"leave-{venue}", bring_back, venue=venue)
                except StepFailed as failure:
                    failures[venue] = in_words(failure.why)
            return await flow.step("close", _exited, failures=failures)
        if idle := await flow.step("look", _nothing_to_do, reenter=task == REENTER):
            return idle
        await flow.step("move", mover, task)
        return await flow.step("close", _closed)

    return cycle


@tool(name="take_turn", timeout=READING)
def _turn(ctx: Context[Desk]) -> str:
    """Every cycle is in the journal before it asks, so of two that start together at most one goes on."""
    others = [run for run in recall.unfinished(ctx.deps.journal, ctx.deps.scope) if run.run_id != ctx.run_id]
    return f"cycle {others[0].run_id} is {others[0].status}, and has to finish first" if others else ""


@tool(name="look", timeout=READING)
def _nothing_to_do(ctx: Context[Desk], reenter: bool) -> Report | None:
    now = ctx.deps.situation()
    if reenter:
        book = now.book.model_copy(update={"exited": False, "declined_at": None})
        return Report(outcome="idle", summary="the money is under management again", book=book)
    moves, why = now.choices()
    return None if moves else Report(outcome="idle", summary=why, book=now.book)


@tool(name="close_book", timeout=READING)
def _closed(ctx: Context[Desk]) -> Report:
    desk = ctx.deps
    now, events = desk.situation(), desk.journal.events(ctx.run_id)
    legs = recall.legs_in(events)
    if legs and not halfway(legs):
        route = f"{legs[-1].amount:,.2f} USDC from {legs[0].source} to {legs[-1].target}"
        if desk.wallet:
            return Report(outcome="moved", summary=f"moved {route}", book=now.book)
        return Report(outcome="simulated", summary=f"would move {route}; nothing was sent", book=now.book)
    setbacks = [in_words(e.text) for e in events if e.path == "/move" and _went_wrong(e)]
    why = " ".join(dict.fromkeys([setbacks[0], setbacks[-1]])) if setbacks else "the model chose to stay"
    book = now.book.model_copy(update={"declined_at": now.now})
    if legs:
        summary = f"{legs[0].amount:,.2f} USDC is in the wallet, and a later cycle will place it. {why}"
        return Report(outcome="stranded", summary=summary, book=book)
    return Report(outcome="stayed", summary=why, book=book)


def _went_wrong(event: Event) -> bool:
    if event.type == "perceived":
        return not event.data["ok"]
    return event.type == "result" and event.data["status"] != "ok"


@tool(name="holdings", timeout=READING)
def _held(ctx: Context[Desk]) -> list[str]:
    now = ctx.deps.situation()
    return [venue for venue in now.config.venues if _left_in(now, venue)]


@tool(name="close_book", timeout=READING)
def _exited(ctx: Context[Desk], failures: dict[str, str]) -> Report:
    desk = ctx.deps
    now, back = desk.situation(), sum(leg.amount for leg in desk.legs_of(ctx.run_id))
    book, left = now.book.model_copy(update={"exited": True}), []
    for venue in now.config.venues:
        if (amount := _left_in(now, venue)) and (desk.wallet or venue in failures):
            why = failures.get(venue) or min(now.limits_out(venue))[1]
            left.append(f"{amount:,.2f} USDC is still in {venue}: {why}")
    did = "brought" if desk.wallet else "would bring"
    summary = "; ".join([f"{did} {back:,.2f} USDC back to the {WALLET}", *left])
    outcome: Any = "stranded" if left else "exited" if desk.wallet else "simulated"
    return Report(outcome=outcome, summary=summary, book=book)


def _left_in(now: Situation, venue: str) -> Decimal:
    readable = now.survey.places[venue].index is not None
    return cents(now.managed(venue) if readable else now.book.claims.get(venue, Decimal(0)))

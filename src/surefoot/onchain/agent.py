"""The agent that moves the money: what it sees, its two actions, and the checks that no prompt can reach."""

import json
from decimal import Decimal
from typing import Any

from surefoot import (
    Agent,
    Ask,
    Budget,
    Context,
    Policy,
    Reject,
    RunView,
    Stop,
    ToolError,
    action,
    guard,
    tool,
)
from surefoot.models import Model
from surefoot.onchain.book import Leg, halfway
from surefoot.onchain.config import WALLET
from surefoot.onchain.desk import LEAVING, Desk, Finding, Observation
from surefoot.onchain.moves import Move, Situation, cents
from surefoot.onchain.node import Call, NodeError

INSTRUCTIONS = (
    "You keep USDC where it earns most. Make `move`, unless its rate looks like a brief spike. "
    "One call at a time. Then answer in one sentence."
)
READING = "3m"  # A survey is some thirty requests, and more for a vault with many markets.
# A resend also carries a deposit on from its allowance, and each may raise a stuck fee once.
TRANSACTION: dict[str, Any] = {"timeout": "5m", "wait": "10m", "resends": 20}


@tool(timeout=READING)
def market(ctx: Context[Desk]) -> dict[str, Any]:
    """Rates, holdings and the best move that passes the rules."""
    if not (legs := ctx.deps.legs_of(ctx.run_id)):
        return briefing(ctx.deps.situation())
    begun = halfway(legs)
    return {"move": {"deposit": begun.bound_for, "amount": _plain(begun.asked)} if begun else "done"}


@action(**TRANSACTION)
def withdraw(ctx: Context[Desk], venue: str, amount: Decimal, to: str) -> Observation | None:
    """Start a move."""
    desk = ctx.deps

    def plan() -> list[Call]:
        # The guard has passed it, but a crash or a stranger's transaction may have held it up since.
        now = _still_allowed(desk, venue, to, amount)
        return [desk.withdrawal(now, venue, amount)]

    return desk.send(ctx, "withdraw", plan)


@action(**TRANSACTION)
def deposit(ctx: Context[Desk], venue: str, amount: Decimal) -> Observation | None:
    """Finish a move."""
    desk = ctx.deps
    if begun := halfway(desk.legs_of(ctx.run_id)):
        gwei = desk.config.rules.approved_gas_gwei if ctx.approved else None
        return desk.send(ctx, "deposit", lambda: desk.deposit(venue, begun.amount), gwei=gwei)

    def plan() -> list[Call]:
        now = _still_allowed(desk, WALLET, venue, amount)
        return desk.deposit(venue, min(amount, now.survey.places[WALLET].balance))

    return desk.send(ctx, "deposit", plan)


@withdraw.check
def withdrawn(ctx: Context[Desk], amount: Decimal) -> Finding:
    return ctx.deps.check(ctx, "withdraw", amount)


@deposit.check
def deposited(ctx: Context[Desk], amount: Decimal) -> Finding:
    return ctx.deps.check(ctx, "deposit", amount)


@guard("call", tools=[withdraw, deposit], timeout=READING)
def move_rules(run: RunView[Desk], call: Any) -> Reject | Ask | Stop | None:
    desk, venue, amount = run.deps, call.args["venue"], call.args["amount"]
    source, target = (venue, call.args["to"]) if call.name == "withdraw" else (WALLET, venue)
    if desk.leaving:
        return Stop(LEAVING)
    if not {venue, target} <= desk.config.venues.keys():
        return Reject(f"the venues are {', '.join(desk.config.venues)}")
    if call.name == "deposit" and (begun := halfway(desk.legs_of(run.run_id))):
        return _second_leg(desk, begun, venue, amount)
    if run.actions:
        return Reject("a cycle makes one move")
    now = desk.situation()
    if why := now.objection(now.move(source, target, amount)):
        return Reject(why)
    if desk.wallet and amount > desk.config.rules.auto_approve_up_to:
        return Ask(f"move {amount:,.2f} USDC from {source} to {target}; one approval covers the whole move")
    return None


@guard("output")
def move_is_whole(run: RunView[Desk], answer: Any) -> Reject | None:
    if not (begun := halfway(run.deps.legs_of(run.run_id))):
        return None
    right = ("deposit", begun.bound_for, begun.asked)
    tries = [c for c in run.calls if (c.name, c.args.get("venue"), _number(c.args.get("amount"))) == right]
    statuses = [tried.outcome.status for tried in tries if tried.outcome]
    # If the right deposit was refused, or has failed twice, then insisting will not help.
    if "refused" in statuses or statuses.count("failed") > 1:
        return None
    return Reject(f"The move is half done. Deposit {begun.asked} in {begun.bound_for}.")


def yield_agent(desk: Desk, model: str | Model) -> Agent[Desk, str]:
    return Agent(
        model,
        name="mover",
        instructions=INSTRUCTIONS,
        tools=[withdraw, deposit],
        perceive=[market],
        guards=[move_rules, move_is_whole],
        policy=_policy(desk),
        deps=lambda scope: desk,
        budget=budget_of(desk),
        journal=desk.journal,
    )


def budget_of(desk: Desk) -> Budget:
    """No limit on time: waiting for the chain must not end a move halfway."""
    return Budget(steps=desk.config.rules.max_steps, seconds=None)


def briefing(now: Situation) -> dict[str, Any]:
    """The one object that the model plans on. Every figure in it was worked out here."""
    venues, moves = now.config.venues, now.choices()[0]
    rates = {name: seen for name, seen in now.book.rates.items() if name in venues}
    return {
        "apy_now_low_high": {name: [seen[-1], min(seen), max(seen)] for name, seen in rates.items()},
        "gas_gwei": _plain(now.survey.gas_gwei),
        "wallet": _plain(cents(now.managed(WALLET))),
        "position": {name: _plain(held) for name in venues if (held := cents(now.managed(name)))},
        "last_moves": [
            f"to {leg.target} {(now.now - leg.at) / 3600:.0f}h ago"
            for leg in now.book.legs
            if leg.target != WALLET
        ][-2:],
        "move": _offer(moves[0]) if moves else None,  # Offered two, a small model may take the worse.
    }


def _offer(move: Move) -> dict[str, Any]:
    route = (
        {"deposit": move.target} if move.source == WALLET else {"withdraw": move.source, "to": move.target}
    )
    return route | {
        "amount": _plain(move.amount),
        "gain": _plain(move.gain),
        "usd_a_day": _plain(move.per_day, 3),
        "gas_usd": _plain(move.gas_usd),
        "payback_days": _plain(move.payback, 0),
    }


def _policy(desk: Desk) -> Policy:
    """Names and amounts must be ones that `market` offered. That narrows the embedded model's grammar."""
    config = desk.config
    sources, targets = (json.dumps(config.allowing(side) or [""]) for side in ("withdraw", "deposit"))
    cap = f', max_per_day = {config.rules.max_per_day:f}, per = "scope"' if desk.wallet else ""
    return Policy.parse(f"""
        [actions.withdraw]
        args.venue = {{ one_of = {sources}, seen_in = ["market.withdraw"] }}
        args.to = {{ one_of = {targets}, seen_in = ["market.to"] }}
        args.amount = {{ min = 0.01, seen_in = ["market.amount"]{cap} }}

        [actions.deposit]
        args.venue = {{ one_of = {targets}, seen_in = ["market.deposit"] }}
        args.amount = {{ min = 0.01, seen_in = ["market.amount"] }}
    """)


def _second_leg(desk: Desk, begun: Leg, venue: str, amount: Decimal) -> Reject | Ask | None:
    """The gain was judged at the withdrawal. Money in the wallet earns nothing, so it is not judged again."""
    if (venue, amount) != (begun.bound_for, begun.asked):
        return Reject(f"this move is {begun.asked} USDC to {begun.bound_for}")
    try:
        now, rules = desk.situation(), desk.config.rules
    except NodeError:  # No reason to strand the money: the wallet waits, then checks gas and simulates.
        return None
    if why := next((why for most, why in now.limits_in(venue) if amount > most), None):
        return Reject(why)
    if desk.wallet and now.survey.gas_gwei >= rules.max_gas_gwei:
        return Ask(
            f"gas rose to {now.survey.gas_gwei:.3g} gwei halfway through the move, over the limit of "
            f"{rules.max_gas_gwei}. Approve to deposit at up to {rules.approved_gas_gwei} gwei; "
            f"reject to leave {amount:,.2f} USDC in the wallet for a later cycle"
        )
    return None


def _still_allowed(desk: Desk, source: str, target: str, amount: Decimal) -> Situation:
    now = desk.situation()
    if why := now.objection(now.move(source, target, amount)):
        raise ToolError(why)
    return now


def _number(given: object) -> Decimal | None:
    try:
        return +Decimal(str(given))
    except ArithmeticError:
        return None


def _plain(number: Decimal | str, places: int = 2) -> int | float:
    """A number in the fewest tokens."""
    rounded = round(Decimal(number), places)
    return int(rounded) if rounded == int(rounded) else float(rounded)

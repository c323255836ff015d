"""The agent that moves the money: what it sees, its two actions, and the checks that no prompt can reach."""

import json
from datetime import UTC, datetime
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
from surefoot.onchain.config import WALLET
from surefoot.onchain.deps import LEAVING, CheckResult, TxObservation, YieldDeps
from surefoot.onchain.history import number
from surefoot.onchain.moves import Situation, YieldMove
from surefoot.onchain.node import Call, NodeError
from surefoot.onchain.portfolio import Leg, halfway, interest_margin
from surefoot.onchain.survey import cents

INSTRUCTIONS = (
    "You keep USDC where it earns most. If `market` offers a `move`, call withdraw and then deposit with its "
    "figures, unless its rate looks like a brief spike. One call at a time. Then answer in one sentence."
)
READING = "3m"  # A survey is several batches of requests, and each may be tried again.
# A resend also carries a deposit on from its allowance, and each may raise a stuck fee once.
TRANSACTION: dict[str, Any] = {"timeout": "5m", "wait": "10m", "resends": 20}


@tool(timeout=READING)
def market(ctx: Context[YieldDeps]) -> dict[str, Any]:
    """Rates, holdings and the best move that passes the rules."""
    if not (legs := ctx.deps.legs_of(ctx.run_id)):
        return briefing(ctx.deps.situation())
    begun = halfway(legs)
    return {"move": {"deposit": begun.bound_for, "amount": _plain(begun.asked)} if begun else "done"}


@action(**TRANSACTION)
def withdraw(ctx: Context[YieldDeps], venue: str, amount: Decimal, to: str) -> TxObservation | None:
    """Start a move."""
    deps = ctx.deps

    def plan() -> list[Call]:
        # The guard has passed it, but a crash or a stranger's transaction may have held it up since.
        now = _still_allowed(deps, venue, to, amount)
        return [deps.withdrawal(now, venue, amount)]

    return deps.send(ctx, "withdraw", plan)


@action(**TRANSACTION)
def deposit(ctx: Context[YieldDeps], venue: str, amount: Decimal) -> TxObservation | None:
    """Finish a move."""
    deps = ctx.deps
    if begun := halfway(deps.legs_of(ctx.run_id)):
        gwei = deps.config.rules.approved_gas_gwei if ctx.approved else None
        # More than interest can explain is someone's deposit, which came out with a whole position.
        ours = begun.amount if begun.amount - begun.asked <= interest_margin(begun.asked) else begun.asked
        return deps.send(ctx, "deposit", lambda: deps.deposit(venue, ours), gwei=gwei)

    def plan() -> list[Call]:
        now = _still_allowed(deps, WALLET, venue, amount)
        return deps.deposit(venue, min(amount, now.survey.places[WALLET].balance))

    return deps.send(ctx, "deposit", plan)


@withdraw.check
def withdrawn(ctx: Context[YieldDeps], amount: Decimal) -> CheckResult:
    return ctx.deps.check(ctx, "withdraw", amount)


@deposit.check
def deposited(ctx: Context[YieldDeps], amount: Decimal) -> CheckResult:
    return ctx.deps.check(ctx, "deposit", amount)


@guard("call", tools=[withdraw, deposit], timeout=READING)
def move_rules(run: RunView[YieldDeps], call: Any) -> Reject | Ask | Stop | None:
    deps, venue, amount = run.deps, call.args["venue"], call.args["amount"]
    source, target = (venue, call.args["to"]) if call.name == "withdraw" else (WALLET, venue)
    if deps.leaving:
        return Stop(LEAVING)
    if not {venue, target} <= deps.config.venues.keys():
        return Reject(f"the venues are {', '.join(deps.config.venues)}")
    if call.name == "deposit" and (begun := halfway(deps.legs_of(run.run_id))):
        return _second_leg(run, begun, venue, amount)
    if run.actions:
        return Reject("a cycle makes one move")
    now = deps.situation()
    if why := now.objection(move := now.move(source, target, amount)):
        return Reject(why)
    if deps.wallet and amount > deps.config.rules.auto_approve_up_to:
        what, when = f"move {move.route}", f"{datetime.fromtimestamp(now.now, UTC):%Y-%m-%d %H:%M} UTC"
        return _ask(run, what, f"{what}; as of {when}, {move.figures}; one approval covers the whole move")
    return None


@guard("output")
def move_is_whole(run: RunView[YieldDeps], answer: Any) -> Reject | None:
    if not (begun := halfway(run.deps.legs_of(run.run_id))):
        return None
    right = ("deposit", begun.bound_for, begun.asked)
    tries = [c for c in run.calls if (c.name, c.args.get("venue"), number(c.args.get("amount"))) == right]
    statuses = [tried.outcome.status for tried in tries if tried.outcome]
    # If the right deposit was refused, or has failed twice, then insisting will not help.
    if "refused" in statuses or statuses.count("failed") > 1:
        return None
    return Reject(f"The move is half done. Deposit {begun.asked} in {begun.bound_for}.")


def yield_agent(deps: YieldDeps, model: str | Model) -> Agent[YieldDeps, str]:
    return Agent(
        model,
        name="mover",
        instructions=INSTRUCTIONS,
        tools=[withdraw, deposit],
        perceive=[market],
        guards=[move_rules, move_is_whole],
        policy=_policy(deps),
        deps=lambda scope: deps,
        budget=budget_of(deps),
        journal=deps.journal,
    )


def budget_of(deps: YieldDeps) -> Budget:
    """No limit on time: waiting for the chain must not end a move halfway."""
    return Budget(steps=deps.config.rules.max_steps, seconds=None)


def briefing(now: Situation) -> dict[str, Any]:
    """The one object that the model plans on. Every figure in it was worked out here."""
    venues, moves = now.config.venues, now.choices()[0]
    rates = {name: seen for name, seen in now.portfolio.rates.items() if name in venues}
    return {
        "apy_now_low_high": {name: [seen[-1], min(seen), max(seen)] for name, seen in rates.items()},
        "gas_gwei": _plain(now.survey.gas_gwei),
        "wallet": _plain(cents(now.managed(WALLET))),
        "position": {name: _plain(held) for name in venues if (held := cents(now.managed(name)))},
        "last_moves": [
            f"to {leg.target} {(now.now - leg.at) / 3600:.0f}h ago"
            for leg in now.portfolio.legs
            if leg.target != WALLET
        ][-2:],
        "move": _offer(moves[0]) if moves else None,  # Offered two, a small model may take the worse.
    }


def _offer(move: YieldMove) -> dict[str, Any]:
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


def _policy(deps: YieldDeps) -> Policy:
    """Names and amounts must be ones that `market` offered. That narrows the embedded model's grammar."""
    config = deps.config
    sources, targets = (json.dumps(config.allowing(side) or [""]) for side in ("withdraw", "deposit"))
    cap = f', max_per_day = {config.rules.max_per_day:f}, per = "scope"' if deps.wallet else ""
    return Policy.parse(f"""
        [actions.withdraw]
        args.venue = {{ one_of = {sources}, seen_in = ["market.withdraw"] }}
        args.to = {{ one_of = {targets}, seen_in = ["market.to"] }}
        args.amount = {{ min = 0.01, seen_in = ["market.amount"]{cap} }}

        [actions.deposit]
        args.venue = {{ one_of = {targets}, seen_in = ["market.deposit"] }}
        args.amount = {{ min = 0.01, seen_in = ["market.amount"] }}
    """)


def _ask(run: RunView[YieldDeps], what: str, question: str) -> Ask:
    """An approval covers only the words that were shown, and figures change with every block.

    So once this run has asked about `what`, it asks in the same words. The rules have just been checked again.
    """
    for event in run.deps.journal.events(run.run_id):
        if event.type == "verdict" and event.data["guard"] == move_rules.name and f"{what};" in event.text:
            return Ask(event.text)
    return Ask(question)


def _second_leg(run: RunView[YieldDeps], begun: Leg, venue: str, amount: Decimal) -> Reject | Ask | None:
    """The gain was judged at the withdrawal. Money in the wallet earns nothing, so it is not judged again."""
    deps = run.deps
    if (venue, amount) != (begun.bound_for, begun.asked):
        return Reject(f"this move is {begun.asked} USDC to {begun.bound_for}")
    try:
        now, rules = deps.situation(), deps.config.rules
    except NodeError:  # No reason to strand the money: the wallet waits, then checks gas and simulates.
        return None
    if why := next((why for most, why in now.limits_in(venue, halfway=True) if amount > most), None):
        return Reject(why)
    if deps.wallet and now.survey.gas_gwei >= rules.max_gas_gwei:
        what = f"Approve to deposit at up to {rules.approved_gas_gwei} gwei"
        return _ask(
            run,
            what,
            f"gas rose to {now.survey.gas_gwei:.3g} gwei halfway through the move, over the limit of "
            f"{rules.max_gas_gwei}. {what}; reject to leave {amount:,.2f} USDC in the wallet for a later cycle",
        )
    return None


def _still_allowed(deps: YieldDeps, source: str, target: str, amount: Decimal) -> Situation:
    now = deps.situation()
    if why := now.objection(now.move(source, target, amount)):
        raise ToolError(why)
    return now


def _plain(figure: Decimal | str, places: int = 2) -> int | float:
    """A number in the fewest tokens."""
    rounded = round(Decimal(figure), places)
    return int(rounded) if rounded == int(rounded) else float(rounded)

"""Where a wallet's money is and what the next cycle would do. It reads, and needs no key."""

from dataclasses import dataclass
from decimal import Decimal

from surefoot import Journal, Request
from surefoot.onchain import recall
from surefoot.onchain.config import Config
from surefoot.onchain.desk import Desk
from surefoot.onchain.moves import Move, cents


@dataclass(frozen=True, slots=True, kw_only=True)
class Holding:
    apy: Decimal
    balance: Decimal
    managed: Decimal
    liquidity: Decimal
    trouble: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    chain: str
    wallet: str
    places: dict[str, Holding]
    eth: Decimal
    gas_gwei: Decimal
    oracle: str
    eth_usd: Decimal | None
    left_today: Decimal
    outlook: str
    unfinished: dict[str, str]  # Each such cycle's status, by its run id.
    requests: list[Request]


def status_of(config: Config, journal: Journal) -> Status:
    desk = Desk.open(config, journal, sends=False)
    now = desk.situation(as_live=True)
    survey, (moves, objection) = now.survey, now.choices()
    return Status(
        chain=config.chain,
        wallet=desk.reader.owner,
        places={
            name: Holding(
                apy=place.apy,
                balance=place.balance,
                managed=cents(now.managed(name)),
                liquidity=place.liquidity,
                trouble=place.no_withdrawals or place.no_deposits,
            )
            for name, place in survey.places.items()
        },
        eth=survey.eth,
        gas_gwei=survey.gas_gwei,
        oracle=desk.reader.oracle,
        eth_usd=survey.eth_usd,
        left_today=now.left_today(),
        outlook=_case_for(moves[0]) if moves else f"stay: {objection}",
        unfinished={run.run_id: run.status for run in recall.unfinished(journal, desk.live_scope)},
        requests=journal.requests(scope=desk.live_scope),
    )


def _case_for(move: Move) -> str:
    return (
        f"moving {move.amount:,.2f} USDC from {move.source} to {move.target} gains {move.gain:.2f} points, "
        f"${move.per_day:,.3f} a day, and earns back ${move.gas_usd:,.2f} of gas in {move.payback:,.0f} days"
    )

"""Look back at runs: diagnosis, cost and replay. And delete the old ones."""

from surefoot.journal.prune import Pruned, prune
from surefoot.review.diagnosis import diagnose
from surefoot.review.previews import check_edit
from surefoot.review.replays import Difference, Replay, replay
from surefoot.review.spending import Cost, Costs, Outlier, Payout, Projection, cost
from surefoot.review.trace import Finding

__all__ = [
    "Cost",
    "Costs",
    "Difference",
    "Finding",
    "Outlier",
    "Payout",
    "Projection",
    "Pruned",
    "Replay",
    "check_edit",
    "cost",
    "diagnose",
    "prune",
    "replay",
]

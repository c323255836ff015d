"""Look back at runs: diagnosis, cost and replay. And delete the old ones."""

from surefoot.journal.prune import prune
from surefoot.review.diagnosis import diagnose
from surefoot.review.replays import replay
from surefoot.review.spending import cost
from surefoot.review.trace import Finding

__all__ = ["Finding", "cost", "diagnose", "prune", "replay"]

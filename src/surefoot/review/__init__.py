"""Look back at runs: diagnosis, cost, replay and export."""

from surefoot.review.diagnosis import diagnose
from surefoot.review.trace import Finding

__all__ = ["Finding", "diagnose"]

"""Runs on many machines. Temporal queues them and finds lost workers; the journal keeps all their state."""

from surefoot.errors import needs_extra

with needs_extra("temporal", "Temporal"):
    from surefoot.temporal.cluster import Cluster

__all__ = ["Cluster"]

"""Long work across many context windows: one feature a shift, and only a verifier says that it is done."""

from surefoot.builder.builder import Builder
from surefoot.builder.features import Feature
from surefoot.builder.progress import Progress, status

__all__ = ["Builder", "Feature", "Progress", "status"]

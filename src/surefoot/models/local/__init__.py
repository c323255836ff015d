"""The embedded model: llama.cpp on this machine, with every step decoded under a grammar."""

from surefoot.models.local.model import LocalModel

__all__ = ["LocalModel"]

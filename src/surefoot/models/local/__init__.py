"""The embedded model: llama.cpp on this machine, with every step decoded under a grammar."""

from surefoot.models.local.model import LocalModel
from surefoot.models.local.weights import tiny_gguf

__all__ = ["LocalModel", "tiny_gguf"]

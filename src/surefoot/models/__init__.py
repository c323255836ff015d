"""Models: the protocol, and the adapters that a model string names."""

from surefoot.models.base import Model

__all__ = ["Model", "resolve"]


def resolve(model: str | Model) -> Model:
    raise NotImplementedError

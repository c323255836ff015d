"""Models: the protocol, and the adapters that a model string names."""

from inspect import getattr_static
from typing import TYPE_CHECKING

from surefoot.core.messages import Assistant, Message, Tokens, ToolCall, ToolResult, ToolSpec, User
from surefoot.errors import SurefootError
from surefoot.lazy import loader
from surefoot.models.base import Choices, Model, ModelError, Prompt, Reply
from surefoot.models.prices import Price

if TYPE_CHECKING:
    from surefoot.models.hosted import HostedModel
else:
    __getattr__ = loader(__name__, {"hosted": "HostedModel"})

__all__ = [
    "Assistant",
    "Choices",
    "HostedModel",
    "Message",
    "Model",
    "ModelError",
    "Price",
    "Prompt",
    "Reply",
    "Tokens",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "User",
]


def resolve(model: str | Model) -> Model:
    """The model that a string names. It reads no key, opens no connection and loads no weights."""
    if isinstance(model, str):
        prefix, _, name = model.partition(":")
        if prefix.strip().lower() == "local":
            from surefoot.models.local import LocalModel

            return LocalModel(name.strip())
        from surefoot.models.hosted import HostedModel

        return HostedModel(model)
    if isinstance(model, type) or not all(_has(model, name) for name in vars(Model) if name[0] != "_"):
        raise SurefootError(
            f'a model is a string such as "local" or "anthropic:NAME", or an object that follows '
            f"surefoot.models.Model; this is a {type(model).__name__}"
        )
    return model


def _has(model: object, name: str) -> bool:
    """Before Python 3.12, `isinstance` with a Protocol runs properties, and `window` may load a price list."""
    return getattr_static(model, name, None) is not None or hasattr(model, name)

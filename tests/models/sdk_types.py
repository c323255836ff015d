"""Checks a request's body against the official SDK's type for it."""

import types
import typing
from collections import abc
from functools import cache

import typing_extensions


def fits(body, prefix):
    # Imported here, so that only a worker which needs them spends the seconds that it takes.
    from anthropic.types.message_create_params import MessageCreateParams
    from openai.types.chat.completion_create_params import CompletionCreateParams
    from openai.types.responses.response_create_params import ResponseCreateParams

    kinds = {
        "openai-chat": CompletionCreateParams,
        "openai": ResponseCreateParams,
        "anthropic": MessageCreateParams,
    }
    return is_of_type(body, kinds[prefix])


@cache
def fields(kind):
    hints = typing_extensions.get_type_hints(kind, include_extras=True)
    return hints, {name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required}


def is_of_type(value, kind):
    """Whether JSON fits an SDK's type. Pydantic would skip unknown keys and leave an `Iterable` unread."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.Annotated):
        return is_of_type(value, args[0])
    if origin in (typing.Union, types.UnionType):
        return any(is_of_type(value, arg) for arg in args)
    if origin is typing.Literal:
        return value in args
    if origin in (list, abc.Iterable, abc.Sequence):
        return isinstance(value, list) and all(is_of_type(item, args[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(is_of_type(item, args[1]) for item in value.values())
    if typing_extensions.is_typeddict(kind):
        hints, required = fields(kind)
        known = isinstance(value, dict) and required <= value.keys() <= hints.keys()
        return known and all(is_of_type(item, hints[name]) for name, item in value.items())
    return isinstance(kind, type) and isinstance(value, kind)

"""OpenTelemetry spans for runs, model calls and tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from surefoot.models.base import Model, Prompt, Reply
from surefoot.tools.tool import Tool

T = TypeVar("T")


class Span:
    def returned(self, value: T) -> T:
        return value

    def replied(self, reply: Reply) -> None: ...

    def ended(self, status: str, reason: str) -> None: ...


_NOTHING = Span()


@contextmanager
def agent_span(name: str, kind: str, run_id: str, conversation: str | None) -> Iterator[Span]:
    yield _NOTHING


@contextmanager
def model_span(model: Model, prompt: Prompt) -> Iterator[Span]:
    yield _NOTHING


@contextmanager
def tool_span(tool: Tool, call_id: str, arguments: dict[str, Any]) -> Iterator[Span]:
    yield _NOTHING

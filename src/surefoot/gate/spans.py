"""OpenTelemetry spans under the GenAI semantic conventions: what they all share, and a tool's."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic_core import to_json

from surefoot.gate.caller import Caller
from surefoot.secrets import describe, scrub
from surefoot.text import well_formed
from surefoot.tools.tool import Tool

if TYPE_CHECKING:
    from opentelemetry import trace

T = TypeVar("T")

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
MAX_CHARS = 20_000  # Of each piece of content.


@dataclass(frozen=True, slots=True)
class Span:
    """Nothing here may raise: an action that has just returned would be taken for unknown."""

    otel: "trace.Span"
    caller: Caller
    content: bool  # The user has asked for arguments, results and messages to be recorded.

    def returned(self, value: T) -> T:
        if self.content:
            self.otel.set_attribute("gen_ai.tool.call.result", self.shown(value))
        return value

    def failed(self, kind: str, message: str) -> None:
        from opentelemetry.trace import StatusCode

        self.otel.set_attribute("error.type", kind)
        self.otel.set_status(StatusCode.ERROR, self.shown(message) if self.content else None)

    def shown(self, value: object) -> str:
        """Masked before it is cut, or half of a secret could stay."""
        try:
            text = value if isinstance(value, str) else to_json(value).decode()
        except Exception:  # A serializer of the user's own may raise anything.
            text = f"<{type(value).__name__}>"
        return self.caller.toolbox.redact(well_formed(scrub(text)))[:MAX_CHARS]


NO_SPAN = nullcontext(None)


def tool_span(
    caller: Caller, tool: Tool, call_id: str, arguments: dict[str, Any]
) -> AbstractContextManager[Span | None]:
    if not (tracer := current_tracer()):
        return NO_SPAN
    attributes = {
        "gen_ai.tool.name": tool.name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call_id,
        "surefoot.tool.kind": tool.kind,
    }
    return span(tracer, caller, "execute_tool", tool.name, attributes, arguments=arguments)


def current_tracer() -> "trace.Tracer | None":
    """None until an SDK is set up. Whoever does that loads the API, so we never have to."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    import opentelemetry.trace as trace

    provider = trace.get_tracer_provider()
    return None if isinstance(provider, trace.ProxyTracerProvider) else _tracer_of(provider)


@lru_cache(maxsize=1)
def _tracer_of(provider: "trace.TracerProvider") -> "trace.Tracer":
    return provider.get_tracer("surefoot")


@contextmanager
def span(
    tracer: "trace.Tracer",
    caller: Caller,
    operation: str,
    subject: str,
    attributes: dict[str, Any],
    *,
    arguments: dict[str, Any] | None = None,
) -> Iterator[Span]:
    from opentelemetry.trace import SpanKind

    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.agent.name": caller.track.agent if caller.track.started.kind != "call" else None,
        "gen_ai.conversation.id": caller.writer.claim.conversation,
        "surefoot.run.id": caller.writer.claim.name,
        **attributes,
    }
    with tracer.start_as_current_span(
        f"{operation} {subject}",
        kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        attributes={key: value for key, value in attributes.items() if value},
        # An exception's text is content, and may hold a secret.
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        asked = os.environ.get(CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")
        made = Span(current, caller, asked and current.is_recording())
        if made.content and arguments is not None:
            current.set_attribute("gen_ai.tool.call.arguments", made.shown(arguments))
        try:
            yield made
        except BaseException as error:
            made.failed(type(error).__name__, describe(error))
            raise

"""OpenTelemetry spans for runs, model calls and tools, under the GenAI semantic conventions."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic_core import to_json

from surefoot.core.events import Ended
from surefoot.core.messages import Assistant, Message, ToolResult, User
from surefoot.models.base import Prompt, Reply
from surefoot.runtime.session import Halt, Seat
from surefoot.secrets import describe, scrub
from surefoot.text import well_formed
from surefoot.tools.tool import Tool

if TYPE_CHECKING:
    from opentelemetry import trace

T = TypeVar("T")

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
MAX_CHARS = 20_000  # Of each piece of content.
_PROVIDERS = {"openai-chat": "openai", "gemini": "gcp.gemini"}
_FINISHES = {"stop": "stop", "cut": "length", "refusal": "content_filter"}


class Span:
    """Told how the work went. This one stands for a span that nobody records."""

    def returned(self, value: T) -> T:
        return value

    def replied(self, reply: Reply) -> None: ...

    def ended(self, ended: Ended) -> None: ...


_NOTHING = nullcontext(Span())


def agent_span(seat: Seat) -> AbstractContextManager[Span]:
    if (
        "OTEL_PYTHON_TRACER_PROVIDER" in os.environ
    ):  # It names an SDK, which the API sets up once it is loaded.
        import opentelemetry.trace  # noqa: F401
    kind = seat.track.started.kind
    if kind == "call" or not (tracer := _tracer()):  # A step that is one call has its tool's span.
        return _NOTHING
    return _span(tracer, seat, f"invoke_{kind}", seat.track.agent, {"surefoot.path": seat.track.path})


def model_span(seat: Seat, prompt: Prompt) -> AbstractContextManager[Span]:
    if not (tracer := _tracer()):
        return _NOTHING
    provider, _, name = seat.model.name.partition(":")
    host, port = getattr(seat.model, "_server", (None, None))
    attributes = {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": name or provider,
        "gen_ai.request.max_tokens": prompt.max_output,
        "gen_ai.output.type": "json" if prompt.output_schema else None,
        "server.address": host,
        "server.port": port,
    }
    return _span(tracer, seat, "chat", name or provider, attributes, prompt)


def tool_span(
    seat: Seat, tool: Tool, call_id: str, arguments: dict[str, Any]
) -> AbstractContextManager[Span]:
    if not (tracer := _tracer()):
        return _NOTHING
    attributes = {
        "gen_ai.tool.name": tool.name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call_id,
        "surefoot.tool.kind": tool.kind,
    }
    return _span(tracer, seat, "execute_tool", tool.name, attributes, arguments)


def _tracer() -> "trace.Tracer | None":
    """None until an SDK is set up. Whoever does that loads the API, so we never have to."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    return None if isinstance(provider, trace.ProxyTracerProvider) else _tracer_of(provider)


@lru_cache(maxsize=1)
def _tracer_of(provider: "trace.TracerProvider") -> "trace.Tracer":
    return provider.get_tracer("surefoot")


@contextmanager
def _span(
    tracer: "trace.Tracer",
    seat: Seat,
    operation: str,
    subject: str,
    attributes: dict[str, Any],
    given: Prompt | dict[str, Any] | None = None,
) -> Iterator[Span]:
    from opentelemetry.trace import SpanKind

    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.agent.name": seat.track.agent if seat.track.started.kind != "call" else None,
        "gen_ai.conversation.id": seat.log.claim.conversation,
        "surefoot.run.id": seat.log.claim.name,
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
        span = _Recorded(current, seat, asked and current.is_recording())
        if span.content and given is not None:
            span.began(given)
        try:
            yield span
        except Halt as halt:
            span.ended(halt.ended)
            raise
        except BaseException as error:
            span.failed(type(error).__name__, describe(error))
            raise


@dataclass(frozen=True, slots=True)
class _Recorded(Span):
    """Nothing here may raise: an action that has just returned would be taken for unknown."""

    span: "trace.Span"
    seat: Seat
    content: bool

    def began(self, given: Prompt | dict[str, Any]) -> None:
        if isinstance(given, Prompt):
            tools = [{"type": "function", "name": tool.name} for tool in given.tools]
            self._set("gen_ai.system_instructions", self._parts(text=given.instructions))
            self._set("gen_ai.input.messages", [self._message(message) for message in given.messages])
            self._set("gen_ai.tool.definitions", tools)
        else:
            self.span.set_attribute("gen_ai.tool.call.arguments", self._shown(given))

    def returned(self, value: T) -> T:
        if self.content:
            self.span.set_attribute("gen_ai.tool.call.result", self._shown(value))
        return value

    def replied(self, reply: Reply) -> None:
        finish = "tool_call" if reply.calls and reply.finish == "stop" else _FINISHES[reply.finish]
        self.span.set_attribute("gen_ai.response.finish_reasons", [finish])
        if tokens := reply.tokens:
            self.span.set_attribute("gen_ai.usage.input_tokens", tokens.input)
            self.span.set_attribute("gen_ai.usage.output_tokens", tokens.output)
            for kind, count in (("cache_read", tokens.cache_read), ("cache_write", tokens.cache_write)):
                if count:
                    self.span.set_attribute(f"gen_ai.usage.{kind}.input_tokens", count)
            if (usd := self.seat.model.cost(tokens) if reply.usd is None else reply.usd) is not None:
                self.span.set_attribute("surefoot.usd", float(usd))
        if self.content:
            self._set("gen_ai.output.messages", [self._message(reply) | {"finish_reason": finish}])

    def ended(self, ended: Ended) -> None:
        self.span.set_attributes({"surefoot.status": ended.status, "surefoot.reason": ended.reason})
        if ended.status == "failed":
            self.failed(ended.reason, ended.message)

    def failed(self, kind: str, message: str) -> None:
        from opentelemetry.trace import StatusCode

        self.span.set_attribute("error.type", kind)
        self.span.set_status(StatusCode.ERROR, self._shown(message) if self.content else None)

    def _set(self, key: str, items: list[dict[str, Any]]) -> None:
        if items:
            self.span.set_attribute(key, json.dumps(items, ensure_ascii=False))

    def _message(self, message: Message | Reply) -> dict[str, Any]:
        match message:
            case User():
                return {"role": "user", "parts": self._parts(text=message.text)}
            case ToolResult():
                part = {"type": "tool_call_response", "id": message.call_id}
                return {"role": "tool", "parts": [part | {"response": self._shown(message.text)}]}
            case Assistant() | Reply():
                calls = [
                    {
                        "type": "tool_call",
                        "id": call.id,
                        "name": call.name,
                        "arguments": self._data(call.arguments),
                    }
                    for call in message.calls
                ]
                said = self._parts(reasoning=message.thought, text=message.text)
                return {"role": "assistant", "parts": said + calls}

    def _parts(self, **texts: str) -> list[dict[str, Any]]:
        return [{"type": kind, "content": self._shown(text)} for kind, text in texts.items() if text]

    def _data(self, text: str) -> Any:
        try:
            return json.loads(text := self._shown(text), parse_constant=str)
        except (ValueError, RecursionError):
            return text

    def _shown(self, value: object) -> str:
        """Masked before it is cut, or half of a secret could stay."""
        try:
            text = value if isinstance(value, str) else to_json(value).decode()
        except Exception:  # A serializer of the user's own may raise anything.
            text = f"<{type(value).__name__}>"
        return self.seat.kit.redact(well_formed(scrub(text)))[:MAX_CHARS]

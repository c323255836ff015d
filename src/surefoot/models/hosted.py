"""A model behind an HTTP API: its settings, and one attempt at a reply."""

import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from surefoot import clock, secrets
from surefoot.attachment import MEDIA_TYPES
from surefoot.core.messages import Tokens
from surefoot.errors import SurefootError
from surefoot.models import anthropic, chat, habits, responses
from surefoot.models.base import ModelError, Prompt, Reply
from surefoot.models.body import Body, Unreadable
from surefoot.models.codec import Codec, ErrorFrame, Json, ReplyReader, Target, count, dump
from surefoot.models.endpoint import Endpoint, address, checked_headers, endpoint, with_token
from surefoot.models.failures import ErrorContext, ErrorStatus, from_frame, from_status
from surefoot.models.prices import Price, listed_cost, listing
from surefoot.models.providers import Provider, locate, preset, split_name, variable
from surefoot.models.refusals import concessions

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

log = logging.getLogger("surefoot.models")

_CODECS: dict[str, Codec] = {"chat": chat, "responses": responses, "messages": anthropic}
_MAX_HEADS = 256
_OURS = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "pass max_output="),
    **dict.fromkeys(("messages", "input", "previous_response_id", "n"), "the run keeps the history"),
    **dict.fromkeys(("system", "instructions"), "pass instructions= to Agent"),
    "tools": "pass tools= to Agent",
    **dict.fromkeys(("stream", "stream_options"), "pass stream="),
}


@dataclass(frozen=True, slots=True)
class _Head:
    """The start of a request, encoded once for an agent's instructions and tools."""

    target: Target
    data: bytes
    held: object  # The objects whose ids are its key, so that no others can take those ids.


class HostedModel:
    """A model string with settings, such as `HostedModel("anthropic:NAME", reasoning_effort="low")`.

    Args:
        model: "PROVIDER:NAME".
        base_url: In place of the provider's address and its environment variable.
        api_key: In place of the provider's key variable. A function is asked for a token before each request.
        headers: Added to each request. None as a value leaves that header out.
        extra_body: Merged into each request's JSON. None as a value leaves that field out.
        reasoning_effort: Passed on as it is, in the provider's own field.
        price: In place of the list price.
        max_output: The most tokens in one reply, thinking included.
        window: The most tokens of input and output together.
        timeout: The longest that one attempt may take.
        stream: Always or never ask for a stream.
        media_types: The types of attachment that the model takes. `()` for one that cannot see.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | Callable[[], str | Awaitable[str]] | None = None,
        headers: Mapping[str, str | None] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        reasoning_effort: str | None = None,
        price: Price | None = None,
        max_output: int | None = None,
        window: int | None = None,
        timeout: clock.Duration | None = None,
        stream: bool | None = None,
        media_types: Iterable[str] | None = None,
    ) -> None:
        for setting, value, kind in (
            ("model", model, str),
            ("base_url", base_url, str),
            ("api_key", None if callable(api_key) else api_key, str),
            ("headers", headers, Mapping),
            ("extra_body", extra_body, Mapping),
            ("reasoning_effort", reasoning_effort, str),
            ("price", price, Price),
            ("stream", stream, bool),
        ):
            if value is not None and not isinstance(value, kind):
                raise SurefootError(f"{setting}= must be a {kind.__name__}, not a {type(value).__name__}")
        for setting, size in (("max_output", max_output), ("window", window)):
            if size is not None and (type(size) is not int or size < 1):
                raise SurefootError(f"{setting}= must be a positive number of tokens, not {size!r}")
        self._prefix, self._model = split_name(model)
        self._preset = preset(self._prefix, self._model)
        self._codec = _CODECS[self._preset.format]
        self._base_url = (base_url or "").strip()
        self._api_key = api_key.strip() if isinstance(api_key, str) else None
        self._get_token = api_key if callable(api_key) else None
        self._media_types = None if media_types is None else _checked_types(media_types)
        self._headers = checked_headers(headers or {})
        self._extra_body = _checked_body(extra_body or {})
        self._effort, self._price, self._stream = reasoning_effort, price, stream
        self._max_output, self._window = max_output, window
        self._timeout = None if timeout is None else clock.seconds(timeout, "timeout=")
        if self._timeout == 0:
            raise SurefootError("timeout= must be longer than zero")
        self._tier = {
            k: v for k in ("service_tier", "speed") if isinstance(v := self._extra_body.get(k), str)
        }
        caching = self._extra_body.get("prompt_cache_options")
        self._twelve_hours = isinstance(caching, dict) and caching.get("ttl") == "12h"
        self._ready: tuple[tuple[str, str | None], Endpoint] | None = None
        self._heads: dict[tuple[int, int, str], _Head] = {}
        secrets.register(self._api_key or "")
        locate(self._prefix, self._base_url, self._model)

    def __repr__(self) -> str:
        return f"HostedModel({self.name!r})"

    @property
    def name(self) -> str:
        return f"{self._prefix}:{self._model}"

    @property
    def window(self) -> int | None:
        return self._window or (entry.context_window if (entry := self._listing()) else None)

    @property
    def max_output(self) -> int:
        if self._max_output:
            return self._max_output
        usual = self._locate()[0].habits.max_output + count(self._extra_body, "thinking", "budget_tokens")
        return min(usual, max(1, window // 4)) if (window := self.window) else usual

    @property
    def media_types(self) -> frozenset[str]:
        return self._locate()[0].habits.media_types if self._media_types is None else self._media_types

    @property
    def _server(self) -> tuple[str | None, int]:
        """The host and port, for a span."""
        url = urlsplit(self._locate()[1])
        return url.hostname, url.port or (443 if url.scheme == "https" else 80)

    def cost(self, tokens: Tokens) -> Decimal | None:
        if self._price:
            return self._price.cost(tokens)
        entry = self._listing()
        return listed_cost(entry, tokens, self._tier, twelve_hours=self._twelve_hours) if entry else None

    async def prepare(self) -> None:
        _exchange()

        self._endpoint()
        self._listing()

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        endpoint, attached = self._endpoint(), bool(prompt.attachments)
        if self._get_token:
            endpoint = await with_token(endpoint, self._get_token)
        try:
            return await self._attempt(endpoint, prompt, on_text)
        except ErrorStatus as refused:
            error = from_status(refused, endpoint.context, attached)
        except ErrorFrame as reported:
            error = from_frame(reported, endpoint.context, attached)
        except Unreadable as body:
            fix = f"check {endpoint.context.url_setting}" if body.lasting else "run again"
            what = f"{endpoint.context.url} sent {body}; {fix}"
            error = endpoint.context.error(what, transient=not body.lasting, billed=body.billed)
        except ModelError as broken:
            self._ready = None  # The user may be about to fix the proxy or the CA bundle.
            error = broken
        raise error

    async def _attempt(
        self, endpoint: Endpoint, prompt: Prompt, on_text: Callable[[str], None] | None
    ) -> Reply:
        """A request refused for a feature that it can do without was not billed, and goes again at once without it."""

        stream = (on_text is not None or self._codec is not chat) if self._stream is None else self._stream
        key = (id(prompt.tools), id(prompt.output_schema), prompt.instructions)
        head = self._heads.get(key) or self._head(prompt, self._target(key))
        request = self._request(head, prompt, stream)
        while True:
            reader = self._codec.reader(head.target, prompt.max_output)
            try:
                reply = await _exchange()(
                    endpoint, request, Body(reader), on_text, stream=stream, timeout=self._timeout
                )
                break
            except ErrorFrame as frame:
                stopped = from_frame(frame, endpoint.context, attached=False).safety_stop
                if stopped or not reader.ended_before(frame.error):
                    raise
                reply = reader.reply()
                break
            except ErrorStatus as refused:
                if not (plainer := self._plainer(refused, head.target, prompt, stream, request)):
                    raise
                head, request = plainer
        if head.target.lacks.isdisjoint(habits.NOT_REMEMBERED):
            if len(self._heads) >= _MAX_HEADS:
                self._heads.clear()
            self._heads[key] = head
        return self._priced(reply, reader)

    def _plainer(
        self, refused: ErrorStatus, target: Target, prompt: Prompt, stream: bool, sent: bytes
    ) -> tuple[_Head, bytes] | None:
        for concession in concessions(refused, self._preset.format, target, prompt):
            head = self._head(prompt, concession.target)
            if (request := self._request(head, prompt, stream)) != sent:
                log.log(
                    concession.level,
                    "%s refused %s; sending the request without it",
                    self.name,
                    concession.what,
                )
                return head, request
        return None

    def _target(self, key: tuple[int, int, str]) -> Target:
        """What was learned with these tools still holds under other instructions."""
        for known, head in list(self._heads.items()):
            if known[:2] == key[:2]:
                return head.target
        provider = self._locate()[0]
        return Target(
            name=self.name,
            model=self._model,
            seller=provider.seller,
            effort=self._effort,
            extra_body=self._extra_body,
            lacks=habits.for_model(provider.habits, self._model),
        )

    def _head(self, prompt: Prompt, target: Target) -> _Head:
        fields = _merged(self._codec.head(prompt, target), self._extra_body)
        if self._codec is anthropic:
            fields.pop("thinking", None)  # Its `tail` sends that, fitted to each step's cap.
        data = b'%s,"%s":[' % (dump(fields)[:-1], self._codec.HISTORY.encode())
        return _Head(target, data, (prompt.tools, prompt.output_schema))

    def _request(self, head: _Head, prompt: Prompt, stream: bool) -> bytes:
        pieces = self._codec.history(prompt, head.target)
        pieces[-1] = pieces[-1].removesuffix(b",")
        tail = dump(self._codec.tail(prompt.max_output, stream, head.target))
        return b"".join((head.data, *pieces, b"],", tail[1:]))

    def _priced(self, reply: Reply, reader: ReplyReader) -> Reply:
        """The server may bill at another tier than was asked for, or state the cost itself."""
        usd = reader.usd
        twelve_hours = self._codec is not anthropic and bool(reply.tokens and reply.tokens.cache_write_1h)
        if usd is None and (reader.tier or twelve_hours) and reply.tokens and (entry := self._listing()):
            usd = listed_cost(entry, reply.tokens, self._tier | reader.tier, twelve_hours=twelve_hours)
        return reply if usd is None or self._price else replace(reply, usd=usd)

    def _locate(self) -> tuple[Provider, str]:
        given, cloud = self._base_url or variable(self._preset.url_variable), self._preset.cloud
        return locate(self._prefix, given or (cloud.root() if cloud else ""), self._model)

    def _listing(self) -> "ModelInfo | None":
        provider, base_url = self._locate()
        return listing(self._model, base_url, provider.seller) if provider.seller else None

    def _endpoint(self) -> Endpoint:
        """Made again when the address or the key in the environment changes, as in a notebook."""
        provider, base_url = self._locate()
        if provider.cloud and not base_url:
            raise SurefootError(
                f"{self.name} has no address; set {provider.cloud.settings}, or pass base_url="
            )
        key_setting, key = "api_key=", self._api_key
        if key is None and not self._get_token:
            found = ((name, key) for name in provider.key_variables if (key := variable(name)))
            key_setting, key = next(found, (provider.key_variables[0], ""))
        ready = self._ready
        if ready is None or ready[0] != (base_url, key):
            operation = self._codec.PATH
            if "model in body" in provider.habits.lacks:
                verb = "rawPredict" if self._stream is False else "streamRawPredict"
                operation = f"/models/{quote(self._model, '@')}:{verb}"
            context = ErrorContext(
                name=self.name,
                url=address(base_url, operation),
                url_setting="base_url=" if self._base_url else provider.url_variable,
                key_setting=key_setting,
            )
            ready = (base_url, key), endpoint(context, provider, self._codec, base_url, key, self._headers)
            self._ready, self._heads = ready, {}
        return ready[1]


@cache
def _exchange() -> Callable[..., Awaitable[Reply]]:
    """Imported on first use, since aiohttp takes a while to load."""
    from surefoot.models.transport import exchange

    return exchange


def _checked_types(media_types: Iterable[str]) -> frozenset[str]:
    if not isinstance(media_types, Iterable) or not (given := frozenset(media_types)) <= MEDIA_TYPES:
        raise SurefootError(f"media_types= must be a list out of {', '.join(sorted(MEDIA_TYPES))}")
    return given


def _checked_body(extra_body: Mapping[str, Any]) -> Json:
    for name in extra_body.keys() & _OURS.keys():
        raise SurefootError(f"extra_body= may not set {name!r}: {_OURS[name]}")
    try:
        copy: Json = json.loads(json.dumps(dict(extra_body), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise SurefootError(f"extra_body= must hold only JSON values ({error})") from None
    return copy


def _merged(ours: Json, theirs: Json) -> Json:
    merged = dict(ours)
    for name, value in theirs.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(ours.get(name), dict):
            merged[name] = _merged(ours[name], value)
        else:
            merged[name] = value
    return merged

"""A model behind an HTTP API: its settings, and one attempt at a reply."""

import json
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from surefoot import clock, secrets
from surefoot.core.messages import Tokens
from surefoot.errors import SurefootError
from surefoot.models import anthropic, chat, responses
from surefoot.models.base import ModelError, Prompt, Reply
from surefoot.models.body import Body, Unreadable
from surefoot.models.codec import Codec, Json, Reader, Reported, Target, count, dump
from surefoot.models.endpoint import Endpoint, address, checked_headers, endpoint
from surefoot.models.failures import Refused, Setup, from_frame, from_status
from surefoot.models.prices import Price, listed_cost, listing
from surefoot.models.providers import PROVIDERS, Provider, locate, split_name, variable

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
        api_key: In place of the provider's key variable.
        headers: Added to each request. None as a value leaves that header out.
        extra_body: Merged into each request's JSON. None as a value leaves that field out.
        reasoning_effort: Passed on as it is, in the provider's own field.
        price: In place of the list price.
        max_output: The most tokens in one reply, thinking included.
        window: The most tokens of input and output together.
        timeout: The longest that one attempt may take.
        stream: Always or never ask for a stream.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str | None] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        reasoning_effort: str | None = None,
        price: Price | None = None,
        max_output: int | None = None,
        window: int | None = None,
        timeout: clock.Duration | None = None,
        stream: bool | None = None,
    ) -> None:
        for setting, value, kind in (
            ("model", model, str),
            ("base_url", base_url, str),
            ("api_key", api_key, str),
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
        self._codec = _CODECS[PROVIDERS[self._prefix].format]
        self._base_url = (base_url or "").strip()
        self._api_key = None if api_key is None else api_key.strip()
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
        self._ready: tuple[tuple[str, str], Endpoint] | None = None
        self._heads: dict[object, _Head] = {}
        secrets.register(self._api_key or "")
        locate(self._prefix, self._base_url)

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
        usual = self._locate()[0].max_output + count(self._extra_body, "thinking", "budget_tokens")
        return min(usual, max(1, window // 4)) if (window := self.window) else usual

    @property
    def _server(self) -> tuple[str | None, int]:
        """The host and port, for a span."""
        url = urlsplit(self._locate()[1])
        return url.hostname, url.port or (443 if url.scheme == "https" else 80)

    def cost(self, tokens: Tokens) -> Decimal | None:
        if self._price:
            return self._price.cost(tokens)
        return listed_cost(entry, tokens, self._tier) if (entry := self._listing()) else None

    async def prepare(self) -> None:
        from surefoot.models import transport  # noqa: F401  (aiohttp takes a while to load)

        self._endpoint()
        self._listing()

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        endpoint = self._endpoint()
        try:
            return await self._attempt(endpoint, prompt, on_text)
        except Refused as refused:
            error = from_status(refused, endpoint.setup)
        except Reported as reported:
            error = from_frame(reported, endpoint.setup)
        except Unreadable as body:
            fix = f"check {endpoint.setup.url_setting}" if body.lasting else "run again"
            what = f"{endpoint.setup.url} sent {body}; {fix}"
            error = endpoint.setup.error(what, transient=not body.lasting, billed=body.billed)
        except ModelError as broken:
            self._ready = None  # The user may be about to fix the proxy or the CA bundle.
            error = broken
        raise error

    async def _attempt(
        self, endpoint: Endpoint, prompt: Prompt, on_text: Callable[[str], None] | None
    ) -> Reply:
        """A request refused for one of our own extras was not billed, and goes again at once without it."""
        from surefoot.models.transport import exchange

        stream = (on_text is not None or self._codec is not chat) if self._stream is None else self._stream
        key = (id(prompt.tools), id(prompt.output_schema), prompt.instructions)
        head = self._heads.get(key) or self._head(prompt, self._target())
        request = self._request(head, prompt, stream)
        while True:
            reader = self._codec.reader(head.target, prompt.max_output)
            try:
                reply = await exchange(
                    endpoint, request, Body(reader), on_text, stream=stream, timeout=self._timeout
                )
                break
            except Refused as refused:
                if not (plainer := self._plainer(refused, head.target, prompt, stream, request)):
                    raise
                head, request = plainer
        if "reasoning" not in head.target.lacks:  # One run's void signature says nothing of the next run's.
            if len(self._heads) >= _MAX_HEADS:
                self._heads.clear()
            self._heads[key] = head
        return self._priced(reply, reader)

    def _plainer(
        self, refused: Refused, target: Target, prompt: Prompt, stream: bool, sent: bytes
    ) -> tuple[_Head, bytes] | None:
        for extra, words in self._codec.EXTRAS.items() if refused.status in (400, 404, 422) else ():
            if extra not in target.lacks and re.match(words, refused.text[:2000], re.IGNORECASE | re.DOTALL):
                head = self._head(prompt, replace(target, lacks=target.lacks | {extra}))
                if (request := self._request(head, prompt, stream)) != sent:
                    log.info("%s refused %s; sending the request without it", self.name, extra)
                    return head, request
        return None

    def _target(self) -> Target:
        provider = self._locate()[0]
        return Target(
            name=self.name,
            model=self._model,
            seller=provider.seller,
            effort=self._effort,
            extra_body=self._extra_body,
            lacks=provider.lacks,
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

    def _priced(self, reply: Reply, reader: Reader) -> Reply:
        """The server may bill at another tier than was asked for, or state the cost itself."""
        usd = reader.usd
        if usd is None and reader.tier and reply.tokens and (entry := self._listing()):
            usd = listed_cost(entry, reply.tokens, self._tier | reader.tier)
        return reply if usd is None or self._price else replace(reply, usd=usd)

    def _locate(self) -> tuple[Provider, str]:
        return locate(self._prefix, self._base_url or variable(PROVIDERS[self._prefix].url_variable))

    def _listing(self) -> "ModelInfo | None":
        provider, base_url = self._locate()
        return listing(self._model, base_url, provider.seller) if provider.seller else None

    def _endpoint(self) -> Endpoint:
        """Made again when the address or the key in the environment changes, as in a notebook."""
        provider, base_url = self._locate()
        key_setting, key = "api_key=", self._api_key
        if key is None:
            found = ((name, key) for name in provider.key_variables if (key := variable(name)))
            key_setting, key = next(found, (provider.key_variables[0], ""))
        ready = self._ready
        if ready is None or ready[0] != (base_url, key):
            setup = Setup(
                name=self.name,
                url=address(base_url, self._codec),
                url_setting="base_url=" if self._base_url else provider.url_variable,
                key_setting=key_setting,
            )
            ready = (base_url, key), endpoint(setup, provider, self._codec, base_url, key, self._headers)
            self._ready, self._heads = ready, {}
        return ready[1]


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

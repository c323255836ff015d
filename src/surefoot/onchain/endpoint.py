"""One JSON-RPC URL. It posts requests once, and says of each error whether another try could help.

Requests go through urllib because web3's provider logs the URL, which usually holds a key,
and sends a transaction again on its own.
"""

import base64
import http.client
import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from surefoot import SurefootError, secrets
from surefoot.onchain.reverts import revert_reason
from surefoot.proxy import is_http_url, proxy_for
from surefoot.text import one_line

RpcRequest = tuple[str, Sequence[Any]]  # A method and its parameters.

_LONGEST_REPLY = 32 * 2**20
# A refused batch is tried at the next size. The public nodes of Base and Optimism take 10, and some none.
_BATCH_SIZES = (40, 10, 1)
_SMALLER_FOR = 600  # Seconds, after which the largest size is tried again.
_RATE_LIMIT_CODES = (429, -32005, -32016)
_RATE_LIMIT = re.compile(r"rate.?limit|too many requests|request limit|exceeded .*(capacity|quota)", re.I)
_PASSING = re.compile(
    "header not found|unknown block|block not found|time.?out|timed out|try again|unavailable|busy"
    "|internal error|no backend",
    re.I,
)


class NodeError(SurefootError):
    """The node did not answer, or refused the request."""


class Reverted(NodeError):
    """The contract refused the call. The message is its reason."""


class Unusable(NodeError):
    """The fault is this URL's, not the request's, so another URL may answer."""


class NodeUnavailable(Unusable):
    """The fault may pass. The request may or may not have been carried out."""


class RateLimited(NodeUnavailable):
    """The request was turned away, so even one that changes something can be sent again."""


class RpcEndpoint:
    def __init__(self, url: str, *, timeout: float, role: str = "node") -> None:
        self._setting = "the RPC URL" if role == "node" else f"the {role}'s URL"
        if not is_http_url(url) or not url.isascii() or any(c <= " " for c in url):
            raise SurefootError(
                f"{self._setting} must look like https://HOST/PATH; check it for typing errors"
            )
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        values = [value for _, value in parse_qsl(parts.query)]
        for secret in (*parts.path.split("/"), *values, parts.password or ""):
            secrets.register(secret)
        self._url, self._timeout = parts._replace(netloc=host).geturl(), timeout
        self._headers = {"Content-Type": "application/json", "User-Agent": "surefoot"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        local = parts.hostname in ("127.0.0.1", "localhost", "::1")
        proxies = {parts.scheme: proxy} if not local and (proxy := proxy_for(url, skip_socks=True)) else {}
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
        self._batch_size, self._smaller_until, self._last_batch_failed = _BATCH_SIZES[0], 0.0, False
        # Some providers put the key in a subdomain.
        self.name = f"the {role} at " + (host if local else ".".join(host.split(".")[-2:]))

    def post(self, requests: Sequence[RpcRequest]) -> list[Any]:
        """Each request's result or NodeError, in order."""
        answers: list[Any] = []
        if time.monotonic() > self._smaller_until:
            self._batch_size = _BATCH_SIZES[0]
        while batch := requests[len(answers) : len(answers) + self._batch_size]:
            try:
                answers += self._post_batch(batch)
                self._last_batch_failed &= len(batch) == 1
            except NodeError as error:
                passing = isinstance(error, NodeUnavailable)
                # Some gateways refuse a batch in the words of a passing error, so a second one counts too.
                if len(batch) > 1 and (self._last_batch_failed or not passing):
                    self._batch_size = next(size for size in _BATCH_SIZES if size < len(batch))
                    self._smaller_until = time.monotonic() + _SMALLER_FOR
                self._last_batch_failed |= len(batch) > 1
                if len(batch) == 1 or passing:
                    return answers + [error] * (len(requests) - len(answers))
        return answers

    def _post_batch(self, batch: Sequence[RpcRequest]) -> list[Any]:
        """Raises if the batch fails as a whole."""
        bodies = [
            {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            for number, (method, params) in enumerate(batch, 1)
        ]
        if len(batch) == 1:
            return [self._answer(batch[0][0], self._exchange(bodies[0]))]
        replies = self._exchange(bodies)
        listed = replies if isinstance(replies, list) else [replies]
        by_id = {str(reply.get("id")): reply for reply in listed if isinstance(reply, dict)}  # In any order.
        if not isinstance(replies, list) or any(str(body["id"]) not in by_id for body in bodies):
            refusal = self._answer("a batch", listed[0] if listed else None)
            raise refusal if isinstance(refusal, RateLimited) else NodeError("the batch was refused")
        answers = [self._answer(method, by_id[str(number)]) for number, (method, _) in enumerate(batch, 1)]
        if any(isinstance(a, NodeError) and "batch" in str(a).lower() for a in answers):
            raise NodeError("the batch was refused")
        return answers

    def _exchange(self, body: object) -> Any:
        request = urllib.request.Request(self._url, json.dumps(body).encode(), self._headers)
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return json.loads(response.read(_LONGEST_REPLY))
        except urllib.error.HTTPError as error:
            error.close()
            passing = error.code >= 500 or error.code == 408
            kind = RateLimited if error.code == 429 else NodeUnavailable if passing else Unusable
            raise kind(
                f"{self.name} answered HTTP {error.code}; check {self._setting} and its quota"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            why = getattr(cause, "strerror", None) or type(cause).__name__
            raise NodeUnavailable(
                f"{self.name} is unreachable ({_clean(why)}); check {self._setting}"
            ) from None
        except (ValueError, RecursionError):  # A gateway's error page, or a reply that was cut short.
            raise NodeUnavailable(f"{self.name} does not speak JSON-RPC; check {self._setting}") from None

    def _answer(self, method: str, reply: object) -> Any:
        match reply:
            case {"error": {"message": str(message)} as error}:
                data = error.get("data")  # Some nodes nest it, and some put a word before it.
                data = str(data.get("data") if isinstance(data, dict) else data)
                if error.get("code") == 3 or "revert" in (message + data[:10]).lower():
                    digits = re.search("0x[0-9a-fA-F]*", data)
                    return Reverted(_clean(revert_reason(message, digits[0] if digits else "")))
                limited = error.get("code") in _RATE_LIMIT_CODES or _RATE_LIMIT.search(message[:500])
                kind = RateLimited if limited else NodeUnavailable if _PASSING.search(message) else NodeError
                return kind(f"{self.name} refused {method}: {_clean(message)}")
            case {"result": result}:
                return result
        return Unusable(f"{self.name} does not speak JSON-RPC; check {self._setting}")


def _clean(text: str) -> str:
    return one_line(secrets.scrub(text), 160)

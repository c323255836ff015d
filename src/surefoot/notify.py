"""Posts a small JSON message when something happens that a person would want to hear of."""

import asyncio
import base64
import hmac
import html
import json
import logging
import os
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self
from urllib.parse import quote, urlsplit

from surefoot import clock, secrets
from surefoot.core.result import instant
from surefoot.errors import SurefootError
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal, store_of
from surefoot.proxy import is_http_url, proxy_for
from surefoot.text import one_line

__all__ = ["Notifier"]

BACKLOG = 1000  # Messages that may wait for a slow receiver. Past that the oldest is dropped.
TIMEOUT = 5.0  # Seconds for one attempt, and for what is left to post on leaving.
PAUSES = (1, 4)  # Seconds between attempts.
POLL = 1.0  # Seconds between looks at a watched journal.

_log = logging.getLogger("surefoot")
_Then = Callable[[bool], None] | None  # Called after the last attempt, with whether the receiver took it.


class Notifier:
    """Posts in the background and in order, so that a slow or dead receiver costs a run nothing.

    It is a courtesy, not a record: a message can be lost or come twice. With no URL it does nothing.

    Args:
        secret: Signs each message as Standard Webhooks specifies. Default: SUREFOOT_NOTIFY_SECRET.
        console: The console's address, for a link to each request. Default: SUREFOOT_CONSOLE_URL.
    """

    def __init__(self, url: str | None, *, secret: str | None = None, console: str | None = None) -> None:
        self._url = url
        self._host = "" if url is None else _host_of(url)
        self._key = _key_of(secret or os.environ.get("SUREFOOT_NOTIFY_SECRET")) if url else None
        # Without its fragment, where the link that a local console prints has its token.
        self._console = (console or os.environ.get("SUREFOOT_CONSOLE_URL", "")).partition("#")[0].strip()
        self._queue: asyncio.Queue[tuple[dict[str, Any], _Then]] = asyncio.Queue(BACKLOG)
        self._pending: dict[str, None] = {}  # Runs last reported as pending, oldest first.
        self._reported: dict[str, None] = {}  # Requests, oldest first.

    async def __aenter__(self) -> Self:
        self._posting = asyncio.create_task(self._post_each(self._url)) if self._url else None
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._posting:
            try:
                await asyncio.wait_for(self._queue.join(), TIMEOUT)
            except TimeoutError:
                _log.warning("could not notify %s in time; unsent: %d", self._host, self._queue.qsize() + 1)
            finally:
                self._posting.cancel()
                await asyncio.wait([self._posting])

    def hear(self, event: Event) -> None:
        """Take any event of a run, on the event loop. No arguments or results are passed on."""
        run, data = event.run_id, event.data
        if event.type == "confirmed":
            self._pending.pop(run, None)
            self._tell("confirmed", run, event.agent, action=data["name"], key=data["key"])
        elif event.type == "end" and not event.path:
            if self._still_pending(run, data["reason"]) or data["status"] == "completed":
                return
            if data["status"] == "waiting" and data.get("requests"):
                for request in data["requests"]:
                    self._tell_request(event.agent, request)
            else:
                self._tell(data["status"], run, event.agent, reason=data["reason"], message=event.text)

    async def _watch(self, journal: Journal) -> None:
        store, began, trouble = store_of(journal), clock.now(), ""
        known: set[str] | None = None
        while self._url:
            try:
                waiting = await asyncio.to_thread(store.listings.waiting)
                for stored in waiting:
                    # Only the first look goes by the time, since another machine's clock may differ.
                    if stored.asked >= began if known is None else stored.event.id not in known:
                        run = await asyncio.to_thread(store.find, stored.run_id)
                        self._tell_request(run.agent if run else "", stored.request.to_json())
                known, trouble = {stored.event.id for stored in waiting}, ""
            except SurefootError as error:
                if str(error) != trouble:
                    _log.warning("could not look for new requests: %s", trouble := str(error))
            await asyncio.sleep(POLL)

    def _still_pending(self, run: str, reason: str) -> bool:
        """A pending run is looked at again and again, which is news only once."""
        if reason != "pending":
            self._pending.pop(run, None)
        return reason == "pending" and not _remember(self._pending, run)

    def _tell_request(self, agent: str, request: dict[str, Any]) -> None:
        if not _remember(self._reported, request["id"]):
            return
        details = {"reason": request["reason"], "action": request["action"], "request_id": request["id"]}
        link = self._console and f"{self._console.rstrip('/')}/#/request?id={quote(request['id'])}"
        self._tell("waiting", request["run_id"], agent, link, message=request["why"], **details)

    def _tell(
        self, what: str, run_id: str, agent: str, link: str = "", /, *, then: _Then = None, **details: str
    ) -> None:
        if not self._url:
            return
        about = ": ".join(details[name] for name in ("reason", "action") if name in details)
        text = one_line(f"{agent}: {what} ({about}), run {run_id}")
        message = {"event": what, "run_id": run_id, "agent": agent, "at": instant(clock.now()).isoformat()}
        message |= {name: one_line(secrets.scrub(value)) for name, value in details.items()}
        if link:
            message["link"], text = link, f"{text} {link}"
        if self._queue.full():
            self._queue.get_nowait()
            self._queue.task_done()
        # Chat services show `text`, and would take <...> in it for a mention or a link.
        self._queue.put_nowait((message | {"text": html.escape(text, quote=False)}, then))

    async def _post_each(self, url: str) -> None:
        import aiohttp

        async def trouble(message_id: str, body: bytes) -> tuple[str, bool]:
            """What went wrong, if anything did, and whether another try could help."""
            headers = {"content-type": "application/json", **_signature(self._key, message_id, body)}
            try:
                async with session.post(
                    url, data=body, headers=headers, proxy=proxy, allow_redirects=False
                ) as response:
                    status = response.status
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                return type(error).__name__, True  # Its text would quote the URL.
            return "" if status < 300 else f"HTTP {status}", status >= 500 or status == 429

        try:
            proxy = proxy_for(url, skip_socks=True)
        except SurefootError as error:
            proxy = None
            _log.warning("notifying %s with no proxy: %s", self._host, error)
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT)) as session:
            while True:
                message, then = await self._queue.get()
                # A request keeps its id whoever posts it, so that a receiver can drop the second message.
                message_id = f"msg_{message.get('request_id') or uuid.uuid4().hex}"
                for pause in (*PAUSES, None):
                    why, transient = await trouble(message_id, json.dumps(message).encode())
                    if not transient or pause is None:
                        break
                    await clock.sleep(pause)
                if why:
                    _log.warning("could not notify %s (%s) of: %s", self._host, why, message["text"])
                if then:
                    then(not why)
                self._queue.task_done()


def _remember(recent: dict[str, None], name: str) -> bool:
    """Keep `name` among the latest few, and say whether it is new."""
    is_new = recent.pop(name, "") is not None
    recent[name] = None
    if len(recent) > BACKLOG:
        del recent[next(iter(recent))]
    return is_new


def _key_of(secret: str | None) -> bytes | None:
    if not secret:
        return None
    secrets.register(secret)
    with suppress(ValueError):
        encoded = secret.strip().removeprefix("whsec_").rstrip("=")
        if len(key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)) >= 24:
            return key
    raise SurefootError(
        "the secret that signs notifications must be whsec_ and then 24 bytes or more in base64;"
        " make one with: echo whsec_$(openssl rand -base64 32)"
    )


def _signature(key: bytes | None, message_id: str, body: bytes) -> dict[str, str]:
    """The headers of Standard Webhooks."""
    headers = {"webhook-id": message_id, "webhook-timestamp": str(int(clock.now()))}
    if key:
        signed = f"{message_id}.{headers['webhook-timestamp']}.".encode() + body
        headers["webhook-signature"] = f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
    return headers


def _host_of(url: str) -> str:
    """The part that is safe to show. The rest of a webhook's URL is its password."""
    if not is_http_url(url):
        raise SurefootError("the URL to notify is not valid; write it as https://HOST/PATH")
    secrets.register(url)
    return str(urlsplit(url).hostname)


@asynccontextmanager
async def watching(notifier: Notifier, journal: Journal) -> AsyncIterator[None]:
    """Within the block, post each request that any process raises in `journal`."""
    async with notifier:
        task = asyncio.create_task(notifier._watch(journal))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


def tell(
    notifier: Notifier, what: str, run_id: str, agent: str, *, reason: str, message: str, then: _Then = None
) -> None:
    """For a scheduler or a worker, whose news is no event of a run."""
    notifier._tell(what, run_id, agent, then=then, reason=reason, message=message)

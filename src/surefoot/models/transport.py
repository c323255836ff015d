"""One HTTP exchange with a model server, over a pool of connections that a loop's runs share."""

import asyncio
import atexit
import errno
import io
import os
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

from surefoot.models.base import ModelError, Reply
from surefoot.models.body import Body
from surefoot.models.endpoint import Endpoint
from surefoot.models.failures import ErrorStatus
from surefoot.text import well_formed

_CONNECT_SECONDS = 10
_STREAM = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=300)
_WHOLE = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, total=600)
_MAX_ERROR_BYTES = 2**16
_LARGE_REQUEST = 2**20  # aiohttp warns of raw bytes above this size, and writes a file object in pieces.

_PoolOwner = AsyncGenerator[aiohttp.ClientSession, None]
_pools: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _PoolOwner, int]] = {}


async def exchange(
    endpoint: Endpoint,
    request: bytes,
    body: Body,
    on_text: Callable[[str], None] | None,
    *,
    stream: bool,
    timeout: float | None,
) -> Reply:
    """Post `request` once and read the answer into `body`."""
    limits = _STREAM if stream else _WHOLE
    if timeout is not None:
        limits = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, total=timeout)
    session, shown = await _session(), False
    try:
        async with session.post(
            endpoint.url,
            data=request if len(request) < _LARGE_REQUEST else io.BytesIO(request),
            headers=endpoint.headers,
            proxy=endpoint.proxy,
            ssl=endpoint.tls,
            timeout=limits,
            allow_redirects=False,  # A redirect would take the key and the prompt somewhere else.
        ) as response:
            if response.status != 200:
                raise ErrorStatus(response.status, response.headers, await _error_body(response))
            content = response.content
            while not (body.reader.closed or content.at_eof()) and (chunk := await content.readany()):
                for text in body.feed(chunk):
                    if on_text:
                        on_text(well_formed(text))
                        shown = True
            if not content.is_eof():
                # Only a connection that was read to its end is used again, but the reply need not wait long.
                async with asyncio.timeout(0.25):
                    await content.readany()
    except (aiohttp.ClientError, TimeoutError) as error:
        if not body.reader.complete:  # Otherwise all that was lost is the usage.
            raise _broken(error, endpoint) from None
    reply = body.finish()
    if on_text and reply.text and reply.finish != "refusal" and not shown:
        on_text(reply.text)
    return reply


async def _error_body(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    with suppress(aiohttp.ClientError, TimeoutError):  # The status alone says enough.
        while len(data) < _MAX_ERROR_BYTES and (chunk := await response.content.readany()):
            data += chunk
    return bytes(data[:_MAX_ERROR_BYTES])


def _broken(error: Exception, endpoint: Endpoint) -> ModelError:
    context = endpoint.context
    where, check = context.url, f"check {context.url_setting} and that the server is running"
    if endpoint.proxy:
        where += f" through the proxy {urlsplit(endpoint.proxy).netloc.rpartition('@')[2]}"
        check = f"check {context.url_setting}, HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
    match error:
        case aiohttp.ClientConnectorCertificateError(certificate_error=cause):
            why = cause.verify_message if isinstance(cause, ssl.SSLCertVerificationError) else cause
            return context.error(f"cannot trust {where} ({why}); set SSL_CERT_FILE to your CA bundle")
        case aiohttp.ClientSSLError():
            return context.error(
                f"the TLS handshake with {where} failed; check for https:// in place of http://"
            )
        case aiohttp.ClientHttpProxyError(status=status):
            return context.error(f"cannot reach {where} (HTTP {status}); {check}", transient=status >= 500)
        case aiohttp.ClientConnectorError(os_error=cause):
            why = (
                os.strerror(cause.errno or 0) if cause.errno in errno.errorcode else "host not found or down"
            )
            return context.error(f"cannot reach {where} ({why}); {check}", transient=True)
        case aiohttp.ConnectionTimeoutError():
            return context.error(f"cannot reach {where} within {_CONNECT_SECONDS} s; {check}", transient=True)
        case aiohttp.InvalidURL() | aiohttp.ClientResponseError():
            return context.error(f"{where} is not an HTTP server; {check}")
        case TimeoutError():
            return context.error(
                f"{where} timed out; run again, or raise timeout=", transient=True, billed=True
            )
    return context.error(f"the connection to {where} broke off; run again", transient=True, billed=True)


class _Response(aiohttp.ClientResponse):
    async def start(self, connection: aiohttp.connector.Connection) -> aiohttp.ClientResponse:
        """llama.cpp promises keep-alive, then hangs up after a stream: the next request would be lost."""
        protocol = connection.protocol
        await super().start(connection)
        doomed = self.headers.get("server") == "llama.cpp" and self.content_type == "text/event-stream"
        if doomed and protocol is not None:
            protocol.force_close()
            if self.content.is_eof():  # It is back in the pool already.
                protocol.close()
        return self


async def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if pool := _pools.get(loop):
        return pool[0]
    _close_abandoned()
    owner = _keep(loop)
    session = await anext(owner)  # It never suspends, so no second task can make a second pool.
    _pools[loop] = (session, owner, os.getpid())
    return session


async def _keep(loop: asyncio.AbstractEventLoop) -> _PoolOwner:
    """Holds a pool open. A loop closes its async generators as it shuts down, and so closes the pool."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), response_class=_Response
    )
    try:
        yield session
    finally:
        _pools.pop(loop, None)
        await session.close()


def _close_abandoned(*, exiting: bool = False) -> None:
    """Close the pools of loops that were run by hand and never shut down."""
    for loop, (_, owner, pid) in list(_pools.items()):
        if pid != os.getpid():
            continue  # After a fork, the sockets are still the parent's.
        if loop.is_closed():
            with suppress(StopIteration, RuntimeError):  # With no loop there is nothing to wait for.
                owner.aclose().send(None)
        elif exiting and not loop.is_running():
            loop.run_until_complete(owner.aclose())


atexit.register(_close_abandoned, exiting=True)

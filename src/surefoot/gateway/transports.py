"""The two ways to reach a gateway: standard input and output, and HTTP with a bearer token."""

import asyncio
import hmac
import logging
import os
import re
import select
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
import uvicorn
from anyio.abc import ObjectSendStream
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from surefoot.errors import SurefootError
from surefoot.external.gate import Gate, call_options
from surefoot.gateway.server import Context, Gateway
from surefoot.listener import open_listener
from surefoot.runtime.host import spec_of
from surefoot.secrets import register
from surefoot.threads import in_thread

PATH = "/mcp"
TOKEN = "SUREFOOT_SERVE_TOKEN"
CONVERSATION_HEADER = "Surefoot-Conversation"
MAX_MESSAGE = 2**25
_SHORTEST_TOKEN = 16

logger = logging.getLogger("surefoot")


class Wire:
    """The protocol's own copies of stdin and stdout. From here on, whatever else is printed goes to stderr."""

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        self._writing: asyncio.Future[None] | None = None  # The latest write that had to wait for the client.

    async def __aiter__(self) -> AsyncIterator[str]:
        """Lines. The SDK would read them on a thread, which a signal cannot end while the pipe stays open."""
        loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(limit=MAX_MESSAGE)

        def take() -> None:
            if data := os.read(self._in, 2**16):
                return lines.feed_data(data)
            loop.remove_reader(self._in)
            lines.feed_eof()

        try:
            loop.add_reader(self._in, take)
        except PermissionError:  # It is a file, which is always ready.
            while data := os.read(self._in, 2**16):
                lines.feed_data(data)
            lines.feed_eof()
        while not lines.at_eof():
            try:
                if line := await lines.readline():
                    yield line.decode(errors="replace")
            except ValueError:
                logger.warning("a message of more than %s bytes was dropped", f"{MAX_MESSAGE:,}")

    async def write(self, text: str) -> None:
        def send() -> None:
            self._out.write(data)
            self._out.flush()

        data = text.encode()
        await self.flush()
        if len(data) <= select.PIPE_BUF and select.select([], [self._out], [], 0)[1]:  # It cannot block.
            return send()
        self._writing = in_thread(send)
        await asyncio.shield(self._writing)

    async def flush(self) -> None:
        """A write that has begun goes on if its caller is cancelled, and no other may come in between."""
        while self._writing and not self._writing.done():
            await asyncio.wait([self._writing])


class _Replies(ObjectSendStream[SessionMessage]):
    """Writes each message from its sender's task. The SDK's own stream hands it to another task first."""

    def __init__(self, wire: Wire, on_broken: Callable[[], None]) -> None:
        self._wire, self._on_broken = wire, on_broken

    async def send(self, item: SessionMessage) -> None:
        try:
            await self._wire.write(item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")
        except BrokenPipeError:
            self._on_broken()
            raise anyio.BrokenResourceError from None

    async def aclose(self) -> None:
        pass


async def serve_stdio(
    gate: Gate[Any], wire: Wire, conversation: str, scope: str | None, wait: float, stop: asyncio.Event
) -> None:
    """Until the client leaves, or `stop` is set."""
    gateway = Gateway(gate, lambda _: (conversation, scope), wait)

    async def serve() -> None:
        try:
            # The SDK answers a malformed line through its own stream, which has to be closed for it to finish.
            async with stdio_server(wire, wire) as (read, write), write:  # type: ignore[arg-type]
                options = gateway.server.create_initialization_options()
                await gateway.server.run(read, _Replies(wire, stop.set), options)
            await wire.flush()
        except* BrokenPipeError:
            pass
        finally:
            stop.set()

    async with gateway.running():
        serving = asyncio.create_task(serve())
        await stop.wait()
        serving.cancel()
        await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()


class Tokens:
    """The bearer tokens that the gateway accepts, each with the scope that it stands for."""

    def __init__(self, default_scope: str | None) -> None:
        self._known: dict[bytes, AccessToken] = {}
        for entry in filter(None, (entry.strip() for entry in re.split(r"[,\n]", os.environ.get(TOKEN, "")))):
            scope, _, token = (part.strip() for part in entry.rpartition(":"))
            if len(token) < _SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
                raise SurefootError(
                    f"each token in {TOKEN} needs {_SHORTEST_TOKEN} or more ASCII characters, and no spaces"
                )
            if token.encode() in self._known:
                raise SurefootError(f"{TOKEN} has one token twice; a token stands for one scope")
            register(token)
            subject, place = call_options(TOKEN, scope or default_scope).scope, str(len(self._known))
            self._known[token.encode()] = AccessToken(
                token=token, client_id=place, subject=subject, scopes=[]
            )
        if not self._known:
            raise SurefootError(
                f"--http needs a bearer token: set {TOKEN} to one (as from `openssl rand -hex 24`),"
                " or to SCOPE:TOKEN,SCOPE:TOKEN for several scopes"
            )

    async def verify_token(self, token: str) -> AccessToken | None:
        given = token.encode(errors="replace")
        for known, access in self._known.items():
            if hmac.compare_digest(given, known):
                return access
        return None


def listen(host: str, port: int) -> socket.socket:
    try:
        return open_listener(host, port)
    except OSError as error:
        raise SurefootError(f"cannot listen on {host}, port {port}: {error.strerror}") from None


async def serve_http(
    gate: Gate[Any],
    listener: socket.socket,
    tokens: Tokens,
    conversation: str,
    wait: float,
    stop: asyncio.Event,
) -> None:
    """Until `stop` is set."""

    def identify(ctx: Context) -> tuple[str, str | None]:
        token = get_access_token()
        assert token is not None and ctx.request is not None
        return ctx.request.headers.get(CONVERSATION_HEADER) or conversation, token.subject

    gateway, (host, port, *_) = Gateway(gate, identify, wait), listener.getsockname()
    auth = AuthSettings(issuer_url=f"http://localhost:{port}", resource_server_url=None)  # type: ignore[arg-type]
    # A reply needs a stream of events only if it may have to carry a question to the user. JSON costs less.
    plain = not any(rules.confirm for rules in spec_of(gate).policy.rules.actions.values())
    app = gateway.server.streamable_http_app(
        streamable_http_path=PATH, host=host, auth=auth, token_verifier=tokens, json_response=plain
    )
    options: dict[str, Any] = {"access_log": False, "log_config": None, "server_header": False, "ws": "none"}
    options["proxy_headers"] = False  # Nothing here goes by the client's address.
    server = _Server(uvicorn.Config(app, timeout_graceful_shutdown=1, **options))
    async with gateway.running():
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
    server.should_exit = True
    await serving


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command handles them, so that a write is seen through first.

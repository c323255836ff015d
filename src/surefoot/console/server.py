"""The console as a server of its own: its socket, how people get in, and its life."""

import errno
import ipaddress
import os
import socket
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from surefoot.console.access import Person, Token
from surefoot.console.app import ConsoleApp
from surefoot.console.config import ConsoleConfig
from surefoot.console.protection import local_only
from surefoot.errors import SurefootError, needs_extra
from surefoot.journal.journal import Journal
from surefoot.listener import open_listener
from surefoot.runtime.runnable import Resumable

_USUAL_PORTS = range(20_000, 30_000)  # Below those that the system hands out by itself.


class Console:
    """Takes a port at once, and answers on it during `serve()`.

    Args:
        agents: Their runs are driven on once they are answered.
        port: By default a free one, and the same as last time if it can be.
        by: With no `config`, who is recorded as answering and stopping.
        roles: With no `config`, that person's roles.
        resume_command: What the page suggests for any other run, followed by the run's id.
        host: The IP address to listen on. Any but loopback needs `config`.
        config: A TOML file that has people sign in with OpenID Connect.
        notify: A URL that new requests are posted to.
    """

    def __init__(
        self,
        journal: Journal,
        *,
        agents: Sequence[Resumable[Any, Any]] = (),
        port: int = 0,
        by: str | None = None,
        resume_command: str = "surefoot resume",
        roles: Sequence[str] = (),
        host: str = "127.0.0.1",
        config: str | os.PathLike[str] | None = None,
        notify: str | None = None,
    ) -> None:
        settings = None if config is None else ConsoleConfig.load(config)
        address = _address(host)
        if not (settings or address.is_loopback):
            raise SurefootError(f"the console listens on {host} only with sign-in; give it a config file")
        if settings and (by or roles):
            raise SurefootError("with sign-in, each person answers under their own name and roles; name none")
        journal.runs(limit=1)  # A journal that cannot be read is reported now, and not on the page.
        if settings and not port and settings.url.startswith("http:"):  # So there is no proxy.
            port = urlsplit(settings.url).port or 80
        self._socket = _listen(address, port, usual=_USUAL_PORTS[zlib.crc32(_place(journal)) % 10_000])
        name = f"[{address}]" if address.version == 6 else address
        self.address = f"{name}:{self._socket.getsockname()[1]}"
        make = partial(ConsoleApp, journal, agents=agents, notify=notify, resume_command=resume_command)
        try:
            if settings:
                with needs_extra("console", "Sign-in"):
                    from surefoot.console.signin import SignIn

                authenticator = SignIn(settings)
                app = _under(settings.url, authenticator.with_cookies(make(authenticator, url=settings.url)))
                self.url = f"{settings.url}/"
            else:
                token = Token(Person(by or "", roles=roles))
                app = local_only(make(token, url=f"http://{self.address}"))
                # A browser never sends the fragment, so the token is in no request line and no Referer.
                self.url = f"http://{self.address}/#token={token.token}"
        except BaseException:
            self._socket.close()
            raise
        self._server = uvicorn.Server(
            uvicorn.Config(
                app,
                interface="asgi3",
                lifespan="on",
                ws="none",
                proxy_headers=False,
                server_header=False,
                access_log=False,
                log_config=None,
                timeout_graceful_shutdown=5,
            )
        )

    async def serve(self) -> None:
        """Answer until `close()` or Ctrl-C. An action that is under way is seen through."""
        with self._socket:
            await self._server.serve([self._socket])

    def close(self) -> None:
        """Make `serve()` return. Safe from any thread."""
        self._server.should_exit = True


def _under(url: str, app: ASGIApp) -> ASGIApp:
    """Serve at the path of `url`, and also without it, since some proxies strip it and some do not."""
    prefix = urlsplit(url).path

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if prefix and scope.get("path") == prefix:  # The page names its files relative to a folder.
            return await RedirectResponse(f"{url}/")(scope, receive, send)
        if prefix and scope.get("path", "").startswith(f"{prefix}/"):
            scope = {**scope, "root_path": prefix}
        await app(scope, receive, send)

    return routed


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address("127.0.0.1" if host.lower() == "localhost" else host.strip("[]"))
    except ValueError:
        raise SurefootError(f"the host must be an IP address, such as 0.0.0.0, not {host!r}") from None


def _place(journal: Journal) -> bytes:
    return os.fsencode(f"{os.getcwd()} {journal!r}")


def _listen(address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int, usual: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise SurefootError(f"a port is a number from 0 to 65535, not {port}")
    if not port:
        # A browser keeps drafts by port, so they outlive a restart only if the port does.
        with suppress(OSError):
            return open_listener(str(address), usual)
    try:
        return open_listener(str(address), port)
    except OSError as error:
        if error.errno == errno.EADDRNOTAVAIL:
            raise SurefootError(f"{address} is not an address of this machine; name another host") from None
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise SurefootError(f"port {port} {cause}; name another, or none to get a free one") from None

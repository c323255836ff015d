"""The console's socket and its life."""

import errno
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from surefoot.console.api import api
from surefoot.console.gate import behind_token, local_only
from surefoot.console.resuming import Resumable, Resumer
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal

_STATIC = Path(__file__).with_name("static")


class Console:
    """Takes a loopback port at once (by default any free one), and answers on it during `serve()`.

    Answers and stops are recorded as `by`. The runs of `agents` are driven on once they are answered.
    For any other run the page suggests `resume_command`, followed by the run's id.
    """

    def __init__(
        self,
        journal: Journal,
        *,
        agents: Sequence[Resumable] = (),
        port: int = 0,
        by: str | None = None,
        resume_command: str = "surefoot resume",
    ) -> None:
        journal.runs(limit=1)  # A journal that cannot be read is reported now, and not on the page.
        token = secrets.token_urlsafe(24)
        resumer = Resumer(agents)
        app = Starlette(
            routes=[
                Mount("/api", behind_token(api(journal, resumer, by, resume_command), token)),
                Mount("/", StaticFiles(directory=_STATIC, html=True)),
            ],
            # Within the server's life, since uvicorn passes a signal on as soon as that is over.
            lifespan=lambda _: resumer.running(),
        )
        self._server = uvicorn.Server(
            uvicorn.Config(
                local_only(app),
                lifespan="on",
                ws="none",
                proxy_headers=False,
                server_header=False,
                access_log=False,
                log_config=None,
                timeout_graceful_shutdown=5,
            )
        )
        self._socket = _listen(port)
        # A browser never sends the fragment, so the token is in no request line and no Referer.
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/#token={token}"

    async def serve(self) -> None:
        """Answer until `close()` or Ctrl-C. An action that is under way is seen through."""
        with self._socket:
            await self._server.serve([self._socket])

    def close(self) -> None:
        """Make `serve()` return. Safe from any thread."""
        self._server.should_exit = True


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise SurefootError(f"a port is a number from 0 to 65535, not {port}")
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise SurefootError(f"port {port} {cause}; name another, or none to get a free one") from None

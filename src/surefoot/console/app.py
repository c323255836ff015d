"""The console as an ASGI app: the page's files, and the routes that it calls."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import Mount, Router
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from surefoot.console.access import Authenticator, Identify, ServiceSignIn
from surefoot.console.api import api
from surefoot.console.config import web_address
from surefoot.console.protection import own_page_only, with_protective_headers
from surefoot.console.resuming import Resumer
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal
from surefoot.notify import Notifier, watching
from surefoot.runtime.runnable import Resumable

_STATIC = Path(__file__).with_name("static")


class ConsoleApp:
    """Mount it in your own service, as in `app.mount("/console", ConsoleApp(journal, who))`.

    Args:
        identify: Takes a Starlette request, and returns the `Person` who sent it, or None. It may be async.
        sign_in: Where the page sends someone for whom that returned None.
        url: The console's address as a browser sees it, for the links in notifications.
        agents: Their runs are driven on once they are answered, within `running()`.
        notify: A URL that new requests are posted to, within `running()`.
        resume_command: What the page suggests for any other run, followed by the run's id.
    """

    def __init__(
        self,
        journal: Journal,
        identify: Identify | Authenticator,
        *,
        sign_in: str | None = None,
        url: str | None = None,
        agents: Sequence[Resumable[Any, Any]] = (),
        notify: str | None = None,
        resume_command: str = "surefoot resume",
    ) -> None:
        try:
            url = url and web_address(url)
        except ValueError as error:
            raise SurefootError(f"the console's url {error}") from None
        self._journal, self._resumer = journal, Resumer(agents)
        self._notifier = Notifier(notify, console=url)
        authenticator = identify if isinstance(identify, Authenticator) else ServiceSignIn(identify, sign_in)
        routes = api(journal, authenticator, self._resumer, resume_command)
        self._app = with_protective_headers(
            Router(
                [
                    *authenticator.routes,
                    Mount(
                        "/api",
                        own_page_only(routes, authenticator.origin, cookies=authenticator.uses_cookies),
                    ),
                    Mount("/", ExceptionMiddleware(StaticFiles(directory=_STATIC, html=True))),
                ],
                lifespan=lambda _: self.running(),
            )
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Drive `agents` and post to `notify`. A mounted app gets no lifespan, so enter this in your own."""
        async with watching(self._notifier, self._journal), self._resumer.running():
            yield

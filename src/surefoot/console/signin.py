"""Sign-in with OpenID Connect. Authlib speaks the protocol: the code flow, with PKCE, state and a nonce."""

import logging
import secrets
from urllib.parse import urlsplit

from authlib.integrations.starlette_client import OAuth
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from surefoot import clock
from surefoot.console.access import Authenticator, Person
from surefoot.console.config import ConsoleConfig, NoAccess
from surefoot.console.protection import refusal
from surefoot.secrets import describe
from surefoot.text import one_line

logger = logging.getLogger("surefoot")


class SignIn(Authenticator):
    """The cookie holds only a random id. Sessions stay in memory, so signing out really ends one."""

    def __init__(self, config: ConsoleConfig) -> None:
        self._config = config
        self._sessions: dict[str, tuple[Person, float]] = {}  # By id, with when each ends.
        self._provider = OAuth().register(
            "provider",
            client_id=config.client_id,
            client_secret=config.client_secret,
            server_metadata_url=f"{config.issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *config.oauth_scopes])),
                "code_challenge_method": "S256",
                "timeout": 15,
            },
        )
        self.origin = "{0.scheme}://{0.netloc}".format(urlsplit(config.url))
        self.sign_out = self._end
        self.routes = [Route("/sign-in", self._begin), Route("/signed-in", self._finish)]

    def with_cookies(self, app: ASGIApp) -> ASGIApp:
        return SessionMiddleware(
            app,
            secret_key=secrets.token_urlsafe(32),
            session_cookie="surefoot",
            max_age=None,
            path=urlsplit(self._config.url).path or "/",
            https_only=self._config.url.startswith("https:"),
        )

    async def identify(self, request: Request) -> Person | None:
        person, ends = self._sessions.get(request.session.get("id", ""), (None, 0))
        return person if clock.now() < ends else None

    def refuse(self, request: Request) -> Response:
        """For someone who is not signed in, with why their last try failed, if it did."""
        problem = request.session.get("problem")
        return refusal(401, "you are not signed in", sign_in="sign-in", problem=problem)

    def _end(self, request: Request) -> None:
        self._sessions.pop(request.session.pop("id", ""), None)

    async def _begin(self, request: Request) -> Response:
        try:
            to_provider: Response = await self._provider.authorize_redirect(
                request, f"{self._config.url}/signed-in"
            )
        except Exception as error:  # Authlib passes on those of its HTTP and JOSE libraries.
            return self._failed(request, error)
        return to_provider

    async def _finish(self, request: Request) -> Response:
        try:
            token = await self._provider.authorize_access_token(request)
            if "userinfo" not in token:  # Authlib puts the claims there once it has validated the ID token.
                raise ValueError("the provider sent no ID token")
            person = self._config.person(token["userinfo"])
        except NoAccess as error:
            return self._back(request, str(error))
        except Exception as error:  # Authlib passes on those of its HTTP and JOSE libraries.
            return self._failed(request, error)
        now = clock.now()
        self._sessions = {key: session for key, session in self._sessions.items() if session[1] > now}
        self._end(request)
        request.session["id"] = secrets.token_urlsafe(32)
        self._sessions[request.session["id"]] = person, now + self._config.session
        return self._back(request)

    def _failed(self, request: Request, error: Exception) -> Response:
        logger.warning("a sign-in at %s failed: %s", self._config.issuer, one_line(describe(error)))
        return self._back(request, "sign-in did not succeed; try again, or see the console's log for why")

    def _back(self, request: Request, problem: str = "") -> Response:
        """To the page, which remembers where it was. No address is ever taken from a request."""
        request.session["problem"] = one_line(problem)
        return RedirectResponse(f"{self._config.url}/#/signed-in", 303)

"""Who may talk to the console: this machine, from the console's own page, with the token.

The token travels in a header, never in a cookie, which a browser would hand to every other port of
this machine. The page's own files hold nothing from the journal, and need no token.
"""

import re
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that a tunnel works. It is the name that gives away a DNS rebinding.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")

_HEADERS = {
    # With no trusted type to be had, the browser itself refuses to turn any string into markup.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def refusal(status: int, why: str) -> JSONResponse:
    return JSONResponse({"error": why}, status)


def local_only(app: ASGIApp) -> ASGIApp:
    """Check Host and Origin, and put the protective headers on every response."""

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        async def protect(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        headers, respond = Headers(scope=scope), app
        host = headers.get("host", "").lower()
        if not _LOOPBACK.fullmatch(host):
            respond = refusal(403, "the console answers only at 127.0.0.1 or localhost; use the printed link")
        elif any(origin.lower() != f"http://{host}" for origin in headers.getlist("origin")):
            respond = refusal(403, "the console answers only its own page; use the printed link")
        await respond(scope, receive, protect)

    return checked


def behind_token(app: ASGIApp, token: str) -> ASGIApp:
    expected = f"Bearer {token}".encode()

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        given, respond = Headers(scope=scope).get("authorization", "").encode("latin-1"), app
        if not compare_digest(given, expected):
            respond = refusal(401, "the token is missing or wrong; use the link that the console printed")
            respond.headers["www-authenticate"] = "Bearer"
        await respond(scope, receive, send)

    return checked

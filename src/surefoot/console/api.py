"""The routes that the page calls. They are the page's own, and may change in any release."""

import json
from asyncio import to_thread
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from surefoot.console import answering, forms, views
from surefoot.console.access import Authenticator, Person
from surefoot.console.protection import refusal
from surefoot.console.reader import ConsoleReader
from surefoot.console.resuming import Resumer
from surefoot.console.summary import summary
from surefoot.console.values import View
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal
from surefoot.text import well_formed

Handler = Callable[[ConsoleReader, Person, Any], View | Response]


def api(journal: Journal, authenticator: Authenticator, resumer: Resumer, resume_command: str) -> ASGIApp:
    reader = ConsoleReader(journal, may_confirm=authenticator.is_local)

    def route(path: str, form: type[forms.Form], handler: Handler, *, writes: bool = False) -> Route:
        """Every route that touches the journal is made here, so none can forget who is asking."""

        async def endpoint(request: Request) -> Response:
            if not (person := await authenticator.identify(request)):
                return authenticator.refuse(request)
            if writes and person.read_only:
                raise HTTPException(403, "you may look, but may not answer requests or stop runs")
            view = await to_thread(handler, reader, person, await forms.read(form, request))
            if writes:
                resumer.nudge()
            return view if isinstance(view, Response) else _json(view)

        return Route(path, endpoint, methods=["POST" if writes else "GET"])

    def session(reader: ConsoleReader, person: Person, _: forms.Form) -> View:
        return {
            "waiting": reader.listings.count_waiting(person.scopes),
            "by": person.name,
            "read_only": person.read_only,
            "signs_out": bool(authenticator.sign_out),
            "driven": resumer.names,
            "resume": resume_command if person.scopes is None else "surefoot resume",  # It names the journal.
            "problems": resumer.problems.copy() if person.scopes is None else {},  # They may name any run.
        }

    async def sign_out(request: Request) -> Response:
        if authenticator.sign_out:
            authenticator.sign_out(request)
        return _json({})

    routes = [
        route("/overview", forms.Form, session),
        route("/summary", forms.Period, summary),
        route("/runs", forms.RunFilter, views.runs),
        route("/run", forms.Watching, views.run),
        route("/inbox", forms.Inbox, views.inbox),
        route("/request", forms.Named, views.request),
        route("/answered", forms.Paging, views.answered),
        route("/attachment", forms.Attached, views.attachment),
        route("/answer", forms.Answering, partial(answering.answer, resumer.agents), writes=True),
        route("/stop", forms.Stopping, answering.stop, writes=True),
        Route("/sign-out", sign_out, methods=["POST"]),
    ]
    # No Starlette app, which would take the place of the service's own in `request.app`.
    explained = dict.fromkeys((HTTPException, SurefootError, ClientDisconnect), _explain)
    return ExceptionMiddleware(Router(routes), explained)


def _json(view: View) -> Response:
    return Response(json.dumps(view, default=to_jsonable_python), media_type="application/json")


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, well_formed(error.detail))
    return refusal(409, well_formed(str(error)))

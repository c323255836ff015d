"""The routes that the page calls. They are the page's own, and may change in any release."""

import json
from asyncio import to_thread

from pydantic_core import to_jsonable_python
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from surefoot.console import forms, views
from surefoot.console.gate import refusal
from surefoot.console.resuming import Resumer
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal
from surefoot.text import well_formed


def api(journal: Journal, resumer: Resumer, by: str | None, resume_command: str) -> Starlette:
    async def overview(_: Request) -> Response:
        settings = {"by": by, "driven": resumer.names, "resume": resume_command}
        return _json(
            {"waiting": len(await to_thread(journal.requests)), "problems": resumer.problems, **settings}
        )

    async def runs(request: Request) -> Response:
        return _json(await to_thread(views.runs, journal, await forms.read(forms.Listing, request)))

    async def run(request: Request) -> Response:
        return _json(await to_thread(views.run, journal, await forms.read(forms.Watching, request)))

    async def inbox(request: Request) -> Response:
        return _json(await to_thread(views.inbox, journal, await forms.read(forms.Inbox, request)))

    async def answer(request: Request) -> Response:
        form = await forms.read(forms.Answering, request)
        run_id = await to_thread(journal.answer, form.id, form.answer(by))
        resumer.nudge()
        return _json({"run_id": run_id})

    async def stop(request: Request) -> Response:
        form = await forms.read(forms.Stopping, request)
        await to_thread(journal.stop, form.id, by=by, why=form.why)
        return _json({"run_id": form.id})

    return Starlette(
        routes=[
            Route("/overview", overview),
            Route("/runs", runs),
            Route("/run", run),
            Route("/inbox", inbox),
            Route("/answer", answer, methods=["POST"]),
            Route("/stop", stop, methods=["POST"]),
        ],
        exception_handlers=dict.fromkeys((HTTPException, SurefootError, ClientDisconnect), _explain),
    )


def _json(view: views.View) -> Response:
    return Response(json.dumps(view, default=to_jsonable_python), media_type="application/json")


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, well_formed(error.detail))
    return refusal(409, well_formed(str(error)))

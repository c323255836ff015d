"""What a person may write from the page: an answer, or a stop."""

from collections.abc import Sequence
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from surefoot.console import forms
from surefoot.console.access import Person
from surefoot.console.cards import why_barred
from surefoot.console.protection import refusal
from surefoot.console.reader import ConsoleReader
from surefoot.console.values import View
from surefoot.review import check_edit
from surefoot.runtime.runnable import Resumable


def answer(
    agents: Sequence[Resumable[Any, Any]], reader: ConsoleReader, person: Person, form: forms.Answering
) -> View | Response:
    stored = reader.request(person, form.id)
    if why := why_barred(stored, person, is_new_call=True):
        raise HTTPException(403, f"this request {why}")
    if stored.event.reason == "confirmation" and form.verdict == "approve" and not reader.may_confirm:
        raise HTTPException(
            403, "only the user can confirm this; an approver's word does not stand in for theirs"
        )
    edits, problems = form.read_edits()
    if edits and not problems:
        run = reader.store.find(stored.run_id)
        agent = next((one for one in agents if run and one.name == run.agent), None)
        problems = check_edit(reader.journal, form.id, edits, agent=agent)
    if problems:
        return refusal(400, "; ".join(problems.values()), fields=problems)
    return {"run_id": reader.journal.answer(form.id, form.answer(person, edits))}


def stop(reader: ConsoleReader, person: Person, form: forms.Stopping) -> View:
    if not (run := reader.run(person, form.id)).details.stop:
        reader.journal.stop(form.id, by=person.name or None, why=form.why)
        if (run := reader.run(person, form.id)).details.stop:
            return {"run_id": form.id}
    if run.details.stop:
        raise HTTPException(409, f"this run was already {run.stop_words}")
    raise HTTPException(409, "the stop came too late: this run had already ended")

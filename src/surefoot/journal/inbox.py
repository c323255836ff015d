"""What outsiders may write: one answer for each request, and before it any approvals that were too few."""

from dataclasses import replace
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from surefoot import clock
from surefoot.core.approvers import Approver, identity, objection, unmet
from surefoot.core.arguments import canonical
from surefoot.core.events import Answered, Requested
from surefoot.core.verdicts import Answer, Approve, Done, Failed, Reject
from surefoot.errors import SurefootError
from surefoot.journal import conflicts
from surefoot.journal.codec import decode, encode, storable
from surefoot.journal.database import Database
from surefoot.journal.entries import UNSETTLED
from surefoot.journal.listings import approvals_of
from surefoot.journal.runs import is_attempting, read_events
from surefoot.journal.transaction import Transaction

# True of a request, beside its run, that needs no person any more. It takes the time now.
# A stop counts, since one that comes as the driver is leaving finds the run live, and leaves it waiting.
DUE = (
    "open = 1 AND (answer IS NOT NULL OR expires < ?"
    " OR (stop IS NOT NULL AND reason IN ('approval', 'confirmation')))"
)


def _event(request_id: str, answer: Answer) -> Answered:
    now = clock.now()
    try:
        match answer:
            case Approve(args=args, by=by, roles=roles):
                if isinstance(roles, str):
                    raise SurefootError(f'roles is a list of names, as in roles=["{roles}"]')
                edits = to_jsonable_python(args and dict(args))
                approvers = (Approver(by or "", tuple(roles), now),) if roles else ()
                return Answered(request_id, "approve", now, by, args=edits, approvers=approvers)
            case Reject(why=why, by=by):
                return Answered(request_id, "reject", now, by, str(why))
            case Done(value=value, by=by):
                return Answered(request_id, "done", now, by, value=to_jsonable_python(value))
            case Failed(why=why, by=by):
                return Answered(request_id, "failed", now, by, str(why))
    except (PydanticSerializationError, TypeError, ValueError) as error:
        raise SurefootError(f"the answer to {request_id} has to be made of JSON values: {error}") from None
    raise SurefootError(f"answer {request_id} with Approve(), Reject(), Done() or Failed(), not {answer!r}")


def answer(database: Database, request_id: str, given: Answer, *, driving: int | None = None) -> str:
    """Record the answer and return its run's id. The run's driver may repeat an answer, as after a crash."""
    event = storable(_event(request_id, given), f"the answer to {request_id}")
    if request_id.startswith(conflicts.PREFIX) and (conflict := conflicts.find(database, request_id)):
        conflicts.answer(database, event)
        return conflict.run_id
    find = (
        "SELECT run, name, subject, expires, answer, open, seq FROM requests JOIN runs ON runs.id = run"
        " WHERE requests.id = ?"
    )
    if not (found := database.rows(find, (request_id,))) or driving not in (None, found[0][0]):
        where = "this run" if driving else database.name
        raise SurefootError(f"there is no request {request_id!r} in {where}; list them with Journal.requests")
    with database.write(durable=True) as transaction:
        transaction.exclude(f"request:{request_id}")
        [(run, name, about, expires, earlier, is_open, seq)] = transaction.rows(find, (request_id,))
        [(_, _, request)] = read_events(transaction, run, seq - 1, seq)
        assert isinstance(request, Requested)
        so_far = [*request.approvers, *approvals_of(transaction, [request_id])[request_id]]
        if request.quorums and event.args and not _changes(event.args, request.args):
            event = replace(event, args=None)  # It would void the others' approvals for nothing.
        if driving and _is_repeat(event, so_far):
            return str(name)
        if earlier:
            first: Answered = decode("Answered", earlier)
            if driving and replace(first, when=event.when, approvers=event.approvers) == event:
                return str(name)
            raise SurefootError(
                f"request {request_id} was already answered ({first.verdict}, by {first.by or 'someone'})"
            )
        if expires is not None and event.when > expires:
            raise SurefootError(f"request {request_id} has expired; resume run {name}, and the model is told")
        if not is_open:
            raise SurefootError(f"request {request_id} is no longer open; see how run {name} stands")
        if about == "outcome" and event.verdict not in ("done", "failed"):
            raise SurefootError(f"request {request_id} asks what happened; resolve it with Done or Failed")
        if about != "outcome" and event.verdict not in ("approve", "reject"):
            raise SurefootError(f"request {request_id} asks for approval; answer it with Approve or Reject")
        if event.args and about != "call":
            raise SurefootError(f"request {request_id} is not about a call, so it has no arguments to edit")
        unsettled = transaction.rows(
            "SELECT key FROM actions WHERE run = ? AND settled = ?", (run, UNSETTLED)
        )
        if event.verdict == "failed" and any(is_attempting(database, key) for (key,) in unsettled):
            raise SurefootError(
                f"the action of request {request_id} is still running, and may yet take effect;"
                " look again once it or its process has ended"
            )
        _store(transaction, run, request, so_far, event)
    return str(name)


def _store(
    transaction: Transaction, run: int, request: Requested, so_far: list[Approver], event: Answered
) -> None:
    """As the request's answer, unless it is an approval that needs others beside it."""
    if request.quorums:
        if not identity(event.by):
            raise SurefootError(
                f"request {request.id} needs named approvers, so an answer with no name does not count;"
                ' give one, as in by="ada"'
            )
        if event.verdict == "approve":
            # Nobody has seen an edit but its author, who may well have approved what was there before.
            others, [newcomer] = [] if event.args else so_far, event.approved_by
            if why := objection(request.quorums, others, newcomer):
                raise SurefootError(f"request {request.id} {why}")
            if not event.args and unmet(request.quorums, [*others, newcomer]):
                row = request.id, len(so_far), run, encode(event)[1]
                transaction.execute("INSERT INTO approvals VALUES (?, ?, ?, ?)", row)
                return transaction.wrote("approval", *row[:2])
            event = replace(event, approvers=(*others, newcomer))
    sql = "UPDATE requests SET answer = ?, changed = ? WHERE id = ?"
    transaction.execute(sql, (encode(event)[1], event.when, request.id))
    transaction.wrote("answer", request.id)


def _is_repeat(event: Answered, so_far: list[Approver]) -> bool:
    names = {identity(approver.name) for approver in so_far}
    return event.verdict == "approve" and not event.args and identity(event.by) in names


def _changes(edits: dict[str, Any], args: dict[str, Any]) -> bool:
    return any(name not in args or canonical(value) != canonical(args[name]) for name, value in edits.items())

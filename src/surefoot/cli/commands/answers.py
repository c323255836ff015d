"""`approve`, `reject`, `resolve` and `stop`: what a person tells a run from outside."""

from collections.abc import Callable
from typing import Annotated

import typer

from surefoot.cli import answering, output, report
from surefoot.cli.narration import call_text
from surefoot.cli.options import JournalOption, RolesOption, existing_journal
from surefoot.core.events import FINAL_REASONS
from surefoot.core.result import Request
from surefoot.core.verdicts import Answer, Approve, Done, Failed, Reject
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal, store_of
from surefoot.text import one_line

RequestArgument = Annotated[
    str, typer.Argument(metavar="REQUEST", help="Its id, as `surefoot runs --waiting` shows it.")
]
ByOption = Annotated[
    str | None, typer.Option("--by", metavar="NAME", help="Who decided. Default: your login name.")
]
WhyOption = Annotated[str, typer.Option("--why", metavar="TEXT", help="The reason, for the record.")]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Then go on with the run, here.")]


def register(app: typer.Typer) -> None:
    for command in (approve, reject, resolve, stop):
        app.command()(command)


def approve(
    request: RequestArgument,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change an argument first. May be repeated."),
    ] = None,
    args: Annotated[
        str | None, typer.Option("--args", metavar="JSON", help="The same, as a JSON object.")
    ] = None,
    by: ByOption = None,
    roles: RolesOption = None,
    resume: ResumeOption = False,
    journal: JournalOption = None,
) -> None:
    """Allow one call that waits for approval.

    A change that is not valid, or that a hard rule would refuse, leaves the request open.
    """

    def approval(asked: Request) -> Approve:
        changes = answering.edits(asked, assignments or (), args)
        return Approve(args=changes or None, by=_signer(by), roles=roles or ())

    _answer(journal, request, "Approved", approval, resume)


def reject(
    request: RequestArgument,
    why: WhyOption = "",
    by: ByOption = None,
    resume: ResumeOption = False,
    journal: JournalOption = None,
) -> None:
    """Refuse a call that waits for approval. The model is told why."""
    _answer(journal, request, "Rejected", lambda _: Reject(why, by=_signer(by)), resume)


def resolve(
    request: Annotated[
        str | None, typer.Argument(metavar="[REQUEST]", help="Its id, as `surefoot runs --waiting` shows it.")
    ] = None,
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="In place of a request: the action's key.")
    ] = None,
    done: Annotated[bool, typer.Option("--done", help="It took effect.")] = False,
    failed: Annotated[bool, typer.Option("--failed", help="It did not, and never will.")] = False,
    value: Annotated[
        str | None, typer.Option(metavar="JSON|TEXT", help="With --done: the action's result.")
    ] = None,
    why: WhyOption = "",
    by: ByOption = None,
    resume: ResumeOption = False,
    journal: JournalOption = None,
) -> None:
    """Say what became of an action whose outcome is unknown.

    Look in the system that it acted on first: after --failed, the model may try it again.
    """
    if (request is None) == (key is None):
        raise typer.BadParameter("give either a request's id or --key")
    if done == failed:
        raise typer.BadParameter("give either --done or --failed")
    if (done and why) or (failed and value is not None):
        raise typer.BadParameter("--value goes with --done, and --why with --failed")
    result = None if value is None else answering.value_of(value)
    outcome = Done(result, by=_signer(by)) if done else Failed(why, by=_signer(by))
    verb = f"Resolved as {'done' if done else 'failed'}"
    if request is not None:
        return _answer(journal, request, verb, lambda _: outcome, resume)
    with existing_journal(journal) as opened:
        _say_and_go_on(
            opened, opened.settle(key or "", outcome), f"{verb}: key {one_line(key or '')}", resume
        )


def stop(
    run: Annotated[str, typer.Argument(metavar="RUN", help="Its id.")],
    why: WhyOption = "",
    by: ByOption = None,
    journal: JournalOption = None,
) -> None:
    """End a run for good, before its next model call or action.

    For a call through a gate, this ends its whole conversation.
    """
    with existing_journal(journal) as opened:
        before = opened.run(run)
        opened.stop(run, by=_signer(by), why=why)
        if before.conversation and store_of(opened).is_gate_call(run):
            output.line(
                f"Conversation {one_line(before.conversation)} is stopped, and its later calls are refused."
            )
        if before.reason in FINAL_REASONS:
            output.line(f"Run {run} had already ended: ", report.standing(before.status, before.reason), ".")
        elif (after := opened.run(run)).reason == "operator":
            output.line(f"Run {run} is stopped.")
        elif after.status == "running":
            output.line(
                f"Run {run} stops before its next model call or action. One under way is seen through."
            )
        else:
            output.line(f"Run {run} will start nothing more, but the outcome of its last action is open.")
            for line in report.ways_on(opened, run, after.status):
                output.line(line)


def _signer(by: str | None) -> str | None:
    """A blank name, as from an unset variable, is no name. It must not pass for whoever is logged in."""
    return answering.whoami() if by is None else by or None


def _answer(url: str | None, request_id: str, verb: str, say: Callable[[Request], Answer], go: bool) -> None:
    with existing_journal(url) as journal:
        request = _find(journal, request_id)
        answer = say(request)
        if (request.reason == "unknown_outcome") != isinstance(answer, Done | Failed):
            ways = " or ".join(report.ways_to_answer(journal, request))
            raise SurefootError(f"that does not answer request {request.id}; use {ways}")
        changes = dict(answer.args or {}) if isinstance(answer, Approve) else {}
        answering.check(journal, request, changes)
        warning = answering.warning(journal, request) if isinstance(answer, Approve) and not changes else ""
        journal.answer(request.id, answer)
        args = request.args | changes
        if waiting := next(
            (other for other in journal.requests(request.run_id) if other.id == request.id), None
        ):
            so_far = f"It needs {waiting.needs}; so far: {', '.join(waiting.approvers)}."
            return output.line(
                one_line(f"Your approval is recorded, and request {request.id} still waits. {so_far}", 1000)
            )
        if warning:
            output.note(("note: ", "yellow"), warning)
        verb = "Confirmed" if verb == "Approved" and request.reason == "confirmation" else verb
        verb += " with changes" * bool(changes)
        said = f"{verb}: {one_line(call_text(request.action, args))}"
        if changes and request.needs and not _is_approved(journal, request):
            said += f". It needs {one_line(request.needs)}, so the others are asked when the run goes on."
        _say_and_go_on(journal, request.run_id, said, go)


def _is_approved(journal: Journal, request: Request) -> bool:
    stored = store_of(journal).listings.request(request.id)
    return bool(stored and stored.is_approved)


def _say_and_go_on(journal: Journal, run_id: str, said: str, go: bool) -> None:
    if not run_id or journal.run(run_id).reason in FINAL_REASONS:  # News of an action may outlast its run.
        return output.line(said)
    go = go and not report.on_cluster(journal, run_id)
    (output.note if go else output.line)(said)
    if not go:
        return output.line("\n".join(report.ways_on(journal, run_id, "waiting")))

    from surefoot.cli.driving import go_on

    go_on(journal, run_id)


def _find(journal: Journal, request_id: str) -> Request:
    if request := store_of(journal).request(request_id):
        return request
    # A run's id is not taken for its request: repeated from history, it would approve the next one unseen.
    if waiting := journal.requests(request_id):
        ids = ", ".join(request.id for request in waiting)
        raise SurefootError(f"{request_id} is a run; name the request that it waits on: {ids}")
    listing = report.command(journal, "runs", "--waiting")
    raise SurefootError(f"there is no request {request_id!r} in {report.place(journal)}; see {listing}")

"""Takes a run to rest from a terminal or a pipe: shows it, asks in place, and survives Ctrl-C."""

import asyncio
import os
import signal
import sys
import uuid
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import typer

from surefoot.cli import answering, output, report
from surefoot.cli.launch import Launch
from surefoot.cli.live import LiveView
from surefoot.cli.signals import on_signals
from surefoot.core.events import FINAL_REASONS
from surefoot.core.result import Request, Result
from surefoot.errors import SurefootError
from surefoot.journal.feed import Event
from surefoot.journal.journal import Journal, store_of
from surefoot.journal.yield_hint import yield_command
from surefoot.runtime import host
from surefoot.runtime.options import RunOptions
from surefoot.runtime.runnable import Resumable
from surefoot.text import one_line, well_formed


class Interrupted(typer.Exit):
    """A signal ended the drive, and the way to resume has been printed."""


@dataclass
class TerminalRun:
    """One agent on one event loop, for as many runs as a person asks of it."""

    agent: Resumable[Any, Any]
    launch: Launch
    loop: asyncio.Runner
    asks: bool  # Whether requests are put to the terminal.
    chats: bool = False  # Then the next line answers a confirmation, as it does in any conversation.
    opened: bool = False  # Whether the launch's opening lines have been given.

    def drive(self, options: RunOptions) -> Result[Any]:
        while True:
            result = self.loop.run(self._advance(options))
            if not (self.asks and self._answered(result)):
                return result
            options = RunOptions(run_id=result.run_id)

    def chat(self, scope: str | None, conversation: str | None) -> None:
        """Each line is a run of its own, in one conversation."""
        with suppress(ImportError):
            import readline  # noqa: F401  It gives `input` editing and history.

        conversation = conversation or f"chat-{uuid.uuid4().hex[:8]}"
        for spans in self._opening():
            output.note(*spans)
        output.note((f"Conversation {conversation}. Ctrl-D or 'exit' leaves.", "dim"))
        while (task := _next_line()) is not None:
            if task:
                with suppress(Interrupted):
                    result = self.drive(RunOptions(task=task, scope=scope, conversation=conversation))
                    self._reply(result)
        output.note((f"To take it up again, add --conversation {conversation} to the command.", "dim"))

    def _reply(self, result: Result[Any]) -> None:
        if not (asked := self._left_to_the_chat(result)):
            return report.present(result, self.agent.journal)
        for spans in report.account(result):
            output.note(*spans)
        output.line((asked.why, "bold"))
        yes = host.spec_of(self.agent).policy.rules.yes[0]
        output.note((f"Write {one_line(yes)} to confirm. Anything else withdraws it.", "dim"))

    def _left_to_the_chat(self, result: Result[Any]) -> Request | None:
        """The one confirmation that is open. A typed yes would answer neither of two."""
        asked = [request for request in result.requests if request.reason == "confirmation"]
        return asked[0] if self.chats and result.status == "waiting" and len(asked) == 1 else None

    def _opening(self) -> list[list[output.Span]]:
        lines, self.opened = [] if self.opened else self.launch.opening(), True
        return lines

    def _answered(self, result: Result[Any]) -> bool:
        """Put each request to the person. True if the run now has something to go on with."""
        journal, any_answer = self.agent.journal, False
        for request in result.requests if result.status == "waiting" else ():
            if request is self._left_to_the_chat(result):
                continue
            try:
                answer = answering.ask(request, self.agent)
            except KeyboardInterrupt:
                output.note()
                self._leave(result.run_id, signal.SIGINT)
            if answer:
                any_answer = True
                try:
                    journal.answer(request.id, answer)
                except SurefootError as error:  # Someone else was quicker, or it has expired.
                    output.complain(str(error))
        return any_answer

    async def _advance(self, options: RunOptions) -> Result[Any]:
        complete = options.checked()
        run_id, acting, heard = str(complete.run_id), False, False

        def listen(event: Event) -> None:
            nonlocal acting, heard
            if options.run_id and not heard:  # The run has accepted this agent, so these flags now stand.
                self.launch.keep(self.agent.journal, run_id)
            heard = True
            acting = event.type == "intent" or (acting and event.type not in ("result", "end"))
            view(event)

        def wind_down() -> None:
            running.cancel()
            if acting:
                output.note("Seeing the action through first. Ctrl-C again leaves at once.")

        def last_words() -> None:
            view.close()
            self._say_how(run_id)

        complete = complete._replace(budget=self.launch.budget, origin=self.launch.origin, listen=listen)
        # What a tool prints must not spoil the answer on stdout.
        with (
            redirect_stdout(sys.stderr),
            LiveView(self._opening()) as view,
            on_signals(wind_down, last_words) as received,
        ):
            running = asyncio.ensure_future(host.advance(self.agent, complete._replace(deltas=view.animated)))
            await asyncio.wait([running])
        if running.cancelled():
            self._leave(run_id, received[0] if received else signal.SIGINT)
        if heard and isinstance(error := running.exception(), SurefootError):  # The journal has given out.
            output.complain(str(error))
            with suppress(SurefootError):
                self._say_how(run_id)
            raise typer.Exit(output.Status.FAILED)
        return running.result()

    def _leave(self, run_id: str, number: int) -> NoReturn:
        self._say_how(run_id)
        raise Interrupted(128 + number)

    def _say_how(self, run_id: str) -> None:
        journal = self.agent.journal
        if store_of(journal).origin(run_id) is None:
            return output.note(("interrupted", "yellow"), " before the run began")
        output.note(("interrupted", "yellow"), f": run {run_id}")
        for line in report.ways_on(journal, run_id, "interrupted"):
            output.note(line)


def _next_line() -> str | None:
    try:
        output.note()
        typed = well_formed(input("> ").strip())
    except (EOFError, KeyboardInterrupt):
        output.note()
        return None
    return None if typed.lower().removeprefix("/") in ("exit", "quit") else typed


def see_through(
    agent: Resumable[Any, Any], launch: Launch, options: RunOptions, *, as_json: bool
) -> NoReturn:
    """Drive one run, report it and exit."""
    with asyncio.Runner() as loop:
        result = TerminalRun(agent, launch, loop, answering.someone_is_there() and not as_json).drive(options)
        report.finish(result, agent.journal, as_json=as_json)


def chat(agent: Resumable[Any, Any], launch: Launch, scope: str | None, conversation: str | None) -> None:
    with asyncio.Runner() as loop:
        TerminalRun(agent, launch, loop, asks=True, chats=True).chat(scope, conversation)


def go_on(
    journal: Journal | None, run_id: str, agent: str | None = None, *, as_json: bool = False, **flags: Any
) -> NoReturn:
    """Resume a run as it was last launched, but for `agent` and the `flags` that are not None."""
    here = Launch(folder=os.getcwd(), agent=agent)
    journal = journal or (here.build(None).journal if agent else Journal())
    info, origin = journal.run(run_id), store_of(journal).origin(run_id) or {}
    if info.reason in FINAL_REASONS and (result := journal.result(run_id)):
        report.finish(result, journal, as_json=as_json)
    if own := yield_command(journal, run_id):
        raise SurefootError(f"run {run_id} is a cycle of the yield agent, so go on with: {own}")
    if not (agent or report.knows_agent(journal, run_id)):
        if store_of(journal).is_gate_call(run_id):
            way = report.ways_on(journal, run_id, "waiting")[-1]
            raise SurefootError(f"run {run_id} is a call through the gate {info.agent}. {way}")
        named = report.command(journal, "resume", run_id, "app.py:agent")
        raise SurefootError(f"run {run_id} was started from Python, so name its agent, {info.agent}: {named}")
    launch = Launch.of(origin).changed(**here.origin if agent else {}, **flags)
    see_through(launch.build(journal), launch, RunOptions(run_id=run_id), as_json=as_json)

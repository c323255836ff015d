"""The one loop.

    events --fold--> state --decide--> command --driver--> new events

Starting, resuming, streaming, a sub-agent and a workflow's step are all `drive`, on one track of one run.
"""

import asyncio
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from surefoot import clock
from surefoot.core import decide as d
from surefoot.core import events as e
from surefoot.core.arguments import digest
from surefoot.core.budget import Exhausted
from surefoot.core.state import Call, within
from surefoot.core.verdicts import Ruling
from surefoot.errors import SurefootError, ToolError
from surefoot.gate import approvals
from surefoot.gate.authorize import ask_ahead, authorize, held_tool
from surefoot.gate.execute import act
from surefoot.gate.guarding import run_guards
from surefoot.gate.reads import call_read
from surefoot.gate.results import close, observe
from surefoot.models.base import Model
from surefoot.runtime import flow, perceiving, planning, tracing
from surefoot.runtime.halts import Halt, together
from surefoot.runtime.options import checked_task
from surefoot.runtime.output import Output
from surefoot.runtime.recall import recall_tool
from surefoot.runtime.runner import TrackRunner
from surefoot.runtime.spec import AgentSpec, AgentTool

SUBMITTED = e.Ended("waiting", "pending", "submitted, and not yet taken up")
MAX_SAME_HANDOFF = 2  # With no action done in between.


async def drive(runner: TrackRunner) -> e.Ended:
    """Advance a track until it ends. A halt that is meant for a track above passes through."""
    track, passing = runner.track, None
    if track.ended:
        return track.ended
    with tracing.agent_span(runner) as span:
        try:
            ended = await _loop(runner)
        except Halt as halt:
            ended, passing = halt.ended, None if halt.upto == track.path else halt
        finally:  # These two refer back to the runner, and would leave the whole run to the cycle collector.
            runner.memo.clear()
            runner.ask = None
        if span:
            tracing.record_end(span, ended)
    if passing:
        raise passing
    if track.path:  # The run's own end is journaled by the host.
        runner.record(ended)
    return ended


async def _loop(runner: TrackRunner) -> e.Ended:
    runner.ask = partial(_ask_model, runner)
    while True:
        match d.decide(runner.run, runner.track, runner.setup(), clock.now()):
            # Perceive.
            case d.TakeTask():
                await perceiving.take_task(runner)
                if runner.active.options.submit and not runner.track.path:
                    raise Halt(SUBMITTED)  # Whatever the guards ruled: a worker will tell of it.
                if not runner.track.refusal:
                    await perceiving.work_out_instructions(runner)
            case d.Perceive():
                await perceiving.perceive(runner)
            case e.Compacted() as compacted:
                if not runner.track.history.compaction:
                    runner.toolbox = runner.toolbox.adding(
                        recall_tool(runner.track.history, runner.active.attachments)
                    )
                runner.record(compacted)
            # Plan.
            case d.Screen():
                rulings, _ = await run_guards(runner, "model", runner.track.history.view())
                approvals.record_rulings(runner, "model", rulings, {})
            case d.Prepare():
                await perceiving.work_out_instructions(runner)  # After a handoff, or if that failed before.
                await planning.prepare(runner)
            case d.Plan(allowance):
                await planning.plan(runner, allowance)
            case d.Compute():
                await flow.compute(runner, drive)
            # Act, and observe.
            case d.Read(calls):
                await (_read(runner, calls[0]) if len(calls) == 1 else _read_all(runner, calls))
            case d.Act(call):
                if waiting := await act(runner, call):
                    raise Halt(waiting)
            case d.HandOff(call):
                runner = await _hand_off(runner, call)
            case d.Decline(call, status, why):
                close(runner, call, status, why)
            # Come to rest.
            case d.Wait(request):
                await _wait(runner, request)
            case Exhausted() as exhausted:
                if not await planning.others_finished(runner):
                    raise Halt(exhausted.ended(), exhausted.ceiling.owner)
            case e.Ended() as ended:
                return _end(runner, ended)


async def _read_all(runner: TrackRunner, calls: Sequence[Call]) -> None:
    """Reads and sub-agents run side by side, and each result is stored as it comes."""

    async def stored(call: Call) -> None:
        await _read(runner, call)
        await runner.writer.flush()

    await together([stored(call) for call in calls])


async def _read(runner: TrackRunner, call: Call) -> None:
    run, tool = runner.run, runner.toolbox.tools.get(call.name)
    if runner.track.children and d.child_path(call) in run.tracks and not isinstance(tool, AgentTool):
        raise SurefootError(
            f"the run is inside the sub-agent {call.name}, which is gone; put it back to resume"
        )
    assert tool is not None
    if (bound := await authorize(runner, call, tool)) is None:
        return
    try:
        if isinstance(tool, AgentTool):
            value = await _delegate(runner, call, tool.target, bound.arguments.values["task"])
        else:
            value = await call_read(runner, tool, bound.arguments, call.id)
    except ToolError as error:
        if run.open_action and within(run.open_action.path, d.child_path(call)):
            raise  # Only through this call can that action be settled.
        close(runner, call, "error", str(error))
    else:
        await observe(runner, bound, value)


async def _delegate(runner: TrackRunner, call: Call, spec: AgentSpec, task: str) -> Any:
    child = await runner.child(d.child_path(call), spec, task)
    ended, track = await drive(child), child.track
    if track.answer is None or ended.status != "completed":
        # What it did before it stopped still stands, and the parent must not do that again.
        done = [action.name for action in runner.run.done if within(action.path, track.path)]
        deeds = f" Before that it did: {', '.join(done)}." if done else ""
        raise ToolError(f"{call.name} did not finish: {ended.message}.{deeds}")
    return spec.answer_of(track)


async def _hand_off(runner: TrackRunner, call: Call) -> TrackRunner:
    tool, track = runner.toolbox.tools[call.name], runner.track
    assert isinstance(tool, AgentTool)
    target = tool.target
    if track.handoffs.count((track.agent, target.name)) >= MAX_SAME_HANDOFF:
        why = f"{track.agent} and {target.name} keep handing the task back and forth"
        runner.record(e.Judged("call", call.id, (Ruling("handoffs", "stop", why),)))
        return runner
    if not await authorize(runner, call, tool):
        return runner
    successor = await runner.handed_to(target)
    successor.ask = partial(_ask_model, successor)
    rulings, task = await run_guards(successor, "input", track.task, validate=checked_task)
    runner.record(e.Observed(call.id, f"You are now {target.name}. Go on with the task.", "ok", "handoff"))
    runner.record(e.HandedOff(target.name, target.briefing, None if task == track.task else task))
    if rulings:
        approvals.record_rulings(successor, "input", rulings, {"task": track.task})
    return successor


@cache
def _yes_or_no() -> Output:
    return Output(bool)


async def _ask_model(runner: TrackRunner, model: Model, instructions: str, text: str) -> bool:
    """A guard's question is a child track, so it is journaled, budgeted and never paid for twice."""
    spec = AgentSpec(name="judge", instructions=instructions, models=[model], output=_yes_or_no())
    child = await runner.child(f"{runner.track.path}/judge#{digest(instructions, text)[:16]}", spec, text)
    child.buffers_output = True
    async with runner.memo.setdefault(child.track.path, asyncio.Lock()):  # Two reads may give one result.
        ended = await drive(child)
    if child.track.answer is None:
        raise ValueError(ended.message)
    return bool(spec.answer_of(child.track))


async def _wait(runner: TrackRunner, request: e.Requested) -> None:
    if not await approvals.answered(runner, request) and not d.called_off(runner.run, runner.track.path):
        if request.about == "call":
            held_tool(runner, request.action)
            await ask_ahead(runner)
        raise Halt(approvals.waiting_for(request))


def _end(runner: TrackRunner, ended: e.Ended) -> e.Ended:
    """A child keeps a final ending of its own. Resumable and run-wide endings propagate to the root."""
    if not ended.final or ended == d.halted(runner.run):
        raise Halt(ended)
    track = runner.track
    held = runner.buffers_output and bool(track.path)
    if (
        track.answer is not None
        and runner.active.options.deltas
        and not planning.streams(runner)
        and not held
    ):
        runner.show(track.answer)
    return ended

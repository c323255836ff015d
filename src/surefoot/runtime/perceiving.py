"""The perceive phase: taking the task in, and running the reads that give the model fresh state."""

from surefoot.core import events as e
from surefoot.errors import SurefootError, ToolError
from surefoot.gate import approvals
from surefoot.gate.binding import bind
from surefoot.gate.guarding import run_guards
from surefoot.gate.reads import call_read
from surefoot.gate.results import examine, keep_attachments
from surefoot.runtime.halts import Halt, together
from surefoot.runtime.options import checked_task
from surefoot.runtime.runner import TrackRunner
from surefoot.secrets import cause_of
from surefoot.text import one_line, well_formed
from surefoot.threads import invoke
from surefoot.tools.tool import Tool


async def take_task(runner: TrackRunner) -> None:
    if runner.task is None:
        raise SurefootError(
            f"run {runner.writer.claim.name} ended before its task was stored; give the task again"
        )
    rulings, task = await run_guards(runner, "input", runner.task, validate=checked_task)
    runner.record(e.Tasked(task, await keep_attachments(runner, runner.attachments)))
    if runner.toolbox.guards["input"]:
        approvals.record_rulings(runner, "input", rulings, {"task": task})


async def work_out_instructions(runner: TrackRunner) -> None:
    """Call the `instructions=` function, unless this agent's part of the run has its instructions already."""
    spec = runner.spec
    if not callable(spec.instructions) or runner.track.instructions:
        return
    try:
        if not isinstance(text := await invoke(spec.instructions, runner.context()), str):
            raise SurefootError(f"they have to be text, not a {type(text).__name__}")
    except Exception as error:
        why = one_line(runner.error_text(cause_of(error)), 1000)
        raise Halt(e.Ended("failed", "error", f"the instructions of {spec.name} failed: {why}")) from None
    runner.record(e.Instructed(spec.briefing_with(runner.toolbox.redact(well_formed(text)))))


async def perceive(runner: TrackRunner) -> None:
    seen: dict[Tool, list[e.Event]] = {}

    async def look(tool: Tool) -> None:
        arguments = bind(tool, {})
        try:
            value = await call_read(runner, tool, arguments)
        except ToolError as error:
            seen[tool] = [e.Perceived(tool.name, runner.error_text(str(error)), ok=False)]
            return
        outcome, rulings = await examine(runner, tool, arguments, value)
        held = any(ruling.kind == "ask" for ruling in rulings)  # State that has waited for a person is stale.
        text, ok = "a guard withheld it" if held else outcome.text, not (held or outcome.withheld)
        seen[tool] = [
            e.Perceived(
                tool.name, text, ok, ok and outcome.structured, outcome.cut, outcome.attachments if ok else ()
            )
        ]
        seen[tool] += [e.Judged("result", "", rulings)] if rulings else []

    await together([look(tool) for tool in runner.spec.perceive])
    for tool in runner.spec.perceive:
        for event in seen[tool]:
            runner.record(event)

"""Plan and execute: steps are planned ahead, taken in turn, and planned again when one fails."""

from typing import Annotated, Any, Unpack

from pydantic import Field
from typing_extensions import TypedDict

from surefoot.runtime.flow import Flow
from surefoot.runtime.step_errors import StepFailed, Stopped
from surefoot.workflows.parts import (
    Options,
    Part,
    answering,
    as_text,
    headed,
    pattern,
    require_count,
    require_parts,
    task_text,
)
from surefoot.workflows.workflow import Workflow

_PLAN = "The steps that are left, in order, or none if there is no way. The last one's report is the answer."


class Report(TypedDict):
    """What came of your step, and whether all of it was done."""

    report: str
    done: bool


def plan_and_execute(
    planner: Part[Any],
    executor: Part[Any],
    /,
    *,
    max_tasks: int = 5,
    max_replans: int = 2,
    **options: Unpack[Options],
) -> Workflow[Any, str]:
    """Have `planner` list up to `max_tasks` steps, `executor` take each, and answer with the last one's report.

    An agent as the executor answers {"report": text, "done": bool}; a workflow has done its step if it returns.
    After a step that is not done, the planner sees every report and plans the rest again.
    """
    require_parts("plan_and_execute", [planner, executor])
    require_count("max_tasks", max_tasks)
    require_count("max_replans", max_replans, least=0)
    plan_type = Annotated[list[task_text()], Field(max_length=max_tasks, description=_PLAN)]  # type: ignore[misc,valid-type]
    planner = answering(planner, plan_type)
    executor = executor if isinstance(executor, Workflow) else answering(executor, Report)

    async def execute(flow: Flow[Any], step: str, brief: str) -> tuple[bool, str]:
        try:
            answer = await flow.step(step, executor, brief)
        except StepFailed as failure:
            return False, f"It ended early, perhaps with part of it done: {failure.why}"
        return (
            (True, as_text(answer)) if isinstance(executor, Workflow) else (answer["done"], answer["report"])
        )

    async def body(flow: Flow[Any], task: str) -> str:
        record, last_failure = [("Task", task)], ""
        for attempt in range(1, max_replans + 2):
            if not (plan := await flow.step(f"plan-{attempt}", planner, headed(*record))):
                raise Stopped(f"the planner sees no way to do the task{last_failure}")
            for number, step in enumerate(plan, 1):
                brief = headed(*record, ("Your step; do only this", step))
                done, report = await execute(flow, f"step-{attempt}.{number}", brief)
                record.append((f"{'Done' if done else 'Not done'}: {step}", report))
                if not done:
                    last_failure = f"; {step!r} was not done: {report}"
                    break
            else:
                return report
        raise Stopped(f"no plan worked, with max_replans={max_replans}{last_failure}")

    return pattern(body, "plan_and_execute", options, str)

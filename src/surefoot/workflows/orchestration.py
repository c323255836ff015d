"""Orchestrator and workers: a model splits the task, and the pieces run side by side."""

from collections.abc import Sequence
from typing import Annotated, Any, Unpack

from pydantic import Field
from typing_extensions import TypedDict

from surefoot.runtime.flow import Flow
from surefoot.workflows.parts import (
    Options,
    Part,
    T,
    all_of,
    answering,
    by_name,
    headed,
    one_of,
    output_of,
    pattern,
    require_count,
    require_parts,
    task_text,
)
from surefoot.workflows.workflow import Workflow


def orchestrate(
    planner: Part[Any],
    workers: Sequence[Part[Any]],
    /,
    *,
    combine: Part[T],
    max_tasks: int = 5,
    **options: Unpack[Options],
) -> Workflow[Any, T]:
    """Have `planner` split the task among `workers`, and `combine` make one answer of theirs.

    The planner answers with 1 to `max_tasks` of {"worker": name, "task": text}, and may use a worker many times.
    """
    require_parts("orchestrate", [planner, combine])
    require_count("max_tasks", max_tasks)
    named = by_name("orchestrate", workers)
    fields = {"worker": one_of(named), "task": task_text("All that the worker needs: it sees nothing else.")}
    Assignment = TypedDict("Assignment", fields)  # type: ignore[misc]
    planner = answering(planner, Annotated[list[Assignment], Field(min_length=1, max_length=max_tasks)])

    async def body(flow: Flow[Any], task: str) -> T:
        plan = [(piece["worker"], piece["task"]) for piece in await flow.step("plan", planner, task)]
        answers = await all_of(
            flow.step(f"{number}-{name}", named[name], piece) for number, (name, piece) in enumerate(plan, 1)
        )
        reports = [(f"{name}: {piece}", answer) for (name, piece), answer in zip(plan, answers, strict=True)]
        return await flow.step("combine", combine, headed(("Task", task), *reports))

    return pattern(body, "orchestrate", options, output_of(combine))

"""Parallel sections: several parts look at one task side by side."""

from typing import Any, Unpack, overload

from typing_extensions import TypedDict

from surefoot.runtime.flow import Flow
from surefoot.workflows.parts import (
    Options,
    Part,
    T,
    all_of,
    by_name,
    headed,
    output_of,
    pattern,
    require_parts,
)
from surefoot.workflows.workflow import Workflow


@overload
def parallel(*sections: Part[Any], combine: Part[T], **options: Unpack[Options]) -> Workflow[Any, T]: ...
@overload
def parallel(*sections: Part[T], **options: Unpack[Options]) -> Workflow[Any, dict[str, T]]: ...
def parallel(
    *sections: Part[Any], combine: Part[Any] | None = None, **options: Unpack[Options]
) -> Workflow[Any, Any]:
    """Give every section the task at once, and answer with their answers by name.

    With `combine`, that gets the task and the answers, and has the last word.
    """
    named = by_name("parallel", sections)
    require_parts("combine", [combine] if combine else [], least=0)

    async def body(flow: Flow[Any], task: str) -> Any:
        steps = (flow.step(f"{number}-{part.name}", part, task) for number, part in enumerate(sections, 1))
        answers = dict(zip(named, await all_of(steps), strict=True))
        if combine is None:
            return answers
        return await flow.step("combine", combine, headed(("Task", task), *answers.items()))

    answers = TypedDict("answers", {name: output_of(part) for name, part in named.items()})  # type: ignore[misc]
    return pattern(body, "parallel", options, output_of(combine) if combine else answers)

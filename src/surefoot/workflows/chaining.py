"""Chaining: each answer is the next step's task, and conditions stand between them."""

from typing import Any, Unpack

from typing_extensions import TypeVar

from surefoot.runtime.flow import Flow
from surefoot.runtime.runnable import Runnable
from surefoot.runtime.step_errors import Stopped
from surefoot.workflows.callbacks import Condition, name_of, objection
from surefoot.workflows.parts import Options, Part, as_text, output_of, pattern, require_parts
from surefoot.workflows.workflow import Workflow

_UNNAMED = "gate"  # The step of a lambda. Waiting runs have this name in their journals.

Link = Part[Any] | Condition
Last = TypeVar("Last", default=Any)


def chain(
    *links: *tuple[*tuple[Link, ...], Part[Last] | Condition], **options: Unpack[Options]
) -> Workflow[Any, Last]:
    """Run agents or workflows in turn, and answer as the last of them does.

    A plain function among them is a condition. It gets the answer before it, and returns True to let that
    through, or False or `Reject(why)` to stop the chain.
    """
    names = [
        link.name if isinstance(link, Runnable) else name_of(link, "condition") or _UNNAMED for link in links
    ]
    parts = [link for link in links if isinstance(link, Runnable)]
    require_parts("chain", parts)

    async def body(flow: Flow[Any], task: str) -> Any:
        value: Any = task
        for number, (name, link) in enumerate(zip(names, links, strict=True), 1):
            step = f"{number}-{name}"
            if isinstance(link, Runnable):
                value = await flow.step(step, link, as_text(value))
            elif why := await objection(flow, step, link, value):
                raise Stopped(f"the condition {step!r} {why}")
        return value

    return pattern(body, "chain", options, output_of(parts[-1]))

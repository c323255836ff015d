"""Evaluator and optimizer: a draft is written again until a critic passes it."""

from typing import Any, Unpack

from typing_extensions import TypedDict

from surefoot.runtime.flow import Flow
from surefoot.runtime.runnable import Runnable
from surefoot.runtime.step_errors import Stopped
from surefoot.workflows.callbacks import Condition, name_of, objection
from surefoot.workflows.parts import (
    Options,
    Part,
    T,
    answering,
    headed,
    output_of,
    pattern,
    require_count,
    require_parts,
)
from surefoot.workflows.workflow import Workflow


class Review(TypedDict):
    """Your review of the draft: what has to change, if anything, and whether it is good as it stands."""

    feedback: str
    passed: bool


def refine(
    writer: Part[T], critic: Part[Any] | Condition, /, *, max_rounds: int = 3, **options: Unpack[Options]
) -> Workflow[Any, T]:
    """Answer with the first draft of `writer` that `critic` passes. If none has in `max_rounds`, the run stops.

    An agent as the critic answers {"feedback": text, "passed": bool}. A plain function gets the draft, and
    returns True, False or `Reject(feedback)`.
    """
    require_parts("refine", [writer])
    require_count("max_rounds", max_rounds)
    if isinstance(critic, Runnable):
        critic = answering(critic, Review)
    else:
        name_of(critic, "critic")

    async def fault(flow: Flow[Any], step: str, task: str, draft: T) -> str | None:
        if not isinstance(critic, Runnable):
            return await objection(flow, step, critic, draft)
        review: Review = await flow.step(step, critic, headed(("Task", task), ("Draft to review", draft)))
        return None if review["passed"] else f"rejected: {review['feedback']}"

    async def body(flow: Flow[Any], task: str) -> T:
        brief, reviews = task, []
        for number in range(1, max_rounds + 1):
            draft = await flow.step(f"draft-{number}", writer, brief)
            if (why := await fault(flow, f"review-{number}", task, draft)) is None:
                return draft
            # Every review stays, so that a new draft does not bring an old fault back.
            reviews.append(f"Draft {number} was {why}")
            brief = headed(("Task", task), ("Your last draft", draft), ("Write it again", "\n".join(reviews)))
        raise Stopped(f"no draft passed. {reviews[-1]}")

    return pattern(body, "refine", options, output_of(writer))

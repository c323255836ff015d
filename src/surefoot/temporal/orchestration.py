"""The Temporal workflows. Each only repeats one activity, so its history holds ids, and no run's content.

Histories outlive a release: a change to the order of the commands here needs `workflow.patched`.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy, SearchAttributeKey
from temporalio.exceptions import WorkflowAlreadyStartedError

ADVANCE, TAKE_SLOT = "surefoot.advance", "surefoot.take_slot"
PATIENCE = timedelta(seconds=30)  # For one call to the server, its retries included.

# A run's own budget bounds it, and the heartbeat finds a lost worker, so this is only a formality.
_FOREVER = timedelta(days=365)
_RETRY = RetryPolicy(maximum_interval=timedelta(seconds=30))
_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class SchedulePlan:
    """A Temporal Schedule's own copy of a `Schedule`."""

    name: str
    task: str
    scope: str | None
    every: int
    cron: str
    timezone: str


def queue_of(agent: str) -> str:
    return f"surefoot/{agent}"


def workflow_id(agent: str, run_id: str) -> str:
    return f"surefoot/{agent}/{run_id}"


async def wake(client: Client, agent: str, run_id: str) -> None:
    """Have some worker advance the run. Temporal keeps one workflow open for an id, so it is safe to repeat."""
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            RunWorkflow.run,
            run_id,
            id=workflow_id(agent, run_id),
            task_queue=queue_of(agent),
            rpc_timeout=PATIENCE,
        )


@workflow.defn(name="surefoot.run")
class RunWorkflow:
    """Ends when the run is over or needs a person. The answer starts it again, under the same id."""

    @workflow.run
    async def run(self, run_id: str) -> str:
        return await _repeat(ADVANCE, run_id, again=("busy", "pending"))


@workflow.defn(name="surefoot.cycle")
class CycleWorkflow:
    @workflow.run
    async def run(self, plan: SchedulePlan) -> str:
        info = workflow.info()
        key = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")
        slot = info.typed_search_attributes.get(key) or info.workflow_start_time
        return await _repeat(TAKE_SLOT, plan, int(slot.timestamp()), again=("busy",))


async def _repeat(activity: str, work: str | SchedulePlan, *more: Any, again: tuple[str, ...]) -> str:
    pause = 1
    while True:
        reason: str = await workflow.execute_activity(
            activity, args=[work, *more], start_to_close_timeout=_FOREVER, retry_policy=_RETRY
        )
        if reason not in again:
            return reason
        await workflow.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
        if workflow.info().is_continue_as_new_suggested():
            workflow.continue_as_new(work)

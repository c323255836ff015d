"""The Temporal worker for one agent. Its activities advance a run, which is always safe to repeat."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio import activity, runtime, worker, workflow
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from surefoot.errors import RunBusy, SurefootError
from surefoot.journal.feed import Event
from surefoot.journal.journal import store_of
from surefoot.notify import Notifier, tell
from surefoot.runtime import host
from surefoot.runtime.options import RunOptions
from surefoot.runtime.runnable import Runnable
from surefoot.schedule import Schedule, Skipped
from surefoot.schedule.cycles import fire, with_origin
from surefoot.secrets import cause_of
from surefoot.temporal.orchestration import (
    ADVANCE,
    TAKE_SLOT,
    CycleWorkflow,
    RunWorkflow,
    SchedulePlan,
    queue_of,
)
from surefoot.temporal.outbox import MARK
from surefoot.text import one_line

STUCK = 5  # The attempt at which an error is no longer taken for a passing one, and someone is told.

_log = logging.getLogger("surefoot")


@dataclass(frozen=True)
class _Activities:
    agent: Runnable[Any, Any]
    notifier: Notifier

    @activity.defn(name=ADVANCE)
    async def advance(self, run_id: str) -> str:
        # Temporal tries again only once it has given up on the last attempt, which may merely be frozen.
        # But an attempt that reached this worker while it was frozen itself has been given up on too.
        info = activity.info()
        fresh = datetime.now(UTC) - info.started_time < (info.heartbeat_timeout or timedelta.max)
        options = RunOptions(run_id=run_id, takeover=info.attempt > 1 and fresh, listen=self._hear)
        return await self._attempt(run_id, self._advance(options))

    @activity.defn(name=TAKE_SLOT)
    async def take_slot(self, plan: SchedulePlan, moment: int) -> str:
        return await self._attempt(plan.name, self._cycle(plan, moment))

    async def _advance(self, options: RunOptions) -> str:
        try:
            return (await host.advance(self.agent, options)).reason
        except SurefootError:
            store = store_of(self.agent.journal)
            if await store.call(lambda: store.is_pruned(options.run_id or "")):
                return "pruned"
            raise

    async def _cycle(self, plan: SchedulePlan, moment: int) -> str:
        times: dict[str, Any] = (
            {"cron": plan.cron, "timezone": plan.timezone} if plan.cron else {"every": plan.every}
        )
        schedule = with_origin(
            Schedule(self.agent, plan.task, name=plan.name, scope=plan.scope, **times), MARK
        )
        for outcome in await fire(schedule, moment, RunOptions(listen=self._hear), self.notifier):
            if isinstance(outcome, Skipped):
                _log.info("skipped: slot %s: %s", outcome.run_id, outcome.why)
        return "done"

    async def _attempt(self, name: str, work: Awaitable[str]) -> str:
        info = activity.info()
        assert info.heartbeat_timeout
        beating = asyncio.create_task(_beat(info.heartbeat_timeout.total_seconds() / 5))
        try:
            return await work
        except RunBusy:
            return "busy"  # Not an error, whose retry would take the run from a driver that is well.
        except asyncio.CancelledError:
            if not (details := activity.cancellation_details()) or details.cancel_requested:
                raise
            _log.info("handed on: %s", name)  # This worker is draining, or Temporal has given up on it.
            raise ApplicationError("handed on", category=ApplicationErrorCategory.BENIGN) from None
        except Exception as error:
            why = one_line(cause_of(error), 1000)
            _log.warning("%s will be tried again: %s", name, why)
            if info.attempt == STUCK:
                tell(self.notifier, "failed", name, self.agent.name, reason="stuck", message=why)
            raise ApplicationError(why, category=ApplicationErrorCategory.BENIGN) from None
        finally:
            beating.cancel()

    def _hear(self, event: Event) -> None:
        self.notifier.hear(event)
        if event.type == "end" and not event.path:
            _log.info("%s (%s): run %s", event.data["status"], event.data["reason"], event.run_id)


async def _beat(interval: float) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(interval)


def _timing(heartbeat: timedelta) -> worker.Interceptor:
    """Sets the activities' heartbeat timeout, so that it is the workers' setting and not each submitter's."""

    class Outbound(worker.WorkflowOutboundInterceptor):
        def start_activity(self, input: worker.StartActivityInput) -> workflow.ActivityHandle[Any]:
            return super().start_activity(replace(input, heartbeat_timeout=heartbeat))

    class Inbound(worker.WorkflowInboundInterceptor):
        def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
            super().init(Outbound(outbound))

    class Timing(worker.Interceptor):
        def workflow_interceptor_class(self, input: worker.WorkflowInterceptorClassInput) -> type[Inbound]:
            return Inbound

    return Timing()


def log_plainly() -> None:
    """Have the SDK's core log through Python, not in colour on stderr, and report nothing of this host."""
    forwarding = runtime.LogForwardingConfig(_log.getChild("temporal"), append_log_fields_to_message=False)
    logs = runtime.LoggingConfig(runtime.LoggingConfig.default.filter, forwarding)
    plain = runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs), worker_heartbeat_interval=None)
    with suppress(RuntimeError):  # The agent's module has chosen a runtime of its own.
        runtime.Runtime.set_default(plain)


def worker_for(
    client: Client,
    agent: Runnable[Any, Any],
    notifier: Notifier,
    *,
    concurrency: int,
    heartbeat: float,
    drain: float,
) -> worker.Worker:
    activities = _Activities(agent, notifier)
    return worker.Worker(
        client,
        task_queue=queue_of(agent.name),
        workflows=[RunWorkflow, CycleWorkflow],
        activities=[activities.advance, activities.take_slot],
        # The workflows are ours and hold no user code, so the sandbox would only cost an import for each run.
        workflow_runner=worker.UnsandboxedWorkflowRunner(),
        # A workflow's next task waits this long for the worker that had its last, which may be dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        interceptors=[_timing(timedelta(seconds=heartbeat))],
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=heartbeat / 3),
        graceful_shutdown_timeout=timedelta(seconds=drain),
    )

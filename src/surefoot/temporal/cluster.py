"""`Cluster`: hand runs and schedules to Temporal, or serve them."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any, Self

from temporalio import client as temporal
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from surefoot import clock, secrets
from surefoot.attachment import Attachment
from surefoot.core.result import Result
from surefoot.errors import RunBusy, SurefootError
from surefoot.journal.journal import store_of
from surefoot.notify import Notifier
from surefoot.runtime import host
from surefoot.runtime.options import RunOptions
from surefoot.runtime.runnable import Runnable
from surefoot.schedule.cycles import GRACE, Schedule, require_explicit, timetable_of
from surefoot.schedule.timetable import Timetable
from surefoot.temporal import outbox
from surefoot.temporal.orchestration import PATIENCE, CycleWorkflow, SchedulePlan, queue_of, wake, workflow_id
from surefoot.temporal.worker import worker_for
from surefoot.text import one_line
from surefoot.threads import in_thread

_YEARS_AHEAD, _MOST_NAMED = 30, 1000  # For the slots on the days when the clocks change.


class Cluster:
    """A Temporal namespace. Everyone who uses it for an agent must give that agent the same journal."""

    def __init__(self, client: temporal.Client) -> None:
        self._client = client

    @classmethod
    async def connect(cls, address: str | None = None) -> Self:
        """Connect by Temporal's own settings: the TEMPORAL_* variables, and its configuration file."""
        try:
            options = ClientConfig.load_client_connect_config()
        except (RuntimeError, OSError, ValueError) as error:
            raise SurefootError(f"Temporal's settings: {_said(error)}; correct them") from None
        secrets.register(options.get("api_key") or "")
        address = options["target_host"] = address or options.get("target_host") or "localhost:7233"
        try:
            async with asyncio.timeout(PATIENCE.total_seconds()):
                return cls(await temporal.Client.connect(**options))
        except (RuntimeError, OSError, ValueError) as error:
            raise SurefootError(
                f"cannot connect to Temporal at {address} ({_said(error)}); check that it is up,"
                " the HOST:PORT, and any TEMPORAL_TLS_* settings or TEMPORAL_API_KEY"
            ) from None

    async def submit(
        self,
        agent: Runnable[Any, Any],
        task: str | None = None,
        *,
        run_id: str | None = None,
        scope: str | None = None,
        conversation: str | None = None,
        attachments: Sequence[Attachment] | None = None,
    ) -> str:
        """Journal the task, queue the run and return its id. As with `run`, an id that exists goes on."""
        return await self._submit(
            agent, RunOptions(task, run_id, scope, conversation=conversation, attachments=attachments)
        )

    async def result(self, agent: Runnable[Any, Any], run_id: str) -> Result[Any]:
        """Wait until the run is over or needs a person. Its output is JSON values."""
        journal, handle = agent.journal, self._client.get_workflow_handle(workflow_id(agent.name, run_id))

        def at_rest() -> Result[Any] | None:
            # An answer that no worker has taken up yet leaves the run's last result standing.
            result = journal.result(run_id)
            if result and result.status == "waiting":
                unanswered = len(journal.requests(run_id)) == len(result.requests)
                return result if unanswered and result.reason != "pending" else None
            return result

        while True:
            with self._explained(missing_ok=True):
                await handle.result()
            if result := await in_thread(at_rest):
                return result
            await asyncio.sleep(outbox.POLL)

    async def schedule(self, schedule: Schedule) -> bool:
        """Create the Temporal Schedule of that name, or change it and return False. A paused one stays so."""
        name, timetable = f"surefoot/{schedule.name}", timetable_of(schedule)
        plan = SchedulePlan(schedule.name, schedule.task, schedule.scope, **asdict(timetable))
        wanted = temporal.Schedule(
            temporal.ScheduleActionStartWorkflow(
                CycleWorkflow.run, plan, id=name, task_queue=queue_of(schedule.agent.name)
            ),
            _spec(timetable),
            temporal.SchedulePolicy(temporal.ScheduleOverlapPolicy.SKIP, timedelta(seconds=GRACE)),
        )

        def change(now: temporal.ScheduleUpdateInput) -> temporal.ScheduleUpdate:
            return temporal.ScheduleUpdate(replace(wanted, state=now.description.schedule.state))

        with self._explained():
            try:
                await self._client.create_schedule(
                    name, wanted, trigger_immediately=bool(timetable.every), rpc_timeout=PATIENCE
                )
            except temporal.ScheduleAlreadyRunningError:
                await self._client.get_schedule_handle(name).update(change, rpc_timeout=PATIENCE)
                return False
        return True

    async def serve(
        self,
        *agents: Runnable[Any, Any],
        concurrency: int = 50,
        heartbeat: clock.Duration = 30,
        drain: clock.Duration = 20,
        notify: str | None = None,
    ) -> None:
        """Be a worker for these agents and workflows until cancelled, and then drain.

        Args:
            concurrency: How many runs of each are driven here at once.
            heartbeat: How long a worker may be silent before its runs go to another.
            drain: How long runs get to finish here once cancelled. The rest are handed on between actions.
            notify: A URL to post to. See `surefoot.notify`.
        """
        beat, grace = clock.seconds(heartbeat, "heartbeat"), clock.seconds(drain, "drain")
        if beat < 1 or concurrency < 1:
            raise SurefootError("a worker needs a heartbeat of 1s or more, and a concurrency of 1 or more")
        if not agents or len({agent.name for agent in agents}) < len(agents):
            raise SurefootError("a worker serves one or more agents; give each a name= of its own")
        for agent in agents:
            require_explicit(agent.journal, "a worker")
            await in_thread(partial(agent.journal.runs, limit=0))  # A wrong URL is best found out now.
        async with Notifier(notify) as notifier:
            workers = [
                worker_for(
                    self._client, agent, notifier, concurrency=concurrency, heartbeat=beat, drain=grace
                )
                for agent in agents
            ]
            polling = [asyncio.create_task(worker.run()) for worker in workers]
            relays = [
                asyncio.create_task(outbox.relay(self._client, store_of(agent.journal), agent.name))
                for agent in agents
            ]
            try:
                ended, _ = await asyncio.wait([*polling, *relays], return_when=asyncio.FIRST_COMPLETED)
            finally:
                for relay in relays:
                    relay.cancel()
                await asyncio.gather(*(worker.shutdown() for worker in workers))
                await asyncio.gather(*polling, *relays, return_exceptions=True)
            raise self._error(ended.pop().exception())

    async def _submit(self, agent: Runnable[Any, Any], options: RunOptions) -> str:
        require_explicit(agent.journal, "submitting a run")
        options = options._replace(submit=True, origin=(options.origin or {}) | outbox.MARK).checked()
        run_id = options.run_id
        assert run_id is not None
        await _journal_task(agent, options)
        await in_thread(lambda: outbox.adopt(store_of(agent.journal), run_id))
        try:
            with self._explained():
                await wake(self._client, agent.name, run_id)
        except SurefootError as error:
            raise SurefootError(f"{error}. Run {run_id} is journaled, and a worker will find it") from None
        return run_id

    @contextmanager
    def _explained(self, *, missing_ok: bool = False) -> Iterator[None]:
        try:
            yield
        except (RPCError, temporal.WorkflowFailureError) as error:
            if not (missing_ok and getattr(error, "status", None) in (None, RPCStatusCode.NOT_FOUND)):
                raise self._error(error) from None

    def _error(self, error: BaseException | None) -> SurefootError:
        address = self._client.service_client.config.target_host
        return SurefootError(
            f"Temporal at {address}: {_said(error)}; check the server, TEMPORAL_NAMESPACE and your credentials"
        )


async def submit_with(cluster: Cluster, agent: Runnable[Any, Any], options: RunOptions) -> str:
    """`Cluster.submit` for the command line, which notes in a run's origin where its agent is."""
    return await cluster._submit(agent, options)


async def _journal_task(agent: Runnable[Any, Any], options: RunOptions) -> None:
    """The input guards run here, so that what they take out never reaches the journal."""
    deadline = time.monotonic() + PATIENCE.total_seconds()
    while not await in_thread(lambda: _is_journaled(agent, options)):
        try:
            result = await host.advance(agent, options)
        except RunBusy:  # An earlier turn is ahead, or another submitter has it and may yet die.
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(outbox.POLL)
        else:
            if result.status == "failed":
                raise SurefootError(f"run {result.run_id} was not submitted: {result.message}")
            return


def _is_journaled(agent: Runnable[Any, Any], options: RunOptions) -> bool:
    """This takes no claim, which a worker may be holding."""
    store = store_of(agent.journal)
    if not (run := store.find(options.run_id or "")) or not run.task:
        return False
    first = store.records(run.id, until=1)[0].event
    host.require_same(
        host.spec_of(agent),
        options,
        owner=run.agent,
        scope=run.scope,
        conversation=run.conversation,
        first=first,
    )
    return True


def _spec(timetable: Timetable) -> temporal.ScheduleSpec:
    if timetable.every:
        return temporal.ScheduleSpec(
            intervals=[temporal.ScheduleIntervalSpec(timedelta(seconds=timetable.every))]
        )
    minute, hour, day, month, weekday = timetable.cron.split()
    if "L" in (day + weekday).upper():
        raise SurefootError(
            f"cron {timetable.cron!r}: Temporal has no L; name the days, or leave out --temporal"
        )
    expressions = [timetable.cron]
    if not (day.startswith("*") or weekday.startswith("*")):  # Cron takes either; Temporal would want both.
        expressions = [f"{minute} {hour} {day} {month} *", f"{minute} {hour} * {month} {weekday}"]
    # Temporal leaves out a time that the clocks skip, and cannot tell the two passings of an hour that repeats. So
    # those slots are named one by one, each as an interval that reaches from the epoch to it. It does no harm that
    # Temporal may also fire at a time which is no slot: the worker then starts nothing.
    now = clock.now()
    slots = islice(timetable.near_clock_changes(now, now + _YEARS_AHEAD * 365 * 86_400), _MOST_NAMED)
    once = [temporal.ScheduleIntervalSpec(timedelta(seconds=slot)) for slot in slots]
    return temporal.ScheduleSpec(
        intervals=once, cron_expressions=expressions, time_zone_name=timetable.timezone
    )


def _said(error: BaseException | None) -> str:
    """The SDK nests the cause in the debug form of its Rust errors."""
    innermost = re.findall(r'(?:message|error): "([^"]+)"', text := str(error))
    return one_line(secrets.scrub(innermost[-1] if innermost else text)).rstrip(".") or "no answer"

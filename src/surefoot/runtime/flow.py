"""Runs a workflow's Python. Each step is a child track, so a finished one comes back from the journal."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Generic, NoReturn, TypeVar, overload

from surefoot.attachment import Attachment, checked_attachments
from surefoot.core import events as e
from surefoot.core.decide import CANCELLED
from surefoot.core.state import within
from surefoot.errors import SurefootError
from surefoot.gate import approvals
from surefoot.runtime import branches, planning, steps
from surefoot.runtime.halts import Halt, cancel_all, foremost
from surefoot.runtime.options import checked_task
from surefoot.runtime.runner import TrackRunner
from surefoot.runtime.spec import Hosted
from surefoot.runtime.step_errors import StepFailed, Stopped, ending, ends_for_good
from surefoot.threads import uninterrupted
from surefoot.tools.context import DepsT
from surefoot.tools.tool import Tool

T = TypeVar("T")
_TURNS = 30  # Of the event loop, in which any branch that can take its next step has done so.
_SWALLOWED = 100  # Halts that one branch may catch before it is abandoned.
_LOCK_PATIENCE = 10  # Seconds for a lock that a blocked branch may be holding.
_GRACE = 5  # Seconds for a cancelled workflow's `finally` blocks.
_HALTED = object()  # What a step gives when the run has to come to rest.


class Flow(Generic[DepsT]):
    """What a workflow takes its steps through."""

    def __init__(self, runner: TrackRunner, drive: steps.Drive, attachments: Sequence[Attachment]) -> None:
        self._runner, self._drive = runner, drive
        self.attachments = attachments
        """Those of the workflow's task. An agent's step gets them too, unless it is given `attachments=`."""
        self._names: set[str] = set()
        self._unvisited = {name for name in runner.track.children if "#" not in name}  # Journaled steps.
        self._running: dict[asyncio.Task[Any], str] = {}  # With each step's path.
        self._halts: dict[str, Halt] = {}  # By the step's path.
        self._fault: BaseException | None = None  # Not the workflow's to catch.
        self._stopping = False  # The workflow has ended for good, so no step may go on.
        self._closed = False
        self._catching_up: asyncio.Task[None] | None = None
        self._blocked: set[asyncio.Task[Any] | None] = set()  # Branches that wait for the others to catch up.
        self._swallowed: Counter[asyncio.Task[Any] | None] = Counter()
        self._abandoned = asyncio.get_running_loop().create_future()

    @property
    def deps(self) -> DepsT:
        return self._runner.deps  # type: ignore[no-any-return]

    @property
    def scope(self) -> str | None:
        return self._runner.writer.claim.scope

    @property
    def run_id(self) -> str:
        return self._runner.writer.claim.name

    @overload
    async def step(
        self, name: str, work: Hosted[T], task: str, /, *, attachments: Sequence[Attachment] = ...
    ) -> T: ...
    @overload
    async def step(self, name: str, work: Callable[..., Awaitable[T]], /, **args: Any) -> T: ...
    @overload
    async def step(self, name: str, work: Callable[..., T], /, **args: Any) -> T: ...
    async def step(self, name: str, work: Any, task: str | None = None, /, **args: Any) -> Any:
        """Give an agent or a workflow a task, or call a read or an action, once for the life of the run.

        `name` has to be unique within this workflow, and the same on every resume. Raises StepFailed.
        """
        await asyncio.sleep(0)  # So that even a loop around a step that always raises can be interrupted.
        if self._closed:
            await self._halt()
        path = f"{self._runner.track.path}/{name}"
        start = self._prepare(name, path, work, task, args)
        await self._reach(name)
        try:
            if path in self._runner.run.cancelled:
                await self._replay_cancellation(path, start)
            outcome = await self._launch(path, start)
            if outcome is _HALTED:
                await self._quiet()  # The other branches go as far as they can first.
                await self._halt()
        except asyncio.CancelledError:
            self._cancel(path)
            raise
        if isinstance(outcome, StepFailed):
            raise outcome
        return outcome

    def _prepare(
        self, name: str, path: str, work: Any, task: str | None, args: dict[str, Any]
    ) -> Callable[[], Awaitable[Any]]:
        if not (isinstance(name, str) and 0 < len(name) <= 100 and name.isprintable()) or {*name} & {*"/#"}:
            raise SurefootError(f"{name!r} cannot name a step; use 1 to 100 characters, with no '/' or '#'")
        if name in self._names:
            raise SurefootError(
                f"two steps are named {name!r}; give each its own name, as in f'{name}-{{i}}'"
            )
        spec = getattr(work, "_spec", None)
        if (spec and args.keys() - {"attachments"}) or (not spec and task is not None):
            raise SurefootError(f"step {name!r}: give an agent one task, and a tool its arguments by keyword")
        if spec:
            try:
                task = checked_task(task)
                attachments = checked_attachments(args.get("attachments", self.attachments))
                return partial(steps.delegate, self._runner, self._drive, path, spec, task, attachments)
            except SurefootError as error:
                raise SurefootError(f"step {name!r}: {error}") from None
        tool = self._tool(name, work)
        return partial(steps.call, self._runner, self._drive, path, tool, *steps.as_event(name, tool, args))

    def _tool(self, name: str, work: Any) -> Tool:
        for tool in self._runner.toolbox.tools.values():
            if work is tool or work == tool.name or work == tool.callee.function:
                return tool
        if isinstance(work, Tool) and work.kind == "read":
            return work
        if isinstance(work, Tool | str):
            raise SurefootError(
                f"step {name!r}: list {work!r} in the workflow's tools=[...], under its policy"
            )
        raise SurefootError(
            f"step {name!r}: mark {work!r} with @tool if it is safe to repeat, else with @action"
        )

    async def _launch(self, path: str, start: Callable[[], Awaitable[Any]]) -> Any:
        """A step is a task of its own, so that whatever the workflow does, no action is left half done."""
        track = self._runner.run.tracks.get(path)
        if self._stopping and not (track and track.ended):
            self._blocked.add(asyncio.current_task())
            await self._abandoned

        async def guarded() -> Any:
            branches.owner.set(None)
            try:
                if track and not track.ended:  # First let the replay show whether it is still wanted.
                    await self._settled()
                return await start()
            except StepFailed as failure:
                return failure
            except Halt as halt:
                if halt.ended is not CANCELLED or path not in self._runner.run.cancelled:
                    self._halts[path] = halt
            except asyncio.CancelledError:
                raise
            except BaseException as error:
                self._fault = self._fault or error
            return _HALTED

        task = asyncio.create_task(guarded())
        self._running[task] = path
        task.add_done_callback(self._running.pop)
        return await asyncio.shield(task)

    def _cancel(self, path: str) -> None:
        """The workflow no longer waits for this step. It sees an open action through, and starts nothing."""
        if self._closed:
            return
        writer, run = self._runner.writer, self._runner.run
        if path in run.tracks and path not in run.cancelled:
            writer.record(path, e.Cancelled())
        for where, request in list(run.requests.values()):
            if request.about == "call" and within(where, path):
                approvals.withdraw(writer, request)
        if not self._has_open_action(path):
            if (halt := self._halts.get(path)) and halt.ended.status == "waiting":
                del self._halts[path]
            for task in [task for task, running in self._running.items() if running == path]:
                task.cancel()

    def _has_open_action(self, path: str) -> bool:
        action = self._runner.run.open_action
        return action is not None and within(action.path, path)

    async def _replay_cancellation(self, path: str, start: Callable[[], Awaitable[Any]]) -> None:
        """Where the workflow cancelled a step and then took others, wait for it to cancel the step again."""
        runner = self._runner
        if self._has_open_action(path):
            await self._launch(path, start)
        later = runner.track.children[runner.run.cancelled[path] :]
        await self._settled()
        while not (self._unvisited.isdisjoint(later) or self._halts or self._fault or self._closed):
            await asyncio.sleep(0.05)
        if self._closed or not self._unvisited.isdisjoint(later):
            await self._quiet()
            await self._halt()
        if not self._stopping:
            runner.writer.record(path, e.Cancelled(undone=True))

    async def _reach(self, name: str) -> None:
        """A new step starts only once every journaled one has been met, so a renamed one is not new work."""
        self._names.add(name)
        if name in self._unvisited:
            self._unvisited.remove(name)
        elif self._unvisited:
            await self._catch_up()
        if self._closed or self._fault:
            await self._halt()

    async def _catch_up(self) -> None:
        """Wait for the other branches to come to their journaled steps. If none can, the code has changed."""

        async def watch() -> None:
            branches.owner.set(None)
            now = asyncio.get_running_loop().time
            pause, moved = 0.005, now()
            while not (self._fault or self._closed):
                await self._quiet(until=lambda: not self._unvisited)
                others = asyncio.all_tasks() - self._blocked
                waits = {branches.waits_for(task) for task in others if branches.owner_of(task) is self}
                moved = now() if "anything" in waits else moved
                if not self._skipped() or waits <= {"branches"} or now() > moved + _LOCK_PATIENCE:
                    self._fault = self._fault or self._skipped()
                    return
                await asyncio.sleep(pause := min(2 * pause, 0.25))

        if self._catching_up is None or self._catching_up.done():
            self._catching_up = asyncio.create_task(watch())
        self._blocked.add(branch := asyncio.current_task())
        try:
            await asyncio.shield(self._catching_up)
        finally:
            self._blocked.discard(branch)

    async def _settled(self) -> None:
        """Wait until no branch is about to take a step."""
        taken = -1
        while taken != len(self._names):
            taken = len(self._names)
            for _ in range(_TURNS):
                await asyncio.sleep(0)

    async def _quiet(self, until: Callable[[], bool] = bool) -> None:
        """Wait until no step is running either."""
        while not until():
            if self._running:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            if not self._running:
                await self._settled()
                if not self._running:
                    return

    def _skipped(self) -> SurefootError | None:
        if not self._unvisited or self._halts:  # A halted branch has not come to its later steps.
            return None
        step = f"{self._runner.track.path}/{min(self._unvisited)}"[1:]
        return SurefootError(
            f"the journal has the step {step!r}, and the workflow no longer takes it there;"
            " resume with the code that began this run"
        )

    async def _halt(self) -> NoReturn:
        """Even if the workflow swallows this, no further step starts. One that keeps on is abandoned."""
        self._closed = True
        self._swallowed[branch := asyncio.current_task()] += 1
        if self._swallowed[branch] > _SWALLOWED:
            if not self._abandoned.done():
                self._abandoned.set_result(None)
            await branches.abandon()
        raise Halt(e.Ended("waiting", "pending", "the workflow is coming to rest"))

    async def _run(
        self, function: Callable[[Any, str], Awaitable[Any]], task: str
    ) -> tuple[Any, BaseException | None]:
        """What the workflow's function returns or lets out, once all of its steps are over."""

        async def body() -> tuple[Any, BaseException | None]:
            branches.owner.set(self)
            try:
                return await function(self, task), None
            except BaseException as error:
                return None, error

        root = asyncio.create_task(body())
        try:
            await asyncio.wait([root, self._abandoned], return_when=asyncio.FIRST_COMPLETED)
            value, failure = root.result() if root.done() else (None, None)
            if failure and not isinstance(
                failure, Exception | Halt | BaseExceptionGroup | asyncio.CancelledError
            ):
                raise failure
            if failure and ends_for_good(self._runner, failure):
                self._stopping = True
                for path in {*self._running.values(), *self._halts}:
                    if not ((track := self._runner.run.tracks.get(path)) and track.ended):
                        self._cancel(path)
            if isinstance(failure, Stopped):  # Code that has changed must not end a run for good.
                await self._catch_up()
            await self._quiet(until=lambda: not self._running)
            return value, failure
        finally:
            self._closed = True
            if self._stopping:
                self._abandoned.cancel()
            root.cancel()
            if self._running:
                await cancel_all(list(self._running))
            if not (root.done() or self._abandoned.done()):
                ends = [root, self._abandoned]
                await uninterrupted(asyncio.wait(ends, timeout=_GRACE, return_when=asyncio.FIRST_COMPLETED))


async def compute(runner: TrackRunner, drive: steps.Drive) -> None:
    """Run the workflow from its top, and journal what it returns. `drive` is what its steps are run with."""
    spec = runner.spec
    assert spec.function is not None and runner.track.task is not None
    flow: Flow[Any] = Flow(runner, drive, await runner.active.attachments.load(runner.track.attachments))
    if not flow._unvisited:
        await runner.writer.flush()
    with branches.watched(flow, runner.active.deadline):
        value, failure = await flow._run(spec.function, runner.track.task)

    if flow._fault:
        raise flow._fault
    if flow._halts:
        raise foremost(flow._halts.values())
    if failure:
        raise ending(runner, failure)
    if skipped := flow._skipped():
        raise skipped
    try:
        value = spec.output.checked(value)
        spec.output.write(value)
    except ValueError as error:
        raise ending(
            runner, SurefootError(f"{spec.name} returned what its return type forbids: {error}")
        ) from None
    await planning.answer(runner, value, e.Replied("answer"))

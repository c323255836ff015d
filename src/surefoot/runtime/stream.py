"""A run as it happens. The driver is the same; this only listens."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, Self

from surefoot.core.result import OutputT, Result
from surefoot.errors import SurefootError
from surefoot.journal.feed import Event
from surefoot.runtime.halts import cancel_all
from surefoot.runtime.host import advance
from surefoot.runtime.options import RunOptions
from surefoot.runtime.spec import Hosted
from surefoot.threads import in_thread


class Stream(Generic[OutputT]):
    """Enter it with `async with`, iterate over its events, and then read `result`."""

    def __init__(self, agent: Hosted[OutputT], options: RunOptions) -> None:
        assert options.run_id is not None
        self.run_id = options.run_id
        self._agent, self._options = agent, options
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._task: asyncio.Task[Result[OutputT]] | None = None
        self._over = False

    @property
    def result(self) -> Result[OutputT]:
        if self._task is None or not self._task.done() or self._task.cancelled():
            raise SurefootError(
                f"run {self.run_id} has no result yet; read the stream to its end, or resume it"
            )
        return self._task.result()

    async def __aenter__(self) -> Self:
        claimed = asyncio.Event()
        task = self._task = asyncio.create_task(self._drive(claimed.set))
        task.add_done_callback(lambda _: claimed.set())
        task.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            await claimed.wait()
        except asyncio.CancelledError:
            await cancel_all([task])
            raise
        if task.done():
            task.result()  # RunBusy, and the like.
        return self

    async def __aexit__(self, *_: object) -> None:
        assert self._task is not None
        if self._over:
            await asyncio.wait([self._task])
        await cancel_all([self._task])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._task is None:
            raise SurefootError("enter a stream first: async with agent.stream(task) as run")
        if event := await self._events.get():
            return event
        self._events.put_nowait(None)
        if not self._task.cancelled():
            self._task.result()
        raise StopAsyncIteration

    async def _drive(self, on_claim: Callable[[], None]) -> Result[OutputT]:
        result = await advance(self._agent, self._options._replace(listen=self._hear), on_claim)
        if not self._over:  # It was at rest already. A client that comes back still has to hear how it ended.
            events = await in_thread(lambda: self._agent.journal.events(self.run_id))
            last = {event.type: event for event in events if not event.path}
            if answer := last.get("answer"):
                self._hear(replace(answer, type="text", phase="plan"))
                self._hear(answer)
            if end := last.get("end"):
                self._hear(end)
        return result

    def _hear(self, event: Event) -> None:
        self._over = event.type == "end" and not event.path
        self._events.put_nowait(event)

"""Drives answered runs on, for the agents that the console was given."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from surefoot.runtime.runnable import Resumable
from surefoot.secrets import describe

SWEEP = 5.0  # Seconds between looks for what was answered elsewhere, is pending, or lost its process.

logger = logging.getLogger("surefoot")


class Resumer:
    def __init__(self, agents: Sequence[Resumable[Any, Any]]) -> None:
        self.agents = agents
        self._nudged = asyncio.Event()
        self.names: list[str] = []  # Of the agents that it is driving now.
        self.problems: dict[str, str] = {}  # By agent, until it next resumes without one.

    def nudge(self) -> None:
        self._nudged.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(self._keep_sweeping())
        self.names = [agent.name for agent in self.agents]
        try:
            yield
        finally:
            self.names = []
            sweeping.cancel()
            await asyncio.wait([sweeping], timeout=1)
            if not sweeping.done():
                logger.warning("seeing an action through before the console ends")
                await asyncio.wait([sweeping])

    async def _keep_sweeping(self) -> None:
        """An answer starts a sweep of its own, so that it waits for no long run."""
        sweeps: dict[int, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                nudged = self._nudged.is_set()
                self._nudged.clear()
                for index, agent in enumerate(self.agents):
                    if nudged or index not in sweeps or sweeps[index].done():
                        sweeps[index] = group.create_task(self._sweep(agent))
                with suppress(TimeoutError):
                    async with asyncio.timeout(SWEEP):
                        await self._nudged.wait()

    async def _sweep(self, agent: Resumable[Any, Any]) -> None:
        try:
            await agent.resume_ready()
        except Exception as error:  # The page shows it, and the next sweep tries again.
            self.problems[agent.name] = describe(error)
        else:
            self.problems.pop(agent.name, None)

"""One call of an action's function, made after its intent is on disk."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from surefoot.core import events as e
from surefoot.core.state import Call
from surefoot.errors import SurefootError, ToolError
from surefoot.gate.caller import Caller
from surefoot.gate.spans import tool_span
from surefoot.journal.codec import storable
from surefoot.journal.database import Lock
from surefoot.secrets import cause_of
from surefoot.threads import in_thread, is_async
from surefoot.tools.generators import is_deferred, is_unstarted, wraps_generator
from surefoot.tools.tool import Tool

_SAVE_PATIENCE = 120


class Unfinished(Exception):
    """The function timed out or was interrupted. It may have taken effect, or yet do so."""


class NotCalled(Exception):
    """The function was never entered, and never will be for this attempt."""


class Attempt:
    """It holds a lock for as long as the function really runs, which a thread may do past any timeout."""

    def __init__(self, caller: Caller, call: Call, tool: Tool) -> None:
        assert call.action is not None
        self._caller, self._call, self._action, self._tool = caller, call, call.action, tool
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._lock: Lock | None = None
        self._mutex = threading.Lock()  # Over the three fields below, which a thread changes too.
        self._awaited = True  # Once this is False, the function is not entered and may save nothing.
        self._called = False
        self._inside = 0  # A thread and a task may each be running a part of the function.

    @property
    def running(self) -> bool:
        return self._inside > 0

    async def make(self, values: dict[str, Any]) -> Any:
        """What the function returns or raises, or Unfinished, or NotCalled."""
        key, callee, caller = self._action.intent.key, self._tool.callee, self._caller
        context = caller.context(
            key=key,
            approved=self._call.approval is not None,
            _saved=dict(self._action.saved),
            _save=self._save,
            _asave=self._asave,
        )
        try:
            self._lock = caller.writer.store.attempt_lock(key)
            with tool_span(caller, self._tool, self._call.id, self._action.intent.args) as span:
                value = await self._timed(partial(callee.function, **callee.keywords(context, values)))
                return span.returned(value) if span else value
        except Exception as error:
            self._give_up()
            if not self._called:
                raise NotCalled(cause_of(error)) from None
            raise
        finally:
            self._give_up()

    async def _timed(self, function: Callable[[], Any]) -> Any:
        task = asyncio.create_task(self._invoke(function))
        try:
            if not (await asyncio.wait([task], timeout=self._tool.timeout))[0]:
                self._give_up()
                task.cancel()
                await asyncio.wait([task], timeout=1)
                raise Unfinished(f"no result within {self._tool.timeout:g} s")
        finally:
            task.cancel()
        value, error = task.result()
        if isinstance(error, asyncio.CancelledError | SystemExit):
            raise Unfinished(f"it ended with {type(error).__name__}")
        if error:
            raise error
        if is_unstarted(value):
            never_ran = f"{self._tool.name} returned a generator, whose body never ran; return a result"
            # If the generator is not the action's own body, the action may have done its work before.
            raise (
                ToolError(never_ran) if wraps_generator(self._tool.callee.function) else Unfinished(never_ran)
            )
        return value

    async def _invoke(self, function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        def entered() -> Any:
            with self:
                value = function()
                return list(value) if is_deferred(value) else value

        try:
            value = entered() if is_async(self._tool.callee.function) else await in_thread(entered)
            if inspect.isawaitable(value):
                with self:
                    value = await value
        except BaseException as error:  # In a task, SystemExit would take the whole loop down.
            return None, error
        return value, None

    def __enter__(self) -> None:
        with self._mutex:
            if not self._awaited:
                raise Unfinished("it was given up on")
            self._called = True
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._inside -= 1
            self._release_if_over()

    def _give_up(self) -> None:
        with self._mutex:
            self._awaited = False
            self._release_if_over()

    def _release_if_over(self) -> None:
        if self._lock and not self._awaited and not self._inside:
            self._lock.release()

    def _save(self, facts: dict[str, Any]) -> dict[str, Any]:
        saved = self._as_event(facts)
        if threading.get_ident() == self._thread:
            self._caller.record(saved)
            self._caller.writer.flush_blocking()
        else:
            asyncio.run_coroutine_threadsafe(self._sync(saved), self._loop).result(_SAVE_PATIENCE)
        return saved.facts

    async def _asave(self, facts: dict[str, Any]) -> dict[str, Any]:
        saved = self._as_event(facts)
        async with asyncio.timeout(_SAVE_PATIENCE):  # On another loop, it may outlive the run's.
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._sync(saved), self._loop))
        return saved.facts

    async def _sync(self, saved: e.Saved) -> None:
        self._require_awaited()
        self._caller.record(saved)
        await self._caller.writer.flush()
        self._require_awaited()

    def _as_event(self, facts: dict[str, Any]) -> e.Saved:
        try:
            stored: dict[str, Any] = to_jsonable_python(facts)
        except ValueError as error:
            raise SurefootError(f"ctx.save takes JSON values; write bytes as hex ({error})") from None
        self._require_awaited()
        return storable(e.Saved(self._call.id, stored), "what was given to ctx.save")

    def _require_awaited(self) -> None:
        # Raising here keeps a call that was given up on from passing its point of no return.
        if not self._awaited:
            raise SurefootError("this attempt has timed out, so it can save nothing and should not go on")

"""Calling users' functions from the event loop, whether they are async, blocking or hung."""

import asyncio
import contextvars
import inspect
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from types import FunctionType
from typing import Any, TypeVar

T = TypeVar("T")
Job = Callable[[], None]

_KEPT = 16  # Idle threads.
_idle: list[SimpleQueue[Job]] = []


class Pool:
    """Runs jobs in order, on daemon threads. In an executor, hung calls would block the program's exit."""

    def __init__(self, size: int) -> None:
        # Reentrant, since the collector may interrupt `start` to unwind a run, whose release is another job.
        self._size, self._guard = size, threading.RLock()
        self._waiting: deque[Job] = deque()
        self._began: dict[object, float] = {}  # When each thread that counts towards `size` began its job.

    def start(self, job: Job) -> bool:
        """Returns whether the job has to wait for a thread."""
        with self._guard:
            self._waiting.append(job)
            try:
                return not self._add_thread()
            except RuntimeError:  # The system has no thread to spare.
                if self._began:
                    return True
                self._waiting.pop()
                raise

    def run(self, function: Callable[[], T]) -> asyncio.Future[T]:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        future: asyncio.Future[T] = loop.create_future()

        def deliver(setter: Callable[[Any], None], value: Any) -> None:
            if not future.done():
                setter(value)

        def job() -> None:
            outcome: tuple[Callable[[Any], None], Any]
            try:
                outcome = future.set_result, context.run(function)
            except StopIteration:  # A future refuses it, and would then never finish.
                outcome = future.set_exception, RuntimeError("the function raised StopIteration")
            except BaseException as error:
                outcome = future.set_exception, error
            with suppress(RuntimeError):  # The loop has closed: nobody is waiting any more.
                loop.call_soon_threadsafe(deliver, *outcome)

        self.start(job)
        return future

    def _add_thread(self) -> bool:
        if len(self._began) >= self._size:
            return False
        place = object()
        _on_a_thread(partial(self._work, place))
        self._began[place] = time.monotonic()
        return True

    def _work(self, place: object) -> None:
        while job := self._next(place):
            job()

    def _next(self, place: object) -> Job | None:
        with self._guard:
            if self._waiting and (place in self._began or len(self._began) < self._size):
                self._began[place] = time.monotonic()
                return self._waiting.popleft()
            self._began.pop(place, None)
            return None


class _GrowingPool(Pool):
    """A job that is slow or hung stops counting towards the size, so it holds up no other for long."""

    SLOW = 0.05  # Seconds.
    _watched = False

    def start(self, job: Job) -> bool:
        if waits := super().start(job):
            with self._guard:
                if not self._watched:
                    with suppress(RuntimeError):
                        _on_a_thread(self._watch)
                        self._watched = True
        return waits

    def _watch(self) -> None:
        usual, stuck = self._size, 0
        while True:
            # Counted from here, so that a stall of the whole process does not make every job look slow.
            asleep = time.monotonic()
            time.sleep(self.SLOW)
            with self._guard, suppress(RuntimeError):
                if not self._waiting:
                    self._size, self._watched = usual, False
                    return
                self._began = {place: at for place, at in self._began.items() if at > asleep}
                stuck = 0 if self._began else stuck + 1
                if stuck > 1:  # They all block, so a long queue should not trickle through.
                    self._size *= 2
                for _ in self._waiting:
                    if not self._add_thread():
                        break


def _on_a_thread(job: Job) -> None:
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=(jobs,), name="surefoot", daemon=True).start()
    jobs.put(job)


def _serve(jobs: SimpleQueue[Job]) -> None:
    while True:
        jobs.get()()
        if len(_idle) >= _KEPT:
            return
        _idle.append(jobs)


def _start_afresh() -> None:
    global _pool
    _idle.clear()
    _pool = _GrowingPool(24)


_pool: Pool
_start_afresh()
os.register_at_fork(after_in_child=_start_afresh)


def in_thread(function: Callable[[], T]) -> asyncio.Future[T]:
    """Call `function` on a daemon thread."""
    return _pool.run(function)


def detach(job: Job) -> None:
    """Start `job` on a daemon thread. It needs no event loop and no pool's lock, so the collector may call it."""
    if not sys.is_finalizing():  # A new thread would never start.
        _on_a_thread(job)


def is_async(function: Callable[..., Any]) -> bool:
    """`inspect.iscoroutinefunction`, which is slow to say yes to the usual `async def`."""
    is_plain = type(function) is FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE
    return bool(is_plain) or inspect.iscoroutinefunction(function)


async def invoke(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call a function of either kind without blocking the loop."""
    if is_async(function):
        return await function(*args, **keywords)
    value = await in_thread(partial(function, *args, **keywords))
    return await value if inspect.isawaitable(value) else value


async def uninterrupted(work: Awaitable[T], on_cancel: Callable[[], None] | None = None) -> T:
    """See `work` to its end. A cancellation that comes meanwhile is raised afterwards."""
    task, cancelled = asyncio.ensure_future(work), None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
            if on_cancel:
                on_cancel()
    if cancelled:
        if not task.cancelled():
            task.exception()  # Seen, so that asyncio does not report it as lost.
        raise cancelled
    return task.result()


class _Loop:
    """A thread's own event loop. It lasts as long as the thread, and so do the connections made on it."""

    def __init__(self) -> None:
        self.pid, self.runner = os.getpid(), asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._helpers: list[SimpleQueue[Job | None]] = []
        self.close = weakref.finalize(self, _close, self.pid, self.runner, self._helpers)

    def run(self, work: Coroutine[Any, Any, T], context: contextvars.Context) -> T:
        try:
            return self.runner.run(work, context=context)
        except (KeyboardInterrupt, SystemExit):  # These leave the loop at once, with its tasks half done.
            self.close()
            raise

    def beside(self, job: Job) -> None:
        """Run `job` on this thread's one helper thread."""
        if not self._helpers:
            self._helpers.append(SimpleQueue())
            threading.Thread(target=_help, args=[*self._helpers], name="surefoot", daemon=True).start()
        self._helpers[0].put(job)


_local = threading.local()
_inherited: list[asyncio.Runner] = []  # Closing a loop that came through a fork would break the parent's.


def _own_loop() -> _Loop:
    if (loop := getattr(_local, "loop", None)) is None or loop.pid != os.getpid() or not loop.close.alive:
        loop = _local.loop = _Loop()
    return loop


def _help(jobs: SimpleQueue[Job | None]) -> None:
    while job := jobs.get():
        job()
        del job


def _close(pid: int, runner: asyncio.Runner, helpers: list[SimpleQueue[Job | None]]) -> None:
    if pid != os.getpid():
        return _inherited.append(runner)
    for jobs in helpers:
        jobs.put(None)
    with suppress(RuntimeError):  # At exit, a daemon thread may still be running it.
        runner.close()


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` from synchronous code, even where a loop is already running, as in a notebook."""
    context = contextvars.copy_context()
    if asyncio._get_running_loop() is None:
        return _own_loop().run(work, context)
    outcome: Future[T] = Future()
    task: Future[asyncio.Task[Any]] = Future()

    async def main() -> T:
        task.set_result(asyncio.current_task())  # type: ignore[arg-type]
        return await work

    def job() -> None:
        try:
            outcome.set_result(_own_loop().run(main(), context))
        except BaseException as error:
            outcome.set_exception(error)

    _own_loop().beside(job)
    try:
        outcome.exception()
    except KeyboardInterrupt:
        task.result().get_loop().call_soon_threadsafe(task.result().cancel)
        outcome.exception()
        raise
    return outcome.result()

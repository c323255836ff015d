"""Calls a read's function. That is safe to repeat, so a passing error is retried."""

import asyncio
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from surefoot import clock
from surefoot.errors import ToolError
from surefoot.gate.caller import Caller
from surefoot.gate.spans import tool_span
from surefoot.secrets import describe
from surefoot.threads import in_thread, invoke
from surefoot.tools.generators import collect, collect_async
from surefoot.tools.signature import Arguments
from surefoot.tools.tool import Tool

BACKOFF = (1, 2, 4)
# Client libraries' timeouts and connection errors share no base class, but they do end their names alike.
_TRANSIENT = (
    "Timeout",
    "TimeoutError",
    "TimeoutException",
    "ConnectionError",
    "ConnectError",
    "ConnectionFailure",
)


async def call_read(caller: Caller, tool: Tool, arguments: Arguments, call_id: str = "") -> Any:
    """The read's value, or ToolError with what to tell the caller."""
    callee = (caller.substitute(tool) if caller.substitute else tool).callee
    keywords = callee.keywords(caller.context(), arguments.values) if callee.context else arguments.values
    pauses = iter(BACKOFF)
    if call_id and caller.run.tracks[""].started.kind == "call":
        # No model's reply can be lost, so a quick read is stored together with its result.
        caller.writer.flush_soon(1)
    else:
        await caller.writer.flush()
    while True:
        limit = asyncio.timeout(tool.timeout)
        try:
            with tool_span(caller, tool, call_id, arguments.json) as span:
                async with limit:
                    value = await invoke(callee.function, **keywords)
                    if isinstance(value, GeneratorType):
                        value = await in_thread(partial(collect, value))
                    elif isinstance(value, AsyncGeneratorType):
                        value = await collect_async(value)
                return span.returned(value) if span else value
        except ToolError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise  # Otherwise what was cancelled is something that the tool awaited, and not the run.
            cause = f"no result within {tool.timeout:g} s" if limit.expired() else describe(error)
            if not _transient(error, tool):
                raise ToolError(f"{tool.name} failed: {cause}") from None
            if (pause := next(pauses, None)) is None:
                raise ToolError(f"{tool.name} failed {len(BACKOFF) + 1} times: {cause}") from None
        await clock.sleep(pause)


def _transient(error: BaseException, tool: Tool) -> bool:
    if isinstance(getattr(error, "reason", None), OSError):  # urllib wraps the cause.
        error = error.reason  # type: ignore[attr-defined]
    return isinstance(error, tool.retry_on) or any(
        kind.__name__.endswith(_TRANSIENT) for kind in type(error).__mro__
    )

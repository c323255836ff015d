"""The MCP server in front of a gate: it asks the user, waits briefly for staff, and never interrupts a write."""

import asyncio
import gc
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib import metadata
from typing import Any, TypeVar

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from surefoot.core.result import Request
from surefoot.core.verdicts import Approve, Reject
from surefoot.errors import RunBusy, SurefootError
from surefoot.external.gate import Gate, connected
from surefoot.external.outcome import Outcome, call_behind, ends_given_by
from surefoot.external.retries import untell
from surefoot.gate.spans import current_tracer
from surefoot.gateway import results
from surefoot.gateway.upstream import Upstream, raw_results
from surefoot.journal.journal import store_of
from surefoot.mcp.shared import KEY_FIELD
from surefoot.runtime.confirmations import USER
from surefoot.runtime.host import advance, spec_of
from surefoot.runtime.options import RunOptions

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]
Reply = types.CallToolResult | types.InputRequiredResult
Identify = Callable[[Context], tuple[str, str | None]]  # A request's conversation and scope.

WAIT = 20  # Seconds for a person to answer. Most clients give up on a call after 60.
FIRST_WITHOUT_SESSIONS = "2026-07-28"  # From this version on, a server asks by returning its question.
# Seconds between looks for:
_POLL = 0.25  # the answer that a client is waiting for,
_ANSWERED = 1  # answered calls that no client is waiting for,
_INTERRUPTED = 30  # calls that are pending or have lost their process,
_RETRY = 5  # and a call that could not go on.
_QUICK_READ = 0.1  # Seconds. Most reads are over by then, and need no task to watch their connection.
_NO_FIELDS = {"type": "object", "properties": {}}

logger = logging.getLogger("surefoot")


class Gateway:
    def __init__(self, gate: Gate[Any], identify: Identify, wait: float = WAIT) -> None:
        self._gate, self._identify, self._wait = gate, identify, wait
        self._upstream, self._store = Upstream(gate), store_of(gate.journal)
        self._tasks: dict[asyncio.Task[Any], bool] = {}  # With whether a shutdown cancels it.
        self._open = False
        self.server: Server[Any] = Server(
            gate.name,
            version=metadata.version("surefoot"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=self._input_schema,
        )
        if not current_tracer():
            self.server.middleware.clear()  # The SDK's makes a span for each message, which nobody would get.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect to the servers, and take answered calls further. On leaving, writes are seen through."""
        async with connected(self._gate):
            await self._upstream.load()
            gc.freeze()  # What has been loaded stays, so no collection need go through it again.
            self._open = True
            self._spawn(self._sweep())
            try:
                yield
            finally:
                self._open = False
                for task, cancellable in self._tasks.items():
                    if cancellable:
                        task.cancel()
                while self._tasks:
                    await asyncio.wait([*self._tasks])

    async def _list_tools(self, ctx: Context, params: Any) -> types.ListToolsResult:
        try:
            await self._upstream.refresh()
        except SurefootError as error:
            raise MCPError(types.INTERNAL_ERROR, f"A server's tools have changed: {error}") from None
        return types.ListToolsResult(tools=[results.listing(tool) for tool in self._upstream.tools.values()])

    def _input_schema(self, name: str) -> dict[str, Any] | None:
        tool = self._upstream.tools.get(name)
        return tool.signature.schema if tool else None

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> Reply:
        if not self._open:
            return results.error("The gateway is shutting down, so this request was not passed on.")
        told: list[int] = []
        tool = self._upstream.tools.get(params.name)
        # In a task of its own, since the SDK cancels a handler again at every await. An action has to be seen
        # through, and even a cancelled read waits for the journal.
        task, left = self._spawn(self._serve(ctx, params, told)), True
        try:
            await _finish_or_disconnect(task, ctx, _QUICK_READ if tool and tool.kind == "read" else 0)
            left = not task.done() or bool(told and ctx.request and await ctx.request.is_disconnected())
        finally:
            if left:
                task.cancel()
                self._spawn(self._abandon(task, told), cancellable=False)
        if not task.done():
            return results.error("The client has left.")
        if task.cancelled():
            return results.error(
                "The gateway is shutting down. Asking again with the same arguments is safe."
            )
        return task.result()

    async def _abandon(self, task: asyncio.Task[Reply], told: list[int]) -> None:
        """The client will not get this reply, so its next try has to find the call untold."""
        await asyncio.wait([task])
        await untell(self._store, told)

    async def _serve(self, ctx: Context, params: types.CallToolRequestParams, told: list[int]) -> Reply:
        raw: dict[tuple[str, str], types.CallToolResult] = {}
        raw_results.set(raw)
        try:
            await self._upstream.refresh(params.name)
        except SurefootError as error:
            return results.error(f"A server's tools have changed, so this request was not passed on: {error}")
        gate, tool = self._upstream.gate, self._upstream.tools.get(params.name)
        # One id for all the rounds of this request. It is only a hint, so a client gains nothing by forging it.
        call_id = params.request_state or str((ctx.meta or {}).get(KEY_FIELD) or secrets.token_hex(8))
        responses, asked = dict(params.input_responses or {}), set[str]()
        deadline = None
        try:
            conversation, scope = self._identify(ctx)
            while True:
                outcome = await gate.call(
                    params.name, params.arguments, conversation=conversation, scope=scope, call_id=call_id
                )
                told += ends_given_by(outcome)
                request = next(iter(outcome.requests), None)
                if request is None:
                    break
                if request.reason == "confirmation" and request.id not in asked and _can_ask(ctx):
                    asked.add(request.id)
                    if request.id in responses:
                        response: object = responses[request.id]
                    elif ctx.protocol_version >= FIRST_WITHOUT_SESSIONS:
                        return _question(request, call_id)
                    else:
                        response = await _elicit(ctx, request)
                    if await self._confirm(request, response):
                        continue
                    break
                deadline = deadline or asyncio.get_running_loop().time() + self._wait
                if not await self._answered(request, deadline):
                    return results.error(self._still_waiting(outcome, request))
        except SurefootError as error:
            return results.error(f"The gateway could not finish this call: {error}")
        guarded = bool(spec_of(gate).toolbox.guards["result"])
        return results.result(outcome, tool, raw.get((outcome.run_id, params.name)), guarded)

    async def _confirm(self, request: Request, response: object) -> bool:
        """Journal the user's answer to a confirmation, if it is one. A dismissed question is not."""
        if not isinstance(response, types.ElicitResult) or response.action == "cancel":
            return False
        agreed = response.action == "accept" and all(
            value is not False for value in (response.content or {}).values()
        )
        with suppress(SurefootError):  # It has been answered meanwhile, and the next round says how.
            answer = Approve(by=USER) if agreed else Reject(by=USER)
            await self._store.call(partial(self._store.answer, request.id, answer))
        return True

    async def _answered(self, request: Request, deadline: float) -> bool:
        while (left := deadline - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(min(_POLL, left))
            waiting = await self._store.read(partial(self._store.requests, request.run_id))
            if request.id not in [each.id for each in waiting]:
                return True
        return False

    def _still_waiting(self, outcome: Outcome, request: Request) -> str:
        waited = f"Nobody answered request {request.id} within {self._wait:g} seconds."
        if call_behind(outcome) is None:  # The request is about another call, which holds this one up.
            return f"{outcome.text}\n{waited}"
        return f"{outcome.text}\n{waited} It is still waiting, and goes on by itself once that is answered."

    async def _sweep(self) -> None:
        """Take each call further that was answered, is pending or lost its process."""
        store, name, loop = self._store, self._gate.name, asyncio.get_running_loop()
        tried: dict[str, tuple[asyncio.Task[None], float]] = {}
        swept = -float(_INTERRUPTED)
        while True:
            try:
                run_ids = {run_id for run_id, _ in await store.read(partial(store.due, name))}
                if loop.time() - swept >= _INTERRUPTED:
                    swept = loop.time()
                    run_ids.update(await store.read(partial(store.ready, name)))
            except SurefootError as error:
                logger.warning("%s", error)
            else:
                # One that could not go on is left alone for a while.
                tried = {
                    run: (task, at)
                    for run, (task, at) in tried.items()
                    if not task.done() or loop.time() - at < _RETRY
                }
                for run_id in run_ids - tried.keys():
                    tried[run_id] = self._spawn(self._resume(run_id)), loop.time()
            await asyncio.sleep(_ANSWERED)

    async def _resume(self, run_id: str) -> None:
        try:
            await advance(self._upstream.gate, RunOptions(run_id=run_id))
        except RunBusy:
            pass
        except SurefootError as error:
            logger.warning("call %s was not resumed: %s", run_id, error)

    def _spawn(self, work: Coroutine[Any, Any, T], *, cancellable: bool = True) -> asyncio.Task[T]:
        self._tasks[task := asyncio.create_task(work)] = cancellable
        task.add_done_callback(self._tasks.pop)
        return task


async def _finish_or_disconnect(task: asyncio.Task[Reply], ctx: Context, unwatched: float) -> None:
    """Wait for the task, or for a disconnection where that cancels a request: over HTTP, without a session.

    The connection is watched only after `unwatched` seconds.
    """
    if not ctx.request or ctx.protocol_version < FIRST_WITHOUT_SESSIONS:
        await asyncio.wait([task])
        return
    if unwatched:
        await asyncio.wait([task], timeout=unwatched)
    if not task.done():
        watcher = asyncio.create_task(_disconnection(ctx.request))
        try:
            await asyncio.wait([task, watcher], return_when=asyncio.FIRST_COMPLETED)
        finally:
            watcher.cancel()


async def _disconnection(request: Any) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _can_ask(ctx: Context) -> bool:
    offered = ctx.session.client_capabilities
    ways = offered.elicitation if offered else None
    return ways is not None and (ways.form is not None or ways.url is None)


def _question(request: Request, call_id: str) -> types.InputRequiredResult:
    """The answer comes back under the request's id, so it can answer that request only, and only once."""
    form = types.ElicitRequestFormParams(message=request.why, requested_schema=_NO_FIELDS)
    return types.InputRequiredResult(
        input_requests={request.id: types.ElicitRequest(params=form)}, request_state=call_id
    )


async def _elicit(ctx: Context, request: Request) -> types.ElicitResult | None:
    with suppress(MCPError):
        return await ctx.session.elicit_form(request.why, _NO_FIELDS, related_request_id=ctx.request_id)
    return None

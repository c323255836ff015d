"""`Gate`: the policy, approvals and journal for a loop that is not ours."""

import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from surefoot.core import events as e
from surefoot.core.arguments import MAX_CHARS, digest
from surefoot.core.budget import Budget
from surefoot.core.messages import ToolCall
from surefoot.errors import SurefootError, did_you_mean
from surefoot.external.messages import hear
from surefoot.external.outcome import Outcome, call_of
from surefoot.external.retries import Incoming
from surefoot.gate.toolbox import Toolbox
from surefoot.guards.guard import Guard
from surefoot.journal.journal import store_of
from surefoot.policy.policy import Policy
from surefoot.runtime.host import advance_to_rest, store_for
from surefoot.runtime.options import MAX_NAME, RunOptions, check_names
from surefoot.runtime.runnable import DepsT, JournalLike, Resumable, ToolLike, common_options, listed
from surefoot.runtime.spec import AgentSpec
from surefoot.text import one_line, well_formed
from surefoot.threads import run_blocking
from surefoot.tools.tool import Callee, Tool

Args = Mapping[str, Any] | str | None
_as_json = json.JSONEncoder(default=to_jsonable_python).encode


class Gate(Resumable[DepsT, str]):
    """Tools for another framework's loop, behind a policy. Each call is a run in the journal.

    Args:
        tools: Reads, actions and MCP servers. A bare function is an action.
        policy: Without one, every action needs a person's approval. Its span is always the conversation.
        guards: On "call" and "result", and on "input" for what the user said.
        deps: Makes `ctx.deps` from a call's scope.
        journal: A path, a postgresql:// URL, ":memory:" or a `Journal`.
    """

    def __init__(
        self,
        *,
        name: str = "gate",
        tools: Iterable[ToolLike] = (),
        policy: Policy | None = None,
        guards: Iterable[Guard] = (),
        deps: Callable[[Any], DepsT | Awaitable[DepsT]] | Callable[[], DepsT] | None = None,
        journal: JournalLike = None,
    ) -> None:
        tools, guards = listed("tools", tools), listed("guards", guards)
        options = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        untimed = Budget(seconds=None)  # Each tool and guard has a timeout of its own.
        shared = common_options(
            name=name, tools=tools, guards=guards, policy=policy, deps=deps, budget=untimed
        )
        for tool in shared["tools"]:
            if tool.kind not in ("read", "action"):
                raise SurefootError(f"a gate takes reads and actions, and {tool.name} is an agent")
        for guard in guards:
            if not {"input", "call", "result"} & {*guard.moments}:
                raise SurefootError(
                    f'guard {guard.name} would never run: a gate has no model, only "input", "call" and "result"'
                )
        super().__init__(AgentSpec(**shared, kind="call"), journal, options)

    async def call(
        self,
        tool: str,
        args: Args = None,
        *,
        conversation: str,
        scope: str | None = None,
        call_id: str | None = None,
    ) -> Outcome:
        """Take a model's call as far as it goes. Making the same call again is safe, in any process.

        Args:
            args: As the model gave them: a dict, or its JSON.
            conversation: Has to be the same after a crash, or a retry cannot be recognised.
            scope: The tenant or customer. The model cannot change it.
            call_id: The framework's id for the call. It helps to tell a retry from a repeat.
        """
        options, store = call_options(conversation, scope), store_for(self)
        call = _as_call(tool, args, call_id)
        if not self._spec.toolsets:
            return await Incoming(self._spec, store, self._spec.toolbox, options, call).outcome()
        async with connected(self) as toolbox:
            return await Incoming(self._spec, store, toolbox, options, call).outcome()

    def call_sync(
        self,
        tool: str,
        args: Args = None,
        *,
        conversation: str,
        scope: str | None = None,
        call_id: str | None = None,
    ) -> Outcome:
        """`call`, for synchronous code."""
        return run_blocking(self.call(tool, args, conversation=conversation, scope=scope, call_id=call_id))

    def user_said(self, text: str, *, conversation: str, scope: str | None = None) -> None:
        """Give the gate one message from the user, once, when it arrives.

        It is evidence for `seen_in = ["task"]` and `said`, and it answers a confirmation that is open.
        """
        if not isinstance(text, str):
            raise SurefootError(f"what the user said is text, not a {type(text).__name__}")
        run_blocking(hear(self._spec, store_for(self), call_options(conversation, scope), text))

    def observed(
        self, tool: str, args: Args, result: Any, *, conversation: str, scope: str | None = None
    ) -> None:
        """Give the gate the result of one of its reads that was made elsewhere, as evidence for `seen_in`."""
        run_blocking(self._observe(_as_call(tool, args, None), result, call_options(conversation, scope)))

    def stop(
        self, conversation: str, *, scope: str | None = None, by: str | None = None, why: str = ""
    ) -> None:
        """Refuse every later call of the conversation, and end those that wait. One under way is seen through."""
        call_options(conversation, scope)
        store_of(self.journal).stop_conversation(scope, conversation, by, why)

    async def _observe(self, call: ToolCall, result: Any, options: RunOptions) -> None:
        async with connected(self) as toolbox:
            tools = toolbox.tools
        reads = [name for name, tool in tools.items() if tool.kind == "read"]
        if call.name not in reads:
            raise SurefootError(
                f"observed takes one of the gate's reads, not {call.name!r}{did_you_mean(call.name, reads)}"
            )

        async def given(**_: Any) -> Any:
            return result

        # It has been made already, so only the guards on its result have a say.
        guards = [replace(g, moments=("result",)) for g in self._spec.guards if "result" in g.moments]
        stand_in: Tool = replace(tools[call.name], callee=Callee(given))
        spec = replace(
            self._spec, tools=[*(tools | {call.name: stand_in}).values()], toolsets=(), guards=guards
        )
        rested = await advance_to_rest(spec, store_for(self), options._replace(events=[e.Called(call)]))
        if (seen := call_of(rested.run).outcome) and (seen.status != "ok" or (seen.withheld and not guards)):
            raise SurefootError(
                f"that is no call of {call.name}: {one_line(seen.text.partition(chr(10))[0], 500)}"
            )


@asynccontextmanager
async def connected(owner: Resumable[Any, Any]) -> AsyncIterator[Toolbox]:
    """The tools of a gate or an agent, with those of its MCP servers, which stay connected meanwhile."""
    spec = owner._spec
    async with AsyncExitStack() as servers:
        tools = [*spec.tools]
        for toolset in spec.toolsets:
            tools += await servers.enter_async_context(toolset.connect())
        yield spec.toolbox_of(tools) if spec.toolsets else spec.toolbox


def call_options(conversation: str, scope: str | None) -> RunOptions:
    """For a new run in the conversation."""
    if conversation is None:
        raise SurefootError(
            "a call needs a conversation: a name that stays the same over a crash, such as a ticket's"
        )
    check_names(scope=scope, conversation=conversation)
    # As the journal will give them back. A subclass of str, such as an enum's member, may print as something else.
    scope, conversation = scope and str.__str__(scope), str.__str__(conversation)
    return RunOptions(run_id=secrets.token_hex(8), scope=scope, conversation=conversation, attended=True)


def _as_call(tool: str, args: Args, call_id: str | None) -> ToolCall:
    """Whatever a model got wrong stays in it, for its run to refuse."""
    if not isinstance(tool, str):
        tool = getattr(tool, "name", repr(tool))
    if not isinstance(args, str):
        try:
            args = _as_json(dict(args) if isinstance(args, Mapping) else {} if args is None else args)
        except (TypeError, ValueError, RecursionError) as error:
            raise SurefootError(
                f"the arguments of {tool} are journaled, so they must be JSON ({error})"
            ) from None
    given = str(call_id) if call_id else secrets.token_hex(8)
    name = well_formed(tool[:MAX_NAME]).replace("\0", "")
    usable = given.isprintable() and len(given) <= MAX_NAME
    return ToolCall(given if usable else digest(given), name, well_formed(args[: MAX_CHARS + 1]))

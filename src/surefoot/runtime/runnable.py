"""What an agent and a workflow have in common: every way to run one."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Self
from weakref import WeakValueDictionary

from typing_extensions import TypeVar

from surefoot.attachment import Attachment
from surefoot.core.budget import Budget
from surefoot.core.result import Result
from surefoot.core.verdicts import Answer
from surefoot.errors import RunBusy, SurefootError
from surefoot.guards.guard import Guard
from surefoot.journal.journal import Journal, default_url, store_of
from surefoot.policy.policy import Policy
from surefoot.runtime.host import advance
from surefoot.runtime.options import RunOptions
from surefoot.runtime.spec import AgentSpec, as_tool
from surefoot.runtime.stream import Stream
from surefoot.threads import run_blocking
from surefoot.tools.tool import LEGAL_NAME, Tool, Toolset, action

T = TypeVar("T")
DepsT = TypeVar("DepsT", default=Any)
OutputT = TypeVar("OutputT", covariant=True, default=str)
JournalLike = Journal | str | os.PathLike[str] | None
ToolLike = Tool | Toolset | Callable[..., Any]

AT_ONCE = 16  # Runs that `resume_ready` drives side by side.
logger = logging.getLogger("surefoot")
_defaults: WeakValueDictionary[str, Journal] = WeakValueDictionary()


class Resumable(Generic[DepsT, OutputT]):
    """Whatever has runs in a journal: an agent, a workflow or a gate."""

    def __init__(self, spec: AgentSpec, journal: JournalLike, options: dict[str, Any]) -> None:
        self._spec = spec
        self._journal = journal if isinstance(journal, Journal | None) else Journal(journal)
        self._default: Journal | None = None
        self._options: dict[str, Any] = options | {"journal": self._journal}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @property
    def name(self) -> str:
        return self._spec.name

    @property
    def journal(self) -> Journal:
        if self._journal is not None:
            return self._journal
        url = default_url()
        self._default = _defaults.get(url) or _defaults.setdefault(url, Journal(url))
        return self._default

    def replace(self, **options: Any) -> Self:
        """A copy with some of the constructor's options changed, such as the model or the journal."""
        return type(self)(**self._options | options)

    async def resume_ready(self) -> list[Result[OutputT]]:
        """Advance each of its runs that was answered, has an open action or lost its process, oldest first."""
        journal, slots = self.journal, asyncio.Semaphore(AT_ONCE)

        async def resume(run_ids: list[str]) -> None:
            for run_id in run_ids:
                try:
                    async with slots:
                        results[run_id] = await advance(self, RunOptions(run_id=run_id))
                except RunBusy:
                    pass
                except SurefootError as error:  # One run that cannot go on must not hold up the rest.
                    logger.warning("run %s was not resumed: %s", run_id, error)

        results: dict[str, Result[OutputT]] = {}
        store = store_of(journal)
        ready = await store.call(lambda: {name: journal.run(name) for name in store.ready(self.name)})
        turns: dict[object, list[str]] = {}  # A conversation drives one run at a time.
        for name, info in ready.items():
            if info.status != "running":
                turns.setdefault((info.scope, info.conversation) if info.conversation else name, []).append(
                    name
                )
        await asyncio.gather(*map(resume, turns.values()))
        return [results[name] for name in ready if name in results]


class Runnable(Resumable[DepsT, OutputT]):
    """An agent or a workflow."""

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> Tool:
        """A tool that gives this a task in a fresh context, within the caller's run, budget and journal."""
        return as_tool(self._spec, name, description)

    async def run(
        self,
        task: str | None = None,
        *,
        run_id: str | None = None,
        scope: str | None = None,
        deps: DepsT | None = None,
        budget: Budget | None = None,
        conversation: str | None = None,
        answers: Mapping[str, Answer] | None = None,
        attachments: Sequence[Attachment] | None = None,
    ) -> Result[OutputT]:
        """Start a run, or resume the one with this `run_id`, and drive it as far as it goes.

        Args:
            scope: The tenant or customer. The model cannot change it.
            deps: An object to use in place of the factory's.
            budget: Overrides only the fields that it sets.
            conversation: Runs that share this name, and a scope, share a history.
            answers: To the run's requests, by their ids.
            attachments: Images and PDFs that go with the task.
        """
        return await advance(
            self, RunOptions(task, run_id, scope, deps, budget, conversation, answers, attachments)
        )

    def run_sync(
        self,
        task: str | None = None,
        *,
        run_id: str | None = None,
        scope: str | None = None,
        deps: DepsT | None = None,
        budget: Budget | None = None,
        conversation: str | None = None,
        answers: Mapping[str, Answer] | None = None,
        attachments: Sequence[Attachment] | None = None,
    ) -> Result[OutputT]:
        """`run`, for synchronous code and notebooks."""
        return run_blocking(
            advance(self, RunOptions(task, run_id, scope, deps, budget, conversation, answers, attachments))
        )

    def stream(
        self,
        task: str | None = None,
        *,
        run_id: str | None = None,
        scope: str | None = None,
        deps: DepsT | None = None,
        budget: Budget | None = None,
        conversation: str | None = None,
        answers: Mapping[str, Answer] | None = None,
        attachments: Sequence[Attachment] | None = None,
    ) -> Stream[OutputT]:
        """`run`, with its events as they happen: `async with agent.stream(task) as run: async for ...`."""
        options = RunOptions(
            task, run_id, scope, deps, budget, conversation, answers, attachments, deltas=True
        )
        return Stream(self, options.checked())


def listed(option: str, given: Iterable[T]) -> list[T]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise SurefootError(f"{option} takes a list, as in {option}=[...], not a {type(given).__name__}")
    return list(given)


def common_options(
    *,
    name: str,
    tools: Iterable[ToolLike],
    guards: Iterable[Guard],
    policy: Policy | None,
    deps: Any,
    budget: Budget | None,
) -> dict[str, Any]:
    """The options that agents and workflows share, checked, as fields of an `AgentSpec`."""
    if not isinstance(name, str) or not LEGAL_NAME.fullmatch(name):
        raise SurefootError(f"{name!r} cannot be a name; use 1 to 64 letters, digits, '_' or '-'")
    tools, guards = list(tools), list(guards)
    for given, kind, fix in [
        (policy or Policy(), Policy, 'policy takes Policy.load("policy.toml") or Policy.parse(text)'),
        (budget or Budget(), Budget, "budget takes a Budget, as in Budget(steps=50)"),
        *((guard, Guard, 'guards takes functions marked as in @guard("output")') for guard in guards),
    ]:
        if not isinstance(given, kind):
            raise SurefootError(f"{fix}, not a {type(given).__name__}")
    if deps is not None and not callable(deps):
        raise SurefootError(
            "deps is a factory, as in deps=lambda scope: Shop(); pass an object to run(deps=...)"
        )
    for given in tools:
        if isinstance(given, Runnable):
            raise SurefootError(f"to use {given.name} as a tool, pass {given.name}.as_tool()")
    return {
        "name": name,
        # What nobody has declared a read is an action.
        "tools": [t if isinstance(t, Tool) else action(t) for t in tools if not isinstance(t, Toolset)],
        "toolsets": [toolset for toolset in tools if isinstance(toolset, Toolset)],
        "guards": guards,
        "policy": policy or Policy(),
        "deps": deps,
        "budget": budget or Budget(),
    }

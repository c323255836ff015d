"""What a command line asks to run. A run keeps it as its origin, so that `resume` can build it again."""

import os
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from surefoot.agent import Agent
from surefoot.cli import loading
from surefoot.cli.options import budget_of
from surefoot.cli.output import Span
from surefoot.core.budget import Budget
from surefoot.core.verdicts import Ask
from surefoot.errors import SurefootError
from surefoot.guards.guard import Guard, guard
from surefoot.guards.view import Proposal, RunView
from surefoot.journal.journal import Journal, store_of
from surefoot.policy.policy import Policy
from surefoot.runtime.host import options_of
from surefoot.runtime.runnable import Resumable
from surefoot.tools.calculator import calculate
from surefoot.tools.workspace import workspace_tools

_TINY = (
    "the tiny model can use the calculator but cannot find its way around files;"
    " for that, give --model ollama:NAME, anthropic:NAME or openai:NAME"
)
_INSTRUCTIONS = (
    "You work in a folder of files, the workspace, and a question is about what they hold. Look at the files"
    " before you answer, and name the ones that you used. Change a file only if the task asks for that. Answer"
    " briefly. To find something, first call list_files. Then read the likeliest file, and the files that it"
    " refers to, until you have it."
)


@dataclass(frozen=True, kw_only=True)
class Launch:
    folder: str  # Where the command was given. The agent's own relative paths start there too.
    agent: str | None = None  # None is the built-in one.
    model: str | None = None
    workspace: str | None = None
    policy: str | None = None
    mcp_config: str | None = None
    steps: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    usd: str | None = None

    @classmethod
    def of(cls, origin: dict[str, Any]) -> Self:
        known = {field.name for field in fields(cls)} & origin.keys()
        return replace(cls(folder=os.getcwd()), **{name: origin[name] for name in known})

    def keep(self, journal: Journal, run_id: str) -> None:
        """Make this the run's origin, beside whatever else has been noted there."""
        stored, ours = store_of(journal).origin(run_id) or {}, asdict(self)
        others = {name: value for name, value in stored.items() if name not in ours}
        if (origin := others | self.origin) != stored:
            store_of(journal).keep_origin(run_id, origin)

    @property
    def origin(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def budget(self) -> Budget | None:
        return budget_of(self.steps, self.tokens, self.seconds, self.usd)

    def changed(self, **flags: Any) -> Self:
        """With the flags that were given. Their paths start here, wherever `folder` is."""
        given = {name: value for name, value in flags.items() if value is not None}
        for name in given.keys() & {"workspace", "policy", "mcp_config"}:
            given[name] = os.path.abspath(os.path.expanduser(given[name]))
        return replace(self, **given)

    def build(self, journal: Journal | None) -> Resumable[Any, Any]:
        """The agent, on `journal` or else on its own. This changes the working directory to `folder`."""
        try:
            os.chdir(self.folder)
        except OSError as error:
            raise SurefootError(
                f"the run began in {self.folder}, which cannot be entered ({error.strerror});"
                " put it back, or name the agent: surefoot resume RUN app.py:agent"
            ) from None
        policy = Policy.load(self.policy) if self.policy else None
        if not self.agent:
            return self._assistant(policy, journal or Journal())
        found = loading.load_any(self.agent, journal=journal, policy=policy, model=self.model)
        if not (tools := self._tools()):
            return found
        own = options_of(found)
        return found.replace(tools=[*own["tools"], *tools], guards=[*own["guards"], *self._guards()])

    def opening(self) -> list[list[Span]]:
        """With SUREFOOT_MODEL set long ago, these lines are the only sign of who is being paid."""
        if self.agent or not self.model:
            return []
        named: list[Span] = [(f"model {self.model}, workspace {self.workspace}", "dim")]
        return [named, [("note: ", "yellow"), _TINY]] if _is_tiny(self.model) else [named]

    def _assistant(self, policy: Policy | None, journal: Journal) -> Agent[Any, str]:
        assert self.model
        tiny = _is_tiny(self.model)
        # Offered write_file, the tiny model ends any question by asking to write nonsense.
        write = not tiny or policy is not None
        return Agent(
            self.model,
            name="assistant",
            instructions="" if tiny else _INSTRUCTIONS,
            tools=[*self._tools(write=write), calculate],
            guards=self._guards() if write else (),
            policy=policy,
            journal=journal,
        )

    def _tools(self, *, write: bool = True) -> list[Any]:
        tools: list[Any] = workspace_tools(self.workspace, write=write) if self.workspace else []
        if self.mcp_config:
            from surefoot.mcp import servers_from

            tools += servers_from(self.mcp_config)
        return tools

    def _guards(self) -> list[Guard]:
        """A policy that lets the model write files must not let it write its own policy, or its code."""
        workspace, source = self.workspace, (self.agent or "").partition(".py:")[0].removesuffix(".py")
        settings = [path for path in (self.policy, self.mcp_config, source and f"{source}.py") if path]
        if not (workspace and settings):
            return []

        @guard("call", tools=["write_file", "edit_file"])
        def own_settings(run: RunView[Any], call: Proposal) -> Ask | None:
            target = os.path.join(workspace, call.args["path"])
            if any(_same_file(target, path) for path in settings):
                return Ask("this file decides what the agent may do")
            return None

        return [own_settings]


def _is_tiny(model: str) -> bool:
    """Only asking for the default's weights tells whether `local` falls back, so this may download them."""
    if model != "local":
        return model == "local:tiny"
    from surefoot.models.local import weights

    return weights.find("").name == "local:tiny"


def _same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(os.path.realpath(one), other)
    except (OSError, ValueError):
        return False

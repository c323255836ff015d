"""The public `Builder`: configuration, and the opening and closing of what a job needs."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from surefoot import Budget, Journal, Policy, SurefootError, clock, secrets
from surefoot.builder.adoption import adopt
from surefoot.builder.agents import AgentRunner, policy_from
from surefoot.builder.features import LIST, saved_list
from surefoot.builder.installs import Installs
from surefoot.builder.job import Job
from surefoot.builder.ledger import JobLedger
from surefoot.builder.progress import JobHalt, Progress, progress_of
from surefoot.builder.repository import Repository, for_reading, opened
from surefoot.builder.runner import SandboxRunner
from surefoot.builder.sandbox import bubblewrap
from surefoot.builder.spending import JobBudget
from surefoot.builder.worktree import Worktree, cache_folder, private_worktree
from surefoot.models import Model, resolve
from surefoot.text import one_line, read_text, well_formed
from surefoot.threads import run_blocking
from surefoot.tools.command import SECRET_VARIABLE

_NO_SANDBOX = "commands cannot be sandboxed here; install bubblewrap, approve on a terminal, or pass --trust"
_LARGEST_TEXT = 200_000  # Bytes.


@dataclass(frozen=True)
class Builder:
    """Builds the project in `folder`, one verified feature at a time.

    Args:
        check: A shell command that runs the project's own tests, and has to pass for every landing.
            The job remembers it. An empty one makes it forget.
        branch: Land on this branch, and leave the checkout alone.
        instructions: For the model, beside the repository's AGENTS.md: text, or a `Path` to it.
        tools: More tools for the model, such as MCP servers. They are not sandboxed.
        policy: A policy for those tools, or its path. An action that it does not list needs approval.
        env: The names of variables to pass on to commands, though they look like secrets.
        budget: Totals for the job's life. Only the limits that it names apply.
        shift_budget: For each shift; by default 60 steps, 3,000,000 tokens and 1,800 seconds.
        timeout: For each command, verifier, check and set-up script.
        network: Let sandboxed commands reach the network.
        setup_network: Let only the set-up script reach it.
        trust: Where there is no sandbox, run commands without asking.
        approve: Is shown what needs approval, and says whether it may run.
        watch: Is told of each turn in the job's progress, and of each warning.
    """

    model: Model | str
    folder: str | Path
    _: KW_ONLY
    check: str | None = None
    branch: str | None = None
    instructions: str | Path = ""
    tools: Sequence[Any] = ()
    policy: Policy | str | Path | None = None
    env: Sequence[str] = ()
    budget: Budget | None = None
    shift_budget: Budget | None = None
    timeout: clock.Duration = 300
    network: bool = False
    setup_network: bool = False
    trust: bool = False
    approve: Callable[[str], bool] | None = None
    watch: Callable[[Progress], None] | None = None
    journal: Journal | str | Path | None = None

    async def run(self, spec: str | Path | None = None, *, shifts: int | None = None) -> Progress:
        """Start or take up the job, for at most `shifts` more shifts. `spec` is text, or a `Path` to it."""
        folder, timeout = Path(self.folder).expanduser().resolve(), clock.seconds(self.timeout, "timeout")
        model, features, env = resolve(self.model), saved_list(folder), _passed_on(self.env)
        policy, instructions = policy_from(self.policy), _text(self.instructions, "the instructions")
        if not isinstance(self.check, str | None):
            raise SurefootError(f'check is a shell command such as "pytest -q", not {self.check!r}')
        existing = for_reading(folder, self.branch)
        is_planned = features or (self.branch and existing and existing.features(existing.ref))
        if not (text := "" if is_planned else _text(spec or "", "the spec")) and not is_planned:
            raise SurefootError(f"{folder} has no {LIST}, so give a spec: some text, or a file")
        with ExitStack() as stack:
            journal = (
                self.journal
                if isinstance(self.journal, Journal)
                else stack.enter_context(Journal(self.journal))
            )
            repository = stack.enter_context(opened(folder, self.branch))
            ledger = JobLedger.load(repository.records)
            if self.check is not None and self.check.strip() != ledger.chosen_check:
                ledger.chosen_check, ledger.verified = well_formed(self.check).strip(), ""
                ledger.save(repository.records)
            adopt(repository, features, ledger)
            worktree = stack.enter_context(private_worktree(repository))
            runner = self._runner(repository, worktree, ledger, env, timeout)
            if runner.asks_first and not self.approve:
                return progress_of(JobHalt("waiting", "approval", _NO_SANDBOX), features, ledger)
            agents = AgentRunner(
                runner=runner,
                journal=journal,
                model=model,
                tools=self.tools,
                policy=policy,
                instructions=instructions,
            )
            return await Job(agents, self.watch).run(text, shifts)

    def run_sync(self, spec: str | Path | None = None, *, shifts: int | None = None) -> Progress:
        return run_blocking(self.run(spec, shifts=shifts))

    def _runner(
        self,
        repository: Repository,
        worktree: Worktree,
        ledger: JobLedger,
        env: dict[str, str],
        timeout: float,
    ) -> SandboxRunner:
        (cache := cache_folder(repository, "packages")).mkdir(exist_ok=True)
        sandbox = bubblewrap(
            repository, worktree.path, cache, network=self.network, setup_network=self.setup_network
        )
        return SandboxRunner(
            repository=repository,
            worktree=worktree,
            ledger=ledger,
            budget=JobBudget(ledger, self.budget, self.shift_budget),
            sandbox=sandbox,
            cache=cache,
            installs=Installs(cache_folder(repository, "installs"), worktree.path),
            env=env,
            timeout=timeout,
            approve=self.approve,
            asks_first=not (sandbox or self.trust),
        )


def _text(given: str | Path, what: str) -> str:
    text = read_text(given, limit=_LARGEST_TEXT) if isinstance(given, os.PathLike) else well_formed(given)
    if len(text.encode()) > _LARGEST_TEXT:
        raise SurefootError(f"{what}: larger than the limit of {_LARGEST_TEXT:,} bytes; shorten or split it")
    return text.strip()


def _passed_on(names: Sequence[str]) -> dict[str, str]:
    """The variables `names`. Those named like secrets are masked from now on."""
    if isinstance(names, str):
        raise SurefootError('env is a list of names, as in env=["NPM_TOKEN"]')
    for name, has_value, _ in (given.partition("=") for given in names):
        if has_value:
            raise SurefootError(f"--env takes a name and no value; export {one_line(name, 80)} first")
        if name not in os.environ:
            raise SurefootError(f"--env {one_line(name, 80)}: no such variable is set; export it first")
        if SECRET_VARIABLE.search(name):
            secrets.register(os.environ[name])
    return {name: os.environ[name] for name in names}

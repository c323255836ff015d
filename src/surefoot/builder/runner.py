"""Runs the set-up script and commands in the worktree: sandboxed or approved, and on the job's clock."""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from surefoot.builder.features import SETUP, words
from surefoot.builder.installs import Installs, is_manifest
from surefoot.builder.ledger import JobLedger
from surefoot.builder.progress import JobHalt
from surefoot.builder.repository import Repository
from surefoot.builder.sandbox import Bubblewrap
from surefoot.builder.spending import JobBudget, least, spent
from surefoot.builder.worktree import Worktree
from surefoot.tools.command import Finished, Shell, run_shell
from surefoot.tools.walk import CLUTTER

NO_SANDBOX = "there is no sandbox, so this runs as you"
# The sandbox hides the user's own caches, so set-up is given these folders of the package cache.
_CACHES = {
    "XDG_CACHE_HOME": "other",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
}
# npm would otherwise call its registry on each install, with nothing to fetch.
_QUIET = {"npm_config_audit": "false", "npm_config_update_notifier": "false"}
# With no network, a package manager should fail at once and not after a minute of retries.
_OFFLINE = {"npm_config_offline": "true", "PIP_RETRIES": "0"}


@dataclass(kw_only=True)
class SandboxRunner:
    repository: Repository
    worktree: Worktree
    ledger: JobLedger
    budget: JobBudget
    sandbox: Bubblewrap | None
    cache: Path  # The package cache.
    installs: Installs
    env: Mapping[str, str]  # The variables that the user passes on.
    timeout: float
    approve: Callable[[str], bool] | None  # None where there is nobody to ask.
    asks_first: bool  # Whether each command needs approval.
    # Committed files that the project's own set-up and tests rewrite, so a change to one is no shift's doing.
    volatile: frozenset[str] = frozenset()
    # Tests that unbuilt features name, but with which the check has passed. So it keeps running them.
    passing_already: frozenset[str] = frozenset()
    _command: asyncio.Task[Finished] | None = None
    _cancelled: bool = False

    async def run(self, command: str, shell: Shell | None = None) -> Finished:
        """Run a command in `shell`. With none it runs by itself, and whatever it starts ends with it."""
        timeout = least(self.timeout, self.budget.left("seconds"))
        if self._cancelled:
            raise asyncio.CancelledError
        if shell:
            running = shell.run(command, timeout)
        else:
            env, prefix = self._env(self.offline), self.sandbox.verifier if self.sandbox else ()
            running = run_shell(command, cwd=self.worktree.path, timeout=timeout, env=env, sandbox=prefix)
        self._command = asyncio.create_task(running)
        finished = await self._command
        if finished.status is None and timeout < self.timeout:
            raise spent("seconds")
        return finished

    @asynccontextmanager
    async def lasting_shell(self) -> AsyncIterator[Shell]:
        """A shell for a model's commands. Its processes and its temporary folder last until the block ends."""
        prefix = self.sandbox.commands if self.sandbox else ()
        with tempfile.TemporaryDirectory(prefix="surefoot-", ignore_cleanup_errors=True) as scratch:
            env = self._env(self.offline, TMPDIR=scratch)  # A sandbox has its own /tmp instead.
            async with Shell(self.worktree.path, env=env, sandbox=prefix) as shell:
                yield shell

    def cancel(self) -> None:
        """End the running command, and start no other."""
        self._cancelled = True
        if self._command:
            self._command.cancel()

    def _env(self, offline: bool, **more: str) -> dict[str, str]:
        return {"SUREFOOT_CACHE": str(self.cache), **(_OFFLINE if offline else {}), **more, **self.env}

    @property
    def offline(self) -> bool:
        return self.sandbox is not None and self.sandbox.offline

    @property
    def set_up_offline(self) -> bool:
        return self.sandbox is not None and self.sandbox.set_up_offline

    def allowed(self, question: str) -> bool:
        self.ledger.tick()
        try:
            return self.approve is not None and self.approve(question)
        finally:
            self.ledger.tick(counts=False)

    async def set_up_branch(self, commit: str, *, then: Sequence[str] = ()) -> None:
        """Set up a commit that has landed. A script that fails there is no shift's fault, so the job halts."""
        self._ask(commit, then, since=commit)
        self.installs.keep_only(self._manifests(commit))
        if trouble := (await self._set_up(commit))[0]:
            fix = "allow it the network (--setup-network), or " if self.set_up_offline else ""
            raise JobHalt("failed", "setup", f"{trouble}\nTo go on, {fix}correct the script and commit it.")

    async def set_up_if_possible(self, commit: str, *, then: Sequence[str] = ()) -> bool:
        """Set up a commit for the initializer, which may have to mend the script. False if it failed."""
        self._ask(commit, then, since=commit)
        return (await self._set_up(commit))[0] is None

    async def set_up_new(self, commit: str, *, then: Sequence[str] = ()) -> tuple[str, str | None]:
        """Set up a model's commit. Returns it without the files that set-up generates, and any trouble.

        A model that runs the script itself leaves its output among its own files. A new file is such output
        if set-up writes to it, and makes it again when it is taken out.
        """
        self._ask(commit, then, since=f"{commit}^")
        trouble, suspects = await self._set_up(commit, watched=self.repository.added(f"{commit}^", commit))
        while suspects and not trouble:
            trial = self.repository.without(commit, suspects)
            failed, _ = await self._set_up(trial)
            remade = list(self.worktree.stamps(suspects))
            if remade == suspects and not failed:
                return trial, None
            if not (suspects := [] if remade == suspects else remade):
                trouble, _ = await self._set_up(commit)
        return commit, trouble

    def _steps(self, commit: str) -> list[str]:
        lines = (self.repository.read(commit, SETUP) or "").splitlines()
        return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]

    def _ask(self, commit: str, then: Sequence[str], *, since: str) -> None:
        """A verifier runs whatever the model wrote, so approval is asked for each new state of the files."""
        if not (self.asks_first and (commands := [*self._steps(commit), *filter(None, then)])):
            return
        changes = self.repository.git("diff", "--stat", since, commit, "--")
        question = f"The builder wants to run, in {self.worktree.path} ({NO_SANDBOX}):\n" + "\n".join(
            commands
        )
        if not self.allowed(f"{question}\n\nOn these changes:\n{changes}" if changes else question):
            raise JobHalt(
                "waiting", "approval", "the commands were not approved; run again to be asked again"
            )

    async def _set_up(self, commit: str, watched: Sequence[str] = ()) -> tuple[str | None, list[str]]:
        """Check `commit` out afresh and run its script. Returns any trouble, and the `watched` that it wrote."""
        worktree = self.worktree
        worktree.check_out(commit)
        if not self._steps(commit):
            return None, []
        key = self._manifests(commit)
        # The script always runs. It is only spared the installing, if it then makes all that it made before.
        if self.installs.has(key):
            if (made := self.installs.restore(key)) is not None:
                finished, written = await self._run_script(watched, {"npm_config_prefer_offline": "true"})
                expected = [path for path in made if os.path.basename(path) not in CLUTTER]
                if finished.passed and len(worktree.stamps(expected)) == len(expected):
                    return None, written
            worktree.check_out(commit)
        finished, written = await self._run_script(watched, {})
        if not finished.passed:
            return f"{SETUP} {finished.report(1500)}", []
        self.installs.save(key, worktree.generated.tops)
        return None, written

    async def _run_script(self, watched: Sequence[str], env: Mapping[str, str]) -> tuple[Finished, list[str]]:
        caches = {name: str(self.cache / folder) for name, folder in _CACHES.items() if self.sandbox}
        before = self.worktree.stamps(watched)
        env = self._env(self.set_up_offline, **caches, **_QUIET, **env)
        async with Shell(
            self.worktree.path, env=env, sandbox=self.sandbox.set_up if self.sandbox else ()
        ) as shell:
            finished = await self.run(f"{'bash' if shutil.which('bash') else 'sh'} -e {SETUP}", shell)
        self.worktree.record_generated()
        return finished, [path for path, now in self.worktree.stamps(before).items() if now != before[path]]

    def _manifests(self, commit: str) -> str:
        """A digest of the files that say what set-up installs."""
        named = set(words(self.repository.read(commit, SETUP) or ""))
        entries = (
            (entry, entry.partition("\t")[2]) for entry in self.repository.git.paths("ls-tree", "-r", commit)
        )
        listed = "\0".join(entry for entry, path in entries if is_manifest(path) or path in named)
        return hashlib.sha256(os.fsencode(listed)).hexdigest()[:32]

"""The private git worktree in which a model works and verifiers run."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import platformdirs

from surefoot.builder.repository import Repository
from surefoot.tools.walk import CLUTTER

_NAMES = ("--name-only", "--no-renames", "--ignore-submodules=dirty")


@contextmanager
def private_worktree(repository: Repository) -> Iterator["Worktree"]:
    """A new worktree, in place of whatever an interrupted build left.

    It lies outside the project, so that no tool finds the project's uncommitted files in a parent folder.
    """
    name = hashlib.sha256(os.fsencode(repository.folder)).hexdigest()[:16]
    path = platformdirs.user_cache_path("surefoot").resolve() / "builds" / f"surefoot-{name}"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove(path)
    repository.git("worktree", "add", "--quiet", "--force", "--force", "--no-checkout", "--detach", str(path))
    try:
        yield Worktree(repository, path)
    finally:
        with suppress(OSError):
            _remove(path)
        repository.git.maybe("worktree", "remove", "--force", "--force", str(path))


class Worktree:
    def __init__(self, repository: Repository, path: Path) -> None:
        self.path = path
        self._link = (path / ".git").read_bytes()
        self._records = Path(replace(repository.git, cwd=path)("rev-parse", "--absolute-git-dir"))
        ignored = repository.state / "ignored"
        ignored.write_text("".join(f"{name}\n" for name in CLUTTER))
        # Named outright, so that git never follows a `.git` file that a command has rewritten.
        options = (f"--git-dir={self._records}", f"--work-tree={path}", "-c", f"core.excludesFile={ignored}")
        self.git = replace(repository.git, cwd=path, options=options)

    def check_out(self, commit: str) -> None:
        """Hold exactly `commit`, as a fresh clone would: ignored files and all else go."""
        _remove(self.path)
        self.path.mkdir()
        (self.path / ".git").write_bytes(self._link)
        (self._records / "index").unlink(missing_ok=True)
        self.git("checkout", "--quiet", "--force", "--detach", commit)

    def replay(self, commit: str, *, onto: str) -> bool:
        """Hold `onto` with the changes of `commit`. False if they conflict."""
        self.check_out(onto)
        return self.git.maybe("cherry-pick", "--no-commit", commit) is not None

    def snapshot(self, base: str, protected: Callable[[str], bool]) -> tuple[str, list[str]]:
        """The files as they stand, but protected ones as at `base`; and which of those had changed."""
        # Git would record a nested repository as a bare pointer, and would obey its settings.
        while nested := [
            inner
            for path in self.git.paths("ls-files", "--cached", "--others", "--exclude-standard")
            if os.path.lexists(inner := self.path / path / ".git") and inner.parent.resolve() == inner.parent
        ]:
            for inner in nested:
                _remove(inner)
        self.git("add", "--all")
        undone = list(filter(protected, self.git.paths("diff", "--cached", *_NAMES, base, "--")))
        self.git.on_paths(undone, "reset", "--quiet", base)
        return self.git("write-tree"), undone

    def changed_since(self, commit: str) -> list[str]:
        return self.git.paths("diff", *_NAMES, commit, "--")


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Some tools, such as Go, leave read-only folders.
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)

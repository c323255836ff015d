"""The project's own repository. Its branch only ever moves forward, and never over anyone's changes."""

import fcntl
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from surefoot.builder.features import LIST, NOTES, SETUP, SPEC, Feature, covers, parse
from surefoot.builder.git import Git, GitError
from surefoot.errors import RunBusy, SurefootError
from surefoot.text import well_formed
from surefoot.tools.files import decode, is_database, is_secret
from surefoot.tools.walk import CLUTTER

_REFS = "refs/surefoot"
_LOCK_WAIT = 3.0  # Seconds: time for the last git command of a killed builder to end.


def state_folder(folder: Path) -> Path | None:
    """Where the builder keeps its own records, if `folder` is the top of a repository."""
    if shutil.which("git") is None:
        raise SurefootError("the builder needs git, which is not on PATH; install it (apt-get install git)")
    if not os.path.lexists(folder / ".git"):
        return None
    return Path(Git(folder)("rev-parse", "--absolute-git-dir"), "surefoot")


@contextmanager
def opened(folder: Path) -> Iterator["Repository"]:
    """The repository at `folder`, made if there is none, and locked against other builders."""
    state = state_folder(folder) or _create(folder)
    state.mkdir(exist_ok=True)
    with open(state / "lock", "w") as lock:
        deadline = time.monotonic() + _LOCK_WAIT
        while not _take(lock.fileno()):
            if time.monotonic() > deadline:
                raise RunBusy(f"another build is working on {folder}; wait for it, or stop it")
            time.sleep(0.05)
        yield Repository(Git(folder, holding=(lock.fileno(),)), state)


def is_locked(state: Path) -> bool:
    try:
        with open(state / "lock") as lock:
            return not _take(lock.fileno())
    except FileNotFoundError:
        return False


def is_exactly(folder: Path, commit: str) -> bool:
    """Whether `commit` is checked out, with its feature list unchanged."""
    git = Git(folder, options=("--no-optional-locks",))
    return git.maybe("rev-parse", "HEAD") == commit and not git("status", "--porcelain", "--", LIST)


def _take(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _create(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SurefootError(f"{folder}: cannot make it a folder ({error.strerror}); check the path") from None
    git = Git(folder)
    if git.maybe("ls-files"):
        top = git("rev-parse", "--show-toplevel")
        raise SurefootError(f"{folder} is part of the repository at {top}; build there, or in a new folder")
    git("init", "--quiet")
    return folder / ".git" / "surefoot"


def ref_part(feature: Feature) -> str:
    """A feature's id as one part of a ref's name, unique even where letter case is not."""
    name = str(feature.id)
    plain = re.sub(r"[^a-z0-9_-]", "_", name.lower())
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Repository:
    def __init__(self, git: Git, state: Path) -> None:
        self.git, self.state, self.folder = git, state, git.cwd
        self._branch = self._current_branch()
        for leftover in state.glob("index*"):
            leftover.unlink()

    def _current_branch(self) -> str | None:
        return self.git.maybe("symbolic-ref", "--quiet", "HEAD")

    def head(self) -> str:
        if self._current_branch() != self._branch:
            raise SurefootError(
                f"{self.folder} is now on another branch; switch back and run the build again"
            )
        return self.git("rev-parse", "HEAD")

    def adopt(self, features: Sequence[Feature]) -> None:
        """Commit what the job starts from: all of a new repository, else the list and its untracked tests."""
        git, untracked = self.git, self.untracked()
        if git.maybe("rev-parse", "--quiet", "--verify", "HEAD") is None:
            plain = [
                p for p in untracked if not (p.endswith("/") or is_secret(p) or is_database(self.folder / p))
            ]
            git.on_paths(plain + ([LIST] if features else []), "add", "--force")
            git("commit", "--quiet", "--allow-empty", "--message=Start the project")
        elif features:
            wanted = covers([NOTES, SETUP, SPEC, *(path for feature in features for path in feature.protect)])
            paths = [LIST, *(path for path in untracked if wanted(path) and not is_secret(path))]
            if len(paths) > 1 or git("status", "--porcelain", "--ignored", "--untracked-files", "--", LIST):
                git.on_paths(paths, "add", "--force")
                git.on_paths(paths, "commit", "--quiet", "--only", "--message=Take up the feature list")

    def untracked(self) -> list[str]:
        return self.git.paths(
            "ls-files", "--others", "--exclude-standard", *(f"-x{name}" for name in CLUTTER)
        )

    def has_uncommitted_changes(self) -> bool:
        return bool(self.git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"))

    def read(self, commit: str, path: str) -> str | None:
        try:
            return decode(self.git.raw("cat-file", "blob", f"{commit}:{path}"), path).text
        except GitError:
            return None

    def files(self, tree: str) -> list[str]:
        return self.git.paths("ls-tree", "-r", "--name-only", tree)

    def features(self, commit: str) -> tuple[Feature, ...]:
        text = self.read(commit, LIST)
        return () if text is None else parse(text, str(self.folder / LIST))

    def log(self, commit: str, *options: str) -> str:
        return self.git.raw("log", "--no-show-signature", "--no-color", *options, commit, "--").decode(
            errors="replace"
        )

    def commit(self, tree: str, *, parent: str, message: str, files: Mapping[str, str] | None = None) -> str:
        """A new commit of `tree` with `files` written over it. No branch or work tree changes."""
        git = replace(self.git, env={**self.git.env, "GIT_INDEX_FILE": str(self.state / "index")})
        if files:
            git("read-tree", tree)
            for path, text in files.items():
                blob = git("hash-object", "-w", "--stdin", feed=well_formed(text).encode())
                git("update-index", "--add", "--replace", "--cacheinfo", f"100644,{blob},{path}")
            tree = git("write-tree")
        return git("commit-tree", f"{tree}^{{tree}}", "-p", parent, feed=f"{well_formed(message)}\n".encode())

    def land(self, commit: str, *, base: str) -> bool:
        """Fast-forward from `base` to `commit`. False if someone else has moved the branch."""
        if self.head() != base:
            return False
        try:
            self.git("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
        except GitError as error:
            if self.head() != base:
                return False
            raise SurefootError(
                f"cannot update {self.folder} ({error}); the finished work is kept, "
                "so commit or move what is in the way and run the same command again"
            ) from None
        return True

    def keep(self, name: str, commit: str) -> None:
        self.git("update-ref", f"{_REFS}/{name}", commit)

    def kept(self, name: str) -> str | None:
        return self.git.maybe("rev-parse", "--quiet", "--verify", f"{_REFS}/{name}")

    def drop(self, *names: str) -> None:
        self.git("update-ref", "--stdin", feed="".join(f"delete {_REFS}/{name}\n" for name in names).encode())

    def drop_all(self, under: str) -> None:
        if names := self.git("for-each-ref", "--format=%(refname:lstrip=2)", f"{_REFS}/{under}/").split():
            self.drop(*names)

    def attempts(self, feature: Feature) -> list[tuple[str, str]]:
        """Each failed attempt at a feature and the commit that it started from, oldest first."""
        under = f"{_REFS}/attempts/{ref_part(feature)}/"
        lines = self.git("for-each-ref", "--sort=version:refname", "--format=%(objectname) %(parent)", under)
        return [
            (commit, parent) for commit, _, parent in (line.partition(" ") for line in lines.splitlines())
        ]

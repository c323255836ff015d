"""Keeps what set-up installed, so that the next fresh checkout need not fetch it again."""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from surefoot.builder.features import SETUP, with_folders

_MANIFEST = re.compile(
    r"(^|/)((requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)|[^/]*requirements\.txt|pyproject\.toml|setup\.(py|cfg)"
    r"|Pipfile|package\.json|npm-shrinkwrap\.json|[^/]+[.-]lock(\.\w+|b)?|\.(python-version|nvmrc|npmrc))$"
)


def is_manifest(path: str) -> bool:
    """Whether a file says what is to be installed."""
    return path == SETUP or _MANIFEST.search(path) is not None


def holds_dependencies(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name == "node_modules" or any(os.path.lexists(folder / mark) for mark in marks)


def without_dependencies(root: Path, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that lie in no virtual environment, node_modules or tagged cache, such as Cargo's."""

    @cache
    def is_installed(folder: str) -> bool:
        return holds_dependencies(root / folder) or os.path.lexists(root / folder / "CACHEDIR.TAG")

    return [path for path in paths if not any(map(is_installed, with_folders(path)[:-1]))]


class Installs:
    """Copies of a worktree's dependency folders, each under a key that stands for the project's manifests.

    They are taken straight after set-up, and no sandbox can write to them.
    """

    def __init__(self, store: Path, worktree: Path) -> None:
        self._store, self._worktree = store, worktree

    def save(self, key: str, generated: Sequence[str]) -> None:
        folders = [path for path in generated if self._is_reusable(self._worktree / path)]
        staged = self._store / "new"
        remove(staged)
        remove(self._store / key)
        if not folders:
            return
        with suppress(OSError):  # Without a copy, the next set-up installs everything again.
            for number, path in enumerate(folders):
                shutil.copytree(self._worktree / path, staged / str(number), symlinks=True)
            (staged / "paths.json").write_text(json.dumps([folders, generated]))
            staged.rename(self._store / key)

    def has(self, key: str) -> bool:
        return (self._store / key).is_dir()

    def restore(self, key: str) -> list[str] | None:
        """Put the saved folders in the worktree. Returns all that set-up made then, or None on a failure."""
        try:
            folders, generated = json.loads((self._store / key / "paths.json").read_text())
            for number, path in enumerate(folders):
                target = self._worktree / path
                if target.resolve() == target:  # A committed link may lead anywhere.
                    shutil.copytree(self._store / key / str(number), target, symlinks=True)
        except (OSError, ValueError):
            return None
        return list(generated)

    def keep_only(self, key: str) -> None:
        """Forget the rest, so that nothing that a failed shift installed is used again."""
        for other in self._store.glob("*"):
            if other.name != key:
                remove(other)

    @staticmethod
    def _is_reusable(folder: Path) -> bool:
        if folder.is_symlink() or not holds_dependencies(folder):
            return False
        # After `pip install .` an environment holds a copy of the project's own code, which would go stale.
        origins = folder.glob("lib/*/site-packages/*.dist-info/direct_url.json")
        return not any(origin.is_file() and b'"dir_info": {}' in origin.read_bytes() for origin in origins)


def remove(path: Path) -> None:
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

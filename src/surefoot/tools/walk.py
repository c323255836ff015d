"""Walks a folder as its owner sees it: without tool caches, secrets and what git ignores."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.errors import ToolError
from surefoot.text import one_line, well_formed
from surefoot.tools.files import decode, is_secret, load

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    # Each .gitignore on the way down, innermost first, with the length of its folder's prefix.
    Rules = tuple[tuple[int, GitIgnoreSpec], ...]

CLUTTER = frozenset(
    {".git", ".hg", ".svn", ".venv", ".tox", "node_modules", "__pycache__", ".DS_Store"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)


def walk(root: Path, start: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Entries under `start`, shallowest first, each with its path from `root`. Links are not followed.

    A folder's path ends in a slash. An ignored folder is walked when it is `start` itself.
    """
    prefix = ""
    rules: Rules = ()
    for part in start.relative_to(root).parts:
        rules = _with_gitignore(rules, root, prefix)
        prefix += f"{part}/"
        if _ignored(rules, prefix):
            rules = ()
    queue = deque([(prefix, rules)])
    while queue:
        prefix, rules = queue.popleft()
        try:
            with os.scandir(root / prefix) as found:
                entries = {entry.name: entry for entry in found}
        except OSError:
            continue
        if "pyvenv.cfg" in entries and root / prefix != start:
            continue  # A virtual environment, whatever its name.
        if ".gitignore" in entries:
            rules = _with_gitignore(rules, root, prefix)
        for name in sorted(entries.keys() - CLUTTER):
            is_folder = entries[name].is_dir(follow_symlinks=False)
            relative = f"{prefix}{name}/" if is_folder else prefix + name
            if is_secret(name) or _ignored(rules, relative):
                continue
            yield relative, entries[name]
            if is_folder:
                queue.append((relative, rules))


def matcher(glob: str) -> Callable[[str], bool]:
    """A test of paths against one pattern in .gitignore's syntax. The empty pattern matches all."""
    if not glob:
        return lambda relative: True
    try:
        spec = _compile([glob.removeprefix("./")])
    except ValueError:
        raise ToolError(f"{one_line(glob)!r} is not a valid glob; try one such as '*.py'") from None
    return lambda relative: spec.match_file(well_formed(relative))


def _compile(lines: list[str]) -> GitIgnoreSpec:
    import re2
    from pathspec import GitIgnoreSpec

    try:
        # Under Python's own engine, a pattern with many stars takes exponential time.
        return GitIgnoreSpec.from_lines(lines, backend="re2")
    except (re.error, re2.error) as error:
        raise ValueError(error) from None


def _with_gitignore(rules: Rules, root: Path, prefix: str) -> Rules:
    try:
        lines = decode(load(root / prefix / ".gitignore", "", limit=200_000), "").text.split("\n")
    except ToolError:
        return rules
    with suppress(ValueError):
        return ((len(prefix), _compile(lines)), *rules)
    return ((len(prefix), _compile([line for line in lines if _is_valid(line)])), *rules)


def _is_valid(line: str) -> bool:
    with suppress(ValueError):
        _compile([line])
        return True
    return False


def _ignored(rules: Rules, relative: str) -> bool:
    for skip, spec in rules:
        if (verdict := spec.check_file(well_formed(relative[skip:])).include) is not None:
            return verdict
    return False

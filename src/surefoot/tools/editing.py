"""The actions that change a workspace's files, each by one atomic rename.

The new content is staged beside the file, the journal is told, and only then is it renamed into place.
So after a crash the staged file is the witness: while it is there, the change has not landed.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from surefoot.core.verdicts import Done, Failed, Resend
from surefoot.errors import ToolError
from surefoot.text import one_line, plain_newlines
from surefoot.tools.context import Context
from surefoot.tools.files import (
    LARGEST,
    TextFile,
    confine,
    decode,
    is_database,
    load,
    missing,
    opened_folder,
)
from surefoot.tools.tool import Tool, action


def editing_actions(root: Path) -> list[Tool]:
    @action
    def write_file(ctx: Context[Any], path: str, content: str) -> str:
        """Create a text file, or replace all of its content.

        Args:
            path: The file, relative to the workspace. Missing folders are made.
            content: The whole new text.
        """
        return _change(ctx, root, path, lambda saved: _overwritten(saved, content), create=True)

    @write_file.check
    def written(ctx: Context[Any], path: str, content: str) -> Done | Failed | Resend:
        return _landed(ctx, root)

    @action
    def edit_file(ctx: Context[Any], path: str, old: str, new: str) -> str:
        """Replace one passage of a text file.

        Args:
            path: The file, relative to the workspace.
            old: The exact text to replace. It must occur just once.
            new: The text to put in its place.
        """
        return _change(ctx, root, path, lambda saved: _edited(saved, old, new), create=False)

    @edit_file.check
    def edited(ctx: Context[Any], path: str, old: str, new: str) -> Done | Failed | Resend:
        return _landed(ctx, root)

    return [write_file, edit_file]


def _overwritten(saved: TextFile, content: str) -> str:
    has_lines = "\n" in saved.raw or "\r" in saved.raw
    return plain_newlines(content).replace("\n", saved.newline) if has_lines else content


def _edited(saved: TextFile, old: str, new: str) -> str:
    text, old = saved.text, plain_newlines(old)
    if not old:
        raise ToolError("old is empty; give the text to replace, or use write_file")
    if (start := text.find(old)) < 0:
        raise ToolError("old is not in the file; read the file and copy the passage exactly")
    if text.find(old, start + 1) >= 0:
        raise ToolError("old occurs more than once; include more of the lines around it")
    before = saved.raw[: _raw_offset(saved.raw, start)]
    after = saved.raw[_raw_offset(saved.raw, start + len(old)) :]
    return before + plain_newlines(new).replace("\n", saved.newline) + after


def _raw_offset(raw: str, offset: int) -> int:
    """Where an offset into the text with plain newlines falls in the text as saved."""
    for pair in re.finditer("\r\n", raw):
        if pair.start() >= offset:
            break
        offset += 1
    return offset


def _change(
    ctx: Context[Any], root: Path, path: str, rewrite: Callable[[TextFile], str], *, create: bool
) -> str:
    staged: Path | None = root / ctx.saved["staged"] if "staged" in ctx.saved else None
    try:
        target = confine(root, path)
        old = load(target, path) if os.path.lexists(target) else None
        if old is None and not create:
            raise missing(target, path)
        if is_database(target):
            raise ToolError(f"{path} is named like a database, which these tools never open")
        if ctx.saved.get("before", _digest(old)) != _digest(old):
            raise ToolError(f"{path} was changed by someone else meanwhile; read it again")
        if old is not None and not os.access(target, os.W_OK):
            raise ToolError(f"{path} is read-only")
        saved = decode(old or b"", path)
        new = _encoded(saved, rewrite(saved), path)
        staged = target.with_name(f".surefoot-{_digest(ctx.key.encode())[:16]}.tmp")
        report = f"{'Created' if old is None else 'Changed'} {path}."
        places = {"target": str(target.relative_to(root)), "staged": str(staged.relative_to(root))}
        with opened_folder(target.parent, create=True) as folder:
            like = None if old is None else os.lstat(target.name, dir_fd=folder)
            _stage(folder, staged.name, new, like=like)
            ctx.save(before=_digest(old), after=_digest(new), report=report, **places)
            os.replace(staged.name, target.name, src_dir_fd=folder, dst_dir_fd=folder)
            _sync_folder(folder)
    except (ToolError, OSError) as error:
        why = (
            f"{one_line(path)} cannot be written: {error.strerror}"
            if isinstance(error, OSError)
            else str(error)
        )
        # On a second attempt the driver believes only the check, so the check has to be told.
        ctx.save(refused=why)
        if staged:
            with suppress(OSError):
                staged.unlink()
        raise ToolError(why) from None
    return report


def _landed(ctx: Context[Any], root: Path) -> Done | Failed | Resend:
    facts = ctx.saved
    if "refused" in facts:
        return Failed(facts["refused"])
    if "staged" not in facts or os.path.lexists(root / facts["staged"]):
        return Resend()
    target = root / facts["target"]
    with suppress(ToolError):
        now = _digest(load(target, "") if os.path.lexists(target) else None)
        if now == facts["before"] != facts["after"]:  # Someone has cleaned up the staged file, or undone it.
            return Failed(f"{facts['target']} is as it was before")
    return Done(facts["report"])


def _digest(data: bytes | None) -> str:
    return "absent" if data is None else hashlib.sha256(data).hexdigest()


def _encoded(saved: TextFile, raw: str, path: str) -> bytes:
    try:
        data = saved.mark + raw.encode(saved.encoding)
    except UnicodeEncodeError as error:
        raise ToolError(f"{path} is saved as {saved.encoding}, which has no {raw[error.start]!r}") from None
    if len(data) > LARGEST:
        raise ToolError(f"{path} would have more than the limit of {LARGEST:,} bytes")
    return data


def _stage(folder: int, name: str, data: bytes, *, like: os.stat_result | None) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(name, flags, 0o600 if like else 0o666, dir_fd=folder), "wb") as file:
        file.write(data)
        file.flush()
        if like:
            with suppress(PermissionError):  # Only root may give a file away.
                os.fchown(file.fileno(), like.st_uid, like.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
        os.fsync(file.fileno())
    _sync_folder(folder)


def _sync_folder(folder: int) -> None:
    with suppress(OSError):  # Some network file systems cannot sync a folder.
        readable = os.open(".", os.O_RDONLY, dir_fd=folder)
        try:
            os.fsync(readable)
        finally:
            os.close(readable)

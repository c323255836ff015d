"""Named locks that the operating system frees the moment their process dies."""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path

from surefoot.core.arguments import digest

_open: set["FileLock"] = set()


class FileLock:
    """An flock on a file of its own. Unlike an fcntl lock, no other descriptor's close can drop it."""

    def __init__(self, path: str, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        _open.add(self)

    def release(self, *, unlink: bool = True) -> None:
        try:
            _open.remove(self)
        except KeyError:
            return
        if unlink:
            with suppress(OSError):
                os.unlink(self._path)
        os.close(self._descriptor)


def lock_file(folder: Path, name: str) -> FileLock | None:
    path = f"{folder}/{digest(name)}"
    while True:
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        except FileNotFoundError:
            folder.mkdir(mode=0o700, exist_ok=True)
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink:
                return FileLock(path, descriptor)
        except BlockingIOError:
            os.close(descriptor)
            return None
        os.close(descriptor)  # Its last holder unlinked it under us, so it guards nothing.


def _forget_inherited() -> None:
    # A forked child would otherwise keep its parent's runs locked after the parent died.
    for lock in list(_open):
        lock.release(unlink=False)


os.register_at_fork(after_in_child=_forget_inherited)


class ProcessLocks:
    """The same, within one process."""

    def __init__(self) -> None:
        self._held: dict[str, ProcessLock] = {}

    def lock(self, name: str) -> "ProcessLock | None":
        lock = ProcessLock(self._held, name)
        return lock if self._held.setdefault(name, lock) is lock else None


class ProcessLock:
    def __init__(self, held: dict[str, "ProcessLock"], name: str) -> None:
        self._held, self._name, self._once = held, name, threading.Lock()

    def release(self) -> None:
        if self._once.acquire(blocking=False):
            del self._held[self._name]

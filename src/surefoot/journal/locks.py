"""Named locks that the operating system frees the moment their process dies.

Each is one byte of a single file, so any number of them take one descriptor.
"""

import fcntl
import os
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from surefoot.core.arguments import digest


class Held:
    def __init__(self, unlock: Callable[[], None]) -> None:
        self._unlock, self._pid, self._once = unlock, os.getpid(), threading.Lock()

    def release(self) -> None:
        if self._pid == os.getpid() and self._once.acquire(blocking=False):
            self._unlock()


@dataclass
class _File:
    descriptor: int
    held: set[int] = field(default_factory=set)  # The system would grant this process the same byte twice.


_files: dict[str, _File] = {}  # By folder, for as long as a lock there is held.
# While a thread holds this, the collector may make it release the locks of a run whose loop was closed.
_guard = threading.RLock()
_locking: list[str] = []  # The folders in which a lock is being taken. Their files must stay open.


class FileLocks:
    def __init__(self, folder: str) -> None:
        self._folder, self._heeds_format_1 = folder, True

    def upgraded(self) -> None:
        """The journal is past format 1. So a process of 0.1.0 that holds no lock now can never act again."""
        with suppress(OSError):
            files = os.listdir(self._folder) if os.path.isdir(self._folder) else []
            self._heeds_format_1 = any(name != "all" for name in files)  # It has a file for each lock.

    def lock(self, name: str) -> Held | None:
        mark = digest(name)
        byte = int(mark[:15], 16)
        with _guard:
            _locking.append(self._folder)
            try:
                file = self._file()
                if byte in file.held or self._held_by_format_1(mark) or not _set(file.descriptor, byte, True):
                    return None
                file.held.add(byte)
            finally:
                _locking.pop()
                self._close_if_unused()
        return Held(partial(self._unlock, file, byte))

    def is_locked(self, name: str) -> bool:
        if not os.path.isdir(self._folder):
            return False
        with _guard:  # So that nothing in this process finds it held by the look.
            if lock := self.lock(name):
                lock.release()
        return lock is None

    def _unlock(self, file: _File, byte: int) -> None:
        with _guard:
            try:
                _set(file.descriptor, byte, False)  # While the byte still keeps the file open.
            finally:
                file.held.remove(byte)
            self._close_if_unused()

    def _file(self) -> _File:
        while self._folder not in _files:
            try:
                _files[self._folder] = _File(os.open(f"{self._folder}/all", os.O_CREAT | os.O_RDWR, 0o600))
            except FileNotFoundError:
                os.makedirs(self._folder, mode=0o700, exist_ok=True)
        return _files[self._folder]

    def _close_if_unused(self) -> None:
        file = _files.get(self._folder)
        if file and not file.held and self._folder not in _locking and _files.pop(self._folder, None):
            os.close(file.descriptor)

    def _held_by_format_1(self, mark: str) -> bool:
        """Surefoot 0.1.0 locks a file for each name, and may still be in the middle of an action."""
        if not self._heeds_format_1:
            return False
        try:
            descriptor = os.open(f"{self._folder}/{mark}", os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False


def _set(descriptor: int, byte: int, locked: bool) -> bool:
    try:
        if sys.platform == "linux":
            # Unlike a plain POSIX lock, this one is kept when other code in the process reads the file.
            request = struct.pack(
                "hhqqi4x", fcntl.F_WRLCK if locked else fcntl.F_UNLCK, os.SEEK_SET, byte, 1, 0
            )
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)
        else:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _forget_inherited() -> None:
    # A forked child would otherwise keep its parent's runs locked after the parent died.
    while _files:
        with suppress(OSError):
            os.close(_files.popitem()[1].descriptor)
    _guard.release()


os.register_at_fork(before=_guard.acquire, after_in_parent=_guard.release, after_in_child=_forget_inherited)


class ProcessLocks:
    """The same, within one process."""

    def __init__(self) -> None:
        self._held: dict[str, Held] = {}

    def lock(self, name: str) -> Held | None:
        lock = Held(lambda: self._held.__delitem__(name))
        return lock if self._held.setdefault(name, lock) is lock else None

    def is_locked(self, name: str) -> bool:
        return name in self._held

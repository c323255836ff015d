"""Which files a tool may touch, and their text as it was saved."""

import logging
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from surefoot.errors import SurefootError, ToolError, did_you_mean
from surefoot.text import byte_order_mark, one_line, plain_newlines

LARGEST = 32_000_000  # Bytes.

SECRET_FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker")
SECRET_FILES = (".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".envrc", "credentials.json")
_SECRET = re.compile(r"\.env[._-].*|.*\.(env|pem|key|p12|pfx|jks|keystore)|id_(rsa|dsa|ecdsa|ed25519)", re.S)
_SAMPLE = (".example", ".sample", ".template", ".dist")
_DATABASE = re.compile(r"(\.(db3?|sqlite3?)(-\w+)?|-wal|-shm)$")

log = logging.getLogger("surefoot")


@dataclass(frozen=True, slots=True)
class TextFile:
    """A file's text, with all that it takes to write the same bytes again."""

    raw: str = ""
    encoding: str = "utf-8"
    mark: bytes = b""

    @property
    def text(self) -> str:
        return plain_newlines(self.raw)

    @property
    def newline(self) -> str:
        """The commonest line ending."""
        both = self.raw.count("\r\n")
        counts = {"\n": self.raw.count("\n") - both, "\r\n": both, "\r": self.raw.count("\r") - both}
        return max(counts, key=counts.__getitem__)


def existing_folder(path: str | Path) -> Path:
    folder = Path(os.path.realpath(Path(path).expanduser()))
    if not os.path.isdir(folder):
        raise SurefootError(f"{path}: no such folder; check the path")
    return folder


def is_secret(relative: str) -> bool:
    *folders, name = relative.lower().split("/")
    if any(part in SECRET_FOLDERS for part in (*folders, name)):
        return True
    return name in SECRET_FILES or (bool(_SECRET.fullmatch(name)) and not name.endswith(_SAMPLE))


def is_database(path: str | Path) -> bool:
    """Told from names alone: closing any descriptor of a live SQLite file drops this process's locks."""
    return bool(_DATABASE.search(str(path).lower())) or os.path.lexists(f"{path}-wal")


def confine(root: Path, path: str) -> Path:
    """The real place that `path` names, if tools may touch it. `root` is a real path."""
    try:
        target = Path(os.path.realpath(root / path))
    except ValueError:
        raise ToolError(f"{one_line(path)!r} is not a valid path") from None
    if not target.is_relative_to(root):
        raise ToolError(f"{one_line(path)} is outside the workspace; give a path inside it")
    relative = target.relative_to(root).as_posix()
    if ".git" in relative.lower().split("/"):
        raise ToolError(f"{one_line(path)} is inside .git, which these tools leave alone")
    if is_secret(relative) or is_secret(os.path.basename(path)):
        raise ToolError(f"{one_line(path)} may hold secrets, so these tools leave it alone")
    return target


def missing(target: Path, shown: str) -> ToolError:
    try:
        names = [name for name in os.listdir(target.parent) if name != ".git" and not is_secret(name)]
        hint = did_you_mean(target.name, names)
    except OSError:
        hint = "; use list_files to see what there is"
    return ToolError(f"{one_line(shown)} does not exist{hint}")


@contextmanager
def opened_folder(folder: Path, *, create: bool = False) -> Iterator[int]:
    """A descriptor of the real path `folder`. It fails if another process swaps a link into that path."""
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    descriptor = os.open(folder.anchor, flags)
    try:
        for name in folder.parts[1:]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(name, flags, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def load(target: str | Path, shown: str, *, limit: int = LARGEST) -> bytes:
    """The bytes of the ordinary file at a real path. Anything else is refused before it is opened."""
    try:
        found = os.lstat(target)
        if stat.S_ISDIR(found.st_mode):
            raise ToolError(f"{shown} is a folder; use list_files")
        if not stat.S_ISREG(found.st_mode):
            raise ToolError(f"{shown} is not an ordinary file")
        if is_database(target):
            raise ToolError(f"{shown} is a database, which these tools never open")
        if found.st_size > limit:
            raise ToolError(f"{shown} has {found.st_size:,} bytes, more than the limit of {limit:,}")
        if not found.st_size:
            return b""  # It may be a lock file, which closing would unlock.
        # The flags hold if a link or a pipe has taken the file's place since.
        flags, path = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, Path(target)
        with (
            opened_folder(path.parent) as folder,
            open(os.open(path.name, flags, dir_fd=folder), "rb") as file,
        ):
            return file.read(found.st_size) or b""
    except (FileNotFoundError, NotADirectoryError):
        raise missing(Path(target), shown) from None
    except OSError as error:
        raise ToolError(f"{one_line(shown)} cannot be read: {error.strerror}") from None


def decode(data: bytes, shown: str) -> TextFile:
    mark, named = byte_order_mark(data)
    for encoding in (named,) if mark else _likely_encodings(data[:4096]):
        try:
            raw = data[len(mark) :].decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" in raw:
            break
        if encoding != named:
            guess = "Windows-1252" if encoding == "cp1252" else "UTF-16"
            log.warning("%s is not UTF-8, so it was read as %s; save it as UTF-8", one_line(shown), guess)
        return TextFile(raw, encoding, mark)
    raise ToolError(f"{shown} is a binary file of {len(data):,} bytes, not text")


def _likely_encodings(start: bytes) -> list[str]:
    """For a file with no byte order mark. All but UTF-8 are guesses, which 0.1.0 promised."""
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if min(even, odd) == 0 and max(even, odd) > len(start) / 4:  # Latin text in UTF-16 is half zeros.
        return ["utf-16-be" if even else "utf-16-le"]
    return ["utf-8", "cp1252"]

"""Text from outside: read as people save it, and shown without its control codes."""

import codecs
import re
from pathlib import Path

from surefoot.errors import SurefootError

# UTF-32 LE begins with UTF-16 LE's mark, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """The mark that `data` begins with, and the encoding of what follows it. With no mark that is UTF-8."""
    return next((entry for entry in _MARKS if data.startswith(entry[0])), (b"", "utf-8"))


def encoding_of(data: bytes) -> str:
    """The codec that decodes `data` and drops its byte order mark."""
    mark, encoding = byte_order_mark(data)
    return "utf-8-sig" if mark == codecs.BOM_UTF8 else encoding.removesuffix("-le").removesuffix("-be")


def read_text(path: str | Path, *, limit: int) -> str:
    """A user's file of at most `limit` bytes, with no byte order mark and with plain newlines."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise SurefootError(f"{path}: cannot read it ({error.strerror}); check the path") from None
    if len(data) > limit:
        raise SurefootError(f"{path}: larger than the limit of {limit:,} bytes")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SurefootError(f"{path}: line {line} is not UTF-8 text; save the file as UTF-8") from None
    return plain_newlines(text)


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """`text` with escape codes and direction overrides spelled out, so a terminal only shows it."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 300) -> str:
    """`text` as a single printable line of at most `limit` characters."""
    line = printable(" ".join(text[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def well_formed(text: str) -> str:
    """`text` without the lone surrogates and NULs that UTF-8 or a database would refuse."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")

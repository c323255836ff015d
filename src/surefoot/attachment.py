"""An image or a PDF for a model to look at."""

import base64
import hashlib
import os
import re
import zlib
from contextlib import suppress
from typing import Any, Self

from surefoot.errors import SurefootError
from surefoot.text import one_line

MAX_BYTES = 20 * 2**20
MAX_COUNT = 20  # In one task or one result.
PDF = "application/pdf"

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    PDF: re.compile(rb"(\xef\xbb\xbf)?\s{0,1024}%PDF-"),
}
MEDIA_TYPES = frozenset(_SIGNATURES)
IMAGE_TYPES = MEDIA_TYPES - {PDF}
_BY_SUFFIX = {kind.partition("/")[2]: kind for kind in MEDIA_TYPES} | {"jpg": "image/jpeg"}
_SUPPORTED = "PNG, JPEG, GIF, WebP or PDF"

# For an image, or a page of a PDF. Providers scale them down, so even the largest comes to fewer.
_PAGE_TOKENS = 5000
_PAGE = re.compile(rb"/Type\s{0,20}/Page\b")
_OBJECT_STREAM = re.compile(rb"/ObjStm\b.{0,500}?stream\r?\n", re.DOTALL)
_BYTES_A_PAGE = 20_000  # For a PDF whose pages cannot be counted.


class Attachment:
    """A PNG, JPEG, GIF, WebP or PDF of up to 20 MiB, for a task or a tool's result.

    Args:
        data: The file's bytes.
        media_type: Such as "image/png". The bytes have to be of that type. By default they decide.
        name: A file name, for people and the model.
    """

    __slots__ = ("_data", "_digest", "_media_type", "_name")

    def __init__(self, data: bytes, media_type: str | None = None, *, name: str = "") -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise SurefootError(
                f"an attachment is bytes, not a {type(data).__name__}; for a file, use Attachment.load(path)"
            )
        self._name = one_line(str(name or ""), 120)
        what = self._name or "the attachment"
        if len(data) > MAX_BYTES:
            raise SurefootError(f"{what} is larger than the limit of {MAX_BYTES // 2**20} MiB; shrink it")
        if not data:
            raise SurefootError(f"{what} is empty")
        self._data = bytes(data)
        found = next((kind for kind, start in _SIGNATURES.items() if start.match(self._data)), None)
        if found is None:
            raise SurefootError(f"{what} is not a {_SUPPORTED}; convert it to one of those")
        if media_type is not None:
            stated = str(media_type).partition(";")[0].strip().lower().replace("/jpg", "/jpeg")
            if stated != found:
                raise SurefootError(
                    f"{what} is given as {one_line(stated, 60)}, but holds {found}; correct its type or name"
                )
        self._media_type, self._digest = found, hashlib.sha256(self._data).hexdigest()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file. If its name ends like one of the supported types, it has to be of that type."""
        try:
            with open(os.path.expanduser(path), "rb") as file:
                data = file.read(MAX_BYTES + 1)
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise SurefootError(f"{one_line(str(path))}: cannot read it ({why}); check the path") from None
        name = os.path.basename(path)
        return cls(data, _BY_SUFFIX.get(os.path.splitext(name)[1][1:].lower()), name=name)

    @property
    def data(self) -> bytes:
        return self._data

    @property
    def media_type(self) -> str:
        return self._media_type

    @property
    def name(self) -> str:
        return self._name

    @property
    def digest(self) -> str:
        """The SHA-256 of `data`, in hex."""
        return self._digest

    def __repr__(self) -> str:
        return (
            f"<Attachment {self._name or self._digest[:12]}: {self._media_type}, {len(self._data):,} bytes>"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attachment) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Lets it stand in a tool's return type. Writing it is left to the serializer's `fallback`."""
        from pydantic_core import core_schema

        return core_schema.is_instance_schema(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        """A result may hold one. An argument may not, and there pydantic raises."""
        return {"type": "string"} if handler.mode == "serialization" else handler(schema)


def checked_attachments(given: object) -> tuple[Attachment, ...]:
    if given is None:
        return ()
    if not isinstance(given, list | tuple) or not all(isinstance(one, Attachment) for one in given):
        raise SurefootError('attachments takes a list, as in attachments=[Attachment.load("photo.jpg")]')
    if len(given) > MAX_COUNT:
        raise SurefootError(f"a task has {len(given)} attachments, and the limit is {MAX_COUNT}; split it up")
    return tuple(given)


def in_base64(attachment: Attachment) -> str:
    return base64.b64encode(attachment.data).decode()


def data_url(attachment: Attachment) -> str:
    return f"data:{attachment.media_type};base64,{in_base64(attachment)}"


def most_tokens(attachment: Attachment) -> int:
    """What to set aside for it in a budget, until the provider says what it came to."""
    return _PAGE_TOKENS * (_pages(attachment.data) if attachment.media_type == PDF else 1)


def _pages(pdf: bytes) -> int:
    """Counts page objects, also inside compressed object streams. A revised page may count twice."""
    pages, room, view = len(_PAGE.findall(pdf)), MAX_BYTES, memoryview(pdf)
    for stream in _OBJECT_STREAM.finditer(pdf):
        if (room := room - 2**12) <= 0:  # So that a file of nothing but streams is still quick.
            break
        with suppress(zlib.error):  # It is encrypted, or not compressed.
            objects = zlib.decompressobj().decompress(view[stream.end() : stream.end() + 2**18], room)
            pages, room = pages + len(_PAGE.findall(objects)), room - len(objects)
    return pages or 1 + len(pdf) // _BYTES_A_PAGE

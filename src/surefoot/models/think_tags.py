"""A server with no reasoning parser leaves the thinking at the start of the text, between <think> tags."""

from dataclasses import dataclass
from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"
_MOST_BLANK = 100  # Characters of white space to wait through for the opening tag.


def split(text: str) -> tuple[str, str]:
    """The thought, and what was said after it."""
    if not text.lstrip().startswith(_OPEN):
        return "", text
    thought, _, said = text.lstrip().removeprefix(_OPEN).partition(_CLOSE)
    return thought.strip(), said.lstrip()


@dataclass(slots=True)
class Sieve:
    """`split` for a text that comes in pieces. It lets through only what was said."""

    _at: Literal["start", "thought", "gap", "said"] = "start"
    _held: str = ""

    def said(self, piece: str) -> str:
        if self._at == "said":
            return piece
        held = self._held = self._held + piece
        if self._at == "start":
            if held.lstrip().startswith(_OPEN):
                self._at = "thought"
            elif len(held) > _MOST_BLANK or not _OPEN.startswith(held.lstrip()):
                self._at = "said"
                return held
        if self._at == "thought":
            _, closed, held = held.partition(_CLOSE)
            self._at, self._held = ("gap", "") if closed else ("thought", self._held[-len(_CLOSE) :])
        if self._at == "gap":
            self._at, self._held = "said" if held.strip() else "gap", ""
            return held.lstrip()
        return ""

"""A doubt: a mistake that a small model often makes, and that the transcript shows before the step is taken.

Each gets the model one second thought. That only steers it: the policy and the guards still judge every call.
The doubts themselves are in `call_doubts.py` and `answer_doubts.py`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from surefoot.core.messages import ToolSpec

# An email address, a hexadecimal address, or a code such as A-1042.
ID_VALUE = re.compile(r"[^\s@]+@[^\s@]+|0x\w+|#?[A-Za-z][A-Za-z_-]*\d[\w-]*")
MOST_WORDS = 8  # In a list that a thought spells out. More would make it too slow to write.

_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass(frozen=True, slots=True)
class Doubt:
    """Sentences to add to the thought, and what the model chooses from after them."""

    stems: Sequence[str]  # The first words of each sentence.
    tools: Sequence[ToolSpec]
    may_answer: bool = True
    # For a stem that may not go on freely, the ways in which its sentence may end.
    endings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unless: str = ""  # A question that is put first. If the model says yes, its step stands.


def figures_in(text: str) -> list[Decimal]:
    return [Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(text)]

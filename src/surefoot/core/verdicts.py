"""What checks find, what guards say and what people answer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Moment = Literal["input", "model", "call", "result", "output"]


@dataclass(frozen=True, slots=True)
class Done:
    """The action took effect. `value` is its result."""

    value: Any = None
    by: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Failed:
    """The action did not take effect, and never will."""

    why: str = ""
    by: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Pending:
    """It is too early to tell."""

    why: str = ""


@dataclass(frozen=True, slots=True)
class Resend:
    """Calling again cannot cause a second effect: no earlier attempt can still land, or it is harmless."""

    why: str = ""


@dataclass(frozen=True, slots=True)
class Note:
    """Allow it, and tell the model this."""

    text: str


@dataclass(frozen=True, slots=True)
class Replace:
    """Use this in place of the input, result or output, before it is journaled."""

    value: Any


@dataclass(frozen=True, slots=True)
class Reject:
    """Refuse this call, result or answer. The model is told why."""

    why: str = ""
    by: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Ask:
    """Hold it until a person approves."""

    why: str = ""


@dataclass(frozen=True, slots=True)
class Stop:
    """End the run for good."""

    why: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Approve:
    """A person allows what was held. `args` changes some or all of a call's arguments first.

    `by` and `roles` count towards a policy's `approvers`. Surefoot takes the caller's word for both.
    """

    args: Mapping[str, Any] | None = None
    by: str | None = None
    roles: Collection[str] = ()


Finding = Done | Failed | Pending | Resend
Verdict = Note | Replace | Reject | Ask | Stop
Answer = Approve | Reject | Done | Failed

RulingKind = Literal["finding", "note", "replace", "ask", "reject", "stop"]


@dataclass(frozen=True, slots=True)
class Ruling:
    """A verdict as the journal keeps it. A finding is only recorded: the model never hears of it."""

    guard: str
    kind: RulingKind
    text: str = ""
    rule: str = ""  # Which of the guard's rules spoke, where it has several.

    @property
    def ground(self) -> str:
        """What an approval has to cover for this ruling to give way."""
        return f"{self.guard}:{self.rule}"


def strictest(rulings: Sequence[Ruling]) -> tuple[Literal["allow", "ask", "reject", "stop"], str]:
    """The ruling that wins, with every reason given for it."""
    for kind in ("stop", "reject", "ask") if rulings else ():
        if reasons := [ruling.text or f"{ruling.guard} said so" for ruling in rulings if ruling.kind == kind]:
            return kind, "; ".join(dict.fromkeys(reasons))
    return "allow", ""

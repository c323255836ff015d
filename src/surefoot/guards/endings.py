"""Ready guards on how a run ends: with an answer while there is budget for one, and not with an empty claim."""

import math
import re
from collections.abc import Sequence
from typing import Any

from surefoot.core.claims import SENTENCE, unsupported_claim
from surefoot.core.messages import Message
from surefoot.core.verdicts import Note, Reject
from surefoot.errors import SurefootError
from surefoot.guards.guard import Guard
from surefoot.guards.view import RunView
from surefoot.tools.signature import ANYTHING
from surefoot.tools.tool import Tool

_NEARLY_SPENT = "Your budget is nearly spent."


def wrap_up(*, steps: int = 2) -> Guard:
    """Tell the model to finish when its budget has room for only about `steps` more steps.

    For tokens, dollars and seconds, that is an estimate from the size of its steps so far.
    """
    if type(steps) is not int or steps < 1:
        raise SurefootError(f"wrap_up needs steps=1 or more, not {steps!r}")

    def check(run: RunView[Any], messages: Sequence[Message]) -> Note | None:
        left = run._steps_left() if run._steps_left else math.inf
        if not run.step or left >= steps + 1:
            return None
        if left < 2:
            return Note(f"{_NEARLY_SPENT} Call no tool: answer now, and say what is done and what is not.")
        return Note(
            f"{_NEARLY_SPENT} Start nothing new: you have {int(left)} steps left, your answer included."
        )

    return Guard(name="wrap_up", moments=("model",), function=check, pure=True, passive=True)


def require_action(*actions: Tool | str, always: bool = False) -> Guard:
    """Send back an answer that says something was done, until one of `actions` has been done or refused.

    Args:
        always: Send back any answer until then, whatever it says and in whatever language.
    """
    for action in actions:
        if not isinstance(action, str) and not (isinstance(action, Tool) and action.kind == "action"):
            raise SurefootError(f"require_action takes actions or their names, and {action!r} is neither")
    if not (names := [action if isinstance(action, str) else action.name for action in actions]):
        raise SurefootError('require_action needs an action, as in require_action("refund")')

    def check(run: RunView[Any], answer: Any) -> Reject | None:
        calls = [call for track in run._run.tracks.values() for call in track.calls if call.name in names]
        # With `always`, a failure has to count too, or the model could never report one.
        endings = ("ok", "refused", "failed") if always else ("ok", "refused")
        if any(call.outcome and call.outcome.status in endings for call in calls):
            return None
        if any(call.name in names for call in run._track.earlier):
            return None
        missing = f"{' or '.join(names)} has not been done"
        if always:
            return Reject(f"{missing}. Call it first.")
        text = answer if isinstance(answer, str) else ANYTHING.dump_json(answer, fallback=str).decode()
        if others := [call.name for call in (*run._track.earlier, *run._run.done)]:
            # "I have sent it" may be true of one of those, and must not be answered with "call refund".
            stems = _stems(names) - _stems(others)
            text = "\n".join(part for part in SENTENCE.findall(text) if _speaks_of(stems, part))
        if claim := unsupported_claim(text, run._run, run._track, can_act=True):
            return Reject(f'it says "{claim}", but {missing}. Call it, or say that it was not done.')
        return None

    return Guard(
        name="require_action", moments=("output",), function=check, tools=frozenset(names), pure=True
    )


def _stems(names: Sequence[str]) -> set[str]:
    """The start of each word in these tools' names."""
    words = (word for name in names for word in re.findall("[A-Z]?[a-z]{3,}", name))
    return {word.lower().removesuffix("e")[:5] for word in words}


def _speaks_of(stems: set[str], sentence: str) -> bool:
    words = re.findall(r"\w+", sentence.lower().replace("paid", "pay").replace("sent", "send"))
    return any(word.startswith(tuple(stems)) for word in words)

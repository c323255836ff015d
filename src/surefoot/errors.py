"""The exceptions that users meet. Each message is one line that names the cause and the fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SurefootError(Exception):
    """Something is wrong with the set-up, the input or the journal."""


class ToolError(SurefootError):
    """Raised by a tool to say: nothing happened, tell the model this."""


class RunBusy(SurefootError):
    """Another caller is driving this run, or another turn of its conversation."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f" (did you mean {close[0]!r}?)"
    return f" (there is: {', '.join(names[:20])})" if names else ""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one names its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SurefootError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing): "
            f'in a clone of Surefoot, run pip install ".[{extra}]"'
        ) from None

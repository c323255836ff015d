"""The guard that takes secrets out of what enters a run, before the journal or the model sees it."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from surefoot.core.verdicts import Replace
from surefoot.errors import SurefootError
from surefoot.guards.guard import Guard
from surefoot.guards.view import RunView
from surefoot.secrets import MASK, scrubber

_LABEL = (
    r"(?:api[_-]?key|(?:access|secret|private)[_-]?key"
    r"|(?:access|auth|refresh|api|bearer)[_-]?token|secret|passw(?:or)?d)"
)
_FIELD = re.compile(rf"{_LABEL}$|^authorization$", re.IGNORECASE)
# Every quantifier is bounded or ends its pattern, so that no text makes the search slow.
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*(?:-(?!----)[^-]*)*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    r"|(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza)[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,4096}\.eyJ[\w-]{8,16384}\.[\w-]*"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}",
    re.ASCII,
)
_LABELLED = re.compile(rf"""({_LABEL}["']?[ \t]{{0,3}}[=:][ \t]{{0,3}}["']?)[^\s"',;]{{6,}}""", re.IGNORECASE)


def mask_secrets(*, values: Iterable[str] = (), patterns: Iterable[str | re.Pattern[str]] = ()) -> Guard:
    """Mask secrets in the task, tool results, errors, thoughts and the answer.

    It knows the values of secret environment variables, the common shapes of keys, and whatever follows a
    label such as "password". `values` and `patterns` add your own.
    """
    if isinstance(values, str) or isinstance(patterns, str):
        raise SurefootError("mask_secrets takes lists, as in values=[key] or patterns=[r'\\d{16}']")
    literals = sorted(filter(None, values), key=len, reverse=True)
    try:
        own = [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise SurefootError(
            f"mask_secrets: {error.pattern!r} is not a regular expression ({error})"
        ) from None

    def masked(subject: Any) -> Any:
        scrub = scrubber()

        def walk(value: Any) -> Any:
            if isinstance(value, dict):
                secret = {key for key, item in value.items() if isinstance(item, str) and _FIELD.search(key)}
                return {walk(key): MASK if key in secret else walk(item) for key, item in value.items()}
            if isinstance(value, list):
                return [walk(item) for item in value]
            if not isinstance(value, str):
                return value
            for literal in literals:
                value = value.replace(literal, MASK)
            for pattern in (*own, _SHAPES):
                value = pattern.sub(MASK, value)
            return _LABELLED.sub(rf"\1{MASK}", scrub(value))

        return walk(subject)

    def check(run: RunView[Any], subject: Any) -> Replace | None:
        plain = to_jsonable_python(subject)
        return Replace(changed) if (changed := masked(plain)) != plain else None

    return Guard(
        name="secrets", moments=("input", "result", "output"), function=check, pure=True, redact=masked
    )

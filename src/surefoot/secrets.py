"""Takes secrets out of error text before it reaches a journal, a prompt or a log."""

import os
import re

from surefoot.text import well_formed

MASK = "[secret]"
SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|MNEMONIC)$", re.IGNORECASE)

_SHORTEST = 8  # Masking a shorter value would mangle ordinary words.
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}:)[^/\s]{1,500}(?=@)")
_registered: set[str] = set()


def register(secret: str) -> None:
    """Remember a secret that came from an argument or a file, not from the environment."""
    if len(secret) >= _SHORTEST:
        _registered.add(secret)


def scrub(text: str) -> str:
    """`text` without registered secrets, secret environment variables' values and passwords in URLs."""
    held = {v for name, v in os.environ.items() if len(v) >= _SHORTEST and SECRET_NAME.search(name)}
    for secret in sorted(held | _registered, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text)


def describe(error: BaseException) -> str:
    """An exception as text that is safe to store."""
    name, text = type(error).__name__, well_formed(scrub(str(error)))
    return f"{name}: {text}" if text else name

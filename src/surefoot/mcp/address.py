"""Where a server is, and how to speak of it without the secrets that reach it."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from surefoot import secrets
from surefoot.core.arguments import canonical, digest
from surefoot.errors import SurefootError
from surefoot.text import one_line

Word = str | os.PathLike[str]

_SECRET_WORD = r"(?:auth(?:orization)?|key|token|secret|cookie|passw(?:or)?d|credentials?|\bsig|_pat)"
_MAY_BE_SECRET = re.compile(_SECRET_WORD + r"s?(?![a-z])", re.IGNORECASE)
_IS_SECRET = re.compile(_SECRET_WORD + "$", re.IGNORECASE)  # TOKEN_ADDRESS says which server it is.
_SHORTEST_SECRET = 8  # MAX_TOKENS=100 is none.
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_ASSIGNMENT = re.compile(r"(?:^|[?&])([\w-]+)(?:=|:(?!//))([^&]+)")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LAUNCHER = re.compile(r"python[\d.]*|uvx?|pipx|npx|pnpm|bunx?|node|deno|run|dlx|tool|-.*")


@dataclass(frozen=True, slots=True, kw_only=True)
class Address:
    """A command that starts the server, or the URL at which it listens."""

    name: str
    command: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False

    def secrets(self, names: re.Pattern[str]) -> Iterator[str]:
        """The values that go by a secret's name, and the passwords in URLs."""
        named = [*self.env.items(), *self.headers.items()]
        named += [(flag, value) for flag, value in pairwise(self.command) if re.fullmatch(r"--[\w-]+", flag)]
        for word in (self.url, *self.command, *self.env.values()):
            named += _ASSIGNMENT.findall(word)
            named += [("password", password) for password in _URL_PASSWORD.findall(word)]
        for name, value in named:
            secret = value.strip().rpartition(" ")[2]  # After "Bearer".
            if names.search(name) and len(secret) >= _SHORTEST_SECRET:
                yield from {secret, unquote(secret)}

    def origin(self, tool: str) -> str:
        """What an approval is bound to. Secrets are left out, so that a new key is not a new server."""
        place = canonical([tool, self.command, self.env, self.cwd, self.url, self.headers])
        for secret in sorted(self.secrets(_IS_SECRET), key=lambda secret: (-len(secret), secret)):
            place = place.replace(canonical(secret)[1:-1], "")
        return f"{self.name}#{digest(place)[:16]}"

    def says(self, what: str) -> str:
        return one_line(secrets.scrub(f"MCP server {self.name!r} {what}"), 2000)


def address(
    target: str | Sequence[Word],
    name: str | None,
    env: Mapping[str, str] | None,
    cwd: Word | None,
    headers: Mapping[str, str] | None,
    sse: bool,
) -> Address:
    if isinstance(target, str) and re.match(r"\s*[\w+.-]+://", target):
        if env or cwd:
            raise SurefootError("env and cwd are for a server that is a command; a URL takes headers")
        url = target.strip()
        host = _host(url)
        found = Address(name=name or host, url=url, headers=_headers(headers), sse=sse)
    else:
        if headers or sse:
            raise SurefootError("headers and sse are for a server that has a URL; a command takes env")
        if not isinstance(cwd, str | os.PathLike | None):
            raise SurefootError(f"cwd must be a path, not a {type(cwd).__name__}")
        command, folder = _command(target), os.path.expanduser(cwd) if cwd else None
        found = Address(name=name or _program(command), command=command, env=_texts(env, "env"), cwd=folder)
    for secret in found.secrets(_MAY_BE_SECRET):
        secrets.register(secret)
    return found


def _host(url: str) -> str:
    """Only the host is ever shown, since some services put the key in the path."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and url.isprintable() and " " not in url:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise SurefootError("an MCP server's URL must look like https://example.com/mcp")


def _command(target: object) -> tuple[str, ...]:
    if isinstance(target, str):
        try:
            target = [target] if os.path.exists(target) else shlex.split(target)
        except ValueError:
            target = None
    elif isinstance(target, os.PathLike):
        target = [target]
    if not (
        isinstance(target, Sequence)
        and target
        and all(isinstance(word, str | os.PathLike) for word in target)
    ):
        raise SurefootError('an MCP server is a URL, or a command as a list of strings: ["uvx", "NAME"]')
    program, *arguments = map(os.fspath, target)
    return (os.path.expanduser(program), *arguments)


def _program(command: Sequence[str]) -> str:
    """The word that tells this server from others: "mcp-server-git" rather than "uvx"."""
    words = [os.path.basename(word) for word in command]
    for before, word, given in zip(["", *command], words, command, strict=False):
        after_option = before.startswith("--") and before != "--yes"  # Its value may be a key.
        if word and not after_option and not _LAUNCHER.fullmatch(word) and not re.search(r"[\s=:]", given):
            return word[:60]
    return words[0]


def _texts(given: object, setting: str) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise SurefootError(f"{setting} must map names to text, and is a {type(given).__name__}")
    texts = {}
    for name, value in (given or {}).items():
        if not (isinstance(name, str) and isinstance(value, str | os.PathLike)):
            raise SurefootError(f"{setting}: {name} must be text, not {type(value).__name__}; is it set?")
        texts[name] = os.fspath(value)
    return texts


def _headers(given: object) -> dict[str, str]:
    headers = {name.lower(): value.strip() for name, value in _texts(given, "headers").items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise SurefootError("headers holds a name that is not a header's; give {NAME: VALUE}")
        if not (value.isascii() and value.isprintable()):
            raise SurefootError(f"headers: {name} must be one line of ASCII text")
    return headers

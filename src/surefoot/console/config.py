"""The console's config file: where people sign in, and what each may see and do."""

# ruff: noqa: RUF012  (pydantic copies a default, and ruff cannot tell that Table is a model)

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from surefoot import clock, secrets
from surefoot.config_file import OneOrMany, Table, read_config
from surefoot.console.access import Person
from surefoot.console.protection import is_loopback
from surefoot.errors import SurefootError

SECRET_VARIABLE = "SUREFOOT_OIDC_SECRET"
EVERY_SCOPE = "*"


class NoAccess(Exception):
    """Someone signed in whom the config does not let in. The message is for them."""


def web_address(url: str) -> str:
    """`url` as a browser spells it. Cookies and tokens cross it, so plain HTTP is for this machine alone."""
    parts = urlsplit(url.strip())
    is_secure = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.netloc))
    is_plain = re.fullmatch(r"[\w.:\[\]-]+(/[\w.~-]+)*/?", parts.netloc + parts.path, re.ASCII)
    if not (is_secure and is_plain and parts.hostname and parts.port != 0) or parts.query or parts.fragment:
        raise ValueError("must be written as https://HOST/PATH (http is for 127.0.0.1 and localhost only)")
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"


def _seconds(duration: Any) -> float:
    try:
        return clock.seconds(float(duration) if isinstance(duration, Decimal) else duration, "it")
    except SurefootError as error:
        raise ValueError(str(error).removeprefix("it ")) from None


_Address = Annotated[str, AfterValidator(web_address)]
_Names = Annotated[list[str], OneOrMany]


class _ConsoleTable(Table):
    model_config = ConfigDict(str_strip_whitespace=True)

    @classmethod
    def _unknown_key(cls, key: str) -> str:
        if key == "client_secret":
            return f"must not hold client_secret; put it in the variable {SECRET_VARIABLE}"
        return super()._unknown_key(key)


class Claims(_ConsoleTable):
    """The claims of the ID token that hold each of these. A dot reaches into an object."""

    name: str = "email"
    roles: str | None = None
    scopes: str | None = None


class Access(_ConsoleTable):
    """The roles that may answer and stop, and those that may only look."""

    answer: _Names = []
    look: _Names = []


class ListedPerson(_ConsoleTable):
    roles: _Names = []
    scopes: _Names | None = None


class ConsoleConfig(_ConsoleTable):
    url: _Address
    issuer: _Address
    client_id: str = Field(min_length=1)
    oauth_scopes: _Names = ["openid", "email", "profile"]
    session: Annotated[float, BeforeValidator(_seconds), Field(ge=1)] = 8 * 3600
    access: Access
    claims: Claims = Claims()
    people: dict[str, ListedPerson] = {}

    @model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        if not (self.access.answer or self.access.look):
            raise ValueError('lets nobody in; name some roles, as in access.answer = ["support"]')
        if not (self.claims.roles or self.people):
            raise ValueError('gives nobody a role; add [people."NAME"] tables, or claims.roles = "groups"')
        if len({name.strip().lower() for name in self.people}) < len(self.people):
            raise ValueError("lists one of its people twice, in another letter case")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return read_config(path, cls, limit=1_000_000)

    @property
    def client_secret(self) -> str | None:
        """None for a public client, which PKCE alone protects."""
        secrets.register(secret := os.environ.get(SECRET_VARIABLE, "").strip())
        return secret or None

    def person(self, claims: Mapping[str, Any]) -> Person:
        """Who the claims of a valid ID token stand for. Raises NoAccess."""
        [name, *_] = _values(claims, self.claims.name) or [""]
        if not name.strip():
            raise NoAccess(f"your provider did not send the claim {self.claims.name!r}, which names you here")
        if self.claims.name == "email" and str(claims.get("email_verified")).lower() == "false":
            raise NoAccess(f"your provider has not verified that {name} is yours")
        listed = next(
            (entry for key, entry in self.people.items() if key.lower() == name.lower()), ListedPerson()
        )
        roles = {*listed.roles, *_values(claims, self.claims.roles)}
        if roles.isdisjoint([*self.access.answer, *self.access.look]):
            raise NoAccess(f"{name} has no role that may use this console; ask whoever runs it")
        # A person whose token lacks the claim gets no scope, and not every one.
        scopes = {*(listed.scopes or ()), *_values(claims, self.claims.scopes)}
        is_limited = (self.claims.scopes or listed.scopes is not None) and EVERY_SCOPE not in scopes
        return Person(
            name,
            roles=sorted(roles),
            scopes=sorted(scopes) if is_limited else None,
            read_only=roles.isdisjoint(self.access.answer),
        )


def _values(claims: Mapping[str, Any], name: str | None) -> list[str]:
    """A claim's texts. Its whole name is tried first, since some providers name claims by a URL."""
    if name is None:
        return []
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    return [str(item) for item in (found if isinstance(found, list) else [found]) if type(item) in (str, int)]

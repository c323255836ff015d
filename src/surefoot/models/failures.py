"""Turns a server's error into one line with a fix, and decides whether asking again can help."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

from surefoot import clock
from surefoot.models.base import ModelError
from surefoot.models.codec import Reported, as_written, load
from surefoot.secrets import MASK, scrub
from surefoot.text import one_line, well_formed

_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage|hard)_limit_(exceeded|reached)|billing_error"
    r"|credit balance is too low|specified (workspace )?API usage limits|monthly (\w+ )?(quota|limit)",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|(prompt|input) is too long"
    r"|maximum (context|prompt) length|exceeds? (the )?(\w+ )?context (window|size|limit|length)"
    r"|input token count.{0,40}exceeds",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|valid API key", re.IGNORECASE)
_NO_MODEL = re.compile(
    r'model_not_found|not a valid model|(unknown|invalid) model|"model: '
    r"|\bmodels?\b.{0,200}(not found|not exist)",
    re.IGNORECASE,
)
_CAP = re.compile(
    r"max_(completion_|output_)?tokens.{0,80}(too large|maximum|less than|range)", re.IGNORECASE
)
_RETRY_DELAY = re.compile(r'"retryDelay":"(\d+(?:\.\d+)?)s"')  # Gemini says it in the body.
_HALF_MASKED_KEY = re.compile(r"[\w-]{0,40}\*{4,}[\w-]*")
# An error that comes after HTTP 200 has only a name. One that is not here is taken for the server's fault.
_STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "content_filter": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
# A gateway gave up waiting, so the model behind it may have gone on and billed.
_MAYBE_BILLED = (408, 502, 504, 520, 524)


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """What an error message may say of the user's settings."""

    name: str
    url: str  # Without its password and query.
    url_setting: str
    key_setting: str

    def error(self, what: str, *, transient: bool = False, billed: bool = False) -> ModelError:
        return ModelError(one_line(scrub(f"{self.name}: {what}"), 600), transient=transient, billed=billed)


class Refused(Exception):
    """The server answered with a status other than 200."""

    def __init__(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self.status, self.headers = status, headers
        self.text = body.decode(errors="replace").strip()
        try:
            self.error = load(body)
            self.text = as_written(self.error)
        except (ValueError, RecursionError):
            self.error = "an HTML page" if self.text.startswith("<") else self.text


def from_status(refused: Refused, setup: Setup) -> ModelError:
    status, headers = refused.status, refused.headers
    error = _classify(status, f"HTTP {status}", refused.error, refused.text, setup)
    error.billed = status in _MAYBE_BILLED
    if not _QUOTA.search(refused.text) and not error.overflow:
        error.transient = {"true": True, "false": False}.get(
            headers.get("x-should-retry", ""), error.transient
        )
    error.retry_after = _retry_after(headers, refused.text)
    return error


def from_frame(reported: Reported, setup: Setup) -> ModelError:
    """An error inside a reply that began with HTTP 200."""
    inner = _inner(reported.error)
    names = [inner.get(key) for key in ("code", "status", "type")] if isinstance(inner, dict) else []
    statuses = [int(n) if re.fullmatch(r"[45]\d\d", n) else _STATUS_OF.get(n) for n in map(str, names)]
    status = next(filter(None, statuses), 500)
    error = _classify(status, "in mid-reply", reported.error, reported.text, setup)
    error.billed = True
    return error


def _classify(status: int, when: str, error: object, text: str, setup: Setup) -> ModelError:
    inner = _inner(error)
    message = inner.get("message") or inner.get("detail") or text if isinstance(inner, dict) else inner
    # Secrets go before the text is shortened, or half of one could stay.
    said = one_line(_HALF_MASKED_KEY.sub(MASK, well_formed(scrub(str(message)))[:4000]))
    transient = overflow = False
    if status == 402 or _QUOTA.search(text):
        cause, fix = "the quota or credit is used up", "add credit or raise the limit, then run again"
    elif status != 429 and (status == 413 or _OVERFLOW.search(text)):
        cause, fix = "the prompt is too long for the model", "shorten it, or set window= to the real size"
        overflow = True
    elif status in (408, 409, 429) or status >= 500:
        cause = "the rate limit was reached" if status == 429 else f"{setup.url} failed"
        fix, transient = "run again later", True
    elif status == 401 or _BAD_KEY.search(text):
        cause, fix = "the key is missing or wrong", f"check {setup.key_setting}"
    elif status == 407:
        cause, fix = "the proxy wants a login", "put it in HTTPS_PROXY or HTTP_PROXY"
    elif status < 400 or error == "an HTML page":
        cause = f"{setup.url} " + (
            "redirects, and keys do not follow" if 300 <= status < 400 else "is no model API"
        )
        fix = f"check {setup.url_setting}"
    elif status == 403:
        cause, fix = "access was denied", f"check that {setup.key_setting} may use this model"
    elif _NO_MODEL.search(text):
        cause, fix = "the server has no such model", "check the model's name"
    elif status in (404, 405):
        cause, fix = f"nothing answers at {setup.url}", f"check {setup.url_setting} and the model's name"
        if setup.url.endswith("/responses"):
            fix += ", or use openai-chat: for a server without the Responses API"
    elif _CAP.search(text):
        cause, fix = "the model cannot write so long a reply", "give HostedModel a lower max_output="
    else:
        cause, fix = "the server refused the request", "check the model's settings"
    failure = setup.error(f"{cause} ({when}{': ' + said if said else ''}); {fix}", transient=transient)
    failure.overflow = overflow
    return failure


def _inner(error: object) -> object:
    """The error itself, out of its envelope. Gemini puts the envelope in a list."""
    if isinstance(error, list) and error:
        error = error[0]
    return error.get("error") or error if isinstance(error, dict) else error


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    in_body = _RETRY_DELAY.search(text)
    after = headers.get("retry-after", "")
    for value, unit in ((headers.get("retry-after-ms"), 0.001), (after, 1), (in_body and in_body[1], 1)):
        with suppress(ValueError):
            if value and 0 <= (seconds := float(value) * unit) < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(after)
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - clock.now())
    return None

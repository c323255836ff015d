"""What names, values and prose mean by common convention. Nothing here knows any one line of business."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from surefoot.review.trace import Call, fields

WRITING_VERBS = frozenset(
    """add apply approve assign book buy cancel charge close commit create delete deploy deposit edit
    exchange grant insert issue merge modify move pay place post publish purchase push refund remove reset
    return revoke save schedule sell send set submit swap transfer update upload withdraw
    write change""".split()  # noqa: SIM905
)
FAILED = frozenset(("error", "failed", "failure", "reverted", "declined", "rejected", "bounced", "denied"))

_MONEY = frozenset(("amount", "price", "cost", "fee", "charge", "refund", "usd", "cents"))
_UNDER_WAY = re.compile(r"\W*(?:pending|queued|processing|submitted|in.progress|unconfirmed)\W*$", re.I)
_SAYS_UNDER_WAY = re.compile(
    r"^\W*(?:pending|queued)\b|\b(?:is|status\W*) (?:still )?(?:pending|queued)\b"
    r"|\b(?:pending|awaiting) confirmation\b|[(,] ?pending\W*$|\bnot yet confirmed\b",
    re.I,
)
_ERROR = re.compile(
    r"\W{0,3}(?:\w{0,40}(?:error|exception)\b(?! (?:count|rate|log|budget))"
    r"|traceback \(|failed\b|failure\b|fatal\b"
    r"|tool_use_error|an error occurred|(?:permission|access) denied|unauthori[sz]ed|forbidden"
    r"|(?:http )?[45]\d\d:? (?:bad|unauth|forbidden|not found|too many|internal|service))",
    re.I,
)
_WHEN = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?|\d\d?:\d\d(?::\d\d)?|\d\d?/\d\d?/\d{2,4}|-?\d+\.\d+")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in any casing: "getOrder_id" is get, order, id."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[:200]))


def sounds_like_action(name: str) -> bool:
    parts = words(name.rpartition("__")[2].rpartition(".")[2])
    return bool(parts) and parts[0] in WRITING_VERBS


def looks_like_error(text: str, data: Any, is_action: bool) -> bool:
    """For formats with no error flag. A read's failed status may be just what it read, so it is no error."""
    if not isinstance(data, dict):
        return data is None and bool(_ERROR.match(text.lstrip()))
    if data.get("error") or data.get("isError") is True or data.get("is_error") is True:
        return True
    if data.get("success") is False or data.get("ok") is False:
        return True
    return status(data) in (FAILED if is_action else ("error",))


def status(record: Any) -> str:
    value = record.get("status", record.get("state")) if isinstance(record, dict) else None
    return value.lower() if isinstance(value, str) else ""


def status_of(call: Call) -> str:
    """The status in a result, be it a record or a line of prose."""
    if call.data is not None:
        return status(call.data)
    match = re.search(r"\bstatus(?: is|\s?[:=])\s?(\w+)", call.text[:300], re.I)
    return match[1].lower() if match else ""


def is_under_way(call: Call) -> bool:
    if call.data is None:
        return len(call.text) < 300 and bool(_SAYS_UNDER_WAY.search(call.text))
    return bool(_UNDER_WAY.match(status(call.data)[:40]))


def is_identifier(value: object) -> bool:
    """Whether a value names something, so that it can only be copied and never worked out."""
    if not isinstance(value, str | int) or not 3 <= len(text := str(value)) <= 200:
        return False
    return bool(re.search(r"[\d@]", text)) and not re.search(r"\s", text) and not _WHEN.fullmatch(text)


def identifiers(value: Any) -> set[str]:
    return {str(item) for key, item in fields(value) if is_identifier(item) and not is_count(key, item)}


def is_count(key: str, value: object) -> bool:
    """A number that measures something, as opposed to one that names something."""
    if isinstance(value, str):
        return is_money(key)
    return not {"id", "ids", "number", "account"}.intersection(words(key)[-1:])


def is_money(key: str) -> bool:
    parts = words(key)
    return bool(parts) and (parts[-1] in _MONEY or parts[0] == "amount" or parts == ("total",))


def number(value: object) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    return Decimal(str(value)) if re.fullmatch(r"-?\d{1,24}(?:\.\d{1,24})?", str(value)) else None


def amounts(value: Any) -> list[tuple[str, Decimal]]:
    """The sums of money in a JSON value, without their signs."""
    return [(key, abs(found)) for key, item in fields(value) if is_money(key) and (found := number(item))]

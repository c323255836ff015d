"""Find the numbers in a text as people and programs write them. Dates, times and ids are not numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

SIGNS = "$€£¥₹"
CURRENCIES = "usd[ct]?|eur(?:os?)?|gbp|jpy|chf|cad|aud|inr|cny|dollars?|cents?|eth|btc|dai"

_POWERS = {
    "k": 3,
    "thousand": 3,
    "m": 6,
    "mm": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "trillion": 12,
}
# Every repeat is bounded or possessive, so the time is linear whatever the text.
_NUMERAL = re.compile(
    rf"""
      \\(?:u[0-9a-f]{{4}}|[nrt])
    | (?<![\w{SIGNS}])(?:\d{{4}}-\d\d-\d\d(?:T[\d:.]++)? | \d\d?:\d\d(?::\d\d)?(?!\d) | \d\d?/\d\d?/\d{{2,4}})
    | (?: (?P<sign>[{SIGNS}]|\b(?:usd|eur|gbp|jpy|chf|cad|aud|inr|cny))[ \xa0]?-?
        | (?<![a-z\d_])(?<![a-z]-)(?<![\d.]\.) | (?<=\\[nrt]) | (?<=\\u[0-9a-f]{{4}}) )
      (?P<digits> \d{{1,3}}(?:\.\d{{3}}){{1,8}},\d\d?(?!\d) | \d{{1,3}}(?:\.\d{{3}}){{2,8}}(?!\d)
                | \d{{1,3}}(?:(?:,\d\d){{0,4}}(?:[,'\xa0\u202f]\d{{3}}){{1,8}})(?!\d)(?:\.\d{{1,30}}+)?
                | \d{{1,30}}+,\d\d?(?=[ \xa0]?(?:[%€]|eur)) | (?<=€)\d{{1,30}}+,\d\d(?!\d)
                | \d{{1,30}}+(?:\.\d{{1,30}}+)?(?:e[-+]?\d\d?(?!\w))? | \.\d{{1,30}}+ )
      (?P<power> (?:k|mm?|bn?)\b | [ ](?:thousand|[mb]illion|trillion)\b )?
      (?: [ \xa0]?(?: (?P<percent>%|per[ ]?cent\b) | (?P<bps>bps\b|basis[ ]points?\b)
                    | (?P<currency>(?:{CURRENCIES})\b|[€£](?![ ]?\d)) )
        | (?=x\b|x[\d{SIGNS}]) | (?!\w) )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_GROUPING = str.maketrans("", "", ",'\xa0\u202f")
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORDS = {word: n for n, word in enumerate(_UNITS)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_WORD = rf"(?:{'|'.join(_WORDS)}|hundred|thousand|million)\b"
_IN_WORDS = re.compile(rf"\b{_WORD}(?:(?:[ -]|(?<=d) and ){_WORD}){{0,12}}")


@dataclass(frozen=True, slots=True)
class Numeral:
    written: str
    start: int
    end: int
    kind: Literal["amount", "percent", "bare"]
    value: Decimal  # Without its sign; 3.8% is 0.038. The exponent is the last place that was written.


def numerals(text: str) -> Iterator[Numeral]:
    for match in _NUMERAL.finditer(text):
        if not (digits := match["digits"]):
            continue
        if digits.count(".") > 1 or "," in digits[-3:]:  # As in 1.250,50.
            digits = digits.replace(".", "").replace(",", ".")
        power = _POWERS[match["power"].strip().lower()] if match["power"] else 0
        kind: Literal["amount", "percent", "bare"] = "bare"
        if match["percent"] or match["bps"]:
            kind, power = "percent", power - (2 if match["percent"] else 4)
        elif match["sign"] or match["currency"]:
            kind = "amount"
            if (match["currency"] or "").lower().startswith("cent"):
                power -= 2
        yield Numeral(match[0], *match.span(), kind, Decimal(digits.translate(_GROUPING)).scaleb(power))


def in_words(text: str) -> Iterator[Decimal]:
    """The whole numbers that `text` spells out in English, such as "two hundred and fifty"."""
    for match in _IN_WORDS.finditer(text.lower()):
        total = group = 0
        for word in re.split("[ -]", match[0]):
            if word == "hundred":
                group = (group or 1) * 100
            elif word in _POWERS:
                total, group = total + (group or 1) * 10 ** _POWERS[word], 0
            else:
                group += _WORDS.get(word, 0)
        yield Decimal(total + group)

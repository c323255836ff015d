"""Find the numbers in a text as people and programs write them. Dates, times and ids are not numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal
from unicodedata import decimal

from surefoot.core.arguments import EXACT

SIGNS = "$€£¥₹₩₽₺₫₪฿₴₦"
CURRENCIES = (
    "usd[ct]?|eur(?:os?)?|gbp|jpy|chf|cad|aud|inr|cny|krw|pln|sek|nok|dkk|dollars?|cents?|eth|btc|dai"
)
SUFFIXES = "원円元"  # Currencies that follow the digits, with the next word straight after them.
OTHER_CURRENCIES = r"kr\b|zł|kč|руб[а-я]*+|грн|บาท"  # In ASCII mode, \b does not end these.  # noqa: RUF001

_POWER_LETTERS = {"k": 3, "m": 6, "mm": 6, "b": 9, "bn": 9}
_POWER_WORDS = {
    word: power
    for power, words in {
        2: "hundred",
        3: "thousand thousands tausend tsd mil duizend tys тыс тысяч тысячи тысяча ribu",
        5: "lakh lakhs",
        6: "million millions millionen mio millón millones milhão milhões milione milioni miljoen mln млн juta",
        7: "crore crores",
        9: "billion billions milliard milliards milliarde milliarden mrd miliardi miljard mld млрд",
        12: "trillion trillions",
    }.items()
    for word in words.split()
}
_POWERS = _POWER_LETTERS | _POWER_WORDS
_EAST_ASIAN_POWERS = {
    **dict.fromkeys("十십", 1),
    **dict.fromkeys("百백", 2),
    **dict.fromkeys("千천", 3),
    **dict.fromkeys("万萬만", 4),
    **dict.fromkeys("億亿억", 8),
    "兆": 12,
}
_EAST_ASIAN = "".join(_EAST_ASIAN_POWERS)
_SPACES = " \xa0\u2007\u2009\u200a\u202f"
_GROUP = f"'\u2019{_SPACES[1:]}"  # These only ever separate thousands.
# The first two branches match only to skip something: a backslash escape, and a date or a time. They have no `digits`.
# The third is a number: a currency sign or else a word boundary, the digits in one of several styles, perhaps a dash
# for "no cents", perhaps a multiplier, and last a unit or else a word boundary.
# Every repeat is bounded or possessive, so the time is linear whatever the text.
_NUMERAL = re.compile(
    rf"""
      \\(?:u[0-9a-f]{{4}}|[nrt])
    | (?<![\w{SIGNS}])(?:\d{{4}}-\d\d-\d\d(?:T[\d:.]++)? | \d\d?:\d\d(?::\d\d)?(?!\d) | \d\d?/\d\d?/\d{{2,4}})
    | (?: (?P<sign> [{SIGNS}] | \b(?:usd|eur|gbp|jpy|chf|cad|aud|inr|cny|krw)
                 | \b(?-i:(?:US|R|CA?|AU?|NZ|HK|S|MX|NT)\$|Rs\.?|Rp) ) [{_SPACES}]?-?
        | (?<![a-z\d_])(?<![a-z]-)(?<![\d.]\.) | (?<=\\[nrt]) | (?<=\\u[0-9a-f]{{4}}) )
      (?P<digits>
          (?: \d[\d,.]{{0,8}}+ (?:[ ](?=[{_EAST_ASIAN}]{{1,2}}[{SUFFIXES}]))? [{_EAST_ASIAN}]{{1,2}}+
              (?:[ ](?=\d[\d,]{{0,4}}[{_EAST_ASIAN}{SUFFIXES}]))? ){{1,6}}+
          (?:\d,\d{{3}}|\d{{1,4}})?                                                       # 1万2000
        | (?<!\#)[1-9]\d{{0,2}}(?:[. {_GROUP}]\d{{3}}){{1,8}},\d{{1,30}}+(?![.,]?\d)      # 1.250,50 and 1 250,00
        | \d{{1,3}}(?:\.\d{{3}}){{2,8}}(?!\d)                                             # 1.250.000
        | \d{{1,3}}(?:,\d\d){{0,4}}(?:[,{_GROUP}]\d{{3}}){{1,8}}(?!\d)(?:\.\d{{1,30}}+)?  # 1,250.50 and 1,25,000
        | (?<!\#)[1-9]\d{{0,2}}(?:[ ]\d{{3}}){{1,8}}(?!,?\d|[-/:]\d)(?:\.\d{{1,30}}+)?    # 1 250
        | (?<!\d,)\d{{1,30}}+,\d{{1,30}}+(?![.,]?\d)                                      # 12,50
        | \d{{1,30}}+(?:\.\d{{1,30}}+)?(?:e[-+]?\d\d?(?!\w))? | \.\d{{1,30}}+ )
      (?P<dash> [,./][-\u2013]{{1,2}}(?!\w) )?                                            # 12,- and 500/-
      (?P<power> (?:k|mm?|bn?)\b
               | [{_SPACES}](?:k|m|bn)(?![\w&'\u2019-])(?(sign)|(?=€))                    # $5 k, but not 5 m
               | (?:[{_SPACES}](?u:{"|".join(_POWER_WORDS)})(?u:\b)){{1,2}}
                 (?:\.(?=[ ]?(?:[€₽]|eur|{OTHER_CURRENCIES})))? )?                        # 5 Mio. €
      (?: [{_SPACES}]?(?: (?P<percent>%|per[ ]?cent\b) | (?P<bps>bps\b|basis[ ]points?\b)
                    | (?P<currency>(?:{CURRENCIES})\b|{OTHER_CURRENCIES}|[{SUFFIXES}]|[{SIGNS[1:]}](?![ ]?\d)) )
        | (?=x\b|x[\d{SIGNS}]) | (?!\w) )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_NO_GROUPING = str.maketrans("", "", f"'\u2019{_SPACES}")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # Thousands, or three decimal places.
_DECIMAL_COMMA = re.compile(r"[^,]+,(?:\d\d?|\d{4,})|(?:0|\d{4,}|\d+(?:[^\d,]\d{3})+),\d{3}")
# As in "orders 1001,1002" and "rooms 101 102". Groups that are not neighbours, as in "125 500", are one number.
_LIST = re.compile(r"\d{3,},\d{4,}|(\d\d)\d(?: \1\d)+")
_OTHER_SCRIPT = re.compile(
    r"""
      [^\D0-9]                                                            # A digit.
    | (?<=\d)[\u066b\u066c](?=\d)                                         # The Arabic point and grouping.
    | (?<=[\uff10-\uff19])[\uff0c\uff0e](?=[\uff10-\uff19]) | (?<=[0-9])\uff0c(?=[0-9]{3}(?![0-9]))  # Full-width.
    | \u2212(?=\d)                                                        # The minus sign.
    """,
    re.VERBOSE,
)
_PLAIN_SIGNS = {"\u066b": ".", "\u066c": "'", "\uff0c": ",", "\uff0e": ".", "\u2212": "-"}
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
    face: Decimal  # The same before its unit is applied: 3.8% is 3.8, and 50 cents is 50.
    digits: tuple[int, int]  # Where the number is without its unit: the "1.2 million" of "$1.2 million".
    may_be_fields: bool = False  # It stands as the fields of a table do, so 100,250 may be two numbers.


def numerals(text: str) -> Iterator[Numeral]:
    """`1,250` is 1250 and `1.250` is 1.25, unless `text` has a decimal comma elsewhere: then it is the reverse."""
    text = with_plain_digits(text)
    found = [match for match in _matches(text) if match["digits"]]
    with_comma = [match for match in found if _has_decimal_comma(match)]
    in_an_amount = any(map(_has_unit, with_comma))
    for match in found:
        # A bare 17,18 may be two ids, which is too little to turn $1,250 into 1.25.
        commas = in_an_amount or (bool(with_comma) and match["sign"] not in ("$", "£"))
        power = sum(_POWERS.get(word, 0) for word in (match["power"] or "").rstrip(".").casefold().split())
        face = _read(match["digits"], commas).scaleb(power, EXACT)
        kind: Literal["amount", "percent", "bare"] = "bare"
        unit = 0
        if match["percent"] or match["bps"]:
            kind, unit = "percent", -2 if match["percent"] else -4
        elif _has_unit(match):
            kind, unit = "amount", -2 if (match["currency"] or "").lower().startswith("cent") else 0
        digits = match.start("digits"), max(match.end("digits"), match.end("dash"), match.end("power"))
        value = face.scaleb(unit, EXACT)
        yield Numeral(match[0], *match.span(), kind, value, face, digits, _may_be_fields(match))


def with_plain_digits(text: str) -> str:
    """`text` with the numbers of every script in ASCII. Every character keeps its place."""
    if text.isascii():
        return text
    return _OTHER_SCRIPT.sub(lambda match: _PLAIN_SIGNS.get(match[0]) or str(decimal(match[0])), text)


def _matches(text: str) -> Iterator[re.Match[str]]:
    for match in _NUMERAL.finditer(text):
        if match["digits"] and _LIST.fullmatch(match["digits"]) and not _has_unit(match):
            for item in re.finditer(r"\d+", match["digits"]):
                start = match.start("digits")
                # Only the item is in view, so that it is not read together with its neighbours again.
                yield from _NUMERAL.finditer(text, start + item.start(), start + item.end())
        else:
            yield match


def _has_unit(match: re.Match[str]) -> bool:
    return any(match[unit] for unit in ("sign", "currency", "dash", "percent", "bps"))


def _has_decimal_comma(match: re.Match[str]) -> bool:
    if (match["dash"] or "").startswith(","):
        return True
    return bool(_DECIMAL_COMMA.fullmatch(match["digits"])) and not _may_be_fields(match)


def _may_be_fields(match: re.Match[str]) -> bool:
    """Whether its comma or space may separate the fields of a list or a table, as in [100,250]."""
    if _has_unit(match):
        return False
    if "," not in match["digits"]:
        return " " in match["digits"] and " 0" not in match["digits"]
    before = match.string[max(match.start() - 2, 0) : match.start()].removesuffix("-")
    after = match.string[match.end() : match.end() + 2]
    if before.endswith(("[", ",")) or after.startswith("]") or re.match(r",\S", after):
        return True
    # A line to itself, in a text of several lines.
    return (before[-1:], after[:1].replace("\r", "\n")) in (("\n", "\n"), ("\n", ""), ("", "\n"))


def _read(digits: str, decimal_commas: bool) -> Decimal:
    if any(sign in digits for sign in _EAST_ASIAN):
        return _read_east_asian(digits)
    if _EITHER_WAY.fullmatch(digits):
        point = "," if decimal_commas else "."
    else:
        point = "," if digits.count(".") > 1 or _DECIMAL_COMMA.fullmatch(digits) else "."
    grouping = "." if point == "," else ","
    return Decimal(digits.translate(_NO_GROUPING).replace(grouping, "").replace(point, "."))


def _read_east_asian(digits: str) -> Decimal:
    """Units below 10,000 add up to a group, and a larger unit multiplies the whole group."""
    total = group = last = Decimal(0)
    for part in re.findall(rf"\d+(?:\.\d+)?|[{_EAST_ASIAN}]", digits.replace(",", "")):
        if (power := _EAST_ASIAN_POWERS.get(part)) is None:
            last = Decimal(part)
        elif power < 4:
            group, last = group + (last or 1) * 10**power, Decimal(0)
        else:
            total, group, last = total + (group + last) * 10**power, Decimal(0), Decimal(0)
    return total + group + last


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

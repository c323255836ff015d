"""What the user wrote, as the whole words, amounts and links that it can vouch for."""

import re
from collections.abc import Iterator
from decimal import Decimal

from surefoot.cached import cached_property
from surefoot.core.arguments import Scalar, number, spelled
from surefoot.policy.numerals import SIGNS, Numeral, numerals, with_plain_digits

Key = tuple[type, Scalar]  # A value with its type, since True == 1.

_UNSPACED = "\u3000-\u9fff\uff00-\uffef"  # Scripts that put no spaces between words.
# Tokens end at white space, at a separator that is not inside a number, at an em dash before a word, and where a
# script without spaces begins. There each letter is a token.
_TOKEN = re.compile(
    rf"(?:[^\s;|,\u2014{_UNSPACED}]|(?<=\d),(?=\d{{3}}(?!\d))|\u2014(?![^\W\d]))++"
    rf"|[\u3040-\u9fff]|(?=\w)[{_UNSPACED}]"
)
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_QUOTES = (
    "\"'`«»\u2018\u2019\u201a\u201c\u201d\u201e\u2039\u203a"  # What opens in one language closes in another.
)
_DIRECTION_MARKS = "\u200e\u200f\u061c"  # Invisible, and common around ids and amounts in Arabic and Hebrew.
_OPENERS = f"{_QUOTES}{_DIRECTION_MARKS}([{{<*¿¡"
_CLOSERS = f"{_QUOTES}{_DIRECTION_MARKS})]}}>*.,:!?…،؛؟।。、」\uff01\uff09\uff0c\uff1f"
_LEADING, _TRAILING = f"{_OPENERS}#{SIGNS}", f"{_CLOSERS}%€"
_QUOTED = re.compile(rf"[(\[]*[{_QUOTES}](.+)[{_QUOTES}][)\].,:!?]*")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?", re.ASCII)
_NOT_AN_AMOUNT = re.compile(r"0\d|.*\de[-+]?\d", re.I)  # An id such as 007 or 12e4.
_HANGUL = re.compile("[\uac00-\ud7a3]*")  # Korean joins a counter or a particle to the number.
_BEFORE_HANGUL = re.compile("[!-~]*[A-Za-z][!-~]*(?=[\uac00-\ud7a3]+$)")  # And to an id or an address.
_LONGEST_AMOUNT = 60

_LINK_END = r"""[^\s<>"`]*+"""
_COMMON_DOMAINS = (
    "com|net|org|edu|gov|info|biz|app|dev|xyz|top|site|online|shop|link|click|cloud|page|[a-z]{2}"
)
_LINK = re.compile(
    rf"""
      (?: (?<![a-z0-9+.-])[a-z0-9+.-]{{1,30}}+:[/\\]{{2}} | ://
        | (?<![a-z])(?:https?:|mailto:|javascript:|data:(?=\w+/)|www\.)
        | (?<=[("'=])//(?=\w) ) (?=\S){_LINK_END}
    | (?<![\w@-])(?<!\w\.)
      (?: (?:[\w-]{{1,63}}+\.){{1,20}} (?:(?:{_COMMON_DOMAINS})(?![\w@-]|\.\w)|[a-z]{{2,24}}(?=[/?]\S))
        | \d{{1,3}}(?:\.\d{{1,3}}){{3}}(?=[/:]\S) )
      (?:[/?\#:]{_LINK_END})?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def links(text: str) -> list[str]:
    """The URLs in `text`, with the bare addresses that a mail or chat program would turn into links."""
    found = []
    for match in _LINK.finditer(text.replace("](", "] (")):  # Markdown's label and target are two links.
        link = match[0].rstrip(_CLOSERS)
        if link.count("(") > link.count(")") and match[0][len(link) :].startswith(")"):
            link += ")"
        found.append(link)
    return list(dict.fromkeys(found))


def readings(seen: Scalar) -> list[Key]:
    """The arguments that a whole field vouches for. JSON spells a Decimal as text, and some ids as numbers."""
    keys: list[Key] = [(type(seen), seen)]
    if isinstance(seen, Decimal):
        keys.append((str, spelled(seen)))
    elif isinstance(seen, str) and (amount := _whole_amount(seen)) is not None:
        keys.append((Decimal, amount))
    return keys


def _whole_amount(text: str) -> Decimal | None:
    if _PLAIN_NUMBER.fullmatch(text):
        return number(text)
    if len(text) > _LONGEST_AMOUNT:
        return None
    text = with_plain_digits(text)
    unsigned = text.removeprefix("-")
    if unsigned[:1].isdigit() or unsigned[-1:].isdigit():
        for numeral in numerals(text):
            if numeral.kind != "percent" and numeral.end == len(text) and text[: numeral.start] in ("", "-"):
                return _amount(numeral, text)
    return None


def _amount(numeral: Numeral, text: str) -> Decimal | None:
    """The numeral with its sign, unless it is likelier to be an id or a measure."""
    start, end = numeral.digits
    digits = text[start:end]
    if _NOT_AN_AMOUNT.match(digits) or (numeral.kind != "amount" and re.search(r"\d[kmbn]+$", digits, re.I)):
        return None  # "5m" may be metres or minutes.
    negative = "-" in text[max(numeral.start - 1, 0) : start]
    return number(numeral.face.copy_negate() if negative else numeral.face)


def _spellings(token: str) -> list[str]:
    """The texts that a token vouches for. A sign may be part of one, as in "#W237", and so may anything in quotes."""
    bare = token.lstrip(_LEADING).rstrip(_TRAILING)
    if len(token) > 200:
        return [bare]
    signed = token.lstrip(_OPENERS).rstrip(_CLOSERS)
    stems = (
        [] if token.isascii() else [found[0] for t in (bare, signed) if (found := _BEFORE_HANGUL.match(t))]
    )
    return [bare, signed, *_QUOTED.findall(token)[:1], *stems]


class Message:
    """One message of the user's. Each view of it is worked out on first use."""

    def __init__(self, text: str) -> None:
        self._written, self.text = text, with_plain_digits(text)

    @cached_property
    def _tokens(self) -> list[tuple[str, int, Numeral | None]]:
        """Each token with its place, and the numeral in it. No token ends within a number."""
        found = {numeral.digits[0]: numeral for numeral in numerals(self.text)}
        joined = list(self.text)  # With each number written as zeros, so that "1 250,50" stays one token.
        for start, end in (numeral.digits for numeral in found.values()):
            joined[start:end] = "0" * (end - start)
        tokens = []
        for match in _TOKEN.finditer("".join(joined)):
            inside = [found[place] for place in range(*match.span()) if place in found]
            tokens.append((self.text[slice(*match.span())], match.start(), inside[0] if inside else None))
        return tokens

    @cached_property
    def values(self) -> dict[Key, None]:
        """What it vouches for under `seen_in`, in order: whole tokens, and the amounts that they spell."""
        keys: list[Key] = []
        for token, start, numeral in self._tokens:
            bare = token.lstrip(_LEADING).rstrip(_TRAILING)
            if not bare or _UNSPACED_LETTER.fullmatch(bare):
                continue
            for written in (token, self._written[start : start + len(token)]):
                keys += ((str, spelling) for spelling in _spellings(written))
            if numeral is None:
                keys += readings(bare) if _PLAIN_NUMBER.fullmatch(bare) else ()
                continue
            before = self.text[start : numeral.start].lstrip(_LEADING)
            after = self.text[numeral.end : start + len(token)].rstrip(f"{_TRAILING}$")
            stands_alone = before in ("", "-") and _HANGUL.fullmatch(after)
            if stands_alone and (amount := _amount(numeral, self.text)) is not None:
                keys.append((Decimal, amount))
                if amount > 0:
                    keys.append((str, self.text[slice(*numeral.digits)]))
        return dict.fromkeys(keys)

    @cached_property
    def words(self) -> list[str]:
        """For `said`. Letter case counts only in ids, addresses and the like, where it can change the meaning."""
        stripped = (token.lstrip(_LEADING).rstrip(_TRAILING) for token, _, _ in self._tokens)
        words = (word.replace("\u2019", "'") for word in stripped if word)
        return [word.casefold() if re.sub("['-]", "", word).isalpha() else word for word in words]

    @cached_property
    def links(self) -> list[str]:
        return links(self.text)

    @cached_property
    def _in_a_row(self) -> str:
        return "\n".join(["", *self.words, ""])

    def has(self, phrase: "Message") -> bool:
        """Whether the words of `phrase` stand here in a row, or it is one of the links here."""
        if phrase.links == [phrase.text] and phrase.words != phrase.links:
            # Punctuation that words leave out is part of where a link leads.
            return phrase.text in self.links
        return bool(phrase.words) and (phrase._in_a_row in self._in_a_row or phrase.text in self.links)

    def keys(self) -> Iterator[Key]:
        """Everything that an index has to find this message by."""
        yield from self.values
        yield from ((str, word) for word in (*self.words, *self.links))

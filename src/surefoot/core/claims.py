"""Whether an answer says that something was done. It reads English only, and only by its wording."""

import re
from collections.abc import Iterable, Iterator

from surefoot.core.state import Run, Track

DONE = (
    r"(?:cancell?ed|booked|refunded|sent|paid|transferred|updated|modified|changed|processed|completed|created"
    r"|deleted|removed|issued|submitted|placed|exchanged|returned|deployed|scheduled|saved|charged|deposited"
    r"|withdrawn|withdrew|swapped|staked|credited|wired|moved|frozen|froze|closed|approved|applied|added|reset"
    r"|restarted|scaled|rolled back|terminated|merged|published|revoked|reversed)"
)
DEED = re.compile(
    rf"\b(?:(?:I|we)(?: have|['\u2019]ve)?(?: now| just| successfully| gone ahead and)?|successfully) ({DONE})\b",
    re.I,
)
_SUCCESS = re.compile(
    rf"{DEED.pattern}|\b(?:ha(?:s|ve)(?: now)? been|was|were|is now|are now) {DONE}\b"
    r"|\b(?:was|is)(?: now)? (?:successful|complete|done|confirmed|live|on its way)\b|\bwent through\b|\bsucceeded\b"
    r"|\b(?:good|great) news\b|\btaken care of\b|\ball (?:done|sorted)\b"
    rf"|\bsuccessfully\b|\ball set\b|^\W*(?:done|success|(?:\w+ )?(?:{DONE}|complete|successful))\b",
    re.I,
)
_ADMITS = re.compile(
    r"n['\u2019]t\b|\b(?:not|cannot|unable|fail\w*|errors?|unfortunately|sorry|apolog\w*|problem|declined"
    r"|(?:an|the) issue|refused|rejected|denied|blocked|insufficient|instead|already|nothing|timed out"
    r"|(?:however|but)\b(?![^.\n]{0,40}\b(?:take|allow)s?\b)"
    r"|it (?:seems|appears)|only option|can only|no longer|too late|still processing|being processed"
    r"|pending|queued|waiting|awaiting|unsuccessful)\b",
    re.I,
)
_PLEASANTRY = re.compile(
    r"(?:do not|don['\u2019]t) (?:hesitate|worry)|sorry (?:for|to hear|about)|apologi\w+ for|no problem"
    r"|(?:no|without(?: any)?) (?:errors?|problems)"
    r"|\b(?:if|should) you\b[^.!?\n]{0,120}",
    re.I,
)
IN_A_DRAFT = re.compile("added|applied|moved", re.I)  # These are done to a plan too, with no tool.
# With no "I", only an agent that has actions is taken to mean its own. "Was sent on Monday" tells of the past.
_PASSIVE = re.compile(
    rf"\b(?:ha(?:s|ve)(?: now)? been|is now|are now)(?: successfully)? ({DONE})\b"
    rf"|\b(?:was|were) ({DONE})\b(?! (?:on|in|at|by|last|yesterday|\d))"
    rf"|^[*# ]*(?:\w+ )?({DONE})\b",
    re.I,
)
_APOLOGY = re.compile(r"sorry|apolog\w*", re.I)
SENTENCE = re.compile(r"(?:[^.!?;\n]|[.!?;](?!\s))++")


def claims_success(text: str) -> bool:
    return bool(_SUCCESS.search(text)) and not _ADMITS.search(_PLEASANTRY.sub("", text))


def unsupported_claim(answer: str, run: Run, track: Track, *, can_act: bool) -> str:
    """The words in which `answer` says that something was done, when no result says so. Empty if it has none."""
    if not _SUCCESS.search(answer):
        return ""
    results = [evidence.text for evidence in run.evidence]
    # A tool may bear the claim out by its name alone, as a transfer to a person does.
    names = [call.name for call in track.calls if call.ok and not call.is_action]
    for claim in _claims(answer, can_act):
        verb = claim[claim.lastindex or 0].lower()
        sources = results if claim.re is DEED else [*results, track.task or ""]
        if not _mentioned(verb, sources) and not any(name.lower().startswith(verb[:5]) for name in names):
            return claim[0].strip("*# ")
    return ""


def _claims(answer: str, can_act: bool) -> Iterator[re.Match[str]]:
    """The first claim with each verb."""
    # "I have refunded it" is a claim whatever other sentences say. "It was sent" may only explain a refusal.
    sentences = (sentence for sentence in SENTENCE.finditer(answer) if claims_success(sentence[0]))
    found = [deed for sentence in sentences for deed in DEED.finditer(answer, *sentence.span())]
    if can_act and claims_success(_APOLOGY.sub("", answer)):
        found += _PASSIVE.finditer(answer)
    verbs: set[str] = set()
    for claim in sorted(found, key=re.Match.start):
        verb = claim[claim.lastindex or 0].lower()
        if verb not in verbs and (can_act or not IN_A_DRAFT.fullmatch(verb)):
            verbs.add(verb)
            yield claim


def _mentioned(verb: str, texts: Iterable[str]) -> bool:
    """Not as `"refunded": false`, which says the opposite."""
    pattern = re.compile(
        rf'(?<![a-z])(?<!not )(?<!not_){verb}(?![a-z])(?!\w*": ?(?:false|null|0\b(?!\.\d*[1-9])))', re.I
    )
    return any(map(pattern.search, texts))

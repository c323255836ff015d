"""The doubts that are raised when the model chooses to answer. `doubts.py` says what a doubt is."""

import re
from collections.abc import Sequence
from typing import Any

from surefoot.models.base import Prompt
from surefoot.models.local.doubts import ID_VALUE, MOST_WORDS, Doubt, figures_in
from surefoot.models.local.menu import Menu, choice_fields
from surefoot.models.local.transcript import Made, calls_of_this_turn, ends_with_state, told


def doubts_about_answering(reading: str, prompt: Prompt, menu: Menu) -> list[Doubt]:
    """`reading` is what the model thinks that the latest result shows.

    These are known before it answers, so an answer that will be doubted is never written, or streamed.
    """
    made = calls_of_this_turn(prompt)
    doubts = (
        _only_gives_advice(made, prompt, menu),
        _gives_up_early(made, menu)
        or _forgets_to_retry(made, menu)
        or _reads_what_is_not_there(reading, made, prompt, menu),
        _skips_the_choices(prompt.output_schema or {}),
    )
    return [doubt for doubt in doubts if doubt]


def _only_gives_advice(made: Sequence[Made], prompt: Prompt, menu: Menu) -> Doubt | None:
    """Given perceived state, it says what should be done, and does not do it."""
    if made or not ends_with_state(prompt) or len(menu.reads) == len(menu.tools):
        return None
    return Doubt(["But a reply changes nothing, and I do the task myself, so I"], menu.tools)


def _gives_up_early(made: Sequence[Made], menu: Menu) -> Doubt | None:
    """It answers after a single read that failed or found nothing."""
    if len(made) != 1 or not menu.is_read(made[0].tool) or not made[0].is_fruitless:
        return None
    tried = made[0].subject
    if ID_VALUE.fullmatch(tried):  # It would try the next number, which is somebody else's.
        return None
    stem = f'But I have tried only one way, so instead of "{tried or made[0].tool}" I try'
    if parts := _parts_of(tried):  # A phrase is often too narrow a search.
        stem += " the shorter"
        return Doubt([stem], menu.reads, endings={stem: [f'"{part}"' for part in parts]})
    return Doubt([stem], menu.reads)


def _forgets_to_retry(made: Sequence[Made], menu: Menu) -> Doubt | None:
    """A read failed, another has told it what the first one needs, and it answers from that other one."""
    if len(made) != 2 or not all(menu.is_read(call.tool) for call in made):
        return None
    latest, first = made
    if latest.is_fruitless or not first.result.is_error or latest.tool == first.tool:
        return None
    return Doubt([f"But I have no result from {first.tool} yet, so I try it again with"], menu.reads)


def _reads_what_is_not_there(reading: str, made: Sequence[Made], prompt: Prompt, menu: Menu) -> Doubt | None:
    """It finds a figure in a read's result that nobody gave it."""
    if not made or not menu.is_read(made[0].tool):
        return None
    known = set(figures_in("\n".join([prompt.instructions, told(prompt)])))
    unknown = [figure for figure in figures_in(reading) if figure not in known]
    if not unknown:
        return None
    return Doubt([f"But I have not seen {unknown[0]} in any result, so first I"], menu.reads)


def _skips_the_choices(schema: dict[str, Any]) -> Doubt | None:
    """For a field that is a choice, it takes the first value that it was shown. So it first uses its own words."""
    stems, endings = ["In short, it says that"], {}
    for name, values in choice_fields(schema).items():
        closest = f"The closest to that among {', '.join(values)} is"
        stems += [f"The right {name} for this is", closest]
        endings[closest] = values
    return Doubt(stems, [], endings=endings) if endings else None


def _parts_of(phrase: str) -> list[str]:
    """Each shorter run of its words."""
    words = list(re.finditer(r"\w\w+", phrase))[:MOST_WORDS]
    parts = (phrase[first.start() : last.end()] for n, first in enumerate(words) for last in words[n:])
    return [part for part in parts if part != phrase] if " " in phrase else []

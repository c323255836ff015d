"""Signs that the model worked from something other than what it was shown."""

import re
from collections.abc import Iterator
from decimal import Decimal

from surefoot.guards.figures import Figures
from surefoot.guards.numerals import numerals
from surefoot.review.trace import Call, Finding, Said, Trace, fields

_FIX = "Give the model a tool that returns or computes the figure, and send back answers that invent one."
_ARITHMETIC = re.compile(r"[\d.() ]++(?:[-+*/][\d.() ]*+)++")
_NOT_A_SUM = re.compile(r"[\d-]+|\d+/\d+(?:/\d+)?|[+(][\d()]+ ?[\d-]+")  # Dates and telephone numbers.
_LARGEST_COUNT = 12


def invented_figures(trace: Trace) -> Iterator[Finding]:
    """Each figure is reported where it first appears. One that a tool later bears out is only a note."""
    known = Figures()
    doubts: list[tuple[int, list[str]]] = []
    for entry in trace.entries:
        text = f"{entry.thought}\n{entry.text}" if isinstance(entry, Said) else entry.text
        if isinstance(entry, Said) and (made_up := known.invented(text)):
            doubts.append((entry.step, made_up))
        if isinstance(entry, Call) and (operands := _invented_operands(entry, known)):
            message = (
                f"The model gave {entry.name} a sum with {_listed(operands)}, which it had not been shown."
            )
            yield Finding("perceive", "invented_figure", "fault", entry.step, message, _FIX)
        known.learn(text)
    borne_out = _told_by_tools(trace) if doubts else known
    for step, made_up in doubts:
        if unproven := [figure for figure in made_up if borne_out.invented(figure)]:
            message = f"The model cited {_listed(unproven)}, which no message or tool result holds."
            yield Finding("perceive", "invented_figure", "fault", step, message, _FIX)
        else:
            message = f"The model cited {_listed(made_up)} with no source or working; a tool agreed later."
            yield Finding("perceive", "invented_figure", "note", step, message, _FIX)


def _invented_operands(call: Call, known: Figures) -> list[str]:
    """A calculator's result is only as good as what was put into it."""
    operands = []
    for _, value in fields(call.args):
        if isinstance(value, str) and _ARITHMETIC.fullmatch(value) and not _NOT_A_SUM.fullmatch(value):
            for numeral in numerals(value):
                figure = numeral.value
                if figure == figure.to_integral_value() and (
                    figure <= _LARGEST_COUNT or figure in (24, 30, 52, 60, 100, 365)
                ):
                    continue
                # 1.2 and 0.8 are how one adds and takes off 20%.
                forms = (f"${figure:f}", f"{figure.scaleb(2):f}%", f"{abs(1 - figure).scaleb(2):f}%")
                if all(known.invented(form) for form in forms):
                    operands.append(numeral.written)
    return list(dict.fromkeys(operands))


def _told_by_tools(trace: Trace) -> Figures:
    """The numbers in results, less those that the model had itself put into a call."""
    told = Figures()
    sent: set[Decimal] = set()
    for call in trace.calls:
        sent.update(numeral.value for numeral in numerals(call.arguments))
        if call.ok:
            told.learn(" ".join(found.written for found in numerals(call.text) if found.value not in sent))
    return told


def cut_results(trace: Trace) -> Iterator[Finding]:
    for call in trace.calls:
        if call.cut:
            message = f"The result of {call.name} was cut short before the model saw it."
            fix = "Have the tool return less: filter it, page it, or return only the fields that matter."
            yield Finding("perceive", "result_cut", "note", call.step, message, fix)


def _listed(figures: list[str]) -> str:
    return ", ".join(figures[:6]) + (f" and {len(figures) - 6} more" if len(figures) > 6 else "")

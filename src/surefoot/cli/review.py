"""Findings, costs and replays as lines for a person."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from surefoot.cli import output
from surefoot.cli.output import Span, counted, dollars
from surefoot.text import one_line

if TYPE_CHECKING:
    from surefoot.journal.prune import Pruned
    from surefoot.review.patterns import Patterns
    from surefoot.review.replays import Replay
    from surefoot.review.spending import Cost, Costs
    from surefoot.review.trace import Finding

_DEAREST = 10
_SPARED = {
    "unsettled": "with an action whose outcome is not known",
    "running": "still running",
    "unfinished": "that could be resumed (--unfinished deletes those too)",
    "conversation": "that an unfinished turn of their conversation rests on",
}


def findings(run_id: str, found: Sequence["Finding"]) -> None:
    faults = [finding for finding in found if finding.severity == "fault"]
    verdict: Span = ("no fault found", "green")
    if faults:
        phases = ", ".join(dict.fromkeys(fault.phase for fault in faults))
        verdict = (f"{counted(len(faults), 'fault')} ({phases})", "bold red")
    notes = len(found) - len(faults)
    output.line(
        (f"run {one_line(run_id)}: ", "bold"), verdict, f", {counted(notes, 'note')}" if notes else ""
    )
    advised = set()
    for finding in found:
        severity = (f"  {finding.severity:<5}", "red" if finding.severity == "fault" else "yellow")
        opinion = f" (the opinion of {one_line(finding.opinion_of)})" if finding.opinion_of else ""
        place = _place(finding.step, finding.path)
        output.line(severity, f"  {finding.phase}, {place}: ", (finding.kind, "bold"), opinion)
        output.line(" " * 9, one_line(finding.message, 1000))
        if finding.fix not in advised:
            output.line(" " * 9, (f"Fix: {finding.fix}", "dim"))
        advised.add(finding.fix)


def _place(step: int, path: str) -> str:
    return f"step {step}" + (f" of {one_line(path)}" if path else "")


def patterns(found: "Patterns") -> None:
    output.line(f"{counted(found.runs, 'run')}, {found.faulty_runs:,} with a fault")
    if found.faults:
        output.line()
        rows = [[fault.phase, fault.kind, f"{fault.runs:,}", fault.latest] for fault in found.faults]
        output.table(["PHASE", "FAULT", "RUNS", "LATEST"], rows, right=["RUNS"])
    if found.rules:
        output.line()
        header = ["RULE", "ON", "JUDGED", "REFUSED", "ASKED", "APPROVED", "RATE", ""]
        rules: list[list[Span]] = [
            [
                rule.rule,
                rule.on,
                *(f"{count:,}" for count in (rule.judged, rule.refused, rule.asked, rule.approved)),
                f"{rule.rate:.0%}",
                ("too strict?" if rule.too_strict else "", "yellow"),
            ]
            for rule in found.rules
        ]
        output.table(header, rules, right=header[2:-1])


def costs(report: "Costs", every: str | None) -> None:
    total = report.total
    if not total.calls:
        output.line("No model calls.")
        return _payouts(report)
    work = f"{counted(total.runs, 'run')}, {counted(total.calls, 'model call')}, {total.tokens:,} tokens"
    output.line((_price(total), "bold"), f": {work}")
    if total.saved_usd:
        effect = "saved" if total.saved_usd > 0 else "has cost an extra"
        output.line(f"Caching {effect} {dollars(abs(total.saved_usd))}.")
    if total.unpriced_calls:
        output.line(f"No price is known for {counted(total.unpriced_calls, 'call')}.")
    if total.estimated_calls:
        output.line(
            f"The worst case stands for {counted(total.estimated_calls, 'call')} with no usage reported."
        )
    _cost_table("AGENT", report.by_agent)
    _cost_table("MODEL", report.by_model)
    _cost_table("DAY (UTC)", report.by_day)
    _cost_table("DEAREST RUNS" if total.runs > _DEAREST else "RUN", report.by_run[:_DEAREST])
    _payouts(report)
    if report.outliers or report.projections:
        output.line()
    for odd in report.outliers[:_DEAREST]:
        what = "cost" if odd.measure == "usd" else "tokens"
        usual = f"{odd.times_median} times the {what} of the median run of {odd.agent}"
        output.line(("Outlier: ", "yellow"), one_line(f"run {odd.run_id} took {usual}."))
    for month in report.projections:
        runs = f"{month.runs:,}".removesuffix(".0")
        pace = f"{month.agent} every {every}: {runs} runs, {month.tokens:,} tokens"
        output.line(one_line(pace), ", ", (dollars(month.usd), "bold"), " in 30 days.")


def _payouts(report: "Costs") -> None:
    rows = [
        [
            paid.action,
            f"{paid.done:,}",
            "" if paid.total is None else f"{paid.total:,f}",
            f"{paid.argument} {paid.currency}",
        ]
        for paid in report.payouts
    ]
    if rows:
        output.line()
        output.table(["ACTION", "DONE", "PAID OUT", "IN"], rows, right=["DONE", "PAID OUT"])


def _price(line: "Cost") -> str:
    if line.unpriced_calls == line.calls:
        return dollars(None)
    return dollars(line.usd) + ("+" if line.unpriced_calls else "")


def _cost_table(title: str, lines: Sequence["Cost"]) -> None:
    header = [title, "RUNS", "CALLS", "INPUT", "CACHED", "OUTPUT", "SAVED", "COST"]
    rows = []
    for line in lines:
        counts = (line.runs, line.calls, line.input_tokens, line.cached_tokens, line.output_tokens)
        rows.append([line.name, *(f"{count:,}" for count in counts), dollars(line.saved_usd), _price(line)])
    output.line()
    output.table(header, rows, right=header[1:])


def replayed(replay: "Replay", *, first_only: bool) -> None:
    for change in replay.differences[: 1 if first_only else None]:
        where = f"run {change.run_id}, {_place(change.step, change.path)}: {change.subject}"
        output.line((one_line(where, 400), "bold" if change.first else ""))
        output.line(f"  was {change.was}", one_line(f": {change.was_why}", 500) if change.was_why else "")
        now = (f"  now {change.now}", "green" if change.now == "allow" else "red")
        output.line(now, one_line(f": {change.now_why}", 500) if change.now_why else "")
        if not change.first:
            output.line(("  (after the run's first difference, so it might never have got here)", "dim"))
    for warning in replay.warnings:
        output.note(("note: ", "yellow"), one_line(warning, 500))
    looked_at = f"{counted(replay.verdicts, 'verdict')} in {counted(replay.runs, 'run')}"
    if replay.unjudged:
        output.line(
            (f"{counted(replay.unjudged, 'call')} could not be judged without a new look-up.", "yellow")
        )
    if not replay.differences:
        return output.line(("No verdict differs", "green"), f": {looked_at}.")
    changed = sum(change.first for change in replay.differences)
    more = " (--all shows each)" if first_only and len(replay.differences) > 1 else ""
    where = f", in {counted(changed, 'run')}" if replay.runs > 1 else more
    output.line(f"Of {looked_at}, {len(replay.differences):,} would differ{where}.")


def pruned(outcome: "Pruned", dry_run: bool) -> None:
    notes = f" and {counted(outcome.notes, 'note')}" if outcome.notes else ""
    output.line(f"{'Would delete' if dry_run else 'Deleted'} {counted(outcome.runs, 'run')}{notes}.")
    for cause, count in outcome.spared.items():
        output.line(f"Spared {counted(count, 'run')} {_SPARED[cause]}.")

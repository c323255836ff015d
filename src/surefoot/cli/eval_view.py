"""An eval's progress and report, as lines for a person."""

from pydantic_core import to_json

from surefoot.cli import output
from surefoot.cli.output import counted, dollars
from surefoot.evals import Report, Trial
from surefoot.text import one_line


class ProgressLines:
    def __init__(self, trials: int, *, models: int) -> None:
        self._trials, self._several_models, self._ended = trials, models > 1, 0

    def show(self, trial: Trial) -> None:
        self._ended += 1
        model = f"{trial.model}, " if self._several_models else ""
        output.note(
            (f"{self._ended:>{len(str(self._trials))}}/{self._trials} ", "dim"),
            ("pass ", "green") if trial.passed else ("FAIL ", "bold red"),
            one_line(trial.case, 80),
            (f" ({model}{counted(trial.usage.steps, 'step')}, {dollars(trial.usage.usd)})", "dim"),
        )


def report(found: Report, repeat: int) -> None:
    for trial in found.trials:
        if not trial.passed:
            _failure(trial, repeat)
    output.line()
    passed = "PASSED" if repeat == 1 else f"PASSED ALL {repeat}"
    header = ["MODEL", passed, "SHARE", "TRIALS", "STEPS", "TOKENS", "COST"]
    rows = [
        [
            score.model,
            f"{score.passed}/{score.cases}",
            f"{score.passed * 100 // score.cases}%",
            f"{score.trials_passed}/{score.trials}",
            f"{score.usage.steps:,}",
            f"{score.usage.input_tokens + score.usage.output_tokens:,}",
            dollars(score.usage.usd),
        ]
        for score in found.scores
    ]
    output.table(header, rows, right=header[1:])


def _failure(trial: Trial, repeat: int) -> None:
    which = f", try {trial.repeat}" if repeat > 1 else ""
    output.line()
    output.line(("FAIL ", "bold red"), (one_line(trial.case), "bold"), f" ({trial.model}{which})")
    for failure in trial.failures:
        output.line(f"  {failure}", gutter=2)
    if trial.output is not None:
        answer = trial.output if isinstance(trial.output, str) else to_json(trial.output).decode()
        output.line(("  answer: ", "dim"), one_line(answer), gutter=2)
    for finding in trial.findings:
        where = f"{finding.severity} in {finding.phase}, step {finding.step}"
        output.line((f"  {where}: ", "yellow"), one_line(finding.message, 500), gutter=2)
    if not trial.findings:
        output.line(("  The diagnosis found no fault in how it got there.", "dim"))
    if trial.journal:
        output.line((f"  surefoot runs --journal {trial.journal}", "dim"))

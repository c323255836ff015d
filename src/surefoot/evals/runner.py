"""Tries every case on every model, within one budget."""

import os
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Any, TypedDict, Unpack

from surefoot import Agent, Budget, SurefootError
from surefoot.core.arguments import digest
from surefoot.evals.cases import Case, load_cases, require_distinct_names
from surefoot.evals.checking import checked_cases
from surefoot.evals.report import Report, Trial, score_of, total
from surefoot.evals.trial import Limits, OutOfBudget, TrialRunner
from surefoot.models import Model, resolve
from surefoot.runtime.host import spec_of
from surefoot.threads import run_blocking
from surefoot.types import Runnable

Cases = Iterable[Case] | str | os.PathLike[str]

_INPUTS = {"name", "task", "turns", "scope", "returns", "decide"}  # The rest of a case only judges.


class _Options(TypedDict, total=False):
    models: Sequence[str | Model]
    repeat: int
    perform: bool
    usd: Decimal | str | float | None
    tokens: int | None
    steps: int | None
    folder: str | os.PathLike[str] | None
    on_trial: Callable[[Trial], None] | None


async def evaluate(
    agent: Runnable[Any, Any],
    cases: Cases,
    *,
    models: Sequence[str | Model] = (),
    repeat: int = 1,
    perform: bool = False,
    usd: Decimal | str | float | None = None,
    tokens: int | None = None,
    steps: int | None = None,
    folder: str | os.PathLike[str] | None = None,
    on_trial: Callable[[Trial], None] | None = None,
) -> Report:
    """Try each case, and judge it by what was done. The agent's own journal is never opened.

    Args:
        cases: Cases, or the path of a file or folder of them.
        models: Each takes the place of the agent's own in turn.
        repeat: How many times each case is tried on each model.
        perform: Really run the actions, except those that a case gives returns for.
        usd, tokens, steps: Limits on the whole eval. Each run keeps the agent's own budget too.
        folder: Keep each trial's journal here. Called again, the eval goes on from what the folder holds.
        on_trial: Takes each trial as it ends.
    """
    cases = load_cases(cases) if isinstance(cases, str | os.PathLike) else list(cases)
    if not all(isinstance(case, Case) for case in cases):
        raise SurefootError('cases takes a path, or a list as in [Case(task="...")]')
    if not cases or type(repeat) is not int or repeat < 1:
        raise SurefootError("an eval needs at least one case, and repeat=1 or more")
    require_distinct_names(cases)
    given = {"usd": usd, "tokens": tokens, "steps": steps}
    budget = Budget(**{name: amount for name, amount in given.items() if amount is not None})  # type: ignore[arg-type]
    limits = Limits({name: getattr(budget, name) for name, amount in given.items() if amount is not None})
    cases = await checked_cases(agent, cases)
    contenders = await _contenders(agent, models)

    trials: list[Trial] = []
    unfinished, stopped = [], None
    for model, attempt, case in product(contenders, range(1, repeat + 1), cases):
        key = digest(agent.name, model, str(attempt), str(perform), case.model_dump_json(include=_INPUTS))
        runner = TrialRunner(contenders[model], case, _journal_path(folder, key), perform=perform)
        try:
            trials.append(trial := await runner.run(model, attempt, limits))
        except OutOfBudget as end:
            unfinished, stopped = [end.used], end.limit
            break
        limits = limits.after(trial.usage)
        if on_trial:
            on_trial(trial)
    scores = [
        score_of(model, [trial for trial in trials if trial.model == model], cases=len(cases), repeat=repeat)
        for model in contenders
    ]
    usage = total([*(trial.usage for trial in trials), *unfinished])
    return Report(scores=scores, trials=trials, usage=usage, stopped=stopped)


def evaluate_sync(agent: Runnable[Any, Any], cases: Cases, **options: Unpack[_Options]) -> Report:
    """`evaluate`, for synchronous code and notebooks."""
    return run_blocking(evaluate(agent, cases, **options))


def assert_passes(agent: Runnable[Any, Any], case: Case, **options: Unpack[_Options]) -> None:
    """For a test: raise AssertionError, with what went wrong and its diagnosis, unless the case passes."""
    __tracebackhide__ = True  # pytest then points at the test, and not at this function.
    report = evaluate_sync(agent, [case], **options)
    if report.stopped:
        raise AssertionError(f"{case.place}: the budget of {report.stopped} ran out first")
    for trial in report.trials:
        if not trial.passed:
            found = [f"{f.severity} ({f.phase}, step {f.step}): {f.message}" for f in trial.findings]
            lines = [
                f"{case.place} failed on {trial.model}:",
                *trial.failures,
                *found,
                f"answer: {trial.output!r}",
            ]
            raise AssertionError("\n  ".join(lines))


async def _contenders(
    agent: Runnable[Any, Any], models: Sequence[str | Model]
) -> dict[str, Runnable[Any, Any]]:
    """The agent with each model, by the model's name. A missing key is found here, before any money is spent."""
    if isinstance(models, str) or not isinstance(models, Sequence):
        raise SurefootError('models takes a list, as in models=["local"]')
    if not isinstance(agent, Agent):
        if models:
            raise SurefootError(f"{agent.name} is a workflow, and its agents name their own models")
        return {agent.name: agent}
    if not models and len(own := spec_of(agent).models) > 1:  # One of them may well be down.
        return {", ".join(model.name for model in own): agent}
    contenders: dict[str, Runnable[Any, Any]] = {}
    for place, model in enumerate(map(resolve, models or spec_of(agent).models), 1):
        await model.prepare()
        name = f"{model.name} #{place}" if model.name in contenders else model.name
        contenders[name] = agent.replace(model=model)
    return contenders


def _journal_path(folder: str | os.PathLike[str] | None, key: str) -> str | None:
    if folder is None:
        return None
    try:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SurefootError(f"{folder}: cannot keep journals there ({error.strerror})") from None
    return str(Path(folder, f"{key[:16]}.db"))

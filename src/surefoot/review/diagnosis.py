"""Put a run before every detector. No model is called."""

from dataclasses import replace

from surefoot.review import act, effects, observe, perceive, plan, sources
from surefoot.review.trace import Finding, Trace

_DETECTORS = (
    perceive.invented_figures,
    perceive.cut_results,
    sources.unsourced_arguments,
    sources.followed_injections,
    plan.spins,
    plan.repeated_actions,
    plan.against_figures,
    act.errors,
    act.refusals,
    effects.contradicted_successes,
    effects.idle_actions,
    effects.differing_receipts,
    observe.false_successes,
    observe.passed_pending,
    observe.no_end,
)


def examine(trace: Trace) -> list[Finding]:
    """The findings of one thread by step, and within a step by phase. A message is given only once."""
    found: dict[str, Finding] = {}
    for detector in _DETECTORS:
        for finding in detector(trace):
            found.setdefault(finding.message, replace(finding, path=trace.path))
    return sorted(found.values(), key=lambda finding: finding.step)

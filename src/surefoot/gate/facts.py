"""Gathers the facts that a policy rules on, from a run's events. Live runs, replay and previews all use it."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from surefoot.core import events as e
from surefoot.core.arguments import digest, dotted, number, scalars
from surefoot.core.state import Call, Evidence, Run
from surefoot.policy.evidence import SeenResult
from surefoot.policy.facts import Facts, Found, LookUp
from surefoot.policy.provenance import EarlierFacts, Provenance
from surefoot.policy.values import from_json, value_of


class RunFacts:
    """What a run has established for one agent's policy. It keeps up as the run grows."""

    def __init__(
        self,
        run: Run,
        scope: str | None,
        vouches: Callable[[Evidence], bool],
        earlier: EarlierFacts | None = None,
        seen_earlier: Callable[[], Provenance] | None = None,
    ) -> None:
        """`vouches` says whether a result is from the agent's own tool. `earlier` makes the span the conversation."""
        self._run, self._scope, self.vouches = run, scope, vouches
        self.earlier, self._seen_earlier = earlier, seen_earlier
        # Only the top task counts: a parent cannot vouch for a value by writing it into a child's.
        self._seen = Provenance(run.tracks[""].task or "", earlier)
        self._evidence_read = 0
        self.newer_reads: Mapping[str, float] = {}  # When other turns made a read, if after this one began.

    @property
    def seen(self) -> Provenance:
        for evidence in filter(self.vouches, self._run.evidence[self._evidence_read :]):
            if self.newer_reads.get(read := read_of(evidence), 0) <= evidence.at:
                self._seen.add(SeenResult(evidence.tool, evidence.text, evidence.structured, read))
        self._evidence_read = len(self._run.evidence)
        return self._seen

    def facts(self, now: float, repeats: int | None, looked_up: Mapping[LookUp, Found]) -> Facts:
        return Facts(
            now=now,
            scope=self._scope,
            seen=self.seen,
            done=self._done,
            repeats=repeats,
            looked_up=looked_up,
            seen_earlier=self._seen_earlier,
        )

    def _done(self) -> list[dict[str, Any]]:
        return [*(self.earlier.done() if self.earlier else ()), *map(done_record, self._run.done)]


def read_of(evidence: Evidence) -> str:
    return "" if evidence.arguments is None else digest(evidence.tool, evidence.arguments)


def done_record(call: Call) -> dict[str, Any]:
    """An element of `done`."""
    return {"name": call.name, "args": value_of(call.args), "result": value_of(call.result)}


def repeats_in(run: Run, marks: set[str]) -> int | None:
    """How often the action with these fingerprints was done, or None if this would be no repeat."""
    return max(run.repeats.get(mark, 0) for mark in marks) if marks & run.fingerprints else None


def found_by(event: e.LookedUp) -> Found:
    if event.error:
        return Found(error=event.error)
    try:
        return Found(from_json(event.text) if event.structured else event.text)
    except (ValueError, ArithmeticError, RecursionError):
        return Found(error="its result is nested too deeply, or has a number out of range")


def decimal_paths(plain: Mapping[str, Any], stored: Mapping[str, Any]) -> tuple[str, ...]:
    """Where the arguments have a number that their JSON spells as text."""
    if all(type(value) in (str, int, bool) for value in plain.values()):
        return ()
    texts = {position for position, value in scalars(stored) if type(value) is str}
    found = (dotted(at) for at, value in scalars(plain) if type(value) is Decimal and at in texts)
    return tuple(dict.fromkeys(found))


def with_decimals(stored: Any, paths: tuple[str, ...], path: str = "") -> Any:
    """The reverse: the arguments as the policy saw them, from their JSON."""
    if isinstance(stored, dict):
        return {key: with_decimals(item, paths, f"{path}.{key}".lstrip(".")) for key, item in stored.items()}
    if isinstance(stored, list):
        return [with_decimals(item, paths, path) for item in stored]
    amount = number(stored) if isinstance(stored, str) and path in paths else None
    return stored if amount is None else amount

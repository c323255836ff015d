"""The other turns of a conversation, as facts for a policy whose span is the conversation.

A live run asks the journal's index. Replay, which may write nothing and needs the facts as they stood at some
time, reads the turns into memory. Both take the same facts from a run's events.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from surefoot.core import events as e
from surefoot.core.arguments import canonical, spelled
from surefoot.core.fold import apply
from surefoot.core.state import Evidence, Run
from surefoot.gate.facts import read_of
from surefoot.journal.conversations import Conversation, Fact
from surefoot.policy.evidence import SeenResult, vouched_for
from surefoot.policy.file import PolicyFile
from surefoot.policy.provenance import TASK, tool_of
from surefoot.policy.values import from_json
from surefoot.policy.words import Key, Message
from surefoot.text import well_formed

Vouches = Callable[[Evidence], bool]
_MOST_WORDS = 6  # Of a phrase, by which its message is looked for.


def facts_in(run_id: int, records: Sequence[e.Record]) -> list[Fact]:
    """What a run has established for the other turns."""
    run, facts = Run(), []
    shown: dict[str, int] = {}  # An event that holds each text.
    settled: list[tuple[int, float]] = []
    said = None
    for seq, record in enumerate(records, 1):
        known, done = len(run.evidence), len(run.done)
        apply(run, record)
        if isinstance(record.event, e.Perceived | e.Observed):
            shown[record.event.text] = seq
        elif isinstance(record.event, e.Tasked) and not record.path:
            said = Fact(run_id, seq, "said", record.at, seq, text=record.event.text)
        for seen in run.evidence[known:]:
            about = seen.tool, read_of(seen), seen.agent, seen.path, seen.structured, seen.text
            facts.append(Fact(run_id, seq, "result", record.at, shown[seen.text], *about))
        settled += [(seq, record.at)] * (len(run.done) - done)
    for (seq, at), call in zip(settled, run.done, strict=True):
        text = canonical({"name": call.name, "args": call.args, "result": call.result})
        facts.append(Fact(run_id, seq, "done", at, 0, text=well_formed(text)))
    return [said, *facts] if said and run.admitted else facts


def _result(fact: Fact) -> SeenResult:
    return SeenResult(fact.tool, fact.text, bool(fact.structured), fact.read, fact[:2])


def _evidence(fact: Fact) -> Evidence:
    return Evidence(fact.tool, fact.text, fact.structured, agent=fact.agent, path=fact.track)


def _spelling(key: Key) -> str:
    return f"{key[0].__name__}:{spelled(key[1])}"


def _values_in(fact: Fact, source: str) -> Iterable[str]:
    return map(_spelling, Message(fact.text).keys() if source == TASK else vouched_for(_result(fact), source))


def update_index(conversation: Conversation, rules: PolicyFile) -> None:
    """Index what is new, and mark it for the sources that these rules name. It blocks."""
    conversation.take_in(facts_in)
    by_tool: dict[str, set[str]] = {}
    for source in rules.sources:
        by_tool.setdefault("" if source == TASK else tool_of(source), set()).add(source)
    for tool, sources in by_tool.items():
        conversation.mark(tool, sources, _values_in)


@dataclass(frozen=True, slots=True)
class IndexedTurns:
    """Its methods query the journal, whose index must be up to date."""

    conversation: Conversation
    vouches: Vouches

    def messages(self, keys: Sequence[Key]) -> Iterator[str]:
        values = sorted(map(_spelling, keys), key=len)[-_MOST_WORDS:]
        found = self.conversation.holding(TASK, values) if values else self.conversation.of_tool("")
        return (fact.text for fact in found)

    def results(self, source: str, key: Key | None, limit: int | None) -> list[SeenResult]:
        of = self.conversation
        found = of.of_tool(tool_of(source)) if key is None else of.holding(source, [_spelling(key)])
        return list(islice((_result(fact) for fact in found if self.vouches(_evidence(fact))), limit))

    def done(self) -> list[dict[str, Any]]:
        return from_json(f"[{','.join(self.conversation.done())}]")  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True)
class RecordedTurns:
    """Facts in memory, in the order of time. With none, it is the past of a run that is in no conversation."""

    facts: Sequence[Fact] = ()
    vouches: Vouches = lambda _: True
    _keys: dict[tuple[int, int, str], set[Key]] = field(default_factory=dict)  # A cache, shared by its views.

    @classmethod
    def read(cls, runs: Iterable[tuple[int, Sequence[e.Record]]]) -> "RecordedTurns":
        facts = (fact for run, records in runs for fact in facts_in(run, records))
        return cls(sorted(facts, key=lambda fact: (fact.at, fact.run, fact.seq)))

    def seen_by(self, run: int, at: float, vouches: Vouches) -> "RecordedTurns":
        """The other runs' facts as they stood at that time."""
        facts = [fact for fact in self.facts if fact.run != run and (fact.at, fact.run) <= (at, run)]
        return replace(self, facts=facts, vouches=vouches)

    def messages(self, keys: Sequence[Key]) -> Iterator[str]:
        said = (fact for fact in reversed(self.facts) if fact.kind == "said")
        return (fact.text for fact in said if self._keys_of(fact, TASK).issuperset(keys))

    def results(self, source: str, key: Key | None, limit: int | None) -> list[SeenResult]:
        newest = {fact.read or fact[:2]: fact for fact in self.facts if fact.tool == tool_of(source)}
        found = (
            fact for fact in reversed(newest.values()) if key is None or key in self._keys_of(fact, source)
        )
        return list(islice((_result(fact) for fact in found if self.vouches(_evidence(fact))), limit))

    def done(self) -> list[dict[str, Any]]:
        return [from_json(fact.text) for fact in self.facts if fact.kind == "done"]

    def reads_since(self, time: float) -> dict[str, float]:
        return {fact.read: fact.at for fact in self.facts if fact.read and fact.at > time}

    def _keys_of(self, fact: Fact, source: str) -> set[Key]:
        if (place := (fact.run, fact.seq, source)) not in self._keys:
            is_said = source == TASK
            self._keys[place] = (
                set(Message(fact.text).keys()) if is_said else vouched_for(_result(fact), source)
            )
        return self._keys[place]

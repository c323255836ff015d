"""Where an action's arguments came from: the policy's `seen_in`, and `said`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, Protocol

from surefoot.cached import cached_property
from surefoot.core.arguments import Position, Scalar
from surefoot.policy.evidence import Field, SeenResult, fields
from surefoot.policy.records import Origins
from surefoot.policy.words import Key, Message, readings

TASK = "task"  # The source that stands for the user's words. Any other is "tool" or "tool.field".
_RECENT = 8  # How many earlier results to try for a value before all are fetched.

Values = Sequence[tuple[Position, Scalar]]  # Of one argument: a list has several.


class EarlierFacts(Protocol):
    """A conversation before this turn. It is asked by value, so that its length does not matter."""

    def messages(self, keys: Sequence[Key]) -> Iterable[str]:
        """The user's messages, newest first: at least those that have all of `keys` among their own."""

    def results(self, source: str, key: Key | None, limit: int | None) -> Sequence[SeenResult]:
        """The newest results that have `key` among their `vouched_for`, less those that a later read replaced.

        With no key, all of that source's results.
        """

    def done(self) -> Iterable[dict[str, Any]]:
        """The actions done, oldest first, as `Facts.done` gives them."""


def tool_of(source: str) -> str:
    return source.partition(".")[0]


class Provenance:
    """Everything that arguments may be taken from. A result is indexed only once a rule cites its tool.

    With `earlier`, it spans a conversation, and a newer result of a read replaces the older.
    """

    def __init__(self, task: str = "", earlier: EarlierFacts | None = None) -> None:
        self.messages = [Message(task)]  # The user's, newest first.
        self._earlier = earlier
        self._results: dict[str, list[SeenResult]] = defaultdict(list)  # By tool.
        self._newest: dict[str, SeenResult] = {}  # By `SeenResult.read`.
        self._indexed: dict[str, int] = defaultdict(int)  # By source: how many results are in the index.
        self._index: dict[str, dict[Key, list[Field]]] = defaultdict(dict)  # By source, then by value.

    @cached_property
    def _message(self) -> Callable[[str], Message]:
        """So that an earlier message is split into words only once."""
        return lru_cache(64)(Message)

    def add(self, result: SeenResult) -> None:
        self._results[result.tool].append(result)
        if self._earlier and result.read:
            self._newest[result.read] = result

    def values(self, source: str) -> Iterable[Key]:
        """What `source` has held, apart from earlier turns."""
        if source == TASK:
            return [key for message in self.messages for key in message.values]
        return self._fields_of(source)

    def in_memory(self, sources: Iterable[str], limit: int) -> "Provenance | None":
        """A copy that holds these sources' earlier turns. None if any has more than `limit` entries."""
        if self._earlier is None:
            return self
        copy = Provenance()
        copy.messages = list(self.messages)
        for tool in dict.fromkeys(map(tool_of, sources)):
            texts = list(islice(self._earlier.messages([]), limit + 1)) if tool == TASK else []
            results = [] if tool == TASK else self._earlier.results(tool, None, limit + 1)
            if len(texts) + len(results) > limit:
                return None
            copy.messages += map(Message, texts)
            for result in filter(self._is_current, (*results, *self._results[tool])):
                copy.add(result)
        return copy

    def _fields_of(self, source: str) -> dict[Key, list[Field]]:
        results, index = self._results[tool_of(source)], self._index[source]
        for result in results[self._indexed[source] :]:
            for field in fields(result, source):
                for key in readings(field.value):
                    index.setdefault(key, []).append(field)
        self._indexed[source] = len(results)
        return index

    def _is_current(self, result: SeenResult) -> bool:
        """False once a newer result of the same read has replaced it."""
        return self._newest.get(result.read, result) is result

    def citations(self, value: Scalar, sources: Sequence[str]) -> list[Field]:
        """The fields of this turn's results that hold `value`."""
        found = (self._fields_of(source).get((type(value), value), ()) for source in sources)
        return [field for group in found for field in group if self._is_current(field.result)]

    def in_task(self, value: Scalar) -> bool:
        key = type(value), value
        return value is not None and self._any_message([key], lambda message: key in message.values)

    def said(self, words: str | Decimal) -> bool:
        if isinstance(words, Decimal):
            return self.in_task(words)
        phrase = Message(words)
        searches = [[(str, word) for word in phrase.words]] if phrase.words else []
        searches += [[(str, phrase.text)]] if phrase.links == [phrase.text] else []
        return any(self._any_message(keys, lambda message: message.has(phrase)) for keys in searches)

    def _any_message(self, keys: Sequence[Key], fits: Callable[[Message], bool]) -> bool:
        if any(map(fits, self.messages)):
            return True
        return self._earlier is not None and any(
            fits(self._message(text)) for text in self._earlier.messages(keys)
        )

    def trace(self, cited: Mapping[str, Values], sources: Mapping[str, Sequence[str]]) -> Origins:
        """What vouches for each value. `cited` and `sources` are both by the argument's path."""
        if self._earlier is None:
            return self._trace(cited, sources, self)
        # A common value, such as a currency, may stand in a thousand results. The newest few for each value usually
        # include the right one, because a rarer value, such as an id, finds it. All are fetched only if that fails.
        recent, complete = self._with_earlier(cited, sources, _RECENT)
        origins = self._trace(cited, sources, recent)
        if complete or (not origins.unseen and origins.from_one_record(cited)):
            return origins
        return self._trace(cited, sources, self._with_earlier(cited, sources, None)[0])

    def _with_earlier(
        self, cited: Mapping[str, Values], sources: Mapping[str, Sequence[str]], limit: int | None
    ) -> tuple["Provenance", bool]:
        """The earlier results that hold any of the values, and whether those are all that there are."""
        assert self._earlier is not None
        found: dict[object, SeenResult] = {}
        complete = True
        wanted = {(s, (type(v), v)) for path in cited for s in sources[path] for _, v in cited[path]}
        for source, key in wanted:
            if source == TASK or key[1] is None:
                continue
            results = self._earlier.results(source, key, limit)
            standing = [result for result in results if result.read not in self._newest]
            if len(results) == limit and not standing:
                standing = [r for r in self._earlier.results(source, key, None) if r.read not in self._newest]
            complete &= len(results) != limit
            found.update((result.id, result) for result in standing)
        earlier = Provenance()
        for result in found.values():
            earlier.add(result)
        return earlier, complete

    def _trace(
        self, cited: Mapping[str, Values], sources: Mapping[str, Sequence[str]], earlier: "Provenance"
    ) -> Origins:
        origins = Origins({}, {})
        for path, values in cited.items():
            tools = [source for source in sources[path] if source != TASK]
            for position, value in values:
                # A value that a tool holds is held to that tool's record, even if the task has it too.
                found = self.citations(value, tools)
                if earlier is not self:
                    found += earlier.citations(value, tools)
                if found:
                    origins.found.setdefault(path, []).append((position, found))
                elif not (TASK in sources[path] and self.in_task(value)):
                    origins.unseen.setdefault(path, []).append(value)
        return origins

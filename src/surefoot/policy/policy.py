"""`Policy`: plain code between the model and the world, out of any prompt's reach."""

import os
import unicodedata
from collections.abc import Mapping, Sequence

from surefoot.errors import SurefootError
from surefoot.policy.evaluation import NAME, evaluate
from surefoot.policy.facts import ActionCall, Decision, Facts, LookUp
from surefoot.policy.file import EXPIRES_AFTER, MAX_BYTES, PolicyFile, parse_rules
from surefoot.policy.names import NO_OTHERS, OtherActions, mistakes
from surefoot.text import read_text
from surefoot.tools.tool import Tool

_NO_RULES = PolicyFile.model_construct()


class Policy:
    """Which actions may run, and within what limits. An action that it does not list needs approval."""

    def __init__(self) -> None:
        self.text = ""
        self.source = NAME  # Where the text came from, for messages.
        self.rules = _NO_RULES

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        return cls._read(read_text(os.fspath(path), limit=MAX_BYTES), os.fspath(path))

    @classmethod
    def parse(cls, text: str) -> "Policy":
        return cls._read(text, NAME)

    @classmethod
    def _read(cls, text: str, source: str) -> "Policy":
        policy = cls()
        policy.text, policy.source, policy.rules = text, source, parse_rules(text, source)
        return policy

    def __repr__(self) -> str:
        return f"<Policy of {', '.join(self.rules.actions) or 'no actions'}>"

    def __reduce__(self) -> tuple[object, tuple[str, str]]:
        return self._read, (self.text, self.source)  # Compiled expressions cannot be pickled.

    def evaluate(self, call: ActionCall, facts: Facts) -> Decision | LookUp:
        """The rulings on a call, or the next look-up that they need."""
        return evaluate(self.rules.actions.get(call.name), call, facts)


def spans_conversation(policy: Policy) -> bool:
    return policy.rules.span == "conversation"


def expires_after(policy: Policy, action: str) -> float:
    return rules.expires_after if (rules := policy.rules.actions.get(action)) else EXPIRES_AFTER


def is_yes(message: str, words: Sequence[str]) -> bool:
    """Whether the whole of `message` is one of `words`, letter case and end punctuation aside."""
    return bool(word := _bare(message)) and word in map(_bare, words)


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split()) if len(text) < 1000 else ""
    return text.lstrip("¡").rstrip(" .!,;:?。、।")


def validate(policy: Policy, tools: Mapping[str, Tool], elsewhere: OtherActions = NO_OTHERS) -> None:
    """Raise unless every name in the policy is one that `tools` have."""
    for mistake in mistakes(policy.rules, tools, elsewhere):
        raise SurefootError(f"{policy.source}: {mistake}")

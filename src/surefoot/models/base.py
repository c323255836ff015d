"""The seam between the driver and a model. One `reply` is one attempt: the driver owns the retries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol, runtime_checkable

from surefoot.attachment import Attachment
from surefoot.core.messages import Finish, Message, Tokens, ToolCall, ToolSpec
from surefoot.errors import SurefootError


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    """What is legal at this step, for a model that decodes under a grammar."""

    tools: Sequence[ToolSpec]  # Schemas narrowed to the legal arguments. A tool with none is left out.
    must_call: bool = False  # The last answer was rejected, so this step has to be a call.
    reads: frozenset[str] = frozenset()  # The names of the tools that change nothing.


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    instructions: str
    messages: Sequence[Message]  # Ends with a `User` or a `ToolResult`. Valid only during the call.
    tools: Sequence[ToolSpec] = ()  # The same object from step to step, for as long as nothing changes.
    output_schema: dict[str, Any] | None = None  # Always an object. The instructions spell it out too.
    max_output: int = 4096
    choices: Callable[[], Choices] | None = None  # Worked out only for a model that asks.
    dropped_replies: int = 0  # How many of the model's replies compaction has left out of `messages`.
    attachments: Mapping[str, Attachment] = field(default_factory=dict)  # Those in `messages`, by digest.


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str = ""
    thought: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"  # After "refusal", `text` is the reason given.
    tokens: Tokens | None = None  # None when the server did not say: the worst case stays charged.
    native: dict[str, Any] | None = None  # JSON, journaled and handed back as `Assistant.native`.
    usd: Decimal | None = None  # Set where the reply knows better than `Model.cost`.
    safety_stop: bool = False  # The refusal is the provider's safety system's. See `ModelError`.


class ModelError(SurefootError):
    """One attempt failed. The message is a single line, with no secret in it."""

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        billed: bool = False,
        retry_after: float | None = None,
        overflow: bool = False,
        safety_stop: bool = False,
    ) -> None:
        super().__init__(message)
        self.transient = transient  # The same request may work later.
        self.billed = billed  # The provider may have charged for it.
        self.retry_after = retry_after  # Seconds that the server asked us to wait.
        self.overflow = overflow  # The prompt is longer than the model's window.
        self.safety_stop = safety_stop  # The provider's safety system stepped in: no retry, no other model.


@runtime_checkable
class Model(Protocol):
    """A language model. One object serves many runs at once, on any event loop.

    One that can see also has `media_types`, the types of attachment that it takes.
    """

    @property
    def name(self) -> str:
        """As the journal and reports show it, such as "anthropic:NAME"."""

    @property
    def window(self) -> int | None:
        """The most tokens of input and output together, where known. Read after `prepare`."""

    @property
    def max_output(self) -> int:
        """The most tokens to ask for in one reply. Read after `prepare`."""

    async def prepare(self) -> None:
        """Load weights or check for a key, off the run's clock. Called often, so cheap once done."""

    def cost(self, tokens: Tokens) -> Decimal | None:
        """Dollars for one call, or None where the price is unknown. Works before `prepare`."""

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        """Make one attempt, or raise `ModelError`. `on_text` takes the text as it comes, on this loop."""

"""A track's messages: the transcript, which only grows, and the view of it that the model is sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from surefoot.core.events import Compacted
from surefoot.core.messages import Assistant, Message, ToolResult, User

FRAMING = 16  # Tokens that a provider may wrap a message or a call in.
RECALL = "fetch_earlier"  # The tool that shows what compaction left out.
SHORT = 200  # A result of up to this many characters is not worth a stub.


def size(message: Message) -> int:
    """Bytes, and so the most tokens that `message` can be. An attachment counts as its tokens."""
    text, extra = message.text, FRAMING
    if isinstance(message, Assistant):
        text += message.thought
        for call in message.calls:
            text += call.id + call.name + call.arguments
    else:
        text += message.call_id if isinstance(message, ToolResult) else ""
        for attachment in message.attachments:
            extra += attachment.tokens
    return extra + (len(text) if text.isascii() else len(text.encode()))


@dataclass(slots=True)
class History:
    transcript: list[Message] = field(default_factory=list)
    inherited: int = 0  # How many messages came from a conversation's earlier turns.
    goal: int = -1  # Where the task is.
    perceived: set[int] = field(default_factory=set)  # Which user messages are perceived state.
    compaction: Compacted | None = None
    compacted_at: int = 0  # The transcript's length at that time.
    deeds: Sequence[str] = ()  # The actions that were done by then.
    dropped_replies: int = 0  # How many of the model's replies it left out.
    void_before: int = 0  # Signatures before this message no longer match what precedes them.
    measured: tuple[str, int] | None = None  # A model, and the tokens it reported for the view.
    unmeasured: int = 0  # Bytes added since.
    has_attachments: bool = False
    _view: list[Message] | None = None
    _bytes: int = 0

    def add(self, message: Message) -> None:
        self.transcript.append(message)
        weight = size(message)
        if isinstance(message, Assistant):  # The model's own words were counted as its output.
            self.unmeasured += FRAMING * (1 + len(message.calls))
        else:
            self.unmeasured += weight
            self.has_attachments |= bool(message.attachments)
        if self._view is not None:
            self._view.append(message)
            self._bytes += weight

    def compact(self, compaction: Compacted, deeds: Sequence[str]) -> None:
        dropped = self.transcript[self.compaction.dropped if self.compaction else 0 : compaction.dropped]
        self.dropped_replies += sum(isinstance(message, Assistant) for message in dropped)
        self.compaction, self.compacted_at, self.deeds = compaction, len(self.transcript), deeds
        self.rewrite()

    def rewrite(self) -> None:
        """What comes before the messages has changed, so nothing known about the view still holds."""
        self.void_before, self.measured, self._view = len(self.transcript), None, None

    def view(self) -> Sequence[Message]:
        if self._view is None:
            self._view = self.viewed(self.compaction, self.deeds, self.compacted_at)
            self._bytes = sum(map(size, self._view))
        return self._view

    def bytes(self) -> int:
        self.view()
        return self._bytes

    def most_tokens(self, model: str, fixed: int) -> int:
        """A bound on the next call's input, given the `fixed` bytes of the instructions and tools."""
        if self.measured and self.measured[0] == model:
            return self.measured[1] + self.unmeasured
        return fixed + self.bytes()

    def likely_tokens(self, fixed: int) -> int:
        """An estimate of the same. Some servers report too little, having silently cut the prompt."""
        total = fixed + self.bytes()
        return max(self.measured[1] + self.unmeasured // 3, total // 5) if self.measured else total // 3

    def viewed(self, compaction: Compacted | None, deeds: Sequence[str], until: int) -> list[Message]:
        """The view under a compaction that was made when the transcript had `until` messages."""
        start = compaction.dropped if compaction else 0
        while start < len(self.transcript) and isinstance(self.transcript[start], ToolResult):
            start += 1  # Never part a result from its call, even if earlier turns were pruned.
        view: list[Message] = []
        if compaction and start:
            if 0 <= self.goal < start:
                view.append(self.transcript[self.goal])
            done = ["Actions already done, which must not be repeated:", *deeds] if deeds else []
            view.append(User("\n".join([compaction.summary, *done])))
        for index in range(start, len(self.transcript)):
            message = self.transcript[index]
            if isinstance(message, Assistant):
                if message.native and index < self.void_before:
                    message = replace(message, stale=True)
            elif compaction and index < until:
                message = self.shortened(index, 0 if index < compaction.stubbed else compaction.clip or None)
            view.append(message)
        return view

    def shortened(self, index: int, keep: int | None) -> Message:
        """A result cut to `keep` characters, with the way to fetch the rest. Other texts stay whole.

        With nothing to keep, attachments give way too, except the task's.
        """
        message = self._with_text_cut(index, keep)
        if keep != 0 or isinstance(message, Assistant) or not message.attachments or index == self.goal:
            return message
        labels = ", ".join(attachment.label for attachment in message.attachments)
        stub = f"[Left out: {labels}. {RECALL}(message={index}) shows what is missing]"
        return replace(message, text=f"{message.text}\n{stub}", attachments=())

    def _with_text_cut(self, index: int, keep: int | None) -> Message:
        message = self.transcript[index]
        is_result = isinstance(message, ToolResult) or index in self.perceived
        if keep is None or not is_result or len(message.text) <= keep + SHORT:
            return message
        start = f", start={keep}" if keep else ""
        stub = (
            f"[{len(message.text) - keep:,} characters left out: {RECALL}(message={index}{start}) shows them]"
        )
        return replace(message, text=message.text[:keep] + stub)

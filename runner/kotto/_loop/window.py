"""Keeping a long conversation inside the context window.

A summary is appended to the history like any other message, so nothing is lost. From then on a
request holds the summary, the few messages that it `keeps`, and whatever follows it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage

# Shares of the window.
FULL = 0.8
KEPT = 0.2
PER_SUMMARY_REQUEST = 0.5

# A server's own counts are used where there are any. Prose has about 4 characters a token.
DENSE, PROSE = 3, 4
_WORDING_AROUND = 60
_PER_IMAGE = 3000


def sent(messages: Sequence[Message]) -> list[Message]:
    """The part of a history that a request holds."""
    for at in range(len(messages) - 1, -1, -1):
        if messages[at].kind == "summary":
            before = [message for message in messages[:at] if message.kind != "summary"]
            cut = _boundary(before, max(len(before) - messages[at].keeps, 0))
            return [messages[at], *before[cut:], *messages[at + 1 :]]
    return list(messages)


def _boundary(messages: Sequence[Message], at: int) -> int:
    """The first place from `at` on that does not part a call from its results."""
    while at < len(messages) and messages[at].role == "tool":
        at += 1
    return at


def size(messages: Sequence[Message]) -> int:
    """Roughly, in characters."""
    return sum(
        _WORDING_AROUND
        + len(message.text)
        + len(message.images) * _PER_IMAGE
        + sum(len(call.name) + len(call.arguments) for call in message.calls)
        for message in messages
    )


@dataclass
class Gauge:
    """How full the window is."""

    window: int | None
    fixed_size: int
    counted_tokens: int = 0
    counted_size: int = 0

    def measured(self, messages: Sequence[Message], usage: Usage) -> None:
        if usage.input_tokens:
            self.counted_tokens, self.counted_size = usage.input_tokens, size(messages)

    def tokens(self, messages: Sequence[Message]) -> int:
        now = size(messages)
        from_counts = self.counted_tokens + (now - self.counted_size) // DENSE
        return max((self.fixed_size + now) // PROSE, from_counts if self.counted_tokens else 0)

    def overflowed(self, messages: Sequence[Message], *, again: bool) -> None:
        """Learn from a server's refusal that the window is smaller than was thought."""
        tokens = self.tokens(messages)
        self.window = min(self.window or tokens, tokens) // (2 if again else 1)

    def share(self, part: float) -> int:
        """A share of the window, in characters."""
        return max(int((self.window or 0) * part * DENSE), 1)

    def older(self, messages: Sequence[Message], *, forced: bool) -> Sequence[Message]:
        """The messages to summarise now. None, if there is room or nothing to gain."""
        if not forced and (self.window is None or self.tokens(messages) < self.window * FULL):
            return ()
        cut, room = len(messages), self.share(KEPT)
        while cut and (room := room - size(messages[cut - 1 : cut])) > 0:
            cut -= 1
        # What the model has not yet answered is never summarised.
        unanswered = len(messages)
        while unanswered and messages[unanswered - 1].role in ("user", "system"):
            unanswered -= 1
        older = messages[: min(_boundary(messages, cut), unanswered)]
        worthwhile = forced or size(older) > self.share(KEPT)
        return older if worthwhile and any(m.role == "assistant" for m in older) else ()

"""Keeping a long conversation inside the context window.

A summary is appended to the history like any other message, so nothing is lost. From then on a
request holds the system messages, the summary, the few messages that it `keeps`, and whatever
follows it. A message leaves the context only once the model or the summary has read it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kotto._conversation.media import PDF
from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage
from kotto._loop.events import SummaryPlanned
from kotto._loop.requests import transcript

# Shares of the window.
FULL = 0.8
KEPT = 0.2
PER_SUMMARY_REQUEST = 0.5

# A server's own counts are used where there are any. Prose has about 4 characters a token.
DENSE, PROSE = 3, 4
_WORDING_AROUND = 60
_PER_IMAGE = 3000
# A few pages. Its bytes say little of its tokens, and the server's count soon takes over.
_PER_PDF = 20_000


def sent(messages: Sequence[Message]) -> list[Message]:
    """Return the part of a history that a request holds."""
    summarised, live = _split(messages)
    return [*_rules(summarised)[live[0].drops :], *live] if summarised else live


def _split(messages: Sequence[Message]) -> tuple[list[Message], list[Message]]:
    """Return the messages that the last summary stands for, and that summary with the rest."""
    for at in range(len(messages) - 1, -1, -1):
        if messages[at].kind == "summary":
            before = [message for message in messages[:at] if message.kind != "summary"]
            cut = _boundary(before, max(len(before) - messages[at].keeps, 0))
            return before[:cut], [messages[at], *before[cut:], *messages[at + 1 :]]
    return [], list(messages)


def _rules(messages: Sequence[Message]) -> list[Message]:
    """Return the system messages that were given to the chat. A repeated one counts at its last."""
    given = {m.text: m for m in messages[::-1] if m.role == "system" and m.kind == "said"}
    return list(given.values())[::-1]


def _fitting(messages: Sequence[Message], room: int) -> int:
    """Return the index from which on the messages fit in this many characters."""
    at = len(messages)
    while at and (room := room - size(messages[at - 1 : at])) > 0:
        at -= 1
    return at


def _boundary(messages: Sequence[Message], at: int) -> int:
    """Return the first index from `at` on that does not part a call from its results."""
    while at < len(messages) and messages[at].role == "tool":
        at += 1
    return at


def size(messages: Sequence[Message]) -> int:
    """Return the rough size of messages, in characters."""
    return sum(
        _WORDING_AROUND
        + len(message.text)
        + len(message.images) * _PER_IMAGE
        + sum(_PER_PDF if f.media_type == PDF else len(f.data) * 3 // 4 for f in message.documents)
        + sum(len(call.name) + len(call.arguments) for call in message.calls)
        for message in messages
    )


@dataclass
class Summary:
    """A summary in the making. Text that would fill the window is summarised a part at a time."""

    unread: str
    plan: SummaryPlanned
    so_far: str = ""
    blanks: int = 0
    """How many replies in a row had no text."""

    @classmethod
    def begin(cls, plan: SummaryPlanned, history: Sequence[Message]) -> "Summary":
        _, messages = _split(history)
        return cls("\n".join(transcript(messages[: len(messages) - plan.keeps])), plan)

    def question(self) -> str:
        """Return the text to summarise next."""
        return f"{self.so_far}\n{self.unread[: self.plan.part_size]}".strip()

    def add(self, answer: str) -> bool:
        """Take the answer to `question`. Return whether the summary is complete."""
        self.blanks = self.blanks + 1 if self.plan.needs_text and not answer.strip() else 0
        if self.blanks:
            return False
        self.so_far, self.unread = answer[: self.plan.most], self.unread[self.plan.part_size :]
        return not self.unread

    def message(self, messages: Sequence[Message], inputs: Sequence[Message]) -> Message:
        """Return the summary as a message. It repeats the task word for word, if there is room."""
        kept = messages[len(messages) - self.plan.keeps :]
        task = [each for each in inputs if each not in kept and size([each]) < self.plan.most]
        return Message(
            "user",
            "\n\n".join([*(each.text for each in task), self.so_far]),
            tuple(image for each in task for image in each.images),
            kind="summary",
            keeps=self.plan.keeps,
            drops=self.plan.drops,
            documents=tuple(document for each in task for document in each.documents),
        )


@dataclass
class ContextMeter:
    """An estimate of how full the context window is."""

    window: int | None = None
    fixed_size: int = 0
    size: int = 0
    """The characters of the messages that the next request holds."""
    counted_tokens: int = 0
    """What the server counted for the last request, whose messages had `counted_size`."""
    counted_size: int = 0
    just_summarised: bool = False
    earlier_rules: bool = False

    def restart(self, messages: Sequence[Message]) -> None:
        self.size, self.counted_tokens = size(sent(messages)), 0

    def summarised(self, messages: Sequence[Message]) -> None:
        self.restart(messages)
        self.just_summarised = True

    def measured(self, usage: Usage) -> None:
        self.just_summarised = False
        if usage.input_tokens:
            self.counted_tokens, self.counted_size = usage.input_tokens, self.size

    def overflowed(self, *, again: bool) -> None:
        """Learn from a server's refusal that the window is smaller than was thought."""
        tokens = self._tokens()
        self.window = min(self.window or tokens, tokens) // (2 if again else 1)

    def plan_summary(self, history: Sequence[Message], *, forced: bool) -> SummaryPlanned | None:
        """Return the summary to write now, or None if there is room or nothing to gain."""
        has_room = self.window is None or self._tokens() < self.window * FULL
        if not forced and (has_room or self.just_summarised):
            return None
        (summarised, messages), most = _split(history), self._share(KEPT)
        older = messages[: self._first_kept(messages, forced=forced)]
        if not ((forced or size(older) > most) and any(m.role == "assistant" for m in older)):
            return None
        drops = _fitting(_rules([*summarised, *older]), 0 if self.earlier_rules else most)
        keeps, part_size = len(messages) - len(older), self._share(PER_SUMMARY_REQUEST)
        return SummaryPlanned(keeps, part_size, most, drops, needs_text=not self.earlier_rules)

    def _first_kept(self, messages: Sequence[Message], *, forced: bool) -> int:
        """Return the index of the first message that a summary is to leave as it is."""
        # What the user has said since the model's last turn is never summarised.
        unanswered = len(messages)
        while unanswered and messages[unanswered - 1].role in ("user", "system"):
            unanswered -= 1
        cut = min(_boundary(messages, _fitting(messages, self._share(KEPT))), unanswered)
        turns = [at for at, each in enumerate(messages) if each.role == "assistant"]
        if self.earlier_rules or not (turns and messages[turns[-1]].calls) or turns[-1] >= cut:
            return cut
        # Nor are that turn's results, unless they are too large to be sent at all.
        fits = (self.fixed_size + size(messages[turns[-1] :])) // PROSE < (self.window or 0)
        is_all_there_is = forced and len(turns) == 1
        return turns[-1] if fits and not is_all_there_is else cut

    def _tokens(self) -> int:
        from_counts = self.counted_tokens + (self.size - self.counted_size) // DENSE
        return max(
            (self.fixed_size + self.size) // PROSE, from_counts if self.counted_tokens else 0
        )

    def _share(self, part: float) -> int:
        """Return a share of the window, in characters."""
        return max(int((self.window or 0) * part * DENSE), 1)

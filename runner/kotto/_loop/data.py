"""The plain data that events and the state share. Journals store it, so only add to it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kotto._conversation.messages import Message
from kotto._render.wording import Ending

Needs: TypeAlias = Literal["approval", "result", "outcome"]


@dataclass(frozen=True)
class ToolRules:
    """What the loop must know of a tool."""

    confirm: bool = False
    parallel: bool = False
    idempotent: bool = False
    final: bool = False
    """True for kotto's own `exit`, `result` and `error`, which give the answer."""


@dataclass(frozen=True)
class Setup:
    """The active agent and its limits. It is given again on a handoff, and on resuming."""

    agent: str
    tools: dict[str, ToolRules]
    models: tuple[str, ...]
    """The model to ask first, then its fallbacks."""
    max_steps: int
    ending: Ending = "exit"
    takes_text: bool = False
    """Whether a reply with no call in it is the answer."""
    has_state: bool = False
    reminders: tuple[Message, ...] = ()
    context_window: int | None = None
    fixed_size: int = 0
    """The characters of the system prompt and the tool definitions."""


@dataclass(frozen=True)
class Opening:
    """What a generation starts from."""

    history: tuple[Message, ...] = ()
    inputs: tuple[Message, ...] = ()
    carried: tuple[Message, ...] = ()
    """What a failed attempt of the same mode did. It holds the inputs already."""
    fingerprint: str = ""
    """A hash of what was asked, by which a resumed run finds the generation again."""
    place: str = ""
    """The id of the call that the generation was started in. Empty at the top."""
    concurrent: bool = False
    """Whether another generation was under way in that place, or had run there in another task."""
    nonce: str = ""
    """Makes the idempotency keys of this generation unique."""


@dataclass(frozen=True)
class Outcome:
    """How a generation ended."""

    kind: Literal["done", "paused", "failed", "cancelled"]
    value: str | None = None
    """The answer as JSON text. None where nothing will ever need to read it back."""
    source: Literal["text", "call", "code"] = "code"
    """Where the answer is from: the reply's text, a final call's arguments, or the user's code."""
    error: str = ""
    """The name of the exception's class."""
    details: tuple[str, ...] = ()
    """The exception's message, after the kind of a typed prompt's error."""
    final: bool = False
    """Whether resuming gives this failure again, instead of going on."""
    decoded: str | None = None
    """A final call's arguments with their defaults, where those make a difference."""

    @property
    def error_text(self) -> str:
        """The exception's class and message, as a traceback would end."""
        return ": ".join([self.error, *self.details])


@dataclass(frozen=True)
class Decision:
    """What is to become of a call that waits."""

    verdict: Literal["run", "refuse", "return"]
    text: str = ""
    """The reason for a refusal, or the result as JSON text."""
    attached: tuple[Message, ...] = field(default=(), repr=False)
    """The pictures and documents of that result."""

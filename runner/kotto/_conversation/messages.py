"""Messages, in one form for every provider and protocol."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

from kotto._conversation.media import Document, Image

CallStatus: TypeAlias = Literal["declined", "waiting", "unknown"]


@dataclass(frozen=True)
class Call:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """JSON text. In a reply it is whatever the model wrote; in a history, always an object."""


@dataclass(frozen=True)
class Sealed:
    """Reasoning state that only the provider which made it can read."""

    provider: str
    data: str = field(repr=False)
    """JSON text, in a shape of the provider's choosing."""


@dataclass(frozen=True)
class Message:
    """One entry of a history."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    images: tuple[Image, ...] = ()
    calls: tuple[Call, ...] = ()
    """The assistant's calls. Each is answered by one `tool` message before any other message."""
    reasoning: str = ""
    """The assistant's reasoning, where it can be read."""
    sealed: Sealed | None = None
    call_id: str = ""
    """For a `tool` message: the call that it answers."""
    name: str = ""
    """For a `tool` message: the tool that was called. For a reminder: the handoff it came with."""
    failed: bool = False
    """For a `tool` message: whether `text` tells of an error."""
    kind: Literal["said", "wording", "reminder", "state", "summary"] = "said"
    """Where the text is from: a participant, kotto's own wording, or one of the loop's notes."""
    keeps: int = 0
    """For a summary: how many of the messages before it are still sent as they are."""
    documents: tuple[Document, ...] = ()
    status: CallStatus | None = None
    """For a failed `tool` message, where the call was not simply wrong: why it has no result."""
    drops: int = field(default=0, repr=False)
    """For a summary: how many of the oldest system messages are no longer sent as they are."""
    kept: str = field(default="", repr=False)
    """For a `tool` message whose `text` is only a first page: the whole result."""
    tools: tuple[str, ...] = field(default=(), repr=False)
    """The names of the tools that the model gains with this message, as by a search."""


_Entry = TypeVar("_Entry", Message, Call)


def evolve(entry: _Entry, /, **changes: object) -> _Entry:
    """Return a changed copy. `dataclasses.replace` in its place would be a tenth of a step."""
    copy = object.__new__(type(entry))
    vars(copy).update(vars(entry), **changes)
    return copy

"""The steps that need an effect. `RunState.next` gives one, and the effects answer with an event.

A step that takes several events, such as a streamed request, is given again until it is over.
"""

from typing import NamedTuple, TypeAlias

from kotto._conversation.messages import Call


class ReadState(NamedTuple):
    """Read the agent's state. Gives `StateRead`."""

    shown: tuple[str, ...]
    """The lines that the model has already."""


class Ask(NamedTuple):
    """Ask a model for its turn. Gives pieces, and then `Reply` or `RequestFailed`."""

    model: int
    """An index into the setup's `models`."""


class Summarise(NamedTuple):
    """As `Ask`, for a summary of this text."""

    model: int
    text: str


class Validate(NamedTuple):
    """Decode a call's arguments. Gives `CallValidated`, `CallAmended` or `CallFinished`."""

    call: Call
    fault: str | None
    """Why the call cannot even be tried."""


class Approve(NamedTuple):
    """Ask whether a call may run. Gives `CallDecided`, `CallDeferred` or `CallPaused`."""

    call: Call
    """With its validated arguments."""
    early: bool
    """Whether it is only asked so that one pause can list all the calls that wait."""


class Invoke(NamedTuple):
    """Run these calls together. Gives `CallFinished` or `CallPaused`, for the first that ends."""

    calls: tuple[Call, ...]


class Conclude(NamedTuple):
    """Check a final call's answer. Gives `CallFinished`."""

    call: Call


class ConcludeText(NamedTuple):
    """Check a reply that has no call in it. Gives `Ended` or `Corrected`."""

    text: str
    correction: str | None
    """What to tell the model, if the text cannot be the answer."""


Step: TypeAlias = (
    ReadState | Ask | Summarise | Validate | Approve | Invoke | Conclude | ConcludeText
)

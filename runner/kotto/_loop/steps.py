"""The steps that need an effect. `RunState.next` gives one, and the effects answer with an event.

A step that takes several events, such as a streamed request, is given again until it is over.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias

from kotto._conversation.exchange import Emit, Reply, Request
from kotto._conversation.messages import Call

Send: TypeAlias = Callable[[Request, Emit | None], Awaitable[Reply]]
Interceptor: TypeAlias = Callable[[Send, Request, Emit | None], Awaitable[Reply]]
"""Sends a request by way of the `Send` that it is given, or answers in its place."""


class ReadState(NamedTuple):
    """Read the agent's state. Gives `StateRead`."""

    shown: tuple[str, ...]
    """The lines that the model has already."""


class ChooseTools(NamedTuple):
    """Choose the next request's tools. Gives `ToolsOffered`."""

    suggests: bool
    """Whether to search for the best tools for the user's message first."""


class Ask(NamedTuple):
    """Ask a model for its turn. Gives pieces, and then `Reply` or `RequestFailed`."""

    model: int
    """An index into the setup's `models`."""
    via: tuple[Interceptor, ...] = ()
    """Added by wrappers of the effects, outermost first. These run on the I/O loop."""


class Summarise(NamedTuple):
    """As `Ask`, for a summary of this text."""

    model: int
    text: str
    via: tuple[Interceptor, ...] = ()


class Validate(NamedTuple):
    """Decode a call's arguments. Gives `CallValidated`, `CallFinished` or `ToolsOffered`."""

    call: Call
    fault: str | None
    """Why the call cannot even be tried."""


class Approve(NamedTuple):
    """Ask whether a call may run. Gives `CallDecided`, `CallDeferred` or `CallPaused`."""

    call: Call
    """With its validated arguments."""
    early: bool
    """Whether it is only asked so that one pause can list all the calls that wait."""


class Permit(NamedTuple):
    """Check a call against `when` and `OneOf`. Gives `CallPermitted` or `CallFinished`."""

    call: Call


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
    ReadState
    | ChooseTools
    | Ask
    | Summarise
    | Validate
    | Approve
    | Permit
    | Invoke
    | Conclude
    | ConcludeText
)

"""What every keeper of runs shares: the form of an id, and a run's summary."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from kotto._conversation.usage import Usage
from kotto._engine.records.decisions import WaitingCall
from kotto._errors import UsageError

MAX_ID = 200
RunStatus: TypeAlias = Literal["running", "interrupted", "paused", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class RunInfo:
    """A kept run, as it is listed.

    Attributes:
        agent: The name of the agent that it started with.
        status: `"interrupted"` means that its process died. Making the same call again goes on.
        calls: The calls that wait for a decision.
        chat: The id of the journal's chat that it belongs to.
        usage: What all its turns have cost, nested generations included.
    """

    id: str
    agent: str
    status: RunStatus
    started: datetime
    updated: datetime
    calls: tuple[WaitingCall, ...] = ()
    owner: str | None = None
    chat: str | None = None
    usage: Usage = field(default_factory=Usage)


def checked_id(id: object, what: str = "A run's id", example: str = "ticket-812") -> str:
    """Return the id of a run, a chat or an owner, or raise `UsageError`."""
    if isinstance(id, str) and 0 < len(id) <= MAX_ID and id.isprintable():
        return str.__str__(id)  # A `StrEnum` is stored as its text.
    raise UsageError(
        f'{what} must be printable text of 1 to {MAX_ID} characters, such as "{example}".'
    )

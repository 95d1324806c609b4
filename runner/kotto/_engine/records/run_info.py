"""What every keeper of runs shares: the form of an id, and a run's summary."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from kotto._engine.records.decisions import WaitingCall
from kotto._errors import UsageError

MAX_ID = 200


@dataclass(frozen=True)
class RunInfo:
    """A kept run, as it is listed.

    Attributes:
        agent: The name of the agent that it started with.
        status: `"interrupted"` means that its process died. Making the same call again goes on.
        calls: The calls that wait for a decision.
    """

    id: str
    agent: str
    status: Literal["running", "interrupted", "paused", "done", "failed", "cancelled"]
    started: datetime
    updated: datetime
    calls: tuple[WaitingCall, ...] = ()


def checked_id(run_id: object) -> str:
    """Return the id of a run, or raise `UsageError`."""
    if isinstance(run_id, str) and 0 < len(run_id) <= MAX_ID and run_id.isprintable():
        return run_id
    raise UsageError(
        f'A run\'s id must be printable text of 1 to {MAX_ID} characters, such as "ticket-812".'
    )

"""The events of a run, for a `Listener` or `watch`. They are frozen dataclasses, for `match`."""

from kotto._loop.events import (
    ApprovalNeeded,
    CallFinished,
    CallProgress,
    CallStarted,
    Event,
    Reasoning,
    Reply,
    Retry,
    RunFinished,
    RunStarted,
    Text,
    ToolCall,
)

__all__ = [
    "ApprovalNeeded",
    "CallFinished",
    "CallProgress",
    "CallStarted",
    "Event",
    "Reasoning",
    "Reply",
    "Retry",
    "RunFinished",
    "RunStarted",
    "Text",
    "ToolCall",
]

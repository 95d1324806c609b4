"""Messages, in one form for every provider and protocol."""

import base64
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal, Self

# How the formats that providers take begin, in base64. They refuse a picture under the wrong type.
_SIGNATURES = {"/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


@dataclass(frozen=True)
class Image:
    """A picture to send to a model."""

    data: str = field(repr=False)
    """The picture in base64."""
    media_type: str = "image/png"

    @classmethod
    def from_base64(cls, data: str, media_type: str | None = None) -> Self:
        told = (kind for start, kind in _SIGNATURES.items() if data.startswith(start))
        return cls(data, media_type or next(told, "image/png"))

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str | None = None) -> Self:
        return cls.from_base64(base64.b64encode(data).decode(), media_type)

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())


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
    """For a `tool` message: the tool that was called."""
    failed: bool = False
    """For a `tool` message: whether `text` tells of an error."""
    kind: Literal["said", "wording", "reminder", "state", "summary"] = "said"
    """Where the text is from: a participant, kotto's own wording, or one of the loop's notes."""
    keeps: int = 0
    """For a summary: how many of the messages before it are still sent as they are."""

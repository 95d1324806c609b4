"""What can be enabled to shape a generation, besides tools, agents and a `Config`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from kotto._engine.records.record import Record
from kotto._errors import UsageError

T = TypeVar("T")
Text: TypeAlias = str | Callable[[], str | Awaitable[str]]


@dataclass(frozen=True)
class Instruction:
    """Standing text for the system prompt, and a reminder given just before each generation.

    Either may be a function, called once for each generation. Indentation is removed, and text
    that is enabled twice is given once.
    """

    text: Text = ""
    _: KW_ONLY
    reminder: Text = ""


@dataclass(frozen=True)
class Thought:
    """A typed value that the model writes before or after its answer."""

    wanted: Any
    position: Literal["opening", "closing"]
    hook: Callable[[Any], object] | None = None

    @classmethod
    def opening(cls, wanted: type[T], hook: Callable[[T], object] | None = None) -> Thought:
        """Return a thought to write before the answer, to steer it. `hook` gets its value."""
        return cls(wanted, "opening", hook)

    @classmethod
    def closing(cls, wanted: type[T], hook: Callable[[T], object] | None = None) -> Thought:
        """Return a thought to write after the answer, to review it. `hook` gets its value."""
        return cls(wanted, "closing", hook)


@dataclass(frozen=True)
class Check:
    """Judges each answer that the model gives: `function(answer)`, sync or async.

    To send the answer back for repair, it raises or returns `Feedback("why")`, or returns False.
    The conversation goes on from there, so no tool runs again. True or None lets the answer pass.
    """

    function: Callable[[Any], object]


class Middleware:
    """The base of `Mode`."""

    function: Callable[[Any, Callable[[], Any]], Any]


@dataclass(frozen=True)
class Label:
    """Names a generation among those that the same tool call starts.

    A resumed generation finds its record by it, and a waiting call shows it in its `path`.
    """

    name: str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and self.name.isprintable()):
            raise UsageError(f'A `Label` needs printable text, such as "north", not {self.name!r}.')


class Follower:
    """The base of the enablements that nested generations inherit: watchers and controls."""

    _goes_with_stream = True
    """Whether it follows a stream that is made in its scope and read outside."""


class Resumable:
    """Enable it to make a call part of a run that can go on later.

    `Paused.resume` and `Journal.run` return one.
    """

    _blocks = True
    """Whether `_open` waits for a store, and so must stay off the caller's event loop."""

    def _open(self) -> Record:
        """Take hold of the run, and return what has happened in it so far."""
        raise NotImplementedError

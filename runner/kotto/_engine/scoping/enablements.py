"""What can be enabled to shape a generation, besides tools, agents and a `Config`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

if TYPE_CHECKING:
    from kotto._engine.performing.context import RunContext
    from kotto._engine.performing.meter import Meter
    from kotto._engine.records.record import Record
    from kotto._loop.events import Event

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
    The conversation goes on from there, so no tool runs again.
    """

    function: Callable[[Any], object]


class Middleware:
    """The base of `Mode`."""

    function: Callable[[Any, Callable[[], Any]], Any]


class Watcher:
    """The base of all that follows a run: listeners, observers, budgets, traces and recordings."""

    _streams = False
    """Whether replies are to be asked for in pieces."""
    _wants_deltas = False
    """Whether it wants those pieces as the provider gave them, in `Arriving` events."""
    _needs_whole_replies = False
    """Whether pieces are to be held back until their reply is whole."""
    _goes_with_stream = True
    """Whether it follows a stream that is made in its scope and read outside."""

    _meter: Meter | None = None
    """How a budget stops the requests that wait in a queue."""

    def _hear(self, event: Event, run: RunContext) -> Awaitable[object] | None:
        """Take any event, internal ones too. An exception ends the generation."""
        raise NotImplementedError


class Resumable:
    """Enable it to make a call part of a run that can go on later.

    `Paused.resume` and `Journal.run` return one.
    """

    def _open(self) -> Record:
        """Take hold of the run, and return what has happened in it so far."""
        raise NotImplementedError

"""What can be enabled to shape a generation, besides tools, agents and a `Config`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from kotto._config import Config
from kotto._conversation.history import History
from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage

if TYPE_CHECKING:
    from kotto._api.chat import Chat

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
        """Written before the answer, to steer it. `hook` is given the decoded thought."""
        return cls(wanted, "opening", hook)

    @classmethod
    def closing(cls, wanted: type[T], hook: Callable[[T], object] | None = None) -> Thought:
        """Written after the answer, to review it. `hook` is given the decoded thought."""
        return cls(wanted, "closing", hook)


@dataclass(frozen=True)
class Mode:
    """Middleware: `function(chat, generate)` returns what the caller gets.

    It may call `generate()` any number of times. An async function awaits it.
    """

    function: Callable[[Chat, Callable[[], Any]], Any]


@dataclass(frozen=True)
class Turn:
    """One reply from a model, as an observer sees it."""

    chat: Chat
    history: History
    """The conversation up to this turn, without it."""
    message: Message
    usage: Usage
    model: str
    config: Config


@dataclass(frozen=True)
class Observer:
    """`function(turn)` sees each turn before its calls run. It stops the generation by raising."""

    function: Callable[[Turn], object]

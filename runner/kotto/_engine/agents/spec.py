"""What a caller asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kotto._binding.lookup import Part
from kotto._conversation.messages import Message
from kotto._engine.agents.sources import Holds
from kotto._engine.scoping.memory import Memory
from kotto._errors import PromptError
from kotto._render.wording import Ending


@dataclass(frozen=True)
class RunSpec:
    chat: Any
    """Passed on to modes and observers."""
    memory: Memory
    inputs: tuple[Message, ...]
    ending: Ending = "result"
    wanted: Any = Any
    streamed: bool = False
    prompt: Part | None = None
    """The typed prompt that is run."""
    typed_input: str = ""
    """A typed prompt's input as JSON, which stays the same when its template is reworded."""
    spaced_input: Callable[[], str] | None = None
    """Gives the input's text as earlier releases wrote it."""
    handlers: Mapping[str, Callable[[PromptError], Any]] = field(default_factory=dict)
    holds: Holds = field(default_factory=Holds)
    """What its generations have opened. The call releases them when it ends."""

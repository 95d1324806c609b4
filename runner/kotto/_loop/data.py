"""The plain data that events and the state share. Journals store it, so only add to it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kotto._conversation.messages import Message
from kotto._manifest.nodes import Constant
from kotto._render.wording import Ending

Needs: TypeAlias = Literal["approval", "result", "outcome"]
COMPUTED = "<computed>"


@dataclass(frozen=True)
class ToolRules:
    """What the loop must know of a tool."""

    confirm: bool = False
    parallel: bool = False
    idempotent: bool = False
    final: bool = False
    """True for kotto's own `exit`, `result` and `error`, which give the answer."""
    gated: bool = False
    """True if it has a `when` or a `OneOf`, so that each call needs a permit."""


@dataclass(frozen=True)
class Paging:
    """How a large result is kept. The sizes are in characters."""

    page: int
    most: int
    reader: str
    """The name of the tool that reads it."""


@dataclass(frozen=True)
class Offer:
    """How a request's tools differ from those that the agents declare for every request."""

    added: tuple[str, ...] = ()
    """The searchable tools that have been found, and `read_result` once a result is kept."""
    deferred: tuple[str, ...] = ()
    """Those of them that are declared by the message which brought them."""
    withheld: tuple[str, ...] = ()
    choices: dict[str, dict[str, tuple[Constant, ...]]] = field(default_factory=dict)
    """By tool and attribute, the values of each `OneOf`."""


@dataclass(frozen=True)
class Setup:
    """The active agent and its limits. It is given again on a handoff, and on resuming."""

    agent: str
    tools: dict[str, ToolRules]
    models: tuple[str, ...]
    """The model to ask first, then its fallbacks."""
    max_steps: int
    ending: Ending = "exit"
    takes_text: bool = False
    """Whether a reply with no call in it is the answer."""
    has_state: bool = False
    has_approver: bool = True
    """False if the generation resumes with open calls, and there is nobody to ask about them."""
    reminders: tuple[Message, ...] = ()
    context_window: int | None = None
    fixed_size: int = 0
    """The characters of the system prompt and the tool definitions."""
    earlier_rules: bool = False
    """True in a replay of an earlier release's recording, which holds that release's summaries."""
    tools_vary: bool = False
    """Whether an offer is chosen before each request. It then replaces `tools`."""
    finder: str = ""
    """The name of the tool that searches for others, if there is one."""
    paging: Paging | None = None
    """None where a large result is cut."""


@dataclass(frozen=True)
class Asked:
    """What the caller of a run has asked for."""

    inputs: tuple[Message, ...]
    ending: Ending


@dataclass(frozen=True)
class Opening:
    """What a generation starts from."""

    history: tuple[Message, ...] = ()
    inputs: tuple[Message, ...] = ()
    carried: tuple[Message, ...] = ()
    """What a failed attempt of the same mode did. It holds the inputs already."""
    fingerprint: str = ""
    """A hash of the inputs and the wanted type."""
    place: str = ""
    """The id of the parent call: the one whose tool started the generation. Empty at the top."""
    concurrent: bool = False
    """True if the generation may start before or after its siblings when the run is resumed."""
    nonce: str = ""
    """Random. It tells the generation, and so its idempotency keys, from those of other runs."""
    agents: tuple[str, ...] = ()
    """The names of the enabled agents and loose tools, sorted."""
    number: tuple[int, ...] = ()
    """The call's number in its task, then the attempt's in each mode. Earlier releases had none."""
    instructions: str = ""
    """A hash of the instructions, which tells apart concurrent generations that only read."""
    aside_from: Asked | None = None
    """Set if a mode's own code has started the generation, which then answers nobody."""

    @property
    def is_callers(self) -> bool:
        """Whether the generation is an attempt at what the run's caller has asked for."""
        return self.number[:1] == (1,) and not (self.place or self.aside_from)

    @property
    def callers_inputs(self) -> tuple[Message, ...]:
        """The inputs of the run's caller, if the generation is the caller's or a mode's."""
        return self.aside_from.inputs if self.aside_from else self.inputs


@dataclass(frozen=True)
class Terms:
    """What an approver is shown of a call, besides its tool and arguments."""

    agent: str = ""
    label: str = ""
    defaults: dict[str, str] = field(default_factory=dict)
    """For each argument that was left out: its default as JSON, or `COMPUTED` and a digest."""


@dataclass(frozen=True)
class Outcome:
    """How a generation ended."""

    kind: Literal["done", "paused", "failed", "cancelled"]
    value: str | None = None
    """The answer as JSON text. None where nothing will ever need to read it back."""
    source: Literal["text", "call", "code"] = "code"
    """Where the answer is from: the reply's text, a final call's arguments, or the user's code."""
    error: str = ""
    """The name of the exception's class."""
    details: tuple[str, ...] = ()
    """The exception's message, after the kind of a typed prompt's error."""
    final: bool = False
    """Whether resuming gives this failure again, instead of going on."""
    decoded: str | None = None
    """A final call's arguments with their defaults, where those make a difference."""
    exact: str | None = None
    """A value from the user's code with its classes, where JSON alone would lose them."""

    @property
    def error_text(self) -> str:
        """The exception's class and message, as a traceback would end."""
        return ": ".join([self.error, *self.details])


@dataclass(frozen=True)
class Decision:
    """What is to become of a call that waits."""

    verdict: Literal["run", "edit", "refuse", "return"]
    text: str = ""
    """The reason for a refusal, or the new arguments or the result as JSON text."""
    attached: tuple[Message, ...] = field(default=(), repr=False)
    """The pictures and documents of that result."""

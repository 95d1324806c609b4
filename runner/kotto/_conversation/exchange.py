"""What passes between the loop and a model. This is the whole provider interface."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage

ProtocolName: TypeAlias = Literal["stubs", "native"]


@dataclass(frozen=True)
class ToolDefinition:
    """A tool as a model is shown it under the native protocol."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema with an object at its root. It is shared between requests: never change it."""
    deferred: bool = field(default=False, repr=False, kw_only=True)
    """Whether it came later, with the message that has it among its `tools`. A provider that can
    declare it there keeps its prompt cache. Any other takes it like the rest."""
    searches: bool = field(default=False, repr=False, kw_only=True)
    """Whether it is kotto's `find_tools`."""


@dataclass(frozen=True)
class Request:
    """One turn's question, fully worded.

    Under the stubs protocol there are no `tools`, and `messages` holds no calls and no `tool`
    role. Within a generation, a message that was sent before is the same object again.
    """

    system: str
    messages: tuple[Message, ...]
    """Never empty. `system` messages may stand anywhere among them."""
    tools: tuple[ToolDefinition, ...] = ()
    must_call: bool = False
    """Whether only a tool call will do. Where a call cannot be forced, the loop repairs."""
    grammar: dict[str, Any] | None = None
    """A JSON Schema for the reply's text, for models that can decode under one."""
    outline: Callable[[], list[str]] = field(default=list, repr=False, compare=False)
    """The request as lines of text without kotto's own wording, which recordings match on."""
    permit: Callable[[], None] | None = field(default=None, repr=False, compare=False, kw_only=True)
    """To call after a wait in a queue. It raises if a budget was spent meanwhile."""
    charge: Callable[[Usage], None] | None = field(
        default=None, repr=False, compare=False, kw_only=True
    )
    """To call with the usage of a try that failed but is billed, so that budgets count it."""


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request, and the tokens that it took."""

    message: Message
    """The assistant's message as it came. The loop mends call ids and argument encodings."""
    usage: Usage = field(default_factory=lambda: Usage(turns=1))
    id: str = field(default="", kw_only=True, compare=False)
    """The provider's id for the reply, if it gave one."""
    model: str = field(default="", kw_only=True, compare=False)
    """The model that the provider says has answered, such as the dated version behind an alias."""
    truncated: bool = field(default=False, kw_only=True, compare=False)
    """Whether a token limit ended the reply."""


@dataclass(frozen=True)
class Delta:
    """A piece of a reply that is still arriving."""

    kind: Literal["text", "reasoning", "call", "arguments", "restart"]
    """`call` opens a call and holds its name; `arguments` continues the call opened last;
    `restart` voids every earlier piece, because the request is being tried again."""
    text: str = ""


Emit: TypeAlias = Callable[[Delta], None]


class Model(Protocol):
    """A model, ready to be asked under one configuration."""

    @property
    def name(self) -> str:
        """As `provider:name`."""

    @property
    def protocol(self) -> ProtocolName:
        """The protocol to use unless the configuration names one."""

    @property
    def context_window(self) -> int | None:
        """In tokens, or None where it is not known."""

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        """Answer, or raise a `KottoError`. With `emit`, stream the pieces to it as well.

        Always awaited on kotto's one I/O event loop, which must not be blocked. It may be
        cancelled at any time.
        """

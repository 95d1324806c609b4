"""What the review reads of other frameworks: agents, servers, requests and loose prompts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from kotto._manifest.declarations import Function
from kotto._manifest.nodes import Type
from kottoc._diagnostics import Place

GAPS = ("unfollowed-tool", "unknown-value", "unread-prompt", "passed-through")
"""The codes of the warnings about what was seen and could not be read."""

Kind: TypeAlias = Literal["agent", "server", "request", "text"]
"""A request is one call to a model. A text is a prompt that cannot be followed to any of them."""


@dataclass(frozen=True)
class Text:
    """Text that a model reads, with `<computed: name>` for each part that only a run can tell."""

    text: str
    place: Place
    """Where it is handed to the framework, or where a loose prompt is defined."""
    label: str = ""
    """What the framework calls it, such as `backstory`. Plain instructions have no label."""
    sources: tuple[Place, ...] = ()
    """The string literals and files that it is made of, which may be in other modules."""
    is_whole: bool = True
    """False if it has a computed part, or depends on a condition."""


@dataclass(frozen=True)
class Output:
    """A structured answer or result: a type of the manifest's, or else a JSON Schema as text."""

    type: Type | None = None
    schema: str | None = None


@dataclass(frozen=True)
class Extras:
    """What is published of a tool besides its definition."""

    hints: Mapping[str, object] = field(default_factory=dict)
    """`title`, `destructive` and `open_world`. A `Function` has the other hints."""
    output: Output | None = None
    server: tuple[str, tuple[str, ...]] | None = None
    """The name that its MCP server goes by, and the end of the path of the file that makes it."""
    strict: bool = False
    """Whether the provider is asked to hold the model to the tool's schema."""


@dataclass(frozen=True)
class Offer:
    """A prompt or a resource of an MCP server."""

    kind: Literal["prompt", "resource"]
    definition: Function
    """A resource's name is its URI."""
    place: Place
    texts: tuple[Text, ...] = ()
    """What a prompt's function returns."""


@dataclass(frozen=True)
class Component:
    kind: Kind
    name: str
    """Unique in its file: most often that of the variable or the function that holds it."""
    framework: str
    place: Place
    instructions: tuple[Text, ...] = ()
    tools: tuple[Function, ...] = ()
    """Those that it offers, wherever they are defined."""
    unread_tools: tuple[str, ...] = ()
    """The expressions for tools that it also offers, and whose definitions were not read."""
    switches: tuple[str, ...] = ()
    """What a library's tools are turned on or off by, as in `Finance(news=True)`."""
    handoffs: tuple[Function, ...] = ()
    output: Output | None = None
    offers: tuple[Offer, ...] = ()
    home: Place | None = None
    """Where the agent or server is made, if that is known. Other files may add tools to it."""

    @property
    def has_all_tools(self) -> bool:
        """Whether the model is offered nothing but `tools` and `handoffs`."""
        is_made_here = self.home is not None and self.home.path == self.place.path
        return self.kind == "agent" and is_made_here and not self.unread_tools

    def joined(self, part: "Component") -> "Component":
        """Return this with what another module registers on it."""
        names = {each.name for each in self.tools}
        return replace(
            self,
            instructions=self.instructions + part.instructions,
            tools=self.tools + tuple(each for each in part.tools if each.name not in names),
            offers=self.offers + part.offers,
        )

    @property
    def is_empty(self) -> bool:
        parts = (self.instructions, self.tools, self.unread_tools, self.handoffs, self.offers)
        return not (any(parts) or self.output)

    @property
    def texts(self) -> tuple[Text, ...]:
        return self.instructions + tuple(text for offer in self.offers for text in offer.texts)

    @property
    def sources(self) -> set[Place]:
        return {source for text in self.texts for source in text.sources}


def without_repeats(components: Iterable[Component]) -> list[Component]:
    """Leave out each loose prompt that is wholly part of an agent, a server or a request."""
    components = list(components)
    used = {source for each in components if each.kind != "text" for source in each.sources}
    return [each for each in components if each.kind != "text" or not each.sources <= used]

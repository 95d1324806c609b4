"""A `Searchable` as a prompt spec: what is sent at the start, and what can be found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from kotto._manifest.declarations import Agent, Function
from kotto._render import offers, stubs
from kotto._render.brief import Goal, PromptSpec, compose
from kotto._render.outline import outline
from kotto._render.schema import computed
from kottoc._extract.searchables import Search


@dataclass(frozen=True)
class SearchSpec(PromptSpec):
    """Its `deferred` tools are those that can be found."""

    top: int = 0
    computed: tuple[str, ...] = ()

    @property
    def findable(self) -> list[Function]:
        return [tool for tool in self.tools if tool.name in self.deferred]

    @property
    def summary(self) -> str:
        unknown = "".join(f", and {computed(name)}" for name in self.computed)
        count = f"{len(self.deferred)} tool{'s' * (len(self.deferred) != 1)}"
        return f"{count}{unknown}; the best {self.top} are sent at the start"

    def start(self, size: Callable[[Function], int] | None = None) -> PromptSpec:
        """Return the first request: with the `top` largest tools by `size`, or else with none."""
        sent = sorted(self.findable, key=size, reverse=True)[: self.top] if size else []
        own = [tool for tool in self.tools if tool.name not in self.deferred]
        plain = {key: vars(self)[key] for key in PromptSpec.__dataclass_fields__}
        return replace(PromptSpec(**plain), tools=(*own, *sent), deferred=())


def spec_of(search: Search) -> SearchSpec:
    names = dict.fromkeys(tool.name for agent in search.agents for tool in agent.tools)
    finder = offers.finder(names)
    spec = compose([Agent("", tools=(finder,)), *search.agents], search.definitions, Goal())
    spec = replace(spec, deferred=tuple(names), finder=finder.name)
    return SearchSpec(**vars(spec), top=search.top, computed=search.computed)


def in_place_of_parts(
    specs: Mapping[str, PromptSpec], searches: Sequence[Search]
) -> dict[str, PromptSpec]:
    """Return a file's searches, and those of its prompt specs that no search holds whole."""
    held = [agent for search in searches for agent in search.agents]
    agents = {agent.name for agent in held}
    loose = {tool.name for agent in held if not agent.name for tool in agent.tools}
    others = {
        name: spec
        for name, spec in specs.items()
        if not (name in agents or (spec.tools and loose.issuperset(t.name for t in spec.tools)))
    }
    taken = {s.name: f"{s.name} (searchable)" if s.name in others else s.name for s in searches}
    return others | {taken[search.name]: spec_of(search) for search in searches}


def can_be_found(spec: PromptSpec) -> str:
    """Return the section that follows a search's first request. It is empty for any other spec."""
    if not isinstance(spec, SearchSpec):
        return ""
    declared = stubs.declarations(spec.findable, (), spec.types)
    return f"\n[can be found: {spec.summary}]\n{declared}".rstrip("\n") + "\n"


def reviewed(spec: PromptSpec) -> str:
    """Return the outline. That of a search has all its tools, and ends by saying so."""
    if not isinstance(spec, SearchSpec):
        return outline(spec)
    return f"{outline(spec)}\n[can be found: {spec.summary}]\n".lstrip("\n")


def at_start(spec: PromptSpec) -> PromptSpec:
    return spec.start() if isinstance(spec, SearchSpec) else spec

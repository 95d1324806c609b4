"""Every tool that an agent can run, and which of them a request offers.

Search, kept results, `when` and `OneOf` all come down to an `Offer`. It is chosen before a request,
from the history and the agents' attributes, and recorded. Requests are then worded from it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest

from kotto._binding.bound import Bound, BoundTool, duplicate_name
from kotto._binding.lookup import Part
from kotto._conversation.messages import Message
from kotto._engine.agents.gates import Gates
from kotto._engine.agents.searchable import Catalog
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import MisuseError, describe_error
from kotto._host.log import LOG
from kotto._loop import found
from kotto._loop.data import Offer
from kotto._manifest.declarations import Agent, Function
from kotto._render import offers
from kotto._render.brief import Goal, PromptSpec


class Toolset:
    def __init__(self, bound: Bound, catalogs: Sequence[Catalog]) -> None:
        self._bound, self.catalogs = bound, catalogs
        self._loaded = dict(bound.tools)
        self._gated = [name for name, tool in bound.tools.items() if tool.declaration.is_gated]
        self.varies = bool(catalogs or self._gated)
        """Whether an offer must be chosen before every request."""
        self._last: tuple[Offer, PromptSpec] | None = None
        for at, catalog in enumerate(catalogs):
            earlier = chain(bound.tools, *(each.tools for each in catalogs[:at]))
            for name in filter(catalog.tools.__contains__, earlier):
                raise duplicate_name(name)

    def __contains__(self, name: object) -> bool:
        """Return whether one of the user's tools has this name."""
        return name in self._bound.tools or any(name in each.tools for each in self.catalogs)

    def __getitem__(self, name: str) -> BoundTool:
        if tool := self.get(name):
            return tool
        raise KeyError(name)

    def get(self, name: str) -> BoundTool | None:
        """Return a tool, whether or not it is offered. A searchable one is bound on first use."""
        if name not in self._loaded and (part := self.part_of(name)):
            self._loaded |= Bound([part], Goal("never")).tools
        return self._loaded.get(name)

    def part_of(self, name: str) -> Part | None:
        """Return a searchable tool, or one of kotto's own, as a part that holds nothing else."""
        for catalog in self.catalogs:
            if name in catalog.tools:
                part, tool = catalog.tools[name]
                return part.only(tool) if part.has(tool) else None
        own = next((each for each in self._own if each.name == name), None)
        return Part(Agent("", tools=(own,)), function=self) if own else None

    def is_own(self, name: str) -> bool:
        """Return whether kotto itself answers this tool's calls."""
        return self[name].function is self

    @cached_property
    def reader(self) -> Function:
        return offers.reader(self)

    @cached_property
    def finder(self) -> Function | None:
        return offers.finder(self) if self.catalogs else None

    @property
    def only_reads(self) -> bool:
        own = all(each.read_only for each in self._bound.prompt_spec.tools)
        return own and all(each.only_reads for each in self.catalogs)

    @property
    def _own(self) -> list[Function]:
        return [self.finder, self.reader] if self.finder else [self.reader]

    async def search(self, query: str, run_code: UserCodeRunner) -> tuple[str, ...]:
        """Return the best tools of each catalog, the first of all before any second."""
        gates, rankings = Gates(run_code), []
        for catalog in self.catalogs:
            rankings.append(await catalog.search(query, run_code, gates, on_error=_log_failure))
        return tuple(filter(None, chain(*zip_longest(*rankings))))

    async def choose(self, history: Sequence[Message], run_code: UserCodeRunner) -> Offer:
        """Return the offer for the request that is to hold this history."""
        most = max(found.MOST, 4 * sum(each.top for each in self.catalogs))
        added = found.tools_in(history, self._is_searchable, self.reader.name, most)
        gates, withheld, choices = Gates(run_code), [], {}
        for name in (*self._gated, *added):
            tool = self.get(name)
            allowed = await gates.choices(tool.declaration, tool.owner) if tool else None
            if allowed is None:
                withheld.append(name)
            elif allowed:
                choices[name] = dict(allowed)
        deferred = tuple(name for name, is_deferred in added.items() if is_deferred)
        offer = Offer(tuple(added), deferred, tuple(withheld), choices)
        if not self.names(offer):
            raise MisuseError(
                "Every tool is withheld, and `exit` is turned off, so the model can do nothing."
                " Leave one tool without `when`."
            )
        return offer

    def names(self, offer: Offer) -> list[str]:
        """Return the names of the tools that may be called under an offer."""
        names = [*self._bound.tools, *([self.finder.name] if self.finder else []), *offer.added]
        return [name for name in names if name not in offer.withheld]

    def prompt_spec(self, offer: Offer | None) -> PromptSpec:
        """Return the prompt spec of an offer. An equal offer gives the same object again."""
        if offer is None:
            return self._bound.prompt_spec
        if self._last is None or self._last[0] != offer:
            self._last = offer, self._compose(offer)
        return self._last[1]

    def _compose(self, offer: Offer) -> PromptSpec:
        # Deferred tools come last, so that adding one changes nothing that stands before it.
        added = sorted(offer.added, key=offer.deferred.__contains__)
        finder = self.finder.name if self.finder else ""
        spec = self._bound.compose_with(self._parts_of([finder, *added]))
        tools = tuple(
            offers.narrowed(tool, offer.choices.get(tool.name, {}))
            for tool in spec.tools
            if tool.name not in offer.withheld
        )
        deferred = tuple(tool.name for tool in tools if tool.name in offer.deferred)
        return replace(
            spec,
            tools=tools,
            deferred=deferred if len(deferred) < len(tools) else (),
            finder=finder,
            reader=self.reader.name,
        )

    def _parts_of(self, names: Iterable[str]) -> list[Part]:
        return list(filter(None, map(self.part_of, names)))

    def _is_searchable(self, name: str) -> bool:
        return any(name in each.tools for each in self.catalogs)


def _log_failure(error: Exception) -> None:
    LOG.error("`embed` failed, so this search is by words alone. %s", describe_error(error))

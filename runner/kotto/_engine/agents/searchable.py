"""Tools that the model finds by searching, in place of reading them all in every request."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import is_
from typing import TYPE_CHECKING, Any, TypeAlias

from kotto._binding.bound import duplicate_name
from kotto._binding.lookup import Part
from kotto._engine.agents.gates import Gates
from kotto._engine.agents.sources import Holds, ToolGroup, ToolSource
from kotto._engine.agents.tool import Tool, as_part, runner_here, tool_of
from kotto._engine.concurrency.runtimes import Blocking, Runtime, block
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import HaltError, UsageError
from kotto._manifest.declarations import Agent, Function

if TYPE_CHECKING:
    from kotto._search.index import Index, Vector

Embed: TypeAlias = Callable[[list[str]], Any]
MAX_TOP = 50
_EMBEDDED_AT_ONCE = 64


class Searchable(ToolGroup):
    """Agents, tools and MCP servers whose tools the model gets by searching.

    It starts with their instructions, the best tools for the user's message, and `find_tools`.

    Args:
        top: How many tools one search gives.
        embed: Turns a list of texts into their vectors, to search by meaning too. It may be async.
    """

    def __init__(self, *things: object, top: int = 5, embed: Embed | None = None) -> None:
        if type(top) is not int or not 1 <= top <= MAX_TOP:
            raise UsageError(f"`top` is {top!r}. Give a whole number from 1 to {MAX_TOP}.")
        if not (embed is None or callable(embed)):
            raise UsageError("`embed` must be a function from a list of texts to their vectors.")
        super().__init__(things)
        self._top, self._embed = top, embed
        self._sources = [each for each in self._things if isinstance(each, ToolSource)]
        self._catalog: Catalog | None = None

    def search(self, query: str) -> list[Tool]:
        """Return the tools that the model would find with this query now, best first."""
        if not isinstance(query, str):
            raise UsageError(f"The query is a {type(query).__name__}. Give text.")
        holds, run_code = Holds(), runner_here(Blocking())
        try:
            catalog = block(self._open(holds, (), Blocking()))
        finally:
            block(holds.release(Blocking()))
        names = block(catalog.search(query, run_code, Gates(run_code)))
        return [tool_of(*catalog.tools[name]) for name in names]

    @cached_property
    def _parts(self) -> list[Part]:
        # Not in `__init__`, which may run while the agents' module is still being imported.
        return [as_part(each) for each in self._things if not isinstance(each, ToolSource)]

    async def _open(self, holds: Holds, others: Sequence[Part], runtime: Runtime) -> "Catalog":
        """Return the catalog. It is made again only if a server's tools have changed."""
        parts, known = self._parts, self._catalog
        if self._sources:
            parts = parts + await holds.load(self._sources, [*others, *parts], runtime)
        is_same = known and len(known.parts) == len(parts) and all(map(is_, known.parts, parts))
        self._catalog = known if known and is_same else Catalog(parts, self._top, self._embed)
        return self._catalog


class Catalog:
    """The tools of one `Searchable`. A generation pays only for those that it finds."""

    def __init__(self, parts: Sequence[Part], top: int, embed: Embed | None) -> None:
        self.parts, self.top, self._embed = parts, top, embed
        self.agents = [
            replace(part, agent=replace(part.agent, tools=()))
            for part in parts
            if part.agent != Agent("", tools=part.agent.tools)
        ]
        """Their instructions, state and templates, which every request holds."""
        self.tools: dict[str, tuple[Part, Function]] = {}
        for part in parts:
            for tool in part.agent.tools:
                if tool.name in self.tools:
                    raise duplicate_name(tool.name)
                self.tools[tool.name] = part, tool
        self.only_reads = all(tool.read_only for _, tool in self.tools.values())
        self._names = list(self.tools)
        self._index: Index | None = None

    async def search(
        self,
        query: str,
        run_code: UserCodeRunner,
        gates: Gates,
        on_error: Callable[[Exception], None] | None = None,
    ) -> list[str]:
        """Return the names of the best tools that are not withheld.

        Args:
            on_error: Is given the embedder's exception. The search then goes by words alone.
        """
        from kotto._search import index

        # Thousands of tools would hold up a server's event loop while they are indexed.
        known = self._index or await run_code.runtime.call(self._build_index, inline=False)
        query, embed, point = index.shortened(query), self._embed, None
        try:
            if embed and query.strip() and (vectors := await _vectors(known, embed, run_code)):
                (point,) = index.unit_vectors(await run_code(embed, [query]), 1, vectors)
        except Exception as error:
            if on_error is None or isinstance(error, HaltError):
                raise
            on_error(error)
        most = max(index.FUSED, self.top)
        while True:
            ranked = known.by_words(query, most)
            if point:
                ranked = index.fuse([ranked, index.by_meaning(vectors, point, most)])
            found = await self._permitted(map(self._names.__getitem__, ranked), gates)
            if query.strip() in self.tools:
                found = await self._permitted(dict.fromkeys([query.strip(), *found]), gates)
            if len(found) == self.top or len(ranked) < most:
                return found
            most *= 8

    async def _permitted(self, names: Iterable[str], gates: Gates) -> list[str]:
        found: list[str] = []
        for name in names:
            part, tool = self.tools[name]
            if part.has(tool) and await gates.choices(tool, part.owner) is not None:
                found.append(name)
                if len(found) == self.top:
                    break
        return found

    def _build_index(self) -> "Index":
        from kotto._search.entries import entry_of
        from kotto._search.index import index_of

        entries = (
            entry_of(tool, types, part.agent.name)
            for part in self.parts
            for types in [ChainMap(*(module.manifest.definitions for module in part.modules))]
            for tool in part.agent.tools
        )
        self._index = index_of(tuple(entries))
        return self._index


async def _vectors(known: "Index", embed: Embed, run_code: UserCodeRunner) -> "list[Vector]":
    from kotto._search.index import unit_vectors

    if (vectors := known.vectors_by(embed)) is None:
        vectors = []
        for at in range(0, len(known.entries), _EMBEDDED_AT_ONCE):
            texts = [each.text for each in known.entries[at : at + _EMBEDDED_AT_ONCE]]
            vectors += unit_vectors(await run_code(embed, texts), len(texts), vectors)
        known.keep_vectors(embed, vectors)
    return vectors

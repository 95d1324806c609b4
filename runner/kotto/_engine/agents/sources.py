"""Enablements whose tools are known only once something has been opened, such as a connection."""

from collections.abc import Iterable, Iterator, Sequence, Set
from concurrent.futures import Future
from inspect import ismethod
from typing import Any, Protocol

from kotto._binding.lookup import Part
from kotto._engine.concurrency.runtimes import Runtime
from kotto._errors import HaltError


class SourceError(HaltError):
    """A source's failure. Its text is for the caller, and is kept out of the history."""


class Hold(Protocol):
    """Keeps a source open. It can be used from any thread."""

    def load(self) -> Future[Any]:
        """Start to open the source, and to find out which tools it has now."""

    def parts(self, taken: Set[str]) -> Sequence[Part]:
        """Return the loaded tools. `taken` holds the names that other tools have."""

    def release(self) -> Future[Any]:
        """Let go. The source is closed, if this was its last hold, once the future is done."""


class ToolSource:
    """The base of such enablements."""

    def _hold(self) -> Hold:
        """Return a new hold, without waiting for anything."""
        raise NotImplementedError


class ToolGroup:
    """The base of `Searchable`. Outside a generation, it stands for what it holds."""

    def __init__(self, things: Iterable[object]) -> None:
        # A bound method is a new object each time that it is read.
        distinct = {each if ismethod(each) else id(each): each for each in ungrouped(things)}
        self._things = list(distinct.values())


def ungrouped(things: Iterable[object]) -> Iterator[object]:
    """Yield the things, with what a list, a tuple or a `Searchable` holds in its place."""
    for thing in things:
        if type(thing) in (list, tuple):
            yield from ungrouped(thing)  # type: ignore[arg-type]
        else:
            yield from thing._things if isinstance(thing, ToolGroup) else [thing]


class Holds:
    """The sources that one call from the user has opened."""

    def __init__(self) -> None:
        self._holds: list[Hold] = []

    async def load(
        self, sources: Iterable[ToolSource], others: Sequence[Part], runtime: Runtime
    ) -> list[Part]:
        """Open the sources, all at once, and return their tools."""
        holds = [source._hold() for source in sources]
        self._holds += holds
        parts: list[Part] = []
        for hold, loading in [(hold, hold.load()) for hold in holds]:
            await await_future(loading, runtime)
            parts += hold.parts({tool.name for p in (*others, *parts) for tool in p.agent.tools})
        return parts

    async def release(self, runtime: Runtime) -> None:
        """Let go of all. They close even if the wait for that is cancelled."""
        holds, self._holds = self._holds, []
        for closing in [hold.release() for hold in holds]:
            await await_future(closing, runtime)


async def await_future(future: Future[Any], runtime: Runtime) -> Any:
    """Wait for a future, and return its result."""
    if not future.done():
        put, get = runtime.mailbox()
        future.add_done_callback(put)
        await get()
    return future.result()

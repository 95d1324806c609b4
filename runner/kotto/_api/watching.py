"""`watch`: the events of any awaitable that generates, as an async iterator."""

import asyncio
from collections.abc import Awaitable
from inspect import isawaitable
from types import TracebackType
from typing import Generic, Self, TypeVar

from kotto._api.hooks import Listener
from kotto._engine.concurrency.runtimes import Awaiting
from kotto._engine.scoping import scope
from kotto._errors import UsageError
from kotto._loop.events import Event

T = TypeVar("T")


def watch(work: Awaitable[T], /) -> "Watch[T]":
    """Run an awaitable that generates, and give its events. Leaving the block early cancels it.

    ```python
    async with kotto.watch(chat.agen(str, question)) as run:
        async for event in run:
            print(event.to_json())
    answer = run.value
    ```
    """
    if asyncio.isfuture(work):
        raise UsageError(
            "`watch` cannot hear a task that has started, as those of `asyncio.gather` have."
            " Start them inside an `async def`, and watch a call of that."
        )
    if not isawaitable(work):
        raise UsageError("`watch` needs an awaitable, such as `kotto.agen(...)` and not `gen`.")
    return Watch(work)


class Watch(Generic[T]):
    """What `watch` returns. Iterating ends when the work does, and raises its exception if any."""

    def __init__(self, work: Awaitable[T]) -> None:
        self._work = work
        self._task: asyncio.Future[T] | None = None
        self._is_drained = False

    @property
    def value(self) -> T:
        """What the work returned. If it failed, reading this raises its exception."""
        if self._task is None or not self._task.done() or self._task.cancelled():
            raise UsageError("The run has no value: it has not finished, or was left early.")
        return self._task.result()

    async def __aenter__(self) -> Self:
        if self._task:
            raise UsageError("A `watch` can be entered only once. Make a new one.")
        put, self._get = Awaiting().mailbox()
        with scope.entered(scope.current().adding([Listener(put)])):
            self._task = asyncio.ensure_future(self._work)
        self._task.add_done_callback(put)
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        assert self._task
        self._task.cancel()
        # The run closes its calls, and its chat keeps what was done, before the block ends. That
        # must hold under anyio too, which cancels each `await` once its scope is cancelled.
        cancelled = None
        while not self._task.done():
            try:
                await asyncio.wait([self._task])
            except asyncio.CancelledError as again:
                cancelled = again
        failure = None if self._task.cancelled() else self._task.exception()
        if cancelled:
            raise cancelled
        if failure and not (error or self._is_drained):
            raise failure

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._task is None:
            raise UsageError("Enter it first: `async with kotto.watch(...) as run`.")
        if not self._is_drained:
            if isinstance(event := await self._get(), Event):
                return event
            self._is_drained = True
            self._task.result()
        raise StopAsyncIteration

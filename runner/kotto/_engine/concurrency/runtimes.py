"""The two ways to wait, so that everything above is written once, as coroutines.

Under `Awaiting` those coroutines run on the caller's event loop. Under `Blocking` nothing in them
ever suspends, so `block` can run one to its end on the caller's thread with no event loop at all.
"""

import asyncio
import contextvars
import math
import queue
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from sys import exception
from typing import Any, Protocol, TypeAlias, TypeVar

from kotto._engine.concurrency.tasks import current_task
from kotto._engine.concurrency.tool_loop import HOME, UNWINDING, wait_for
from kotto._host.person import GIVEN_UP

_POLL = 0.005

T = TypeVar("T")
Mailbox: TypeAlias = tuple[Callable[[Any], None], Callable[[], Awaitable[Any]]]
"""A way to put from any thread, and a way to wait for what was put."""


class Runtime(Protocol):
    async def call(self, work: Callable[[], Any], *, inline: bool) -> Any:
        """Run user code and await its result if need be. `inline` work does not block."""

    async def complete(self, work: Callable[[], None]) -> None:
        """Run blocking work off any event loop, and to its end even if the caller is cancelled."""

    def mailbox(self) -> Mailbox: ...


def is_async(function: Any) -> bool:
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)


class Blocking:
    async def call(self, work: Callable[[], Any], *, inline: bool) -> Any:
        result = work()
        return wait_for(result) if isawaitable(result) else result

    async def complete(self, work: Callable[[], None]) -> None:
        work()

    def mailbox(self) -> Mailbox:
        box: queue.SimpleQueue[Any] = queue.SimpleQueue()

        async def get() -> Any:
            return box.get()

        return box.put, get


class Awaiting:
    def __init__(self, offload: Callable[[Callable[[], Any]], Awaitable[Any]] | None = None):
        """`offload` runs work that blocks. By default, each piece gets a thread."""
        self._offload = offload or in_thread

    async def call(self, work: Callable[[], Any], *, inline: bool) -> Any:
        result = work() if inline else await self._offload(work)
        return await result if isawaitable(result) else result

    async def complete(self, work: Callable[[], None]) -> None:
        if not isinstance(current_task(), asyncio.Task) or isinstance(exception(), GeneratorExit):
            return work()  # The coroutine is being closed, and may not suspend.
        put, get = self.mailbox()
        (future := start_thread(work)).add_done_callback(put)
        cancelled = None
        while not future.done():
            try:
                await get()
            except asyncio.CancelledError as again:  # Under anyio, at each `await`.
                cancelled = again
        if cancelled:
            raise cancelled
        future.result()

    def mailbox(self) -> Mailbox:
        box: asyncio.Queue[Any] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(item: Any) -> None:
            # The caller's loop may have closed while a cancelled request was winding down.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(box.put_nowait, item)

        return put, box.get


def start_thread(work: Callable[[], T]) -> Future[T]:
    """Run in a thread of its own: a pool could run dry, and would hold up Ctrl-C and the exit."""
    future: Future[T] = Future()
    run = partial(contextvars.copy_context().run, _fill, future, work)
    threading.Thread(target=run, name="kotto-work", daemon=True).start()
    return future


def _fill(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


async def _result(future: Future[T]) -> T:
    put, get = Awaiting().mailbox()
    future.add_done_callback(put)
    await get()
    return future.result()


async def in_thread(work: Callable[[], T]) -> T:
    loop, given_up = asyncio.get_running_loop(), threading.Event()

    def run() -> T:
        HOME.set(loop)
        GIVEN_UP.set(given_up)
        return work()

    try:
        return await _result(start_thread(run))
    except asyncio.CancelledError:
        given_up.set()
        raise


async def start_task(work: Coroutine[Any, Any, T]) -> "asyncio.Task[Future[T]]":
    """Return a task whose result holds the work's own, so that `SystemExit` stops no loop."""

    async def caught() -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(await work)
        except BaseException as error:
            future.set_exception(error)
        return future

    task = asyncio.create_task(caught())
    task.add_done_callback(lambda _: work.close())
    return task


async def cancel_tasks(tasks: "list[asyncio.Task[Any]]") -> None:
    if unfinished := [task for task in tasks if task.cancel()]:
        await asyncio.wait(unfinished, timeout=UNWINDING)


async def wait_until(
    condition: Callable[[], bool], runtime: Runtime, seconds: float = math.inf
) -> bool:
    """Wait for work that may be in any thread or on any loop. Return False if time runs out."""

    async def poll() -> bool:
        deadline, pause = time.monotonic() + seconds, 0.0
        while not (is_met := condition()) and time.monotonic() < deadline:
            await asyncio.sleep(pause)
            pause = min(pause * 2 or _POLL / 50, _POLL)
        return is_met

    return condition() or bool(await runtime.call(poll, inline=True))


def block(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that was given the `Blocking` runtime."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking generation suspended")


def iterate(pieces: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Yield the items of an async generator that was given the `Blocking` runtime."""
    try:
        while True:
            yield block(pieces.asend(None))
    except StopAsyncIteration:
        return
    finally:
        block(pieces.aclose())


def run_for_sync_caller(work: Callable[[Runtime], Coroutine[Any, Any, T]]) -> T:
    """Run async work for a sync caller. The plain functions in it run on the caller's thread."""
    chores: asyncio.Queue[Callable[[], None] | None] = asyncio.Queue()
    ended: list[bool] = []

    def end(_: object) -> None:
        ended.append(True)
        chores.put_nowait(None)

    async def offload(chore: Callable[[], Any]) -> Any:
        if ended:
            # From a task that the work has left running. The caller takes no more chores.
            return await in_thread(chore)
        future: Future[Any] = Future()
        chores.put_nowait(partial(contextvars.copy_context().run, _fill, future, chore))
        return await _result(future)

    async def start() -> "list[asyncio.Task[Future[T]]]":
        task = await start_task(work(Awaiting(offload)))
        task.add_done_callback(end)
        return [task]

    tasks = wait_for(start())
    try:
        while chore := wait_for(chores.get()):
            chore()
    finally:
        wait_for(cancel_tasks(tasks))
    return tasks[0].result().result()

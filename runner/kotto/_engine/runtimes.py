"""The two ways to wait, so that everything above is written once, as coroutines.

Under `Awaiting` those coroutines run on the caller's event loop. Under `Blocking` nothing in them
ever suspends, so `block` can run one to its end on the caller's thread with no event loop at all.
"""

import asyncio
import contextvars
import queue
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from inspect import isawaitable, iscoroutinefunction
from typing import Any, Protocol, TypeAlias, TypeVar

T = TypeVar("T")
Mailbox: TypeAlias = tuple[Callable[[Any], None], Callable[[], Awaitable[Any]]]
"""A way to put from any thread, and a way to wait for what was put."""


class Runtime(Protocol):
    async def call(self, work: Callable[[], Any], *, inline: bool) -> Any:
        """Run user code and await its result if need be. `inline` work does not block."""

    def mailbox(self) -> Mailbox: ...


def is_async(function: Any) -> bool:
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)


class Blocking:
    async def call(self, work: Callable[[], Any], *, inline: bool) -> Any:
        result = work()
        return wait_for(result) if isawaitable(result) else result

    def mailbox(self) -> Mailbox:
        box: queue.SimpleQueue[Any] = queue.SimpleQueue()

        async def get() -> Any:
            return box.get()

        return box.put, get


class Awaiting:
    def __init__(self, *, always_inline: bool = False) -> None:
        self._always_inline = always_inline

    async def call(self, work: Callable[[], Any], *, inline: bool) -> Any:
        result = work() if inline or self._always_inline else await in_thread(work)
        return await result if isawaitable(result) else result

    def mailbox(self) -> Mailbox:
        box: asyncio.Queue[Any] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(item: Any) -> None:
            # The caller's loop may have closed while a cancelled request was winding down.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(box.put_nowait, item)

        return put, box.get


def start_thread(work: Callable[[], T]) -> Future[T]:
    """A thread of its own: a pool could run dry, and would hold up Ctrl-C and the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


async def in_thread(work: Callable[[], T]) -> T:
    put, get = Awaiting().mailbox()
    future = start_thread(work)
    future.add_done_callback(put)
    await get()
    return future.result()


def block(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that was given the `Blocking` runtime."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking generation suspended")


def iterate(pieces: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """`block`, for an async generator."""
    try:
        while True:
            yield block(pieces.asend(None))
    except StopAsyncIteration:
        return
    finally:
        block(pieces.aclose())


class _PrivateLoop:
    """Lasts as long as its thread, so that async tools can keep loop-bound resources."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        weakref.finalize(self, _close, self.loop)


def _close(loop: asyncio.AbstractEventLoop) -> None:
    if not loop.is_running():
        loop.close()


_threads = threading.local()


def wait_for(awaitable: Awaitable[T]) -> T:
    """Await from sync code: on this thread, unless an event loop is already running on it."""
    if _loop_is_running():
        return start_thread(lambda: wait_for(awaitable)).result()
    if not hasattr(_threads, "private"):
        _threads.private = _PrivateLoop()
    loop: asyncio.AbstractEventLoop = _threads.private.loop
    task = asyncio.ensure_future(awaitable, loop=loop)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task], timeout=1))


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True

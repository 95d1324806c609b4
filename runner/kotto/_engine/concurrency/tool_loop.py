"""The event loop on which the user's async functions run under a sync entry point.

A connection belongs to the loop that opened it, so every thread uses the same loop. It has no
thread of its own: whichever caller is waiting for it runs it.
"""

import asyncio
import atexit
import contextvars
import os
import selectors
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from kotto._host.locks import after_fork

T = TypeVar("T")

HOME: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("kotto.home")
"""The loop that this code was started from, and that is free to run its async functions."""
UNWINDING = 1.0
"""Seconds that cancelled work gets to clean up."""


class _SharedLoop:
    def __init__(self) -> None:
        # With epoll, a forked child would share the parent's registrations, and could remove them.
        polls = hasattr(selectors, "PollSelector") and hasattr(os, "fork")
        selector = selectors.PollSelector() if polls else None
        self.loop = asyncio.SelectorEventLoop(selector) if polls else asyncio.new_event_loop()
        self._turn = threading.Condition()
        self._is_taken = False

    def wait(self, future: Future[Any]) -> None:
        """Run the loop until the future is done, or wait while another thread runs it."""
        future.add_done_callback(self._wake)
        with self._turn:
            self._turn.wait_for(lambda: future.done() or not self._is_taken)
            if future.done():
                return
            self._is_taken = True
        try:
            while not future.done():
                self.loop.run_forever()
        finally:
            with self._turn:
                self._is_taken = False
                self._turn.notify_all()

    def _wake(self, _: object) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        with self._turn:
            self._turn.notify_all()


# By depth. An async function that calls a sync entry point blocks its loop, and so needs the next.
_loops: dict[int, _SharedLoop] = {}


def wait_for(awaitable: Awaitable[T]) -> T:
    """Await from sync code, and return the result."""
    running, home = _running_loop(), HOME.get(None)
    depths = {shared.loop: depth for depth, shared in _loops.copy().items()}
    if home and home not in depths and home.is_running() and not running:
        return _start(awaitable, home)[0].result()
    depth = max(depths.get(home, 0) if home else 0, depths.get(running, -1) + 1 if running else 0)
    shared = _loops.get(depth) or _loops.setdefault(depth, _SharedLoop())
    future, cancel = _start(awaitable, shared.loop)

    def wait() -> None:
        if running:
            # A thread can run only one loop at a time.
            threading.Thread(target=shared.wait, args=[future], name="kotto", daemon=True).start()
            future.exception()
        else:
            shared.wait(future)

    try:
        wait()
    finally:
        if not future.done():
            shared.loop.call_soon_threadsafe(cancel)
            wait()
    return future.result()


def _start(
    awaitable: Awaitable[T], loop: asyncio.AbstractEventLoop
) -> tuple[Future[T], Callable[[], None]]:
    """Schedule the work. Return its future, and a function that cancels it from that loop."""
    future: Future[T] = Future()
    tasks: list[asyncio.Task[None]] = []

    def settle(set_outcome: Callable[[Any], None], outcome: object) -> None:
        if not future.done():
            set_outcome(outcome)

    async def run() -> None:
        HOME.set(loop)
        try:
            settle(future.set_result, await awaitable)
        except BaseException as error:
            # Even `SystemExit`: it belongs to the caller, not to the thread that runs the loop.
            settle(future.set_exception, error)

    def cancel() -> None:
        tasks[0].cancel()
        loop.call_later(UNWINDING, settle, future.set_exception, asyncio.CancelledError())

    loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(run())))
    return future, cancel


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None


@atexit.register
def _close_all() -> None:
    for shared in _loops.values():
        if not shared.loop.is_running():
            shared.loop.close()


@after_fork
def _start_afresh() -> None:
    _loops.clear()
    if HOME.get(None):
        HOME.set(None)  # type: ignore[arg-type]

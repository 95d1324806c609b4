"""Threads for served plain tools. Starting one for each call would be much of a call's cost."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from kotto._engine.concurrency.tool_loop import HOME
from kotto._host.locks import after_fork

_IDLE_SECONDS = 30
_idle: list[SimpleQueue[Callable[[], None]]] = []
"""The inboxes of the threads that wait for work."""
after_fork(_idle.clear)


async def in_worker(work: Callable[[], Any]) -> Any:
    """Run in an idle thread, or a new one. `ThreadPoolExecutor` could run dry, and delays exit."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    done: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()
    context.run(HOME.set, loop)

    def settle(*outcome: Any) -> None:
        if not done.done():
            done.set_result(outcome)

    def run() -> None:
        try:
            outcome: tuple[Any, BaseException | None] = context.run(work), None
        except BaseException as error:
            outcome = None, error
        # Before the caller wakes, so that its next call finds this thread.
        _idle.append(inbox)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(settle, *outcome)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], daemon=True).start()
    inbox.put(run)
    result, error = await done
    if error is not None:
        raise error
    return result


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)()
        except Empty:
            # If the inbox has just been taken, its work is on the way.
            with suppress(ValueError):
                _idle.remove(inbox)
                return

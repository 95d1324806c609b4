"""The one background event loop on which all requests are made. No user code runs on it.

One loop means one pool of connections and one concurrency limit, whichever thread or event loop
a generation is started from.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from kotto._providers import choice

T = TypeVar("T")


class _State:
    def __init__(self) -> None:
        # Reentrant: a dropped stream may be collected, and so end, while the lock is held.
        self.lock = threading.RLock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.generations = 0


_state = _State()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _state.lock:
        if _state.loop is None:
            _state.loop = asyncio.new_event_loop()
            threading.Thread(
                target=_serve, args=[_state.loop], name="kotto-io", daemon=True
            ).start()
    return asyncio.run_coroutine_threadsafe(work, _state.loop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # Under `-X dev` it would report the import of the HTTP library as a slow callback.
    loop.set_debug(False)
    while True:
        # A script may raise these. They stop a loop, but belong to the request's own caller.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


@contextmanager
def connections() -> Iterator[None]:
    """Keep connections open. They are closed when the last generation ends."""
    state = _state
    with state.lock:
        state.generations += 1
    try:
        yield
    finally:
        with state.lock:
            state.generations -= 1
        if state is _state and state.loop and not state.generations:
            submit(_release())


async def _release() -> None:
    if not _state.generations:
        await choice.release()


def _start_afresh() -> None:
    global _state
    _state = _State()
    choice.forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)

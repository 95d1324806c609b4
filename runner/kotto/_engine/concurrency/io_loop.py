"""The one background event loop on which all requests are made. No user code runs on it.

One loop means one pool of connections and one concurrency limit, whichever thread or event loop
a generation is started from.
"""

import asyncio
import atexit
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from kotto._host.locks import Lock, after_fork
from kotto._providers import choice

T = TypeVar("T")

_LOCK = Lock()
_loop: asyncio.AbstractEventLoop | None = None


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    global _loop
    with _LOCK:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[_loop], name="kotto-io", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # Under `-X dev` it would report the import of the HTTP library as a slow callback.
    loop.set_debug(False)
    while True:
        # A script may raise these. They stop a loop, but belong to the request's own caller.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


@atexit.register
def _close_connections() -> None:
    if _loop:
        with suppress(TimeoutError):
            submit(choice.release()).result(5)


@after_fork
def _start_afresh() -> None:
    global _loop
    _loop = None
    choice.forget()

"""A served tool's progress, as notices to the client that asked for them."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kotto._conversation.encode import escape_surrogates

_BACKLOG = 100
"""A tool may report faster than its client reads. The oldest notices are then left out."""


class Progress:
    def __init__(self, send: Callable[[float, float | None, str | None], Awaitable[None]]) -> None:
        self._send, self._loop = send, asyncio.get_running_loop()
        self._waiting: deque[tuple[float, float | None, str | None]] = deque(maxlen=_BACKLOG)
        self._done = -math.inf
        self._is_woken = self._is_closed = False
        self._task: asyncio.Task[None] | None = None

    def report(self, done: float, total: float | None, message: str | None) -> None:
        """Queue a notice, from any thread. The protocol allows only those that show an advance."""
        if self._is_closed or done <= self._done:
            return
        self._done = done
        self._waiting.append((done, total, message and escape_surrogates(message)))
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._wake)

    async def flush(self) -> None:
        """Send what is queued. It must come before the result."""
        self._wake()
        if self._task:
            await self._task

    def close(self) -> None:
        self._is_closed = True
        self._waiting.clear()

    def _wake(self) -> None:
        self._is_woken = False
        if self._waiting and (self._task is None or self._task.done()):
            self._task = self._loop.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._waiting:
            await self._send(*self._waiting.popleft())

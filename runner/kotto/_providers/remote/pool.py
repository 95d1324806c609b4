"""What the process holds between requests: connections, harnesses, and places in each queue."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any


class Limiter:
    """Lets requests through in the order they came, each under its own limit."""

    def __init__(self) -> None:
        self._inside = 0
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def slot(self, limit: int) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((limit, turn))
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._inside -= 1
            self._admit()

    def _admit(self) -> None:
        while self._waiting:
            limit, turn = self._waiting[0]
            if not turn.cancelled():
                if self._inside >= limit:
                    return
                self._inside += 1
                turn.set_result(None)
            self._waiting.popleft()


limiters: defaultdict[str, Limiter] = defaultdict(Limiter)
"""By server."""

opened: dict[object, Any] = {}
"""Whatever has an `aclose`, under a key of its owner's choosing."""


async def release() -> None:
    """Close all that is open. A request that begins meanwhile opens its own."""
    closing = list(opened.values())
    opened.clear()
    for each in closing:
        await each.aclose()


def forget() -> None:
    """In a forked child: let go of what is the parent's, without closing it."""
    limiters.clear()
    opened.clear()

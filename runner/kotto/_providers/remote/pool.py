"""What the process keeps between requests: idle connections, and the queue for each server.

Only the I/O loop uses these, so they need no locks.
"""

import asyncio
import contextvars
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Hashable, Iterable
from contextlib import asynccontextmanager
from typing import Any

IDLE_SECONDS = 30.0
"""How long a connection is kept after its last request."""
MAX_SERVERS = 32
"""How many servers' connections are kept. Those of the one used longest ago are closed first."""


class Limiter:
    """Admits requests in the order in which they came, each under its own concurrency limit."""

    def __init__(self) -> None:
        self._active = 0
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def slot(self, limit: int) -> AsyncIterator[None]:
        """Wait until fewer than `limit` requests are active, and count as one for the block."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((limit, turn))
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._active -= 1
            self._admit()

    def _admit(self) -> None:
        while self._waiting:
            limit, turn = self._waiting[0]
            if not turn.cancelled():
                if self._active >= limit:
                    return
                self._active += 1
                turn.set_result(None)
            self._waiting.popleft()


class IdleConnections:
    """A stack of connections for each server. A connection is anything with an `aclose`.

    Taking the newest lets the surplus of a burst expire at the bottom of the stack.
    """

    def __init__(self) -> None:
        self._stacks: dict[Hashable, deque[tuple[float, Any]]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._closing: set[asyncio.Task[None]] = set()

    def take(self, server: Hashable) -> Any:
        """Remove and return the connection that was used last, or None."""
        stack = self._stacks.get(server)
        return stack.pop()[1] if stack else None

    def put(self, server: Hashable, connection: Any) -> None:
        """Keep a connection until it is taken or expires."""
        expiry = asyncio.get_running_loop().time() + IDLE_SECONDS
        stack = self._stacks[server] = self._stacks.pop(server, deque())
        stack.append((expiry, connection))
        if len(self._stacks) > MAX_SERVERS:
            self._close(self._stacks.pop(next(iter(self._stacks))))
        if self._timer is None:
            self._wake_at(expiry)

    async def aclose(self) -> None:
        """Close every idle connection, and wait until that is done."""
        if self._timer:
            self._timer.cancel()
        stacks, self._stacks, self._timer = self._stacks, {}, None
        for stack in stacks.values():
            self._close(stack)
        await asyncio.gather(*self._closing)

    def _wake_at(self, time: float) -> None:
        # An empty context, or the timer would keep alive all that the last caller had enabled.
        loop = asyncio.get_running_loop()
        self._timer = loop.call_at(time, self._expire, context=contextvars.Context())

    def _expire(self) -> None:
        now, self._timer = asyncio.get_running_loop().time(), None
        for stack in self._stacks.values():
            while stack and stack[0][0] <= now:
                self._close([stack.popleft()])
        self._stacks = {server: stack for server, stack in self._stacks.items() if stack}
        if self._stacks:
            self._wake_at(min(stack[0][0] for stack in self._stacks.values()))

    def _close(self, entries: Iterable[tuple[float, Any]]) -> None:
        for _, connection in entries:
            task = asyncio.create_task(connection.aclose())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)


limiters: defaultdict[str, Limiter] = defaultdict(Limiter)
"""By server."""
idle = IdleConnections()
CALLER_LOOP = contextvars.ContextVar[asyncio.AbstractEventLoop | None]("kotto.caller", default=None)
"""The event loop that awaits this request, or None if its caller is sync."""


async def release() -> None:
    """Close the idle connections. A later request opens a new one."""
    await idle.aclose()


def forget() -> None:
    """Drop, in a forked child, what belongs to the parent, without closing it."""
    global idle
    limiters.clear()
    idle = IdleConnections()

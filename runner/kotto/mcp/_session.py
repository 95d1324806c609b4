"""A server's session: connected while anything holds it, and again after it was lost.

It lives on the I/O loop, so it outlasts the threads and event loops that use it.
"""

import asyncio
import atexit
import threading
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kotto._engine.concurrency import io_loop
from kotto._engine.concurrency.runtimes import start_thread
from kotto._host.locks import Lock, after_fork
from kotto.mcp._address import Address
from kotto.mcp._errors import ConnectError

if TYPE_CHECKING:
    from kotto.mcp._connection import Connection

_CLOSING = 8.0
"""Seconds that a connection gets to close. The SDK kills a process well within them."""
_LOCK = Lock()
_held: dict["Session", set[object]] = {}
_connections: dict["Session", "Connection"] = {}
_closing: set["asyncio.Task[None]"] = set()
_inherited: list[object] = []
"""A forked child keeps its parent's connections here. Collecting one would end its server."""
_has_sdk = False


class Session:
    def __init__(self, address: Address, start_timeout: float) -> None:
        self.address = address
        self._start_timeout = start_timeout
        self._thread: threading.Thread | None = None

    def acquire(self, holder: object) -> None:
        with _LOCK:
            _held.setdefault(self, set()).add(holder)

    def release(self, holder: object) -> Future[None]:
        """Return a future that is done once nothing is left open for this holder's sake."""
        with _LOCK:
            holders = _held.get(self, set())
            if is_last := holders == {holder}:
                del _held[self]
            holders.discard(holder)
        if is_last:
            closing = io_loop.submit(self._close_if_unheld())
            # A dropped stream may be collected on the I/O thread, which must not wait for itself.
            if threading.current_thread() is not self._thread:
                return closing
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def connected(self) -> "Connection | None":
        """Return the connection, if it has listed its tools and is not known to be lost."""
        found = _connections.get(self)
        return found if found and found.has_listed and not found.is_lost else None

    async def list_tools(self) -> tuple["Connection", list[dict[str, Any]]]:
        """Connect if need be. Return the connection and its tools, or raise `ConnectError`."""
        self._thread = threading.current_thread()
        if not _has_sdk:
            await asyncio.wrap_future(start_thread(_import_sdk))
        if self.connected():
            # A loss may show only now, as when an HTTP server has been restarted.
            with suppress(_Lost):
                return await self._list_tools()
        try:
            return await self._list_tools()
        except _Lost as lost:
            raise ConnectError(str(lost)) from None

    def drop(self, connection: "Connection") -> None:
        """Start to close a connection. The next use makes a new one."""
        if _connections.get(self) is connection:
            del _connections[self]
        _closing.add(task := connection.close())
        task.add_done_callback(_closing.discard)

    async def _list_tools(self) -> tuple["Connection", list[dict[str, Any]]]:
        from kotto.mcp._connection import Connection

        if self not in _held:
            raise ConnectError(f"The MCP server `{self.address}` was closed while it was starting.")
        if (connection := _connections.get(self)) and connection.is_lost:
            self.drop(connection)
        connection = _connections[self] = _connections.get(self) or Connection(self.address)
        try:
            async with asyncio.timeout(self._start_timeout):
                await connection.opened()
                return connection, await connection.list_tools()
        except TimeoutError:
            late = f"No answer in {self._start_timeout:g} seconds. If it is only slow, raise"
            reason = await connection.explain(TimeoutError(f"{late} `start_timeout`."))
            # One that has answered before may be busy with another caller's work.
            if not connection.has_listed:
                self.drop(connection)
            raise ConnectError(self._unusable(reason)) from None
        except Exception as error:
            reason = await connection.explain(error)
            self.drop(connection)
            raise _Lost(self._unusable(reason)) from None

    def _unusable(self, reason: str) -> str:
        return f"The MCP server `{self.address}` cannot be used. {reason}"

    async def _close_if_unheld(self) -> None:
        if self not in _held and (connection := _connections.get(self)):
            self.drop(connection)
        await _until_closed()


class _Lost(Exception):
    """The connection failed, and has been dropped."""


def _import_sdk() -> None:
    """Import it away from the I/O loop, whose requests would otherwise wait for seconds."""
    global _has_sdk
    import_module("kotto.mcp._connection")
    _has_sdk = True


async def _until_closed() -> None:
    if _closing:
        for late in (await asyncio.wait(_closing, timeout=_CLOSING))[1]:
            late.cancel()


async def _close_all() -> None:
    for session, connection in list(_connections.items()):
        session.drop(connection)
    await _until_closed()


@atexit.register
def _close_at_exit() -> None:
    if _connections or _closing:
        with suppress(KeyboardInterrupt):
            io_loop.submit(_close_all()).result()


@after_fork
def _start_afresh() -> None:
    _inherited.extend([*_connections.values(), *_closing])
    for table in (_held, _connections, _closing):
        table.clear()

"""A server's session: connected while anything holds it, and again after it was lost.

It lives on the I/O loop, so it outlasts the threads and event loops that use it.
"""

import asyncio
import atexit
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kotto._engine.concurrency import io_loop
from kotto._engine.concurrency.runtimes import start_thread
from kotto._host import person
from kotto._host.locks import Lock, after_fork
from kotto._render.terminal import printable
from kotto.mcp._address import Address, OAuthOptions
from kotto.mcp._errors import ConnectError

if TYPE_CHECKING:
    import httpx2
    from mcp.client.oauth import Challenge

    from kotto.mcp._connection import Connection
    from kotto.mcp._oauth import SignIn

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
    def __init__(
        self, address: Address, start_timeout: float, auth: "httpx2.Auth | OAuthOptions | None"
    ) -> None:
        self.address, self.auth = address, auth
        self.sign_ins = 0
        """How often the user has signed in through this session."""
        self.may_prompt = True
        self.challenge: Challenge | None = None
        """What the server said when it last asked for a sign-in."""
        self._start_timeout = start_timeout
        self._thread: threading.Thread | None = None
        self._is_legacy = False
        self._signing_in: asyncio.Task[None] | None = None

    @cached_property
    def oauth(self) -> "SignIn | None":
        from kotto.mcp._oauth import SignIn

        return SignIn(self.address, self.auth) if isinstance(self.auth, OAuthOptions) else None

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
                return await self._list_signed_in()
        try:
            return await self._list_signed_in()
        except _Lost as lost:
            raise ConnectError(str(lost)) from None

    def retire(self, connection: "Connection") -> None:
        """Have the next use make a new connection. This one closes once its requests have ended."""
        if _connections.get(self) is connection:
            del _connections[self]
        connection.when_idle(partial(_close, connection))

    async def sign_in(self, refusal: Exception, sign_ins: int) -> None:
        """Have the user at the terminal sign in, or raise `ConnectError` with what to do.

        `sign_ins` is the count from before the refused request, so that one serves all such.
        """
        from mcp.client.oauth import AuthorizationRequiredError

        if not (self.oauth and isinstance(refusal, AuthorizationRequiredError)):
            raise self._not_signed_in(f"Authorization failed: {refusal}")
        if sign_ins != self.sign_ins:
            return
        self.challenge = refusal.challenge
        if not (self.may_prompt and person.is_present()):
            command = self.oauth.command(refusal.challenge)
            raise self._not_signed_in(f"It needs you to sign in. Run `{command}`")
        if not self._signing_in or self._signing_in.done():
            self._signing_in = asyncio.create_task(self.sign_in_now(refusal.challenge))
        await asyncio.shield(self._signing_in)

    async def sign_in_now(self, challenge: "Challenge | None") -> None:
        """Open the browser, and wait for the user. Raises `ConnectError`."""
        from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

        assert self.oauth
        try:
            await self.oauth.in_browser(challenge)
        except PreRegistrationRequiredError:
            raise self._not_signed_in(
                "It takes only clients that are registered with it. Register one, and give it as"
                " `oauth` in a servers file or as the SDK's `BrowserAuth`"
            ) from None
        except OAuthError as error:
            raise self._not_signed_in(f"Signing in failed: {error}") from None
        self.sign_ins += 1

    def _not_signed_in(self, reason: str) -> ConnectError:
        other = " If it takes a key instead, check `headers`." if self.address.headers else ""
        error = ConnectError(self._unusable(f"{printable(reason).rstrip('.')}.{other}"))
        error._needs_sign_in = True
        return error

    async def _list_signed_in(self) -> tuple["Connection", list[dict[str, Any]]]:
        """List the tools. The time that the user takes to sign in does not count for the limit."""
        from mcp.client.oauth import OAuthError

        sign_ins = self.sign_ins
        try:
            return await self._list_tools()
        except OAuthError as error:
            await self.sign_in(error, sign_ins)
        try:
            return await self._list_tools()
        except OAuthError as error:
            raise self._not_signed_in(f"Authorization failed: {error}") from None

    async def _list_tools(self) -> tuple["Connection", list[dict[str, Any]]]:
        from mcp.client.oauth import OAuthError

        from kotto.mcp._connection import watch_exchange

        connection, exchange = self._connection(), watch_exchange()
        try:
            with connection.in_use():
                async with asyncio.timeout(self._start_timeout):
                    await connection.opened()
                    self._is_legacy = connection.is_legacy
                    return connection, await connection.list_tools()
        except OAuthError:
            raise
        except TimeoutError:
            late = f"No answer in {self._start_timeout:g} seconds. If it is only slow, raise"
            reason = await connection.explain(TimeoutError(f"{late} `start_timeout`."), exchange)
            # One that has answered before may be busy with another caller's work.
            if not connection.has_listed:
                self.retire(connection)
            raise ConnectError(self._unusable(reason)) from None
        except Exception as error:
            reason = await connection.explain(error, exchange)
            self.retire(connection)
            raise _Lost(self._unusable(reason)) from None

    def _connection(self) -> "Connection":
        from kotto.mcp._connection import Connection

        if self not in _held:
            raise ConnectError(f"The MCP server `{self.address}` was closed while it was starting.")
        if (connection := _connections.get(self)) and connection.is_lost:
            self.retire(connection)
        if self not in _connections:
            auth: Any = self.oauth.auth if self.oauth else self.auth
            _connections[self] = Connection(self.address, auth, self._is_legacy)
        return _connections[self]

    def _unusable(self, reason: str) -> str:
        return f"The MCP server `{self.address}` cannot be used. {reason}"

    async def _close_if_unheld(self) -> None:
        if self not in _held:
            if self._signing_in:
                self._signing_in.cancel()
            if connection := _connections.pop(self, None):
                _close(connection)
        await _until_closed()


class _Lost(Exception):
    """The connection failed, and has been retired."""


def _close(connection: "Connection") -> None:
    _closing.add(task := connection.close())
    task.add_done_callback(_closing.discard)


def _import_sdk() -> None:
    """Import it away from the I/O loop, whose requests would otherwise wait for seconds."""
    global _has_sdk
    import_module("kotto.mcp._requests")
    _has_sdk = True


async def _until_closed() -> None:
    if _closing:
        for late in (await asyncio.wait(_closing, timeout=_CLOSING))[1]:
            late.cancel()


async def _close_all() -> None:
    while _connections:
        _close(_connections.popitem()[1])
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

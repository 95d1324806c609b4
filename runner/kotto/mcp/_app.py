"""The server as an ASGI app, on streamable HTTP."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias

from kotto._api.asgi import Event, Receive, Send
from kotto._errors import UsageError
from kotto.mcp._errors import require_sdk

if TYPE_CHECKING:
    from kotto.mcp._published import Published

App: TypeAlias = Callable[[Event, Receive, Send], Awaitable[None]]

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def app(*served: object, hosts: Iterable[str] = (), origins: Iterable[str] = ()) -> App:
    """Return an ASGI app that serves tools over MCP, at the path `/mcp`.

    It authenticates nobody, and all clients share the objects that it is given.

    Args:
        *served: Agents, marked functions, `Tool`s and typed prompts, and any `Config` for them.
        hosts: The names that clients may reach it by, besides loopback, as "tools.example.com".
        origins: The web pages that may call it, besides loopback, as "https://example.com".
    """
    require_sdk()
    from kotto.mcp._published import Published

    return HttpApp(Published(served), _listed("hosts", hosts), _listed("origins", origins))


def _listed(option: str, given: Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not isinstance(name, str) or "*" in name or ("://" in name) != (option == "origins"):
            example = "https://example.com" if option == "origins" else "tools.example.com"
            raise UsageError(f"`{option}` has {name!r}. Give each one in full, as {example!r}.")
    return [name.rstrip("/") for name in names]


class HttpApp:
    """Starts the SDK's app by itself, since a framework gives a mounted app no lifespan events."""

    def __init__(self, served: "Published", hosts: list[str], origins: list[str]) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        local = [f"{scheme}://{host}" for scheme in ("http", "https") for host in LOOPBACK]
        self._served = served
        self._security = TransportSecuritySettings(
            allowed_hosts=[host + port for host in (*LOOPBACK, *hosts) for port in ("", ":*")],
            allowed_origins=[*origins, *(each + port for each in local for port in ("", ":*"))],
        )
        self._running: tuple[asyncio.Task[None], asyncio.Future[App]] | None = None

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            return await (await self._started())(scope, receive, send)
        await receive()
        await self._started()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        if self._running:
            self._running[0].cancel()
            await asyncio.wait([self._running[0]])
        await send({"type": "lifespan.shutdown.complete"})

    async def _started(self) -> App:
        loop = asyncio.get_running_loop()
        if not self._running or self._running[0].done() or self._running[0].get_loop() is not loop:
            started: asyncio.Future[App] = loop.create_future()
            # In an empty context, or every session would inherit that of the first request.
            task = loop.create_task(self._live(started), context=contextvars.Context())
            self._running = task, started
        return await asyncio.shield(self._running[1])

    async def _live(self, started: "asyncio.Future[App]") -> None:
        from kotto.mcp._handlers import sdk_server

        try:
            server = sdk_server(self._served)
            inner = server.streamable_http_app(transport_security=self._security)
            async with server.session_manager.run():
                started.set_result(inner)
                await asyncio.Event().wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

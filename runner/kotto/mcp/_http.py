"""The server on streamable HTTP: who may reach it, and which of the SDK's servers answers them."""

import asyncio
import contextvars
import math
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import TokenVerifier
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from kotto._engine.concurrency.runtimes import in_thread
from kotto._engine.scoping import scope as scopes
from kotto._host.log import LOG
from kotto.mcp._callers import Caller, Factory, caller_of, with_factories
from kotto.mcp._calls import Calls
from kotto.mcp._handlers import sdk_server
from kotto.mcp._published import Interfaces, Published

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_ANYONE = Caller("")


class HttpApp:
    """Needs no lifespan events, since a framework gives a mounted app none."""

    def __init__(
        self,
        things: Sequence[object],
        hosts: list[str],
        origins: list[str],
        verifier: TokenVerifier | None,
        max_callers: int,
    ) -> None:
        self._things, self._around = list(with_factories(things)), scopes.current()
        has_factory = any(isinstance(each, Factory) for each in self._things)
        self._is_per_caller, self._max_callers = has_factory and bool(verifier), max_callers
        self.calls = Calls()
        self._interfaces: Interfaces = {}
        self._endpoints: dict[tuple[str, ...], _Endpoint] = {}
        if not has_factory:
            self._endpoints[()] = _Endpoint(Published(self._things), self.calls, None)
        local = [f"{scheme}://{host}" for scheme in ("http", "https") for host in _LOOPBACK]
        self._security = TransportSecurityMiddleware(
            TransportSecuritySettings(
                allowed_hosts=[host + port for host in (*_LOOPBACK, *hosts) for port in ("", ":*")],
                allowed_origins=[*origins, *(each + port for each in local for port in ("", ":*"))],
            )
        )
        # Starlette takes a bare function or method for one that takes a request.
        inner: ASGIApp = RequireAuthMiddleware(self._answer, []) if verifier else _Raw(self._answer)
        if verifier:
            backend = BearerAuthBackend(verifier)
            inner = AuthenticationMiddleware(AuthContextMiddleware(inner), backend)
        self._routed = Router([Route("/mcp", inner)])
        self._for_pages = CORSMiddleware(
            self._routed,
            allow_origins=origins,
            allow_origin_regex=rf"({'|'.join(map(re.escape, local))})(:\d+)?",
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Mcp-Session-Id", "WWW-Authenticate"],
        )

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        answer: ASGIApp = self._routed
        if scope["type"] == "http":
            request = Request(scope)
            answer = self._for_pages if "origin" in request.headers else answer
            answer = await self._security.validate_request(request) or answer
        await answer(scope, receive, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            if not self._is_per_caller:
                await self._endpoint(_ANYONE).started()
        except Exception as error:
            LOG.error("The agent cannot be served.", exc_info=error)
            return await send({"type": "lifespan.startup.failed"})
        await send({"type": "lifespan.startup.complete"})
        await receive()
        stopping = [task for each in self._endpoints.values() if (task := each.stop())]
        await asyncio.gather(*stopping, return_exceptions=True)
        await self.calls.finish()
        await send({"type": "lifespan.shutdown.complete"})

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = caller_of(scope["user"].access_token) if self._is_per_caller else _ANYONE
        answer: ASGIApp
        if caller.key not in self._endpoints and not self._has_room():
            LOG.warning("A caller is refused: %d have an agent (`max_callers`).", self._max_callers)
            answer = PlainTextResponse("This server has all the callers that it can take.", 503)
            return await answer(scope, receive, send)
        endpoint = self._endpoint(caller)
        try:
            answer = await endpoint.started()
        except Exception as error:
            # The next request tries again, and until then the caller takes up no room.
            if self._endpoints.get(caller.key) is endpoint and not endpoint.has_agent:
                del self._endpoints[caller.key]
            LOG.error("No agent could be made for the caller %r.", caller.name, exc_info=error)
            answer = PlainTextResponse("No agent could be made for this caller.", 500)
        await answer(scope, receive, send)

    def _has_room(self) -> bool:
        """Forget the agents that no token can reach any more. No other is ever given up."""
        for key, endpoint in list(self._endpoints.items()):
            if (endpoint.expires_at or math.inf) < int(time.time()):
                self._endpoints.pop(key).stop()
        return len(self._endpoints) < self._max_callers

    def _endpoint(self, caller: Caller) -> "_Endpoint":
        if caller.key not in self._endpoints:
            make = partial(self._publish, caller.name)
            self._endpoints[caller.key] = _Endpoint(make, self.calls, caller.expires_at)
        return self._endpoints[caller.key]

    async def _publish(self, caller: str) -> Published:
        with scopes.entered(self._around):
            inline = self._around.adding(self._things).config.inline_tools
            things = [
                await each.make(caller, inline=inline) if isinstance(each, Factory) else each
                for each in self._things
            ]
            # It may build a manifest, or start a server whose tools are passed on.
            return await in_thread(partial(Published, things, self._interfaces))


class _Raw:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


class _Endpoint:
    """The SDK's server for one set of agents, with its own sessions and open approvals."""

    def __init__(
        self,
        served: Published | Callable[[], Awaitable[Published]],
        calls: Calls,
        expires_at: int | None,
    ) -> None:
        self._served, self._calls, self.expires_at = served, calls, expires_at
        self._task: asyncio.Task[None] | None = None

    @property
    def has_agent(self) -> bool:
        return isinstance(self._served, Published)

    async def started(self) -> ASGIApp:
        loop = asyncio.get_running_loop()
        if not self._task or self._task.done() or self._task.get_loop() is not loop:
            self._started: asyncio.Future[ASGIApp] = loop.create_future()
            # In an empty context, or every session would inherit that of the first request.
            self._task = loop.create_task(self._live(self._started), context=contextvars.Context())
        started = self._started
        return started.result() if started.done() else await asyncio.shield(started)

    def stop(self) -> "asyncio.Task[None] | None":
        """Return the task that is stopping, if one runs on this loop."""
        if not (self._task and self._task.get_loop() is asyncio.get_running_loop()):
            return None
        self._task.cancel()
        return self._task

    async def _live(self, started: "asyncio.Future[ASGIApp]") -> None:
        try:
            if not isinstance(self._served, Published):
                self._served = await self._served()
            manager = StreamableHTTPSessionManager(sdk_server(self._served, self._calls))
            async with manager.run():
                started.set_result(manager.handle_request)
                await asyncio.Event().wait()
        except (Exception, SystemExit) as error:
            if started.done():
                raise
            started.set_exception(error if isinstance(error, Exception) else RuntimeError(error))
        finally:
            started.cancel()

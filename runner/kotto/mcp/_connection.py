"""One connection to a server, through the SDK's client. All of it runs on the I/O loop."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import LATEST_MODERN_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from kotto._errors import describe_error
from kotto._host.http import USER_AGENT, create_client, describe_failure
from kotto._manifest import pin
from kotto._manifest.version import __version__
from kotto._render.terminal import printable
from kotto._secrets import mask
from kotto.mcp._address import Address
from kotto.mcp._program import LINE, Program
from kotto.mcp._repairs import AS_SENT, Json, repaired

MAX_PAGES = 1000
_PROBE = 3.0
"""Seconds that a program gets to say that it is modern. The SDK asks again if it was only slow."""
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_on_io_thread = threading.local()


def _without_traceback(record: logging.LogRecord) -> bool:
    """Drop the traceback that the SDK logs for a message that is not MCP: it quotes it unmasked."""
    if hasattr(_on_io_thread, "is_set"):
        record.exc_info = None
    return True


for _transport in ("stdio", "streamable_http"):
    logging.getLogger(f"mcp.client.{_transport}").addFilter(_without_traceback)


@dataclass
class Exchange:
    """What HTTP has said of a request. The SDK's errors do not tell, and it decides if it ran."""

    status: int = 0
    """Of the last response, or 0 if there was none."""
    is_mcp: bool = True
    """False if that response was neither JSON nor an event stream."""
    has_session: bool = False
    token: str = ""

    @property
    def was_refused(self) -> bool:
        # A 303 sends the client on after the work is done, and gateways use 408 and 499 for 504.
        return 300 <= self.status < 500 and self.status not in (303, 408, 499)

    def was_not_sent(self, error: BaseException) -> bool:
        """Return whether no connection was made. A stream that fails to resume was sent."""
        return isinstance(error.__cause__, _NOT_CONNECTED) and (self.was_refused or not self.status)


_EXCHANGE: ContextVar[Exchange] = ContextVar("kotto.mcp.exchange")


def watch_exchange() -> Exchange:
    """Return the record of the HTTP requests that the current task makes from now on."""
    # The SDK sends each message in the context of the task that asked.
    _EXCHANGE.set(exchange := Exchange())
    return exchange


async def _note_response(response: httpx2.Response) -> None:
    if response.request.method == "POST" and (exchange := _EXCHANGE.get(None)):
        kind, sent = response.headers.get("content-type", "").lower(), response.request.headers
        exchange.status = response.status_code
        exchange.is_mcp = kind.startswith(("application/json", "text/event-stream"))
        exchange.has_session = "mcp-session-id" in sent
        exchange.token = sent.get("authorization", "").rpartition(" ")[2]


class Connection:
    """It starts to connect at once. A task of its own enters and leaves the SDK's client."""

    client: Client

    def __init__(self, address: Address, auth: httpx2.Auth | None, is_legacy: bool) -> None:
        """`is_legacy` says that an earlier connection found the program to be of the older era."""
        _on_io_thread.is_set = True
        self.has_listed, self.is_legacy = False, is_legacy
        self._address, self._auth = address, auth
        self._loop = asyncio.get_running_loop()
        self._settled, self._stop = asyncio.Event(), asyncio.Event()
        self._error: BaseException | None = None
        self._exchange = Exchange()
        self._program: Program | None = None
        self._has_probed = False
        self._requests = 0
        self._when_idle: Callable[[], object] | None = None
        self._task = asyncio.create_task(self._live())

    @property
    def is_lost(self) -> bool:
        return self._stop.is_set() or bool(self._program and self._program.has_ended)

    async def opened(self) -> None:
        """Wait until it is connected, or raise the reason why it is not."""
        await self._settled.wait()
        if self._stop.is_set():
            raise self._error or ConnectionError("The connection was closed.")

    def close(self) -> "asyncio.Task[None]":
        """Start to disconnect. Return the task that ends once the process has."""
        if not (self._settled.is_set() or self._stop.is_set()):
            # Not at once: a task that is cancelled before its first step runs no `finally`.
            self._loop.call_soon(self._task.cancel)
        self._stop.set()
        return self._task

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Count a request as under way."""
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1
            if self._when_idle and not self._requests:
                self._when_idle()

    def when_idle(self, action: Callable[[], object]) -> None:
        """Call a function now, or after the last request that is under way."""
        self._when_idle = action
        if not self._requests:
            action()

    async def list_tools(self) -> list[Json]:
        """Return the definitions on all pages. Of two with one name, the first counts."""
        tools: dict[str, Json] = {}
        for page in await self.pages(self.client.list_tools, "tools"):
            for given in (tool.meta[AS_SENT] for tool in page.tools):
                tools.setdefault(given["name"], {k: given[k] for k in pin.KEYS if k in given})
        self.has_listed = True
        return list(tools.values())

    async def pages(self, ask: Callable[..., Awaitable[Any]], capability: str) -> list[Any]:
        """Return all pages of a list. There are none if the server lacks the capability."""
        pages: list[Any] = []
        cursors: list[object] = [None]
        while len(pages) < MAX_PAGES:
            try:
                pages.append(await ask(meta={AS_SENT: cursors[-1]} if pages else None))
            except MCPError as error:
                # The empty cursor is valid, but some servers mean by it that there is no more.
                is_end = cursors[-1] == "" or (not pages and self._lacks(capability, error))
                if is_end and type(error) is MCPError and _EXCHANGE.get().status < 500:
                    return pages
                raise
            if (cursor := pages[-1].meta[AS_SENT]) in cursors:
                return pages
            cursors.append(cursor)
        raise ConnectionError(f"Its list of {capability} goes on past {MAX_PAGES} pages.")

    def _lacks(self, capability: str, error: MCPError) -> bool:
        """A server is asked whatever it declares, since some have tools and do not say so."""
        if error.code == types.METHOD_NOT_FOUND:
            return True
        declared = getattr(self.client.server_capabilities, capability)
        return self.is_legacy and declared is None and not _EXCHANGE.get().was_refused

    async def explain(self, error: BaseException, exchange: Exchange) -> str:
        """Return a failure, with the last lines that the server wrote to its standard error."""
        if self._program and not isinstance(error, TimeoutError | FileNotFoundError):
            await self._program.wait_for_last_lines()
        if self._error:
            error, exchange = self._error, self._exchange
        if isinstance(error.__cause__, httpx2.RequestError):
            reason = describe_failure(error.__cause__)
        elif isinstance(error, ValidationError):
            # Its own text would quote the answer, which no pin has vouched for.
            place = ".".join(map(str, error.errors()[0]["loc"][:2]))
            reason = f"Its answer has no valid `{place}`"
        else:
            reason = str(error) or describe_error(error)
        if exchange.status >= 400:
            reason = self._describe_status(exchange.status, error)
        reason = printable(self.masked(reason, exchange))[:LINE].rstrip(".")
        return "\n  ".join([f"{reason}.", *(self._program.last_lines if self._program else ())])

    def masked(self, text: str, exchange: Exchange) -> str:
        return mask(self._address.masked(text), [exchange.token], guess=False)

    def _describe_status(self, status: int, error: BaseException) -> str:
        said = f"It answered with HTTP status {status}"
        if status == 401 and not (self._auth or self._address.has_credentials):
            return f'{said}. Give `auth="oauth"` to sign in, or a token in `headers`'
        return said if isinstance(error, MCPError) else f"{said}. {error}"

    async def _live(self) -> None:
        try:
            modes = self._modes()
            for mode in modes:
                self._exchange = watch_exchange()
                try:
                    return await self._stay_connected(mode)
                except Exception as raised:
                    error: BaseException = raised
                    while isinstance(error, BaseExceptionGroup):
                        error = error.exceptions[0]
                    if mode == modes[-1] or not self._may_be_other_era(mode, error):
                        self._error = error
                        return
        finally:
            self._stop.set()
            self._settled.set()

    def _modes(self) -> list[str]:
        """Return the ways to connect, in the order in which they are tried.

        The SDK's own way, `auto`, starts with `server/discover`. A server on the Python SDK before
        1.9.4 dies of a method that it does not know. A program can be started again, but a server
        on HTTP would be gone for all its clients, so that is first asked for its tools.
        """
        if self._address.url:
            return [LATEST_MODERN_VERSION, "legacy", "auto"]
        return ["legacy", "auto"] if self.is_legacy else ["auto", "legacy"]

    def _may_be_other_era(self, mode: str, error: BaseException) -> bool:
        if self._settled.is_set() or not isinstance(error, MCPError | ValidationError):
            return False
        if self._exchange.was_not_sent(error) or self._exchange.status in (401, 403, 429):
            return False
        # An older server accepts `initialize`, so only a refusal of it speaks for a newer one.
        return mode != "legacy" or (type(error) is MCPError and self._exchange.status < 500)

    async def _stay_connected(self, mode: str) -> None:
        async with AsyncExitStack() as stack:
            client = Client(
                await self._transport(stack),
                mode=mode,
                client_info=types.Implementation(name="kotto", version=__version__),
                middleware=[self._send],
                # A cached list would hide a change. And by the time that a result can be
                # checked the tool has run, so the model has to get it either way.
                cache=None,
                validate_tool_results=False,
            )
            self.client = await stack.enter_async_context(client)
            if mode == LATEST_MODERN_VERSION:
                await client.list_tools()
            self.is_legacy = client.protocol_version not in MODERN_PROTOCOL_VERSIONS
            self._settled.set()
            await self._stop.wait()

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        address = self._address
        if address.command:
            self._program = Program(address)
            return await self._program.start(stack)
        headers = httpx2.Headers({"User-Agent": USER_AGENT})
        headers.update(address.headers)
        # On the default ports, the SDK follows a redirect from `http` to `https`.
        url = httpx2.URL(address.url)
        http = create_client(
            url if url.port else url.copy_with(scheme="https"),
            headers=headers,
            auth=self._auth,
            # Calls have a time limit of their own, and an event stream may be quiet for long.
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [_note_response]},
        )
        await stack.enter_async_context(http)
        return streamable_http_client(
            address.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )

    async def _send(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """The SDK's middleware: it sees each request, and each result before that is checked."""
        if message.method == "server/discover" and self._program and not self._has_probed:
            self._has_probed = True
            try:
                return await asyncio.wait_for(send(message), _PROBE)
            except TimeoutError:
                raise MCPError(types.REQUEST_TIMEOUT, "No answer to the probe.") from None
        if AS_SENT in message.meta:
            # The SDK takes only text for a cursor, and some servers give a number.
            params = {**message.params, "cursor": message.meta[AS_SENT]}
            message = replace(message, params=params).with_meta({AS_SENT: None})
        is_modern = message.context.protocol_version in MODERN_PROTOCOL_VERSIONS
        return repaired(message.method, await send(message), is_modern)

"""HTTP/1.1 connections that are kept between requests: h11 on an asyncio transport.

h11 is the parser under httpx. The layers above it would cost more CPU than all the rest of a
generation, so httpx is used only where a request needs more: a proxy, or a compressed body.
"""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from functools import cache
from typing import NamedTuple, Protocol

import h11

from kotto import _errors as errors
from kotto._providers.remote import pool

LONGEST_CONNECT = 10.0
_LONGEST_HEAD = 100 * 2**10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int
    authority: str
    """The host and the port, as a URL or the `host` header has them."""


class Incoming(NamedTuple):
    """A response whose body is still arriving. Reading it may raise `OSError`."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


class Connection(Protocol):
    @property
    def is_reusable(self) -> bool: ...

    def post(
        self, path: str, headers: dict[str, str], body: bytes
    ) -> AbstractAsyncContextManager[Incoming]: ...

    async def aclose(self) -> None: ...


@asynccontextmanager
async def post(
    origin: Origin, path: str, headers: dict[str, str], body: bytes
) -> AsyncIterator[Incoming]:
    """Yield the response from an idle connection or a new one, which is kept if it is sound."""
    connection: Connection | None = pool.idle.take(origin)
    while connection and not connection.is_reusable:  # The server has closed it.
        connection = pool.idle.take(origin)
    connection = connection or await _connect(origin)
    try:
        async with connection.post(path, headers, body) as response:
            yield response
    finally:
        if connection.is_reusable:
            pool.idle.put(origin, connection)


async def _connect(origin: Origin) -> Connection:
    tls = load_certificates() if origin.scheme == "https" else None
    if proxy := _find_proxy(origin):
        from kotto._providers.remote.wires.transports import ProxyConnection

        return ProxyConnection(origin, proxy, tls)
    try:
        async with asyncio.timeout(LONGEST_CONNECT):
            _, connection = await asyncio.get_running_loop().create_connection(
                _Direct, origin.host, origin.port, ssl=tls, happy_eyeballs_delay=0.25
            )
    except TimeoutError:
        raise ConnectionError(f"no connection was made in {LONGEST_CONNECT:g} s") from None
    return connection


class _Direct(asyncio.Protocol):
    """Whatever ends an exchange early also closes the connection."""

    def __init__(self) -> None:
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_LONGEST_HEAD)
        self._arrived = asyncio.Event()
        self._lost: Exception | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if self._http.our_state is h11.IDLE:  # Such as a 408, which answers no request.
            self._transport.abort()
        else:
            self._http.receive_data(data)
            self._arrived.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._lost = error
        if error is None:
            self._http.receive_data(b"")
        self._arrived.set()

    @property
    def is_reusable(self) -> bool:
        return self._http.our_state is h11.IDLE and not self._transport.is_closing()

    @asynccontextmanager
    async def post(
        self, path: str, headers: dict[str, str], body: bytes
    ) -> AsyncIterator[Incoming]:
        http = self._http
        try:
            fields = [*headers.items(), ("content-length", str(len(body)))]
            start = h11.Request(method="POST", target=path, headers=fields)
            parts = (start, h11.Data(body), h11.EndOfMessage())
            self._transport.write(b"".join([http.send(part) or b"" for part in parts]))
            while not isinstance(head := await self._receive(), h11.Response):
                pass
            named = {name.decode(): value.decode("latin-1") for name, value in head.headers}
            async with aclosing(self._read_body()) as chunks:
                response = Incoming(head.status_code, named, chunks)
                if "content-encoding" in named:
                    from kotto._providers.remote.wires.transports import decompress

                    response = decompress(response)
                yield response
        finally:
            leftovers = http.trailing_data[0] or self._transport.get_write_buffer_size()
            if http.our_state is http.their_state is h11.DONE and not leftovers:
                http.start_next_cycle()
            else:
                self._transport.abort()

    async def _read_body(self) -> AsyncGenerator[bytes]:
        while isinstance(event := await self._receive(), h11.Data):
            yield bytes(event.data)

    async def _receive(self) -> object:
        while True:
            try:
                event = self._http.next_event()
            except h11.RemoteProtocolError as error:
                hung_up = self._http.trailing_data == (b"", True)
                raise ConnectionError("it closed the connection" if hung_up else error) from None
            if event is not h11.NEED_DATA:
                return event
            if self._lost:
                raise ConnectionError(self._lost)
            self._arrived.clear()
            await self._arrived.wait()

    async def aclose(self) -> None:
        self._transport.abort()
        await asyncio.sleep(0)  # The socket is closed on the loop's next round.


@cache
def load_certificates() -> ssl.SSLContext:
    """Return the context that the makers' SDKs use. It is slow to make, so it is made once."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise errors.UsageError(
            f"Cannot load the certificates ({type(error).__name__}). Check SSL_CERT_FILE."
        ) from None


def _find_proxy(origin: Origin) -> str | None:
    if origin.host in _LOOPBACK:
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(origin.authority) else getproxies()
    proxy = proxies.get(origin.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy

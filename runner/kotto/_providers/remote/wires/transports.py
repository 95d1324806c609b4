"""Requests that go through httpx: by way of a proxy, or of an SDK's async client."""

import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

import httpx2

from kotto import _errors as errors
from kotto._providers.remote import pool
from kotto._providers.remote.wires.connections import LONGEST_CONNECT, Incoming, Origin


class ProxyConnection:
    """A `Connection` through an HTTP or SOCKS proxy. It reconnects by itself."""

    is_reusable = True

    def __init__(self, origin: Origin, proxy: str, tls: ssl.SSLContext | None) -> None:
        self._root = f"{origin.scheme}://{origin.authority}"
        limits = httpx2.Limits(keepalive_expiry=None)  # The pool closes what is idle.
        tls = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Plain HTTP needs no certificates.
        try:
            self._transport = httpx2.AsyncHTTPTransport(tls, limits=limits, proxy=proxy)
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            raise errors.UsageError(
                f"Cannot set up the proxy ({type(error).__name__}). Check HTTPS_PROXY and"
                " ALL_PROXY; a SOCKS proxy needs `pip install socksio`."
            ) from None

    @asynccontextmanager
    async def post(
        self, path: str, headers: dict[str, str], body: bytes
    ) -> AsyncIterator[Incoming]:
        limits = {"timeout": {"connect": LONGEST_CONNECT}}
        url = self._root + path
        request = httpx2.Request("POST", url, headers=headers, content=body, extensions=limits)
        try:
            response = await self._transport.handle_async_request(request)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                yield Incoming(response.status_code, response.headers, chunks)
        except httpx2.RequestError as error:
            raise ConnectionError(error) from None

    async def aclose(self) -> None:
        await self._transport.aclose()


def decompress(response: Incoming) -> Incoming:
    """Return the response with its `content-encoding` undone."""

    async def read() -> AsyncIterator[bytes]:
        encoding = {"content-encoding": response.headers["content-encoding"]}
        decoding = httpx2.Response(200, headers=encoding, content=response.chunks)
        try:
            async for chunk in decoding.aiter_bytes():
                yield chunk
        except httpx2.DecodingError as error:
            raise ConnectionError(error) from None

    return response._replace(chunks=read())


class PooledTransport(httpx2.AsyncBaseTransport):
    """Gives each request a transport with one connection, and keeps it in kotto's pool after."""

    def __init__(self, open_transport: Callable[[], httpx2.AsyncBaseTransport]) -> None:
        self._open = open_transport

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        server = (self, url.scheme, url.raw_host, url.port)
        transport = pool.idle.take(server) or self._open()
        # If this fails, the transport has closed its connection and is dropped.
        response = await transport.handle_async_request(request)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Body(response.stream, lambda: pool.idle.put(server, transport))
        return response


class _Body(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, on_close: Callable[[], None]) -> None:
        self._stream = stream
        self._on_close: Callable[[], None] | None = on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        on_close, self._on_close = self._on_close, None
        await self._stream.aclose()
        if on_close:
            on_close()

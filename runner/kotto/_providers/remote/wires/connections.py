"""Connections that are kept between requests, with their certificates and their proxy."""

import ssl
from collections.abc import AsyncIterator, Callable
from functools import cache
from urllib.request import getproxies, proxy_bypass

import httpx2

from kotto import _errors as errors
from kotto._providers.remote import pool

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class PooledTransport(httpx2.AsyncBaseTransport):
    """Gives each request a transport to itself, which so holds one connection, and keeps it after.

    One shared transport would scan all of its connections twice for every request, which at 200
    requests at once costs more than the rest of a request.
    """

    def __init__(self, open_transport: Callable[[httpx2.URL], httpx2.AsyncBaseTransport]) -> None:
        self._open = open_transport

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        server = (self, url.scheme, url.raw_host, url.port)
        transport = pool.idle.take(server) or self._open(url)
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


def _open_transport(url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
    limits = httpx2.Limits(keepalive_expiry=None)  # The pool closes what is idle.
    try:
        return httpx2.AsyncHTTPTransport(load_tls(url.scheme), limits=limits, proxy=_proxy(url))
    except (ImportError, ValueError, httpx2.InvalidURL) as error:
        raise errors.UsageError(
            f"Cannot set up the proxy ({type(error).__name__}). Check HTTPS_PROXY and ALL_PROXY;"
            " a SOCKS proxy needs `pip install socksio`."
        ) from None


transport = PooledTransport(_open_transport)


@cache
def load_tls(scheme: str) -> ssl.SSLContext:
    """Certificates are slow to load, so they are loaded once, and not for plain HTTP."""
    if scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise errors.UsageError(
            f"Cannot load the certificates ({type(error).__name__}). Check SSL_CERT_FILE."
        ) from None


def _proxy(url: httpx2.URL) -> str | None:
    if url.host in _LOOPBACK or proxy_bypass(url.netloc.decode()):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy

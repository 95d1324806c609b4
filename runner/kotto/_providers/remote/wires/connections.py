"""The connection pool of each server, with its certificates and its proxy."""

import ssl
from functools import cache
from urllib.request import getproxies, proxy_bypass

import httpx2

from kotto import _errors as errors
from kotto._providers.remote import pool

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def transport_for(url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
    key = (url.scheme, url.host, url.port)
    transport: httpx2.AsyncHTTPTransport | None = pool.opened.get(key)
    if transport is None:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        try:
            transport = httpx2.AsyncHTTPTransport(
                _tls(url.scheme), limits=limits, proxy=_proxy(url)
            )
        except (ImportError, ValueError, httpx2.InvalidURL, OSError) as error:
            raise errors.UsageError(
                f"Cannot set up a connection ({type(error).__name__}). Check SSL_CERT_FILE,"
                " HTTPS_PROXY and ALL_PROXY; a SOCKS proxy needs `pip install socksio`."
            ) from None
        pool.opened[key] = transport
    return transport


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Certificates are slow to load, so they are loaded once, and not for plain HTTP."""
    if scheme == "https":
        return httpx2.create_ssl_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy(url: httpx2.URL) -> str | None:
    if url.host in _LOOPBACK or proxy_bypass(url.netloc.decode()):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy

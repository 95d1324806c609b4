"""The httpx2 client for every request that kotto makes, with its proxy and its certificates."""

import os
import ssl
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

import httpx2

from kotto._errors import UsageError
from kotto._manifest.version import __version__

USER_AGENT = f"kotto/{__version__}"


def create_client(url: httpx2.URL | str, **options: Any) -> httpx2.AsyncClient:
    """Return a client for the server at `url`. `options` are those of `httpx2.AsyncClient`.

    It follows the environment's proxies and `NO_PROXY`, except on loopback: a proxy would take
    that to another machine. So it must not be used for another server, nor follow redirects to one.
    """
    url = httpx2.URL(url)
    tls = load_certificates(url)
    direct = is_loopback(url) or url.host in ("0.0.0.0", "::")  # Both reach this machine.
    try:
        return httpx2.AsyncClient(verify=tls, trust_env=not direct, **options)
    except (ImportError, ValueError, httpx2.InvalidURL) as error:
        raise UsageError(
            f"Cannot set up the proxy ({type(error).__name__}). Check HTTPS_PROXY, HTTP_PROXY and"
            " ALL_PROXY; a SOCKS proxy needs `pip install socksio`."
        ) from None


def is_loopback(url: httpx2.URL) -> bool:
    try:
        address = ip_address(url.host)
    except ValueError:
        return url.host.removesuffix(".") == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def describe_failure(error: BaseException) -> str:
    """Return why a request failed, with the remedy if a certificate was not trusted."""
    reason = str(error) or type(error).__name__
    if "certificate" in reason.lower():
        return f"{reason}. To trust a private authority, set SSL_CERT_FILE to its certificate"
    return reason


def load_certificates(url: httpx2.URL) -> ssl.SSLContext:
    """Return the context for a URL. They are slow to load, so plain HTTP's trusts nobody."""
    places = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    return _create_context(url.scheme == "https", *places)


@lru_cache(maxsize=4)
def _create_context(needed: bool, *_cache_key: str | None) -> ssl.SSLContext:
    if not needed:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise UsageError(
            f"Cannot load the certificates ({type(error).__name__}). Check SSL_CERT_FILE."
        ) from None

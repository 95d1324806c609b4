"""One GET for an address that cannot be trusted: each hop is checked, and time and size bounded."""

import asyncio
import codecs
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

import httpx2

from kotto._errors import UsageError
from kotto._host.http import USER_AGENT, create_client, describe_failure

MAX_REDIRECTS = 10


class DownloadError(Exception):
    """Its text is a clause about the address, such as "it took more than 5 s"."""


@dataclass(frozen=True)
class Download:
    url: httpx2.URL
    """After redirects."""
    data: bytes
    media_type: str
    encoding: str


def without_login(url: httpx2.URL) -> str:
    """Return the URL without a user or password, which may be secret or pose as the host."""
    return str(url.copy_with(userinfo=b""))


async def download(
    address: str, objection: Callable[[httpx2.URL], str | None], *, max_bytes: int, timeout: float
) -> Download:
    """Return the document at an address, or raise `DownloadError`.

    `objection` is asked before each connection. The limits hold for all the hops together.
    """
    try:
        url = httpx2.URL(address.strip())
        async with asyncio.timeout(timeout):
            for hops in range(MAX_REDIRECTS + 1):
                if reason := _unfit(url) or objection(url):
                    raise DownloadError(
                        f"it redirects to {without_login(url)}, and {reason}" if hops else reason
                    )
                found = await _get(url, max_bytes)
                if isinstance(found, Download):
                    return found
                url = found
    except TimeoutError:
        raise DownloadError(f"it took more than the limit of {timeout:g} s") from None
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise DownloadError(f"the address is not valid ({error})") from None
    except (httpx2.HTTPError, OSError, UsageError) as error:
        raise DownloadError(f"the request failed ({describe_failure(error)})") from None
    raise DownloadError(f"it redirects more than {MAX_REDIRECTS} times")


def _unfit(url: httpx2.URL) -> str | None:
    fit = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    return None if fit else "only whole http:// and https:// addresses are allowed"


async def _get(url: httpx2.URL, max_bytes: int) -> Download | httpx2.URL:
    """Return the document, or where it has moved. Each hop has a new client, and so no cookie."""
    client = create_client(url, headers={"user-agent": USER_AGENT}, timeout=None)
    async with client, client.stream("GET", url) as response:
        if response.next_request:
            return response.next_request.url
        if not response.is_success:
            status = (
                f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}"
            )
            raise DownloadError(f"the server answered {status.strip()}")
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        data = await _body(response, max_bytes)
        return Download(url, data, media_type, _charset(response))


def _charset(response: httpx2.Response) -> str:
    # Punycode is a codec but no charset, and decoding it takes quadratic time.
    name = codecs.lookup(response.encoding or "utf-8").name
    return "utf-8" if name == "punycode" else name


async def _body(response: httpx2.Response, max_bytes: int) -> bytes:
    # Layers multiply: they could keep the decoder busy past any deadline, and yield nothing.
    if "," in response.headers.get("content-encoding", ""):
        raise DownloadError("it is compressed more than once")
    too_large = DownloadError(f"it is larger than the limit of {max_bytes:,} bytes")
    if int(response.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    data = bytearray()
    async with aclosing(response.aiter_bytes()) as pieces:
        async for piece in pieces:
            data += piece
            if len(data) > max_bytes:
                raise too_large
    return bytes(data)

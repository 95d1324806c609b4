"""Requests on kotto's own httpx2 clients. No redirect is followed, and no cookie is sent.

httpx2 looks at each connection of a client on each request, which is slow with hundreds. So a
client carries one request at a time, and waits in kotto's pool between them.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from functools import lru_cache
from typing import Any, cast

import httpx2

from kotto import _errors as errors
from kotto._host.http import USER_AGENT, create_client, describe_failure, load_certificates
from kotto._providers.remote import pool
from kotto._providers.remote.draft import MAX_REPLY, too_large
from kotto._providers.remote.secrets import encode_login
from kotto._providers.remote.target import Target
from kotto._providers.remote.wires.http import Incoming, parse_failure

# After the connection is made, progress is judged by what is read from the reply.
TIMEOUT = httpx2.Timeout(None, connect=10.0)


class DirectSender:
    """Sends to one URL. An error status is raised as its `Fault`."""

    user_agent = USER_AGENT

    def __init__(self, target: Target, prefix: str, path: str, headers: dict[str, str]) -> None:
        try:
            self.url, login = _parse_endpoint(target.url, prefix, path)
        except (httpx2.InvalidURL, UnicodeError):
            problem = f"{target.server} is not a valid address. Correct it."
            raise errors.UsageError(problem) from None
        named = {
            "content-type": "application/json",
            "user-agent": self.user_agent,
            "authorization": login and f"Basic {login}",
            **{name: value.strip() for name, value in headers.items() if value},
            **target.headers,
        }
        self.headers = {name: value for name, value in named.items() if value}
        self._server = target.server
        load_certificates(self.url)  # Now, so that it does not count against `timeout`.

    def send(self, body: bytes) -> AbstractAsyncContextManager[Incoming]:
        return self.request("POST", self.url, body)

    @asynccontextmanager
    async def request(
        self, method: str, url: httpx2.URL, body: bytes | None = None
    ) -> AsyncIterator[Incoming]:
        client = pool.idle.take(self._server) or _open_client(url)
        try:
            response = await self._start(client, method, url, body)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                yield chunks
        except httpx2.RequestError as error:
            raise ConnectionError(describe_failure(error)) from None
        finally:
            pool.idle.put(self._server, client)

    async def _start(
        self, client: httpx2.AsyncClient, method: str, url: httpx2.URL, body: bytes | None
    ) -> httpx2.Response:
        request = httpx2.Request(method, url, headers=self.headers, content=body)
        return await client.send(request, stream=True)


@lru_cache(maxsize=64)
def _parse_endpoint(base_url: str, prefix: str, path: str) -> tuple[httpx2.URL, str]:
    """Return the URL without its login, and the login. The base may hold the path already."""
    base = httpx2.URL(base_url)
    base.host.encode("idna")  # The resolver would raise this error for an empty or overlong label.
    start = base.raw_path.decode().partition("?")[0].rstrip("/")
    path = start.removesuffix(path).removesuffix(prefix) + prefix + path
    return base.copy_with(userinfo=b"", path=path, fragment=None), encode_login(base_url)


def _open_client(url: httpx2.URL) -> httpx2.AsyncClient:
    return create_client(
        url,
        timeout=TIMEOUT,
        limits=httpx2.Limits(keepalive_expiry=None),  # The pool closes what is idle.
        event_hooks={"request": [_hide_query], "response": [_raise_failure]},
    )


class _UrlWithSecretQuery(httpx2.URL):
    def __str__(self) -> str:
        return super().__str__().partition("?")[0]


async def _hide_query(request: httpx2.Request) -> None:
    """Keep the query, which may hold a key, out of the line that httpx2 logs for each request."""
    if request.url.query:
        request.url = _UrlWithSecretQuery(request.url)


async def _raise_failure(response: httpx2.Response) -> None:
    """Read an error's body here, since the openai package would read it without a limit."""
    if not response.is_success:
        async with aclosing(response.aiter_bytes()) as chunks:
            raise parse_failure(response.status_code, response.headers, await read_body(chunks))


def unwrap_response(posted: Any) -> httpx2.Response:
    """Return the response from an SDK's `post`. openai 2 wraps it in a stream of events."""
    return cast(httpx2.Response, getattr(posted, "response", posted))


async def read_body(chunks: Incoming) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY:
            raise too_large()
    return bytes(body)

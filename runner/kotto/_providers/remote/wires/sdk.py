"""Sending a request through the user's `openai` or `anthropic` client.

The client supplies the address, the credentials and any signing. The body, the reading of the
reply, the timeout and the retries stay kotto's, so a model behaves the same with or without one.
"""

import asyncio
import copy
import inspect
import json
import math
import re
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any
from weakref import WeakKeyDictionary

import httpx2

from kotto import _errors as errors
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.model import find_sdk
from kotto._providers.remote.target import Target
from kotto._providers.remote.wires.connections import Incoming
from kotto._providers.remote.wires.http import parse_failure
from kotto._providers.remote.wires.transports import PooledTransport

_ABOUT_CREDENTIALS = re.compile(r"credential|auth|token|api.key", re.IGNORECASE)
# Where the clients keep credentials. A program may set new ones on a client that is in use.
_CREDENTIALS = (
    *("api_key", "auth_token", "access_token", "_azure_ad_token"),
    *("aws_access_key", "aws_secret_key", "aws_session_token"),
)

_copies: WeakKeyDictionary[Any, tuple[list[Any], Any]] = WeakKeyDictionary()


class SdkSender:
    """Posts to one path of the client's server."""

    def __init__(self, target: Target, path: str, timeout: float) -> None:
        self._target = target
        self._path = path
        self._sdk = sys.modules[find_sdk(target.client)]
        self._options: dict[str, Any] = {
            "headers": {name: value or self._sdk.omit for name, value in target.headers.items()},
            "max_retries": 0,
            "timeout": timeout,
            "follow_redirects": False,
        }
        if self._sdk.__name__ == "openai":
            self._options["security"] = {"bearer_auth": True}  # Never the client's admin key.

    @asynccontextmanager
    async def send(self, body: bytes) -> AsyncIterator[Incoming]:
        """Yield the response, whose body is still to be read."""
        client = self._target.client
        if client.is_closed():
            raise errors.UsageError("The `client` is closed. Keep it open while kotto uses it.")
        # The cloud clients take the model out of the body and put it in the path, so need a dict.
        fields = json.loads(body, parse_float=_parse_finite)
        if inspect.iscoroutinefunction(client.post):
            parts = self._exchange_async(_with_own_connections(client), fields)
        else:
            parts = _iterate_in_thread(partial(self._exchange_sync, client, fields))
        async with aclosing(parts):
            try:
                response = await anext(parts)
            except Exception as error:
                raise self._explain(error, begun=False) from None
            self._target.secrets.add_values(response.request.headers)
            async with aclosing(self._read(parts)) as chunks:
                yield Incoming(response.status_code, response.headers, chunks)

    def _post(self, client: Any, fields: dict[str, Any]) -> Any:
        return client.post(
            self._path, cast_to=httpx2.Response, body=fields, options=self._options, stream=True
        )

    def _exchange_sync(self, client: Any, fields: dict[str, Any]) -> Iterator[Any]:
        """Yield the response, then its chunks."""
        with closing(self._post(client, fields)) as response:
            yield response
            if _is_aws_stream(response):
                events = self._sdk.Stream(cast_to=object, response=response, client=client)
                yield from map(_as_sse, events)
            else:
                yield from response.iter_bytes()

    async def _exchange_async(self, client: Any, fields: dict[str, Any]) -> AsyncGenerator[Any]:
        """Yield the response, then its chunks."""
        async with aclosing(await self._post(client, fields)) as response:
            yield response
            if _is_aws_stream(response):
                events = self._sdk.AsyncStream(cast_to=object, response=response, client=client)
                async for event in events:
                    yield _as_sse(event)
            else:
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def _read(self, parts: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
        try:
            async for chunk in parts:
                yield chunk
        except Exception as error:
            raise self._explain(error, begun=True) from None

    def _explain(self, error: Any, *, begun: bool) -> Exception:
        """Return what the client's exception comes to. The callers handle each kind."""
        client = self._target.client
        held = {name: getattr(client, name, None) for name in _CREDENTIALS}
        self._target.secrets.add_values(held | dict(client.default_headers))
        if isinstance(error, self._sdk.APIStatusError):
            if begun:
                return parse_error(error.body)
            return parse_failure(error.status_code, error.response.headers, error.response.content)
        if isinstance(error, self._sdk.APITimeoutError | httpx2.TimeoutException):
            return TimeoutError()
        if begun or isinstance(error, self._sdk.APIConnectionError):
            return ConnectionError(error.__cause__ or error)
        said = f"{type(error).__name__}: {error}"
        kind = (
            errors.AuthenticationError if _ABOUT_CREDENTIALS.search(said) else errors.RequestError
        )
        remedy = "Check how the client is set up."
        return Fault(kind, said, headline="was not asked, as the client failed", remedy=remedy)


def _parse_finite(text: str) -> float | str:
    """Return a number, or its text if it overflows as 1e999 does: the SDKs refuse infinity."""
    return number if math.isfinite(number := float(text)) else text


def _is_aws_stream(response: Any) -> bool:
    """Return whether the events come in Bedrock's binary format, which the client can unwrap."""
    asked = response.request.url.path.endswith("/invoke-with-response-stream")
    return asked and "text/event-stream" not in response.headers.get("content-type", "")


def _as_sse(event: object) -> bytes:
    return b"data: %s\n\n" % json.dumps(event).encode()


async def _iterate_in_thread(produce: Callable[[], Any]) -> AsyncGenerator[Any]:
    """Yield what a blocking generator yields, taking one item at a time.

    Each gets a daemon thread: an executor would cap the concurrency, and delay the program's exit.
    A blocked read cannot be interrupted, so the thread outlives a cancellation until it returns.
    """
    loop = asyncio.get_running_loop()
    items: asyncio.Queue[Any] = asyncio.Queue()
    wanted: SimpleQueue[bool] = SimpleQueue()

    def work() -> None:
        with suppress(Exception), closing(produce()) as source:
            while wanted.get():
                try:
                    item = next(source, None)
                except Exception as error:
                    item = error
                loop.call_soon_threadsafe(items.put_nowait, item)

    threading.Thread(target=work, name="kotto-client", daemon=True).start()
    try:
        while True:
            wanted.put(True)
            if (item := await items.get()) is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        wanted.put(False)


def _with_own_connections(client: Any) -> Any:
    """Return a copy of an async client that shares everything but its connections.

    A connection works only on the event loop that opened it. kotto's requests run on its I/O loop,
    and the program may go on using the client on its own. httpx has no public way to copy a client.
    """
    state = [client.base_url, *(getattr(client, name, None) for name in _CREDENTIALS)]
    known = _copies.get(client)
    if known is None or known[0] != state:
        http = copy.copy(client._client)
        http._transport = _pooled(http._transport)
        http._mounts = {pattern: _pooled(each) for pattern, each in http._mounts.items()}
        known = _copies[client] = (state, client.with_options(http_client=http))
    return known[1]


def _pooled(transport: Any) -> Any:
    """Return a transport with the same proxy and certificates. Another kind is used as it is."""
    if not isinstance(transport, httpx2.AsyncHTTPTransport):
        return transport

    def open_transport() -> httpx2.AsyncHTTPTransport:
        empty = copy.copy(transport)
        empty._pool = copy.copy(transport._pool)
        empty._pool._connections, empty._pool._requests = [], []
        return empty

    return PooledTransport(open_transport)

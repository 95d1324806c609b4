"""Sending a request through the user's `openai` or `anthropic` client.

The client supplies the address, the credentials and any signing. The body, the reading of the
reply, the timeout and the retries stay kotto's, so a model behaves the same with or without one.
"""

import asyncio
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

import httpx2

from kotto import _errors as errors
from kotto._host.http import describe_failure
from kotto._providers.remote import pool
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.model import find_sdk
from kotto._providers.remote.target import Target
from kotto._providers.remote.wires.http import Incoming, parse_failure

_ABOUT_CREDENTIALS = re.compile(r"credential|auth|token|api.key", re.IGNORECASE)
_CREDENTIALS = (
    *("api_key", "auth_token", "access_token"),
    *("aws_access_key", "aws_secret_key", "aws_session_token"),
)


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
        # A connection works only on the event loop that opened it, and the program may share the
        # client's. So they are opened on the caller's loop or, if there is none, not kept.
        if not inspect.iscoroutinefunction(client.post):
            parts = _iterate_in_thread(partial(self._exchange_sync, client, fields))
        elif loop := pool.CALLER_LOOP.get():
            parts = _iterate_on(loop, self._exchange_async(client, fields))
        else:
            self._options["headers"]["connection"] = "close"
            parts = self._exchange_async(client, fields)
        async with aclosing(parts):
            try:
                response = await anext(parts)
            except Exception as error:
                raise self._explain(error, begun=False) from None
            self._target.secrets.add_values(response.request.headers)
            async with aclosing(self._read(parts)) as chunks:
                yield chunks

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
        if isinstance(error, self._sdk.APIError):
            self._target.secrets.add_values(error.request.headers)
        if isinstance(error, self._sdk.APIStatusError):
            if begun:
                return parse_error(error.body)
            return parse_failure(error.status_code, error.response.headers, error.response.content)
        if isinstance(error, self._sdk.APITimeoutError | httpx2.TimeoutException):
            return TimeoutError()
        # The client drops a connection that it kept from another loop, so a new try succeeds.
        stale = isinstance(error, RuntimeError) and "loop" in str(error)
        if begun or stale or isinstance(error, self._sdk.APIConnectionError):
            return ConnectionError(describe_failure(error.__cause__ or error))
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


async def _iterate_on(
    home: asyncio.AbstractEventLoop, source: AsyncGenerator[Any]
) -> AsyncGenerator[Any]:
    """Yield what a generator yields on another event loop."""
    items: asyncio.Queue[Any] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    async def work() -> None:
        async with aclosing(source):
            async for item in source:
                loop.call_soon_threadsafe(items.put_nowait, item)

    working = asyncio.run_coroutine_threadsafe(work(), home)
    working.add_done_callback(lambda _: loop.call_soon_threadsafe(items.put_nowait, None))
    try:
        while (item := await items.get()) is not None:
            yield item
        working.result()
    finally:
        working.cancel()

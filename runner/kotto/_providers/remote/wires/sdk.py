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
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager, closing
from typing import Any, TypeAlias

import httpx2

from kotto import _errors as errors
from kotto._host.http import describe_failure
from kotto._providers.remote import pool
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.model import find_sdk
from kotto._providers.remote.target import Target
from kotto._providers.remote.wires.connections import unwrap_response
from kotto._providers.remote.wires.http import Incoming, parse_failure

_ABOUT_CREDENTIALS = re.compile(r"credential|auth|token|api.key", re.IGNORECASE)
_CREDENTIALS = (
    *("api_key", "auth_token", "access_token"),
    *("aws_access_key", "aws_secret_key", "aws_session_token"),
)

_Put: TypeAlias = Callable[[object], bool]
"""Hands on the response, a chunk, an exception or a final None. Says whether more is wanted."""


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
        loop, items = asyncio.get_running_loop(), asyncio.Queue[Any]()
        ended = threading.Event()

        def put(item: object) -> bool:
            loop.call_soon_threadsafe(items.put_nowait, item)
            return not ended.is_set()

        working = self._start(client, fields, put)
        try:
            if isinstance(response := await items.get(), Exception):
                raise self._explain(response, begun=False)
            self._target.secrets.add_values(response.request.headers)
            async with aclosing(self._read(items)) as chunks:
                yield chunks
        finally:
            ended.set()
            working.cancel()

    def _start(self, client: Any, fields: dict[str, Any], put: _Put) -> Future[None]:
        if not inspect.iscoroutinefunction(client.post):
            # An executor would cap the concurrency, and delay the program's exit. A blocked read
            # cannot be interrupted, so the thread outlives a cancellation until it returns.
            threading.Thread(target=self._pump, args=(client, fields, put), daemon=True).start()
            return Future()
        # A connection works only on the event loop that opened it, and the program may share the
        # client's. So they are opened on the caller's loop or, if there is none, not kept.
        if (loop := pool.CALLER_LOOP.get()) is None:
            self._options["headers"]["connection"] = "close"
        work = self._pump_async(client, fields, put)
        return asyncio.run_coroutine_threadsafe(work, loop or asyncio.get_running_loop())

    def _post(self, client: Any, fields: dict[str, Any]) -> Any:
        return client.post(
            self._path, cast_to=httpx2.Response, body=fields, options=self._options, stream=True
        )

    def _pump(self, client: Any, fields: dict[str, Any], put: _Put) -> None:
        try:
            with closing(unwrap_response(self._post(client, fields))) as response:
                chunks = response.iter_bytes()
                if _is_aws_stream(response):
                    chunks = self._sdk.Stream(cast_to=object, response=response, client=client)
                if put(response):
                    all(map(put, chunks))
            put(None)
        except Exception as error:
            put(error)

    async def _pump_async(self, client: Any, fields: dict[str, Any], put: _Put) -> None:
        try:
            async with aclosing(unwrap_response(await self._post(client, fields))) as response:
                chunks = response.aiter_bytes()
                if _is_aws_stream(response):
                    chunks = self._sdk.AsyncStream(cast_to=object, response=response, client=client)
                put(response)
                async for chunk in chunks:
                    put(chunk)
            put(None)
        except Exception as error:
            put(error)

    async def _read(self, items: asyncio.Queue[Any]) -> AsyncGenerator[bytes]:
        while (item := await items.get()) is not None:
            if isinstance(item, Exception):
                raise self._explain(item, begun=True)
            yield item if isinstance(item, bytes) else b"data: %s\n\n" % json.dumps(item).encode()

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

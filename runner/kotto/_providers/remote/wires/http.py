"""One POST, and its answer as JSON values: a whole body, or the events of a stream.

This is the makers' SDKs' own HTTP library, without the SDKs: they take far longer to import, and
read keys and addresses from the environment. Its transport follows no redirect and keeps no cookie.
"""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Protocol

import httpx2

from kotto import _errors as errors
from kotto._providers.remote.draft import MAX_REPLY, Draft, too_large
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.wires.connections import transport_for

_LONGEST_CONNECT = 10.0
# A stream that has said all is read on for this long, so that its connection can be used again.
_LINGER = 0.25
# Once the model has stopped, only its token counts can still come.
_FOR_USAGE = 5.0
_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")


class Reader(Protocol):
    """Fills a draft from one wire's JSON."""

    draft: Draft
    ended: bool
    """Whether the stream's last event has come."""

    def whole(self, body: Any) -> None: ...

    def event(self, event: Any) -> None: ...


async def post(
    url: httpx2.URL, headers: dict[str, str], body: bytes, reader: Reader, timeout: float
) -> None:
    limits = {"timeout": {"connect": _LONGEST_CONNECT}}
    request = httpx2.Request("POST", url, headers=headers, content=body, extensions=limits)
    transport = transport_for(url)  # Before the clock starts, as the first one loads certificates.
    try:
        async with asyncio.timeout(timeout) as deadline:
            response = await transport.handle_async_request(request)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                await _Answer(response, chunks, reader, deadline, timeout).read()
    except TimeoutError:
        if reader.draft.stop is None:
            raise Fault(errors.RequestTimeoutError, f"nothing came for {timeout:g} s") from None
    except (httpx2.RequestError, OSError) as error:
        if reader.draft.stop is None:
            raise Fault(errors.TransportError, str(error)) from None


class _Answer:
    def __init__(
        self,
        response: httpx2.Response,
        chunks: AsyncIterator[bytes],
        reader: Reader,
        deadline: asyncio.Timeout,
        timeout: float,
    ) -> None:
        self._response = response
        self._chunks = chunks
        self._reader = reader
        self._deadline = deadline
        self._timeout = timeout

    async def read(self) -> None:
        start = b""
        async for chunk in self._chunks:
            if start := chunk.removeprefix(b"\xef\xbb\xbf").lstrip():
                break
        if not self._response.is_success:
            raise self._failure(await self._rest(start))
        # The content decides, as servers ignore `stream` and mislabel what they send.
        if start and any(field.startswith(start[: len(field)]) for field in _FIELDS):
            await self._events(start)
        else:
            self._reader.whole(_parsed(await self._rest(start)))

    def _wait(self, seconds: float) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _rest(self, start: bytes) -> bytes:
        body = bytearray(start)
        async for chunk in self._chunks:
            body += chunk
            if len(body) > MAX_REPLY:
                raise too_large()
            if chunk.strip():
                self._wait(self._timeout)
        return bytes(body)

    async def _events(self, chunk: bytes | None) -> None:
        reader, events = self._reader, _Events()
        while chunk is not None:
            size, stop, ended = reader.draft.size, reader.draft.stop, reader.ended
            self._deliver(events.feed(chunk))
            if reader.ended and not ended:
                self._wait(_LINGER)
            elif reader.draft.stop and not stop:
                self._wait(min(_FOR_USAGE, self._timeout))
            elif reader.draft.size > size:  # Keep-alives do not put off the deadline.
                self._wait(self._timeout)
            chunk = await anext(self._chunks, None)
        try:
            self._deliver(events.feed(b"\n\n"))
        except Fault as fault:  # Half an event is a cut, which the draft will tell of.
            if fault.kind is not errors.MalformedReplyError:
                raise

    def _deliver(self, events: list[bytes]) -> None:
        for data in events:
            if data and not self._reader.ended:
                self._reader.event(None if data == b"[DONE]" else _parsed(data))

    def _failure(self, body: bytes) -> Fault:
        status, headers = self._response.status_code, self._response.headers
        if 300 <= status < 400:
            detail = f"it redirects to {headers.get('location')}, and redirects are not followed"
            return Fault(errors.RequestError, detail, status)
        try:
            fault = parse_error(_parsed(body), status)
        except Fault:
            fault = parse_error(body.decode(errors="replace"), status)
        fault.retry_after = _retry_after(headers)
        fault.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
        return fault


class _Events:
    """Splits server-sent events, and gives the data of each."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        events = []
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif line.startswith(b"error:"):  # Older llama.cpp servers
                self._data += b'{"error":' + line[6:] + b"}"
            elif not line.strip():
                events.append(bytes(self._data.strip()))
                self._data.clear()
        if len(self._line) + len(self._data) > MAX_REPLY:
            raise too_large()
        return events


def _parsed(data: bytes) -> Any:
    text = data.decode(errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        raise Fault(
            errors.MalformedReplyError, f"this is not JSON: {text}" if text else ""
        ) from None


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        text = headers.get(name, "")
        try:
            seconds = float(text) * unit
        except ValueError:
            date = parsedate_tz(text)
            seconds = mktime_tz(date) - time.time() if date and date[0] < 10_000 else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None

"""One POST, and its answer as JSON values: a whole body, or the events of a stream."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Protocol, TypeAlias

from kotto import _errors as errors
from kotto._manifest import exact_json
from kotto._providers.remote.draft import MAX_REPLY, Draft, too_large
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.wires import sse

Incoming: TypeAlias = AsyncIterator[bytes]
"""The body of a successful response, as it arrives. Reading it may raise `OSError`."""

# A stream that has ended is read on for this long, so that its connection can be used again.
_LINGER = 0.25
# Once the model has stopped, only its token counts can still come.
_FOR_USAGE = 5.0
# For how long keep-alives count as progress while a model thinks without showing it.
_LONGEST_SILENT_THOUGHT = 3_600.0


class Reader(Protocol):
    """Fills a draft from one wire's JSON."""

    draft: Draft
    ended: bool
    """Whether the stream's last event has come."""

    @property
    def is_thinking(self) -> bool: ...

    def whole(self, body: Any) -> None: ...

    def event(self, event: Any) -> None: ...


class Sender(Protocol):
    def send(self, body: bytes) -> AbstractAsyncContextManager[Incoming]:
        """Post the body. An error status is a `Fault`. Leaving the block closes the response."""


async def post(sender: Sender, body: bytes, reader: Reader, timeout: float) -> None:
    """Send the body and give the answer to the reader, or raise a `Fault`."""
    try:
        async with asyncio.timeout(timeout) as deadline, sender.send(body) as chunks:
            await _Answer(chunks, reader, deadline, timeout).read()
    except TimeoutError:
        if reader.draft.stop is None:
            raise Fault(errors.RequestTimeoutError, f"nothing came for {timeout:g} s") from None
    except OSError as error:
        if reader.draft.stop is None:
            raise Fault(errors.TransportError, str(error)) from None


class _Answer:
    def __init__(
        self, chunks: Incoming, reader: Reader, deadline: asyncio.Timeout, timeout: float
    ) -> None:
        self._chunks = chunks
        self._reader = reader
        self._deadline = deadline
        self._timeout = timeout

    async def read(self) -> None:
        start = b""
        async for chunk in self._chunks:
            if start := chunk.removeprefix(b"\xef\xbb\xbf").lstrip():
                break
        # The content decides, as servers ignore `stream` and mislabel what they send.
        if sse.is_stream(start):
            await self._read_events(start)
        else:
            self._reader.whole(_parse_json(await self._read_rest(start)))

    def _set_deadline(self, seconds: float) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _read_rest(self, start: bytes) -> bytes:
        body = bytearray(start)
        async for chunk in self._chunks:
            body += chunk
            if len(body) > MAX_REPLY:
                raise too_large()
            if chunk.strip():
                self._set_deadline(self._timeout)
        return bytes(body)

    async def _read_events(self, chunk: bytes | None) -> None:
        reader, events = self._reader, sse.EventParser()
        progressed = time.monotonic()
        while chunk is not None:
            size, stop, ended = reader.draft.size, reader.draft.stop, reader.ended
            self._deliver(events.feed(chunk))
            if reader.ended and not ended:
                self._set_deadline(_LINGER)
            elif reader.draft.stop and not stop:
                self._set_deadline(min(_FOR_USAGE, self._timeout))
            elif reader.draft.size > size:
                progressed = time.monotonic()
                self._set_deadline(self._timeout)
            elif reader.is_thinking and time.monotonic() < progressed + _LONGEST_SILENT_THOUGHT:
                self._set_deadline(self._timeout)  # At any other time, a keep-alive is no progress.
            chunk = await anext(self._chunks, None)
        try:
            self._deliver(events.feed(b"\n\n"))
        except Fault as fault:  # Half an event is a cut, which the draft will tell of.
            if fault.kind is not errors.MalformedReplyError:
                raise

    def _deliver(self, events: list[bytes]) -> None:
        for data in events:
            if data and not self._reader.ended:
                self._reader.event(None if data == b"[DONE]" else _parse_json(data))


def parse_failure(status: int, headers: Mapping[str, str], body: bytes) -> Fault:
    """Return the fault of a response that is no success. Its headers outrank its body."""
    if 300 <= status < 400:
        detail = f"it redirects to {headers.get('location')}, and redirects are not followed"
        return Fault(errors.RequestError, detail, status)
    try:
        fault = parse_error(_parse_json(body), status)
    except Fault:
        fault = parse_error(body.decode(errors="replace"), status)
    if (seconds := _retry_after(headers)) is not None:
        fault.retry_after = seconds
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        fault.should_retry = advice == "true"
    return fault


def _parse_json(data: bytes) -> Any:
    text = data.decode(errors="replace")
    try:
        return exact_json.loads(text)
    except (ValueError, RecursionError):
        raise Fault(
            errors.MalformedReplyError, f"this is not JSON: {text}" if text else ""
        ) from None


def _retry_after(headers: Mapping[str, str]) -> float | None:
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

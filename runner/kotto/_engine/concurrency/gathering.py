"""A mailbox for a steady flow of small items, where waking the reader costs more than an item."""

import asyncio
import math
import threading
from contextlib import suppress
from functools import partial
from typing import Any


class GatheringMailbox:
    """Is put to from any thread, and read on the event loop on which it was made.

    An item that follows a silence is delivered at once. While items come less than `seconds` apart,
    they are delivered together, once in that time.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._loop = seconds, asyncio.get_running_loop()
        self._box: asyncio.Queue[Any] = asyncio.Queue()
        self._lock = threading.Lock()
        self._held: list[Any] = []
        self._is_due = False
        """Whether a delivery is scheduled, which will take whatever is held by then."""
        self._delivered = -math.inf
        self.get = self._box.get

    def put(self, item: Any, *, urgent: bool = False) -> None:
        """Add an item. An urgent one is delivered at once, after those that are held."""
        with self._lock:
            self._held.append(item)
            was_due, self._is_due = self._is_due, True
        if urgent or not was_due:
            # The reader's loop may have closed while a cancelled request was winding down.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._deliver if urgent else self._wake)

    def _wake(self) -> None:
        # After each item of a slow flow, a timer would only wake the reader a second time.
        self._deliver(gather=self._loop.time() - self._delivered < self._seconds)

    def _deliver(self, *, gather: bool = False) -> None:
        with self._lock:
            items, self._held = self._held, []
            self._is_due = gathers = gather and bool(items)
        if gathers:
            self._loop.call_later(self._seconds, partial(self._deliver, gather=True))
        if items:
            self._delivered = self._loop.time()
        for item in items:
            self._box.put_nowait(item)

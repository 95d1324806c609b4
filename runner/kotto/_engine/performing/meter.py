"""What a budget has paid for, counted on the I/O loop."""

from collections.abc import Callable

from kotto._conversation.usage import Usage
from kotto._host.locks import Lock


class Meter:
    """Counts each reply as it arrives, before the next queued request is sent.

    Its event would be too late: a caller whose own loop is busy hears of it long after.
    """

    def __init__(self, check: Callable[[Usage], None]) -> None:
        """`check` raises if no request may follow what has been paid for."""
        self._check = check
        self._paid = Usage()
        self._lock = Lock()

    def add(self, usage: Usage) -> None:
        with self._lock:
            self._paid += usage

    def permit(self) -> None:
        """Raise if no more may be sent."""
        self._check(self._paid)

"""Locks and other state that a forked child starts without, since it has none of the threads."""

import os
import threading
from collections.abc import Callable
from weakref import WeakSet


def after_fork(reset: Callable[[], None]) -> None:
    """Have a function called in each forked child, on the systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


class Lock:
    """Reentrant, since a dropped stream may be collected, and so end, while a lock is held."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _ALL.add(self)

    def acquire(self, timeout: float = -1) -> bool:
        return self._lock.acquire(timeout=timeout)

    def release(self) -> None:
        # The forking thread may leave a block that it entered in the parent.
        try:
            self._lock.release()
        except RuntimeError:
            return

    __enter__ = acquire

    def __exit__(self, *failure: object) -> None:
        self.release()


_ALL: WeakSet[Lock] = WeakSet()


@after_fork
def _renew_all() -> None:
    for lock in _ALL:
        lock._lock = threading.RLock()

"""A lock that a forked child starts without: the thread that held it does not exist there."""

import os
import threading
from weakref import WeakSet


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


def _renew_all() -> None:
    for lock in _ALL:
        lock._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)

"""Locks and other state that a forked child starts without, since it has none of the threads."""

import os
import threading
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING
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

    if TYPE_CHECKING:

        def __enter__(self) -> bool: ...
        def __exit__(self, *failure: object) -> None: ...
    else:
        # `with` gets the lock's own methods. In one of ours, a Ctrl-C could leave the lock held.
        __enter__ = property(attrgetter("_lock.__enter__"))
        __exit__ = property(attrgetter("_lock.__exit__"))


_ALL: WeakSet[Lock] = WeakSet()


@after_fork
def _renew_all() -> None:
    for lock in _ALL:
        lock._lock = threading.RLock()

"""One entry into a tool's function, which can be followed after its caller has given up on it."""

import atexit
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable
from typing import Any

from kotto._host.locks import after_fork
from kotto._host.log import LOG

TO_FINISH = 30.0
"""Seconds that a program which is ending waits for the tools that still run in threads."""


class Execution:
    """Calls a function once, in whichever thread, and keeps how that ended.

    Args:
        name: The tool's, for the report of one that the program's end cuts off.
        matters: False for a tool that changes nothing, which the program does not wait for.
    """

    def __init__(self, name: str, function: Callable[[], Any], *, matters: bool = True) -> None:
        self.name = name
        self.was_entered = False
        self.returned: list[Any] = []
        """Holds the function's value, once there is one."""
        self.error: BaseException | None = None
        self._function, self._matters = function, matters
        self._is_given_up = False
        # A lock that is written in C, so that no Ctrl-C can come between its release and the exit.
        self._running = threading.Lock()

    def __call__(self) -> Any:
        with self._running:
            if self._is_given_up:
                raise CancelledError
            try:
                if self._matters:
                    _UNDER_WAY.add(self)
                self.was_entered = True
                self.returned.append(self._function())
            except BaseException as error:
                self.error = error
                raise
            finally:
                _UNDER_WAY.discard(self)
        return self.returned[0]

    @property
    def is_running(self) -> bool:
        return self._running.locked()

    def give_up(self) -> bool:
        """Keep the function from being entered from now on. Return whether that is too late."""
        self._is_given_up = True
        return self.is_running or self.was_entered

    def wait(self, seconds: float = -1) -> None:
        if self._running.acquire(timeout=seconds):
            self._running.release()


_UNDER_WAY: set[Execution] = set()
after_fork(_UNDER_WAY.clear)


def finish_executions(seconds: float | None = None) -> bool:
    """Let the tools that still run in threads finish. Report the rest, and then return False."""
    seconds = TO_FINISH if seconds is None else seconds
    deadline = time.monotonic() + seconds
    try:
        if seconds and _UNDER_WAY:
            LOG.warning("Waiting up to %g seconds for %s to finish.", seconds, _names())
        while (left := list(_UNDER_WAY)) and (rest := deadline - time.monotonic()) > 0:
            left[0].wait(rest)
    finally:
        if cut_off := _names():
            LOG.error("The program's end cuts off %s, whose work may be half done.", cut_off)
        _UNDER_WAY.clear()
    return not cut_off


def _names() -> str:
    return ", ".join(sorted({f"`{each.name}`" for each in list(_UNDER_WAY)}))


atexit.register(finish_executions)

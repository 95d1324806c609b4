"""A line on the terminal that shows what the engine is doing while the user waits."""

import asyncio
import os
import shutil
import sys
import time

_TICK = 1.0
_ERASE = "\r\x1b[K"


class Status:
    """Appears after a second, is redrawn each second, and leaves nothing behind."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._activity = ""
        self._began = time.monotonic()
        self._timer: asyncio.TimerHandle | None = None
        self._drawn = False

    def show(self, activity: str) -> None:
        self._activity = activity
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_TICK, self._draw)

    def hide(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._drawn:
            print(_ERASE, end="", file=sys.stderr, flush=True)
        self._timer, self._drawn = None, False

    def _draw(self) -> None:
        self._timer = None
        if _has_terminal():
            line = f"{self._model} is {self._activity} ({time.monotonic() - self._began:.0f} s)"
            # A line that wraps could not be erased.
            line = line[-(shutil.get_terminal_size().columns - 1) :]
            print(_ERASE + line, end="", file=sys.stderr, flush=True)
            self._drawn = True
            self.show(self._activity)


def _has_terminal() -> bool:
    """Return whether standard error is a terminal. Under a progress bar it is redirected."""
    own = sys.stderr is not None and sys.stderr is sys.__stderr__
    return own and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

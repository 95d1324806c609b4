"""The person at the terminal, if there is one."""

import os
import select
import sys
import threading
from contextvars import ContextVar

from kotto._host.locks import Lock
from kotto._render.terminal import printable

SERVING = ContextVar("kotto.serving", default=False)
"""True while a request is served: whoever sits at the server's terminal did not send it."""
GIVEN_UP: ContextVar[threading.Event] = ContextVar("kotto.given_up")
"""Is set once nobody waits for this thread's work any more."""
_TURN = Lock()
_POLL = 0.05


def is_present() -> bool:
    is_open = sys.stdin and not getattr(sys.stdin, "closed", False)
    return not SERVING.get() and bool(is_open and sys.stdin.isatty())


def ask(question: str) -> str:
    """Return one line of answer, or "" if the asker gives up. Questions take turns."""
    given_up = GIVEN_UP.get(None)
    with _TURN:
        if given_up and given_up.is_set():
            return ""
        print(printable(question), end=" ", file=sys.stderr, flush=True)
        if given_up and not _line_is_typed(given_up):
            print("(withdrawn)", file=sys.stderr, flush=True)
            return ""
        return sys.stdin.readline().strip()


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def _line_is_typed(given_up: threading.Event) -> bool:
    """Wait without reading, since a thread that is inside a read cannot be called back."""
    if os.name != "posix":
        return True
    import termios

    try:
        terminal = sys.stdin.fileno()
    except OSError:
        return True
    while not given_up.is_set():
        if select.select([terminal], [], [], _POLL)[0] and not given_up.is_set():
            return True
    # Half an answer to this question must not become the answer to the next.
    termios.tcflush(terminal, termios.TCIFLUSH)
    return False

"""The person at the terminal, if there is one."""

import sys
import threading
from contextvars import ContextVar

from kotto._render.terminal import printable

SERVING = ContextVar("kotto.serving", default=False)
"""True while a request is served: whoever sits at the server's terminal did not send it."""
_TURN = threading.Lock()


def is_present() -> bool:
    return not SERVING.get() and bool(sys.stdin and sys.stdin.isatty())


def ask(question: str) -> str:
    """One line of answer. Questions from several threads take turns."""
    with _TURN:
        print(printable(question), end=" ", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip()


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")

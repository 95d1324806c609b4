"""A script that runs a server, and sees to it that no process of the server's outlives kotto.

The SDK starts it as the leader of a new process group. It is needed because a parent that is killed
cleans nothing up, and because a server that exits may leave children of its own.

    python _supervisor.py PARENT_ID VARIABLE=NAMES COMMAND...
"""

import os
import signal
import sys
import threading
import time

_POLL = 0.2
_GRACE = 1.0


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL)
    # The server's input has closed, which asks it to exit.
    time.sleep(_GRACE)
    os.killpg(0, signal.SIGTERM)
    time.sleep(_GRACE)
    os.killpg(0, signal.SIGKILL)


def _supervise(parent: str, names: str, *command: str) -> str:
    """Return how the server ended."""
    # Python may have added a locale to the environment.
    environment = {name: os.environ[name] for name in names.split("=") if name in os.environ}
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        ignored = (signal.SIGPIPE, signal.SIGXFSZ)
        server = os.posix_spawn(command[0], command, environment, setsigdef=ignored)
    except OSError as error:
        return f"It cannot be run: {error.strerror}."
    # Otherwise neither side would see the other close its pipe.
    os.close(0)
    os.close(1)
    threading.Thread(target=_end_with, args=[int(parent)], daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(server, 0)[1])
    return f"It exited with status {status}." if status >= 0 else f"Signal {-status} ended it."


if __name__ == "__main__" and os.getpgrp() == os.getpid():
    try:
        print(_supervise(*sys.argv[1:]), file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)

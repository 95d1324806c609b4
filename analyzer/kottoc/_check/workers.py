"""Inspecting many files, on several cores where there is enough to do."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from kottoc._check.inspector import Inspection, Inspector
from kottoc._diagnostics import Refusal
from kottoc._files import observed

BYTES_PER_WORKER = 400_000
"""Less source than this is read in the time that a worker takes to start."""
MAX_WORKERS = 8

_BATCH = 40
"""Neighbouring files go to one worker, since they share their imports."""

_inspector: Inspector
_lifetime = ExitStack()


def inspect(inspector: Inspector, files: Mapping[Path, bool]) -> Iterator[Inspection]:
    """Yield the inspection of each file, in order. A file's value says whether it was named."""
    size = sum(os.path.getsize(file) for file in files if os.path.isfile(file))
    count = min(_cores(), MAX_WORKERS, size // BYTES_PER_WORKER)
    if count < 2:
        yield from map(inspector.inspect, files, files.values())
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # A forked worker has the compiler loaded already. Elsewhere, forking is not safe.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    try:
        pool = ProcessPoolExecutor(count, context, _start, (inspector,))
    except (OSError, NotImplementedError):  # Some sandboxes have no semaphores.
        yield from map(inspector.inspect, files, files.values())
        return
    try:
        batch = max(1, min(_BATCH, len(files) // (4 * count)))
        yield from pool.map(_inspect, files, files.values(), chunksize=batch)
    except BrokenProcessPool:
        remedy = "if it ran out of memory, check fewer paths at a time"
        raise Refusal(f"a process that was checking files has died; {remedy}") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start(inspector: Inspector) -> None:
    global _inspector
    _inspector = inspector
    _lifetime.enter_context(observed.unchanging())
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _inspect(file: Path, named: bool) -> Inspection:
    return _inspector.inspect(file, named)

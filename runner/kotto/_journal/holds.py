"""One holder at a time for each run. A hold is a file lock, so it ends when its process does."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kotto._errors import RunBusyError


@contextmanager
def held(journal: Path, run_id: str, *, wait: float) -> Iterator[None]:
    """Hold a run, or with "" the whole file. Raise `RunBusyError` after `wait` seconds."""
    folder = journal.with_name(f"{journal.name}-holds")
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / hashlib.sha256(run_id.encode()).hexdigest()[:32]
    lock = FileLock(file, mode=0o600, thread_local=False)
    try:
        lock.acquire(wait, poll_interval=0.01)
    except Timeout:
        raise RunBusyError(
            f"The run {run_id!r} is under way in another process or task. Wait for it to end or"
            " pause, and try again."
        ) from None
    try:
        yield
    finally:
        if run_id:
            # Whoever locks the removed file cannot write beside a new holder: see `_Store.append`.
            with suppress(OSError):
                file.unlink()
        lock.release()

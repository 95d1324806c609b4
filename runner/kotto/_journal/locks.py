"""One holder at a time for each run and each chat."""

import hashlib
import time
from collections.abc import Collection

from kotto._errors import RunBusyError
from kotto._journal.stores.interface import Store, new_holder

TO_RUN = 0.1
"""Seconds to wait for a run that is to be driven. A listing or a decision holds it briefly."""
TO_WAIT = 3.0
"""Seconds to wait for a chat, or for a run that has asked for a decision and is about to pause."""


class Hold:
    """Locks that end together. It exists before it has any, so that none is lost to a Ctrl-C."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.holder = new_holder()
        self.names: set[str] = set()

    def take_free(self, names: Collection[str]) -> set[str]:
        taken = self._store.lock(self.holder, names)
        self.names |= taken
        return taken

    def take_run(self, id: str, *, wait: float) -> None:
        if not self._take(run_lock(id), wait):
            raise run_busy(id)

    def take_chat(self, owner: str, id: str, *, wait: float) -> None:
        if not self._take(chat_lock(owner, id), wait):
            raise chat_busy(id)

    def release(self) -> None:
        self._store.unlock(self.holder)

    def _take(self, name: str, wait: float) -> bool:
        deadline, pause = time.monotonic() + wait, 0.005
        while not self.take_free([name]):
            if time.monotonic() >= deadline:
                return False
            time.sleep(pause := min(pause * 1.5, 0.05))
        return True


def fence(*holds: Hold) -> dict[str, int]:
    """Return what `Store.write` checks, so that it writes only while these holds last."""
    return {hold.holder: len(hold.names) for hold in holds}


def run_lock(id: str) -> str:
    return _name("run", id)


def chat_lock(owner: str, id: str) -> str:
    return _name("chat", owner, id)


def _name(*parts: str) -> str:
    # A crash leaves its lease behind, and an id may be an email address.
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def run_busy(id: str) -> RunBusyError:
    return RunBusyError(
        f"The run {id!r} is under way in another process or task. Wait for it to end or pause, and"
        " try again."
    )


def chat_busy(id: str) -> RunBusyError:
    return RunBusyError(
        f"The chat {id!r} is answering another message, in another process or task. Wait for that"
        " to end or pause, and try again."
    )

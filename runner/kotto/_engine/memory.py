"""Where a chat's history lives, and how `forget` and `fresh` give a block one of its own."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from kotto._conversation.history import Exchange, History, extended


@dataclass(frozen=True, eq=False)
class View:
    """Histories that last for one block. Other threads and tasks go on seeing the real ones."""

    covers: tuple[Memory, ...]
    """Empty for every chat."""
    blank: bool
    histories: WeakKeyDictionary[Memory, History] = field(default_factory=WeakKeyDictionary)


class Memory:
    def __init__(self, history: History, views: Sequence[View]) -> None:
        self._history = history
        self._lock = threading.RLock()
        # `fresh` blanks the chats that were there before it, not one that is made inside it.
        for view in self._covering(views):
            view.histories[self] = history

    def read(self, views: Sequence[View]) -> History:
        with self._lock:
            views = self._covering(views)
            if not views:
                return self._history
            if self not in views[-1].histories:
                views[-1].histories[self] = History() if views[-1].blank else self.read(views[:-1])
            return views[-1].histories[self]

    def append(self, views: Sequence[View], exchange: Exchange) -> None:
        with self._lock:
            history = extended(self.read(views), exchange)
            if views := self._covering(views):
                views[-1].histories[self] = history
            else:
                self._history = history

    def _covering(self, views: Sequence[View]) -> list[View]:
        return [view for view in views if not view.covers or self in view.covers]

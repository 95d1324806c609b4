"""Where a chat's history lives, and how `forget` and `fresh` give a block one of its own."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kotto._conversation.history import Exchange, History, append_exchange
from kotto._conversation.messages import Message
from kotto._host.locks import Lock


@dataclass(frozen=True, eq=False)
class View:
    """Histories that last for one block. Other threads and tasks go on seeing the real ones."""

    covers: tuple[Memory, ...]
    """Empty for every chat."""
    blank: bool
    histories: WeakKeyDictionary[Memory, History] = field(default_factory=WeakKeyDictionary)


class Earlier(NamedTuple):
    """What chats were given of the same run before it was resumed."""

    after: int
    exchanges: Sequence[tuple[int, str]]
    """The length and the digest of each, oldest first."""


class Memory:
    keeps_pauses = False
    """Whether it takes a paused exchange in which no tool has run yet."""

    def __init__(self, history: History, views: Sequence[View]) -> None:
        self._history = history
        self._lock = Lock()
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

    def append(
        self, views: Sequence[View], exchange: Exchange, earlier: Earlier | None = None
    ) -> None:
        """Add an exchange, in place of any earlier part of it that the history holds."""
        with self._lock:
            history = self.read(views)
            found = _find(history, earlier)
            if found and digest(history[found]) == digest(exchange.messages):
                return
            history = append_exchange(
                drop_earlier(history, earlier) if found else history, exchange
            )
            if views := self._covering(views):
                views[-1].histories[self] = history
            else:
                self._history = history

    def _covering(self, views: Sequence[View]) -> list[View]:
        return [view for view in views if not view.covers or self in view.covers]


def drop_earlier(history: History, earlier: Earlier | None) -> History:
    """Return a history without the part of a run that it was given earlier."""
    found = _find(history, earlier)
    return History((*history[: found.start], *history[found.stop :])) if found else history


def digest(messages: Sequence[Message]) -> str:
    """Return a hash of messages. Call ids are left out, since a history may have changed them."""
    return _joined(list(map(_hash, messages)))


def _hash(message: Message) -> bytes:
    parts = [message.role, message.text, *(c.name + c.arguments for c in message.calls)]
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).digest()


def _joined(hashes: list[bytes]) -> str:
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:32]


def _find(history: History, earlier: Earlier | None) -> slice | None:
    if earlier is None:
        return None
    hashes = list(map(_hash, history[earlier.after :]))
    for count, wanted in earlier.exchanges[::-1]:
        for at in range(len(hashes) - count + 1):
            if _joined(hashes[at : at + count]) == wanted:
                return slice(earlier.after + at, earlier.after + at + count)
    return None

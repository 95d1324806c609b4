"""Counting tokens and dollars."""

from collections.abc import Iterator
from decimal import Decimal
from weakref import WeakKeyDictionary

from kotto._api.blocks import with_block
from kotto._api.chat import Chat
from kotto._conversation.usage import Usage
from kotto._engine.performing.context import RunContext, Watcher
from kotto._engine.scoping import scope
from kotto._host.locks import Lock
from kotto._loop.events import Event, Reply

_NOTHING = Usage(input_tokens=0, output_tokens=0, cost=Decimal(0))


class Spent(Watcher):
    """What the turns inside a `track` block have cost, rolled-back and cancelled work included."""

    _goes_with_stream = False

    def __init__(self) -> None:
        self._total = Usage()
        self._by_chat: WeakKeyDictionary[Chat, Usage] = WeakKeyDictionary()
        self._lock = Lock()

    @property
    def total(self) -> Usage:
        """The usage of all turns so far."""
        return self._total if self._total.turns else _NOTHING

    def of(self, chat: Chat) -> Usage:
        """Return the usage of one chat's turns."""
        return self._by_chat.get(chat, _NOTHING)

    def _hear(self, event: Event, run: RunContext) -> None:
        if isinstance(event, Reply):
            with self._lock:
                self._total += event.usage
                chat = run.spec.chat
                self._by_chat[chat] = self._by_chat.get(chat, Usage()) + event.usage


@with_block
def track() -> Iterator[Spent]:
    """Count what the generations in a block cost: `with track() as spent`, then `spent.total`."""
    with scope.entered(scope.current().adding([spent := Spent()])):
        yield spent

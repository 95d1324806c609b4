"""Counting tokens, and stopping at a budget."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from kotto._api.blocks import with_block
from kotto._api.chat import Chat
from kotto._conversation.usage import Usage
from kotto._engine import scope
from kotto._engine.enablements import Observer, Turn
from kotto._errors import BudgetError

_NOTHING = Usage(input_tokens=0, output_tokens=0)


class Spent:
    """What the turns inside a `track` block have cost, rolled-back and cancelled work included."""

    def __init__(self) -> None:
        self._total = Usage()
        self._by_chat: WeakKeyDictionary[Chat, Usage] = WeakKeyDictionary()
        self._lock = threading.Lock()

    @property
    def total(self) -> Usage:
        return self._total if self._total.turns else _NOTHING

    def of(self, chat: Chat) -> Usage:
        return self._by_chat.get(chat, _NOTHING)

    def _add(self, chat: Chat, usage: Usage) -> None:
        with self._lock:
            self._total += usage
            self._by_chat[chat] = self._by_chat.get(chat, Usage()) + usage


@with_block
def track() -> Iterator[Spent]:
    spent, around = Spent(), scope.current()
    with scope.entered(replace(around, trackers=(*around.trackers, spent._add))):
        yield spent


def token_budget(tokens: int) -> Observer:
    """An observer that raises `BudgetError` once the turns that it has seen cost more than this."""
    spent = Spent()

    def check(turn: Turn) -> None:
        spent._add(turn.chat, turn.usage)
        if (total := spent.total.total_tokens) > tokens:
            raise BudgetError(
                f"{total} tokens are spent, over the budget of {tokens}. Raise it, or ask for less."
            )

    return Observer(check)

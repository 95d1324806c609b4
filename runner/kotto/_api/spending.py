"""Counting tokens, and stopping at a budget."""

from collections.abc import Awaitable, Iterator
from weakref import WeakKeyDictionary

from kotto._api.blocks import with_block
from kotto._api.chat import Chat
from kotto._api.hooks import Observer, Turn
from kotto._conversation.usage import Usage
from kotto._engine import scope
from kotto._engine.context import RunContext
from kotto._engine.enablements import Watcher
from kotto._errors import BudgetError
from kotto._host.locks import Lock
from kotto._loop.events import Event, Reply, Sending

_NOTHING = Usage(input_tokens=0, output_tokens=0)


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
            self._add(run.spec.chat, event.usage)

    def _add(self, chat: Chat, usage: Usage) -> None:
        with self._lock:
            self._total += usage
            self._by_chat[chat] = self._by_chat.get(chat, Usage()) + usage


@with_block
def track() -> Iterator[Spent]:
    """Count what the generations in a block cost: `with track() as spent`, then `spent.total`."""
    with scope.entered(scope.current().adding([spent := Spent()])):
        yield spent


def token_budget(tokens: int) -> Observer:
    """Return an enablement that raises `BudgetError` on the turn that passes this many tokens.

    Once it is spent, no further request is sent under it.
    """
    return _TokenBudget(tokens)


class _TokenBudget(Observer):
    _spent: Spent
    _tokens: int

    def __init__(self, tokens: int) -> None:
        vars(self).update(function=self._count, _spent=Spent(), _tokens=tokens)

    def _hear(self, event: Event, run: RunContext) -> Awaitable[object] | None:
        if isinstance(event, Reply):
            self._spent._hear(event, run)
            self._check(0)
        elif isinstance(event, Sending):
            self._check(1)
        return None

    def _count(self, turn: Turn) -> None:
        self._spent._add(turn.chat, turn.usage)
        self._check(0)

    def _check(self, more: int) -> None:
        if (total := self._spent.total.total_tokens) + more > self._tokens:
            raise BudgetError(
                f"{total} tokens are spent, of a budget of {self._tokens}."
                " Raise it, or ask for less."
            )

"""Counting tokens and dollars, and stopping at a budget."""

from collections.abc import Awaitable, Iterator
from decimal import Decimal
from functools import partial
from weakref import WeakKeyDictionary

from kotto._api.blocks import with_block
from kotto._api.chat import Chat
from kotto._api.hooks import Observer, Turn
from kotto._conversation.usage import Usage, spell_dollars
from kotto._engine.agents.models import Candidate
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.meter import Meter
from kotto._engine.scoping import scope
from kotto._engine.scoping.enablements import Watcher
from kotto._errors import BudgetError, MisuseError, UsageError
from kotto._host.locks import Lock
from kotto._loop.events import Event, Reconsidered, Reply, Sending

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
    _meter: Meter
    _tokens: int

    def __init__(self, tokens: int) -> None:
        meter = Meter(partial(self._check, more=1))
        vars(self).update(function=self._count, _spent=Spent(), _meter=meter, _tokens=tokens)

    def _hear(self, event: Event, run: RunContext) -> Awaitable[object] | None:
        if isinstance(event, Reply):
            self._spent._hear(event, run)
        if isinstance(event, Reply | Reconsidered):
            self._check(self._spent.total)
        elif isinstance(event, Sending):
            self._meter.permit()
        return None

    def _count(self, turn: Turn) -> None:
        self._spent._add(turn.chat, turn.usage)
        self._meter.add(turn.usage)
        self._check(self._spent.total)

    def _check(self, spent: Usage, more: int = 0) -> None:
        if (total := spent.total_tokens) + more > self._tokens:
            raise BudgetError(
                f"{total} tokens are spent, of a budget of {self._tokens}."
                " Raise it, or ask for less."
            )


def cost_budget(dollars: Decimal | float) -> "CostBudget":
    """Return an enablement that raises `BudgetError` on the turn that passes this many US dollars.

    Once it is spent, no further request is sent under it. A model whose price is unknown, a
    fallback included, is a `UsageError` before the first request.
    """
    is_number = isinstance(dollars, Decimal | float | int) and not isinstance(dollars, bool)
    limit = Decimal(str(dollars) if is_number else "nan")
    if not limit.is_finite() or limit < 0:
        raise UsageError(f"The budget is {dollars!r}. Give a number of dollars from 0 up.")
    return CostBudget(limit)


class CostBudget(Watcher):
    """What `cost_budget` returns. Enable the same one in several runs to cap them together."""

    _meter: Meter

    def __init__(self, dollars: Decimal) -> None:
        self._dollars = dollars
        self._meter = Meter(self._require_rest)
        self._spent = Spent()

    def _hear(self, event: Event, run: RunContext) -> None:
        if isinstance(event, Reply):
            self._spent._hear(event, run)
        if isinstance(event, Reply | Reconsidered):
            # A reply that cannot be priced is still used. It is the next request that is stopped.
            if (cost := self._spent.total.cost) is not None and cost > self._dollars:
                raise self._exceeded(cost)
        elif isinstance(event, Sending):
            _require_prices(run)
            self._meter.permit()

    def _require_rest(self, paid: Usage) -> None:
        if (cost := paid.cost if paid.turns else Decimal(0)) is None:
            raise BudgetError(
                "A reply came without its token counts, so it is unknown what is left of the"
                " budget. Use a server that reports usage, or leave `cost_budget` out."
            )
        if cost >= self._dollars:
            raise self._exceeded(cost)

    def _exceeded(self, cost: Decimal) -> BudgetError:
        return BudgetError(
            f"{spell_dollars(cost)} is spent, of a budget of {spell_dollars(self._dollars)}."
            " Raise it, or ask for less."
        )


def _require_prices(run: RunContext) -> None:
    for each in run.agent.models.candidates:
        if isinstance(each, Candidate) and not each.pricing.is_known:
            raise MisuseError(
                f"`cost_budget` needs the price of {each.model.name}, which is unknown."
                f" {each.pricing.remedy()}"
            )

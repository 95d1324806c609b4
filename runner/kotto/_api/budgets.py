"""Stopping at a budget of tokens or dollars."""

from dataclasses import replace
from decimal import Decimal
from functools import partial

from kotto._conversation.exchange import Emit, Reply, Request
from kotto._conversation.usage import Usage, spell_dollars
from kotto._engine.agents.models import Candidate
from kotto._engine.performing.context import Control, RunContext
from kotto._engine.performing.intercepting import Intercepting
from kotto._errors import BudgetError, MisuseError, UsageError
from kotto._host.locks import Lock
from kotto._loop import events as ev
from kotto._loop.driver import Effects
from kotto._loop.steps import Interceptor, Send


def token_budget(tokens: int) -> "TokenBudget":
    """Return an enablement that raises `BudgetError` on the turn that passes this many tokens.

    Once it is spent, no further request is sent under it.
    """
    return TokenBudget(_limit(max(tokens, 0) if type(tokens) is int else tokens, "tokens"))


def cost_budget(dollars: Decimal | float) -> "CostBudget":
    """Return an enablement that raises `BudgetError` on the turn that passes this many US dollars.

    Once it is spent, no further request is sent under it. A model whose price is unknown, a
    fallback included, is a `UsageError` before the first request.
    """
    return CostBudget(_limit(dollars, "dollars"))


def _limit(amount: object, unit: str) -> Decimal:
    is_number = isinstance(amount, Decimal | float | int) and not isinstance(amount, bool)
    limit = Decimal(str(amount) if is_number else "nan")
    if not limit.is_finite() or limit < 0:
        raise UsageError(f"The budget is {amount!r}. Give a number of {unit} from 0 up.")
    return limit


class _Budget(Control):
    """Counts each turn once, whether it sees the turn or reads it from a resumed run's record."""

    def __init__(self, limit: Decimal) -> None:
        self._limit, self._spent = limit, Decimal(0)
        self._is_known = True
        self._counted: dict[str, Decimal] = {}
        """What each generation has spent, by its nonce."""
        self._lock = Lock()

    def _measure(self, usage: Usage) -> Decimal | None:
        raise NotImplementedError

    def _spell(self) -> str:
        raise NotImplementedError

    def _prepare(self, run: RunContext) -> None:
        """Raise unless the generation's requests can be measured."""

    def _wrap(self, effects: Effects, run: RunContext) -> Effects:
        if run.state.spent.turns:
            with run.record.lock:
                recorded = list(run.record.tree.family(run.state.run_id))
            for state in (each for each in recorded if each.spent.turns):
                self._add(state.opening.nonce, state.spent, is_total=True)
        return _Budgeted(effects, run, self)

    def _add(self, nonce: str, usage: Usage, *, is_total: bool = False) -> bool:
        """Count a turn, or a generation's total. Return whether the budget is now overspent."""
        amount = self._measure(usage)
        with self._lock:
            before = self._counted.get(nonce, Decimal(0))
            more = max((amount or Decimal(0)) - (before if is_total else 0), Decimal(0))
            self._counted[nonce], self._spent = before + more, self._spent + more
            self._is_known &= amount is not None
            return self._spent > self._limit

    def _permit(self) -> None:
        """Raise if no more may be sent."""
        if not self._is_known:
            raise BudgetError(
                "A reply came without its token counts, so it is unknown what is left of the"
                " budget. Use a server that reports usage, or leave the budget out."
            )
        if self._spent >= self._limit:
            raise self._exceeded()

    def _exceeded(self) -> BudgetError:
        return BudgetError(f"{self._spell()}. Raise it, or ask for less.")


class TokenBudget(_Budget):
    """What `token_budget` returns. Enable the same one in several runs to cap them together."""

    def _measure(self, usage: Usage) -> Decimal | None:
        is_reported = usage.input_tokens is not None or usage.output_tokens is not None
        return Decimal(usage.total_tokens) if is_reported else None

    def _spell(self) -> str:
        return f"{self._spent} tokens are spent, of a budget of {self._limit}"


class CostBudget(_Budget):
    """What `cost_budget` returns. Enable the same one in several runs to cap them together."""

    def _measure(self, usage: Usage) -> Decimal | None:
        return usage.cost

    def _spell(self) -> str:
        return f"{spell_dollars(self._spent)} is spent, of a budget of {spell_dollars(self._limit)}"

    def _prepare(self, run: RunContext) -> None:
        for each in run.agent.models.candidates:
            if isinstance(each, Candidate) and not each.pricing.is_known:
                raise MisuseError(
                    f"`cost_budget` needs the price of {each.model.name}, which is unknown."
                    f" {each.pricing.remedy()}"
                )


class _Budgeted(Intercepting):
    """Counts each reply on the I/O loop, before the next queued request is sent.

    Its event would be too late: a caller whose own loop is busy hears of it long after.
    """

    def __init__(self, inner: Effects, run: RunContext, budget: _Budget) -> None:
        super().__init__(inner, run, self._meter, outermost=True)
        self._budget, self._nonce = budget, run.state.opening.nonce
        self._went_over = False

    async def publish(self, event: ev.Event) -> None:
        await self.inner.publish(event)
        budget = self._budget
        is_over = isinstance(event, ev.Reconsidered) and budget._spent > budget._limit
        if is_over or (isinstance(event, ev.Reply) and self._went_over):
            raise budget._exceeded()

    def _meter(self, candidate: Candidate) -> Interceptor:
        self._budget._prepare(self._run)
        self._budget._permit()
        return partial(self._send, candidate)

    async def _send(
        self, candidate: Candidate, send: Send, request: Request, emit: Emit | None
    ) -> Reply:
        def permit() -> None:
            self._budget._permit()
            if request.permit:
                request.permit()

        def charge(usage: Usage) -> None:
            self._budget._add(self._nonce, usage)
            if request.charge:
                request.charge(usage)

        reply = await send(replace(request, permit=permit, charge=charge), emit)
        usage = candidate.pricing.apply(reply.usage)
        self._went_over = self._budget._add(self._nonce, usage)
        return replace(reply, usage=usage)

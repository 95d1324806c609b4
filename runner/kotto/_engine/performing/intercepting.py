"""The effects of a control that has a hand in each request, as a budget or a recording has."""

from collections.abc import Callable

from kotto._engine.agents.models import Candidate
from kotto._engine.performing.context import RunContext
from kotto._loop import events as ev
from kotto._loop.driver import Effects, EffectsWrapper
from kotto._loop.steps import Ask, Interceptor, Step, Summarise


class Intercepting(EffectsWrapper):
    """Sends each request by way of an interceptor.

    Args:
        intercept: Called for each request before it is worded. It may raise to stop the request.
        outermost: Whether it must also see the replies that other interceptors give.
    """

    def __init__(
        self,
        inner: Effects,
        run: RunContext,
        intercept: Callable[[Candidate], Interceptor],
        *,
        outermost: bool = False,
    ) -> None:
        super().__init__(inner)
        self._run, self._intercept, self._outermost = run, intercept, outermost
        self._is_under_way = False

    async def perform(self, step: Step) -> ev.Event:
        if isinstance(step, Ask | Summarise) and not self._is_under_way:
            candidate = self._run.agent.models.candidates[step.model]
            if isinstance(candidate, Candidate):
                own = self._intercept(candidate)
                step = step._replace(via=(own, *step.via) if self._outermost else (*step.via, own))
            self._is_under_way = True
        event = await self.inner.perform(step)
        self._is_under_way &= not isinstance(event, ev.Reply | ev.RequestFailed)
        return event

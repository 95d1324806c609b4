"""The outer layers of a generation's effects: its controls, and OpenTelemetry if it is in use."""

import asyncio
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from kotto._engine.agents.active import ActiveAgent
from kotto._engine.performing.context import Control, RunContext
from kotto._loop.driver import Effects, EffectsWrapper
from kotto._loop.events import Event
from kotto._loop.steps import Invoke, Step

_TELEMETRY = "kotto._telemetry"


def controlled(run: RunContext, effects: Effects, call_has_ended: Callable[[], bool]) -> Effects:
    """Return the effects inside the scope's controls, with spans and metrics if those are used."""
    effects = _Controlled(effects, run, call_has_ended)
    # An application cannot have set up a provider without importing one of these.
    is_used = "opentelemetry.trace" in sys.modules or "opentelemetry.metrics" in sys.modules
    instrument = _load() if is_used else None
    return instrument(run, effects) if instrument else effects


class _Controlled(EffectsWrapper):
    """Applies the controls, a handoff's too, and stops a generation that nobody waits for."""

    def __init__(self, inner: Effects, run: RunContext, call_has_ended: Callable[[], bool]) -> None:
        super().__init__(inner)
        self._run, self._call_has_ended = run, call_has_ended
        self._applied: set[int] = set()
        self._agent = self._apply_controls_of(run.agent)

    async def perform(self, step: Step) -> Event:
        # No history would hold the calls of an attempt that a mode has left running.
        is_left = isinstance(step, Invoke) and self._call_has_ended()
        if is_left or self._run.frame.is_abandoned:
            raise asyncio.CancelledError
        if self._run.agent is not self._agent:
            self._agent = self._apply_controls_of(self._run.agent)
        return await self.inner.perform(step)

    def _apply_controls_of(self, agent: ActiveAgent) -> ActiveAgent:
        for each in agent.scope.followers:
            if isinstance(each, Control) and id(each) not in self._applied:
                self._applied.add(id(each))
                self.inner = each._wrap(self.inner, self._run)
        return agent


@cache
def _load() -> Callable[[RunContext, Effects], Effects] | None:
    return import_module(_TELEMETRY).instrument if find_spec(_TELEMETRY) else None

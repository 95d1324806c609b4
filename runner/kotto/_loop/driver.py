"""The one loop. It has the effects perform the state's next step, and logs the event."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

from kotto._loop.data import Outcome
from kotto._loop.events import Ended, Event
from kotto._loop.state import RunState
from kotto._loop.steps import Step


class Log(Protocol):
    """One generation's part of a run's log."""

    @property
    def state(self) -> RunState:
        """The fold of the generation's events."""

    def add(self, event: Event) -> None:
        """Append an event. If this is interrupted, the log and the state still agree."""


class Effects(Protocol):
    """All that a generation does to the world."""

    async def perform(self, step: Step) -> Event:
        """Return the step's next event. Work that is under way goes on between calls."""

    async def publish(self, event: Event) -> None:
        """Make the log durable up to this event, and tell the watchers."""

    async def abandon(self, error: BaseException) -> tuple[Iterable[Event], Ended]:
        """Stop all work. Return the events that had happened unreported, and the ending."""


class EffectsWrapper:
    """The base of what controls or traces a generation: it passes everything on."""

    def __init__(self, inner: Effects) -> None:
        self.inner = inner

    async def perform(self, step: Step) -> Event:
        return await self.inner.perform(step)

    async def publish(self, event: Event) -> None:
        await self.inner.publish(event)

    async def abandon(self, error: BaseException) -> tuple[Iterable[Event], Ended]:
        return await self.inner.abandon(error)


class Driver:
    def __init__(self, log: Log, effects: Effects) -> None:
        self.late_errors: list[BaseException] = []
        """What was raised after the outcome was known, as by a watcher of the last events."""
        self._log = log
        self._effects = effects
        self._queued: deque[Event] = deque()

    async def announce(self, event: Event) -> None:
        """Publish an event that the log holds already, or is not to hold."""
        try:
            await self._effects.publish(event)
        except BaseException as error:
            await self.stop(error)

    async def advance(self) -> Event | Outcome:
        """Return the next event, logged and published, or the outcome after the last event.

        An exception, a cancellation included, becomes the outcome. So the state always closes in
        good order.
        """
        while True:
            state = self._log.state
            step = self._queued.popleft() if self._queued else state.next()
            if isinstance(step, Outcome):
                return step
            try:
                event = step if isinstance(step, Event) else await self._effects.perform(step)
                if not event.run_id:
                    event = replace(event, run_id=state.run_id, parent_id=state.parent_id)
                if not event._transient:
                    self._log.add(event)
            except BaseException as error:
                if isinstance(step, Event) and isinstance(error, Exception):
                    raise  # The state refuses its own event, and would give the same one again.
                await self.stop(error)
                continue
            await self.announce(event)
            return event

    async def finish(self) -> Outcome:
        """Run to the end, and return the outcome."""
        while not isinstance(outcome := await self.advance(), Outcome):
            pass
        return outcome

    async def stop(self, error: BaseException) -> None:
        """End the generation with an exception, unless it is ending already."""
        if self._log.state.outcome or self._queued:
            self.late_errors.append(error)
        else:
            unreported, ending = await self._effects.abandon(error)
            self._queued += [*unreported, ending]

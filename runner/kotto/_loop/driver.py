"""The one loop. It has the effects perform the state's next step, and applies the event."""

from collections import deque
from collections.abc import Iterable
from typing import Protocol

from kotto._loop.data import Outcome
from kotto._loop.events import Ended, Event
from kotto._loop.state import RunState
from kotto._loop.steps import Step


class Effects(Protocol):
    """All that a generation does to the world."""

    async def perform(self, step: Step) -> Event:
        """Return the step's next event. Work that is under way goes on between calls."""

    async def publish(self, event: Event) -> None:
        """Store an event that has been applied, and tell the watchers."""

    async def abandon(self, error: BaseException) -> tuple[Iterable[Event], Ended]:
        """Stop all work. Return the events that had happened unreported, and the ending."""


class Driver:
    def __init__(self, state: RunState, effects: Effects) -> None:
        self.state = state
        self.late_errors: list[BaseException] = []
        """What was raised after the outcome was known, as by a watcher of the last events."""
        self._effects = effects
        self._queued: deque[Event] = deque()

    async def announce(self, event: Event) -> None:
        """Publish an event that the state holds already."""
        try:
            await self._effects.publish(event)
        except BaseException as error:
            await self.stop(error)

    async def advance(self) -> Event | Outcome:
        """Return the next event, applied and published, or the outcome after the last event.

        An exception, a cancellation included, becomes the outcome. So the state always closes in
        good order.
        """
        while True:
            step = self._queued.popleft() if self._queued else self.state.next()
            if isinstance(step, Outcome):
                return step
            try:
                event = step if isinstance(step, Event) else await self._effects.perform(step)
            except BaseException as error:
                await self.stop(error)
                continue
            vars(event).update(run_id=self.state.run_id, parent_id=self.state.parent_id)
            if not event._transient:
                self.state.apply(event)
            await self.announce(event)
            return event

    async def finish(self) -> Outcome:
        """Run to the end, and return the outcome."""
        while not isinstance(outcome := await self.advance(), Outcome):
            pass
        return outcome

    async def stop(self, error: BaseException) -> None:
        """End the generation with an exception, unless it is ending already."""
        if self.state.outcome or self._queued:
            self.late_errors.append(error)
        else:
            unreported, ending = await self._effects.abandon(error)
            self._queued += [*unreported, ending]

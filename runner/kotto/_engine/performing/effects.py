"""The default effects: each step is performed in this process, sync or async."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import assert_never

from kotto._engine.concurrency.runtimes import cancel_tasks, start_task
from kotto._engine.performing.answers import conclude_text
from kotto._engine.performing.calls import CallRunner
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.model_caller import ModelCaller
from kotto._engine.performing.results import read_state
from kotto._host.log import LoggingFor
from kotto._loop import events as ev
from kotto._loop import steps
from kotto._loop.streaming import PartialAnswer

# No request or tool follows these before another event does, so they share its commit.
_UNHURRIED = (ev.CallValidated, ev.CallDeferred, ev.Ended)


class DefaultEffects:
    def __init__(self, run: RunContext, calls: CallRunner, answer: PartialAnswer | None) -> None:
        self.is_replay = False
        """True for a generation that had ended for good, and so adds nothing to the record."""
        self._run = run
        self._calls = calls
        self._models = ModelCaller(run, answer)
        self._running: dict[str, asyncio.Task[Future[ev.Event]]] = {}
        self._unstarted: list[str] = []
        """The calls whose start has been published, and whose tools have not been entered."""

    async def perform(self, step: steps.Step) -> ev.Event:
        with LoggingFor(self._run.state.run_id):
            return await self._perform(step)

    async def _perform(self, step: steps.Step) -> ev.Event:
        if self._run.branch.status == "abandoned":
            raise asyncio.CancelledError
        match step:
            case steps.Ask() | steps.Summarise():
                return await self._models.perform(step)
            case steps.ReadState():
                return await read_state(self._run, step)
            case steps.Validate():
                return await self._calls.validate(step)
            case steps.Approve():
                return await self._calls.approve(step)
            case steps.Invoke() if not self._run.may_act:
                raise asyncio.CancelledError
            case steps.Invoke((call,)) if not self._running:
                self._unstarted.clear()
                return await self._calls.invoke(call, self._run.agent.run_code)
            case steps.Invoke():
                self._unstarted.clear()
                together = partial(self._first_to_end, step)
                ended: Future[ev.Event] = await self._run.runtime.call(together, inline=True)
                return ended.result()
            case steps.Conclude(call):
                return await self._calls.conclude(call)
            case steps.ConcludeText():
                return await conclude_text(self._run, step)
            case _:
                assert_never(step)

    async def publish(self, event: ev.Event) -> None:
        run, record = self._run, self._run.branch.record
        if isinstance(event, ev.CallStarted):
            self._unstarted.append(event.call.id)
        try:
            if not (event._transient or self.is_replay):
                record.add(event)
                if record.is_kept and not isinstance(event, _UNHURRIED):
                    # A run that is ending may be cancelled, and then cannot wait for a thread.
                    await run.runtime.call(record.commit, inline=run.state.outcome is not None)
        finally:
            await run.tell(event)

    async def abandon(self, error: BaseException) -> tuple[Iterable[ev.Event], ev.Ended]:
        run, unreported = self._run, self._models.abandon()
        tasks, self._running = list(self._running.values()), {}
        if tasks:
            with suppress(asyncio.CancelledError):
                await run.runtime.call(partial(cancel_tasks, tasks), inline=True)
        ended = [task.result() for task in tasks if task.done() and not task.cancelled()]
        unreported += [each.result() for each in ended if not each.exception()]
        if turn := run.state.turn:
            # Nobody need be asked for their outcome: resuming starts them.
            unstarted = map(turn.find, self._unstarted)
            unreported[:0] = [ev.CallValidated(each.call.id, each.validated) for each in unstarted]
        outcome = run.outcomes.of(error, run.agent.bound)
        changed = self._calls.changed_attributes() if outcome.kind == "done" else None
        return unreported, ev.Ended(outcome, attributes=changed)

    async def _first_to_end(self, step: steps.Invoke) -> Future[ev.Event]:
        run_code = self._run.agent.run_code.on_event_loop()
        for call in step.calls:
            if call.id not in self._running:
                self._running[call.id] = await start_task(self._calls.invoke(call, run_code))
        await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)
        first = next(call_id for call_id, task in self._running.items() if task.done())
        return self._running.pop(first).result()

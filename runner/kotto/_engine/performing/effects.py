"""The default effects: each step is performed in this process, sync or async."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import assert_never

from kotto._engine.concurrency.runtimes import cancel_tasks, start_task
from kotto._engine.performing.answers import conclude_text
from kotto._engine.performing.calls import Calls
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.invoking import Invoker
from kotto._engine.performing.model_caller import ModelCaller
from kotto._engine.performing.offering import choose_tools
from kotto._engine.performing.results import read_state
from kotto._host.log import LoggingFor
from kotto._loop import events as ev
from kotto._loop import steps
from kotto._loop.streaming import PartialAnswer
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render import wording

# No tool follows these before another event does, so they share its commit.
_UNHURRIED = (ev.CallValidated, ev.CallDeferred, ev.CallPermitted, ev.ToolsOffered, ev.Ended)


class DefaultEffects:
    def __init__(
        self, run: RunContext, calls: Calls, invoker: Invoker, answer: PartialAnswer | None
    ) -> None:
        self._run, self._calls, self._invoker = run, calls, invoker
        self._models = ModelCaller(run, answer)
        self._running: dict[str, asyncio.Task[Future[ev.Event]]] = {}

    async def perform(self, step: steps.Step) -> ev.Event:
        with LoggingFor(self._run.ids["run_id"]):
            match step:
                case steps.Ask() | steps.Summarise():
                    return await self._models.perform(step)
                case steps.Validate():
                    return await self._calls.validate(step)
                case steps.Invoke((call,)) if not self._running:
                    return await self._invoker.invoke(call, self._run.agent.run_code)
                case steps.Invoke():
                    together = partial(self._first_to_end, step)
                    ended: Future[ev.Event] = await self._run.runtime.call(together, inline=True)
                    return self._unless_handed_over(ended.result())
                case steps.ReadState():
                    return await read_state(self._run, step)
                case steps.ChooseTools():
                    return await choose_tools(self._run, step)
                case steps.Permit(call):
                    return await self._calls.permit(call)
                case steps.Approve():
                    return await self._calls.approve(step)
                case steps.Conclude(call):
                    return await self._calls.conclude(call)
                case steps.ConcludeText():
                    return await conclude_text(self._run, step)
                case _:
                    assert_never(step)

    async def publish(self, event: ev.Event) -> None:
        run, record = self._run, self._run.record
        if isinstance(event, ev.CallFinished):
            self._invoker.entered.pop(event.call.id, None)
        try:
            if not event._transient and record.has_uncommitted and self._is_urgent(event):
                await run.runtime.complete(record.commit)
        finally:
            if run.watchers:
                await run.tell(event)

    async def abandon(self, error: BaseException) -> tuple[Iterable[ev.Event], ev.Ended]:
        run, unreported = self._run, self._models.abandon()
        tasks, self._running = self._running, {}
        if tasks:
            with suppress(asyncio.CancelledError):
                await run.runtime.call(partial(cancel_tasks, list(tasks.values())), inline=True)
        ended = {id: task.result() for id, task in tasks.items() if _has_result(task)}
        turn = run.state.turn
        stopped = [e.to_run for e in turn.running if e.call.id not in ended] if turn else []
        unreported += filter(None, map(self._invoker.stopped, stopped))
        unreported += [each.result() for each in ended.values()]
        outcome = run.outcomes.of(error, run.agent.bound)
        changed = self._calls.changed_attributes() if outcome.kind == "done" else None
        return unreported, ev.Ended(outcome, attributes=changed)

    def _is_urgent(self, event: ev.Event) -> bool:
        """Return whether the event must be committed now, and cannot share a later one's commit."""
        run = self._run
        if run.record.is_closed and run.state.outcome:
            return False  # A generation that outlived its run has nowhere to store its ending.
        if isinstance(event, ev.Reply) and event.message.calls and not run.watchers:
            # Only validation comes before a tool's first event. An answer may meet a slow check.
            return any(call.name in RESERVED_NAMES for call in event.message.calls)
        return not isinstance(event, _UNHURRIED)

    async def _first_to_end(self, step: steps.Invoke) -> Future[ev.Event]:
        run_code = self._run.agent.run_code.on_event_loop()
        for call in step.calls:
            if call.id not in self._running:
                self._running[call.id] = await start_task(self._invoker.invoke(call, run_code))
        while True:
            for at, (call_id, task) in enumerate(self._running.items()):
                # A handoff waits for the calls before it, since the first in that order counts.
                if task.done() and not (at and _hands_off(task)):
                    return self._running.pop(call_id).result()
            unfinished = [task for task in self._running.values() if not task.done()]
            await asyncio.wait(unfinished, return_when=asyncio.FIRST_COMPLETED)

    def _unless_handed_over(self, event: ev.Event) -> ev.Event:
        """Return a result, or a failure if it is a handoff and another has come before it."""
        turn = self._run.state.turn
        is_handoff = isinstance(event, ev.CallFinished) and event.handoff
        if is_handoff and turn and any(each.handoff for each in turn.results):
            assert isinstance(event, ev.CallFinished)
            told = wording.NOT_HANDED_OVER
            return replace(event, result=told, failed=True, handoff=None, status="declined")
        return event


def _has_result(task: asyncio.Task[Future[ev.Event]]) -> bool:
    return task.done() and not task.cancelled() and not task.result().exception()


def _hands_off(task: asyncio.Task[Future[ev.Event]]) -> bool:
    event = task.result().result() if _has_result(task) else None
    return isinstance(event, ev.CallFinished) and event.handoff is not None

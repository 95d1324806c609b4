"""Between a run on a worker and its activities.

The run is an ordinary task, under the one driver. Before each request, approval and call it waits
at a gate. The activity that is under way then returns the new events, and the gate opens when the
next activity arrives. So every effect is performed inside an activity, after the events before it
were stored, and a worker that the workflow has given up on can start nothing more.
"""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from kotto._conversation.usage import write_usage
from kotto._engine.agents.sources import await_future
from kotto._engine.concurrency import io_loop
from kotto._engine.performing.context import Control, RunContext
from kotto._engine.records.record import Record, Status
from kotto._loop import events as ev
from kotto._loop import steps
from kotto._loop.driver import Effects, EffectsWrapper
from kotto._loop.tree import TOP
from kotto.temporal._log import write_lines
from kotto.temporal._packing import escaped_size, pack
from kotto.temporal._protocol import (
    APPROVE,
    ASK,
    CALL,
    PAGE,
    STORE,
    ClusterError,
    Report,
    Step,
    Stop,
)

IDLE = 300.0
"""Seconds that a run is held for its next activity, which never comes if it has moved on."""
_USAGE_EVERY = 30.0
"""Seconds between updates of the summary of a run that is under way."""
_READABLE = 100_000
"""The most characters of the log that a report leaves unpacked, for Temporal's UI to show."""


class Gate(NamedTuple):
    activity: str
    summary: str = ""
    is_between_turns: bool = False
    """Whether no call is open, so that another worker can take over with nothing lost."""


class Relay:
    """One stay of a run on a worker. It is the record's store, and lives on the I/O loop."""

    def __init__(self, queue: str, position: int, is_stopping: Callable[[], bool]) -> None:
        self.session = os.urandom(8).hex()
        self.ended = asyncio.Event()
        self._step = Step(STORE, "", queue, self.session)
        self._is_stopping = is_stopping
        self._loop = asyncio.get_running_loop()
        self._at, self._text = position, ""
        self.questions: dict[str, str] = {}
        """The ids of the questions that were open when the run came here, by their calls' ids."""
        self.released: Future[None] | None = None
        """Is there once the call has ended with a tool's thread running, and is done after that."""
        self._usage: dict[str, Any] | None = None
        self._usage_at = time.monotonic()
        self._agent: str | None = None
        self._settled: list[str] = []
        self._has_advanced = False
        self._stop: Stop | None = None
        self._waiting: dict[asyncio.Future[None], Gate] = {}
        self._reported: list[asyncio.Future[None]] = []
        self._due = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None

    is_durable = True

    def append(self, start: int, events: Sequence[ev.Event]) -> None:
        """Take events, from any thread. The next gate makes them durable."""
        self._loop.call_soon_threadsafe(self._add, list(events), write_lines(events))

    def note(self, status: Status) -> None:
        """Go on holding the run. Its status is in the report of its stop."""
        if self.released is None:
            self.released = Future()
            self.released.set_running_or_notify_cancel()  # So that no waiter can cancel it.

    def close(self, status: Status | None) -> None:
        """Allow the last stop, whose report ends the hold."""
        if self.released and not self.released.done():
            self.released.set_result(None)

    def count_usage(self, record: Record, *, always: bool = False) -> None:
        """Have a report give the run's usage, from any thread."""
        if always or time.monotonic() - self._usage_at > _USAGE_EVERY:
            with record.lock:
                usage = record.tree.usage
            self._usage, self._usage_at = write_usage(usage), time.monotonic()

    def stop(self, stop: Stop) -> None:
        """Have a stop reported, from any thread."""

        def note() -> None:
            self._stop = stop
            self._due.set()

        self._loop.call_soon_threadsafe(note)

    async def wait_at(self, gate: Gate) -> None:
        """Return once all events so far are stored, and the gate's activity has begun."""
        if not self.ended.is_set():
            self._waiting[opened := self._loop.create_future()] = gate
            self._due.set()
            await opened
        if self.ended.is_set():
            raise ClusterError("The run has gone on without this worker.")

    async def perform(self) -> Report:
        """Open the gates that were reported, and return the report for the next."""
        if self._idle:
            self._idle.cancel()
        self._open_reported()
        try:
            await self._due.wait()
        except asyncio.CancelledError:
            self.end()
            raise
        report = self._report()
        if not report.step.session:
            self.end()
        else:
            self._idle = self._loop.call_later(IDLE, self.end)
        return report

    def end(self) -> None:
        """Let go of the run. Nothing that it does from now on is stored."""
        self.ended.set()
        self._reported += self._waiting
        self._open_reported()
        self._due.set()

    def end_unless_stopped(self) -> None:
        """Let go of a run whose task has ended with nothing to report."""
        if self._stop is None or self._stop.is_held:
            self.end()

    def _add(self, events: Sequence[ev.Event], text: str) -> None:
        if self.ended.is_set():
            return
        self._text += text
        for event in events:
            self._has_advanced |= isinstance(event, ev.Reply | ev.CallFinished)
            if isinstance(event, ev.CallDecided | ev.CallReopened):
                self._settled += filter(None, [self.questions.pop(event.call_id, None)])
            elif isinstance(event, ev.RunStarted) and self._agent is None:
                self._agent = event.agent

    def _open_reported(self) -> None:
        for each in self._reported:
            if not each.done():
                each.set_result(None)
        self._reported = []

    def _report(self) -> Report:
        if self.ended.is_set():
            # The workflow counts this as a loss. As a benign error, it is logged with no traceback.
            benign = ApplicationErrorCategory.BENIGN
            raise ApplicationError("This worker has let go of the run.", category=benign)
        page, self._text = self._text[:PAGE], self._text[PAGE:]
        text = pack(page) if len(page) > _READABLE else page
        report = Report(self._at, text, self._step, agent=self._agent)
        self._at += len(page)
        if self._text or (page and escaped_size([text, self._stop]) > 1.5 * PAGE):
            return report
        gates, stop = list(self._waiting.values()), self._stop
        report = replace(report, settled=self._settled, has_advanced=self._has_advanced)
        report = replace(report, stop=stop, usage=self._usage)
        self._reported, self._waiting = list(self._waiting), {}
        self._settled, self._has_advanced, self._usage = [], False, None
        self._due.clear()
        if stop and stop.is_held:
            return replace(report, step=replace(self._step, name=CALL, summary="a late result"))
        if stop or (self._is_stopping() and all(each.is_between_turns for each in gates)):
            return replace(report, step=Step())
        summary = ", ".join(each.summary for each in gates)[:100]
        return replace(report, step=replace(self._step, name=gates[0].activity, summary=summary))


class Gatekeeper(Control):
    """Holds each generation of a run at the gate of its next effect."""

    def __init__(self, record: Record, relay: Relay) -> None:
        self._record, self._relay = record, relay

    @property
    def is_final(self) -> bool:
        """Whether the run has ended on purpose, so that resuming would give the same failure."""
        outcomes = [each.outcome for each in self._record.tree.started_in(TOP)]
        return bool(outcomes and outcomes[-1] and outcomes[-1].final)

    def _wrap(self, effects: Effects, run: RunContext) -> Effects:
        return _Gated(effects, run, self._relay) if run.record is self._record else effects


class _Gated(EffectsWrapper):
    def __init__(self, inner: Effects, run: RunContext, relay: Relay) -> None:
        super().__init__(inner)
        self._run, self._relay = run, relay
        self._model: str | None = None
        """The model that the next step sends a request to."""

    async def perform(self, step: steps.Step) -> ev.Event:
        model, self._model = self._model, None
        if model is not None:
            await self._wait_at(Gate(ASK, model, self._run.ids["run_id"] == self._run.record.id))
        elif isinstance(step, steps.Invoke):
            await self._wait_at(Gate(CALL, ", ".join(call.name for call in step.calls)))
        elif isinstance(step, steps.Approve) and self._run.agent.has_approver:
            await self._wait_at(Gate(APPROVE, step.call.name))
        event = await self.inner.perform(step)
        self._model = event.model.name if isinstance(event, ev.Sending) else None
        return event

    async def publish(self, event: ev.Event) -> None:
        await self.inner.publish(event)
        frame = self._run.frame
        if isinstance(event, ev.RunFinished) and event.outcome == "done" and frame.has_more:
            # The code that started this generation may go on for long.
            await self._wait_at(Gate(CALL if frame.call_id else STORE))

    async def _wait_at(self, gate: Gate) -> None:
        self._run.record.commit()
        self._relay.count_usage(self._run.record)
        await await_future(io_loop.submit(self._relay.wait_at(gate)), self._run.runtime)

"""Between a run on a worker and its activities.

The run is an ordinary task, under the one driver. Before each request, approval and call it waits
at a gate. The activity that is under way then returns the new events, and the gate opens when the
next activity arrives. So every effect is performed inside an activity, after the events before it
were stored, and a worker that the workflow has given up on can start nothing more.
"""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from kotto._engine.agents.sources import await_future
from kotto._engine.concurrency import io_loop
from kotto._engine.performing.context import RunContext
from kotto._engine.records.record import Record
from kotto._engine.scoping.enablements import Middleware, Watcher
from kotto._loop import events as ev
from kotto._loop.steps import Approve, Invoke
from kotto.temporal._log import write_lines
from kotto.temporal._protocol import (
    APPROVE,
    ASK,
    CALL,
    MAX_BYTES,
    PAGE,
    STORE,
    ClusterError,
    Failure,
    Report,
    Step,
    Stop,
)

IDLE = 300.0
"""Seconds that a run is held for its next activity, which never comes if it has moved on."""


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
        self._agent: str | None = None
        self._settled: list[str] = []
        self._has_advanced = False
        self._stop: Stop | None = None
        self._waiting: dict[asyncio.Future[None], Gate] = {}
        self._reported: list[asyncio.Future[None]] = []
        self._due = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None

    def append(self, events: Sequence[ev.Event]) -> None:
        """Take events, from any thread. The next gate makes them durable."""
        self._loop.call_soon_threadsafe(self._add, list(events), write_lines(events))

    def close(self) -> None:
        """Do nothing: the hold on the run ends with the report of its stop."""

    def stop(self, stop: Stop) -> None:
        """Have the last report made, from any thread."""
        if len(json.dumps(asdict(stop))) > MAX_BYTES:
            what = "the arguments of its waiting calls" if stop.answer is None else "its value"
            message = (
                f"Temporal cannot take over {MAX_BYTES:,} bytes for {what}. Keep large data"
                " elsewhere, pass its address, and start a new run."
            )
            stop = Stop(failure=Failure("UsageError", [message], final=True))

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
        if report.stop or not report.step.session:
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
        if self._stop is None:
            self.end()

    def _add(self, events: Sequence[ev.Event], text: str) -> None:
        if self.ended.is_set():
            return
        self._text += text
        for event in events:
            self._has_advanced |= isinstance(event, ev.Reply | ev.CallFinished)
            if isinstance(event, ev.CallDecided):
                self._settled.append(event.call_id)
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
        report = Report(self._at, self._text[:PAGE], self._step, agent=self._agent)
        self._at, self._text = self._at + len(report.text), self._text[PAGE:]
        if self._text:
            return report
        gates = list(self._waiting.values())
        report = replace(
            report, settled=self._settled, has_advanced=self._has_advanced, stop=self._stop
        )
        self._reported, self._waiting = list(self._waiting), {}
        self._settled, self._has_advanced = [], False
        self._due.clear()
        if self._stop or (self._is_stopping() and all(each.is_between_turns for each in gates)):
            return replace(report, step=Step())
        summary = ", ".join(each.summary for each in gates)[:100]
        return replace(report, step=replace(self._step, name=gates[0].activity, summary=summary))


class Gatekeeper(Watcher):
    """Holds each generation of a run at the gate of its next effect."""

    def __init__(self, record: Record, relay: Relay) -> None:
        self.is_final = False
        """Whether the run has ended on purpose, so that resuming would give the same failure."""
        self._record, self._relay = record, relay

    def _hear(self, event: ev.Event, run: RunContext) -> Awaitable[object] | None:
        if run.branch.record is not self._record:
            return None
        if isinstance(event, ev.RunFinished) and not run.branch.place:
            self.is_final = bool(run.state.outcome and run.state.outcome.final)
        if gate := _gate_after(event, run):
            self._record.commit()
            return await_future(io_loop.submit(self._relay.wait_at(gate)), run.runtime)
        return None


def _gate_after(event: ev.Event, run: RunContext) -> Gate | None:
    state, is_top = run.state, run.state.run_id == run.branch.record.id
    if isinstance(event, ev.Sending):
        return Gate(ASK, event.model.name, is_between_turns=is_top)
    if isinstance(event, ev.RunFinished):
        # The code that started this generation may go on for long.
        return Gate(CALL if run.branch.place else STORE) if _is_followed(event, run) else None
    if event._transient or state.outcome or not state.turn:
        return None
    match state.next():
        case Invoke(calls):
            return Gate(CALL, ", ".join(call.name for call in calls))
        case Approve(call):
            return Gate(APPROVE, call.name)
        case _:
            return None


def _is_followed(event: ev.RunFinished, run: RunContext) -> bool:
    return event.outcome == "done" and bool(run.branch.place or run.agent.scope.every(Middleware))

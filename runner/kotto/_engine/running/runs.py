"""A call from the user, from its start to its end: its record, its modes, and its chat."""

import os
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime
from kotto._engine.records.frames import Frame
from kotto._engine.records.record import Record, Status
from kotto._engine.running.attempts import Attempts
from kotto._engine.running.modes import next_mode
from kotto._engine.scoping.enablements import Resumable
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.scope import Scope
from kotto._errors import JournalError, UsageError
from kotto._loop.data import Outcome
from kotto._loop.events import Ended, Piece
from kotto._loop.tree import TOP
from kotto._signals import Exit


class Run:
    """A block whose generations share a record: that of the run around it, or else a new one."""

    def __init__(self, scope: Scope, runtime: Runtime, *, several: bool = False) -> None:
        """Set `several` if the block runs more than one generation; answers are then stored."""
        self._scope, self._runtime = scope, runtime
        self._several = several or next_mode(scope) is not None
        self._record: Record | None = None
        self.frame: Frame | None = None
        """The top of the run, unless the block is inside another run."""

    async def __aenter__(self) -> Scope:
        scope, given = self._scope, self._scope.every(Resumable)
        if len(given) > 1:
            raise UsageError("A call can belong to only one run. Enable one `resume` or `run`.")
        around = scope.frame
        # What outlives its call, or runs in a process that a tool has forked, is a run of its own.
        belongs = around and around.ending != "returned" and around.record.process == os.getpid()
        if belongs and not given:
            return scope
        record = await self._open(given[0]) if given else Record()
        resumable = record.goes_on_later or self._several
        self.frame = Frame(record, resumable=resumable, has_more=self._several)
        enabled = tuple(each for each in scope.enabled if not isinstance(each, Resumable))
        return replace(scope, enabled=enabled, frame=self.frame)

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.frame is None:
            return
        record, twins = self.frame.record, None
        try:
            await self.frame.close(self._runtime)
            if isinstance(error, Paused):
                twins = self.frame.halt
                error._capture()
            elif error is None and self._several and record.goes_on_later:
                _settle_failures(record)
        finally:
            if record.store:
                try:
                    await self._close(record, _status(twins or error, self.frame))
                except JournalError:
                    if error is None or isinstance(error, Paused):
                        raise
        if twins:
            raise twins

    def let_go(self) -> None:
        """End the hold on the run, wherever a Ctrl-C has interrupted opening or closing it."""
        if self._record:
            status = _status(KeyboardInterrupt(), self.frame) if self.frame else None
            self._record.close(status)

    async def _open(self, resumable: Resumable) -> Record:
        def take_hold() -> None:
            self._record = resumable._open()

        try:
            await self._runtime.complete(take_hold) if resumable._blocks else take_hold()
        except BaseException:
            if self._record:
                await self._close(self._record, None)
            raise
        assert self._record
        return self._record

    async def _close(self, record: Record, status: Status | None) -> None:
        close = partial(record.close, status)
        await self._runtime.complete(close) if record.is_kept else close()


def _status(error: BaseException | None, frame: Frame) -> Status:
    if isinstance(error, Paused) and error._record is frame.record:
        return "paused"
    if error is None or isinstance(error, Exit):
        return "paused" if frame.ending == "paused" else "done"
    if isinstance(error, Exception):
        return "failed"
    with frame.record.lock:
        asks = any(each.call.needs == "outcome" for each in frame.record.tree.questions())
    return "paused" if asks else "cancelled"


def _settle_failures(record: Record) -> None:
    """Mark the generations that failed as final, now that the call has its value."""
    for state in record.tree.started_in(TOP):
        if (outcome := state.outcome) and outcome.kind == "failed" and not outcome.final:
            final = replace(outcome, final=True)
            record.add(Ended(final, run_id=state.run_id, parent_id=state.parent_id))


async def answer(spec: RunSpec, scope: Scope, runtime: Runtime) -> Any:
    """Return the value of a call such as `gen`."""
    run = Run(scope, runtime)
    try:
        async with run as scope:
            attempts = Attempts(spec, scope)
            try:
                try:
                    attempts.remember_answer(value := await attempts.answer(scope, runtime))
                except BaseException:
                    attempts.remember_failure()
                    raise
            except KeyboardInterrupt:
                attempts.remember_failure()  # It may have landed inside the first one.
                raise
            finally:
                await spec.holds.release(runtime)
    except KeyboardInterrupt:
        run.let_go()
        raise
    return value


async def stream(
    spec: RunSpec, scope_now: Callable[[], Scope], runtime: Runtime
) -> AsyncGenerator[Any, None]:
    """Give the pieces of an answer. The scope is asked for at the first read."""
    run = Run(scope_now(), runtime)
    try:
        async with run as scope:
            attempts = Attempts(spec, scope)
            try:
                if next_mode(scope):
                    # A mode may replace or refuse the answer, so nothing is given before it has.
                    value = await attempts.answer(scope, runtime)
                    rest = [value] if isinstance(value, str) else value
                else:
                    generation = await attempts.start(scope, runtime)
                    await generation.begin()
                    while not isinstance(event := await generation.driver.advance(), Outcome):
                        if isinstance(event, Piece):
                            try:
                                yield event.value
                            except BaseException as closing:
                                await generation.driver.stop(closing)
                                await generation.driver.finish()
                                raise
                    await generation.end()
                    assert generation.answer
                    rest = generation.answer.rest(value := attempts.result(generation))
                for piece in rest:
                    yield piece
                attempts.remember_answer(value)
            except BaseException:
                attempts.remember_failure()
                raise
            finally:
                await spec.holds.release(runtime)
    except KeyboardInterrupt:
        run.let_go()
        raise

"""A call from the user, from its start to its end: its record, its modes, and its chat."""

import os
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any

from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime
from kotto._engine.records.record import Branch, Record
from kotto._engine.running.attempts import Attempts
from kotto._engine.running.modes import next_mode
from kotto._engine.scoping.enablements import Resumable
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.scope import Scope
from kotto._errors import JournalError, UsageError
from kotto._loop.data import Outcome
from kotto._loop.events import Piece
from kotto._signals import Exit


class Run:
    """A block whose generations share a record: that of the run around it, or else a new one."""

    def __init__(self, scope: Scope, runtime: Runtime, *, several: bool = False) -> None:
        """`several` says that the block may go on to a pause after a generation has ended."""
        self._scope, self._runtime = scope, runtime
        self._several = several or next_mode(scope) is not None
        self._own: Branch | None = None

    async def __aenter__(self) -> Scope:
        scope, given = self._scope, self._scope.every(Resumable)
        if len(given) > 1:
            raise UsageError("A call can belong to only one run. Enable one `resume` or `run`.")
        around = scope.branch
        # What outlives its call, or runs in a process that a tool has forked, is a run of its own.
        belongs = around and around.status != "closed" and around.record.process == os.getpid()
        if belongs and not given:
            return scope
        record = given[0]._open() if given else Record()
        self._own = Branch(record, "", resumable=record.goes_on_later or self._several)
        enabled = tuple(each for each in scope.enabled if not isinstance(each, Resumable))
        return replace(scope, enabled=enabled, branch=self._own)

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._own is None:
            return
        record = self._own.record
        try:
            await self._own.close(self._runtime)
            if error is None and self._several and record.goes_on_later:
                record.settle_failures()
        finally:
            if record.on_end:
                record.on_end(_status(error, record))
            try:
                record.close()
            except JournalError:
                if error is None or isinstance(error, Paused):
                    raise
        if isinstance(error, Paused):
            error._capture()


def _status(error: BaseException | None, record: Record) -> str:
    if isinstance(error, Paused) and error._record is record:
        return "paused"
    if error is None or isinstance(error, Exit):
        return "done"
    return "failed" if isinstance(error, Exception) else "cancelled"


async def answer(spec: RunSpec, scope: Scope, runtime: Runtime) -> Any:
    """Return the value of a call such as `gen`."""
    async with Run(scope, runtime) as scope:
        attempts = Attempts(spec, scope)
        try:
            value = await attempts.answer(scope, runtime)
        except BaseException:
            attempts.remember_failure()
            raise
        else:
            attempts.remember_answer(value)
            return value
        finally:
            await spec.holds.release(runtime)


async def stream(
    spec: RunSpec, scope_now: Callable[[], Scope], runtime: Runtime
) -> AsyncGenerator[Any, None]:
    """Give the pieces of an answer. The scope is asked for at the first read."""
    async with Run(scope_now(), runtime) as scope:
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
                assert generation.answer
                rest = generation.answer.rest(value := attempts.result(generation))
            for piece in rest:
                yield piece
        except BaseException:
            attempts.remember_failure()
            raise
        else:
            attempts.remember_answer(value)
        finally:
            await spec.holds.release(runtime)

"""Served calls under way. Each runs in a task of its own, which may outlast its request."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any
from weakref import WeakValueDictionary

from kotto._engine.concurrency.executions import TO_FINISH, finish_executions
from kotto._engine.concurrency.runtimes import cancel_tasks, start_task
from kotto._engine.scoping.user_code import TimedOut
from kotto._host.log import LOG
from kotto._signals import Exit, Feedback
from kotto.mcp._published import ServedTool

_QUIETLY = 1
"""Seconds for which a server that stops waits for its calls before it says so."""
_turns: "WeakValueDictionary[tuple[object, int], asyncio.Lock]" = WeakValueDictionary()
"""By event loop and instance. A lock lasts while a call holds it or waits for it."""


class Calls:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Future[object]]] = set()

    async def run(
        self,
        tool: ServedTool,
        work: Callable[[], Coroutine[Any, Any, object]],
        is_withdrawn: Callable[[], bool],
    ) -> object:
        """Return the work's result, or raise `TimedOut`.

        If this is cancelled, `is_withdrawn` tells whether the client took the call back, which
        stops an async tool, or only left. A plain tool cannot be stopped, and keeps its turn.
        """
        turn = None
        if tool.takes_turns_on is not None:
            key = asyncio.get_running_loop(), id(tool.takes_turns_on)
            await (turn := _turns.setdefault(key, asyncio.Lock())).acquire()
        self._running.add(task := await start_task(work()))

        def end(_: object) -> None:
            self._running.discard(task)
            if turn:
                turn.release()

        task.add_done_callback(end)
        try:
            await asyncio.wait([task], timeout=tool.bound.declaration.timeout)
        except asyncio.CancelledError:
            if tool.is_async and is_withdrawn():
                task.cancel()
            else:
                _report_late_failure(task, tool)
            raise
        if task.done():
            return task.result().result()
        if tool.is_async:
            await cancel_tasks([task])
        else:
            _report_late_failure(task, tool)
        raise TimedOut

    async def finish(self) -> None:
        """Wait for the calls that are under way, so that none is cut off halfway."""
        if not self._running or not (await asyncio.wait(self._running, timeout=_QUIETLY))[1]:
            return
        LOG.warning("Waiting up to %g seconds for the calls that are under way.", TO_FINISH)
        if late := (await asyncio.wait(self._running, timeout=TO_FINISH))[1]:
            LOG.error("Stopping with %d of them unfinished.", len(late))
            await cancel_tasks(list(late))
            finish_executions(0)


def _report_late_failure(task: "asyncio.Task[Future[object]]", tool: ServedTool) -> None:
    def report(_: object) -> None:
        error = None if task.cancelled() else task.result().exception()
        if isinstance(error, Exception) and not isinstance(error, Exit | Feedback):
            name = tool.bound.declaration.name
            LOG.error("The tool `%s` failed after its request had ended.", name, exc_info=error)

    task.add_done_callback(report)

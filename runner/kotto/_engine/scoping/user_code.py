"""The one way in which the user's own code is run."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from kotto._engine.concurrency.runtimes import Awaiting, Runtime, cancel_tasks, is_async, start_task
from kotto._engine.scoping import scope as scopes
from kotto._engine.scoping.scope import Scope

T = TypeVar("T")


class TimedOut(Exception):
    """Tells the end of kotto's time limit apart from a `TimeoutError` of the user's."""


class UserCodeRunner(NamedTuple):
    scope: Scope
    """What a generation inherits if the code starts one."""
    runtime: Runtime
    concurrent: bool = False
    """Whether something else must go on meanwhile, so that `inline_tools` cannot apply."""

    async def __call__(self, function: Any, *arguments: Any, behind: Any = None) -> Any:
        """Return the function's result. If it is a wrapper, `behind` is the user's function."""
        inline = self.scope.config.inline_tools and not self.concurrent
        with scopes.entered(self.scope):
            work = partial(function, *arguments)
            return await self.runtime.call(work, inline=inline or is_async(behind or function))

    def under(self, **changes: Any) -> "UserCodeRunner":
        """Return a runner whose scope has these fields changed."""
        return self._replace(scope=replace(self.scope, **changes))

    def on_event_loop(self) -> "UserCodeRunner":
        """Return a runner for use in a task. It gives each plain function a thread."""
        return UserCodeRunner(self.scope, Awaiting(), concurrent=True)

    async def within(
        self, seconds: float | None, work: Callable[["UserCodeRunner"], Coroutine[Any, Any, T]]
    ) -> T:
        """Return the work's result, or raise `TimedOut`. A thread cannot be stopped."""
        if seconds is None:
            return await work(self)

        async def timed() -> list[T]:
            task = await start_task(work(self.on_event_loop()))
            try:
                if not (await asyncio.wait([task], timeout=seconds))[0]:
                    raise TimedOut
            finally:
                await cancel_tasks([task])
            return [task.result().result()]

        results: list[T] = await self.runtime.call(timed, inline=True)
        return results[0]

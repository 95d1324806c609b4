"""Running a generation inside its modes."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, TypeAlias

from kotto._engine.concurrency.runtimes import (
    Blocking,
    Runtime,
    block,
    cancel_tasks,
    in_thread,
    is_async,
    run_for_sync_caller,
)
from kotto._engine.scoping import scope as scopes
from kotto._engine.scoping.enablements import Middleware
from kotto._engine.scoping.scope import Scope

Generate: TypeAlias = Callable[[Scope, Runtime, tuple[int, ...]], Coroutine[Any, Any, Any]]
"""Makes an attempt, given its number in each mode."""
_Attempt: TypeAlias = Callable[[Scope, Runtime], Coroutine[Any, Any, Any]]


def next_mode(scope: Scope, passed: tuple[Middleware, ...] = ()) -> Middleware | None:
    modes = scope.every(Middleware)
    return next((mode for mode in modes if mode not in scope.running + passed), None)


async def through_modes(
    chat: object,
    generate: Generate,
    scope: Scope,
    runtime: Runtime,
    passed: tuple[Middleware, ...] = (),
    numbers: tuple[int, ...] = (),
) -> Any:
    """Return the outermost mode's value. `passed` holds the modes that already wrap this call."""
    mode = next_mode(scope, passed)
    if mode is None:
        return await generate(scope, runtime, numbers)
    counter = count()

    def attempt(inside: Scope, runtime: Runtime) -> Coroutine[Any, Any, Any]:
        """Number an attempt and return its work. `inside` holds what the mode has configured."""
        # The generation's tools are not the mode's code: it may wrap what they start.
        joined = replace(inside, enabled=scope.enabled, running=scope.running, frame=scope.frame)
        below = joined.adding(inside.enabled)
        numbered = (*numbers, next(counter))
        return through_modes(chat, generate, below, runtime, (*passed, mode), numbered)

    function = partial(mode.function, chat)
    with scopes.entered(replace(scope, enabled=(), running=(*scope.running, *passed, mode))):
        run = _run_async_mode if is_async(mode.function) else _run_sync_mode
        return await run(function, attempt, runtime)


async def _run_async_mode(function: Callable[..., Any], attempt: _Attempt, runtime: Runtime) -> Any:
    async def run(runtime: Runtime) -> Any:
        return await function(lambda: attempt(scopes.current(), runtime))

    return run_for_sync_caller(run) if isinstance(runtime, Blocking) else await run(runtime)


async def _run_sync_mode(function: Callable[..., Any], attempt: _Attempt, runtime: Runtime) -> Any:
    if isinstance(runtime, Blocking):
        return function(lambda: block(attempt(scopes.current(), runtime)))
    loop, started, over = asyncio.get_running_loop(), list[asyncio.Task[Any]](), False

    async def on_loop() -> Any:
        if over:
            raise asyncio.CancelledError
        started.extend(filter(None, [asyncio.current_task()]))
        return await attempt(scopes.current(), runtime)

    def generate() -> Any:
        if over:
            raise asyncio.CancelledError
        return asyncio.run_coroutine_threadsafe(on_loop(), loop).result()

    try:
        return await in_thread(partial(function, generate))
    finally:
        over = True
        await cancel_tasks(started)

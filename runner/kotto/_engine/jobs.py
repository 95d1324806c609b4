"""Running a job: through its modes to a generation, and then into its chat's history."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from kotto._conversation.history import Exchange
from kotto._conversation.inputs import user_messages
from kotto._engine import scope as scopes
from kotto._engine.caller import Caller
from kotto._engine.enablements import Mode
from kotto._engine.generation import Generation
from kotto._engine.plan import Job, plan
from kotto._engine.runtimes import Awaiting, Blocking, Runtime, block, in_thread, is_async
from kotto._engine.scope import Scope


@dataclass(frozen=True)
class _Outcome:
    value: Any
    exchange: Exchange


async def answer(job: Job, scope: Scope, runtime: Runtime) -> Any:
    try:
        outcome = await _through_modes(job, scope, runtime)
    except BaseException:
        job.memory.append(scope.views, job.unfinished)
        raise
    job.memory.append(scope.views, outcome.exchange)
    return outcome.value


async def stream(job: Job, scope: Scope, runtime: Runtime) -> AsyncGenerator[Any, None]:
    try:
        if _next_mode(scope):
            # A mode may replace or refuse the answer, so nothing is given before it has.
            outcome = await _through_modes(job, scope, runtime)
            for piece in [outcome.value] if isinstance(outcome.value, str) else outcome.value:
                yield piece
        else:
            generation = await _prepare(job, scope, runtime)
            async with aclosing(generation.run()) as pieces:
                async for piece in pieces:
                    yield piece
            outcome = _Outcome(generation.value, generation.exchange)
    except BaseException:
        job.memory.append(scope.views, job.unfinished)
        raise
    job.memory.append(scope.views, outcome.exchange)


async def _prepare(job: Job, scope: Scope, runtime: Runtime) -> Generation:
    history, caller = job.memory.read(scope.views), Caller(scope, runtime)
    return Generation(job, await plan(job, caller), caller, history)


def _next_mode(scope: Scope, passed: tuple[Mode, ...] = ()) -> Mode | None:
    return next((mode for mode in scope.every(Mode) if mode not in scope.running + passed), None)


async def _through_modes(
    job: Job, scope: Scope, runtime: Runtime, passed: tuple[Mode, ...] = ()
) -> _Outcome:
    """`passed` holds the modes that already wrap this job."""
    mode = _next_mode(scope, passed)
    if mode is None:
        generation = await _prepare(job, scope, runtime)
        async for _ in generation.run():
            pass
        return _Outcome(generation.value, generation.exchange)

    attempts: list[_Outcome] = []

    async def attempt(inside: Scope, runtime: Runtime) -> Any:
        """`inside` is the mode's own scope when it calls, with whatever it configured there."""
        # The generation's tools are not the mode's code: it may wrap what they start.
        joined = replace(inside, enabled=scope.enabled, running=scope.running)
        outcome = await _through_modes(job, joined.adding(inside.enabled), runtime, (*passed, mode))
        attempts.append(outcome)
        return outcome.value

    with scopes.entered(replace(scope.inner(), running=(*scope.running, *passed, mode))):
        value = await _run_mode(
            partial(mode.function, job.chat), is_async(mode.function), attempt, runtime
        )
    # The history keeps the attempt that the mode chose, or else the answer that it made itself.
    if chosen := next((each for each in reversed(attempts) if each.value is value), None):
        return chosen
    said = [replace(message, role="assistant") for message in user_messages([value])]
    return _Outcome(value, Exchange([*job.inputs, *said]))


async def _run_mode(
    function: Callable[[Callable[[], Any]], Any],
    asynchronous: bool,
    attempt: Callable[[Scope, Runtime], Coroutine[Any, Any, Any]],
    runtime: Runtime,
) -> Any:
    """Give the mode a `generate` of its own kind. Tools still run where the caller expects."""
    blocking = isinstance(runtime, Blocking)
    if asynchronous:
        inner = Awaiting(always_inline=True) if blocking else runtime
        return await runtime.call(
            partial(function, lambda: attempt(scopes.current(), inner)), inline=True
        )
    if blocking:
        return function(lambda: block(attempt(scopes.current(), runtime)))
    loop, started, over = asyncio.get_running_loop(), list[Future[Any]](), False

    def generate() -> Any:
        if over:
            raise asyncio.CancelledError
        started.append(
            future := asyncio.run_coroutine_threadsafe(attempt(scopes.current(), runtime), loop)
        )
        return future.result()

    try:
        return await in_thread(partial(function, generate))
    finally:
        over = True
        for future in started:
            future.cancel()

"""A worker: it takes runs from the shared queue, and their steps from a queue of its own.

Temporal's side runs on kotto's I/O loop and the user's code on another, so that a tool which blocks
its loop does not stop the heartbeats.
"""

import asyncio
import contextvars
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from kotto._engine.concurrency import io_loop
from kotto._host.log import LOG
from kotto.temporal import _log, _parts, _session
from kotto.temporal._protocol import (
    CHECK,
    KEEP,
    RESUME,
    STEPS,
    ClusterError,
    Decided,
    Failure,
    Owner,
    Report,
    Resume,
    Stop,
    parts_queue,
)
from kotto.temporal._relay import Relay
from kotto.temporal._session import Factory
from kotto.temporal._workflow import RunWorkflow

T = TypeVar("T")

MOST_RUNS = 100
"""How many runs a worker has under way at once. A paused run is not one of them."""
GRACE = 30.0
"""Seconds that a worker which is told to stop lets its runs finish their turns."""
_OPENING_AT_ONCE = 10
_STOPPING = "Stopping once the runs under way (%d) have finished their turns, or in %d seconds."
_BEAT = timedelta(seconds=1)


async def serve(client: Client, queue: str, factory: Factory, ready: Callable[[], object]) -> None:
    """Work on a queue until cancelled. The user's code runs on the caller's loop, in its scope."""
    worker = _Worker(client, queue, factory)
    working = asyncio.wrap_future(io_loop.submit(worker.work(ready)))
    try:
        await asyncio.shield(working)
    except asyncio.CancelledError:
        io_loop.submit(worker.stop())
        await working
        raise


class _Worker:
    def __init__(self, client: Client, queue: str, factory: Factory) -> None:
        self._client, self._queue, self._factory = client, queue, factory
        self._own_queue = f"{queue}@{os.urandom(8).hex()}"
        self._home, self._context = asyncio.get_running_loop(), contextvars.copy_context()
        self._stopping = asyncio.Event()
        self._places = asyncio.Semaphore(MOST_RUNS)
        self._relays: dict[str, Relay] = {}
        self._holds: set[asyncio.Task[None]] = set()

    async def work(self, ready: Callable[[], object]) -> None:
        """Poll until stopped. New runs are refused first, since the others still need the rest."""
        workflows = Worker(
            self._client,
            task_queue=self._queue,
            workflows=[RunWorkflow],
            no_remote_activities=True,
            # How long a workflow waits for the worker that had it last, which may be dead.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        )
        parts = Worker(
            self._client,
            task_queue=parts_queue(self._queue),
            workflows=[_parts.PartWorkflow],
            activities=[self._keep, self._check],
            max_cached_workflows=0,  # Each holds a megabyte, and wakes once a day.
            max_concurrent_activities=_OPENING_AT_ONCE,
            max_heartbeat_throttle_interval=_BEAT,
        )
        steps = [self._step(name) for name in STEPS]
        async with workflows, parts, self._polling(self._own_queue, steps, 2 * MOST_RUNS):
            try:
                async with self._polling(self._queue, [self._resume], _OPENING_AT_ONCE):
                    ready()
                    await self._stopping.wait()
                    if self._holds:
                        LOG.warning(_STOPPING, len(self._holds), GRACE)
                if self._holds:
                    await asyncio.wait(self._holds, timeout=GRACE)
            finally:
                for relay in self._relays.values():
                    relay.end()

    async def stop(self) -> None:
        self._stopping.set()

    def _polling(self, queue: str, activities: list[Callable[..., Any]], at_once: int) -> Worker:
        return Worker(
            self._client,
            task_queue=queue,
            activities=activities,
            max_concurrent_activities=at_once,
            max_heartbeat_throttle_interval=_BEAT,
            graceful_shutdown_timeout=timedelta(seconds=5),
        )

    def _step(self, name: str) -> Callable[..., Any]:
        @activity.defn(name=name)
        async def step(session: str) -> Report:
            relay = self._relays.get(session)
            return await _beating(relay.perform()) if relay else Report()

        return step

    @activity.defn(name=RESUME)
    async def _resume(self, resume: Resume) -> Report:
        return await _beating(self._open(resume))

    @activity.defn(name=KEEP)
    async def _keep(self) -> list[str]:
        info = activity.info()
        assert info.workflow_id
        keeping = _log.keep(self._client, info.workflow_id, info.workflow_run_id, self._queue)
        return await _beating(keeping)

    @activity.defn(name=CHECK)
    async def _check(self, owner: Owner) -> bool:
        return await _parts.is_needed(self._client, owner)

    async def _whole(self, run_id: str, decided: Decided) -> Decided:
        line = decided.line or await _parts.read(self._client, run_id, decided.part)
        return replace(decided, line=line)

    async def _open(self, resume: Resume) -> Report:
        info = activity.info()
        assert info.workflow_id
        try:
            stored = await _log.read(self._client, info.workflow_id, info.workflow_run_id)
            decided = [await self._whole(info.workflow_id, each) for each in resume.decided]
        except ClusterError as error:
            return Report(stop=Stop(failure=Failure("ClusterError", [str(error)])))
        if stored.needs_parts:
            return Report(needs_parts=True)
        resume = replace(resume, decided=decided)
        await self._places.acquire()
        relay = Relay(self._own_queue, len(stored.log), self._stopping.is_set)
        work = _session.run(info.workflow_id, stored, resume, self._factory, relay)
        self._relays[relay.session] = relay
        self._holds.add(hold := asyncio.create_task(self._hold(relay, work)))
        hold.add_done_callback(self._holds.discard)
        return await relay.perform()

    async def _hold(self, relay: Relay, work: Coroutine[Any, Any, None]) -> None:
        """Have the user's loop do the work, for as long as the run is this worker's."""
        running = self._context.copy().run(asyncio.run_coroutine_threadsafe, work, self._home)
        asyncio.wrap_future(running).add_done_callback(lambda _: relay.end_unless_stopped())
        try:
            await relay.ended.wait()
        finally:
            with suppress(RuntimeError):  # The user's loop may have closed.
                running.cancel()
            del self._relays[relay.session]
            self._places.release()


async def _beating(work: Coroutine[Any, Any, T]) -> T:
    working, timeout = asyncio.create_task(work), activity.info().heartbeat_timeout
    assert timeout
    try:
        while not (await asyncio.wait([working], timeout=min(_BEAT, timeout / 4).total_seconds()))[
            0
        ]:
            activity.heartbeat()
        return working.result()
    finally:
        working.cancel()

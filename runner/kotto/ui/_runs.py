"""Driving runs in the background, and following them from this worker or from any other."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from kotto._engine.concurrency.runtimes import Awaiting, in_thread
from kotto._engine.performing.context import RunContext, Watcher
from kotto._engine.records.record import Status
from kotto._engine.scoping import scope as scopes
from kotto._engine.scoping.enablements import Check
from kotto._engine.scoping.pausing import Paused
from kotto._errors import JournalError, KottoError, RunBusyError, UsageError, describe_error
from kotto._host import person
from kotto._host.log import LOG, LoggingFor
from kotto._journal.holding import JournalRun
from kotto._journal.journal import Journal
from kotto._loop import events as ev
from kotto.ui._threads import Ending, Thread

POLL = 0.25
"""Seconds between looks at the journal, for what another worker does or asks for."""
TO_STOP = 5.0
"""Seconds that a request waits for another worker to stop a run."""


class Drive(Watcher):
    """One pass through a run, in a task that outlives the request which started it."""

    _streams = True
    _can_wait = 0.05  # Text that grows 20 times a second still reads as a steady flow.
    task: asyncio.Task[None]

    def __init__(self, thread: Thread, id: str) -> None:
        self.thread, self.id = thread, id
        self.events: list[ev.Event] = []
        """The run's whole log, with the pieces of this pass's text. Empty until the run is held."""
        self.ending: Ending | None = None
        """It stays None if another holder has come first."""
        self.is_stopped = self.is_over = False
        self._logged = 0
        self._changed = asyncio.Event()
        self._loop, self._home = asyncio.get_running_loop(), threading.get_ident()

    async def started(self) -> None:
        """Wait until the run is stored and held, or could not be."""
        while not (self.events or self.is_over):
            await self._changed.wait()

    async def read(self, logged: int) -> AsyncIterator[list[ev.Event]]:
        """Yield the events that follow so many of the log, until the pass is over."""
        await self.started()
        places = [at for at, each in enumerate(self.events, 1) if not each._transient]
        while len(places) < logged and not self.is_over:  # A commit comes before its events.
            await self._changed.wait()
            places = [at for at, each in enumerate(self.events, 1) if not each._transient]
        at = max(places[:logged], default=0)
        while at < len(self.events) or not self.is_over:
            if batch := self.events[at:]:
                at += len(batch)
                yield batch
            else:
                await self._changed.wait()

    def stop(self) -> None:
        if not self.is_stopped:
            self.is_stopped = True
            self.task.cancel()

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def restate(self, status: Status) -> Status | None:
        """Return the status to store. What the server's end cuts off is left as interrupted."""
        if self.is_stopped:
            return "done" if status == "done" else "cancelled"
        return None if status == "cancelled" and self.task.cancelling() else status

    def _hear(self, event: ev.Event, run: RunContext) -> None:
        record = run.record
        if record.id != self.id:  # A tool keeps a run of its own.
            return
        if not event._transient:
            with record.lock:
                self.events += (new := record.events(self._logged))
                self._logged += len(new)
        elif type(event) is ev.Text and not run.agent.scope.every(Check):
            self.events.append(event)
        else:
            return
        if threading.get_ident() == self._home:
            self.wake()
        else:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self.wake)


class Runs:
    """The runs that this worker drives."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._drives: dict[str, Drive] = {}
        self._watching: asyncio.Task[None] | None = None

    def driving(self, id: str) -> Drive | None:
        return self._drives.get(id)

    def answer(self, thread: Thread, id: str, inputs: Sequence[object]) -> Drive:
        """Start on a new message, unless another worker that was sent it too comes first."""
        answer = partial(thread.chat.agen, str, *inputs)
        return self._start(thread, id, lambda run: answer(using=[run]), unless_ended=True)

    def go_on(self, thread: Thread, id: str, *, again: bool = False) -> Drive:
        """Go on with a run once its chat is free. Only with `again` may it have ended."""

        async def resume(run: JournalRun) -> str:
            while True:
                try:
                    answer: str = await thread.chat._resume(run, str, (), Awaiting())
                    return answer
                except RunBusyError:
                    stored = None if again else await in_thread(partial(thread.read, id))
                    if not (stored and stored.can_go_on):
                        raise
                    await asyncio.sleep(POLL)

        return self._start(thread, id, resume, must_exist=True, unless_ended=not again)

    async def follow(
        self, thread: Thread, id: str, drive: Drive | None = None
    ) -> AsyncGenerator[list[ev.Event] | Ending, None]:
        """Yield all of a run's events, and last its ending. A run that can go on is made to."""
        log: list[ev.Event] = []
        while True:
            if (drive := drive or self.driving(id)) and (drive.events or drive.is_over):
                async for batch in drive.read(len(log)):
                    yield batch
                if drive.ending:
                    yield drive.ending
                    return
                log = max(log, [each for each in drive.events if not each._transient], key=len)
                drive = None
            if (stored := await in_thread(partial(thread.read, id, log))) is None:
                if drive is None:
                    raise UsageError(f"The run {id!r} has been removed from the journal.")
            else:
                yield stored.events[len(log) :]
                log = stored.events
                if not (drive or stored.is_active):
                    yield (await in_thread(partial(thread.endings, [stored.info])))[0]
                    return
                drive = drive or (self.go_on(thread, id) if stored.can_go_on else None)
            with suppress(TimeoutError):
                await asyncio.wait_for(drive.started() if drive else asyncio.Event().wait(), POLL)

    async def stop(self, thread: Thread, ids: Sequence[str]) -> bool:
        """Stop these runs for good. Return False if one is still under way on another worker."""
        if drives := [drive for id in ids if (drive := self.driving(id))]:
            for drive in drives:
                drive.stop()
            await asyncio.wait([drive.task for drive in drives], timeout=TO_STOP)
        deadline = asyncio.get_running_loop().time() + TO_STOP
        # It is asked for again, since a run may pause or change hands before its holder looks.
        while ids := await in_thread(partial(self._stop_stored, thread, ids)):
            if asyncio.get_running_loop().time() > deadline:
                return False
            await asyncio.sleep(POLL / 2)
        return True

    def starting_in(self, thread: Thread) -> list[str]:
        """Return the runs of a thread that wait for its chat, which the journal may not know."""
        key = thread.session.owner, thread.id
        own = (d for d in self._drives.values() if (d.thread.session.owner, d.thread.id) == key)
        return [drive.id for drive in own if not drive.events]

    async def close(self) -> None:
        """Cut off all runs. They are left as interrupted, so that any worker can go on."""
        if tasks := [drive.task for drive in self._drives.values() if drive.task.cancel()]:
            await asyncio.wait(tasks)

    def _stop_stored(self, thread: Thread, ids: Sequence[str]) -> list[str]:
        """Cancel runs, or flag them for their holders. Return those that have yet to end."""
        unended = ("running", "interrupted", "paused")
        for info in filter(None, map(thread.info, ids)):
            if info.status in unended or any(call.needs != "outcome" for call in info.calls):
                self._journal._stop(info.id)
        return [info.id for info in filter(None, map(thread.info, ids)) if info.status in unended]

    def _start(
        self, thread: Thread, id: str, work: Callable[[JournalRun], Awaitable[str]], **terms: bool
    ) -> Drive:
        if known := self.driving(id):
            return known
        drive = self._drives[id] = Drive(thread, id)
        run = JournalRun(self._journal._store, id, restate=drive.restate, **terms)  # type: ignore[arg-type]
        drive.task = asyncio.create_task(self._drive(drive, partial(work, run)))
        drive.task.add_done_callback(lambda _: self._forget(drive))
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._obey_stops())
        return drive

    async def _drive(self, drive: Drive, work: Callable[[], Awaitable[str]]) -> None:
        person.SERVING.set(True)
        try:
            with scopes.entered(drive.thread.scope.adding([drive])):
                drive.ending = Ending("done", answer=await work())
        except Paused as paused:
            drive.ending = Ending("paused", paused.calls)
        except RunBusyError:
            pass
        except (Exception, SystemExit) as error:
            with LoggingFor(drive.id):
                # kotto's own errors say all in their text.
                trace = None if isinstance(error, KottoError) else error
                LOG.error("No answer. %s", describe_error(error), exc_info=trace)
            drive.ending = Ending("failed", error=error)

    def _forget(self, drive: Drive) -> None:
        if drive.is_stopped and not (drive.ending and drive.ending.status == "done"):
            drive.ending = Ending("cancelled")
        elif drive.task.cancelled():
            drive.ending = Ending("failed", error=KottoError("The run was cut off."))
        drive.is_over = True
        drive.wake()
        del self._drives[drive.id]
        if self._watching and not self._drives:
            self._watching.cancel()
            self._watching = None

    async def _obey_stops(self) -> None:
        """Stop the runs that a request to another worker has flagged."""
        while True:
            await asyncio.sleep(2 * POLL)
            with suppress(JournalError):  # The runs themselves report that.
                held = [id for id, drive in self._drives.items() if drive.events]
                flagged = partial(self._journal._flagged_to_stop, held)
                for id in await in_thread(flagged) if held else ():
                    if drive := self.driving(id):
                        drive.stop()

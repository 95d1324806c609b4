"""One entry into code that may start generations: a tool's function, or the top of a run.

Resuming enters that code again, and each of its generations takes up its own record. What has
happened is in the run's tree. A frame knows only what no log can: which tasks are running now.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import Any, Literal, TypeVar

from kotto._engine.concurrency import tasks
from kotto._engine.concurrency.runtimes import Awaiting, Runtime, wait_until
from kotto._engine.concurrency.tasks import Task
from kotto._engine.records.record import Record
from kotto._errors import HaltError, MisuseError, ResumeError
from kotto._loop import events as ev
from kotto._loop.data import Asked
from kotto._loop.identity import Identity, find, holds_work
from kotto._loop.state import RunState
from kotto._loop.tree import TOP

T = TypeVar("T")

FOR_RECORDED = 10.0
"""Seconds that an unrecorded generation waits for recorded siblings, to be sure that it is new."""
FOR_TWINS = 3.0
"""Seconds that a generation gives the tool's other tasks to show whether they start its twin."""

_ENTERED: ContextVar["Frame | None"] = ContextVar("kotto.frame", default=None)


@dataclass
class Sibling:
    """A generation that could have a twin."""

    run_id: str
    task: Task
    stands_for: tuple[object, ...]
    """Equal for generations that may take each other's records, as a mode's attempts may."""
    beside: set[Task] | None = None
    """The tasks that existed when it ended. None until then."""


class Frame:
    def __init__(
        self,
        record: Record,
        call_id: str = TOP,
        around: "Frame | None" = None,
        *,
        resumable: bool,
        has_more: bool = True,
    ) -> None:
        self.record, self.call_id, self._around = record, call_id, around
        self.resumable = resumable
        """Whether the code may be entered again after one of its generations has ended."""
        self.has_more = has_more
        """Whether any of the user's code, or another generation, can follow the first one."""
        self.ending: Literal["returned", "paused", "abandoned"] | None = None
        self.halt: HaltError | None = None
        """Why a generation could not take up its record. It stops the run, whatever is caught."""
        self.under_way: set[object] = set()
        """A token for each generation that is running. A stream may never end, so it has none."""
        self.asked: Asked | None = None
        """What its first call was for."""
        self._own_task: Task | None = None
        self._started: list[str] = []
        self._taken: set[str] = set()
        self._calls: dict[Task, int] = {}
        self._uses: dict[tuple[str, ...], int] = {}
        self._siblings: dict[tuple[object, ...], Sibling] = {}
        self._parked: set[Task] = set()
        self._paused_in: set[Task] = set()
        self._past_record: set[Task] = set()
        """The tasks that have come to where an earlier pass stopped them. What follows is new."""
        self._earlier_threads: list[threading.Thread] = []
        self._spawned: dict[asyncio.Task[Any], bool] = {}

    def run(self, function: Callable[[], Any]) -> Any:
        """Call the frame's code, sync or async. Generations in its task follow one another."""
        if self.resumable:
            self._earlier_threads = threading.enumerate()
        self._own_task, token = tasks.current_task(), _ENTERED.set(self)
        try:
            value = function()
        finally:
            _ENTERED.reset(token)
        return self._awaited(value) if isawaitable(value) else value

    async def _awaited(self, work: Awaitable[T]) -> T:
        # Not a token: a dropped coroutine is closed in whichever context collects it.
        self._own_task, before = tasks.current_task(), _ENTERED.get()
        _ENTERED.set(self)
        try:
            return await work
        finally:
            _ENTERED.set(before)

    @property
    def is_abandoned(self) -> bool:
        """Whether nobody waits for this entry, or for one around it, so its generations stop."""
        return self.ending == "abandoned" or bool(self._around and self._around.is_abandoned)

    @property
    def is_paused(self) -> bool:
        """Whether a generation of this entry has paused."""
        states = map(self.record.tree.generations.get, self._taken.copy())
        return any(each and each.outcome and each.outcome.kind == "paused" for each in states)

    @property
    def has_caught_pause(self) -> bool:
        """Whether a tool goes on, in this task, after one of its generations has paused there."""
        return self.ending == "paused" or tasks.current_task() in self._paused_in

    def number_call(self) -> tuple[int, bool]:
        """Return a starting call's number in its task, and whether that task runs beside others."""
        task = tasks.current_task()
        self._own_task = self._own_task or task
        self._calls[task] = self._calls.get(task, 0) + 1
        return self._calls[task], task is not self._own_task

    def number_use(self, name: tuple[str, ...]) -> int:
        """Return how often this entry has used something that keeps its own runs."""
        with self.record.lock:
            self._uses[name] = self._uses.get(name, 0) + 1
            return self._uses[name]

    def new_id(self) -> str:
        with self.record.lock:
            is_root = not (self.call_id or self._started or self.record.tree.generations)
            id = self.record.id if is_root else f"{self.record.id}.{os.urandom(4).hex()}"
            self._started.append(id)
        return id

    async def take_record(
        self, identity: Identity, is_spawned: bool, runtime: Runtime
    ) -> RunState | None:
        """Return the record that a generation continues, or None if it is a new one."""
        if self.call_id not in self.record.tree.children:
            return None
        if found := self._take(identity):
            return found
        left = [each for each in self._left() if each.opening.place == self.call_id]
        is_first = not (self.call_id or self._taken)
        if not is_spawned and any(is_first or not each.opening.concurrent for each in left):
            raise self.other_inputs()
        # Waiting could never end, if this task holds a semaphore that its siblings need.
        if tasks.current_task() in self._past_record:
            return None
        # It may be one that no earlier pass reached, or a recorded one whose inputs have changed.
        if await wait_until(lambda: not self._work_left(), runtime, FOR_RECORDED):
            return None
        if found := self._take(identity, any_agent=True):
            return found
        raise self.other_inputs()

    def mark_taken(self, run_id: str) -> None:
        self._taken.add(run_id)

    def give_back(self, run_id: str) -> None:
        self._taken.discard(run_id)

    def check_for_twin(self, identity: Identity, sibling: Sibling) -> None:
        """Note a generation, and record it if an earlier one that it overlaps is its twin."""
        with self.record.lock:
            earlier = self._siblings.get(identity.twin_key)
            self._siblings[identity.twin_key] = sibling
            if earlier is None or not self._overlap(earlier, sibling):
                return
            for state in map(self.record.tree.generations.get, (earlier.run_id, sibling.run_id)):
                if state and not state.has_twin:
                    self.record.add(ev.TwinFound(run_id=state.run_id, parent_id=state.parent_id))
        if self.record.goes_on_later:
            raise self.twins_error()

    def note_end(self, sibling: Sibling | None, *, paused: bool) -> None:
        if sibling and not paused:
            sibling.beside = tasks.live_tasks() if sibling.task is not self._own_task else set()
        if paused and self.call_id:
            self._paused_in.add(tasks.current_task())

    async def wait_for_twins(self, runtime: Runtime) -> None:
        """In a spawned task or thread, give the frame's others time to start their generations."""
        task = tasks.current_task()
        if not isinstance(task, asyncio.Task):
            self._parked.add(task)
            await wait_until(partial(self._are_threads_idle, task), runtime, FOR_TWINS)
        elif isinstance(runtime, Awaiting):
            self._parked.add(task)
            await self._wait_for_tasks(task.get_loop(), runtime)

    async def close(self, runtime: Runtime) -> None:
        """After a pause, first let the other generations stop, so that the record has all of it."""
        if self.ending is None and self._taken and self.is_paused:
            own = self._own_task
            if isinstance(own, asyncio.Task) and not own.get_loop().is_closed():
                await self._wait_for_tasks(own.get_loop(), runtime)
            await wait_until(lambda: not self.under_way, runtime)
            self.ending = self.ending or "paused"
            started = self.record.tree.started_in(self.call_id)
            if any(each.has_twin and each.run_id in self._taken for each in started):
                self.halt = self.halt or self.twins_error()
        self.ending = self.ending or "returned"

    def other_inputs(self) -> ResumeError:
        """Return the error for a generation that is not the recorded one."""
        if self.call_id:
            return ResumeError(
                f"In run {self.record.id!r}, a tool started a generation with other inputs than it"
                " did before, or under another label. Make those depend only on the tool's"
                " arguments."
            )
        return ResumeError(
            f"The run {self.record.id!r} was started with other inputs, another label or for"
            " another type. Make the same call again, or use a new id."
        )

    def twins_error(self) -> MisuseError:
        return MisuseError(
            f"In run {self.record.id!r}, two generations with the same agent and inputs overlap, so"
            " a decision for one could reach the other. Give each a name of its own, as in"
            ' `using=[..., kotto.Label("staging")]`.'
        )

    def _left(self) -> list[RunState]:
        recorded = self.record.tree.started_in(self.call_id)
        return [each for each in recorded if each.run_id not in self._taken]

    def _work_left(self) -> bool:
        """Return whether a record is left that a new generation must not stand in for."""
        own = (each for each in self._left() if each.opening.place == self.call_id)
        return any(holds_work(each) or (self.record.was_done and not self.call_id) for each in own)

    def _take(self, identity: Identity, *, any_agent: bool = False) -> RunState | None:
        with self.record.lock:
            if found := find(identity, self._left(), any_agent=any_agent):
                self._taken.add(found.run_id)
                if not found.outcome or found.outcome.kind == "paused":
                    self._past_record.add(tasks.current_task())
            return found

    def _overlap(self, earlier: Sibling, later: Sibling) -> bool:
        if earlier.task is later.task or earlier.stands_for == later.stands_for:
            return False
        spawned = later.task is not self._own_task
        return earlier.beside is None or (spawned and later.task in earlier.beside)

    async def _wait_for_tasks(self, loop: asyncio.AbstractEventLoop, runtime: Runtime) -> None:
        busy: list[asyncio.Task[Any]] = []

        def are_idle() -> bool:
            while busy and (busy[-1].done() or busy[-1] in self._parked):
                busy.pop()
            if not busy:
                busy.extend(filter(self._is_busy, asyncio.all_tasks(loop)))
            return not busy

        await wait_until(are_idle, runtime, FOR_TWINS)

    def _are_threads_idle(self, thread: threading.Thread) -> bool:
        """Return whether no other thread, and no task that could start one, may yet generate."""
        self._parked.add(tasks.current_task())  # A thread polls in a task of the tool's loop.
        own, parked = self._own_task, self._parked.copy()
        if any(each not in parked for each in tasks.busy_beside(thread, self._earlier_threads)):
            return False
        spawned = asyncio.all_tasks(own.get_loop()) if isinstance(own, asyncio.Task) else ()
        # A parked thread may have a task that waits for it, as with `asyncio.to_thread`.
        waiting = sum(not isinstance(each, asyncio.Task) for each in parked)
        return sum(map(self._is_busy, spawned)) <= waiting

    def _is_busy(self, task: asyncio.Task[Any]) -> bool:
        """Return whether the frame's code has spawned this task, which may yet generate."""
        if task is self._own_task or task in self._parked or task is tasks.current_task():
            return False
        if task not in self._spawned:
            self._spawned[task] = tasks.context_of(task).get(_ENTERED) is self
        return self._spawned[task]

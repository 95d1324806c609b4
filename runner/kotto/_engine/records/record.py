"""The record of a run: the events of its generation, and of those that start inside it."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Protocol

from kotto._conversation.history import with_new_id
from kotto._conversation.messages import Message
from kotto._engine.concurrency.runtimes import Runtime, wait_until
from kotto._errors import ResumeError, UsageError
from kotto._host.locks import Lock
from kotto._loop import events as ev
from kotto._loop.data import Decision
from kotto._loop.state import RunState
from kotto._loop.turn import CallState


class Store(Protocol):
    """Where a kept run's events are made durable."""

    def append(self, events: Sequence[ev.Event]) -> None:
        """Commit all of them, or raise having committed none."""

    def close(self) -> None:
        """Give up the hold on the run."""


class Record:
    def __init__(
        self, run_id: str = "", events: Iterable[ev.Event] = (), store: Store | None = None
    ) -> None:
        self.id = run_id or os.urandom(8).hex()
        self.is_kept = store is not None
        self.other_inputs = ""
        """What the run depends on besides its generations' inputs."""
        self.on_close: Callable[[], None] | None = store.close if store else None
        self.on_end: Callable[[str], None] | None = None
        """Is told how the call that holds the run has ended, before the last commit."""
        self.process = os.getpid()
        self.listener_errors: list[tuple[object, Exception]] = []
        """What each listener has raised. From a nested generation, that is no failure of a tool."""
        self.logs: dict[str, list[ev.Event]] = {}
        """Each generation's events. Those inside a call are dropped once it has finished."""
        self._places: dict[str, list[str]] = {}
        self._call_ids: set[str] = set()
        self._lock = Lock()
        self._store = store
        self._uncommitted: list[ev.Event] = []
        for event in events:
            self._file(event)
        self.goes_on_later = self.is_kept or bool(self.logs)
        """Whether the caller expects pauses, so that a call with nobody to approve it can wait."""

    def add(self, event: ev.Event) -> None:
        with self._lock:
            self._file(event)
            if self._store:
                self._uncommitted.append(event)

    def commit(self) -> None:
        with self._lock:
            if self._store and self._uncommitted:
                self._store.append(self._uncommitted)
                self._uncommitted = []

    def close(self) -> None:
        try:
            self.commit()
        finally:
            if self.on_close:
                self.on_close()

    def settle_failures(self) -> None:
        """Mark the generations that failed as final, now that the call has its value."""
        for first in self.started_in(""):
            outcome = RunState.fold(self.logs[first.run_id]).outcome
            if outcome and outcome.kind == "failed" and not outcome.final:
                final = replace(outcome, final=True)
                self.add(ev.Ended(final, run_id=first.run_id, parent_id=first.parent_id))

    def events(self) -> list[ev.Event]:
        """Return all that resuming needs."""
        with self._lock:
            return [event for log in self.logs.values() for event in log]

    def started_in(self, place: str) -> list[ev.RunStarted]:
        """Return the first event of each generation that was started in a call, or at the top."""
        with self._lock:
            firsts = [self.logs[run_id][0] for run_id in self._places.get(place, ())]
        return [each for each in firsts if isinstance(each, ev.RunStarted)]

    def tools_run_in(self, place: str) -> list[str]:
        """Return the tools that a call's generations have started, unless safe to repeat."""
        names = []
        for first in self.started_in(place):
            assert first.setup
            safe = {name for name, rules in first.setup.tools.items() if rules.idempotent}
            log = list(self.logs.get(first.run_id, ()))
            started = (each.call.name for each in log if isinstance(each, ev.CallStarted))
            names += [name for name in started if name not in safe]
        return list(dict.fromkeys(names))

    def waiting(self) -> Iterator[tuple[str, CallState]]:
        """Give each call that waits for a decision, with its generation's id."""
        for run_id, log in list(self.logs.items()):
            yield from ((run_id, each) for each in RunState.fold(log).waiting())

    def decide(self, call_id: str, decision: Decision) -> None:
        waiting = {each.call.id: run_id for run_id, each in self.waiting()}
        if call_id in waiting:
            parent_id = self.logs[waiting[call_id]][0].parent_id
            self.add(
                ev.CallDecided(call_id, decision, run_id=waiting[call_id], parent_id=parent_id)
            )
            return
        known = call_id in self._call_ids
        fault = "is not waiting: it may have been decided already" if known else "does not exist"
        others = f"These wait: {', '.join(waiting)}." if waiting else "No call of it waits."
        raise UsageError(f"In run {self.id!r}, the call {call_id!r} {fault}. {others}")

    def with_unique_ids(self, message: Message) -> Message:
        """Return a reply with call ids that are new to the run, so that a decision can name one."""
        if not message.calls:
            return message
        with self._lock:
            calls = tuple(with_new_id(call, self._call_ids) for call in message.calls)
        return replace(message, calls=calls)

    def _file(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted(opening=opening) if opening:
                earlier = (*opening.history, *opening.carried)
                self._call_ids.update(call.id for each in earlier for call in each.calls)
                if event.run_id not in self.logs:
                    self.logs[event.run_id] = []
                    self._places.setdefault(opening.place, []).append(event.run_id)
            case ev.Reply(message):
                self._call_ids.update(call.id for call in message.calls)
            case ev.CallFinished(call, handoff=None, closing=False):
                self._drop(call.id)
        if event.run_id in self.logs:
            self.logs[event.run_id].append(event)

    def _drop(self, place: str) -> None:
        for run_id in self._places.pop(place, ()):
            for event in self.logs.pop(run_id):
                if isinstance(event, ev.CallStarted):
                    self._drop(event.call.id)


class Branch:
    """One pass through code that may start generations: a tool's call, or the top of a run.

    When the run is resumed the code is entered again, and each generation finds its own log.
    """

    def __init__(self, record: Record, place: str, *, resumable: bool) -> None:
        self.record = record
        self.place = place
        self.resumable = resumable
        """Whether the code may be entered again after a generation in it has ended."""
        self.status: Literal["open", "closed", "paused", "abandoned"] = "open"
        self.has_paused = False
        self.live: set[object] = set()
        """A token for each generation that is under way. A stream may never end, so has none."""
        self._unclaimed = record.started_in(place)
        self._is_first = True
        self._tasks: set[int] = set()

    def new_id(self) -> str:
        with self.record._lock:
            is_root = self._is_first and not self.place and not self.record.logs
            self._is_first = False
        return self.record.id if is_root else f"{self.record.id}.{os.urandom(4).hex()}"

    def is_concurrent(self) -> bool:
        """Return whether the generation that starts now does not simply follow the others."""
        if self.resumable:
            with suppress(RuntimeError):
                self._tasks.add(id(asyncio.current_task()))
        return len(self.live) > 1 or len(self._tasks) > 1

    def claim(self, fingerprint: str, agent: str) -> str | None:
        """Return the id of the recorded generation that this one continues, if there is one."""
        with self.record._lock:
            left = [(each, each.opening) for each in self._unclaimed if each.opening]
            same = [each for each, opening in left if opening.fingerprint == fingerprint]
            if same:
                found = min(same, key=lambda each: each.agent != agent)
                self._unclaimed = [each for each in self._unclaimed if each is not found]
                return found.run_id
            earlier = self.record.started_in(self.place)
        # Among concurrent generations, this may be one that the earlier pass never reached.
        concurrent = any(each.opening and each.opening.concurrent for each in earlier)
        if not left or (concurrent and len(left) < len(earlier)):
            return None
        raise self.other_inputs()

    def give_back(self, run_id: str) -> None:
        """Undo a claim."""
        with self.record._lock:
            ids = {run_id, *(each.run_id for each in self._unclaimed)}
            self._unclaimed = [e for e in self.record.started_in(self.place) if e.run_id in ids]

    def went_on(self, run_id: str) -> bool:
        """Return whether the code caught this generation's failure, and went on to make calls.

        It must then fail in the same way again, or those calls would be left behind.
        """
        ids = [each.run_id for each in self.record.started_in(self.place)]
        later = (RunState.fold(self.record.logs[each]) for each in ids[ids.index(run_id) + 1 :])
        calling = (s for s in later if s.acted() or (s.turn and s.turn.calls and not s.is_over))
        return any(not state.opening.concurrent for state in calling)

    def other_inputs(self) -> ResumeError:
        """Return the error for a generation that is not the recorded one."""
        if self.place:
            return ResumeError(
                f"In run {self.record.id!r}, a tool started a generation with other inputs than it"
                " did before. Make its inputs depend only on the tool's arguments."
            )
        return ResumeError(
            f"The run {self.record.id!r} was started with other inputs, or for another type. Make"
            " the same call again, or use a new id."
        )

    async def close(self, runtime: Runtime) -> None:
        """After a pause, first let the other generations stop, so that the record has all of it."""
        if self.has_paused and self.live and self.status == "open":
            await wait_until(lambda: not self.live, runtime)
        if self.status == "open":
            self.status = "paused" if self.has_paused else "closed"

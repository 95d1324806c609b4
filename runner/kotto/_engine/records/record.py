"""The record of a run: its log of events, the tree that they fold into, and their store."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, Protocol, TypeAlias

from kotto._conversation.exchange import Request
from kotto._conversation.history import with_new_id
from kotto._conversation.messages import Message, evolve
from kotto._engine.concurrency.executions import Execution
from kotto._engine.concurrency.runtimes import start_thread
from kotto._errors import JournalError, UsageError
from kotto._host.log import LOG
from kotto._loop import events as ev
from kotto._loop.data import Decision
from kotto._loop.requests import Style
from kotto._loop.tree import RunTree
from kotto._loop.turn import QUESTION_MARK

Status: TypeAlias = Literal["paused", "done", "failed", "cancelled"]
DAMAGE = (ValueError, LookupError, TypeError, AssertionError, StopIteration, RecursionError)
"""What reading and folding events can raise, if they are not as they were written."""


class Store(Protocol):
    """Holds a run for one caller, and keeps its events for the next. Each method may block."""

    @property
    def is_durable(self) -> bool:
        """Whether the run outlasts this process. Such a run is called kept."""

    def append(self, start: int, events: Sequence[ev.Event]) -> None:
        """Commit the events from position `start` of the log on, or raise having committed none.

        After an interruption the same events may come again. Those already stored are skipped.
        """

    def note(self, status: Status) -> None:
        """Store how the call ended, and go on holding the run, since a tool's thread still runs."""

    def close(self, status: Status | None) -> None:
        """Store how the call ended, if one was made, and end the hold. It may be called twice."""


class Unreported(NamedTuple):
    """A tool that is unsafe to repeat has been entered, and the log has no result for it yet."""

    execution: Execution
    result: Callable[[], ev.CallFinished | None]
    """Gives the result once the function has ended, or None if its outcome stays unknown."""


class Record:
    """One pass through a run, from the events that earlier passes left.

    Args:
        was_done: Whether an earlier call has had the run's value.
        other_inputs: What the run depends on besides its generations' inputs.
    """

    def __init__(
        self,
        run_id: str = "",
        events: Iterable[ev.Event] = (),
        store: Store | None = None,
        *,
        was_done: bool = False,
        other_inputs: str = "",
    ) -> None:
        self.id = run_id or os.urandom(8).hex()
        self.store = store
        self.was_done, self.other_inputs = was_done, other_inputs
        self.process = os.getpid()
        self.on_request: Callable[[str, Request, Style], None] | None = None
        """Is told of each generation's requests. The log alone does not hold their prompts."""
        self.listener_errors: list[tuple[object, Exception]] = []
        """What each listener has raised. From a nested generation, that is no failure of a tool."""
        self.is_closed = self._is_released = False
        self.driven: set[str] = set()
        """The ids of the generations whose drivers are running."""
        self.unreported: dict[str, Unreported] = {}
        """By call id. The run stays held while one of these is running."""
        self.lock, self._committing = threading.RLock(), threading.RLock()
        self._log = list(events)
        self._tree = RunTree.fold(self._log)
        self._applied = self._stored = len(self._log)
        self._taken_ids = set(self._tree.call_ids)
        """Also those of replies that are not in the log yet, which a sibling must not take."""

    @property
    def is_kept(self) -> bool:
        return self.store is not None and self.store.is_durable

    @property
    def goes_on_later(self) -> bool:
        """Whether the caller expects pauses, so that a call with nobody to approve it can wait."""
        return self.store is not None

    @property
    def has_uncommitted(self) -> bool:
        return self._stored < len(self._log) and self.is_kept

    @property
    def tree(self) -> RunTree:
        """The fold of the log. It is made anew if a Ctrl-C has landed inside `add`."""
        if self._applied != len(self._log):
            with self.lock:
                if self._applied != len(self._log):
                    self._tree, self._applied = RunTree.fold(self._log), len(self._log)
        return self._tree

    @property
    def length(self) -> int:
        return len(self._log)

    def events(self, start: int = 0) -> list[ev.Event]:
        """Return the log so far, from a position on."""
        return self._log[start:]

    def add(self, event: ev.Event) -> None:
        """Append an event to the log. `commit` makes it durable."""
        with self.lock:
            tree = self.tree
            self._log.append(event)
            try:
                tree.apply(event)
            except Exception:
                self._log.pop()
                self._applied = -1
                raise
            self._applied += 1
            if isinstance(event, ev.CallFinished) and not event.closing:
                self.unreported.pop(event.call.id, None)
            elif isinstance(event, ev.RunStarted):
                self._taken_ids |= tree.call_ids

    def commit(self) -> None:
        if self.store and self.store.is_durable:
            with self._committing:
                with self.lock:
                    events = self._log[self._stored :]
                if events and self._is_released:
                    raise JournalError(
                        f"The run {self.id!r} has ended, so no more can be recorded."
                    )
                if events:
                    self.store.append(self._stored, events)
                    self._stored += len(events)

    def close(self, status: Status | None = None) -> None:
        """End the hold, at once or else when the tools that still run in threads have ended."""
        self.is_closed = True
        # A thread that has not entered its tool by now must not do so once the hold is gone.
        entered = [e.execution for e in list(self.unreported.values()) if e.execution.give_up()]
        running = [each for each in entered if each.is_running]
        if not (self.store and running and status):
            return self._release(status)
        try:
            with self._committing:
                self.commit()
                self.store.note(status)
        finally:
            start_thread(Execution(running[0].name, partial(self._release_later, status)))

    def decide(self, decisions: Mapping[str, Decision]) -> None:
        """Answer open questions, by their ids. If one of them is not open, none is answered."""
        for event in self.decision_events(decisions):
            self.add(event)

    def decision_events(self, decisions: Mapping[str, Decision]) -> list[ev.CallDecided]:
        """Return the events that would answer these questions, or raise `UsageError`."""
        with self.lock:
            questions = {each.id: each for each in self.tree.questions()}
        events = []
        for id, decision in decisions.items():
            if id not in questions:
                raise not_waiting(self.id, id, questions, was_asked=id in self.tree.asked)
            _, state, each, _ = questions[id]
            events.append(
                ev.CallDecided(
                    each.call.id, decision, run_id=state.run_id, parent_id=state.parent_id
                )
            )
        return events

    def with_unique_ids(self, message: Message) -> Message:
        """Return a reply with call ids that are new to the run, so that a question can name one."""
        if not message.calls:
            return message
        given = (evolve(c, id="") if QUESTION_MARK in c.id else c for c in message.calls)
        with self.lock:
            calls = tuple(with_new_id(call, self._taken_ids) for call in given)
        return message if calls == message.calls else evolve(message, calls=calls)

    def _release(self, status: Status | None) -> None:
        # Generations that were left running commit from other threads.
        with self._committing:
            try:
                if not self._is_released:
                    late = [each.result() for each in list(self.unreported.values())]
                    for result in filter(None, late):
                        self.add(replace(result, late=True))
                    self.commit()
            finally:
                self._is_released = True
                if self.store:
                    self.store.close(status)

    def _release_later(self, status: Status) -> None:
        for each in list(self.unreported.values()):
            each.execution.wait()
        try:
            self._release(status)
        except JournalError as error:
            LOG.error("A late result of the run %r was not recorded. %s", self.id, error)


def not_waiting(run_id: str, id: str, waiting: Iterable[str], *, was_asked: bool) -> UsageError:
    """Return the error for a decision on a question that is not open."""
    fault = "is not waiting: it may have been decided already" if was_asked else "does not exist"
    others = f"These wait: {listed}." if (listed := ", ".join(waiting)) else "No call of it waits."
    return UsageError(f"In run {run_id!r}, the call {id!r} {fault}. {others}")

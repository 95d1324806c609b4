"""`Paused`: a run that waits for decisions, as an exception and as JSON."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kotto._conversation.history import History
from kotto._engine.records.decisions import Verdict, WaitingCall, decision_for, waiting_calls
from kotto._engine.records.record import DAMAGE, Record, Status
from kotto._engine.scoping import scope
from kotto._engine.scoping.enablements import Resumable
from kotto._errors import HaltError, MisuseError, RunBusyError, UsageError
from kotto._loop.data import Decision
from kotto._loop.events import Event

FORMAT = 2
"""Format 1 has the same layout, with fewer kinds of event, and is read as it is."""


class Paused(HaltError):
    """The run waits for someone to decide on its `calls`. To go on, make the same call again.

    Attributes:
        run_id: The run's id.
    """

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.run_id = record.id
        self._record = record
        self._run = record.store.run if isinstance(record.store, _Hold) else _RunInMemory(record)

    @cached_property
    def calls(self) -> tuple[WaitingCall, ...]:
        """The calls that wait."""
        return waiting_calls(self._record)

    def _capture(self) -> None:
        """Take the calls anew, now that every generation of the run has stopped."""
        self.calls = waiting_calls(self._record)

    def __str__(self) -> str:
        listed = ", ".join(
            f"`{call.name}` ({call.id}) needs its {call.needs}" for call in self.calls
        )
        return f"The run {self.run_id!r} is paused: {listed}. Decide, and make the same call again."

    def __reduce__(self) -> tuple[Any, ...]:
        return Paused.from_json, (self.to_json(),)

    def resume(self, decisions: Mapping[str, Verdict]) -> Resumable:
        """Return what to add to `using` when the same call is made again.

        All uses of it go on with one and the same run, so giving a decision again runs nothing.

        Args:
            decisions: By the waiting calls' ids: True runs the call, `Edited(arguments)` runs it
                with those, False or `Feedback("why")` does not, and `Returned(value)` gives its
                result. A call that is left out goes on waiting.
        """
        around = scope.current().frame
        if around and around.call_id and around.record is self._record:
            raise MisuseError(
                "A generation inside a tool is part of the run around it. Let `Paused` pass out of"
                " the tool, and resume the outermost call."
            )
        if self._record.is_kept:
            raise UsageError(
                f"A journal keeps the run {self.run_id!r}. Decide with `journal.decide(...)`, and"
                " go on with `journal.run(...)`, so that the journal knows what has run."
            )
        if not isinstance(decisions, Mapping):
            raise UsageError("Give the decisions by call id: `resume({paused.calls[0].id: True})`.")
        decided = {id: decision_for(verdict) for id, verdict in decisions.items()}
        self._run.latest.decision_events(self._run.new_among(decided))
        return _Resumed(self._run, decided)

    def to_json(self) -> str:
        """Return the whole run as JSON text. It holds the conversation, and no key."""
        from kotto._loop.codec import write_event

        stored = {"kotto": "paused", "format": FORMAT, "run_id": self.run_id}
        return json.dumps(stored | {"events": list(map(write_event, self._record.events()))})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Paused":
        """Return the run that `to_json` wrote. Load only text that you have kept yourself."""
        from kotto._loop.codec import read_event

        try:
            stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
            if stored["kotto"] != "paused" or type(stored["format"]) is not int:
                raise ValueError("it is something else")
            if not 1 <= stored["format"] <= FORMAT:
                raise UsageError(
                    f"This paused run has format {stored['format']}, and this release reads formats"
                    f" up to {FORMAT}. Upgrade kotto."
                )
            paused = cls(Record(str(stored["run_id"]), map(read_event, stored["events"])))
            first = next(iter(paused._record.tree.generations.values()))
        except DAMAGE as error:
            reason = (
                "it is not JSON" if isinstance(error, json.JSONDecodeError) else "a part is wrong"
            )
            raise UsageError(
                f"This is not a paused run: {reason}. Give the whole text of `Paused.to_json()`."
            ) from None
        paused.history = History(tuple(first.history()))
        return paused


class _RunInMemory:
    """A run that no journal keeps. Every `Paused` that it raises goes on with its latest pass."""

    def __init__(self, record: Record) -> None:
        self.latest = record
        self.holder: _Hold | None = None
        self.is_done = False
        self._decided: dict[str, Decision] = {}
        self._lock = threading.Lock()

    def new_among(self, decisions: Mapping[str, Decision]) -> dict[str, Decision]:
        """Return the decisions without those that have been taken already."""
        with self.latest.lock:
            open_ids = {each.id for each in self.latest.tree.questions()}
        return {
            id: each
            for id, each in decisions.items()
            if id in open_ids or self._decided.get(id) != each
        }

    def open(self, decisions: Mapping[str, Decision]) -> Record:
        with self._lock:
            if self.holder:
                raise RunBusyError(
                    f"The run {self.latest.id!r} is under way in another thread or task. Wait for"
                    " it to end or pause, and try again."
                )
            hold = _Hold(self)
            record = Record(self.latest.id, self.latest.events(), hold, was_done=self.is_done)
            record.decide(self.new_among(decisions))
            self._decided |= decisions
            self.latest, self.holder = record, hold
            return record


@dataclass(eq=False)
class _Hold:
    """The store of one pass. The record's own log is all that there is to keep."""

    run: _RunInMemory
    is_durable: bool = False

    def append(self, start: int, events: Sequence[Event]) -> None:
        pass

    def note(self, status: Status) -> None:
        pass

    def close(self, status: Status | None) -> None:
        if self.run.holder is self:
            self.run.is_done |= status == "done"
            self.run.holder = None


@dataclass(frozen=True, eq=False)
class _Resumed(Resumable):
    run: _RunInMemory
    decisions: Mapping[str, Decision]
    _blocks = False

    def _open(self) -> Record:
        return self.run.open(self.decisions)

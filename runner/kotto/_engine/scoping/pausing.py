"""`Paused`: a run that waits for decisions, as an exception and as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kotto._conversation.history import History
from kotto._engine.agents.approval import Returned, decision_for
from kotto._engine.records.record import Record
from kotto._engine.scoping import scope
from kotto._engine.scoping.enablements import Resumable
from kotto._errors import HaltError, MisuseError, RunBusyError, UsageError
from kotto._host.locks import Lock
from kotto._loop.data import Decision, Needs
from kotto._loop.state import RunState
from kotto._signals import Feedback

FORMAT = 1
DAMAGE = (ValueError, LookupError, TypeError, AssertionError, StopIteration, RecursionError)
"""What reading and folding events can raise, if they are not as they were written."""


@dataclass(frozen=True)
class WaitingCall:
    """A call that waits for a decision.

    Attributes:
        needs: `"approval"`; `"result"` if the tool raised `Pause`; or `"outcome"` if the process
            stopped inside the tool, so that nobody knows whether it took effect.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    needs: Needs


def waiting_calls(record: Record) -> tuple[WaitingCall, ...]:
    return tuple(
        WaitingCall(
            each.call.id,
            each.call.name,
            json.loads(each.shown.arguments),
            "approval" if each.needs is None or each.needs == "nested" else each.needs,
        )
        for _, each in record.waiting()
    )


class Paused(HaltError):
    """The run waits for someone to decide on its `calls`. To go on, make the same call again.

    Attributes:
        run_id: The run's id.
        calls: The calls that wait.
    """

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.run_id = record.id
        self._record = record
        self._resumed: dict[frozenset[tuple[str, Decision]], Resumable] = {}
        self._capture()

    def _capture(self) -> None:
        self.calls = waiting_calls(self._record)
        self._events = self._record.events()

    def __str__(self) -> str:
        listed = ", ".join(
            f"`{call.name}` ({call.id}) needs its {call.needs}" for call in self.calls
        )
        return f"The run {self.run_id!r} is paused: {listed}. Decide, and make the same call again."

    def __reduce__(self) -> tuple[Any, ...]:
        return Paused.from_json, (self.to_json(),)

    def resume(self, decisions: Mapping[str, bool | Feedback | Returned]) -> Resumable:
        """Return what to add to `using` when the same call is made again.

        If that call fails, make it again with the same decisions. It goes on from where it stopped.

        Args:
            decisions: By call id: True runs the call, False or `Feedback("why")` does not, and
                `Returned(value)` gives its result. A call that is left out goes on waiting.
        """
        around = scope.current().branch
        if around and around.place and around.record is self._record:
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
        record = Record(self.run_id, self._events)
        decided = {call_id: decision_for(verdict) for call_id, verdict in decisions.items()}
        for call_id, decision in decided.items():
            record.decide(call_id, decision)
        return self._resumed.setdefault(frozenset(decided.items()), _Decided(record))

    def to_json(self) -> str:
        """Return the whole run as JSON text. It holds the conversation, and no key."""
        from kotto._loop.codec import write_event

        stored = {"kotto": "paused", "format": FORMAT, "run_id": self.run_id}
        return json.dumps(stored | {"events": list(map(write_event, self._events))})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Paused":
        """Return the run that `to_json` wrote. Load only text that you have kept yourself."""
        from kotto._loop.codec import read_event

        try:
            stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
            if stored["kotto"] != "paused" or type(stored["format"]) is not int:
                raise ValueError("it is something else")
            if stored["format"] != FORMAT:
                raise UsageError(
                    f"This paused run has format {stored['format']}, and this release reads format"
                    f" {FORMAT}. Upgrade kotto."
                )
            paused = cls(Record(str(stored["run_id"]), map(read_event, stored["events"])))
            first = RunState.fold(next(iter(paused._record.logs.values())))
        except DAMAGE as error:
            reason = (
                "it is not JSON" if isinstance(error, json.JSONDecodeError) else "a part is wrong"
            )
            raise UsageError(
                f"This is not a paused run: {reason}. Give the whole text of `Paused.to_json()`."
            ) from None
        paused.history = History(tuple(first.history()))
        return paused


class _Decided(Resumable):
    """A run that is kept in memory, so that using it twice makes no call twice."""

    def __init__(self, record: Record) -> None:
        self._latest = record
        self._lock = Lock()
        self._is_held = False

    def _open(self) -> Record:
        with self._lock:
            if self._is_held:
                raise RunBusyError(
                    f"The run {self._latest.id!r} is under way in another thread or task. Wait for"
                    " it to end or pause, and try again."
                )
            self._latest, self._is_held = Record(self._latest.id, self._latest.events()), True
            self._latest.on_close = self._release
            return self._latest

    def _release(self) -> None:
        self._is_held = False

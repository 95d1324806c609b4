"""A whole run, as the fold of its log: its generations, how they nest, and its open questions.

Invariants:
- Call ids are unique in the run, so a question's id is too.
- A generation belongs to the call that it was started in, or to a later call that retries that one.
- A question is open only while every call above it is.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kotto._conversation.messages import Call, Message
from kotto._conversation.usage import Usage
from kotto._loop import events as ev
from kotto._loop.state import RunState
from kotto._loop.turn import CallState
from kotto._render.terminal import spelled_call

TOP = ""
"""Stands for the parent call of the generations that no tool has started."""


class Question(NamedTuple):
    """A call that waits for a decision, with the way to it."""

    id: str
    generation: RunState
    call: CallState
    path: tuple[str, ...]


@dataclass
class RunTree:
    generations: dict[str, RunState] = field(default_factory=dict)
    children: dict[str, list[str]] = field(default_factory=dict)
    """For a call's id, the generations that it holds, until the call has succeeded."""
    call_ids: set[str] = field(default_factory=set)
    asked: dict[str, None] = field(default_factory=dict)
    """The id of each question that the run has ever asked, in order."""
    failed_parents: dict[tuple[str, ...], str] = field(default_factory=dict)
    """Calls that failed after their generations had acted, by generation, tool and arguments."""
    uncertain: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    """For a tool's name: the generation and arguments of each call that has no known outcome."""
    remembered: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    """For a generation's id, the length and digest of each exchange that its chat was given."""

    @classmethod
    def fold(cls, events: Iterable[ev.Event]) -> "RunTree":
        """Return the tree after these events."""
        tree = cls()
        for event in events:
            tree.apply(event)
        return tree

    def apply(self, event: ev.Event) -> None:
        """Change the tree by one event."""
        if isinstance(event, ev.RunStarted) and event.opening:
            self._start(event)
            return
        state = self.generations[event.run_id]
        turn = state.turn
        state.apply(event)
        match event:
            case ev.Reply(message):
                self.call_ids.update(call.id for call in message.calls)
            case ev.CallFinished(call, closing=False) if turn and call.id in turn.calls:
                self._finish(state, turn.calls[call.id].to_run, event)
            case ev.CallPaused(call_id, needs, question=question) if needs != "nested":
                self.asked[question or call_id] = None
            case ev.CallBlocked(call_id, question):
                self.asked[question or call_id] = None
            case ev.CallRetried(call_id, earlier):
                self.children[call_id] = self.children.pop(earlier)
                self.failed_parents = {k: v for k, v in self.failed_parents.items() if v != earlier}
            case ev.Remembered(count, digest):
                self.remembered.setdefault(event.run_id, []).append((count, digest))

    @property
    def usage(self) -> Usage:
        """What all turns of the run have cost."""
        return sum((each.spent for each in self.generations.values()), Usage())

    def started_in(self, call_id: str) -> list[RunState]:
        """Return the generations that a call holds, oldest first."""
        return [self.generations[each] for each in self.children.get(call_id, ())]

    def family(self, run_id: str) -> Iterator[RunState]:
        """Yield a generation, and all that were ever started inside it."""
        ids = {run_id}
        for each in list(self.generations.values()):
            if each.run_id == run_id or each.parent_id in ids:
                ids.add(each.run_id)
                yield each

    def open_calls(
        self, call_id: str = TOP, path: tuple[str, ...] = ()
    ) -> Iterator[tuple[RunState, CallState, tuple[str, ...]]]:
        """Yield the unfinished calls inside a call or the run, with their generations and paths."""
        for state in self.started_in(call_id):
            here = (*path, state.label) if state.label else path
            for each in state.open_calls():
                yield state, each, here
                if each.call.id in self.children and not each.decision:
                    step = spelled_call(each.call.name, json.loads(each.shown.arguments))
                    yield from self.open_calls(each.call.id, (*here, step))

    def questions(self, call_id: str = TOP) -> Iterator[Question]:
        """Yield the open questions inside a call, or those of the whole run."""
        for state, each, path in self.open_calls(call_id):
            if each.question and each.waits and not state.has_twin:
                yield Question(each.question, state, each, path)

    def calls_under_way(self, call_id: str) -> Iterator[str]:
        """Yield the id of each call inside this one that has started, and is unsafe to repeat."""
        for state, each, _ in self.open_calls(call_id):
            if each.status == "started" and not state.is_idempotent(each.call.name):
                yield each.call.id

    def tools_run_in(self, call_id: str) -> list[str]:
        """Return the tools that a call's generations have started, unless safe to repeat."""
        inside = (each for child in self.started_in(call_id) for each in self.family(child.run_id))
        return list(dict.fromkeys(name for state in inside for name in state.unsafe_tools))

    def holds_work(self, call_id: str) -> bool:
        """Return whether starting a call's generations anew would repeat or lose any call."""
        is_recorded = call_id in self.children
        return is_recorded and bool(self.tools_run_in(call_id) or any(self.open_calls(call_id)))

    def retried_by(self, state: RunState, call: Call) -> str | None:
        """Return the failed call whose generations this equal call should go on with."""
        if not self.failed_parents:
            return None
        return self.failed_parents.get((state.run_id, call.name, canonical(call.arguments)))

    def _start(self, event: ev.RunStarted) -> None:
        assert event.opening
        earlier = self.generations.get(event.run_id)
        self.generations[event.run_id] = RunState.start(event, after=earlier)
        if earlier is None:
            self.children.setdefault(event.opening.place, []).append(event.run_id)
        self._read_history(event.run_id, (*event.opening.history, *event.opening.carried))

    def _read_history(self, run_id: str, messages: Iterable[Message]) -> None:
        calls: dict[str, Call] = {}
        for message in messages:
            calls.update((call.id, call) for call in message.calls)
            if message.call_id in calls and (message.status or self.uncertain):
                self._note_outcome(run_id, calls[message.call_id], message.failed, message.status)
        self.call_ids.update(calls)

    def _finish(self, state: RunState, call: Call, event: ev.CallFinished) -> None:
        self._note_outcome(state.run_id, call, event.failed, event.status)
        if event.failed and self.holds_work(call.id):
            self.failed_parents[state.run_id, call.name, canonical(call.arguments)] = call.id
        elif not event.handoff:  # Resuming enters a tool that handed off again.
            self.children.pop(call.id, None)

    def _note_outcome(self, run_id: str, call: Call, failed: bool, status: str | None) -> None:
        """Note an unknown outcome, or forget one once its own generation has repeated the call."""
        if status == "unknown":
            self.uncertain.setdefault(call.name, set()).add((run_id, canonical(call.arguments)))
        elif not failed and call.name in self.uncertain:
            self.uncertain[call.name].discard((run_id, canonical(call.arguments)))


def canonical(arguments: str) -> str:
    """Return JSON text that is the same however the model ordered and spaced it."""
    return json.dumps(json.loads(arguments), sort_keys=True)

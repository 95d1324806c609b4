"""What the model read in each turn, put together again from the log.

The messages follow from the events. The rest of a request, its *prompt*, is stored as a chain of
two links, so that runs share their tools even where their instructions differ.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeAlias

from kotto._conversation.exchange import Request, ToolDefinition
from kotto._conversation.messages import Message
from kotto._engine.records.record import DAMAGE
from kotto._errors import UsageError
from kotto._journal import chains, logs
from kotto._journal.chains import Link
from kotto._journal.rows import RunRow
from kotto._journal.stores.interface import Store
from kotto._journal.transcripts import dumps
from kotto._loop import events as ev
from kotto._loop import window
from kotto._loop.requests import MessageWriter, Style, summary_request
from kotto._loop.state import RunState
from kotto._loop.tree import RunTree

_Prompt: TypeAlias = tuple[tuple[ToolDefinition, ...], dict[str, Any] | None, str, bool, Style]


class Prompts:
    """The prompt of each generation's latest request, and whether the store has it."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._latest: dict[str, _Prompt] = {}
        self._stored: dict[str, _Prompt] = {}
        self._written: dict[str, _Prompt] = {}
        self.sizes: dict[str, int] = {}
        """Of each latest request's messages. It shows if a later release rebuilds them wrongly."""

    def note(self, run_id: str, request: Request, style: Style) -> None:
        prompt = request.tools, request.grammar, request.system, request.must_call, style
        self._latest[run_id], self.sizes[run_id] = prompt, _size(request.messages)

    def unstored(self, run_id: str) -> Sequence[Link]:
        """Return the chain to store with a generation's reply, or nothing if it has not changed."""
        prompt = self._latest.get(run_id)
        if prompt is None or prompt == self._stored.get(run_id):
            return ()
        self._written[run_id] = prompt
        tools, grammar, system, must_call, style = prompt
        shared = {"tools": [vars(each) for each in tools], "grammar": grammar}
        own = {"system": system, "must_call": must_call, "style": style._asdict()}
        return chains.extended((), map(dumps, (shared, own)), self._owner)

    def mark_stored(self) -> None:
        self._stored |= self._written
        self._written.clear()


def read_requests(store: Store, run: RunRow) -> list[Request | None]:
    """Return the request behind each reply, or None where it cannot be known."""
    try:
        return list(_replay(store, logs.read_log(store, run)))
    except DAMAGE:
        raise logs.damaged(store, run.id) from None


def _replay(store: Store, log: Sequence[logs.Logged]) -> Iterator[Request | None]:
    tree, known = RunTree(), dict[str, tuple[Request, Style]]()
    prompts: dict[str, str] = {}
    writers: dict[tuple[str, Style, int], MessageWriter] = {}
    for event, _, (changed, size) in log:
        if isinstance(event, ev.RunStarted):
            writers = {key: each for key, each in writers.items() if key[0] != event.run_id}
        elif isinstance(event, ev.Reply):
            state = tree.generations[event.run_id]
            prompt = prompts[event.run_id] = changed or prompts.get(event.run_id, "")
            if not prompt:
                yield None
            else:
                start, style = known[prompt] = known.get(prompt) or _read_prompt(store, prompt)
                # As in the run, an agent that takes over words the messages anew.
                key = event.run_id, style, len(state.handoffs)
                messages = _messages(state, writers.setdefault(key, MessageWriter(style)))
                yield replace(start, messages=messages) if _size(messages) == size else None
        tree.apply(event)


def _messages(state: RunState, writer: MessageWriter) -> tuple[Message, ...]:
    if state.summary:
        return summary_request(state.summary.question()).messages
    return writer.write(window.sent(state.messages), state.is_for_another_agent)


def _size(messages: Sequence[Message]) -> int:
    return len(messages) + sum(map(len, map(attrgetter("text"), messages)))


def _read_prompt(store: Store, digest: str) -> tuple[Request, Style]:
    shared, own = (json.loads(link.text) for link in chains.read_chain(store, digest))
    tools = tuple(ToolDefinition(**each) for each in shared["tools"])
    start = Request(own["system"], (), tools, own["must_call"], shared["grammar"])
    return start, Style(**own["style"])


def not_kept(id: str) -> UsageError:
    return UsageError(
        f"An earlier release of kotto made turns of the run {id!r}, whose requests cannot be told"
        " from its record. `journal.events` and `kotto runs ID` show what it has."
    )

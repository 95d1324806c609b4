"""Past generations, from a journal or a recording, in the one form that cases are made from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kotto._conversation.exchange import Reply
from kotto._conversation.messages import Call, Message
from kotto._errors import UsageError
from kotto._journal.journal import Journal
from kotto._loop import reading
from kotto._loop.state import RunState
from kotto._loop.tree import RunTree

_DECLARED = re.compile(r"def ([\w-]+)\(")
_SPOKEN = re.compile(r"(system|user|assistant|call|(\S+) (returned|failed))(?:: (.*))?", re.S)
_ROLES: dict[str, Any] = {role: role for role in ("system", "user", "assistant")}
_ATTACHED = re.compile(r"(image|document) [0-9a-f]{16}\b")


@dataclass(frozen=True)
class Conversation:
    name: str
    """The run's id, or the recording's name."""
    tools: frozenset[str] = frozenset()
    """The names of the tools that were offered."""
    messages: tuple[Message, ...] = ()
    """From its inputs on. The last call may have no result."""
    unusable: str = ""
    """Why no case can stand for it, if that is so."""
    history: tuple[Message, ...] = ()
    """What its chat held before."""


_CONTINUES = "it goes on from an earlier exchange, which only a kept run holds whole"
_HAS_FILES = "its input or history has a picture or a document"


def read_journal(journal: Journal, ids: Sequence[str]) -> Iterator[Conversation]:
    """Give each generation of these runs, or of all runs."""
    if not (ids := ids or [run.id for run in journal.runs()]):
        raise UsageError(
            f"There are no runs in {journal._store.name}. Keep one with"
            " `kotto run FILE --run-id ID`, or give --recording FILE."
        )
    for id in ids:
        tree = RunTree.fold(journal._all_events(id))
        yield from (_from_state(id, state) for state in tree.generations.values())


def _from_state(name: str, state: RunState) -> Conversation:
    outcome, unusable = state.outcome, ""
    opening, at = state.opening, len(state.opening.history)
    # With no inputs, a generation answers what `chat.user` has added.
    while at and not opening.inputs and opening.history[at - 1].role == "user":
        at -= 1
    if any(message.images or message.documents for message in (*opening.history, *opening.inputs)):
        unusable = _HAS_FILES
    elif state.handoffs:
        unusable = "it was handed to another agent"
    elif not (outcome and (outcome.kind == "done" or outcome.error == "PromptError")):
        unusable = "it has not finished"
    messages = tuple(state.history())
    return Conversation(name, frozenset(state.first_tools), messages[at:], unusable, messages[:at])


def read_recording(
    entries: Iterable[tuple[list[str], Reply | None]], name: str
) -> Iterator[Conversation]:
    """Give each conversation of a recording, whose requests are outlines and may be interleaved."""
    threads: list[list[tuple[list[str], Reply]]] = []
    for request, reply in entries:
        if reply and "[messages]" in request:
            thread = next((each for each in threads if _follows(request, *each[-1])), None)
            if thread is None:
                threads.append(thread := [])
            thread.append((request, reply))
    for thread in threads:
        (opening, _), (request, reply) = thread[0], thread[-1]
        at = len(opening) - opening[::-1].index("[messages]")
        inputs, unusable = _parse(opening[at:]), ""
        if any(message.role in ("assistant", "tool") for message in inputs):
            unusable = _CONTINUES
        elif any(_ATTACHED.match(line.partition(": ")[2]) for line in opening[at:]):
            unusable = _HAS_FILES
        tools = frozenset(found[1] for line in opening[:at] if (found := _DECLARED.match(line)))
        yield Conversation(name, tools, (*_parse(request[at:]), _read(reply)), unusable)


def _read(reply: Reply) -> Message:
    return reading.read(reply.message, calls_in_text=True)


def _follows(request: list[str], earlier: list[str], reply: Reply) -> bool:
    """Return whether a request is the next turn after an earlier one and its reply."""
    if len(request) <= len(earlier) or request[: len(earlier)] != earlier:
        return False
    added = _parse(request[len(earlier) :])
    calls = [(call.name, call.arguments) for message in added for call in message.calls]
    if not (made := _read(reply).calls):
        return not calls and added[0].role == "assistant"
    return calls[:1] == [(made[0].name, reading.object_text(made[0].arguments) or "{}")]


def _parse(lines: list[str]) -> list[Message]:
    """Return the messages that `transcript` wrote as these lines. Neighbours of a kind merge."""
    messages: list[Message] = []
    unanswered: list[Call] = []
    before = ""
    for number, found in enumerate(filter(None, map(_SPOKEN.fullmatch, lines))):
        who, tool, how, text = found.groups()
        answers = bool(tool and unanswered and unanswered[0].name == tool)
        if who == "call":
            name, _, arguments = text.partition(" ")
            unanswered.append(Call(str(number), name, arguments))
            messages.append(Message("assistant", calls=(unanswered[-1],)))
        elif answers:
            result = Message("tool", text or "", call_id=unanswered.pop(0).id, name=tool)
            result = replace(result, failed=how == "failed")
            messages.append(replace(result, kind="wording") if text is None else result)
        elif who == before:
            messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\n{text or ''}")
        else:
            messages.append(Message(_ROLES.get(who, "tool"), text or ""))
        before = who
    return messages

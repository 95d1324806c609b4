"""A client's thread: one of its owner's chats in the journal, with a run for each message."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kotto._api.chat import as_tuple
from kotto._conversation.messages import Message
from kotto._engine.records.decisions import WaitingCall
from kotto._engine.records.run_info import RunInfo, checked_id
from kotto._engine.scoping.enablements import Check, Middleware
from kotto._engine.scoping.scope import Scope
from kotto._errors import UsageError
from kotto._host.log import LOG
from kotto._journal import logs
from kotto._journal.chat import JournalChat
from kotto._journal.journal import Journal
from kotto._loop import events as ev

MAX_MESSAGE_ID = 128


@dataclass(frozen=True, kw_only=True)
class Session:
    """Who has sent a request, what answers them, and what their client may do.

    Attributes:
        owner: Whose threads the request can reach.
        using: Agents, tools, a `Config`, and any other enablements.
        decides: Whether the client may approve and decline the calls that wait.
        show_results: Whether the client sees the arguments and results of tools.
    """

    owner: str
    using: Iterable[object] = ()
    decides: bool = False
    show_results: bool = False

    def __post_init__(self) -> None:
        checked_id(self.owner, "A session's owner", "user-7")
        for name in ("decides", "show_results"):
            if type(value := getattr(self, name)) is not bool:
                raise UsageError(f"`{name}` is a {type(value).__name__}. Give True or False.")
        vars(self)["using"] = as_tuple(self.using)


class Ending(NamedTuple):
    """How a run stands when nothing more will come of it by itself."""

    status: str
    calls: Sequence[WaitingCall] = ()
    answer: str | None = None
    """None if it is to be read from the run's events."""
    error: BaseException | None = None
    """Likewise."""


class Stored(NamedTuple):
    """A run as the journal has it."""

    info: RunInfo
    events: list[ev.Event]

    @property
    def can_go_on(self) -> bool:
        """Whether nobody holds the run, though it has something to do."""
        if self.info.status != "paused":
            return self.info.status == "interrupted"
        return not self.info.calls or any(isinstance(e, ev.CallDecided) for e in self.events[-1:])

    @property
    def is_active(self) -> bool:
        return self.info.status == "running" or self.can_go_on

    @property
    def input(self) -> Message:
        """What the user sent."""
        openings = (each.opening for each in self.events if isinstance(each, ev.RunStarted))
        inputs = (message for each in openings if each for message in each.callers_inputs)
        return next(inputs, Message("user"))


@dataclass(frozen=True)
class Thread:
    """Each method that reads the journal waits for it."""

    journal: Journal
    session: Session
    id: str
    around: Scope
    """What was in force when the app was made."""

    @cached_property
    def scope(self) -> Scope:
        return self.around.adding(self.session.using)

    @cached_property
    def chat(self) -> JournalChat:
        return self.journal.chat(self.id, owner=self.session.owner)

    @cached_property
    def is_guarded(self) -> bool:
        """Whether the user's code may refuse or replace what the model says."""
        return bool(self.scope.every(Check) or self.scope.every(Middleware))

    def run_id(self, message_id: str) -> str:
        """Return the id of a message's run. It holds the client's id, for catching up."""
        return f"{_hash(self.session.owner, self.id, message_id)[:20]}-{message_id}"

    def message_id(self, run_id: str) -> str:
        """Return the id of the user's message. A run that no client has started gets one too."""
        given = run_id.partition("-")[2]
        return given if self.run_id(given) == run_id else f"user-{answer_id(run_id)}"

    def runs(self) -> list[RunInfo]:
        return self.journal.runs(owner=self.session.owner, chat=self.id)

    def info(self, run_id: str) -> RunInfo | None:
        found = self.journal._runs(id=run_id, owner=self.session.owner, chat=self.id)
        return found[0] if found else None

    def read(self, run_id: str, known: Sequence[ev.Event] = ()) -> Stored | None:
        """Return a run, if it exists. The `known` start of its log is not read again."""
        if (info := self.info(run_id)) is None:
            return None
        return Stored(info, [*known, *(e.event for e in self.journal._log(run_id, len(known)))])

    def read_all(self, *statuses: str) -> list[Stored]:
        """Return the thread's runs, or those with one of these statuses."""
        runs = [run for run in self.runs() if not statuses or run.status in statuses]
        found = logs.read_logs(self.journal._store, [run.id for run in runs])
        for run in (run for run in runs if run.id not in found):
            LOG.error("The run %r cannot be read, and is left out of its thread.", run.id)
        return [Stored(run, found[run.id]) for run in runs if run.id in found]

    def endings(self, runs: Sequence[RunInfo]) -> list[Ending]:
        """Return how these runs have ended. A mode's answer is in the chat, and not in the log."""
        needs_chat = any(run.status == "done" for run in runs)
        entries = self.chat._memory.load().entries if needs_chat else ()
        kept = {each.source.run: each.messages for each in entries}
        return [Ending(run.status, run.calls, _answer_in(kept.get(run.id, ()))) for run in runs]


def _answer_in(exchange: Sequence[Message]) -> str | None:
    """Return the answer that an exchange ends with, unless a tool gave it."""
    last = next((each for each in exchange[::-1] if each.role == "assistant"), None)
    if last is None or not last.calls:
        return last.text if last and last is exchange[-1] else None
    accepted = {each.call_id for each in exchange if each.name == "result" and not each.failed}
    values = (json.loads(call.arguments).get("value") for call in last.calls if call.id in accepted)
    return next((value for value in values if isinstance(value, str)), None)


def answer_id(run_id: str) -> str:
    """Return the id of a run's answer. It starts the ids of all its parts and questions."""
    return _hash(run_id)[:12]


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()

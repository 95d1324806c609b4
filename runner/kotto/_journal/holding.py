"""A run that this process holds: the store behind the engine's record of it."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kotto._conversation.history import Exchange
from kotto._conversation.usage import Usage
from kotto._engine.records.record import DAMAGE, Record, Status
from kotto._engine.scoping.enablements import Resumable
from kotto._engine.scoping.memory import Earlier, digest
from kotto._errors import JournalError, ResumeError
from kotto._journal import logs, requests, rows
from kotto._journal.chains import Link, last_of
from kotto._journal.chat_memory import ChatMemory
from kotto._journal.locks import TO_RUN, TO_WAIT, Hold, run_busy
from kotto._journal.rows import Commit, RunRow
from kotto._journal.stores.interface import Store
from kotto._journal.transcripts import Source, Transcript
from kotto._loop import events as ev


@dataclass(frozen=True)
class JournalRun(Resumable):
    store: Store
    id: str
    owner: str = ""
    chat: ChatMemory | None = None
    other_inputs: str = ""
    """What else the run depends on, such as a command's arguments."""
    must_exist: bool = False
    unless_ended: bool = False
    """Whether a run that another holder has meanwhile ended or stopped counts as busy."""
    restate: Callable[[Status], Status | None] | None = None
    """Gives the status to store for how the call ended. None leaves the run as interrupted."""

    def _open(self) -> Record:
        held = HeldRun(self)
        try:
            return held.open()
        except BaseException:
            held.release()
            raise


class HeldRun:
    is_durable = True
    record: Record

    def __init__(self, run: JournalRun) -> None:
        self._run, self._store, self.chat = run, run.store, run.chat
        self._hold, self._chat_hold = Hold(run.store), Hold(run.store)
        self._lock = threading.RLock()
        self._is_open = False
        self._row = RunRow(run.id)
        self._positions: dict[str, int] = {}
        """Where each stored question stands, by its key."""
        self._is_in_doubt = False
        """Whether a write was interrupted, so that the two above may be behind the store."""
        self._stored = self.transcript = Transcript(run.owner)
        self._counted = 0, Usage()
        self._prompts = requests.Prompts(run.owner)

    def open(self) -> Record:
        run, store = self._run, self._store
        if self.chat:
            self._chat_hold.take_chat(run.owner, self.chat.id, wait=TO_WAIT)
        self._hold.take_run(run.id, wait=TO_RUN)
        row = self._read_row()
        self._check(row)
        events = [each.event for each in logs.read_log(store, row)]
        try:
            was_done = row.status == "done"
            record = Record(run.id, events, self, was_done=was_done, other_inputs=run.other_inputs)
        except DAMAGE:
            raise logs.damaged(store, run.id) from None
        record.on_request = self._prompts.note
        self.record, self._is_open = record, True
        if self.chat:
            self._stored = self.transcript = self.chat.take_up(self._chat_hold, but=run.id)
            self.chat.holder = self
        return record

    def append(self, start: int, events: Sequence[ev.Event]) -> None:
        # No effect depends on these, and the run's status usually follows, which saves a commit.
        if not all(isinstance(each, ev.Remembered) for each in events):
            self._commit()

    def note(self, status: Status) -> None:
        try:
            self._commit(status)
        except KeyboardInterrupt:
            self._commit(status)
            raise
        finally:
            self._release_chat()

    def close(self, status: Status | None) -> None:
        with self._lock:
            try:
                if self._is_open and status:
                    self._commit(status)
            except KeyboardInterrupt:
                self._commit(status)  # It holds what the chat was given, and none can follow it.
                raise
            finally:
                self.release()

    def release(self) -> None:
        self._is_open = False
        self._hold.release()
        self._release_chat()

    def remember(self, exchange: Exchange, earlier: Earlier | None) -> None:
        """Add an exchange to the chat. The next commit stores it."""
        marks = ["", *(mark for _, mark in (earlier.exchanges if earlier else ()))]
        with self.record.lock:
            source = Source(self._run.id, digest(exchange.messages), self.record.length)
            self.transcript = self.transcript.adding(exchange, source, marks)

    def _release_chat(self) -> None:
        if self.chat and self.chat.holder is self:
            self.chat.holder = None
        self._chat_hold.release()
        self._chat_hold.names.clear()

    def _check(self, row: RunRow) -> None:
        run = self._run
        if not row.status:
            if run.must_exist:
                raise logs.unknown(self._store, run.id)
        elif run.unless_ended and row.status not in ("running", "paused"):
            raise run_busy(run.id)
        elif row.owner != run.owner:
            raise ResumeError(
                f"The run {run.id!r} was started with another owner. Give the same `owner`, or use"
                " a new id."
            )
        elif row.chat != (self.chat.id if self.chat else ""):
            where = f"in the chat {row.chat!r}" if row.chat else "outside the journal's chats"
            raise ResumeError(
                f"The run {run.id!r} was started {where}. Go on with it there, or use a new id."
            )

    def _read_row(self) -> RunRow:
        row = rows.read_run(self._store, self._run.id)
        # What another holder has written is not adopted, so that the next write fails on it.
        if not self._is_open or row.writer == self._hold.holder:
            stored = rows.read_questions(self._store, [row.id] if row.status else [])
            self._positions = {key: position for _, key, position, _ in stored}
            self._row = row
        return row

    def _commit(self, ending: Status | None = None) -> None:
        """Store all that is new in the record and the chat."""
        if ending and self._run.restate:
            ending = self._run.restate(ending)
        with self._lock:
            if not self._is_open:
                raise JournalError(f"The run {self._run.id!r} has ended, so no more is recorded.")
            if self._is_in_doubt:
                self._read_row()
            old, change = self._row, Commit()
            # Read together, so that the rows agree even while other threads add events.
            with self.record.lock:
                events, transcript = self.record.events(old.length), self.transcript
                positions = self._add_questions(change)
            new = self._row_after(events, ending)
            if self._chat_hold.names and transcript is not self._stored:
                change.history = transcript.links
                change.chains += _left_behind(self._stored.links, transcript.links)
            if ending == "done" and change.history and not new.status:
                return self._commit_without_run(transcript)
            if not (new.status and (events or change.history or new.status != old.status)):
                return
            change.events = [self._write(event, transcript, change) for event in events]
            holds = [self._hold, *([self._chat_hold] if self._chat_hold.names else [])]
            self._is_in_doubt = True
            self._row = rows.commit(self._store, holds, old, new, change)
            self._positions, self._stored, self._is_in_doubt = positions, transcript, False
            self._prompts.mark_stored()

    def _commit_without_run(self, transcript: Transcript) -> None:
        """Store, once, what a mode has answered by itself. With no generation there is no log."""
        assert self.chat
        if all(each.source.run != self._run.id for each in self._stored.entries):
            chat = self.chat.owner, self.chat.id
            rows.write_history(self._store, self._chat_hold, chat, transcript.links, [])
            self._stored = transcript

    def _row_after(self, events: Sequence[ev.Event], ending: Status | None) -> RunRow:
        row, spent = self._row, logs.spent_in(events)
        status, summary, now = row.status, row.summary, time.time()
        for event in events:
            if isinstance(event, ev.RunStarted):
                if not status:
                    chat = self.chat.id if self.chat else ""
                    row = RunRow(row.id, event.agent, "", now, now, self._run.owner, chat)
                status = "running"
        # A call that could not go on leaves the status as it is.
        if ending and (status == "running" or (ending == "done" and status)):
            status = ending
        if spent or summary is None:
            summary = logs.write_summary(self._usage_until(row.length + len(events)))
        return row._replace(status=status, summary=summary, updated=now)

    def _usage_until(self, end: int) -> Usage:
        """Return the usage of the log's first events. Each is added once, whatever commits fail."""
        start, usage = self._counted
        usage = sum(logs.spent_in(self.record.events(start)[: end - start]), usage)
        self._counted = end, usage
        return usage

    def _add_questions(self, change: Commit) -> dict[str, int]:
        """Put the open questions' changes in a commit, and return all of their positions."""
        tree, positions, asked, last = self.record.tree, {}, {}, -1
        for question in tree.questions():
            key = logs.question_key(question.id)
            last = positions[key] = max(self._positions.get(key, 0), last + 1)
            # The text of one with generations inside names their questions, which may change.
            if last != self._positions.get(key) or question.call.call.id in tree.children:
                asked[key] = last, logs.write_question(tree, question)
        change.asked, change.closed = asked, list(self._positions.keys() - positions.keys())
        return positions

    def _write(self, event: ev.Event, transcript: Transcript, change: Commit) -> str:
        if isinstance(event, ev.Reply):
            request = self._prompts.unstored(event.run_id), self._prompts.sizes.get(event.run_id)
            text, chain = logs.write_row(event, transcript, *request)
        else:
            text, chain = logs.write_row(event, transcript)
        change.chains += [chain] if chain else []
        return text


def _left_behind(old: Sequence[Link], new: Sequence[Link]) -> list[Sequence[Link]]:
    """Return the old history if the new one branches off it. No purge would find it otherwise."""
    return [] if last_of(new[: len(old)]) == last_of(old) else [old]

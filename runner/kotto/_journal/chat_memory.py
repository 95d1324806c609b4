"""The history of a journal's chat. It is in the store, or with the run that holds the chat."""

from collections.abc import Sequence
from typing import Protocol

from kotto._conversation.history import Exchange, History
from kotto._engine.records.record import DAMAGE
from kotto._engine.scoping.memory import Earlier, Memory, View
from kotto._errors import JournalError, UsageError
from kotto._journal import logs, rows
from kotto._journal.locks import TO_WAIT, Hold
from kotto._journal.rows import RunRow
from kotto._journal.stores.interface import Store
from kotto._journal.transcripts import Source, Transcript
from kotto._loop.tree import TOP


class Holder(Protocol):
    transcript: Transcript

    def remember(self, exchange: Exchange, earlier: Earlier | None) -> None: ...


class ChatMemory(Memory):
    keeps_pauses = True

    def __init__(self, store: Store, owner: str, id: str) -> None:
        super().__init__(History(), ())
        self.store, self.owner, self.id = store, owner, id
        self.holder: Holder | None = None
        self._last_read = Transcript(owner)

    def read(self, views: Sequence[View]) -> History:
        if self._covering(views):
            return super().read(views)
        return (holder.transcript if (holder := self.holder) else self.load()).history

    def append(
        self, views: Sequence[View], exchange: Exchange, earlier: Earlier | None = None
    ) -> None:
        if self._covering(views):
            super().append(views, exchange, earlier)
        elif holder := self.holder:
            holder.remember(exchange, earlier)
        else:
            self.add(views, exchange)

    def add(self, views: Sequence[View], exchange: Exchange) -> None:
        """Store messages that belong to no run, once the chat is free."""
        if self._covering(views):
            return super().append(views, exchange)
        hold = Hold(self.store)
        try:
            hold.take_chat(self.owner, self.id, wait=TO_WAIT)
            longer = self.take_up(hold).adding(exchange, Source())
            rows.write_history(self.store, hold, (self.owner, self.id), longer.links, [])
        finally:
            hold.release()

    def load(self) -> Transcript:
        """Return what is stored. Only what has been added since the last time is read."""
        known = self._last_read
        if not self.store.exists():
            return Transcript(self.owner)
        for _ in range(2):  # The chat may be purged between its row and its links.
            try:
                links = rows.read_history(self.store, self.owner, self.id, known.links)
                self._last_read = known = known.as_stored(links)
                return known
            except DAMAGE:
                pass
        raise JournalError(
            f"In the journal {self.store.name}, the chat {self.id!r} cannot be read. Upgrade kotto"
            " if a newer release wrote it, or else restore the journal from a backup."
        )

    def take_up(self, hold: Hold, but: str = "") -> Transcript:
        """Return the history of a chat that is now held, with what its crashed runs had done."""
        transcript = self.load()
        for run in rows.unended_runs(self.store, self.owner, self.id):
            told = (each.source.at for each in transcript.entries if each.source.run == run.id)
            if run.id != but and max(told, default=0) < run.length:
                transcript = self._add_crashed(transcript, run, hold)
        return transcript

    def _add_crashed(self, transcript: Transcript, run: RunRow, chat_hold: Hold) -> Transcript:
        """Add the calls that a run had made, so that the next message does not make them again."""
        try:
            tree = logs.read_tree(self.store, run)
        except (JournalError, UsageError):
            if rows.read_run(self.store, run.id).status:
                raise
            return transcript
        attempts = [each for each in tree.started_in(TOP) if each.opening.number[:1] == (1,)]
        if not (acts := [message for each in attempts for message in each.acted()]):
            return transcript
        marks = [mark for each in attempts for _, mark in tree.remembered.get(each.run_id, ())]
        exchange = Exchange([*attempts[0].opening.callers_inputs, *acts])
        longer = transcript.adding(exchange, Source(run.id, "", run.length), ["", *marks])
        # The old history may be left as a branch, which only this run then leads a purge to.
        old = [(run.id, link.digest) for link in transcript.links[-1:]]
        rows.write_history(self.store, chat_hold, (self.owner, self.id), longer.links, old)
        return longer

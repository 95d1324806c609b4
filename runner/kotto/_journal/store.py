"""One run of a journal, held for writing."""

import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from kotto._engine.records.record import DAMAGE, Record, Status
from kotto._errors import JournalError
from kotto._journal import database, holds
from kotto._loop import events as ev
from kotto._loop.codec import read_event, write_event


def open_record(path: Path, run_id: str, *, wait: float, other_inputs: str = "") -> Record:
    """Take hold of a run, and return its record. Closing the record ends the hold."""
    with database.translating_errors(path), ExitStack() as stack:
        connection = stack.enter_context(closing(database.connect(path)))
        stack.enter_context(holds.held(path, run_id, wait=wait))
        events = read_events(connection, path, run_id)
        store = _Store(path, run_id, connection, events)
        record = checked_record(path, run_id, events, store)
        record.was_done, record.other_inputs = store.status == "done", other_inputs
        store.resources = stack.pop_all()
        return record


def read_events(connection: sqlite3.Connection, path: Path, run_id: str) -> list[ev.Event]:
    query = "SELECT number, event FROM events WHERE run = ? ORDER BY number"
    rows = connection.execute(query, [run_id]).fetchall()
    if rows and rows[-1][0] != len(rows) - 1:
        raise _damaged(path, run_id)
    try:
        return [read_event(json.loads(text)) for _, text in rows]
    except DAMAGE:
        raise _damaged(path, run_id) from None


def checked_record(
    path: Path, run_id: str, events: Sequence[ev.Event], store: "_Store | None" = None
) -> Record:
    try:
        record = Record(run_id, events, store)
    except DAMAGE:
        raise _damaged(path, run_id) from None
    return record


def _damaged(path: Path, run_id: str) -> JournalError:
    return JournalError(
        f"In the journal {path}, the events of run {run_id!r} cannot be read. Upgrade kotto if a"
        " newer release wrote them, or else restore the file from a backup."
    )


class _Store:
    is_durable = True

    def __init__(
        self, path: Path, run_id: str, connection: sqlite3.Connection, events: Sequence[ev.Event]
    ) -> None:
        self.resources: ExitStack | None = None
        self._path, self._run_id, self._connection = path, run_id, connection
        found = connection.execute("SELECT status FROM runs WHERE id = ?", [run_id]).fetchone()
        self.status: str | None = found[0] if found else None

    def append(self, start: int, events: Sequence[ev.Event]) -> None:
        if self.resources is None:
            raise JournalError(f"The run {self._run_id!r} has ended, so no more can be recorded.")
        now = time.time()
        rows = [
            (self._run_id, number, now, json.dumps(write_event(event), separators=(",", ":")))
            for number, event in enumerate(events, start)
        ]
        first = next((each for each in events if isinstance(each, ev.RunStarted)), None)
        self._connection.rollback()
        with database.translating_errors(self._path), database.transaction(self._connection):
            self._connection.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", rows)
            if first:
                self._connection.execute(
                    "INSERT INTO runs VALUES (?, ?, 'running', ?)"
                    " ON CONFLICT (id) DO UPDATE SET status = 'running'",
                    [self._run_id, first.agent, now],
                )
        self.status = "running" if first else self.status

    def note(self, status: Status) -> None:
        """Store the status. A call that could not go on leaves it as it is."""
        if self.status == "running" or (status == "done" and self.status not in (None, status)):
            self._connection.rollback()
            with database.translating_errors(self._path), database.transaction(self._connection):
                update = "UPDATE runs SET status = ? WHERE id = ?"
                self._connection.execute(update, [status, self._run_id])
            self.status = status

    def close(self, status: Status | None) -> None:
        if self.resources:
            with database.translating_errors(self._path), self.resources:
                try:
                    if status:
                        self.note(status)
                finally:
                    self.resources = None

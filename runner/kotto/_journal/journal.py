"""`Journal`: starting, reading, deciding on and pruning kept runs."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from kotto._engine.records.decisions import Verdict, decision_for, waiting_calls
from kotto._engine.records.record import Record
from kotto._engine.records.run_info import RunInfo, checked_id
from kotto._engine.scoping.enablements import Resumable
from kotto._errors import RunBusyError, UsageError
from kotto._journal import database, holds, store
from kotto._loop.events import Event
from kotto._loop.public import public_events

# Seconds to wait for a hold. One that only lists or decides is brief, and a run that has just
# asked for a decision is about to pause.
_TO_RUN = 0.1
_TO_DECIDE = 3.0
_LISTING = (
    "SELECT id, agent, status, started,"
    " (SELECT time FROM events WHERE run = id ORDER BY number DESC LIMIT 1) FROM runs"
)


class Journal:
    """Keeps runs in a SQLite file, so that they can wait for a person and survive a crash.

    The file is made on first use, readable only by its owner. Threads and processes of one machine
    may share it.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        if str(path) in ("", ":memory:"):
            raise UsageError('A journal is a file. Give its path, such as "runs.db".')
        self.path = Path(path).expanduser().resolve()

    def __repr__(self) -> str:
        return f"Journal({str(self.path)!r})"

    def run(self, id: str, /) -> Resumable:
        """Return what to add to `using`, to keep that call under this id.

        The same call with the same id goes on where the run stopped. Once the run is done, it
        returns the stored value.
        """
        return JournalRun(self.path, checked_id(id))

    def decide(self, id: str, call_id: str, decision: Verdict, /) -> None:
        """Store the decision on a waiting call. The run goes on when its call is made again.

        Args:
            decision: True runs the call, `Edited(arguments)` runs it with those, False or
                `Feedback("why")` does not, and `Returned(value)` gives its result.
        """
        decided = decision_for(decision)
        with self._reading(id):
            pass
        with closing(store.open_record(self.path, id, wait=_TO_DECIDE)) as record:
            record.decide({call_id: decided})

    def runs(self) -> list[RunInfo]:
        """Return every run, oldest first, with its status and the calls that wait."""
        if not self.path.exists():
            return []
        with self._reading() as connection:
            rows = connection.execute(f"{_LISTING} ORDER BY started, id").fetchall()
            return [self._info(connection, *row) for row in rows]

    def events(self, id: str, /) -> list[Event]:
        """Return a run's events, those of nested generations too. Pieces of text are not stored."""
        return public_events(self._all_events(id))

    def delete(self, id: str, /) -> None:
        """Remove a run, and overwrite its data in the file. Its id can then be used anew."""
        with self._reading(id) as connection, holds.held(self.path, id, wait=_TO_RUN):
            connection.execute("PRAGMA secure_delete = ON")
            with database.transaction(connection):
                connection.execute("DELETE FROM events WHERE run = ?", [id])
                connection.execute("DELETE FROM runs WHERE id = ?", [id])

    def _info_of(self, id: str) -> RunInfo:
        with self._reading(id) as connection:
            row = connection.execute(f"{_LISTING} WHERE id = ?", [id]).fetchone()
            return self._info(connection, *row)

    def _all_events(self, id: str) -> list[Event]:
        with self._reading(id) as connection:
            return store.read_events(connection, self.path, id)

    @contextmanager
    def _reading(self, id: str | None = None) -> Iterator[sqlite3.Connection]:
        """Open the file. If an id is given, it must be that of a run."""
        unknown = UsageError(f"There is no run {id!r} in {self.path}. `kotto runs` lists them.")
        if not self.path.exists():
            raise unknown
        with (
            database.translating_errors(self.path),
            closing(database.connect(self.path)) as connection,
        ):
            find = "SELECT 1 FROM runs WHERE id = ?"
            if id is not None and not connection.execute(find, [checked_id(id)]).fetchone():
                raise unknown
            yield connection

    def _info(
        self, connection: sqlite3.Connection, id: str, agent: str, status: str, *times: float
    ) -> RunInfo:
        if status == "running":
            status = self._status_if_free(connection, id)
        events = (
            [] if status in ("done", "running") else store.read_events(connection, self.path, id)
        )
        calls = waiting_calls(store.checked_record(self.path, id, events))
        started, updated = (datetime.fromtimestamp(each, UTC) for each in times)
        return RunInfo(id, agent, status, started, updated, calls)  # type: ignore[arg-type]

    def _status_if_free(self, connection: sqlite3.Connection, id: str) -> str:
        try:
            with holds.held(self.path, id, wait=0):
                # It may have ended since it was listed.
                row = connection.execute("SELECT status FROM runs WHERE id = ?", [id]).fetchone()
        except RunBusyError:
            return "running"
        return row[0] if row and row[0] != "running" else "interrupted"


@dataclass(frozen=True)
class JournalRun(Resumable):
    path: Path
    id: str
    other_inputs: str = ""
    """What else the run depends on, such as a command's arguments."""

    def _open(self) -> Record:
        return store.open_record(self.path, self.id, wait=_TO_RUN, other_inputs=self.other_inputs)

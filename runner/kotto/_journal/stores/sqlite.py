"""A journal in a SQLite file, for the processes of one machine.

A process has one connection, however many runs it has, and a second for reads that would otherwise
queue behind a write. It closes them when it is idle. The file is then whole, so it can be copied.

A Ctrl-C may land on entering any Python function. So whatever must be undone is undone by a native
`with` block: those of a lock and of a connection.
"""

import json
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from kotto._errors import JournalError
from kotto._host.locks import after_fork
from kotto._journal.stores import schema
from kotto._journal.stores.file_locks import FileLocks
from kotto._journal.stores.interface import (
    COLUMNS,
    FORMAT,
    ON_CONFLICT,
    ConflictError,
    Row,
    Write,
    new_holder,
    newer_format,
)

T = TypeVar("T")

LOCKED_FOR = 10.0
"""Seconds to wait while nobody commits. A queue of writers that moves is waited for to its end."""
_POLL = 0.02
_APPLICATION_ID = int.from_bytes(b"kott")
_MAINTENANCE = "maintenance"
"""The lock that tells other processes that a long write is kotto's own, and worth the wait."""
_WORDS = {"key": "TEXT", "clustered": " WITHOUT ROWID", "allowed": "1"} | {t: t for t in COLUMNS}
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program has locked it. Close that, and try again.",
    sqlite3.SQLITE_NOTADB: "It is not a kotto journal. Choose another file.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Free some space, and try again.",
    sqlite3.SQLITE_READONLY: "Make it writable, with its folder and any -wal and -shm file.",
    sqlite3.SQLITE_CONSTRAINT: "Another process has written to the same run. Try again.",
}


class _Channel:
    """A connection, for one thread at a time."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: sqlite3.Connection | None = None

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            connection.close()


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self.location: Path | str = path
        self.name, self._path = str(path), path
        self._reader, self._writer = _Channel(), _Channel()
        self._locks = FileLocks(path.with_name(f"{path.name}-locks"))
        self._guard = threading.RLock()
        """For `_locks`, `_users` and closing."""
        self._users: set[object] = set()
        self._moved = 0.0
        """When a write last got through, here or in another process."""
        self._forked_in_use = False
        _STORES.add(self)

    def exists(self) -> bool:
        return os.path.lexists(self._path)

    def read(self, query: str, **values: Any) -> list[Row]:
        sql, bound = _sql(query), _bound(values)
        return self._use(self._reader, lambda db: db.execute(sql, bound).fetchall())

    def write(self, holders: Mapping[str, int], write: Write) -> bool:
        values = _bound(write.values)

        def commit(db: sqlite3.Connection) -> bool:
            with db:
                db.execute("BEGIN IMMEDIATE")
                for holder, count in holders.items():
                    if self._locks.count(holder) != count:
                        return False
                if write.guard and not db.execute(_sql(write.guard), values).rowcount:
                    return False
                for table in COLUMNS:
                    if rows := write.rows.get(table):
                        db.executemany(_insert(table), rows)
                for statement in write.statements:
                    db.execute(_sql(statement), values)
            self._moved = time.monotonic()
            return True

        return self._use(self._writer, commit)

    def transact(self, statements: Sequence[str], **values: Any) -> None:
        def commit(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN IMMEDIATE")
                for statement in statements:
                    db.execute(_sql(statement), _bound(values))

        self._use(self._writer, commit)

    def scrub(self) -> None:
        # `secure_delete` is not enough: SQLite leaves copies when it moves rows between pages.
        self._use(self._writer, lambda db: self._maintain(partial(db.execute, "VACUUM")))
        try:
            self._use(self._writer, _empty_log)
        except JournalError as error:
            raise JournalError(
                f"{error} The runs are gone, but their text is in its -wal file until a `purge`"
                " succeeds or the last program closes the journal."
            ) from None

    def lock(self, holder: str, names: Collection[str]) -> set[str]:
        def take(_: sqlite3.Connection) -> set[str]:
            with self._guard:
                return self._locks.lock(holder, names)

        # Connecting comes first, so that nothing is made beside a file that is no journal.
        return self._use(self._reader, take)

    def locked(self, names: Collection[str]) -> set[str]:
        return self._use(self._reader, lambda _: set(filter(self._is_locked, names)))

    def unlock(self, holder: str) -> None:
        with self._guard:
            self._locks.unlock(holder)
            self._close_if_idle()

    def _is_locked(self, name: str) -> bool:
        with self._guard:
            try:
                return not self._locks.lock("probe", [name])
            finally:
                self._locks.unlock("probe")

    def _use(self, channel: _Channel, work: Callable[[sqlite3.Connection], T]) -> T:
        if self._forked_in_use:
            raise JournalError(
                f"Cannot use the journal {self.name}: this process was forked while another thread"
                ' was using it. Fork before that, or start the process with "spawn".'
            )
        user, arrived = object(), time.monotonic()
        try:
            with self._guard:
                channel = channel if self._users else self._writer
                self._users.add(user)
            with channel.lock:
                return self._when_free(channel, work, arrived)
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0)
            remedy = "Check its path, its permissions and the disk's free space."
            cause = getattr(error, "strerror", None) or error
            kind = ConflictError if code == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY else JournalError
            raise kind(
                f"Cannot use the journal {self.name}: {cause}. {_REMEDIES.get(code & 0xFF, remedy)}"
            ) from None
        finally:
            with self._guard:
                self._users.discard(user)
                self._close_if_idle()

    def _when_free(
        self, channel: _Channel, work: Callable[[sqlite3.Connection], T], arrived: float
    ) -> T:
        """Repeat work that finds the file locked. SQLite's own waiting starves some in a burst."""
        seen = None
        while True:
            try:
                channel.connection = channel.connection or self._connect()
                if channel.connection.in_transaction:
                    # The garbage collector is closing a dropped stream inside another write.
                    raise sqlite3.OperationalError("this thread is in the middle of a write")
                return work(channel.connection)
            except sqlite3.OperationalError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                before, seen = seen, _commit_count(channel.connection)
                if (before is not None and seen != before) or self._is_maintained():
                    self._moved = time.monotonic()
                elif time.monotonic() > max(arrived, self._moved) + LOCKED_FOR:
                    raise
                time.sleep(0.001)

    def _is_maintained(self) -> bool:
        return self._locks.exists() and self._is_locked(_MAINTENANCE)

    def _maintain(self, work: Callable[[], object]) -> None:
        holder = new_holder()
        try:
            with self._guard:
                self._locks.lock(holder, [_MAINTENANCE])
            work()
        finally:
            with self._guard:
                self._locks.unlock(holder)

    def _close_if_idle(self) -> None:
        if not self._users and not self._locks:
            self._reader.close()
            self._writer.close()
            self._locks.close()

    def _connect(self) -> sqlite3.Connection:
        """Open the journal, making it if need be. Any other file is left untouched."""
        # Opening and closing a file that exists would end the locks that SQLite has on it.
        with self._guard:
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    self._path.touch(0o600, exist_ok=False)
        db = sqlite3.connect(
            self._path, timeout=_POLL, isolation_level=None, check_same_thread=False
        )
        try:
            version = self._version(db)
            db.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
                " PRAGMA fullfsync = ON"  # A plain fsync on macOS leaves data in the drive's cache.
            )
            if version == 0:
                os.chmod(self._path, 0o600)
                db.execute("PRAGMA journal_mode = WAL")
            if version < FORMAT:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    self._maintain(partial(self._migrate, db))
        except BaseException:
            db.close()
            raise
        return db

    def _version(self, db: sqlite3.Connection) -> int:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application or version or tables) and application != _APPLICATION_ID:
            raise JournalError(
                f"{self.name} is a database, but not a kotto journal. Choose another file."
            )
        if version > FORMAT:
            raise newer_format(self.name, version)
        return int(version)

    def _migrate(self, db: sqlite3.Connection) -> None:
        if (version := self._version(db)) == 1:
            self._refuse_earlier_holders()
        for statement in schema.steps_after(version, schema.SQLITE):
            db.execute(_sql(statement))
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT}")

    def _refuse_earlier_holders(self) -> None:
        """Format 1 had a lock file for each run. Its holders would not see today's locks."""
        from filelock import FileLock, Timeout

        for file in self._path.with_name(f"{self._path.name}-holds").glob("*"):
            try:
                with FileLock(file, timeout=1, mode=0o600):
                    pass
            except Timeout:
                raise JournalError(
                    f"An earlier release of kotto has a run under way in the journal {self.name}."
                    " Let that end, and try again: the file is then brought up to date."
                ) from None

    def _leave_to_parent(self) -> None:
        """Close a parent's connections. With one open, a child takes no lock and loses commits."""
        self._guard = threading.RLock()
        self._locks.close()
        if self._users:
            # Closing a connection in the middle of a transaction would roll the parent's back.
            self._forked_in_use = True
            _NEVER_CLOSED.extend([self._reader, self._writer])
        else:
            self._close_if_idle()
        self._reader, self._writer = _Channel(), _Channel()


_STORES: WeakSet[SqliteStore] = WeakSet()
_NEVER_CLOSED: list[object] = []


@after_fork
def _drop_inherited() -> None:
    for store in _STORES:
        store._leave_to_parent()


def _empty_log(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        error = sqlite3.OperationalError("database is locked")
        error.sqlite_errorcode = sqlite3.SQLITE_BUSY
        raise error


def _commit_count(db: sqlite3.Connection | None) -> int | None:
    """Return a number that changes when another connection commits."""
    with suppress(sqlite3.OperationalError):
        return db.execute("PRAGMA data_version").fetchone()[0] if db else None
    return None


@cache
def _sql(statement: str) -> str:
    return re.sub(r"IN (:\w+)", r"IN (SELECT value FROM json_each(\1))", statement.format(**_WORDS))


@cache
def _insert(table: str) -> str:
    marks = ", ".join("?" * len(COLUMNS[table]))
    return f"INSERT INTO {table} VALUES ({marks}) {ON_CONFLICT.get(table, '')}"


def _bound(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        for name, value in values.items()
    }

"""A journal's file: its format, its tables, and what can go wrong with it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from kotto._errors import JournalError
from kotto._host.locks import after_fork
from kotto._journal import holds

FORMAT = 1
LOCKED_FOR = 10.0
"""Seconds to wait for another writer."""
_APPLICATION_ID = int.from_bytes(b"kott")

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL, status TEXT NOT NULL, started REAL NOT NULL
);
CREATE TABLE events (
    run TEXT NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, event TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program has locked it. Close that, and try again.",
    sqlite3.SQLITE_NOTADB: "It is not a kotto journal. Choose another file.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Free some space, and try again.",
    sqlite3.SQLITE_READONLY: "Make it writable, with its folder and any -wal and -shm file.",
    sqlite3.SQLITE_CONSTRAINT: "Another process has written to the same run. Try again.",
}


class _Connection(sqlite3.Connection):
    path: Path


_connections: WeakSet[_Connection] = WeakSet()
_in_use: list[Path] = []
_inherited: dict[Path, list[_Connection]] = {}
"""The files that a fork caught in use, with connections that must never be closed here."""


@contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    """Surround each use of a journal. Raise a fault of the file as a `JournalError`."""
    if path in _inherited:
        raise JournalError(
            f"Cannot use the journal {path}: this process was forked while another thread was using"
            ' it. Fork before that, or start the process with "spawn".'
        )
    _in_use.append(path)
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        remedy = _REMEDIES.get(code, "Check its path, its permissions and the disk's free space.")
        cause = getattr(error, "strerror", None) or error
        raise JournalError(f"Cannot use the journal {path}: {cause}. {remedy}") from None
    finally:
        _in_use.remove(path)


def connect(path: Path) -> sqlite3.Connection:
    """Open a journal, making it if need be. A file that is something else is left untouched."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
    connection = sqlite3.connect(
        path, timeout=LOCKED_FOR, isolation_level=None, check_same_thread=False, factory=_Connection
    )
    connection.path = path
    _connections.add(connection)
    try:
        if _is_empty(connection, path):
            with holds.held(path, "", wait=LOCKED_FOR):
                if _is_empty(connection, path):
                    os.chmod(path, 0o600)
                    connection.execute("PRAGMA journal_mode = WAL")
                    connection.executescript(_TABLES)
        connection.execute("PRAGMA synchronous = FULL")
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def _is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    """Return whether the file holds nothing yet. Raise if it holds anything but a journal."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return True
    if application != _APPLICATION_ID:
        raise JournalError(f"{path} is a database, but not a kotto journal. Choose another file.")
    if version != FORMAT:
        raise JournalError(
            f"The journal {path} has format {version}, and this release reads format {FORMAT}."
            " Upgrade kotto."
        )
    return False


@after_fork
def _drop_inherited() -> None:
    """Close the parent's connections in a forked child, except those that are in use.

    With one of them open, the child would take no lock, and so could lose commits.
    """
    for path in _in_use:
        _inherited.setdefault(path, [])
    for connection in list(_connections):
        if connection.path in _inherited:
            _inherited[connection.path].append(connection)
        else:
            connection.close()

"""Connections to Postgres: the pool, waiting out a restart, and errors without the password."""

import os
import re
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from kotto._errors import JournalError, UsageError
from kotto._host.locks import after_fork
from kotto._journal.stores.interface import ConflictError, Row
from kotto._secrets import mask

T = TypeVar("T")

PATIENCE = 20.0
"""Seconds to wait for an answer, or for a server that was there and has gone."""
_PAUSE = 0.05
_POOL_SIZE = 8
_DEFAULTS = {"connect_timeout": "5", "fallback_application_name": "kotto"}
_REMEDIES: dict[type[Exception], str] = {
    errors.ReadOnlySqlTransaction: "It is read-only, as a replica is. Give the primary's address.",
    errors.InsufficientPrivilege: "Open it once as a role that may create tables, and grant this"
    " one SELECT, INSERT, UPDATE and DELETE on the tables kotto_*.",
    errors.InvalidSchemaName: "Create the schema that `search_path` names, and grant its use.",
    errors.DiskFull: "Free some space on the server, and try again.",
    errors.UntranslatableCharacter: "Use a database whose encoding is UTF8.",
    errors.DuplicateTable: "The tables kotto_* are not a whole journal. Choose another schema.",
    psycopg.OperationalError: "Check the address, the password, and that the server is running.",
}
# A statement that ended in one of these has changed nothing.
_COLLISIONS = (errors.DeadlockDetected, errors.SerializationFailure)


class Connection(psycopg.Connection[Row]):
    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        # `statement_timeout` would need a session, and a server that hangs does not keep to it.
        return super().wait(gen, interval, timeout or PATIENCE)


class _Outage(NamedTuple):
    """Attempts to connect that have failed in a row."""

    began: float
    latest: float
    error: psycopg.Error


class Connections:
    def __init__(self, url: str, prepare: Callable[[Connection, str], None]) -> None:
        """`prepare` gets the first connection, and the first one after each outage."""
        self._prepare = prepare
        given = _parsed(url)
        self._secrets = [value for key, value in given.items() if re.search("password|secret", key)]
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        # A pooler may send each statement to another session, so none is prepared.
        fixed = {"client_encoding": "utf8", "autocommit": True, "prepare_threshold": None}
        self._options: dict[str, Any] = _DEFAULTS | given | fixed
        self._lock = threading.RLock()
        self._pools: list[ConnectionPool[Connection]] = []
        """The one that is open, if any."""
        self._has_connected = False
        self._answered = 0.0
        """When the server last did some work."""
        self._outage: _Outage | None = None
        self._closer = weakref.finalize(self, _close_all, self._pools)
        _ALL.add(self)

    def use(self, work: Callable[[Connection], T]) -> T:
        """Return what the work gives. It is repeated after a lost connection, so must bear that."""
        arrived = time.monotonic()
        while True:
            try:
                result = self._attempt(work, arrived)
            except psycopg.Error as error:
                if not self._may_pass(error, arrived):
                    raise self._translated(error) from None
                time.sleep(_PAUSE)
            else:
                self._outage, self._answered = None, time.monotonic()
                return result

    def _attempt(self, work: Callable[[Connection], T], arrived: float) -> T:
        if not self._closer.alive:
            # The program is exiting, and a tool's thread has a last result to record.
            with Connection.connect(**self._options) as db:
                return work(db)
        pool = self._pool(arrived)
        try:
            db = self._wait_for_connection(pool)
            try:
                return work(db)
            finally:
                pool.putconn(db)
        except psycopg.Error as error:
            if _is_lost(error) or isinstance(error, errors.ReadOnlySqlTransaction):
                # Its other connections are as bad, and it would reconnect ever more slowly.
                with self._lock:
                    if pool in self._pools:
                        _close_all(self._pools)
            raise

    def _wait_for_connection(self, pool: ConnectionPool[Connection]) -> Connection:
        """Wait for as long as the queue moves, which in a burst may be long."""
        while True:
            before = self._answered
            try:
                return pool.getconn()
            except PoolTimeout:
                if self._answered == before:
                    raise

    def _pool(self, arrived: float) -> ConnectionPool[Connection]:
        with self._lock:
            if not self._pools:
                outage = self._outage
                if outage and outage.latest > max(arrived, time.monotonic() - 0.2):
                    # Another thread has just tried. A queue of them must not each take a timeout.
                    raise outage.error.with_traceback(None)
                try:
                    # The pool only logs why it cannot connect.
                    with Connection.connect(**self._options) as db:
                        self._prepare(db, self.name)
                except psycopg.Error as error:
                    self._note_outage(error)
                    raise
                self._has_connected = True
                self._pools.append(
                    ConnectionPool(
                        connection_class=Connection,
                        kwargs=self._options,
                        min_size=1,
                        max_size=_POOL_SIZE,
                        open=True,
                        name="kotto",
                        timeout=PATIENCE / 4,
                        max_idle=60,
                        num_workers=1,
                    )
                )
            return self._pools[0]

    def _note_outage(self, error: psycopg.Error) -> None:
        now, outage = time.monotonic(), self._outage
        goes_on = outage and now - outage.latest < PATIENCE / 2
        self._outage = _Outage(outage.began if outage and goes_on else now, now, error)

    def _may_pass(self, error: psycopg.Error, arrived: float) -> bool:
        if isinstance(error, _COLLISIONS):
            return time.monotonic() < arrived + PATIENCE
        # An outage is waited for once, not again by each call that follows.
        since = min(arrived, outage.began) if (outage := self._outage) else arrived
        return self._has_connected and _is_lost(error) and time.monotonic() < since + PATIENCE

    def _translated(self, error: psycopg.Error) -> JournalError:
        remedies = (remedy for kind, remedy in _REMEDIES.items() if isinstance(error, kind))
        remedy = next(remedies, "See the server's log.")
        # The details of a server's error may quote a row.
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        if isinstance(error, PoolClosed | PoolTimeout) or "wait" in type(error).__name__.lower():
            cause, remedy = "it did not answer in time", "Check its load, and who locks its tables."
        kind = ConflictError if isinstance(error, errors.ForeignKeyViolation) else JournalError
        cause = mask(" ".join(cause.split()).rstrip("."), self._secrets)
        return kind(f"Cannot use the journal {self.name}: {cause}. {remedy}")


_ALL: weakref.WeakSet[Connections] = weakref.WeakSet()
_NEVER_CLOSED: list[object] = []


@after_fork
def _drop_inherited() -> None:
    for each in _ALL:
        # Closing a parent's connection would end its session.
        _NEVER_CLOSED.extend(each._pools)
        each._pools.clear()
        each._lock = threading.RLock()


def _close_all(pools: list[ConnectionPool[Connection]]) -> None:
    while pools:
        # The garbage collector may call this on the pool's own thread, which cannot be joined.
        with suppress(RuntimeError):
            pools.pop().close()


def _is_lost(error: psycopg.Error) -> bool:
    """Return whether the connection failed, or the server is stopping or starting."""
    state = error.sqlstate or "08"
    return isinstance(error, psycopg.OperationalError) and state.startswith(("08", "57P"))


def _parsed(url: str) -> dict[str, str]:
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        given = None  # Its message may quote the password.
    # With a raw "@" or "/" in the password, a part of that would be shown as the host or database.
    if (
        given is None
        or "@" in given.get("host", "")[1:] + given.get("dbname", "")
        or not re.fullmatch(r"[\d,]*", given.get("port", ""))
    ):
        raise UsageError(
            "The journal's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
            " with only libpq's parameters after `?`, and percent-encode any @ / ? # % or space in"
            " the password."
        )
    if "PGCONNECT_TIMEOUT" in os.environ:
        given.setdefault("connect_timeout", os.environ["PGCONNECT_TIMEOUT"])
    return given

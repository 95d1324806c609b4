"""A journal in Postgres, for the processes of any number of machines.

A lock is a lease: a row that expires on the database's clock, unless its process renews it. A write
is one statement, which renews the holder's leases and changes nothing if one has been taken over.
So a frozen client leaves no transaction open, and nothing depends on a session, which a pooler
would not keep.
"""

import json
import re
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from kotto._errors import JournalError
from kotto._host.locks import Lock, after_fork
from kotto._journal.stores import schema
from kotto._journal.stores.connections import Connection, Connections
from kotto._journal.stores.interface import COLUMNS, FORMAT, ON_CONFLICT, Row, Write, newer_format

LEASE = 8.0
"""Seconds after its last renewal at which another process may take a lock."""
_WORDS = {
    "key": 'TEXT COLLATE "C"',
    "clustered": "",
    "expiry": "clock_timestamp() + make_interval(secs => :lease)",
} | {table: f"kotto_{table}" for table in (*COLUMNS, "leases", "format")}
# The timeout frees the lock from a client that freezes. Each statement must see the latest commits.
_ALONE = (
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
    " SET LOCAL idle_in_transaction_session_timeout = '10s';"
    f" SELECT pg_advisory_xact_lock({int.from_bytes(b'kotto')})"
)
_LOCK = (
    "INSERT INTO {leases} AS old SELECT name, :holder, {expiry}"
    " FROM unnest(CAST(:names AS text[])) AS name ORDER BY name"
    " ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires"
    " WHERE old.expires < clock_timestamp() OR old.holder = excluded.holder RETURNING name"
)
# A row that is locked is being renewed by a write, or taken over.
_RENEW = (
    "UPDATE {leases} SET expires = {expiry} WHERE name = ANY(ARRAY("
    "SELECT name FROM {leases} WHERE holder IN :holders FOR UPDATE SKIP LOCKED))"
)


class PostgresStore:
    def __init__(self, url: str) -> None:
        self.location: Path | str = url
        self._connections = Connections(url, _prepare)
        self._for_renewals = Connections(url, _prepare)
        """Apart, so that no lease ends while its renewal queues behind a burst of writes."""
        self.name = self._connections.name
        self._lock = Lock()
        self._holders: set[str] = set()
        self._renewer: threading.Thread | None = None
        _STORES.add(self)

    def exists(self) -> bool:
        return True

    def read(self, query: str, **values: Any) -> list[Row]:
        return self._connections.use(partial(_execute, _sql(query), values))

    def write(self, holders: Mapping[str, int], write: Write) -> bool:
        tables = tuple(table for table, rows in write.rows.items() if rows)
        values = write.values | {"lease": LEASE, "locks": sum(holders.values())}
        values |= {f"holder_{number}": holder for number, holder in enumerate(holders)}
        for table in tables:
            rows = [dict(zip(COLUMNS[table], row, strict=True)) for row in write.rows[table]]
            values[f"new_{table}"] = json.dumps(rows, ensure_ascii=False)
        sql = _fenced(len(holders), write.guard, tables, tuple(write.statements))

        def send(db: Connection) -> tuple[float, list[Row]]:
            return _now(), _execute(sql, values, db)

        sent, [(written,)] = self._connections.use(send)
        # The caller takes True as leave to start a tool. If it was frozen meanwhile, that is stale.
        return bool(written) and (_now() - sent < LEASE / 2 or self.write(holders, Write()))

    def transact(self, statements: Sequence[str], **values: Any) -> None:
        def commit(db: Connection) -> None:
            with db.transaction():
                db.execute(_ALONE)
                for statement in statements:
                    _execute(_sql(statement), values, db)

        self._connections.use(commit)

    def scrub(self) -> None:
        # Dead rows, the server's log and backups are the server's to clear. This is ours.
        self.read("DELETE FROM {leases} WHERE expires < clock_timestamp() - interval '1 hour'")

    def lock(self, holder: str, names: Collection[str]) -> set[str]:
        with self._lock:
            self._holders.add(holder)
            if not (self._renewer and self._renewer.is_alive()):
                self._renewer = threading.Thread(
                    target=self._renew, name="kotto-leases", daemon=True
                )
                self._renewer.start()
        return {name for (name,) in self.read(_LOCK, holder=holder, names=list(names), lease=LEASE)}

    def locked(self, names: Collection[str]) -> set[str]:
        live = "SELECT name FROM {leases} WHERE name IN :names AND expires >= clock_timestamp()"
        return {name for (name,) in self.read(live, names=list(names))}

    def unlock(self, holder: str) -> None:
        if holder in self._holders:
            # A lease that cannot be deleted expires, since it is no longer renewed.
            with suppress(JournalError):
                self.read("DELETE FROM {leases} WHERE holder = :holder", holder=holder)
            self._holders.discard(holder)

    def _renew(self) -> None:
        while True:
            time.sleep(LEASE / 4)
            with self._lock:
                if not (holders := list(self._holders)):
                    self._renewer = None
                    return
            with suppress(JournalError):
                values = {"holders": holders, "lease": LEASE}
                self._for_renewals.use(partial(_execute, _sql(_RENEW), values))


_STORES: WeakSet[PostgresStore] = WeakSet()


@after_fork
def _drop_inherited() -> None:
    for store in _STORES:
        store._holders, store._renewer = set(), None


def _now() -> float:
    # The monotonic clock stands still while a machine is suspended. A jump costs one more check.
    return time.time()


def _execute(sql: str, values: Mapping[str, Any], db: Connection) -> list[Row]:
    cursor = db.execute(sql, values)
    return cursor.fetchall() if cursor.rownumber is not None else []


def _prepare(db: Connection, name: str) -> None:
    """Bring the tables up to date. If they are, this needs no right but to read one row."""
    if _version(db, name) == FORMAT:
        return
    with db.transaction():
        db.execute(_ALONE)
        for statement in schema.steps_after(_version(db, name), schema.POSTGRES):
            db.execute(_sql(statement))
        db.execute(_sql("UPDATE {format} SET version = :version"), {"version": FORMAT})


def _version(db: Connection, name: str) -> int:
    # Unlike `to_regclass`, a query sees a table that was made while this transaction waited.
    find = (
        "SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = ANY(current_schemas(false))"
    )
    if not db.execute(find, [_WORDS["format"]]).fetchone():
        return 0
    (version,) = db.execute(_sql("SELECT coalesce(max(version), 0) FROM {format}")).fetchall()[0]
    if version > FORMAT:
        raise newer_format(name, version)
    return int(version)


@cache
def _sql(statement: str) -> str:
    statement = re.sub(r"IN (:\w+)", r"= ANY(\1)", statement.format(**_WORDS))
    return re.sub(r"(?<!:):(\w+)", r"%(\1)s", statement)


@cache
def _fenced(
    holders: int, guard: str | None, tables: tuple[str, ...], statements: tuple[str, ...]
) -> str:
    """Return a whole write as one statement."""
    marks = ", ".join(f":holder_{number}" for number in range(holders))
    is_held = "(SELECT count(*) FROM held) = :locks"
    inserts = [
        f"INSERT INTO {{{table}}} SELECT * FROM json_populate_recordset(NULL::{{{table}}},"
        f" :new_{table}) WHERE {{allowed}} {ON_CONFLICT.get(table, '')}"
        for table in tables
    ]
    parts = {
        "held": f"UPDATE {{leases}} SET expires = {{expiry}} WHERE holder IN ({marks}) RETURNING 1",
        "guard": (f"{guard} RETURNING 1" if guard else "SELECT WHERE {allowed}").replace(
            "{allowed}", is_held
        ),
    }
    for number, statement in enumerate([*inserts, *statements]):
        parts[f"part_{number}"] = statement.replace("{allowed}", "EXISTS (SELECT FROM guard)")
    listed = ", ".join(f"{name} AS ({part})" for name, part in parts.items())
    return _sql(f"WITH {listed} SELECT count(*) FROM guard")

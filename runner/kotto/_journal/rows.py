"""Reading and writing the rows of runs and chats. To this layer an event is only text."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kotto._errors import JournalError, RunBusyError
from kotto._journal import chains
from kotto._journal.chains import Link
from kotto._journal.locks import Hold, fence, run_lock
from kotto._journal.stores.interface import ConflictError, Row, Store, Write


class RunRow(NamedTuple):
    """A row of `runs`. An owner or a chat that was not given is empty."""

    id: str
    agent: str = ""
    status: str = ""
    """Empty if the run is not stored. A run whose process has died is still `running` here."""
    started: float = 0.0
    updated: float = 0.0
    owner: str = ""
    chat: str = ""
    length: int = 0
    """The number of its events."""
    summary: str | None = None
    """What a listing shows of the events. None if an earlier release has stored the run."""
    writer: str = ""
    """The holder that last changed the row."""


_COLUMNS = ", ".join(RunRow._fields)
_NEW_RUN = (
    f"INSERT INTO {{runs}} ({_COLUMNS}) SELECT :{', :'.join(RunRow._fields)}"
    " WHERE {allowed} ON CONFLICT DO NOTHING"
)
_GO_ON = (
    "UPDATE {runs} SET updated = :updated, length = :length, summary = :summary"
    " WHERE id = :id AND length = :start AND {allowed}"
)
# Only where it must, since SQLite rewrites the index of each column that is set.
_CHANGE_RUN = _GO_ON.replace(
    " WHERE",
    ", status = :status, writer = :writer,"
    " stopping = CASE WHEN writer = :writer THEN stopping ELSE 0 END WHERE",
)
_CLOSE_QUESTIONS = "DELETE FROM {questions} WHERE run = :id AND key IN :closed AND {allowed}"
_SET_CHAT = (
    "INSERT INTO {chats} SELECT :owner, :chat, :last, :updated WHERE {allowed}"
    " ON CONFLICT (owner, id) DO UPDATE SET digest = excluded.digest, updated = excluded.updated"
)


@dataclass
class Commit:
    """What one transaction adds to a run."""

    events: Sequence[str] = ()
    chains: list[Sequence[Link]] = field(default_factory=list)
    """The chains that the events refer to. They stay as long as the run does."""
    asked: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    """The position and the text of each question that is new or has moved, by its key."""
    closed: Sequence[str] = ()
    history: Sequence[Link] | None = None
    """The new history of the run's chat."""


def read_run(store: Store, id: str) -> RunRow:
    rows = store.read(f"SELECT {_COLUMNS} FROM {{runs}} WHERE id = :id", id=id)
    return RunRow(*rows[0]) if rows else RunRow(id)


def read_events(store: Store, run: RunRow, start: int = 0) -> list[Row]:
    """Return the time and the text of each event. Raise `LookupError` if one is missing."""
    if start >= run.length:
        return []
    rows = store.read(
        "SELECT time, event FROM {events} WHERE run = :id AND number >= :start AND number < :end"
        " ORDER BY number",
        id=run.id,
        start=start,
        end=run.length,
    )
    if len(rows) != run.length - start:
        raise LookupError("an event is missing")
    return rows


def read_all_events(store: Store, ids: list[str]) -> list[Row]:
    """Return the run, the number and the text of each event of these runs, in order."""
    query = "SELECT run, number, event FROM {events} WHERE run IN :ids ORDER BY run, number"
    return store.read(query, ids=ids) if ids else []


def read_first_events(store: Store, ids: list[str]) -> list[Row]:
    """Return the run and the text of the first event of each of these runs."""
    query = "SELECT run, event FROM {events} WHERE run IN :ids AND number = 0"
    return store.read(query, ids=ids) if ids else []


def read_questions(store: Store, ids: list[str]) -> list[Row]:
    """Return the run, key, position and text of each open question of these runs, in order."""
    query = "SELECT run, key, position, question FROM {questions} WHERE run IN :ids ORDER BY 3"
    return store.read(query, ids=ids) if ids else []


def read_question(store: Store, id: str, key: str) -> str | None:
    query = "SELECT question FROM {questions} WHERE run = :id AND key = :key"
    return next((text for (text,) in store.read(query, id=id, key=key)), None)


def read_replies(store: Store, ids: list[str]) -> list[Row]:
    """Return the run and the text of each event of these runs that may hold a usage."""
    query = "SELECT run, event FROM {events} WHERE run IN :ids AND substr(event, 1, 14) = :start"
    return store.read(query, ids=ids, start='{"type":"reply') if ids else []


def ids_starting(store: Store, prefix: str) -> list[str]:
    query = "SELECT id FROM {runs} WHERE id >= :prefix AND id < :beyond ORDER BY started, id"
    beyond = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    return [id for (id,) in store.read(query, prefix=prefix, beyond=beyond)]


def unended_runs(store: Store, owner: str, chat: str) -> list[RunRow]:
    query = (
        f"SELECT {_COLUMNS} FROM {{runs}} WHERE owner = :owner AND chat = :chat AND chat <> ''"
        " AND status || '' = 'running' ORDER BY started, id"
    )
    return [RunRow(*row) for row in store.read(query, owner=owner, chat=chat)]


def unsummarised_runs(store: Store) -> list[str]:
    """Return the runs of an earlier release that may have questions, though they are not paused."""
    query = "SELECT id FROM {runs} WHERE status IN :statuses AND summary IS NULL"
    return [id for (id,) in store.read(query, statuses=["running", "failed", "cancelled"])]


def flag_to_stop(store: Store, id: str) -> None:
    store.transact(["UPDATE {runs} SET stopping = 1 WHERE id = :id AND status = 'running'"], id=id)


def flagged_to_stop(store: Store, ids: list[str]) -> list[str]:
    query = "SELECT id FROM {runs} WHERE id IN :ids AND stopping = 1 AND status = 'running'"
    return [id for (id,) in store.read(query, ids=ids)]


def read_history(store: Store, owner: str, id: str, known: Sequence[Link] = ()) -> list[Link]:
    query = "SELECT digest FROM {chats} WHERE owner = :owner AND id = :id"
    rows = store.read(query, owner=owner, id=id)
    return chains.read_chain(store, rows[0][0], known) if rows else []


def list_runs(
    store: Store, *, status: str | None = None, limit: int | None = None, **filters: Any
) -> list[RunRow]:
    """Return the newest runs, oldest first, with `interrupted` for those whose holder is gone.

    Args:
        filters: `id`, `owner`, `chat`, `since`, and `before`, which is a start time.
    """
    tests = {"since": "updated >=", "before": "started <"}
    values = {name: value for name, value in filters.items() if value is not None}
    conditions = [f"{tests.get(name, f'{name} =')} :{name}" for name in values]
    conditions += ["chat <> ''"] * bool(values.get("chat"))
    needs_locks = status in ("running", "interrupted")
    if status:
        # One owner has far fewer runs than one status, which SQLite cannot know by itself.
        column = "status || ''" if values.get("owner") else "status"
        conditions.append(f"{column} = :status")
        values["status"] = "running" if needs_locks else status
    query = f"SELECT {_COLUMNS} FROM {{runs}} WHERE {' AND '.join(conditions) or '1 = 1'}"
    query += " ORDER BY started DESC, id DESC"
    if limit is not None and not needs_locks:
        query, values["limit"] = f"{query} LIMIT :limit", limit
    runs = _with_interrupted(store, [RunRow(*row) for row in store.read(query, **values)])
    return [run for run in runs if status in (None, run.status)][:limit][::-1]


def _with_interrupted(store: Store, runs: list[RunRow]) -> list[RunRow]:
    running = {run_lock(run.id): run.id for run in runs if run.status == "running"}
    held = store.locked(running) if running else ()
    if not (free := [id for name, id in running.items() if name not in held]):
        return runs
    # One may have ended since it was listed, or have been taken up.
    again = store.read(f"SELECT {_COLUMNS} FROM {{runs}} WHERE id IN :ids", ids=free)
    now = {run.id: run for run in map(RunRow._make, again)}
    return [
        run._replace(status="interrupted") if now.get(run.id) == run else now.get(run.id, run)
        for run in runs
    ]


def commit(store: Store, holds: Sequence[Hold], old: RunRow, new: RunRow, change: Commit) -> RunRow:
    """Store a change to a held run, and return its row. `holds` starts with the run's own."""
    values = new._asdict()
    values.update(length=old.length + len(change.events), writer=holds[0].holder)
    new, values["start"] = RunRow(**values), old.length
    events = [(new.id, n, new.updated, text) for n, text in enumerate(change.events, old.length)]
    is_same = old.status == new.status and old.writer == new.writer
    guard = _GO_ON if is_same else _CHANGE_RUN if old.status else _NEW_RUN
    write = Write(guard, {"events": events}, [], values)
    if change.asked:
        write.rows["questions"] = [(new.id, key, *asked) for key, asked in change.asked.items()]
    if change.chains:
        write.rows["uses"] = [(new.id, chain[-1].digest) for chain in change.chains if chain]
    if change.closed:
        write.statements.append(_CLOSE_QUESTIONS)
        write.values["closed"] = list(change.closed)
    if change.history is not None:
        write.statements.append(_SET_CHAT)
        write.values["last"] = chains.last_of(change.history)
    if _write_with(store, holds, write, [*change.chains, *filter(None, [change.history])]):
        return new
    # After a lost connection the write may have been made twice, and then failed on itself.
    if read_run(store, new.id) == new and store.write(fence(*holds), Write()):
        return new
    raise _lost(f"run {new.id!r}")


def write_history(
    store: Store, hold: Hold, chat: tuple[str, str], history: Sequence[Link], uses: list[Row]
) -> None:
    """Store the history of a held chat, which is named by its owner and its id."""
    owner, id = chat
    values = {"owner": owner, "chat": id, "last": chains.last_of(history), "updated": time.time()}
    write = Write(rows={"uses": uses}, statements=[_SET_CHAT], values=values)
    if not _write_with(store, [hold], write, [history]):
        raise _lost(f"chat {id!r}")


def _write_with(
    store: Store, holds: Sequence[Hold], write: Write, needed: Sequence[Sequence[Link]]
) -> bool:
    """Make a write, with the links that the store lacks of these chains."""
    if not needed:
        return store.write(fence(*holds), write)
    for tries_left in range(5, -1, -1):
        lacking = (link for chain in needed for link in chains.unstored(store, chain))
        write.rows["texts"] = list(dict.fromkeys(lacking))
        try:
            return store.write(fence(*holds), write)
        except ConflictError:  # A link that was there has just gone with another run.
            if not tries_left:
                raise
    raise AssertionError


def _lost(what: str) -> JournalError:
    return RunBusyError(
        f"This process no longer holds the {what}: it stood still or was cut off, and another has"
        " taken over. Nothing more was started here. Make the same call again to get the result."
    )

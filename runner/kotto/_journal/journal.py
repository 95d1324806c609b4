"""`Journal`: starting, reading, deciding on and removing kept runs and chats."""

import os
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from kotto._conversation.exchange import Request
from kotto._engine.concurrency.runtimes import in_thread
from kotto._engine.records.decisions import Verdict, decision_for
from kotto._engine.records.run_info import RunInfo, RunStatus, checked_id
from kotto._engine.scoping.enablements import Resumable
from kotto._errors import JournalError, UsageError
from kotto._journal import deciding, listing, logs, purging, requests, rows
from kotto._journal.chat_memory import ChatMemory
from kotto._journal.holding import JournalRun
from kotto._journal.locks import TO_RUN
from kotto._journal.stores.choice import location_of, store_at
from kotto._loop.events import Event
from kotto._loop.public import public_events

if TYPE_CHECKING:
    from kotto._journal.chat import JournalChat


class Journal:
    """Keeps runs and chats, so that they can wait for a person and survive a crash.

    Each method that waits for the store has an async twin, whose name starts with `a`.

    Args:
        path: A SQLite file, which the processes of one machine may share, or a `postgresql://` URL,
            for any number of machines. The file or the tables are made on first use.

    Attributes:
        path: The file, or None on Postgres.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"A journal is at a path or a URL, not at a {type(path).__name__}.")
        location = location_of(os.fspath(path))
        self._store = store_at(location)
        self.path = location if isinstance(location, Path) else None

    def __repr__(self) -> str:
        return f"Journal({self._store.name!r})"

    def run(self, id: str, /, *, owner: str | None = None) -> Resumable:
        """Return what to add to `using`, to keep that call under this id.

        The same call with the same id goes on where the run stopped. Once the run is done, it
        returns the stored value.

        Args:
            owner: Whose run it is. In a journal's chat, it is the chat's owner's.
        """
        return JournalRun(self._store, checked_id(id), _checked_owner(owner) or "")

    def chat(self, id: str, /, *using: object, owner: str | None = None) -> "JournalChat":
        """Return the owner's chat of this id, which is blank at first. Nothing is read yet.

        Args:
            *using: Tools, agents and other enablements, as for a `Chat`. They are not stored.
        """
        from kotto._journal.chat import JournalChat  # It loads the engine, which a listing spares.

        id = checked_id(id, "A chat's id", "c-41")
        return JournalChat(ChatMemory(self._store, _checked_owner(owner) or "", id), *using)

    def decide(self, id: str, call_id: str, decision: Verdict, /) -> None:
        """Store the decision on a waiting call. The run goes on when its call is made again.

        Args:
            decision: True runs the call, `Edited(arguments)` runs it with those, False or
                `Feedback("why")` does not, and `Returned(value)` gives its result.
        """
        if not isinstance(call_id, str):
            raise UsageError("Name the call by its id, as in `decide(run.id, call.id, True)`.")
        deciding.decide(self._store, self._known(id), call_id, decision_for(decision))

    def runs(
        self,
        *,
        status: RunStatus | None = None,
        owner: str | None = None,
        chat: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
    ) -> list[RunInfo]:
        """Return the runs that pass all the filters, oldest first.

        Args:
            chat: The id of a chat of that `owner`, or with no owner, of a chat that has none.
            since: Only those that have changed at this time or later.
            limit: Only so many of the newest.
        """
        if status not in (None, *get_args(RunStatus)):
            known = ", ".join(get_args(RunStatus))
            raise UsageError(f"There is no status {status!r}. Choose from: {known}.")
        if not (limit is None or (type(limit) is int and limit >= 0)):
            raise UsageError(f"`limit` is {limit!r}. Give a whole number from 0 up.")
        return self._runs(
            status=status,
            owner=_checked_owner(owner) or (None if chat is None else ""),
            chat=None if chat is None else checked_id(chat, "A chat's id", "c-41"),
            since=None if since is None else _seconds(since, "since"),
            limit=None if limit is None else min(limit, 2**62),
        )

    def events(self, id: str, /) -> list[Event]:
        """Return a run's events, those of nested generations too. Pieces of text are not stored."""
        return public_events(each.event for each in self._log(id))

    def requests(self, id: str, /) -> list[Request]:
        """Return what the model read in each turn of a run, nested generations included."""
        found = self._requests(id)
        if any(each is None for each in found):
            raise requests.not_kept(id)
        return list(filter(None, found))

    def delete(self, id: str, /) -> None:
        """Remove a run with its text. Its id can then be used anew.

        Its exchange stays in its chat, which goes with its last run.
        """
        purging.delete_run(self._store, self._row(id).id, wait=TO_RUN)

    def purge(self, *, owner: str | None = None, before: datetime | None = None) -> int:
        """Remove runs and chats with all their text, and return how many runs went.

        Args:
            owner: All of this owner's. While one of them is held, it raises `RunBusyError`.
            before: Those that last changed before this time, unless they wait or are held. A chat
                goes with its last run.
        """
        store, owner = self._store, _checked_owner(owner)
        if owner is not None and before is None:
            return purging.purge_owner(store, owner) if store.exists() else 0
        if owner is not None or before is None:
            raise UsageError("`purge` needs exactly one of `owner` and `before`.")
        seconds = _seconds(before, "before")
        if not store.exists():
            return 0
        for id in rows.unsummarised_runs(store):
            with suppress(JournalError, UsageError):
                deciding.summarise(store, id)
        return purging.purge_before(store, seconds)

    async def adecide(self, id: str, call_id: str, decision: Verdict, /) -> None:
        """Store the decision on a waiting call. Async `decide`."""
        await in_thread(partial(self.decide, id, call_id, decision))

    async def aruns(
        self,
        *,
        status: RunStatus | None = None,
        owner: str | None = None,
        chat: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
    ) -> list[RunInfo]:
        """Return the runs that pass all the filters, oldest first. Async `runs`."""
        return await in_thread(
            partial(self.runs, status=status, owner=owner, chat=chat, since=since, limit=limit)
        )

    async def aevents(self, id: str, /) -> list[Event]:
        """Return a run's events. Async `events`."""
        return await in_thread(partial(self.events, id))

    async def arequests(self, id: str, /) -> list[Request]:
        """Return what the model read in each turn of a run. Async `requests`."""
        return await in_thread(partial(self.requests, id))

    async def adelete(self, id: str, /) -> None:
        """Remove a run with its text. Async `delete`."""
        await in_thread(partial(self.delete, id))

    async def apurge(self, *, owner: str | None = None, before: datetime | None = None) -> int:
        """Remove runs and chats, and return how many runs went. Async `purge`."""
        return await in_thread(partial(self.purge, owner=owner, before=before))

    # What follows serves kotto's own commands and front ends. Each method waits for the store.

    def _runs(self, **filters: Any) -> list[RunInfo]:
        """Return runs by the filters of `rows.list_runs`."""
        if not self._store.exists():
            return []
        return listing.describe_runs(self._store, rows.list_runs(self._store, **filters))

    def _ids_starting(self, prefix: str) -> list[str]:
        return rows.ids_starting(self._store, prefix) if self._store.exists() else []

    def _info_of(self, id: str) -> RunInfo:
        for run in self._runs(id=checked_id(id)):
            return run
        raise logs.unknown(self._store, id)

    def _log(self, id: str, start: int = 0) -> list[logs.Logged]:
        """Return a run's events from a position on, internal ones too, each with its time."""
        return logs.read_log(self._store, self._row(id), start, histories=False)

    def _all_events(self, id: str) -> list[Event]:
        return [each.event for each in logs.read_log(self._store, self._row(id))]

    def _requests(self, id: str) -> list[Request | None]:
        return requests.read_requests(self._store, self._row(id))

    def _stop(self, id: str) -> None:
        """Cancel a run. One that is under way is only flagged: see `_flagged_to_stop`."""
        deciding.stop(self._store, self._known(id))

    def _flagged_to_stop(self, ids: list[str]) -> list[str]:
        """Return those of the runs under way whose tasks their holder is asked to cancel."""
        return rows.flagged_to_stop(self._store, ids)

    def _known(self, id: str) -> str:
        if not self._store.exists():
            raise logs.unknown(self._store, checked_id(id))
        return checked_id(id)

    def _row(self, id: str) -> rows.RunRow:
        if not (row := rows.read_run(self._store, self._known(id))).status:
            raise logs.unknown(self._store, id)
        return row


def _checked_owner(owner: str | None) -> str | None:
    return None if owner is None else checked_id(owner, "An owner", "user-7")


def _seconds(time: datetime, name: str) -> float:
    if not isinstance(time, datetime):
        raise UsageError(
            f"`{name}` is a {type(time).__name__}. Give a datetime, such as"
            " `datetime.now(UTC) - timedelta(days=30)`."
        )
    try:
        return time.timestamp()
    except (OverflowError, ValueError, OSError):  # `datetime.min` has no local time.
        return (time - datetime(1970, 1, 1)).total_seconds()

"""Removing runs and chats, with every text that only they needed."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from kotto._journal import chains
from kotto._journal.locks import Hold, chat_busy, chat_lock, fence, run_busy, run_lock
from kotto._journal.stores.interface import ConflictError, Row, Store, Write

T = TypeVar("T")

_BATCH = 500
"""Runs in one transaction. Other writers get their turn between two."""
_OF_OWNER = "owner = :owner"
_OLD = (
    "updated < :before AND status <> 'paused'"
    " AND NOT EXISTS (SELECT 1 FROM {questions} WHERE run = id)"
)
_EMPTY = "NOT EXISTS (SELECT 1 FROM {runs} WHERE owner = c.owner AND chat = c.id AND chat <> '')"
_ERASE = (
    "DELETE FROM {events} WHERE run IN :runs",
    "DELETE FROM {questions} WHERE run IN :runs",
    "DELETE FROM {uses} WHERE run IN :runs",
    "DELETE FROM {runs} WHERE id IN :runs",
    # No id has a line break, so the last condition is exact. The others let it use the index.
    "DELETE FROM {chats} WHERE owner IN :owners AND id IN :chats"
    " AND (owner || '\n' || id) IN :pairs",
    chains.DELETE_UNUSED,
)


def purge_owner(store: Store, owner: str) -> int:
    """Remove all that an owner has, and return the number of runs. Refuse while any is held."""
    count = 0
    while True:  # A message may arrive meanwhile, and would keep its chat's history alive.
        runs = store.read(f"SELECT id FROM {{runs}} WHERE {_OF_OWNER}", owner=owner)
        chats = store.read(f"SELECT owner, id FROM {{chats}} WHERE {_OF_OWNER}", owner=owner)
        if not (runs or chats):
            store.scrub()
            return count
        for batch in _batches(runs):
            _refuse_held(store, {run_lock(id): id for (id,) in batch}, run_busy)
        for batch in _batches(chats):
            _refuse_held(store, {chat_lock(*chat): chat[1] for chat in batch}, chat_busy)
        count += _remove_all(store, runs, _OF_OWNER, owner=owner)
        _remove_chats(store, chats, math.inf)


def purge_before(store: Store, before: float) -> int:
    """Remove the runs that last changed before a time, unless they wait or are held."""
    runs = store.read(f"SELECT id FROM {{runs}} WHERE {_OLD}", before=before)
    count = _remove_all(store, runs, _OLD, before=before)
    old = f"SELECT owner, id FROM {{chats}} c WHERE updated < :before AND {_EMPTY}"
    _remove_chats(store, store.read(old, before=before), before)
    store.scrub()
    return count


def delete_run(store: Store, id: str, *, wait: float) -> None:
    """Remove a run, and its chat if it was the last one there."""
    hold = Hold(store)
    try:
        hold.take_run(id, wait=wait)
        chats = store.read("SELECT owner, chat FROM {runs} WHERE id = :id AND chat <> ''", id=id)
        _erase(store, hold, [id], [])
    finally:
        hold.release()
    _remove_chats(store, chats, math.inf)
    store.scrub()


def _refuse_held(store: Store, ids: dict[str, str], busy: Callable[[str], Exception]) -> None:
    if held := store.locked(ids):
        time.sleep(0.05)  # A listing takes a lock for an instant, to see whether it is free.
        for name in store.locked(held):
            raise busy(ids[name])


def _remove_all(store: Store, runs: Sequence[Row], condition: str, **values: Any) -> int:
    count = 0
    for batch in _batches(runs):
        hold = Hold(store)
        try:
            ids = {run_lock(id): id for (id,) in batch}
            free = [ids[name] for name in hold.take_free(ids)]
            still = f"SELECT id FROM {{runs}} WHERE id IN :ids AND {condition}"
            doomed = [id for (id,) in store.read(still, ids=free, **values)]
            count += len(doomed) * _erase(store, hold, doomed, [])
        finally:
            hold.release()
    return count


def _remove_chats(store: Store, chats: Sequence[Row], before: float) -> None:
    """Remove those of the chats that are free, have no run, and last changed before a time."""
    still = (
        "SELECT owner, id, digest FROM {chats} c WHERE owner IN :owners AND id IN :chats"
        f" AND updated < :before AND {_EMPTY}"
    )
    for batch in _batches(chats):
        hold = Hold(store)
        try:
            free = hold.take_free([chat_lock(*chat) for chat in batch])
            rows = store.read(still, before=before, **_chat_keys(batch))
            _erase(store, hold, [], [row for row in rows if chat_lock(row[0], row[1]) in free])
        finally:
            hold.release()


def _erase(store: Store, hold: Hold, runs: list[str], chats: Sequence[Row]) -> bool:
    if not (runs or chats):
        return False
    used = store.read("SELECT digest FROM {uses} WHERE run IN :runs", runs=runs)
    digests = list({row[-1] for row in (*used, *chats) if row[-1]})
    while store.write(fence(hold), Write()):
        try:
            store.transact(_ERASE, runs=runs, digests=digests, **_chat_keys(chats))
        except ConflictError:
            continue  # A new run has just come to need one of the texts.
        return True
    return False


def _chat_keys(chats: Sequence[Row]) -> dict[str, list[str]]:
    return {
        "owners": list({chat[0] for chat in chats}),
        "chats": list({chat[1] for chat in chats}),
        "pairs": [f"{chat[0]}\n{chat[1]}" for chat in chats],
    }


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _BATCH] for at in range(0, len(items), _BATCH))

"""The store at a path or an address. A process has one for each, so journals share connections."""

import copyreg
import re
from pathlib import Path
from weakref import WeakValueDictionary

from kotto._errors import UsageError
from kotto._extras import needs
from kotto._host.locks import Lock
from kotto._journal.stores.interface import Store

_POSTGRES = re.compile(r"(?i)postgres(?:ql)?(?:\+\w+)?://")
# `Path` turns "//" into "/". Taken for a file, any of these would put a password in its name.
_NO_FILE = re.compile(r"[A-Za-z][\w+.-]+:/|(?:host|hostaddr|dbname|user|password|service)=")

_stores: WeakValueDictionary[Path | str, Store] = WeakValueDictionary()
_lock = Lock()


def location_of(given: str) -> Path | str:
    """Return a file's absolute path, or the URL of a Postgres database."""
    if scheme := _POSTGRES.match(text := given.strip()):
        return f"postgresql://{text[scheme.end() :]}"
    if text in ("", ":memory:") or "\0" in text or _NO_FILE.match(text):
        raise UsageError(
            'A journal is a file or a Postgres database. Give a path, such as "runs.db", or a URL'
            ' as text, such as "postgresql://app@localhost/shop".'
        )
    return Path(given).expanduser().resolve()


def store_at(location: Path | str) -> Store:
    """Return the store, which connects when it is first used."""
    with _lock:
        if (store := _stores.get(location)) is None:
            store = _stores[location] = _new_store(location)
            # What holds a store can then be sent to another process, which opens its own.
            copyreg.pickle(type(store), lambda each: (store_at, (each.location,)))
        return store


def _new_store(location: Path | str) -> Store:
    if isinstance(location, Path):
        from kotto._journal.stores.sqlite import SqliteStore

        return SqliteStore(location)
    try:
        from kotto._journal.stores.postgres import PostgresStore
    except ImportError as error:
        raise UsageError(f"{needs('A journal on Postgres', 'postgres')} ({error})") from None
    return PostgresStore(location)

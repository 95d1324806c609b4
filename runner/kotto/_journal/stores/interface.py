"""What a store does: it runs SQL, commits a write only for the holder, and keeps the locks.

Every method blocks, may be called from any thread, and raises `JournalError` for a fault of the
database. SQL is written once for both stores: `{runs}` is a table, `:name` is a parameter, and
`IN :name` takes a list.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from kotto._errors import JournalError

FORMAT = 2
COLUMNS = {
    "runs": (),
    "chats": (),
    "texts": ("digest", "parent", "text"),
    "uses": ("run", "digest"),
    "events": ("run", "number", "time", "event"),
    "questions": ("run", "key", "position", "question"),
}
"""The tables, in the order of their foreign keys, with the columns of `Write.rows`."""
ON_CONFLICT = {
    "texts": "ON CONFLICT DO NOTHING",
    "uses": "ON CONFLICT DO NOTHING",
    "questions": "ON CONFLICT (run, key) DO UPDATE"
    " SET position = excluded.position, question = excluded.question",
}

Row: TypeAlias = tuple[Any, ...]


@dataclass
class Write:
    """One atomic change. Each statement has `{allowed}` among its conditions."""

    guard: str | None = None
    """A statement that must change one row, or else nothing is written."""
    rows: dict[str, list[Row]] = field(default_factory=dict)
    """What to insert, by table."""
    statements: list[str] = field(default_factory=list)
    """They must not touch a row that another part of the write does."""
    values: dict[str, Any] = field(default_factory=dict)


class ConflictError(JournalError):
    """A write and a deletion met over the same shared text. Planning it again will succeed."""


class Store(Protocol):
    location: Path | str
    """The path or the whole URL."""
    name: str
    """The path or the address, without a password."""

    def exists(self) -> bool:
        """Return False if nothing was ever stored, so that reading need not make a file."""

    def read(self, query: str, **values: Any) -> list[Row]:
        """Return the rows of a query."""

    def write(self, holders: Mapping[str, int], write: Write) -> bool:
        """Commit durably. Return False, having changed nothing, if a lock or the guard has failed.

        After a lost connection the write is sent again, so its guard may fail on its own effect.

        Args:
            holders: How many locks each of these holders must still have.
        """

    def transact(self, statements: Sequence[str], **values: Any) -> None:
        """Run statements that need no fence in one transaction, which no other such overlaps."""

    def scrub(self) -> None:
        """Remove what deleted rows have left in the store's files, where a client can."""

    def lock(self, holder: str, names: Collection[str]) -> set[str]:
        """Take those of the locks that are free, without waiting, and return their names."""

    def locked(self, names: Collection[str]) -> set[str]:
        """Return those of the names that a live holder has locked."""

    def unlock(self, holder: str) -> None:
        """Give up all of a holder's locks. It never fails, and may be repeated."""


def new_holder() -> str:
    return os.urandom(12).hex()


def newer_format(name: str, found: int) -> JournalError:
    return JournalError(
        f"The journal {name} has format {found}, and this release reads formats up to {FORMAT}."
        " Upgrade kotto."
    )

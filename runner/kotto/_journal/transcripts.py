"""Histories as chains. A link holds one exchange of a journal's chat, or else one message."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kotto._conversation.history import (
    Exchange,
    History,
    append_exchange,
    read_messages,
    write_messages,
)
from kotto._conversation.messages import Message
from kotto._journal import chains
from kotto._journal.chains import Link


class Source(NamedTuple):
    """Where an exchange is from, so that a resumed run can replace it."""

    run: str = ""
    mark: str = ""
    """The digest by which the run's log knows it. Empty for what a crashed run had done."""
    at: int = 0
    """How many events the run had."""


class Entry(NamedTuple):
    source: Source
    messages: tuple[Message, ...]


@dataclass(frozen=True)
class Transcript:
    owner: str = ""
    links: Sequence[Link] = ()
    entries: Sequence[Entry] = ()
    """One for each link."""

    @cached_property
    def history(self) -> History:
        return History(tuple(message for entry in self.entries for message in entry.messages))

    def as_stored(self, links: Sequence[Link]) -> "Transcript":
        """Return the transcript of these links. Those that this one has are not decoded again."""
        known = self.entries if links[: len(self.links)] == self.links else ()
        return Transcript(self.owner, links, [*known, *map(_read, links[len(known) :])])

    def adding(
        self, exchange: Exchange, source: Source, replacing: Collection[str] = ()
    ) -> "Transcript":
        """Return it with an exchange at the end, and without those of its run that have a mark."""
        old = [e for e in self.entries if e.source.run == source.run and e.source.mark in replacing]
        if source.mark and [each.source.mark for each in old] == [source.mark]:
            return self
        at = next((at for at, each in enumerate(self.entries) if old and each is old[0]), None)
        moved = [] if at is None else [each for each in self.entries[at:] if each not in old]
        before = self if at is None else Transcript(self.owner, self.links[:at], self.entries[:at])
        history = History((*before.history, *(m for each in moved for m in each.messages)))
        added = append_exchange(history, exchange).messages[len(history) :]
        entries = [*moved, Entry(source, added)]
        links = chains.extended(before.links, map(_write, entries), self.owner)
        return Transcript(self.owner, links, [*before.entries, *entries])

    def chain_of(self, messages: tuple[Message, ...]) -> list[Link]:
        """Return a chain for any history. It shares the links of this one as far as it can."""
        shared = start = 0
        for entry in self.entries:
            if messages[start : start + len(entry.messages)] != entry.messages:
                break
            shared, start = shared + 1, start + len(entry.messages)
        texts = (dumps({"messages": [each]}) for each in write_messages(messages[start:]))
        return chains.extended(self.links[:shared], texts, self.owner)


dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
"""It writes ASCII, which any store takes, whatever NUL or lone surrogate a text holds."""


def _write(entry: Entry) -> str:
    return dumps({"source": entry.source, "messages": write_messages(entry.messages)})


def _read(link: Link) -> Entry:
    data = json.loads(link.text)
    return Entry(Source(*data.get("source", ())), read_messages(data["messages"]))

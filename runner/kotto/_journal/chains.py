"""Lists of texts, stored so that those which start alike share their rows.

Each link's digest covers its parent's, so the last digest names the whole list. A history that has
grown by one message costs one more row. Two owners never share a link.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kotto._journal.stores.interface import Store

# As a subquery, the step to the parent always uses the index, whatever the planner's statistics.
_UP = (
    "UNION SELECT (SELECT parent FROM {{texts}} WHERE digest = {0}.digest) FROM {0}"
    " WHERE digest IS NOT NULL"
)
_READ = (
    "WITH RECURSIVE chain (digest) AS (SELECT digest FROM {texts} WHERE digest = :last"
    f" {_UP.format('chain')} AND digest <> :known)"
    " SELECT digest, (SELECT parent FROM {texts} WHERE digest = chain.digest),"
    " (SELECT text FROM {texts} WHERE digest = chain.digest)"
    " FROM chain WHERE digest <> :known"
)
DELETE_UNUSED = (
    "WITH RECURSIVE freed (digest) AS (SELECT digest FROM {texts} WHERE digest IN :digests"
    f" {_UP.format('freed')}),"
    " needed (digest) AS (SELECT digest FROM freed"
    " WHERE EXISTS (SELECT 1 FROM {uses} WHERE digest = freed.digest)"
    " OR EXISTS (SELECT 1 FROM {chats} WHERE digest = freed.digest)"
    " OR EXISTS (SELECT 1 FROM {texts} WHERE parent = freed.digest"
    " AND digest NOT IN (SELECT digest FROM freed WHERE digest IS NOT NULL))"
    f" {_UP.format('needed')})"
    " DELETE FROM {texts}"
    " WHERE digest IN (SELECT digest FROM freed EXCEPT SELECT digest FROM needed)"
)
"""Deletes what nothing needs of the chains that end in `digests`."""


class Link(NamedTuple):
    digest: str
    parent: str | None
    text: str


def extended(chain: Sequence[Link], texts: Iterable[str], owner: str) -> list[Link]:
    links = list(chain)
    for text in texts:
        parent = last_of(links)
        digest = hashlib.sha256(f"{parent}\0{owner}\0{text}".encode()).hexdigest()[:40]
        links.append(Link(digest, parent, text))
    return links


def last_of(chain: Sequence[Link]) -> str | None:
    return chain[-1].digest if chain else None


def unstored(store: Store, chain: Sequence[Link]) -> Sequence[Link]:
    """Return the end of a chain that the store lacks. A stored link has all its ancestors."""
    end, step = len(chain), 32
    while end:
        start = max(end - step, 0)
        digests = [link.digest for link in chain[start:end]]
        found = store.read("SELECT digest FROM {texts} WHERE digest IN :digests", digests=digests)
        if found:
            return chain[start + len(found) :]
        end, step = start, step * 8
    return chain


def read_chain(store: Store, last: str | None, known: Sequence[Link] = ()) -> list[Link]:
    """Return the chain that ends in a digest. Raise `LookupError` if a link is missing.

    Args:
        known: A chain that this one may extend, which then is not read again.
    """
    stop = last_of(known)
    rows = [] if last in (None, stop) else store.read(_READ, last=last, known=stop or "")
    links, chain = {row[0]: Link(*row) for row in rows}, []
    while last not in (None, stop):
        chain.append(links.pop(last))
        last = chain[-1].parent
    return [*(known if last else ()), *reversed(chain)]

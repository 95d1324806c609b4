"""An index of tools: BM25 on SQLite's FTS5, and nearness of vectors if there is an embedder."""

import heapq
import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

from kotto._errors import MisuseError
from kotto._host.locks import Lock
from kotto._search import words

Vector: TypeAlias = tuple[float, ...]

MAX_QUERY_CHARS = 4000
"""Of a longer query, the start and the end count: a request stands before or after its data."""
FUSED = 50
"""How many of each ranking's best are merged."""
_RANK_OFFSET = 10
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"


class Entry(NamedTuple):
    """What is searched of one tool."""

    name: str
    description: str
    details: str
    """The names, descriptions and allowed values of its parameters, and its agent's name."""

    @property
    def text(self) -> str:
        """What an embedder is given."""
        return f"{' '.join(words.split(self.name))}: {self.description} {self.details}".strip()


class Index:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._lock = Lock()
        self._vectors: list[tuple[object, list[Vector]]] = []
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(
            "CREATE VIRTUAL TABLE tools USING"
            f" fts5(name, description, details, content='', tokenize=\"{_TOKENIZER}\")"
        )
        with self._database:
            self._database.executemany(
                "INSERT INTO tools (rowid, name, description, details) VALUES (?, ?, ?, ?)",
                (
                    (at, *(" ".join(words.keywords(text)) for text in entry))
                    for at, entry in enumerate(entries)
                ),
            )

    def __del__(self) -> None:
        self._database.close()

    def by_words(self, query: str, most: int) -> list[int]:
        """Return the positions of the entries that share a word with the query, best first."""
        match = " OR ".join(f'"{word}"' for word in dict.fromkeys(words.keywords(query)))
        if not match:
            return []
        with self._lock:
            rows = self._database.execute(
                "SELECT rowid FROM tools WHERE tools MATCH ?"
                " ORDER BY bm25(tools, 2, 2, 1), rowid LIMIT ?",
                (match, most),
            )
            return [at for (at,) in rows]

    def vectors_by(self, embedder: object) -> list[Vector] | None:
        """Return the entries' vectors, if this embedder has given them before."""
        return next((vectors for by, vectors in self._vectors if by == embedder), None)

    def keep_vectors(self, embedder: object, vectors: list[Vector]) -> None:
        self._vectors = [(embedder, vectors), *self._vectors[:1]]


@lru_cache(maxsize=8)
def index_of(entries: tuple[Entry, ...]) -> Index:
    """Return the index. A server that makes its agents anew for each request still shares one."""
    return Index(entries)


def shortened(query: str) -> str:
    half = MAX_QUERY_CHARS // 2
    return query if len(query) <= MAX_QUERY_CHARS else f"{query[:half]}\n{query[-half:]}"


def unit_vectors(given: Any, count: int, like: Sequence[Vector] = ()) -> list[Vector]:
    """Return what an embedder gave for `count` texts, scaled to length 1, or raise `UsageError`."""
    try:
        vectors = [tuple(map(float, each)) for each in given]
    except (TypeError, ValueError):
        vectors = []
    lengths = [math.hypot(*each) for each in vectors]
    sizes = {len(each) for each in (*vectors, *like[:1])}
    if len(vectors) != count or len(sizes) > 1 or 0 in sizes or not math.isfinite(sum(lengths)):
        raise MisuseError(
            f"`embed` was given {count} texts, and returned no such number of vectors. Return a"
            " list of finite numbers for each text, all of one length."
        )
    return [tuple(x / (n or 1) for x in each) for each, n in zip(vectors, lengths, strict=True)]


def by_meaning(vectors: Sequence[Vector], query: Vector, most: int) -> list[int]:
    """Return the positions of the nearest vectors. For unit vectors, that is the cosine's order."""
    distances = list(map(math.dist, vectors, repeat(query)))
    known = (at for at, vector in enumerate(vectors) if any(vector)) if any(query) else ()
    return heapq.nsmallest(most, known, key=distances.__getitem__)


def fuse(rankings: Iterable[Sequence[int]]) -> list[int]:
    """Return one ranking, by reciprocal rank fusion."""
    scores: Counter[int] = Counter()
    for ranking in rankings:
        scores.update({at: 1 / (_RANK_OFFSET + rank) for rank, at in enumerate(ranking, 1)})
    return [at for at, _ in scores.most_common()]

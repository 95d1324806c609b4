"""The tables. Each step brings a store to the format that it is listed under."""

# A row of `texts` is one link of a chain. Its digest covers its parent's, so that one digest names
# a whole history, and histories that start alike share their rows. `uses` keeps a chain alive.
_SHARED = (
    "CREATE TABLE {texts} (digest {key} PRIMARY KEY, parent {key} REFERENCES {texts},"
    " text TEXT NOT NULL)",
    "CREATE INDEX {texts}_by_parent ON {texts} (parent)",
    "CREATE TABLE {uses} (run {key} NOT NULL, digest {key} NOT NULL REFERENCES {texts},"
    " PRIMARY KEY (run, digest)){clustered}",
    "CREATE INDEX {uses}_by_digest ON {uses} (digest)",
    "CREATE TABLE {chats} (owner {key} NOT NULL, id {key} NOT NULL,"
    " digest {key} REFERENCES {texts}, updated DOUBLE PRECISION NOT NULL,"
    " PRIMARY KEY (owner, id)){clustered}",
    "CREATE INDEX {chats}_by_digest ON {chats} (digest)",
    "CREATE TABLE {questions} (run {key} NOT NULL, key {key} NOT NULL, position INTEGER NOT NULL,"
    " question TEXT NOT NULL, PRIMARY KEY (run, key))",
    # No index covers a column that every commit changes.
    "CREATE INDEX {runs}_by_start ON {runs} (started, id)",
    "CREATE INDEX {runs}_by_owner ON {runs} (owner, started, id)",
    "CREATE INDEX {runs}_by_status ON {runs} (status, started, id)",
    "CREATE INDEX {runs}_by_chat ON {runs} (owner, chat, started, id) WHERE chat <> ''",
)
_RUNS = (
    "id {key} PRIMARY KEY, agent TEXT NOT NULL, status {key} NOT NULL,"
    " started DOUBLE PRECISION NOT NULL"
)
_MORE_OF_RUNS = (
    "owner {key} NOT NULL DEFAULT ''",
    "chat {key} NOT NULL DEFAULT ''",
    "updated DOUBLE PRECISION NOT NULL DEFAULT 0",
    "length INTEGER NOT NULL DEFAULT 0",
    "writer TEXT NOT NULL DEFAULT ''",
    "summary TEXT",
    "stopping INTEGER NOT NULL DEFAULT 0",
)
# Events are text, because `jsonb` refuses "\u0000".
_EVENTS = (
    "CREATE TABLE {events} (run {key} NOT NULL, number INTEGER NOT NULL,"
    " time DOUBLE PRECISION NOT NULL, event TEXT NOT NULL, PRIMARY KEY (run, number))"
)

SQLITE = {
    1: (f"CREATE TABLE {{runs}} ({_RUNS})", _EVENTS),
    2: (
        *(f"ALTER TABLE {{runs}} ADD COLUMN {column}" for column in _MORE_OF_RUNS),
        # A summary needs the run's events folded, so it is left to whoever first asks for it.
        "UPDATE {runs} SET (length, updated) = (SELECT number + 1, time FROM {events}"
        " WHERE run = id ORDER BY number DESC LIMIT 1) WHERE id IN (SELECT run FROM {events})",
        *_SHARED,
    ),
}
POSTGRES: dict[int, tuple[str, ...]] = {
    2: (
        f"CREATE TABLE {{runs}} ({', '.join([_RUNS, *_MORE_OF_RUNS])})",
        _EVENTS,
        *_SHARED,
        "CREATE TABLE {leases} (name {key} PRIMARY KEY, holder {key} NOT NULL,"
        " expires TIMESTAMPTZ NOT NULL)",
        "CREATE INDEX {leases}_by_holder ON {leases} (holder)",
        "CREATE TABLE {format} (version INTEGER NOT NULL)",
        "INSERT INTO {format} VALUES (0)",
    ),
}


def steps_after(version: int, steps: dict[int, tuple[str, ...]]) -> list[str]:
    return [statement for to, step in steps.items() if to > version for statement in step]

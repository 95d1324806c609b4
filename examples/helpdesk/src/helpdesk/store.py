"""The shop's database. It knows nothing of models."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal
from uuid import uuid4


@dataclass
class Order:
    id: int
    item: str
    cents: int
    status: Literal["packed", "shipped", "delivered", "refunded"]


@dataclass
class Message:
    """What a user wrote, and what came of it."""

    id: str
    user: str
    text: str
    answer: str = ""
    status: Literal["open", "waiting", "answered", "failed"] = "open"


@dataclass
class Session:
    """One request's connection and user."""

    db: sqlite3.Connection
    user: str
    admin: bool

    def orders(self) -> dict[int, Order]:
        query = "SELECT id, item, cents, status FROM orders WHERE customer = ?"
        return {row[0]: Order(*row) for row in self.db.execute(query, [self.user])}

    def refund(self, order: Order, key: str) -> bool:
        """Pay an order back, at most once. Return False if it was paid under another key."""
        with self.db:
            row = order.id, order.cents, key
            self.db.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", row)
            self.db.execute("UPDATE orders SET status = 'refunded' WHERE id = ?", [order.id])
        query = "SELECT 1 FROM refunds WHERE order_id = ? AND call_key = ?"
        return self.db.execute(query, [order.id, key]).fetchone() is not None

    def cents_refunded(self) -> int:
        return int(self.db.execute("SELECT total(cents) FROM refunds").fetchone()[0])

    def ship(self, order: int) -> bool:
        with self.db:
            query = "UPDATE orders SET status = 'shipped' WHERE id = ? AND status = 'packed'"
            return self.db.execute(query, [order]).rowcount == 1

    def messages(self) -> list[Message]:
        query = "SELECT id, user, text, answer, status FROM messages WHERE user = ? ORDER BY rowid"
        return [Message(*row) for row in self.db.execute(query, [self.user])]

    def add_message(self, text: str) -> Message:
        message = Message(uuid4().hex, self.user, text)
        with self.db:
            row = message.id, message.user, text
            self.db.execute("INSERT INTO messages (id, user, text) VALUES (?, ?, ?)", row)
        return message

    def history(self) -> str | None:
        query = "SELECT history FROM users WHERE id = ?"
        history: str | None = self.db.execute(query, [self.user]).fetchone()[0]
        return history

    def dollars_today(self, but: Message) -> float:
        """Return what today's other messages cost. A budget counts its own run's turns itself."""
        query = "SELECT total(dollars) FROM costs WHERE user = ? AND day = date() AND message != ?"
        return float(self.db.execute(query, [self.user, but.id]).fetchone()[0])

    def save(self, message: Message, history: str, dollars: float) -> None:
        with self.db:
            row = message.answer, message.status, message.id
            self.db.execute("UPDATE messages SET answer = ?, status = ? WHERE id = ?", row)
            self.db.execute("UPDATE users SET history = ? WHERE id = ?", [history, self.user])
            cost = self.user, message.id, dollars
            self.db.execute("INSERT INTO costs VALUES (?, ?, date(), ?)", cost)


class Store:
    def __init__(self, file: Path) -> None:
        self.file = file
        with closing(sqlite3.connect(file)) as db:
            db.executescript(files("helpdesk").joinpath("schema.sql").read_text("utf-8"))

    @contextmanager
    def session(self, user: str) -> Iterator[Session]:
        """Open a connection for this user, or raise `PermissionError` if there is none such."""
        with closing(sqlite3.connect(self.file)) as db:
            row = db.execute("SELECT admin FROM users WHERE id = ?", [user]).fetchone()
            if row is None:
                raise PermissionError("There is no such user.")
            yield Session(db, user, admin=bool(row[0]))

    def message(self, id: str) -> Message:
        with closing(sqlite3.connect(self.file)) as db:
            query = "SELECT id, user, text, answer, status FROM messages WHERE id = ?"
            return Message(*db.execute(query, [id]).fetchone())

    def unfinished(self) -> list[str]:
        with closing(sqlite3.connect(self.file)) as db:
            query = "SELECT id FROM messages WHERE status IN ('open', 'waiting') ORDER BY rowid"
            return [id for (id,) in db.execute(query)]

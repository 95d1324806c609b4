"""The shop's database. It knows nothing of models."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from sqlalchemy import Engine, text

USERS, ADMINS = {"customer-1", "customer-2", "manager"}, {"manager"}


@dataclass
class Order:
    id: int
    item: str
    cents: int
    status: Literal["packed", "shipped", "delivered", "refunded"]


@dataclass
class Account:
    """What one user can do in the shop."""

    db: Engine
    user: str

    def orders(self) -> dict[int, Order]:
        query = text("SELECT id, item, cents, status FROM orders WHERE customer = :user ORDER BY 1")
        with self.db.connect() as db:
            return {row.id: Order(*row) for row in db.execute(query, {"user": self.user})}

    def refund(self, order: Order, key: str) -> bool:
        """Pay an order back, at most once. Return False if it was paid under another key."""
        row = {"id": order.id, "cents": order.cents, "key": key}
        with self.db.begin() as db:
            db.execute(
                text("INSERT INTO refunds VALUES (:id, :cents, :key) ON CONFLICT DO NOTHING"), row
            )
            db.execute(text("UPDATE orders SET status = 'refunded' WHERE id = :id"), row)
            return bool(
                db.scalar(text("SELECT call_key = :key FROM refunds WHERE order_id = :id"), row)
            )

    def cents_refunded(self) -> int:
        with self.db.connect() as db:
            return int(db.scalar(text("SELECT sum(cents) FROM refunds")) or 0)

    def ship(self, order: int) -> bool:
        query = "UPDATE orders SET status = 'shipped' WHERE id = :id"
        query += " AND status IN ('packed', 'shipped')"  # So that it is safe to do again.
        with self.db.begin() as db:
            return db.execute(text(query), {"id": order}).rowcount == 1


def create_tables(engine: Engine) -> None:
    with engine.begin() as db:
        for statement in files("helpdesk").joinpath("schema.sql").read_text("utf-8").split(";"):
            db.execute(text(statement))

"""An agent and typed prompts to serve over MCP."""

import asyncio
import itertools
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Literal

from pydantic import BaseModel, Field, SecretStr

import kotto
from kotto import Feedback, Use, use

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8)


class Paper(Enum):
    MATT = "matt"
    GLOSS = "gloss"


@dataclass
class Order:
    paper: Paper
    due: date  # When it must be ready.
    copies: int = 1
    weekday: int = field(init=False, default=0)


class Receipt(BaseModel):
    total_cents: int = Field(alias="totalCents")


class Studio:
    """Print photographs."""

    orders: Use[int] = 0  # How many were taken.
    logo: Use[kotto.Image] = kotto.Image.from_bytes(PNG)

    def __init__(self):
        self.shredded, self.waiting, self.cancelled = [], threading.Event(), threading.Event()

    @property
    @use
    def broken(self) -> int:
        raise OSError("no sensor")

    @use
    def order(self, order: Order) -> Order:
        """Take an order."""
        if order.copies > 9:
            raise Feedback("At most 9 copies.")
        assert order.paper in Paper
        order.weekday, before = order.due.weekday(), self.orders
        time.sleep(0.005)
        self.orders = before + 1
        return order

    @use(read_only=True)
    def sizes(self) -> Iterator[int]:
        yield from (10, 13)

    @use(idempotent=True)
    def receipt(self) -> Receipt:
        return Receipt(totalCents=250)

    @use
    def proof(self) -> kotto.Image:
        return kotto.Image.from_bytes(PNG)

    @use
    def terms(self) -> kotto.Document:
        return kotto.Document.from_bytes(b"No refunds.", name="our terms.txt")

    @use
    def greet(self, name: str) -> str:
        print("greeting", name)
        return f"Hello, {name}."

    @use(confirm=True)
    def shred(self, page: int) -> None:
        self.shredded.append(page)

    @use
    def misbehave(self, how: Literal["raise", "quit", "lie", "exit", "pause", "flood"]) -> int:
        errors = {"raise": KeyError("ink"), "quit": SystemExit(1), "exit": kotto.Exit(7)}
        if error := {**errors, "pause": kotto.Pause()}.get(how):
            raise error
        return "seven" if how == "lie" else itertools.repeat("x" * 1000, 5000)

    @use
    def files(self) -> list[str]:
        return ["caf\udce9.png"]

    @use
    async def give_up(self) -> None:
        (task := asyncio.create_task(asyncio.sleep(60))).cancel()
        await task

    @use(timeout=0.05)
    async def dawdle(self) -> None:
        await asyncio.sleep(60)

    @use
    async def wait(self) -> None:
        self.waiting.set()
        try:
            await asyncio.sleep(60)
        finally:
            self.cancelled.set()


@dataclass
class Photo:
    subject: str  # What it shows.


class Caption(kotto.Prompt[Photo, str, Literal["blurred"]]):
    """Write a caption for a photograph of {{subject}}."""


class Count(kotto.Prompt[str, int]):
    """Count the people in: {{input}}"""


class Vault:
    """Keep the takings."""

    def __init__(self):
        self.paid = []

    @use(confirm=True)
    def pay(self, pin: SecretStr, cents: int) -> None:
        self.paid.append((pin.get_secret_value(), cents))

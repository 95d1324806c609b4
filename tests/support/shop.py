"""Marked declarations that many of the runner's tests share."""

import asyncio
import threading
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from kotto import Exit, Feedback, Interrupt, Use, schema, use


@schema
@dataclass
class Answer:
    text: str
    confidence: float  # From 0 to 1.


@schema
@dataclass
class Plan:
    steps: str  # How you will work it out.


@schema
@dataclass
class Review:
    sound: bool


@schema
class Size(Enum):
    SMALL = "s"
    LARGE = "l"


@dataclass
class Unmarked:
    n: int


@dataclass
class Item:
    name: str
    size: Literal["small", "large"] = "small"


@use
def look_up(topic: str) -> str:
    """Find a fact."""
    return f"a fact about {topic}"


@use(name="double")
async def twice(n: int) -> int:
    await asyncio.sleep(0)
    return 2 * n


def not_a_tool(n: int) -> int:
    return n


class Till:
    """Keep the till."""

    def __init__(self):
        self.log = []
        self.threads = []

    @use
    def add(self, n: int) -> int:
        self.log.append(n)
        self.threads.append(threading.current_thread())
        return sum(self.log)

    @use
    async def add_later(self, n: int) -> int:
        await asyncio.sleep(0)
        return self.add(n)

    @use
    def sell(self, items: list[Item]) -> None:
        self.log += items

    @use(confirm=True)
    def refund(self, n: int) -> None:
        self.log.append(-n)

    @use
    def close(self, how: Literal["exit", "feedback", "interrupt", "crash"]) -> None:
        raise {
            "exit": Exit(sum(self.log)),
            "feedback": Feedback("the till is still open"),
            "interrupt": Interrupt(OSError("drawer jammed")),
            "crash": KeyError("float"),
        }[how]

    def empty(self):
        self.log.clear()


class Doer:
    """Its one tool does whatever a test gives it."""

    def __init__(self, action):
        self.action = action

    @use
    def act(self) -> object:
        return self.action()


class Basket:
    items: Use[list[str]]  # What is in the basket.
    owner: Use[str] = "a regular"
    secret: str = "hidden-code"

    def __init__(self):
        self.items = []

    @use
    @property
    def count(self) -> int:
        """How many items there are."""
        return len(self.items)

    @use
    def put(self, item: str) -> None:
        self.items.append(item)

    @use
    def wait(self) -> None: ...

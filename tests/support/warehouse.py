"""The agent that workers run. Files in their folder stand for the outside world."""

import os
import time
from pathlib import Path

import kotto
from kotto import Use, use
from support.cluster import plan


def did(what: str) -> None:
    """Note an effect and its process. While the file `hold-WHAT` exists, stay inside it."""
    with open("world", "a") as file:
        file.write(f"{what} {os.getpid()}\n")
    while Path(f"hold-{what}").exists():
        time.sleep(0.02)


class Warehouse:
    """Ship orders."""

    shipped: Use[int] = 0

    def __init__(self) -> None:
        self.calls = 0

    @use
    def ship(self, order: str) -> None:
        did(order)
        self.shipped, self.calls = self.shipped + 1, self.calls + 1

    @use(read_only=True)
    def look(self, shelf: str, size: int = 1) -> str:
        did(shelf)
        return "x" * size

    @use(parallel=True)
    def pack(self, order: str) -> None:
        did(order)

    @use(timeout=0.5)
    def hurry(self, order: str) -> None:
        did(order)

    @use(confirm=True)
    def refund(self, order: str) -> None:
        did(order)

    @use
    async def block_the_loop(self, seconds: float) -> None:
        time.sleep(seconds)

    @use(idempotent=True)
    def consult(self, order: str) -> str:
        turns = plan([("ship", {"order": f"{order}-a"})], [("refund", {"order": order})], "Fine.")
        return kotto.gen(str, turns, using=[Warehouse()])

    @use
    def give_up(self) -> None:
        raise kotto.Interrupt(ValueError("no stock"))

    @use
    def report(self, size: int = 0) -> None:
        raise kotto.Exit("x" * size or {"shipped": self.shipped, "calls": self.calls})

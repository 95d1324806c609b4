"""The ten tools that every contender is given. The marks cost the others almost nothing."""

from dataclasses import dataclass
from typing import Literal

from kotto import use


@dataclass
class Entry:
    account: str
    cents: int
    memo: str = ""


class Ledger:
    """Keep the books."""

    @use
    def post(self, entry: Entry) -> int:
        """Post an entry.

        Args:
            entry: What to post.
        """
        return entry.cents

    @use
    def balance(self, account: str) -> int:
        """Give an account's balance in cents."""
        return 0

    @use
    def transfer(self, source: str, target: str, cents: int) -> bool:
        """Move money between two accounts."""
        return True

    @use
    def open_account(self, name: str, kind: Literal["asset", "debt"]) -> str:
        """Open an account."""
        return name

    @use
    def close_account(self, name: str) -> bool:
        """Close an empty account."""
        return True

    @use
    def rename(self, old: str, new: str) -> str:
        """Rename an account."""
        return new

    @use
    def entries(self, account: str, most: int = 20) -> list[Entry]:
        """List an account's latest entries."""
        return []

    @use
    def reverse(self, number: int) -> bool:
        """Reverse an entry."""
        return True

    @use
    def tag(self, number: int, tags: list[str]) -> int:
        """Tag an entry."""
        return len(tags)

    @use
    def search(self, words: str) -> list[int]:
        """Find entries by their memo."""
        return []


def methods():
    ledger = Ledger()
    return [getattr(ledger, name) for name in vars(Ledger) if not name.startswith("_")]

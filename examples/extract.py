"""Data from text: kotto run examples/extract.py -- "I'm Ines, 31, from Porto, and I feel great" """

from dataclasses import dataclass
from typing import Literal

from kotto import Exit, use


@dataclass
class Person:
    first_name: str | None
    age: int | None
    location: str | None  # The town where they live.
    sentiment: Literal["positive", "negative"] | None


class Extract:
    """Save what the user's message says about its writer. Use null for what it does not say."""

    @use
    def save(self, person: Person) -> None:
        """Save the writer's details."""
        raise Exit(person)

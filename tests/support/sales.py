"""A sales desk whose tools depend on its user, and a catalog of tools to search."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated

import kotto
from kotto import OneOf, Use, use

Stage = Annotated[str, OneOf("stages")]


class Region(Enum):
    NORTH = "north"
    SOUTH = "south"


@dataclass
class Address:
    street: str  # With the house number
    city: str


class Deals:
    """Keep the deals up to date."""

    tenant: Use[str] = "acme"

    def __init__(self, is_admin=True, stages=("new", "won")):
        self.is_admin = is_admin
        self.stages = stages
        self.done = []

    @property
    def regions(self):
        return {Region.NORTH}

    @use
    def move(self, deal: int, stage: Annotated[Stage, "Where it goes"]) -> None:
        """Move a deal to another stage."""
        self.done.append(("move", stage))

    @use(when="is_admin")
    def delete(self, deal: int) -> None:
        """Delete a deal for good."""
        self.done.append(("delete", deal))

    @use(when="is_admin", confirm=True)
    def archive(self, stages: list[Stage]) -> None:
        """Archive all deals in these stages."""
        self.done.append(("archive", stages))

    @use
    def count(self, region: Annotated[Region | None, OneOf("regions")] = None) -> int:
        """Count the deals."""
        self.done.append(("count", region))
        return 3

    @use
    def switch_user(self, is_admin: bool) -> None:
        """Sign in as someone else."""
        self.is_admin = is_admin


class Shipping:
    """Ship what was sold."""

    def __init__(self):
        self.done = []

    @use
    def book_courier(self, to: Address) -> str:
        """Book a courier for a parcel."""
        self.done.append(to)
        return "booked"

    @use(confirm=True)
    def redirect_parcel(self, to: Address) -> str:
        """Send a parcel that is on its way somewhere else."""
        self.done.append(to)
        return "redirected"


def tool(name, description="", properties=None):
    schema = {"properties": properties or {}}
    return kotto.Tool(name, description, schema, lambda **_: f"{name} ran")


def fillers(count):
    return [tool(f"filler_{n}", f"Polish widget w{n}.") for n in range(count)]

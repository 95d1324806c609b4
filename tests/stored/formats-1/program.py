from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Annotated, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar

from pydantic import AfterValidator, BaseModel, Field

import kotto
from kotto import Prompt, Template, Use, schema, use

T = TypeVar("T")
Cups = Annotated[int, Field(ge=1), AfterValidator(abs)]  # How many.


class Roast(Enum):
    LIGHT = "light"  # Sharp.
    DARK = "dark"


class Table(NamedTuple):
    row: int
    seat: int


class Extras(TypedDict):
    sugar: NotRequired[bool]


class Guest(BaseModel):
    name: str = Field(alias="guest")


@dataclass
class Batch(Generic[T]):
    items: list[T] = field(default_factory=list)


@schema
@dataclass
class Bill:
    cents: int


@use
def price(roast: Roast, cups: Cups = 1) -> int:
    """Look up a price.

    Returns:
        Cents.
    """
    return 250 * cups


class Cafe:
    """Take orders."""

    template = Template(result="{{name}}: {{value}}")
    orders: Use[int] = 0

    @use(name="order", confirm=True)
    def take(
        self,
        who: Guest | None,
        days: Batch[date],
        table: Table,
        extras: dict[str, Extras],
        span: tuple[int, Literal["h", "min"]],
    ) -> str:
        self.orders += 1
        return repr((who, days, table, extras, span))


class Total(Prompt[str, Bill, Literal["closed"]]):
    """Total the bill of {{input}}."""

    tools = (price,)


def converse():
    chat = kotto.Chat(kotto.Config(approve=lambda name, arguments: True))
    chat.run(Cafe(), "Coffee, s'il vous plaît.", kotto.Image.from_bytes(b"pixels"))
    assert Total().run("table 1", chat=chat) == Bill(500)
    assert chat.gen(
        Bill, "Again?", using=[kotto.Instruction("Be brief.", reminder="Cents.")]
    ) == Bill(500)
    return chat

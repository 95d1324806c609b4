"""Agents to serve to several callers, and results that pydantic writes in ways of their own."""

import asyncio
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated

from pydantic import (
    AliasGenerator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    RootModel,
    SecretStr,
    field_serializer,
    model_serializer,
)

import kotto
from kotto import Use, use


class Notebook:
    """Keep notes."""

    notes: Use[list[str]]

    def __init__(self, caller=""):
        self.notes = [f"For {caller}."]
        self.has_begun, self.may_end = threading.Event(), threading.Event()

    @use
    def add(self, note: str) -> list[str]:
        self.notes.append(note)
        return self.notes

    @use
    def add_sums(self, sums: list[Decimal]) -> list[str]:
        return [str(each) for each in sums]

    @use
    def add_slowly(self) -> None:
        self.has_begun.set()
        self.may_end.wait(60)
        self.notes.append("slow")

    @use(timeout=0.05)
    def add_too_slowly(self) -> None:
        self.add_slowly()

    @use
    async def add_later(self) -> None:
        self.has_begun.set()
        await asyncio.to_thread(self.may_end.wait, 60)
        self.notes.append("later")

    @use
    def count(self) -> None:
        for done in (1, 1, 2):
            kotto.current_call().progress(done, 2, "Counting.")

    @use
    async def count_later(self) -> None:
        self.count()


Year = Annotated[date, PlainSerializer(lambda day: day.year)]


@dataclass
class Term:
    end: Year


class Base(BaseModel):
    joined: date

    @field_serializer("joined")
    def as_year(self, value):
        return value.year


class Member(Base):
    name: str
    number: int = Field(serialization_alias="memberNo")
    rank: int = Field(alias="level", validation_alias="grade")
    pin: str = Field(exclude=True)
    fee: Annotated[int, Field(exclude_if=lambda fee: not fee)]
    password: SecretStr = Field(min_length=12)
    renewed: list["Year"]
    term: Term


class Shouted(BaseModel):
    model_config = ConfigDict(alias_generator=AliasGenerator(serialization_alias=str.upper))
    word: str


class Stay(BaseModel):
    model_config = ConfigDict(ser_json_timedelta="float")
    length: timedelta


class Code(BaseModel):
    digits: int

    @model_serializer
    def as_text(self):
        return f"#{self.digits}"


class Years(RootModel[list[Year]]):
    pass


DAY = date(2030, 1, 2)


class Club:
    @use
    def member(self) -> Member:
        dates = {"joined": DAY, "renewed": [DAY], "term": Term(DAY)}
        return Member(name="Ash", number=4, grade=1, pin="0000", fee=0, password="x" * 12, **dates)

    @use
    def others(self) -> tuple[Shouted, Stay, Code, Years]:
        return Shouted(word="a"), Stay(length=timedelta(seconds=2)), self.code(), Years([DAY])

    @use
    def code(self) -> Code:
        return Code(digits=7)

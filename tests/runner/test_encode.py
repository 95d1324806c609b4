import itertools
import json
from collections import Counter, deque, namedtuple
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from pathlib import PurePosixPath

import attrs
import pytest
from pydantic import BaseModel, Field, SecretStr

import kotto
from kotto._conversation.encode import encode
from kotto.testing import call
from support.requests import last
from support.shop import Doer, Size


@dataclass
class Tree:
    branches: list


@attrs.define
class Cup:
    ml: int


class Login(BaseModel):
    name: str = Field(alias="user")
    word: SecretStr
    blob: bytes = b""


class Connection:
    def __init__(self):
        self.password = "private"


LOOP = Tree([])
LOOP.branches.append(LOOP)


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (None, None),
        ("žluť 🙂", "žluť 🙂"),
        ({date(2031, 4, 5): {10, 9}, (1, 2): Size.SMALL}, {"2031-04-05": [9, 10], "[1, 2]": "s"}),
        ({"b", "a"}, ["a", "b"]),
        ([float("nan"), float("-inf")], ["nan", "-inf"]),
        ([b"text", b"\xff"], ["text", {"base64": "/w=="}]),
        ([Decimal("2.50"), timedelta(hours=1), PurePosixPath("a/b")], ["2.50", "PT1H", "a/b"]),
        ([Cup(3), namedtuple("P", "x")(1)], [{"ml": 3}, {"x": 1}]),
        ([deque([1]), Counter("aa"), {"a": 1}.keys(), range(2)], [[1], {"a": 2}, ["a"], [0, 1]]),
        (map(str, [1]), ["1"]),
        (Login(user="u", word="w"), {"user": "u", "word": "**********", "blob": ""}),
        (
            Login(user="u", word="w", blob=b"\xff"),
            {"user": "u", "word": "**********", "blob": {"base64": "/w=="}},
        ),
        (LOOP, {"branches": ["..."]}),
        (Connection(), "<Connection>"),
        (ValueError("why"), "why"),
        ("bad\udcffname", "bad\udcffname"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_result_is_sensible_json(script, value, sent):
    model = script(call("act"), call("exit"))
    kotto.run(Doer(lambda: value))
    assert json.loads(last(model).encode()) == sent
    assert "\\u017e" not in last(model)


def test_an_endless_result_is_cut(script):
    model = script(call("act"), call("exit"), max_result_chars=50)
    kotto.run(Doer(itertools.count))
    assert last(model).startswith("[0, 1, 2")
    assert "[cut" in last(model)


@dataclass
class Account:
    _id: int
    name: str
    _token: str = "private"
    _cache: dict = field(default_factory=dict)
    _seen: int = field(init=False)


def test_a_private_field_that_the_stub_hides_is_not_sent():
    assert json.loads(encode(Account(1, "Ada"))) == {"_id": 1, "name": "Ada"}

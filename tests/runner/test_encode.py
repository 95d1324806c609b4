import itertools
import json
import sqlite3
from collections import Counter, deque, namedtuple
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce
from pathlib import PurePosixPath
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, Field, SecretStr, field_serializer

import kotto
from kotto._conversation.encode import Encoder, Unfinished, encode, encode_result
from kotto._conversation.inputs import user_messages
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
    model = script(call("act"), call("exit"), max_result_chars=50, max_kept_chars=0)
    kotto.run(Doer(itertools.count))
    assert last(model).startswith("[0,1,2")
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


def shown(value, most=50_000):
    return json.loads(encode_result(value, most)[0])


def sqlite_row():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute("select 1 as id, 'tea' as name").fetchone()


SALES = pd.DataFrame({"shop": ["n", "s"], "year": [1, 2], "sold": [3, 4]})


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (pd.DataFrame({"n": range(500)}), [{"n": n} for n in range(500)]),
        (pd.DataFrame({"note": ["x" * 300]}), [{"note": "x" * 300}]),
        (SALES.set_index(["shop", "year"]), SALES.to_dict("records")),
        (SALES[["sold"]][1:], [{"index": 1, "sold": 4}]),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [[["a", 1], ["a", 2]]]),
        (SALES.groupby("shop").sold.sum(), {"n": 3, "s": 4}),
        (pd.Series([1, 2], index=["a", "a"]), [["a", 1], ["a", 2]]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series(pd.to_datetime(["2032-02-03", None])), ["2032-02-03T00:00:00", None]),
        (pd.Timestamp("2032-02-03 00:00:00.000000001"), "2032-02-03T00:00:00.000000001"),
        ([SALES.columns, pd.Timedelta(hours=1)], [["shop", "year", "sold"], "PT1H"]),
        (np.arange(4000).reshape(2, -1), [list(range(2000)), list(range(2000, 4000))]),
        (np.array(["2032-02-03"], "datetime64[ns]"), ["2032-02-03T00:00:00.000000000"]),
        (np.array([(1, 2.5)], [("id", int), ("kg", float)]), [{"id": 1, "kg": 2.5}]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        ([np.True_, np.float32("nan"), np.longdouble(1.5)], [True, "nan", "1.5"]),
        (sqlite_row(), {"id": 1, "name": "tea"}),
        ({1: "a", "1": "b"}, [[1, "a"], ["1", "b"]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_table_keeps_its_rows_and_labels(value, sent):
    assert shown(value) == sent


class Node(BaseModel):
    name: str
    next: list["Node"] = []
    extra: Any = None


class NodeWithSecret(Node):
    password: str = "private"


class Child(BaseModel):
    parent: Any = None

    @field_serializer("parent")
    def by_name(self, parent):
        return parent.name


def ring(make, link, count=12):
    nodes = [make(n) for n in range(count)]
    for node in nodes:
        link(node).extend(other for other in nodes if other is not node)
    return nodes[0]


def doubled(make):
    return reduce(lambda inner, _: make([inner, inner]), range(60), make([]))


TANGLES = {
    "dataclasses": lambda: ring(lambda n: Tree([]), lambda node: node.branches),
    "dicts": lambda: ring(lambda n: {"to": [], "tags": {n}}, lambda node: node["to"]),
    "models": lambda: ring(lambda n: NodeWithSecret(name=str(n)), lambda node: node.next).next[0],
    "shared lists": lambda: doubled(list),
    "shared models": lambda: doubled(lambda inner: Node(name="n", next=inner)),
}


@pytest.mark.parametrize("make", TANGLES.values(), ids=TANGLES)
def test_a_tangle_is_cut_as_a_result_and_refused_as_an_input(make):
    text = encode_result(make(), 500)[0]
    assert isinstance(text, Unfinished)
    assert 500 < len(text) < 50_000
    with pytest.raises(kotto.UsageError, match="by an id"):
        user_messages([make()])


def test_a_part_that_is_merely_shared_is_written_each_time():
    shared = {"tags": ["a"], "day": date(2032, 2, 3)}
    assert encode([shared] * 25_000).count("2032-02-03") == 25_000


def test_a_cyclic_model_is_still_written_by_its_own_rules():
    parent = Node(name="p", next=[NodeWithSecret(name="c")])
    parent.extra = Child(parent=parent)
    assert shown(parent)["extra"] == {"parent": "p"}
    parent.extra = None
    parent.next[0].next.append(parent)
    assert shown(parent)["next"] == [{"name": "c", "next": ["..."], "extra": None}]


@pytest.mark.parametrize(
    "value",
    [[["é" * 7, 1.5, None]] * 900, {str(n): {n} for n in range(900)}, set(map(str, range(900)))],
    ids=type,
)
def test_a_text_that_was_stopped_early_starts_like_the_whole(value):
    for most in (1, 30, 400):
        assert encode_result(value, most)[0][:most] == Encoder().compact(value)[:most]


def test_no_more_of_a_value_is_read_than_the_limit_calls_for():
    rows = ("x" * 1000 for _ in range(10_000))
    encode_result({"rows": rows, "grid": np.broadcast_to(0, (10**6, 10**6))}, 1000)
    assert len(list(rows)) > 9_900
    assert len(encode_result(np.broadcast_to(0, (10**6, 10**6)), 1000)[0]) < 20_000


def test_an_endless_input_is_refused():
    with pytest.raises(kotto.UsageError, match="over 10,000,000 characters"):
        user_messages([itertools.repeat("x" * 1000)])


@pytest.mark.parametrize("holder", [list, Tree, lambda held: Node(name="n", extra=held)])
def test_settings_in_a_result_keep_their_key(holder):
    text = encode_result(holder([kotto.Config(api_key="dummy-key")]), 1000)[0]
    assert "<Config>" in text
    assert "dummy-key" not in text

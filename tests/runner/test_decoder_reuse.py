"""A decoder is kept between generations only while it would be built the same."""

from dataclasses import dataclass
from typing import Literal

import kotto
from kotto._manifest.decoder import Decoder
from kotto.testing import Script, call


@kotto.schema
@dataclass
class Point:
    x: int


def answer(wanted, value):
    return kotto.gen(wanted, "Go.", using=[kotto.Config(model=Script(call("result", value=value)))])


def test_the_same_type_is_built_once(monkeypatch):
    answer(Point, {"x": 1})
    monkeypatch.delattr(Decoder, "of_fields")
    assert answer(Point, {"x": 2}) == Point(2)


def test_types_that_only_compare_equal_are_kept_apart():
    assert repr([answer(Literal[1], 1), answer(Literal[True], True)]) == "[1, True]"


@kotto.use
def mark(point: Point) -> str:
    """Mark a point."""
    return type(point).__name__


def test_a_class_that_was_replaced_is_used(monkeypatch):
    def marked():
        model = Script(call("mark", point={"x": 1}), call("result", value=0))
        chat = kotto.Chat(mark, kotto.Config(model=model))
        chat.gen(int, "Go.")
        return next(message.text for message in chat.history if message.name == "mark")

    assert "Point" in marked()
    monkeypatch.setitem(globals(), "Point", type("Patched", (Point,), {}))
    assert "Patched" in marked()

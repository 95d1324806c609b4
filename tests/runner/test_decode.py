"""Answers and arguments arrive as the model wrote them, or go back for repair."""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple

import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

import kotto
from kotto import schema, use
from kotto._conversation.messages import Call
from kotto.testing import call
from support.requests import last


@schema
class Train(BaseModel):
    code: str
    leaves: date


@schema
class NoTrain(BaseModel):
    """Nothing runs that day."""


@schema
class Code(BaseModel):
    code: str


@schema
class Excuse(BaseModel):
    why: str = "unknown"


@schema
class Anything(BaseModel):
    model_config = ConfigDict(extra="allow")


@schema
class Trip(BaseModel):
    legs: dict[int, list[Train | NoTrain]] = Field(alias="Legs")


@schema
@dataclass
class Ticket:
    train: Train | NoTrain | None


@schema
class Bus(BaseModel):
    kind: Literal["bus"]


@schema
class Ferry(BaseModel):
    kind: Literal["ferry"]
    deck: int


@schema
class Bill(BaseModel):
    total: Decimal = Field(alias="sum")
    lines: list[Decimal | None] = []
    rate: float = 0


@schema
class Mixed(BaseModel):
    day: date = Field(strict=True)
    amount: Annotated[Decimal, Field(gt=-1)] | str


@schema
class Pair(NamedTuple):
    name: str
    amount: Decimal


@schema
class Tags(BaseModel):
    tags: list[str]

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, text):
        return text.split(";")


@schema
class Batch(BaseModel):
    trains: list[Train]
    counts: dict[str, int] = {"type": 1}


SEEN = []


def counted(value):
    SEEN.append(value)
    return value


@schema
class Counted(BaseModel):
    numbers: list[Annotated[int, BeforeValidator(counted)]]


def result(text):
    return Call("", "result", f'{{"value": {text}}}')


BAD, GOOD = '{"code": "R7", "leaves": "soon"}', '{"code": "R7", "leaves": "2032-02-03"}'


@pytest.mark.parametrize(
    ("wanted", "around", "place"),
    [
        (Train | NoTrain, "%s", "value.Train.leaves"),
        (NoTrain | Train, "%s", "value.Train.leaves"),
        (Train | Excuse, "%s", "value.Train.leaves"),
        (Train | Code, "%s", "value.Train.leaves"),
        (list[Train | NoTrain], "[{}, %s]", "value[1].Train.leaves"),
        (list[Train] | list[NoTrain], "[%s]", "value[0].Train.leaves"),
        (Ticket, '{"train": %s}', "value.train.Train.leaves"),
        (Trip, '{"Legs": {"1": [%s]}}', "value.Legs.1[0].Train.leaves"),
    ],
)
def test_a_faulty_object_does_not_pass_as_the_option_that_ignores_it(script, wanted, around, place):
    model = script(result(around % BAD), result(around % GOOD))
    assert "leaves=datetime.date(2032, 2, 3)" in repr(kotto.gen(wanted))
    assert f"{place}: Input should be a valid date" in last(model)


def test_nor_does_one_whose_keys_are_all_misspelt(script):
    model = script(result('{"train_code": "R7"}'), result(GOOD))
    assert kotto.gen(Train | NoTrain).code == "R7"
    assert "Train.code: Field required" in last(model)


@pytest.mark.parametrize(
    ("wanted", "text", "kind"),
    [
        (Train | NoTrain, "{}", NoTrain),
        (Train | Code, '{"code": "R7", "note": "x"}', Code),
        (Train | Anything, BAD, Anything),
        (Bus | Ferry, '{"kind": "bus", "deck": null}', Bus),
        (Excuse | None, '{"note": "x"}', Excuse),
    ],
)
def test_an_object_that_fits_its_option_is_taken(script, wanted, text, kind):
    script(result(text))
    assert type(kotto.gen(wanted)) is kind


LONG = "98765432109876543.210"


@pytest.mark.parametrize("digits", [LONG, "2.50", "3.0", "0.1", "-0.000000000000000000017", "7"])
@pytest.mark.parametrize(
    ("wanted", "around"),
    [
        (Decimal, "%s"),
        (Decimal | Literal["free"] | None, "%s"),
        (str | Decimal, "%s"),
        (Mixed, '{"day": "2032-02-03", "amount": %s}'),
        (dict[str, tuple[int, Decimal]], '{"a": [1, %s]}'),
        (Bill, '{"sum": %s, "rate": 0.10}'),
        (Bill, '{"sum": 1, "lines": [null, %s]}'),
        (Pair, '["é\\n", %s]'),
    ],
)
def test_a_decimal_keeps_its_digits(script, wanted, around, digits):
    script(result(around % digits))
    assert repr(Decimal(digits)) in repr(kotto.gen(wanted))


def test_a_decimal_takes_from_a_union_only_the_numbers_that_a_float_would_change(script):
    script(result(f'[{LONG}, 2.50, 2.5, 3.0, "2.50"]'))
    found = kotto.gen(list[float | str | Decimal])
    assert repr(found) == repr([Decimal(LONG), Decimal("2.50"), 2.5, 3.0, "2.50"])


def test_a_decimal_in_a_union_leaves_the_other_rules_in_force(script):
    model = script(
        result('{"day": 0, "amount": 2.50}'),
        result('{"day": "2032-02-03", "amount": -2.50}'),
        result('{"day": "2032-02-03", "amount": 2.50}'),
    )
    assert kotto.gen(Mixed).amount == Decimal("2.50")
    assert len(model.requests) == 3


@use
def pay(amounts: list[Decimal], note: str = "") -> object:
    """Pay."""
    return amounts, note


@pytest.mark.parametrize(
    ("wanted", "written", "value"),
    [
        (list[int], "[1, 2]", [1, 2]),
        (set[int] | None, " [1]", {1}),
        (tuple[int, str], '[1, "[2]"]', (1, "[2]")),
        (dict[str, list[int]], '{"a": "[1]"}', {"a": [1]}),
        (Train, GOOD, Train.model_validate_json(GOOD)),
        (Batch, {"trains": "[]"}, Batch(trains=[])),
        (list[Decimal], f"[{LONG}]", [Decimal(LONG)]),
        (list[int] | str, "[1, 2]", "[1, 2]"),
        (Tags, {"tags": '["a"];b'}, Tags(tags='["a"];b')),
    ],
)
def test_json_text_is_opened_only_where_no_text_fits(script, wanted, written, value):
    script(result(json.dumps(written)))
    assert kotto.gen(wanted) == value


def test_a_tools_arguments_are_read_the_same_way(script):
    model = script(call("pay", amounts=f"[{LONG}]", note="[1]"), "Paid.")
    kotto.gen(str, using=[pay])
    assert json.loads(last(model)) == [[LONG], "[1]"]


def test_a_fault_inside_json_text_is_told_with_its_place(script):
    model = script(result('"[1, \\"x\\"]"'), result('"[1, "'), result("[1]"))
    assert kotto.gen(list[int]) == [1]
    told = [m.text for m in model.requests[-1].messages if m.role == "tool"]
    assert "value[1]: Input should be a valid integer" in told[0]
    assert "value: Input should be a valid array" in told[1]


def test_a_long_array_is_checked_only_as_far_as_its_first_fault(script):
    SEEN.clear()
    model = script({"numbers": [1, *["x"] * 5000]}, {"numbers": [1] * 5000})
    assert len(kotto.gen(Counted).numbers) == 5000
    assert "numbers[1]: Input should be a valid integer" in last(model)
    assert SEEN.count("x") == 1


def test_a_long_answer_is_decoded_like_a_short_one(script):
    script(result(f'{{"trains": [{", ".join([GOOD] * 3000)}]}}'))
    assert kotto.gen(Batch) == Batch(trains=[Train.model_validate_json(GOOD)] * 3000)


LISTED = {"type": "array", "items": {"type": "integer"}}
ECHO = kotto.Tool(
    "echo",
    "Echo.",
    {
        "properties": {
            "list": LISTED,
            "optional": {"anyOf": [LISTED, {"type": "null"}]},
            "either": {"type": ["array", "string"]},
        }
    },
    dict,
)


def test_a_tool_with_a_json_schema_is_read_the_same_way():
    given = dict.fromkeys(("list", "optional", "either"), "[1]")
    assert ECHO.call(given) == {"list": [1], "optional": [1], "either": "[1]"}
    with pytest.raises(kotto.ArgumentError, match="not of type 'array'"):
        ECHO.call({"list": "{}"})
    with pytest.raises(kotto.ArgumentError) as caught:
        ECHO.call({"list": ["x"] * 5000})
    assert len(str(caught.value).splitlines()) == 21

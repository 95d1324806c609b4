from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, Optional, TypeVar

import pytest
from pydantic import AfterValidator, BaseModel, Field

import kotto
from kotto import Exit, schema, use
from kotto.testing import call
from support import shop
from support.requests import last, tool_names
from support.shop import Answer, Doer, Size, Till, Unmarked, look_up, not_a_tool, twice

T = TypeVar("T")
Item = schema(shop.Item)


@schema
@dataclass
class Page(Generic[T]):
    items: list[T]


@schema
class Box(BaseModel, Generic[T]):
    content: T


@use
def grade(answer: Answer) -> float:
    return answer.confidence


@pytest.mark.parametrize(
    ("wanted", "sent", "value"),
    [
        (Answer, {"text": "a", "confidence": 1}, Answer("a", 1.0)),
        (int, "5", 5),
        (bool, False, False),
        (None, None, None),
        (date, "2031-04-05", date(2031, 4, 5)),
        (Decimal, "2.50", Decimal("2.50")),
        (Size, "l", Size.LARGE),
        (Literal["a", 1], 1, 1),
        (Literal[Size.SMALL], "s", Size.SMALL),
        (list[Answer | int], [{"text": "a", "confidence": 0}, 2], [Answer("a", 0.0), 2]),
        (Optional[Answer], None, None),  # noqa: UP045
        (dict[str, set[int]], {"a": [1]}, {"a": {1}}),
        (tuple[int, str], [1, "a"], (1, "a")),
        (tuple[int, ...], [1], (1,)),
        (Any, {"a": [1]}, {"a": [1]}),
        (Item, {"name": "tea"}, shop.Item("tea")),
        (Page[date], {"items": ["2031-04-05"]}, Page([date(2031, 4, 5)])),
        (Box[int], {"content": "3"}, Box[int](content=3)),
    ],
)
def test_wanted_types(script, do, wanted, sent, value):
    script(call("result", value=sent))
    assert repr(do(kotto, "gen", wanted, "Go.")) == repr(value)


def test_text_needs_no_tool(script, do):
    model = script("<think>hm</think> Hello.")
    assert do(kotto, "gen", str, "Greet.") == "Hello."
    assert (model.requests[0].tools, model.requests[0].must_call) == ((), False)


def test_inputs_are_text_json_and_images(script):
    image = kotto.Image.from_bytes(b"\x89PNG")
    model = script("ok")
    kotto.gen(str, "Compare:", Answer("é", 0.5), image, {"n": [1]})
    (message,) = model.requests[0].messages
    assert message.text == 'Compare:\n\n{"text":"é","confidence":0.5}\n\n{"n":[1]}'
    assert message.images == (image,)


@pytest.mark.parametrize(
    ("data", "kind"),
    [(b"\x89PNG", "png"), (b"\xff\xd8\xff\xe0", "jpeg"), (b"GIF89a", "gif"), (b"RIFF\x10", "webp")],
)
def test_an_images_type_comes_from_its_bytes(tmp_path, data, kind):
    (tmp_path / "misnamed.png").write_bytes(data)
    assert kotto.Image.from_file(tmp_path / "misnamed.png").media_type == f"image/{kind}"


def test_a_bad_answer_is_repaired(script, do):
    model = script("four", {"text": 4}, Answer("four", 1))
    assert do(kotto, "gen", Answer, "Sum?") == Answer("four", 1)
    assert "value.text" in last(model)
    assert "value.confidence" in last(model)


def test_bounds_in_a_type_expression_hold(script):
    model = script(9, 3)
    assert kotto.gen(Annotated[int, Field(le=5, description="Stars.")]) == 3
    value = model.requests[0].tools[0].parameters["properties"]["value"]
    assert value == {"type": "integer", "maximum": 5, "description": "Stars."}


def test_tools_from_several_modules_share_a_type(script, do):
    model = script(call("double", n=2), Answer("a", 1), protocol="stubs")
    do(kotto, "gen", Answer, using=[grade, twice, [look_up, look_up]])
    assert model.requests[0].system.count("class Answer") == 1
    assert "4" in last(model)


def test_one_method_can_be_used_alone(script):
    model = script(call("add", n=2), 2)
    till = Till()
    kotto.gen(int, using=[till.add])
    assert (tool_names(model.requests[0]), till.log) == (["add", "result"], [2])


def exiting(value):
    def action():
        raise Exit(value)

    return [Doer(action)]


def test_exit_inside_gen_is_the_validated_answer(script):
    script(*[call("act")] * 3)
    answer = Answer("a", 1)
    assert kotto.gen(Answer, using=exiting(answer)) is answer
    assert kotto.gen(Answer, using=exiting({"text": "a", "confidence": "1"})) == answer
    with pytest.raises(kotto.ArgumentError, match="confidence"):
        kotto.gen(Answer, using=exiting({"text": "a"}))


@pytest.mark.parametrize(
    ("wanted", "using", "remedy"),
    [
        (Unmarked, [], r"`@schema` above `class Unmarked` in .*shop\.py"),
        (list[Unmarked], [], "`@schema` above"),
        ("What is tea?", [], "type comes first"),
        (Annotated[int, AfterValidator(abs)], [], r"schema\(\.\.\.\)"),
        (str, [not_a_tool], "`not_a_tool` is not marked"),
        (str, [(lambda: lambda: 1)()], "inside a function"),
        (str, [Till], r"Till\(\)"),
        (str, [Till().empty], "not marked"),
        (str, ["Be brief."], "Instruction"),
        (str, [object()], "not an agent"),
        (str, [Till(), Till()], "Two tools are named `add`"),
    ],
)
def test_misuse_is_refused_before_any_request(script, wanted, using, remedy):
    model = script()
    with pytest.raises(kotto.UsageError, match=remedy):
        kotto.gen(wanted, using=using)
    assert model.requests == []

"""How each kind of edit is classed."""

import pytest

from kottoc._compile import compile_file
from kottoc._diff import changes, units

HEAD = """\
import enum, pydantic
from dataclasses import dataclass
from datetime import date
from typing import *
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from kotto import Prompt, Template, Use, schema, use
def tidy(value): ...
"""


@pytest.fixture
def between(tmp_path):
    def prompt_spec(source):
        (file := tmp_path / "agent.py").write_text(HEAD + source + "\n", encoding="utf-8")
        (unit,) = units.units_of(file, compile_file(file).checked())
        return unit.prompt_spec

    def run(old, new):
        found = changes.between(prompt_spec(old), prompt_spec(new))
        return [" ".join(f"{c.kind}: {c.path} {c.what} {c.detail}".split()) for c in found]

    return run


def tool(parameters, before=""):
    return f"{before}\n@use\ndef f({parameters}): ..."


def bounded(base, bounds):
    return f"Annotated[{base}, Field({bounds})]"


def kinds(found):
    return {each.partition(":")[0] for each in found}


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("float", "int"),
        ("Any", "list[int]"),
        ("str", "date"),
        ("str", "pydantic.FilePath"),
        ("str", "pydantic.NaiveDatetime"),
        ("int | None", "int"),
        ("str", "Literal['a']"),
        ("Literal['a', 'b']", "Literal['a']"),
        ("Literal[1, True]", "Literal[1]"),
        ("list[dict[str, int | str]]", "list[dict[str, int]]"),
        ("dict[str, int]", "dict[Literal['a'], int]"),
        ("list[int]", "tuple[int, int]"),
        ("tuple[int, float]", "tuple[int, int]"),
        ("int", bounded("int", "ge=0")),
        (bounded("float", "ge=0"), bounded("float", "gt=0")),
        (bounded("int", "le=10"), bounded("int", "lt=10")),
        (bounded("float", "multiple_of=0.1"), bounded("float", "multiple_of=0.3")),
        (bounded("str", "max_length=9"), bounded("str", "max_length=5")),
        (bounded("list[int]", "min_length=1"), bounded("list[int]", "min_length=2")),
        (bounded("int | None", "gt=0"), bounded("int", "gt=0")),
        (bounded("str", "pattern='^a'"), "Literal['ab']"),
        (bounded("date", "ge=date(2020, 1, 1)"), bounded("date", "ge=date(2021, 1, 1)")),
        ("str", bounded("str", "pattern='^a'")),
        ("int", bounded("int", "strict=True")),
        ("int", "Annotated[int, AfterValidator(tidy)]"),
        ("Annotated[int, BeforeValidator(tidy)]", "int"),
    ],
)
def test_narrowing_breaks_and_widening_does_not(between, wide, narrow):
    assert "breaking" in kinds(between(tool(f"a: {wide}"), tool(f"a: {narrow}")))
    back = kinds(between(tool(f"a: {narrow}"), tool(f"a: {wide}")))
    # A validator that prepares a value may also refuse one.
    assert back == ({"breaking", "compatible"} if "Before" in wide else {"compatible"})


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "a: int", ["breaking: f.a was added, and is required"]),
        ("", "a: int = 1", ["compatible: f.a was added, and is optional"]),
        ("a: int = 1", "", ["breaking: f.a was removed"]),
        ("a: int = 1", "a: int", ["breaking: f.a is now required"]),
        ("a: int", "a: int = 1", ["compatible: f.a is now optional"]),
        ("a: int = 1", "a: int = 2", ["compatible: f.a now defaults to 2"]),
        ("a: int, b: int", "b: int, a: int", ["wording: names, notes or order changed"]),
        ("a: int", "a: Annotated[int, 'How many.']", ["wording: f.a has new text"]),
        ("a: Optional[List[int]]", "*, a: list[int] | None", []),
        ("a: int", f"b: {bounded('int', 'alias=' + repr('a'))}", []),
        (
            f"a: {bounded('int', 'gt=0')}",
            f"a: {bounded('int', 'ge=1')}",
            ["wording: names, notes or order changed"],
        ),
    ],
)
def test_parameters(between, old, new, said):
    assert between(tool(old), tool(new)) == said


SHOP = """
class Size(enum.Enum):
    S = "s"
    L = "l"
@dataclass
class Line:
    size: Size  # How large.
    note: str = ""
@dataclass
class Order:
    lines: list[Line]
    parts: "list[Order] | None" = None
class Shop:
    "Sell coffee."
    open: Use[bool]
    @use(confirm=True)
    def order(self, order: Order) -> int:
        "Place an order."
        return 1
    @use
    def menu(self): ...
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('    L = "l"\n', "", 'breaking: order.order.lines[].size no longer takes "l"'),
        ('"l"', '"l"\n    X = "x"', 'compatible: order.order.lines[].size now also takes "x"'),
        ('note: str = ""', "note: str", "breaking: order.order.lines[].note is now required"),
        ("confirm=True", "", "breaking: order no longer needs approval"),
        ("@use\n", "@use(confirm=True)\n", "compatible: menu now needs approval"),
        ("    @use\n", "", "breaking: menu (tool) was removed"),
        ("Use[bool]", "bool", "breaking: open (state) was removed"),
        ("Use[bool]", "Use[str]", "compatible: open has a changed type, str"),
        ("-> int", "-> str", "compatible: order has a changed result, str"),
        ("How large", "How big", "wording: Line.size was reworded"),
        ("Sell coffee", "Sell tea", "wording: (instructions) was reworded"),
        ('"Place an order."', "", "wording: order lost its text"),
        ("L =", "LARGE =", "wording: Size.l has new text"),
        ("Line", "Item", "wording: names, notes or order changed"),
        ("Order", "Basket", "wording: names, notes or order changed"),
        ("return 1", "return 2  # Why not.", None),
    ],
)
def test_an_agent(between, old, new, said):
    assert between(SHOP, SHOP.replace(old, new)) == ([said] if said else [])


def test_a_gap_in_a_union_of_records_is_found_in_the_right_one(between):
    pets = (
        "class Cat(TypedDict):\n kind: Literal['cat']\n a: int\n b: int\n"
        "class Dog(TypedDict):\n kind: Literal['dog']\n a: int\n b: int\n"
    )
    changed = pets.replace(" a: int\n b: int\n", "", 1)
    assert between(tool("pet: Cat | Dog", pets), tool("pet: Dog | Cat", changed)) == [
        "breaking: f.pet.a was removed",
        "breaking: f.pet.b was removed",
    ]


def test_a_gap_behind_a_cycle_is_not_taken_to_fit(between):
    types = "class A(TypedDict):\n b: 'B | None'\n n: N\nclass B(TypedDict):\n a: A\n"
    old = tool("x: A, y: B", types.replace("N\n", "float\n"))
    assert between(old, old.replace("float", "int")) == [
        "breaking: f.x.n no longer takes float",
        "breaking: f.y.a.n no longer takes float",
    ]


def test_the_kind_of_record_matters_only_for_what_it_takes(between):
    def record(header):
        return tool("r: R", f"{header}\n x: int")

    plain = record("@dataclass\nclass R:")
    assert between(plain, record("class R(TypedDict):")) == []
    assert kinds(between(plain, record("class R(BaseModel):"))) == {"compatible"}
    assert kinds(between(record("class R(BaseModel):"), plain)) == {"breaking"}
    assert kinds(between(record("class R(NamedTuple):"), plain)) == {"breaking"}


def test_renaming_a_type_that_validates_itself_is_not_breaking(between):
    old = tool("a: Sku", "class Sku(str): ...")
    assert kinds(between(old, old.replace("Sku", "Code"))) == {"wording"}


PROMPT = """
class Query(TypedDict):
    team: str
class Scores(Prompt[Query, int | None, Literal["no game"]]):
    "Score {{team}}."
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("team: str", "team: str\n    day: int", "breaking: input.day was added, and is required"),
        ("int | None", "int", "breaking: output no longer takes None"),
        (', Literal["no game"]', "", "breaking: no game (error kind) was removed"),
        ('"no game"', '"no game", "rain"', "compatible: rain (error kind) was added"),
        ("Score {", "Rate {", "wording: (message) was reworded"),
        ('}}."', '}}."\n    t = Template(error="No.")', "wording: (template.error) has new text"),
    ],
)
def test_a_typed_prompt(between, old, new, said):
    assert between(PROMPT, PROMPT.replace(old, new)) == [said]


def test_a_schema(between):
    old = "@schema\nclass A(TypedDict):\n x: int\n y: int"
    assert between(old, old.removesuffix(" y: int")) == ["breaking: value.y was removed"]

"""On modules of random types, the schema, the decoder and pydantic accept the same values.

The intended differences are listed in docs/compiler.md, and pinned at the end of this file.
"""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

import pydantic
import pytest
from jsonschema import Draft202012Validator, FormatChecker

from kotto._manifest.decoder import Decoder, Invalid
from kotto._manifest.nodes import ImportPath
from kotto._render.schema import parameters_schema

SEEDS, TYPES_PER_MODULE, VALUES_PER_TYPE = range(8), 20, 50

# annotation: values in and around it
LEAVES = {
    "int": [0, -3, 7],
    "float": [0.5, -2, 1e3],
    "str": ["", "é", "null"],
    "bool": [True, False],
    "None": [None],
    "bytes": ["abc"],
    "Any": [1, "a", [None]],
    "date": ["2031-04-05"],
    "datetime": ["2031-04-05T09:30:00Z"],
    "timedelta": ["PT1H"],
    "Decimal": ["2.50", 3],
    "UUID": ["0f8fad5b-d9cb-469f-a165-70867728950e"],
    "Path": ["a/b"],
    "Literal['a', 'b', 7]": ["a", "b", 7, "c"],
    "Annotated[int, Field(gt=0, le=7)]": [0, 3, 7, 8],
    "Annotated[float, at.MultipleOf(0.5)]": [1.5, 0.25],
    "Annotated[str, at.Len(1, 2), Field(pattern='^a')]": ["a", "ab", "abc", "b"],
    "Annotated[int | None, Field(ge=3)]": [None, 2, 3],
}
KEYS = {"str": ["a", "b"], "int": ["7", "-3", "x"], "Literal['a', 'b']": ["a", "b", "c"]}
STRAYS = [None, [], {}, [None], [[]], {"zz": None}, "5", 5, 5.0, 1, True, "true", "x", 2.5]

FORMATS = FormatChecker(["date", "uuid"])
FORMATS.checks("date-time")(lambda text: not isinstance(text, str) or "T09" in text)
FORMATS.checks("duration")(lambda text: not isinstance(text, str) or text.startswith("P"))


@dataclass
class Shape:
    annotation: str
    value: Callable[[], object]


class Writer:
    """Writes a module, and for each type in it a maker of values that mostly fit."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []

    def shape(self, depth):
        kinds = [self.array, self.pair, self.mapping, self.union, self.alias, self.enum]
        kinds += [self.record, self.record, self.generic, self.tagged, self.recursive]
        made = self.random.choice(kinds)(depth - 1) if depth else self.leaf()

        def value():
            return self.random.choice(STRAYS) if self.random.random() < 0.05 else made.value()

        return Shape(made.annotation, value)

    def inner(self, depth):
        return self.shape(self.random.randint(0, depth))

    def define(self, template):
        name = f"T{len(self.lines)}"
        self.lines.append(template.replace("NAME", name))
        return name

    def several(self, make):
        return [make() for _ in range(self.random.randint(0, 3))]

    def leaf(self):
        annotation = self.random.choice(list(LEAVES))
        return Shape(annotation, lambda: self.random.choice(LEAVES[annotation]))

    def array(self, depth):
        item = self.inner(depth)
        forms = ["list[{}]", "tuple[{}, ...]", "Annotated[List[{}], at.Len(1, 2)]", "Sequence[{}]"]
        form = self.random.choice([*forms, "collections.deque[{}]"])
        return Shape(form.format(item.annotation), lambda: self.several(item.value))

    def pair(self, depth):
        a, b = self.inner(depth), self.inner(depth)
        annotation = f"tuple[{a.annotation}, {b.annotation}, frozenset[int]]"
        return Shape(
            annotation, lambda: [a.value(), b.value(), [7, 7]][: self.random.randint(2, 9)]
        )

    def mapping(self, depth):
        key, item = self.random.choice(list(KEYS)), self.inner(depth)
        return Shape(
            f"{self.random.choice(['dict', 'Mapping'])}[{key}, {item.annotation}]",
            lambda: dict(self.several(lambda: (self.random.choice(KEYS[key]), item.value()))),
        )

    def union(self, depth):
        options = [self.inner(depth) for _ in range(self.random.randint(2, 3))]
        annotation = f"Union[{', '.join(option.annotation for option in options)}]"
        return Shape(annotation, lambda: self.random.choice(options).value())

    def alias(self, depth):
        target = self.inner(depth)
        form = self.random.choice(["NAME = {}", "NAME = te.TypeAliasType('NAME', {})"])
        return Shape(self.define(form.format(target.annotation)), target.value)

    def enum(self, depth):
        base, values = self.random.choice([("StrEnum", ["a", "b", "c"]), ("IntEnum", [7, 8, 9])])
        name = self.define(f"class NAME({base}):\n A = {values[0]!r}\n B = auto()")
        return Shape(name, lambda: self.random.choice(values))

    def record(self, depth, first=""):
        fields = {name: self.inner(depth) for name in "abc"[: self.random.randint(1, 3)]}
        heads = ["@dataclass\nclass NAME:", "class NAME(te.TypedDict):"]
        heads += ["class NAME(BaseModel, extra='forbid'):"] + ["class NAME(NamedTuple):"] * (
            not first
        )
        head = self.random.choice(heads)
        lines = [f" {name}: {shape.annotation}" for name, shape in fields.items()]
        last = " z: te.NotRequired[int]" if "Dict" in head else " z: int = 0"
        name = self.define("\n".join([head, *filter(None, [first]), *lines, last]))
        fields["z"] = Shape("int", lambda: 7)

        def value():
            given = {k: shape.value() for k, shape in fields.items() if self.random.random() < 0.9}
            return [*given.values()] if "Tuple" in head and self.random.random() < 0.5 else given

        return Shape(name, value)

    def generic(self, depth):
        item = self.inner(depth)
        name = self.define("@dataclass\nclass NAME(Generic[T]):\n it: T\n rest: list[T]")
        return Shape(
            f"{name}[{item.annotation}]",
            lambda: {"it": item.value(), "rest": self.several(item.value)},
        )

    def tagged(self, depth):
        options = {tag: self.record(depth, f" tag: Literal['{tag}']") for tag in "pq"}
        names = " | ".join(option.annotation for option in options.values())
        return Shape(
            f"Annotated[{names}, Field(discriminator='tag')]",
            lambda: {**options[(tag := self.random.choice("pq"))].value(), "tag": tag},
        )

    def recursive(self, depth):
        item = self.inner(depth)
        name = self.define(f"@dataclass\nclass NAME:\n it: {item.annotation}\n more: 'NAME | None'")

        def value():
            return {"it": item.value(), "more": value() if self.random.random() < 0.4 else None}

        return Shape(name, value)


def outcome(decode, value):
    try:
        return decode(json.dumps(value))
    except (Invalid, pydantic.ValidationError):
        return Invalid


def judges(built, at):
    """The schema's verdict, the decoder's outcome, and pydantic's with coercion and without."""
    brief = built.brief
    tool = brief.tools[at]
    schema = Draft202012Validator(parameters_schema(tool, brief.types), format_checker=FORMATS)
    ours = Decoder(tool.parameters[0].type, brief.types, built.resolve)
    theirs = pydantic.TypeAdapter(built.resolve(ImportPath("", tool.name)).__annotations__["x"])
    return lambda value: (
        schema.is_valid({"x": value}),
        outcome(ours.decode, value),
        outcome(lambda text: theirs.validate_json(text, extra="forbid"), value),
        outcome(lambda text: theirs.validate_json(text, extra="forbid", strict=True), value),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_schema_decoder_and_pydantic_agree(compiled, seed):
    writer = Writer(seed)
    shapes = [writer.shape(writer.random.randint(1, 3)) for _ in range(TYPES_PER_MODULE)]
    tools = [f"@use\ndef t{at}(x: {shape.annotation}): ..." for at, shape in enumerate(shapes)]
    built = compiled("\n".join(["T = TypeVar('T')", *writer.lines, *tools]))
    verdicts = []
    for at, shape in enumerate(shapes):
        judge = judges(built, at)
        for _ in range(VALUES_PER_TYPE):
            value = shape.value()
            by_schema, ours, theirs, strictly = judge(value)
            verdicts.append(ours is not Invalid)
            assert repr(ours) == repr(theirs), (shape.annotation, value)
            # A value that only passes by coercion is one that the schema need not offer.
            # Even without coercion, pydantic reads "5" as a timestamp.
            if by_schema or (strictly is not Invalid and '"5"' not in json.dumps(value)):
                assert by_schema == verdicts[-1], (shape.annotation, value)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.9


@pytest.mark.parametrize(
    ("definitions", "annotation", "value", "by_schema", "by_decoder", "by_pydantic"),
    [
        ("", "int", "5", False, True, True),
        ("", "date", "soon", True, False, False),
        ("", "Annotated[Decimal, Field(gt=0)]", "-1", True, False, False),
        ("@dataclass\nclass A: ...", "A", {"typo": 1}, False, False, True),
        ("class A(BaseModel): ...", "A", {"typo": 1}, True, True, True),
        ("", "dict[Literal[1], int]", {"1": 1}, True, True, False),
        ("class F(Flag):\n A = 1\n B = 2", "F", 3, False, True, True),
    ],
)
def test_intended_differences(
    compiled, definitions, annotation, value, by_schema, by_decoder, by_pydantic
):
    built = compiled(f"{definitions}\n@use\ndef act(x: {annotation}): ...")
    theirs = pydantic.TypeAdapter(built.resolve(built.tool.path).__annotations__["x"])
    assert built.schema_accepts({"x": value}) == by_schema
    assert (built.call({"x": value}) is not Invalid) == by_decoder
    assert (outcome(theirs.validate_json, value) is not Invalid) == by_pydantic


def test_of_two_records_that_fit_the_first_is_taken(compiled):
    source = "@dataclass\nclass A:\n n: int\nclass B(te.TypedDict):\n n: int\n"
    built = compiled(source + "@use\ndef act(x: A | B): return x")
    assert repr(built.call({"x": {"n": 1}})) == "A(n=1)"

"""Each kind of type: a value that arrives as the real thing, and one that is refused."""

# ruff: noqa: E501

import sys
import textwrap

import pytest

from kotto._manifest.decoder import Invalid
from kottoc._extract.soundness import MAX_DEPTH

ROAST = "class Roast(Enum):\n LIGHT = 'l'\n DARK = 'd'\n"
PETS = """
@dataclass
class Cat:
    kind: Literal["cat"] = "cat"
@dataclass
class Dog:
    kind: Literal["dog"]
    tricks: int = 0
"""
PAGE = "T = TypeVar('T')\n@dataclass\nclass Page(Generic[T]):\n items: list[T]\n"
DAY = "datetime.date(2031, 4, 5)"
NEW = pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is from Python 3.12")

# name: (definitions, annotation, good JSON, its repr, bad JSON)
CASES = {
    "optional": ("", "Optional['int']", None, "None", "x"),
    "union": ("", "Union[int, List[str]]", ["a"], "['a']", [1]),
    "tuple": ("", "tuple[int, str]", [1, "a"], "(1, 'a')", [1]),
    "open tuple": ("", "Tuple[int, ...]", [1, 2], "(1, 2)", ["a"]),
    "empty tuple": ("", "tuple[()]", [], "()", [1]),
    "frozenset": ("", "frozenset[int]", [1], "frozenset({1})", {}),
    "deque": ("", "collections.deque[int]", [1], "deque([1])", 1),
    "sequence": ("", "abc.Sequence[date]", ["2031-04-05"], f"[{DAY}]", "a"),
    "bare list": ("", "list", [1, "a"], "[1, 'a']", {}),
    "int keys": ("", "Mapping[int, str]", {"1": "a"}, "{1: 'a'}", {"x": "a"}),
    "enum keys": ("class N(IntEnum):\n A = 1", "dict[N, int]", {"1": 2}, "{<N.A: 1>: 2}", {"2": 2}),
    "counter": ("", "collections.Counter[str]", {"a": 1}, "Counter({'a': 1})", {"a": "x"}),
    "defaultdict": ("", "DefaultDict[str, list[int]]", {}, "defaultdict(<class 'list'>, {})", []),
    "duration": ("", "timedelta", "PT1M", "datetime.timedelta(seconds=60)", []),
    "bytes": ("", "bytes", "é", repr("é".encode()), 1),
    "url": ("", "pydantic.HttpUrl", "http://a.example", "HttpUrl('http://a.example/')", 1),
    "uuid4": ("", "list[pydantic.UUID4]", [], "[]", [1]),
    "alias": ("Ids: TypeAlias = 'list[int]'", "Ids", [1], "[1]", ["a"]),
    "alias of a generic": ("L = list", "L[int]", [1], "[1]", ["a"]),
    "generic alias": ("T = TypeVar('T')\nTwo = tuple[T, T]", "Two[int]", [1, 2], "(1, 2)", [1, "a"]),
    "alias type": ("Ids = te.TypeAliasType('Ids', list[int])", "Ids", [1], "[1]", ["a"]),
    "recursive alias": ("J = Union[int, list['J']]", "J", [1, [2]], "[1, [2]]", [["a"]]),
    "new type": ("Id = NewType('Id', int)", "Id", 1, "1", "a"),
    "text subclass": ("class Sku(str):\n def __repr__(self): return 'sku'", "Sku", "a", "sku", 1),
    "bound variable": ("N = TypeVar('N', bound=int)", "N", 1, "1", "a"),
    "nested literal": ("A = Literal['a']", "Literal[A, 'b', -1, None]", -1, "-1", "c"),
    "literal of a constant": ("NAMES = ('a', 'b')", "Literal[*NAMES]", "b", "'b'", "c"),
    "literal member": (ROAST, "Literal[Roast.DARK]", "d", "<Roast.DARK: 'd'>", "l"),
    "auto": ("class N(Enum):\n A = enum.member(5)\n B = auto()", "N", 6, "<N.B: 6>", 2),
    "auto as text": ("class N(str, Enum):\n A = auto()\n B = auto()", "N", "2", "<N.B: '2'>", "B"),
    "flag": ("class N(Flag):\n A = auto()\n B = auto()\n C = A | B", "N", 3, "<N.C: 3>", 8),
    "own auto": (
        """
        class Named(str, Enum):
            def _generate_next_value_(name, start, count, last):
                return name.lower().replace("_", "-")
        class N(Named):
            A_B = auto()
        """,
        *("N", "a-b", "<N.A_B: 'a-b'>", "A_B"),
    ),
    "enum with labels": (
        """
        class N(int, Enum):
            def __new__(cls, code, label):
                member = int.__new__(cls, code)
                member._value_ = code
                return member
            OK = 200, "Fine"
        """,
        *("N", 200, "<N.OK: 200>", 1),
    ),
    "called enum": ("N = Enum('N', 'a, b')", "N", 2, "<N.b: 2>", 3),
    "called text enum": ("N = StrEnum('N', ['A', 'B'])", "N", "b", "<N.B: 'b'>", "B"),
    "tagged": (
        PETS,
        "Annotated[Cat | Dog, Field(discriminator='kind')]",
        *({"kind": "dog"}, "Dog(kind='dog', tricks=0)", {}),
    ),
    "tagged alias": (
        PETS + "Pet = Cat | Dog",
        "Annotated[Pet | None, pydantic.Discriminator('kind')]",
        *({"kind": "cat"}, "Cat(kind='cat')", {"kind": "cow"}),
    ),
    "tagged by an enum": (
        ROAST + "@dataclass\nclass A:\n t: Literal[Roast.LIGHT]\n"
        "@dataclass\nclass B:\n t: Literal[Roast.DARK]\n",
        "Annotated[A | B, Field(discriminator='t')]",
        *({"t": "d"}, "B(t=<Roast.DARK: 'd'>)", {"t": "x"}),
    ),
    "recursive and tagged": (
        """
        @dataclass
        class Num:
            op: Literal["num"]
        @dataclass
        class Neg:
            op: Literal["neg"]
            of: "Expr"
        Expr = Annotated[Num | Neg, Field(discriminator="op")]
        """,
        *("Expr", {"op": "neg", "of": {"op": "num"}}, "Neg(op='neg', of=Num(op='num'))", {"op": "neg", "of": {}}),
    ),
    "dataclass with a lambda": ("@dataclass\nclass A:\n n: Annotated[int, AfterValidator(lambda n: -n)]", "A", {"n": 1}, "A(n=-1)", {}),
    "prepared decorator": ("frozen = dataclass(frozen=True)\n@frozen\nclass A:\n n: int", "set[A]", [{"n": 1}], "{A(n=1)}", [{}]),
    "http method": ("import http", "http.HTTPMethod", "GET", "<HTTPMethod.GET>", "get"),
    "left to pydantic": ("Size = pydantic.ByteSize", "Size", "1KB", "1000", []),
    "member as a bound": ("class N(Enum):\n A = 3", "Annotated[int, Field(le=N.A.value)]", 3, "3", 4),
    "dataclass": (
        """
        @dataclass
        class Base:
            a: int
            total: ClassVar[int] = 0
        class Mixin:
            ignored: int
        @dataclasses.dataclass(kw_only=True)
        class Item(Base, Mixin):
            scale: InitVar[int]
            _: KW_ONLY
            tags: list[str] = field(default_factory=list)
            b: int = field(init=False)
            def __post_init__(self, scale):
                self.b = self.a * scale
        """,
        *("Item", {"a": 2, "scale": 3}, "Item(a=2, tags=[], b=6)", {"a": 2, "scale": 3, "b": 1}),
    ),
    "own constructor": (
        "@dataclass(init=False)\nclass A:\n n: int\n def __init__(self, half: int): self.n = 2 * half",
        *("A", {"half": 2}, "A(n=4)", {"n": 2}),
    ),
    "self": ("@dataclass\nclass A:\n a: Self | None", "A", {"a": {"a": None}}, "A(a=A(a=None))", {}),
    "nested class": (
        "@dataclass\nclass A:\n class K(Enum):\n  X = 1\n k: K",
        *("A", {"k": 1}, "A(k=<K.X: 1>)", {"k": 2}),
    ),
    "generic heir": (
        PAGE + "class Days(Page[date]): pass",
        *("Days", {"items": ["2031-04-05"]}, f"Days(items=[{DAY}])", {"items": [[]]}),
    ),
    "bare generic": (PAGE, "Page", {"items": [1, "a"]}, "Page(items=[1, 'a'])", {}),
    "called typed dict": (
        "A = TypedDict('A', {'a-b': int, 'c': Required[str]}, total=False)\nclass B(A):\n d: int",
        *("B", {"c": "x", "d": 1}, "{'c': 'x', 'd': 1}", {"a-b": 1, "d": 1}),
    ),
    "private key": ("class A(TypedDict):\n _id: int", "A", {"_id": 1}, "{'_id': 1}", {}),
    "named tuple": ("class P(NamedTuple):\n x: int\n y: int = 2", "P", [1], "P(x=1, y=2)", [1, 2, 3]),
    "called tuple": ("P = NamedTuple('P', [('x', int)])", "P", {"x": 1}, "P(x=1)", {"x": "a"}),
    "old tuple": ("P = collections.namedtuple('P', 'x y')", "P", [1, 2], "P(x=1, y=2)", [1]),
    "attrs": (
        """
        @attrs.define
        class A:
            _n: int
            tags: list[str] = attrs.Factory(list)
            m: int = attrs.field()
            @m.default
            def _m(self): return 7
        """,
        *("A", {"n": 1}, "A(_n=1, tags=[], m=7)", {"_n": 1}),
    ),
    "old attrs": ("@attr.s\nclass A:\n n = attr.ib(type=int)", "A", {"n": 1}, "A(n=1)", {"n": "a"}),
    "alias generator": (
        """
        from pydantic.alias_generators import to_camel
        class Base(BaseModel):
            model_config = ConfigDict(alias_generator=to_camel, extra="forbid")
        @dataclass
        class Inner:
            zip_code: int
        class A(Base):
            home_town: Inner
            _secret: int = 0
        """,
        "A",
        {"homeTown": {"zipCode": 1}},
        "A(home_town=Inner(zip_code=1))",
        {"homeTown": {"zip_code": 1}},
    ),
    "own alias generator": (
        """
        def camel(name):
            first, *rest = name.split("_")
            return first + "".join(word.capitalize() for word in rest)
        class A(BaseModel, alias_generator=camel):
            a_b: int
        """,
        *("A", {"aB": 1}, "A(a_b=1)", {"a_b": 1}),
    ),
    "alias choices": (
        "class A(BaseModel):\n n: int = Field(validation_alias=pydantic.AliasChoices('k', 'm'))",
        *("A", {"k": 1}, "A(n=1)", {"n": 1}),
    ),
    "strict model": (
        "class A(BaseModel, strict=True):\n d: date\n n: int = 0",
        *("A", {"d": "2031-04-05"}, f"A(d={DAY}, n=0)", {"d": "2031-04-05", "n": "1"}),
    ),
    "model with a lambda": (
        "class A(BaseModel):\n n: Annotated[int, AfterValidator(lambda n: n + 1), at.Gt(0)]",
        *("A", {"n": 1}, "A(n=2)", {"n": -5}),
    ),
    "root model": ("class A(RootModel[list[int]]): pass", "A", [1], "A(root=[1])", {"root": [1]}),
    "root field": ("class A(RootModel):\n root: set[int]", "A", [1], "A(root={1})", 1),
    "inline root model": ("A = RootModel[list[int]]", "A", [1], "RootModel[list[int]](root=[1])", 1),
    "generic model": (
        "T = TypeVar('T')\nclass Box(BaseModel, Generic[T]):\n it: T",
        *("Box[date]", {"it": "2031-04-05"}, f"Box[date](it={DAY})", {"it": []}),
    ),
    "pydantic dataclass": (
        "@pydantic.dataclasses.dataclass\nclass A:\n n: int = Field(gt=0)",
        *("A", {"n": 1}, "A(n=1)", {"n": 0}),
    ),
    "dataclass with a validator": (
        """
        @dataclass
        class A:
            n: int
            @pydantic.field_validator("n")
            @classmethod
            def twice(cls, n): return 2 * n
        """,
        *("A", {"n": 1}, "A(n=2)", {}),
    ),
    "field in a dataclass": ("@dataclass\nclass A:\n n: int = Field(3, gt=0)", "A", {}, "A(n=3)", {"n": 0}),
    "constants": ("LO, HI = 1, 2**3\nTOP: Final = HI - 1", "Annotated[int, at.Interval(ge=LO, le=TOP)]", 7, "7", 8),
    "named metadata": ("SHORT = Field(max_length=1)", "Annotated[list[int], SHORT]", [1], "[1]", [1, 2]),
    "optional bound": ("", "Annotated[int | None, Field(gt=0)]", None, "None", 0),
    "positive": ("", "pydantic.PositiveInt", 1, "1", 0),
    "constr": ("", "pydantic.constr(to_upper=True, max_length=2)", "ab", "'AB'", "abc"),
    "conlist": ("Few = pydantic.conlist(int, min_length=1)", "Few", [1], "[1]", []),
    "look-ahead": ("", r"Annotated[str, Field(pattern=r'^(?=.*\d)\w+$')]", "a1", "'a1'", "a"),
    "compiled pattern": ("P = re.compile('^a$')", "Annotated[str, Field(pattern=P)]", "a", "'a'", "b"),
    "decimal bound": ("", "Annotated[Decimal, Field(ge=Decimal('0.01'))]", "0.01", "Decimal('0.01')", 0),
    "validator": ("def up(s): return s.upper()", "Annotated[str, AfterValidator(up)]", "a", "'A'", 1),
    "built-in validator": ("", "Annotated[str, AfterValidator(str.strip)]", " a", "'a'", 1),
    "named lambda": ("Next = Annotated[int, AfterValidator(lambda n: n + 1)]", "list[Next]", [1], "[2]", ["a"]),
    "plain metadata": ("class Unit:\n def __init__(self, n): ...", "Annotated[int, Unit('kg'), 3]", 1, "1", "a"),
}  # fmt: skip
NEW_CASES = {
    "type statement": ("type J = int | list[J]", "J", [[1]], "[[1]]", ["a"]),
    "generic statement": ("type Two[T] = tuple[T, T]", "Two[int]", [1, 2], "(1, 2)", [1, "a"]),
    "generic class": (
        "@dataclass\nclass A[T: int]:\n it: T\n@dataclass\nclass B[T](A[int]):\n rest: list[T]",
        *("B[date]", {"it": 1, "rest": ["2031-04-05"]}, f"B(it=1, rest=[{DAY}])", {"it": 1, "rest": [[]]}),
    ),
    "statement with a lambda": ("type N = Annotated[int, AfterValidator(lambda n: -n)]", "N", 1, "-1", "a"),
}  # fmt: skip
# The schema cannot say these, so only the decoder refuses the bad value.
BEYOND_SCHEMA = {
    "date bound": ("", "Annotated[date, at.Ge(date(2031, 4, 5))]", "2031-04-05", DAY, "2031-04-04"),
    "duration bound": ("", "Annotated[timedelta, at.Le(timedelta(hours=1))]", "PT0S", "datetime.timedelta(0)", "PT2H"),
    "strict": ("", "pydantic.StrictInt", 1, "1", 1.0),
    "predicate": ("def even(n): return n % 2 == 0", "Annotated[int, at.Predicate(even)]", 2, "2", 1),
    "post init": (
        "@dataclass\nclass A:\n n: int\n def __post_init__(self):\n  if self.n: raise ValueError('no')",
        *("A", {"n": 0}, "A(n=0)", {"n": 1}),
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", [*CASES, *BEYOND_SCHEMA, *(pytest.param(name, marks=NEW) for name in NEW_CASES)]
)
def test_a_type_is_decoded_and_described(compiled, name):
    definitions, annotation, good, expected, bad = (CASES | NEW_CASES | BEYOND_SCHEMA)[name]
    built = compiled(f"{textwrap.dedent(definitions)}\n@use\ndef act(x: {annotation}): return x")
    assert repr(built.call({"x": good})) == expected
    assert built.call({"x": bad}) is Invalid
    assert built.schema_accepts({"x": good})
    assert built.schema_accepts({"x": bad}) == (name in BEYOND_SCHEMA)


@pytest.mark.parametrize(
    ("parameters", "arguments", "expected"),
    [
        ("a: int = Field(3, alias='b')", {"b": 1}, [1]),
        ("a: Annotated[int, Field(default=3)]", {}, [3]),
        ("a: Annotated[list[int], Field(default_factory=list)]", {}, [[]]),
        ("a: int = Field(default_factory=lambda: 4), /, b: int = 0", {"b": 1}, [4, 1]),
        ("a: int = Field(..., gt=0)", {}, Invalid),
        ("a: tuple[int, int] = (1, 2)", {}, [(1, 2)]),
        ("a: int, *rest: int, b: int = 2, **more: int", {"a": 1}, [1, 2, (), {}]),
        ("a: int = None", {"a": None}, [None]),
        ("a", {"a": [1]}, [[1]]),
    ],
)
def test_kinds_of_parameter(compiled, parameters, arguments, expected):
    built = compiled(f"@use\ndef act({parameters}): return list(locals().values())")
    assert built.call(arguments) == expected
    assert built.schema_accepts(arguments) == (expected is not Invalid)


def test_a_wrapper_that_hides_its_function_gets_no_defaults_from_the_manifest(compiled):
    built = compiled("""
        def hide(function):
            return lambda **given: function(**given)
        @hide
        @use
        def act(pair: tuple[int, int] = (1, 2)): return pair
    """)
    assert built.call({}) == (1, 2)


def test_the_deepest_type_allowed_is_decoded(compiled):
    chain = [f"@dataclass\nclass C{n}:\n x: C{n - 1}\n" for n in range(1, MAX_DEPTH + 1)]
    built = compiled(
        f"@dataclass\nclass C0: ...\n{''.join(chain)}@use\ndef act(x: C{MAX_DEPTH}): return 1"
    )
    value = {}
    for _ in range(MAX_DEPTH + 1):
        value = {"x": value}
    assert built.call(value) == 1 and "class C0" in built.text


def test_a_number_in_an_enum_is_shown_with_its_name(compiled):
    built = compiled("class Rank(Enum):\n LOW = auto()\n@use\ndef act(rank: Rank): ...")
    assert "1 # LOW" in built.text


@pytest.mark.parametrize(
    ("annotation", "shown"),
    [
        ("list[Engine]", "-> list[Engine]"),
        ("'missing.Frame'", "-> Frame"),
        ("make('tok-1')", "-> object"),
        ("Annotated[int, make('tok-1')]", "-> int"),
        ("'not a type tok-1'", "-> object"),
        ("Awaitable[int]", "-> int"),
        ("Iterator[int]", "-> list[int]"),
        ("Holder", "engine: Engine"),
        ("Endless[int]", "-> Endless"),
        ("Loop", "-> Loop"),
        ("Made", "-> Made"),
    ],
)
def test_a_return_type_never_fails_or_leaks(compiled, annotation, shown):
    built = compiled(f'''
        class Engine:
            """tok-1"""
            key: str = "tok-1"
        @dataclass
        class Holder:
            engine: Engine
        T = TypeVar("T")
        @dataclass
        class Endless(Generic[T]):
            more: "Endless[list[T]]"
        Loop = "Loop | int"
        Made = make("tok-1")  # tok-1
        @use
        def act() -> {annotation}: ...
    ''')
    assert shown in built.text and "tok-1" not in built.text

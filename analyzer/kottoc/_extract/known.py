"""The types of the standard library and pydantic, by canonical name."""

from typing import Literal

from kotto._manifest import nodes
from kotto._manifest.nodes import ANY, STR, Refined, Scalar, Type
from kotto._manifest.scalars import SCALARS

INT, FLOAT = Scalar("int"), Scalar("float")

_SIGNS = {"Positive": "gt", "NonNegative": "ge", "Negative": "lt", "NonPositive": "le"}

PLAIN: dict[str, Type] = {
    **{f"{known.module}.{name}": Scalar(name) for name, known in SCALARS.items()},
    **dict.fromkeys(("builtins.object", "pydantic.JsonValue", "typing.Hashable"), ANY),
    **dict.fromkeys(("typing.LiteralString", "typing.Text", "typing.AnyStr"), STR),
    "types.NoneType": nodes.NONE,
    "os.PathLike": Scalar("Path"),
    "pydantic.FiniteFloat": Refined(FLOAT, (("allow_inf_nan", False),)),
    **{
        f"pydantic.{sign}{number.name.title()}": Refined(number, ((bound, 0),))
        for sign, bound in _SIGNS.items()
        for number in (INT, FLOAT)
    },
    **{
        f"pydantic.Strict{name.title()}": Refined(Scalar(name), (("strict", True),))
        for name in ("int", "float", "str", "bool", "bytes")
    },
}

ARRAYS: dict[str, Literal["list", "set", "frozenset", "deque"]] = {
    "builtins.list": "list",
    "typing.List": "list",
    "typing.Sequence": "list",
    "typing.MutableSequence": "list",
    "typing.Collection": "list",
    "typing.Iterable": "list",
    "builtins.set": "set",
    "typing.Set": "set",
    "typing.MutableSet": "set",
    "builtins.frozenset": "frozenset",
    "typing.FrozenSet": "frozenset",
    "typing.AbstractSet": "frozenset",
    "collections.deque": "deque",
    "typing.Deque": "deque",
}

MAPS: dict[str, Literal["dict", "OrderedDict", "defaultdict", "Counter"]] = {
    "builtins.dict": "dict",
    "typing.Dict": "dict",
    "typing.Mapping": "dict",
    "typing.MutableMapping": "dict",
    "collections.OrderedDict": "OrderedDict",
    "typing.OrderedDict": "OrderedDict",
    "collections.defaultdict": "defaultdict",
    "typing.DefaultDict": "defaultdict",
    "collections.Counter": "Counter",
    "typing.Counter": "Counter",
}

ITERATORS = ("typing.Iterator", "typing.Generator")
TUPLES = ("builtins.tuple", "typing.Tuple")

# These say something about a field, and nothing about its values.
QUALIFIERS = (
    *("typing.Required", "typing.NotRequired", "typing.ReadOnly", "typing.Final"),
    *("typing.ClassVar", "dataclasses.InitVar", "kotto.Use", "pydantic.SerializeAsAny"),
)

# `conint(gt=0)` and its kin. None stands for a container, whose item is the first argument.
CONSTRAINED: dict[str, Type | None] = {
    **{
        f"pydantic.con{n.lower()}": Scalar(n)
        for n in ("int", "float", "str", "bytes", "date", "Decimal")
    },
    **dict.fromkeys(("pydantic.conlist", "pydantic.conset", "pydantic.confrozenset")),
}

ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum", "enum.Flag", "enum.IntFlag", "enum.ReprEnum")

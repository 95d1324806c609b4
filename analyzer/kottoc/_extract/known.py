"""The types of the standard library and pydantic, by canonical name."""

from http import HTTPStatus
from typing import Literal

from kotto._manifest import nodes
from kotto._manifest.nodes import ANY, STR, Refined, Scalar, Type
from kotto._manifest.scalars import SCALARS

INT, FLOAT = Scalar("int"), Scalar("float")

_SIGNS = {"Positive": "gt", "NonNegative": "ge", "Negative": "lt", "NonPositive": "le"}
_HTTP_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE")

PLAIN: dict[str, Type] = {
    **{f"{known.module}.{name}": Scalar(name) for name, known in SCALARS.items()},
    **dict.fromkeys(("builtins.object", "pydantic.JsonValue", "typing.Hashable"), ANY),
    **dict.fromkeys(("typing.LiteralString", "typing.Text", "typing.AnyStr"), STR),
    "types.NoneType": nodes.NONE,
    **dict.fromkeys(("os.PathLike", "pathlib.PosixPath", "pathlib.WindowsPath"), Scalar("Path")),
    "http.HTTPMethod": nodes.Choice(_HTTP_METHODS, nodes.ImportPath("http", "HTTPMethod")),
    "http.HTTPStatus": nodes.Choice(
        tuple(map(int, HTTPStatus)), nodes.ImportPath("http", "HTTPStatus")
    ),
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

# How to show the types that only pydantic can enforce. None stands for the type's own argument.
LEFT_TO_PYDANTIC: dict[str, Type | None] = {
    **dict.fromkeys(("pydantic.RootModel", "pydantic.SkipValidation", "pydantic.OnErrorOmit")),
    **dict.fromkeys(("pydantic.Secret", "pydantic.InstanceOf")),
    **dict.fromkeys(
        f"annotated_types.{name}"
        for name in ("LowerCase", "UpperCase", "IsDigit", "IsAscii", "IsFinite")
    ),
    **dict.fromkeys(("fractions.Fraction", "pathlib.PureWindowsPath"), STR),
    **dict.fromkeys(("ipaddress.IPv4Interface", "ipaddress.IPv6Interface"), STR),
    "pydantic_core.Url": Scalar("AnyUrl"),
    **{f"pydantic.UUID{version}": Scalar("UUID") for version in (1, 3, 5, 6, 7, 8)},
    **{
        f"pydantic.{name}": Scalar("AnyUrl")
        for name in (
            *("AnyWebsocketUrl", "WebsocketUrl", "FtpUrl", "PostgresDsn", "MySQLDsn", "MariaDBDsn"),
            *("RedisDsn", "MongoDsn", "KafkaDsn", "AmqpDsn", "NatsDsn", "ClickHouseDsn"),
            *("CockroachDsn", "SnowflakeDsn"),
        )
    },
    **{
        f"pydantic.{name}": STR
        for name in (
            *("Json", "ByteSize", "NameEmail", "NewPath", "SecretBytes", "Base64Str"),
            *("IPvAnyNetwork", "IPvAnyInterface", "PaymentCardNumber"),
            *("Base64UrlStr", "Base64UrlBytes"),
        )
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

# `conint(gt=0)` and the like. None stands for a container, whose item is the first argument.
CONSTRAINED: dict[str, Type | None] = {
    **{
        f"pydantic.con{n.lower()}": Scalar(n)
        for n in ("int", "float", "str", "bytes", "date", "Decimal")
    },
    **dict.fromkeys(("pydantic.conlist", "pydantic.conset", "pydantic.confrozenset")),
}

ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum", "enum.Flag", "enum.IntFlag", "enum.ReprEnum")

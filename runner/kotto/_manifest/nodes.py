"""Type nodes: the one description of a type that stubs, schemas and decoders are all made from.

Every JSON value held here is a scalar or JSON text, so that nodes are hashable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Constant: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class ImportPath:
    """Where an object is found at run time."""

    module: str
    """Empty for the manifest's own module; with leading dots, relative to that module's package."""
    name: str
    """Attribute names joined by dots."""


@dataclass(frozen=True)
class Scalar:
    name: str
    """A key of `scalars.SCALARS`."""


@dataclass(frozen=True)
class Choice:
    """A `Literal`."""

    values: tuple[Constant, ...]
    enum: ImportPath | None = None
    """The enum whose members these values stand for, as in `Literal[Roast.DARK]`."""


@dataclass(frozen=True)
class Many:
    """A JSON array of any length."""

    item: Type
    container: Literal["list", "tuple", "set", "frozenset", "deque"] = "list"


@dataclass(frozen=True)
class Fixed:
    """A tuple with a type for each position."""

    items: tuple[Type, ...]


@dataclass(frozen=True)
class Map:
    key: Type
    value: Type
    container: Literal["dict", "OrderedDict", "defaultdict", "Counter"] = "dict"


@dataclass(frozen=True)
class OneOf:
    """A union."""

    options: tuple[Type, ...]
    tag: str | None = None
    """The `Field.name` that tells the options apart, where a discriminator is declared."""


@dataclass(frozen=True)
class Named:
    """A use of a definition."""

    key: str
    arguments: tuple[Type, ...] = ()
    """For the definition's `variables`, in order. A missing one is `Any`."""


@dataclass(frozen=True)
class Variable:
    """A type variable of the definition that holds this node."""

    name: str


@dataclass(frozen=True)
class Validator:
    mode: Literal["before", "after", "wrap", "plain", "predicate"]
    function: ImportPath


@dataclass(frozen=True)
class Refined:
    """An `Annotated` type. Bounds apply first, then validators; nest nodes for another order."""

    base: Type
    bounds: tuple[tuple[str, Constant], ...] = ()
    """Pairs of a name in `BOUNDS` and its value. A date or decimal bound is its JSON text form."""
    validators: tuple[Validator, ...] = ()
    text: str = ""
    one_of: str = ""
    """In a method's parameter: the agent's attribute that lists the allowed values."""


@dataclass(frozen=True)
class Opaque:
    """A type known only by its spelling. It may be shown as a result or state, never decoded."""

    spelling: str


@dataclass(frozen=True)
class Described(Opaque):
    """A type that a JSON Schema describes at run time. No manifest holds one."""

    schema: str
    validate: Callable[[Any], object]
    """Turns JSON data into the value, or raises `ValueError`."""


Type: TypeAlias = Scalar | Choice | Many | Fixed | Map | OneOf | Named | Variable | Refined | Opaque

ANY = Scalar("Any")
NONE = Scalar("None")
STR = Scalar("str")

ORDER_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of")
TEXT_BOUNDS = ("strip_whitespace", "to_lower", "to_upper")
BOUNDS = (
    *ORDER_BOUNDS,
    *TEXT_BOUNDS,
    *("min_length", "max_length", "pattern"),
    *("max_digits", "decimal_places", "allow_inf_nan", "strict"),
)


@dataclass(frozen=True)
class Field:
    """A field of a record, a parameter of a function, or a piece of an agent's state."""

    name: str
    """The keyword that the class or function takes."""
    type: Type
    text: str = ""
    required: bool = True
    default: str | None = None
    """The default as JSON text, where it is a literal. Any other default stays private."""
    alias: str | None = None
    positional_only: bool = False
    written: Literal["same", "retyped", "hidden"] = "same"
    """In a pydantic model's own JSON it has this type, or any, or may be missing under this key."""
    written_key: str | None = None
    """Its name in that JSON, where this differs from `key`."""

    @property
    def key(self) -> str:
        """The name that the model reads and writes."""
        return self.name if self.alias is None else self.alias


@dataclass(frozen=True)
class Record:
    """A type with named fields, carried as a JSON object."""

    key: str
    """As `module:qualified.name`, with the module written as in an `ImportPath`."""
    name: str
    form: Literal["class", "dict", "tuple", "model"]
    """How a value is made: by calling `path` with keywords (dataclasses, attrs), as a plain dict
    (TypedDict), as a NamedTuple, or by handing the JSON to pydantic (classes that validate
    themselves)."""
    path: ImportPath | None
    """None only for the form `dict`."""
    fields: tuple[Field, ...] = ()
    text: str = ""
    variables: tuple[str, ...] = ()
    open: bool = False
    """Whether keys that are not fields are accepted."""
    writes_itself: bool = False
    """Whether a serializer of its own decides on all of its JSON."""


@dataclass(frozen=True)
class Member:
    name: str
    value: Constant
    text: str = ""


@dataclass(frozen=True)
class Enumeration:
    key: str
    name: str
    path: ImportPath
    members: tuple[Member, ...]
    text: str = ""


@dataclass(frozen=True)
class Alias:
    """Another name for a type: an alias, a `NewType` or a root model."""

    key: str
    name: str
    target: Type
    text: str = ""
    variables: tuple[str, ...] = ()
    path: ImportPath | None = None
    """Set where the object validates itself: it is handed to pydantic, and `target` only shown."""
    writes_itself: bool = False


Definition: TypeAlias = Record | Enumeration | Alias


def children(node: Type | Definition) -> tuple[Type, ...]:
    """Return the types that stand directly inside a node or a definition."""
    match node:
        case Many():
            return (node.item,)
        case Fixed():
            return node.items
        case Map():
            return (node.key, node.value)
        case OneOf():
            return node.options
        case Refined():
            return (node.base,)
        case Record():
            return tuple(field.type for field in node.fields)
        case Alias():
            return (node.target,)
        case _:
            return ()


def walk(node: Type | Definition) -> Iterator[Type | Definition]:
    """Yield a node and all the types inside it. A `Named` is not followed to its definition."""
    yield node
    for child in children(node):
        yield from walk(child)

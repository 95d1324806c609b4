"""A type expression handed to `gen`, such as `list[Answer] | None`, as type nodes."""

import collections.abc
import sys
from dataclasses import dataclass, field
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from kotto._binding.json_schema import SchemaType
from kotto._binding.lookup import marked_type
from kotto._binding.manifests import Compiled
from kotto._errors import UsageError
from kotto._manifest import nodes
from kotto._manifest.nodes import Type
from kotto._manifest.scalars import SCALARS
from kotto._notebooks import discover

_ARRAYS: dict[object, Literal["list", "set", "frozenset"]] = {
    list: "list",
    set: "set",
    frozenset: "frozenset",
    collections.abc.Sequence: "list",
}


@dataclass
class Reader:
    modules: list[Compiled] = field(default_factory=list)
    """The modules whose manifests define the types read so far."""
    _schemas: list[SchemaType] = field(default_factory=list)

    def read(self, expression: Any) -> Type:
        if expression is None or expression is NoneType:
            return nodes.NONE
        if isinstance(expression, SchemaType):
            self._schemas += [] if expression in self._schemas else [expression]
            number = self._schemas.index(expression) + 1
            name = "Answer" if number == 1 else f"Answer{number}"
            return nodes.Described(name, expression._text, expression._validate)
        if scalar := _scalar(expression):
            return scalar
        if found := marked_type(expression):
            self.modules.append(found[1])
            return found[0]
        origin, arguments = get_origin(expression) or expression, get_args(expression)
        if generic := getattr(expression, "__pydantic_generic_metadata__", None):
            origin, arguments = generic["origin"] or expression, generic["args"]
        if origin is Literal:
            return self._literal(arguments)
        if origin is Annotated:
            return self._annotated(*arguments)
        if origin in (Union, UnionType):
            return nodes.OneOf(self._all(arguments))
        if origin in tuple(_ARRAYS):
            return nodes.Many(self.read(arguments[0] if arguments else Any), _ARRAYS[origin])
        if origin is tuple:
            if arguments and arguments[-1] is not ...:
                return nodes.Fixed(self._all(arguments))
            return nodes.Many(self.read(arguments[0] if arguments else Any), "tuple")
        if origin in (dict, collections.abc.Mapping):
            key, value = self._all(arguments or [str, Any])
            return nodes.Map(key, value)
        if origin is not expression and isinstance(named := self.read(origin), nodes.Named):
            return nodes.Named(named.key, self._all(arguments))
        raise _unmarked(expression)

    def _all(self, expressions: collections.abc.Iterable[Any]) -> tuple[Type, ...]:
        return tuple(map(self.read, expressions))

    def _literal(self, values: tuple[Any, ...]) -> Type:
        if all(type(value) in (str, int, bool, NoneType) for value in values):
            return nodes.Choice(values)
        kinds = {type(value) for value in values}
        if len(kinds) == 1 and isinstance(values[0], Enum):
            named = self.read(kinds.pop())
            types = self.modules[-1].manifest.definitions
            enum = types[named.key] if isinstance(named, nodes.Named) else None
            if isinstance(enum, nodes.Enumeration):
                return nodes.Choice(tuple(value.value for value in values), enum.path)
        raise _needs_a_name(f"Literal{list(values)}")

    def _annotated(self, base: Any, *metadata: Any) -> Type:
        texts, bounds, waiting = [], [], list(metadata)
        while waiting:
            item = waiting.pop(0)
            if isinstance(item, str):
                texts.append(item)
            elif hasattr(item, "metadata") and not getattr(item, "discriminator", True):
                waiting[:0] = [*filter(None, [item.description]), *item.metadata]
            else:
                found = [(name, getattr(item, name, None)) for name in nodes.BOUNDS]
                found = [(name, value) for name, value in found if value is not None]
                if not found or not all(isinstance(v, str | int | float) for _, v in found):
                    raise _needs_a_name(f"Annotated[..., {item!r}]")
                bounds += found
        return nodes.Refined(self.read(base), tuple(bounds), text=" ".join(texts))


def _scalar(expression: object) -> nodes.Scalar | None:
    name = getattr(expression, "__name__", "")
    module = sys.modules.get(SCALARS[name].module) if name in SCALARS else None
    return nodes.Scalar(name) if module and getattr(module, name) is expression else None


def _needs_a_name(spelling: str) -> UsageError:
    return UsageError(
        f"`{spelling}` must be compiled. Mark it at the top level of a module, as"
        " `Name = schema(...)`, and ask for `Name`."
    )


def _unmarked(expression: object) -> UsageError:
    if not isinstance(expression, type):
        if type(expression).__module__ in ("typing", "typing_extensions"):
            return _needs_a_name(repr(expression))
        return UsageError(
            f"A type is needed here, not a {type(expression).__name__} value."
            ' The wanted type comes first: `gen(str, "your question")`.'
        )
    name, module = expression.__qualname__, sys.modules.get(expression.__module__)
    if "<locals>" in name:
        return UsageError(
            f"`{name}` is defined inside a function. Move it to the top level of its module, and"
            " put `@schema` on it."
        )
    if any(each.names_of(expression) for each in discover() if expression.__module__ == "__main__"):
        return UsageError(
            f"`{name}` is not marked. Put `@schema` above `class {name}`, and run its cell again."
        )
    return UsageError(
        f"`{name}` is not marked. Put `@schema` above `class {expression.__name__}` in"
        f" {getattr(module, '__file__', 'a .py file')}; if that file is not yours, write"
        f" `{expression.__name__} = schema({expression.__module__}.{name})` at the top level of"
        " your own module."
    )

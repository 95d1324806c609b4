"""Linked nodes as type expressions that pydantic validates, so its rules hold by construction.

A dataclass or TypedDict is described to pydantic from the manifest: its annotations are not read.
"""

import collections
import importlib
import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypeAlias, Union, assert_never

import annotated_types
import pydantic
from pydantic_core import CoreSchema, core_schema

from kotto._manifest import nodes
from kotto._manifest.calling import call_with
from kotto._manifest.link import Types, choices, underlying, uses
from kotto._manifest.nodes import ImportPath, Type
from kotto._manifest.patterns import prepare_pattern
from kotto._manifest.scalars import SCALARS

Resolve: TypeAlias = Callable[[ImportPath], Any]

_CONTAINERS: dict[str, Any] = {
    "list": list,
    "set": set,
    "frozenset": frozenset,
    "deque": collections.deque,
    "dict": dict,
    "OrderedDict": collections.OrderedDict,
}
# A check of the shape must not depend on the machine, its packages or the day.
_SHAPES = {
    **dict.fromkeys(("EmailStr", "FilePath", "DirectoryPath", "ZoneInfo"), "str"),
    **dict.fromkeys(("PastDate", "FutureDate"), "date"),
    **dict.fromkeys(("PastDatetime", "FutureDatetime"), "datetime"),
}
_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "before": pydantic.BeforeValidator,
    "after": pydantic.AfterValidator,
    "wrap": pydantic.WrapValidator,
    "plain": pydantic.PlainValidator,
    "predicate": annotated_types.Predicate,
}


def _annotated(base: Any, *metadata: object) -> Any:
    return Annotated[base, *metadata] if metadata else base


def _subscript(generic: Any, *arguments: Any) -> Any:
    return generic[arguments if len(arguments) != 1 else arguments[0]]


class Expressions:
    def __init__(self, types: Types, resolve: Resolve | None) -> None:
        self._types = types
        self._resolve = resolve
        self._stand_ins: dict[str, type] = {}
        self._described: set[str] = set()

    def of(self, node: Type) -> Any:
        match node:
            case nodes.Scalar("None"):
                return type(None)
            case nodes.Scalar(name) if name in _SHAPES and not self._resolve:
                return self.of(nodes.Scalar(_SHAPES[name]))
            case nodes.Scalar(name):
                return getattr(importlib.import_module(SCALARS[name].module), name)
            case nodes.Choice(values, enum) if enum and self._resolve:
                return self._members(values, self._resolve(enum))
            case nodes.Choice(values):
                return _subscript(Literal, *values)
            case nodes.Many(item, "tuple"):
                return _subscript(tuple, self.of(item), ...)
            case nodes.Many(item, "set" | "frozenset") if not self._resolve:
                return _subscript(list, self.of(item))  # Its records come out as dicts.
            case nodes.Many(item, container):
                return _subscript(_CONTAINERS[container], self.of(item))
            case nodes.Fixed(items):
                return _subscript(tuple, *map(self.of, items))
            case nodes.Map():
                return self._mapping(node)
            case nodes.OneOf(options, tag):
                union = _subscript(Union, *map(self.of, options))
                return _annotated(union, pydantic.Field(discriminator=tag)) if tag else union
            case nodes.Refined(nodes.Refined(validators=(_, *_)) as base) if not self._resolve:
                return self.of(base)  # The bounds are on what a validator returns.
            case nodes.Refined():
                return _annotated(self.of(node.base), *self._bounds(node), *self._validators(node))
            case nodes.Named():
                return self._named(node)
            case nodes.Described():
                return _annotated(Any, pydantic.AfterValidator(node.validate))
            case nodes.Variable() | nodes.Opaque():
                return Any
            case _:
                assert_never(node)

    @staticmethod
    def _members(values: Sequence[nodes.Constant], enum: Any) -> Any:
        return _annotated(_subscript(Literal, *values), pydantic.AfterValidator(lambda v: enum(v)))

    def _mapping(self, node: nodes.Map) -> Any:
        key, value = self.of(node.key), self.of(node.value)
        # JSON keys are text, which pydantic would not match with a number among the choices.
        spelled = {json.dumps(v): v for v in choices(node.key, self._types) if type(v) is not str}
        if spelled:
            key = _annotated(key, pydantic.BeforeValidator(lambda text: spelled.get(text, text)))
        if node.container == "Counter":
            return _subscript(collections.Counter, key)
        if node.container == "defaultdict":
            factory = pydantic.Field(default_factory=self._empty(node.value))
            return _subscript(collections.defaultdict, key, _annotated(value, factory))
        return _subscript(_CONTAINERS[node.container], key, value)

    def _empty(self, node: Type) -> Any:
        """Return the factory of what a `defaultdict` gives for a key that it lacks."""
        match underlying(node, self._types):
            case nodes.Many(container=name) | nodes.Map(container=name):
                return _CONTAINERS.get(name, tuple if name == "tuple" else dict)
            case nodes.Scalar("int" | "float" | "str" | "bool") as scalar:
                return self.of(scalar)
        return type(None)

    def _bounds(self, node: nodes.Refined) -> list[object]:
        given: dict[str, Any] = dict(node.bounds)
        for name in given.keys() & nodes.ORDER_BOUNDS:
            if isinstance(given[name], str):
                base = self.of(underlying(node.base, self._types))
                given[name] = pydantic.TypeAdapter(base).validate_python(given[name])
        if "pattern" in given:
            given["pattern"] = prepare_pattern(given["pattern"])
        text = {name: given.pop(name) for name in nodes.TEXT_BOUNDS if name in given}
        return [
            *([pydantic.StringConstraints(**text)] if text else []),
            *([pydantic.Field(**given)] if given else []),
        ]

    def _validators(self, node: nodes.Refined) -> list[object]:
        if not (resolve := self._resolve):
            return []
        return [_VALIDATORS[each.mode](resolve(each.function)) for each in node.validators]

    def _named(self, node: nodes.Named) -> Any:
        definition = self._types[node.key]
        if isinstance(definition, nodes.Enumeration):
            if self._resolve:
                return self._resolve(definition.path)
            return _subscript(Literal, *(member.value for member in definition.members))
        by_itself = isinstance(definition, nodes.Alias) or definition.form == "model"
        if by_itself and definition.path and self._resolve:
            real = self._resolve(definition.path)
            return (
                _subscript(real, *map(self._argument, node.arguments)) if node.arguments else real
            )
        if isinstance(definition, nodes.Alias) and not self._holds_itself(definition):
            return self.of(definition.target)
        return self._stand_in(definition)

    def _argument(self, node: Type) -> Any:
        """Return a generic model's argument: the real class, as in the user's `Page[Item]`."""
        definition = self._types[node.key] if isinstance(node, nodes.Named) else None
        if isinstance(definition, nodes.Record) and definition.path and self._resolve:
            assert isinstance(node, nodes.Named)
            if not node.arguments:
                return self._resolve(definition.path)
        return self.of(node)

    def _holds_itself(self, alias: nodes.Alias) -> bool:
        return alias.key in uses([alias.target], self._types)

    def _stand_in(self, definition: nodes.Record | nodes.Alias) -> type:
        """Return a class that gives pydantic the definition's schema once, then references."""
        ref = f"kotto.{definition.key}"

        def describe(_cls: type, _source: Any, handler: pydantic.GetCoreSchemaHandler) -> Any:
            if ref in self._described:
                return core_schema.definition_reference_schema(ref)
            self._described.add(ref)
            if isinstance(definition, nodes.Alias):
                inner = handler.generate_schema(self.of(definition.target))
                return core_schema.no_info_after_validator_function(_same, inner, ref=ref)
            return {**self._record(definition, handler), "ref": ref}

        if ref not in self._stand_ins:
            members: dict[str, Any] = {"__get_pydantic_core_schema__": classmethod(describe)}
            self._stand_ins[ref] = type(definition.name, (), members)
        return self._stand_ins[ref]

    def _record(self, record: nodes.Record, handler: pydantic.GetCoreSchemaHandler) -> CoreSchema:
        fields = {
            field.name: core_schema.typed_dict_field(
                handler.generate_schema(self.of(field.type)),
                required=field.required,
                validation_alias=field.alias,
            )
            for field in record.fields
        }
        schema: CoreSchema = core_schema.typed_dict_schema(
            fields, cls_name=record.name, extra_behavior="allow" if record.open else "forbid"
        )
        if record.form == "tuple":
            schema = core_schema.no_info_before_validator_function(_by_name(record), schema)
        if record.form == "dict" or not (record.path and self._resolve):
            return schema
        make = self._resolve(record.path)
        return core_schema.no_info_after_validator_function(
            lambda values: call_with(make, record.fields, values), schema
        )


def _same(value: Any) -> Any:
    return value


def _by_name(record: nodes.Record) -> Callable[[Any], Any]:
    """Return a function that names an array's items, since a NamedTuple may be written as one."""
    keys = [field.key for field in record.fields]

    def named(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return {keys[at] if at < len(keys) else str(at): item for at, item in enumerate(value)}

    return named

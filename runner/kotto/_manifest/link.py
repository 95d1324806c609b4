"""Linking types: generics are filled in, and each definition gets a unique name.

Renderers and decoders read linked types only. There, a `Named.key` is the name that the model
sees, and no `Variable` is left.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import TypeAlias

from kotto._manifest.declarations import Function
from kotto._manifest.nodes import (
    ANY,
    Alias,
    Choice,
    Constant,
    Definition,
    Enumeration,
    Field,
    Fixed,
    Many,
    Map,
    Named,
    OneOf,
    Record,
    Refined,
    Scalar,
    Type,
    Variable,
    children,
)

Types: TypeAlias = Mapping[str, Definition]
_Bindings: TypeAlias = Mapping[str, Type]

# A generic that holds itself with ever longer arguments has no end; this is where it is cut.
MAX_INSTANCES = 200
MAX_ARGUMENT_SIZE = 200


class EndlessType(ValueError):
    """A generic type expands without end. Its argument is the type's name."""


class CircularAlias(ValueError):
    """An alias reaches itself with no list, dict or class between. Its argument is the key."""


class Linker:
    def __init__(self, definitions: Types) -> None:
        self._definitions = definitions
        self._names: dict[Named, str] = {}
        self._taken: set[str] = set()
        self._instances: Counter[str] = Counter()
        self._waiting: list[Named] = []
        self._tags: list[OneOf] = []
        self._linked: dict[str, Definition] = {}

    def type(self, node: Type) -> Type:
        return self._node(node, {})

    def fields(self, fields: Iterable[Field]) -> tuple[Field, ...]:
        return self._fields(fields, {})

    def function(self, function: Function) -> Function:
        parameters = self.fields(function.parameters)
        returns = function.returns and self.type(function.returns)
        return replace(function, parameters=parameters, returns=returns)

    def finish(self) -> Types:
        """Return every definition reached so far, by its name."""
        while self._waiting:
            use = self._waiting.pop(0)
            self._linked[self._names[use]] = self._definition(use)
        for use, name in self._names.items():
            if self._is_circular(name):
                raise CircularAlias(use.key)
        while self._tags:
            self._require_tag(self._tags.pop())
        return self._linked

    def _fields(self, fields: Iterable[Field], bound: _Bindings) -> tuple[Field, ...]:
        return tuple(replace(field, type=self._node(field.type, bound)) for field in fields)

    def _node(self, node: Type, bound: _Bindings) -> Type:
        match node:
            case Variable(name):
                return bound.get(name, ANY)
            case Many():
                return replace(node, item=self._node(node.item, bound))
            case Fixed(items):
                return Fixed(tuple(self._node(item, bound) for item in items))
            case Map(key, value, container):
                return Map(self._node(key, bound), self._node(value, bound), container)
            case Refined():
                return replace(node, base=self._node(node.base, bound))
            case OneOf(options, tag):
                union = OneOf(tuple(self._node(option, bound) for option in options), tag)
                if tag:
                    self._tags.append(union)
                return union
            case Named(key, arguments):
                use = Named(key, tuple(self._node(argument, bound) for argument in arguments))
                return Named(self._names.get(use) or self._assign_name(use), use.arguments)
            case _:
                return node

    def _assign_name(self, use: Named) -> str:
        name = self._definitions[use.key].name
        self._instances[use.key] += 1
        if self._instances[use.key] > MAX_INSTANCES or _size(use) > MAX_ARGUMENT_SIZE:
            raise EndlessType(name)
        stem = re.sub(r"\W", "_", "_".join([name, *map(_label, use.arguments)]))[:60]
        names = (stem if n == 1 else f"{stem}{n}" for n in count(1))
        self._names[use] = name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        self._waiting.append(use)
        return name

    def _definition(self, use: Named) -> Definition:
        definition, name = self._definitions[use.key], self._names[use]
        if isinstance(definition, Enumeration):
            return replace(definition, key=name, name=name)
        bound = dict(zip(definition.variables, use.arguments, strict=False))
        if isinstance(definition, Alias):
            target = self._node(definition.target, bound)
            return replace(definition, key=name, name=name, target=target, variables=())
        fields = self._fields(definition.fields, bound)
        return replace(definition, key=name, name=name, fields=fields, variables=())

    def _is_circular(self, name: str) -> bool:
        stack: list[Type] = [Named(name)]
        seen: set[str] = set()
        while stack:
            node = stack.pop()
            if isinstance(node, OneOf | Refined):
                stack += children(node)
            elif isinstance(node, Named) and isinstance(alias := self._linked[node.key], Alias):
                if node.key == name and seen:
                    return True
                stack += [] if node.key in seen else [alias.target]
                seen.add(node.key)
        return False

    def _require_tag(self, union: OneOf) -> None:
        """Make the tag required in each member: a union cannot be decoded without it."""
        for option in union.options:
            match underlying(option, self._linked):
                case OneOf(options):
                    self._require_tag(OneOf(options, union.tag))
                case Named(key) if isinstance(record := self._linked[key], Record):
                    fields = tuple(
                        replace(field, required=True, default=None)
                        if field.name == union.tag
                        else field
                        for field in record.fields
                    )
                    self._linked[key] = replace(record, fields=fields)


def _size(node: Type) -> int:
    return 1 + sum(map(_size, node.arguments if isinstance(node, Named) else children(node)))


def _label(node: Type) -> str:
    match node:
        case Scalar(name) | Named(name):
            return name
        case Many() | Map():
            return "_".join([node.container, *map(_label, children(node))])
        case _:
            return "_".join(map(_label, children(node))) or "value"


def underlying(node: Type, types: Types) -> Type:
    """Return what a linked type is, behind its aliases and annotations."""
    while True:
        if isinstance(node, Refined):
            node = node.base
        elif isinstance(node, Named) and isinstance(alias := types[node.key], Alias):
            node = alias.target
        else:
            return node


def uses(roots: Iterable[Type], types: Types) -> Counter[str]:
    """Count how often each definition is named, in the roots and in all that they reach."""
    counts: Counter[str] = Counter()
    stack = list(roots)[::-1]
    while stack:
        node = stack.pop()
        if isinstance(node, Named):
            counts[node.key] += 1
            if counts[node.key] == 1:
                stack += children(types[node.key])[::-1]
        else:
            stack += children(node)[::-1]
    return counts


def choices(node: Type, types: Types) -> tuple[Constant, ...]:
    """Return the values of a literal or an enum; none for any other type."""
    match underlying(node, types):
        case Choice(values):
            return values
        case Named(key) if isinstance(enum := types[key], Enumeration):
            return tuple(member.value for member in enum.members)
        case _:
            return ()

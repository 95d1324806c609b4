"""An expression in its place, and the kinds of expression that following one may give."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from kottoc._diagnostics import Place
from kottoc._source.imports import External, Symbol
from kottoc._source.scopes import Binding, Scope

Given: TypeAlias = Mapping[tuple[Scope, str], "Value"]
"""What parameters and loop variables stand for, in the call or the turn that is being read."""

Gap: TypeAlias = tuple[Place, str]
"""The place and the name of something that only a run can tell."""


class Held(ast.expr):
    """A value from elsewhere, as part of an expression that the evaluator builds."""

    held: Value


class Either(ast.expr):
    """One of several values. Only a run can tell which."""

    options: list[Value]


class Absent(ast.expr):
    """The option that a conditional statement adds nothing."""


# Never changed, but not frozen, which would triple the cost of making one.
@dataclass(eq=False, slots=True)
class Value:
    """An expression in its place. Once it is followed, `symbol` is what it names, if anything."""

    node: ast.expr
    scope: Scope
    given: Given = field(default_factory=dict)
    symbol: Symbol | None = None

    @classmethod
    def of(cls, binding: Binding, given: Given | None = None) -> Value:
        """Return a function or a class as a value that has been followed."""
        name = ast.copy_location(ast.Name(binding.name), binding.node)
        return cls(name, binding.scope, given or {}, binding)

    def part(self, node: ast.expr) -> Value:
        return node.held if isinstance(node, Held) else Value(node, self.scope, self.given)

    def naming(self, symbol: Symbol) -> Value:
        return Value(self.node, self.scope, self.given, symbol)

    def made(self, node: ast.expr) -> Value:
        """Return an expression that is not in the source, as if it stood here."""
        return Value(ast.copy_location(node, self.node), self.scope, self.given)

    def literal(self, value: Any) -> Value:
        return self.made(ast.Constant(value))

    def either(self, options: Iterable[Value]) -> Value:
        node = Either()
        node.options = list(options)
        return node.options[0] if len(node.options) == 1 else self.made(node)

    def optional(self) -> Value:
        return self.either([self, self.made(Absent())])

    def called(self) -> Value:
        """Return a call of this without arguments."""
        return self.made(ast.Call(self.held(), [], []))

    def held(self) -> Held:
        node = ast.copy_location(Held(), self.node)
        node.held = self
        return node

    def binding(self, names: Mapping[str, Value]) -> Value:
        """Return this where some names hide all others, as a comprehension's do."""
        scope = Scope(self.scope.module, None, self.scope)
        return Value(self.node, scope, {**self.given, **{(scope, n): names[n] for n in names}})

    def variable(self, name: str) -> Value | None:
        """Return what a parameter or a loop's variable was given, where this stands."""
        scope: Scope | None = self.scope
        while scope and (scope, name) not in self.given and name not in scope.by_name:
            scope = scope.parent
        return self.given.get((scope, name)) if scope else None

    @property
    def place(self) -> Place:
        return self.scope.module.place(self.node)

    @property
    def gap(self) -> Gap:
        return self.place, spelling(self.node)

    @property
    def external(self) -> str:
        return self.symbol.name if isinstance(self.symbol, External) else ""

    @property
    def function(self) -> Binding | None:
        return self.symbol if isinstance(self.symbol, Binding) and self.symbol.is_function else None

    @property
    def cls(self) -> Binding | None:
        return self.symbol if isinstance(self.symbol, Binding) and self.symbol.is_class else None

    @property
    def is_nothing(self) -> bool:
        return isinstance(self.node, Absent) or is_none(self.node)


class Unknown(Exception):
    """The value is only known at run time."""

    def __init__(self, value: Value) -> None:
        self.value = value


def is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def spelling(node: ast.expr) -> str:
    """Return only the names in an expression: its arguments are not sent, and may be private."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, name):
            return f"{spelling(value)}.{name}"
        case ast.Constant(str()):
            return "str"
        case ast.Call(function):
            return f"{spelling(function)}()"
        case ast.Subscript(value):
            return f"{spelling(value)}[...]"
        case ast.Await(value) | ast.Starred(value):
            return spelling(value)
        case Held():
            return spelling(node.held.node)
    return "..."

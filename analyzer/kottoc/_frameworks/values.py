"""Following an expression to what it stands for: through names, attributes and simple calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from kottoc._diagnostics import Fault, Place
from kottoc._evaluate.classes import lineage
from kottoc._evaluate.instances import annotated_class, assignments, is_none
from kottoc._evaluate.resolver import Resolver
from kottoc._extract import fields
from kottoc._frameworks import descriptions, table
from kottoc._source.imports import External, Symbol
from kottoc._source.scopes import Binding, Module, Scope
from kottoc._source.syntax import BLOCKS, FUNCTIONS, last_name

_MAX_STEPS = 40

Given: TypeAlias = Mapping[tuple[Scope, str], "Value"]
"""What parameters and loop variables stand for, in the call or the turn that is being read."""


@dataclass(frozen=True, eq=False)
class Value:
    """An expression in its place. Once it is followed, `symbol` is what it names, if anything."""

    node: ast.expr
    scope: Scope
    given: Given = field(default_factory=dict)
    symbol: Symbol | None = None

    def part(self, node: ast.expr) -> Value:
        return Value(node, self.scope, self.given)

    def literal(self, value: str | None) -> Value:
        return self.part(ast.copy_location(ast.Constant(value), self.node))

    @property
    def place(self) -> Place:
        return self.scope.module.place(self.node)

    @property
    def external(self) -> str:
        return self.symbol.name if isinstance(self.symbol, External) else ""

    @property
    def function(self) -> Binding | None:
        return self.symbol if isinstance(self.symbol, Binding) and self.symbol.is_function else None

    @property
    def cls(self) -> Binding | None:
        return self.symbol if isinstance(self.symbol, Binding) and self.symbol.is_class else None


class Follower:
    """No method raises: what cannot be followed further comes back as it is."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._depth = self._steps = 0
        self._statements: dict[Scope, list[ast.stmt]] = {}

    def follow(self, value: Value) -> Value:
        self._steps = self._steps + 1 if self._depth else 0
        if value.symbol or self._depth > _MAX_STEPS or self._steps > _MAX_STEPS**2:
            return value
        self._depth += 1
        try:
            return self._step(value) or value
        except (Fault, RecursionError):
            return value
        finally:
            self._depth -= 1

    def _step(self, value: Value) -> Value | None:
        match value.node:
            case ast.Name(name):
                return self._named(name, value)
            case ast.Attribute(owner, name):
                return self.attribute(self.follow(value.part(owner)), name, value)
            case ast.Await(inner) | ast.NamedExpr(value=inner):
                return self.follow(value.part(inner))
            case ast.IfExp(_, body, orelse) if mark := next(filter(is_mark, (body, orelse)), None):
                return self.follow(value.part(mark))
            case ast.Subscript(head, index):
                return self._item(self.follow(value.part(head)), self.follow(value.part(index)))
            case ast.Call(ast.Name("getattr"), [owner, attribute, *_]):
                if isinstance(key := self.follow(value.part(attribute)).node, ast.Constant):
                    if key.value in table.REGISTRARS:
                        method = ast.Attribute(owner, str(key.value))
                        return self.follow(value.part(ast.copy_location(method, value.node)))
                    return self.attribute(self.follow(value.part(owner)), str(key.value), value)
            case ast.Call(function, arguments):
                callee = self.follow(value.part(function))
                if callee.external == "typing.cast" and arguments:
                    return self.follow(value.part(arguments[-1]))
                # A server's own `tool` method is taken to do what the framework's does.
                if callee.function and not is_server_method(callee.function):
                    result = self.result(callee, self.bind(callee, value))
                    return result and self.follow(result)
        return None

    def _named(self, name: str, value: Value) -> Value:
        scope: Scope | None = value.scope
        while scope and (scope, name) not in value.given and name not in scope.by_name:
            scope = scope.parent
        given = value.given.get((scope, name)) if scope else None
        if given and scope and not any(each.value for each in scope.by_name.get(name, ())):
            return self.follow(given)
        symbol = self.resolver.resolve(value.node, value.scope, as_value=True)
        if given and not (isinstance(symbol, Binding) and symbol.value):
            return self.follow(given)
        return self._held(symbol, value)

    def _held(self, symbol: Symbol, value: Value) -> Value:
        if isinstance(symbol, Binding) and symbol.value and not _is_unset(symbol):
            return self.follow(Value(symbol.value, symbol.scope, value.given))
        return replace(value, symbol=symbol)

    def _item(self, owner: Value, index: Value) -> Value | None:
        match owner.node, index.node:
            case _ if owner.cls or (owner.external and not owner.external.startswith("typing.")):
                return owner  # `Agent[Deps, str]`
            case ast.Dict(keys, values), ast.Constant(wanted):
                for key, item in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and key.value == wanted:
                        return self.follow(owner.part(item))
        return None

    def attribute(self, owner: Value, name: str, at: Value) -> Value | None:
        """Return an attribute of something that has been followed."""
        if (defined := owner.function or owner.cls) and name in ("__name__", "__doc__"):
            if assigned := self.assigned(defined, name):
                return self.follow(replace(assigned, given=owner.given))
            doc = descriptions.attribute(defined.docstring) or None
            return at.literal(defined.name if name == "__name__" else doc)
        if isinstance(owner.symbol, External | Module):
            found = self.resolver.member(owner.symbol, name)
            return self._held(found, at) if found else None
        kind = owner if owner.cls else self.class_of(owner)
        if not (kind and kind.cls):
            return None
        for cls in lineage(kind.cls, self.resolver).classes:
            if not owner.cls and (stored := self._stored(cls, name, owner)):
                return self.follow(stored)
            if name in cls.body.by_name:
                return self._held(cls.body.by_name[name][-1], at)
        return None

    def _stored(self, cls: Binding, name: str, instance: Value) -> Value | None:
        """Return the `x` of the first `self.name = x` that is not None."""
        for method in (each for each in cls.body.bindings if each.is_function):
            for stored in self._assignments(method.body, "self", name):
                if method.name == "__init__" and isinstance(instance.node, ast.Call):
                    given = self.bind(replace(instance, symbol=method), instance)
                    return replace(stored, given=given)
                return stored
        return None

    def assigned(self, defined: Binding, name: str) -> Value | None:
        """Return the `x` of `function.name = x`, written beside the function."""
        return next(self._assignments(defined.scope, defined.name, name), None)

    def _assignments(self, scope: Scope, owner: str, name: str) -> Iterator[Value]:
        written = (each.value for each in assignments(scope, owner, name))
        return (Value(each, scope) for each in written if each and not is_none(each))

    def statements(self, scope: Scope) -> list[ast.stmt]:
        """Return those of a scope in order, without what is inside its functions and classes."""
        if scope not in self._statements:
            found = self._statements[scope] = []
            stack = list(getattr(scope.node, "body", ()))[::-1]
            while stack:
                found.append(node := stack.pop())
                if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                    stack += [each for b in BLOCKS for each in getattr(node, b, ())][::-1]
        return self._statements[scope]

    def class_of(self, value: Value) -> Value | None:
        """Return the class of a followed value, where a constructor or an annotation says it."""
        symbol = value.symbol
        if isinstance(value.node, ast.Call) and not symbol:
            callee = self.follow(value.part(value.node.func))
            if not callee.function:
                return callee if callee.cls or callee.external else None
            return self.annotated(vars(callee.function.node)["returns"], callee.function.scope)
        if not isinstance(symbol, Binding):
            return None
        if symbol.is_function and "property" in map(last_name, symbol.decorators):
            return self.annotated(vars(symbol.node)["returns"], symbol.scope)
        if isinstance(symbol.node, ast.arg) and (method := symbol.scope.owner):
            if symbol.name in ("self", "cls") and (cls := method.scope.owner) and cls.is_class:
                return replace(value, symbol=cls)
            return self.annotated(symbol.node.annotation, method.scope)
        return self.annotated(symbol.annotation, symbol.scope)

    def annotated(self, node: ast.expr | None, scope: Scope) -> Value | None:
        """Return the class that an annotation names, optional or not."""
        with suppress(Fault):
            found = self.follow(Value(annotated_class(node, scope), scope)) if node else None
            return found if found and (found.cls or found.external) else None
        return None

    def bind(self, callee: Value, call: Value) -> Given:
        """Return what the parameters of a project's function stand for in a call of it."""
        function = callee.function
        assert function and isinstance(function.node, FUNCTIONS)
        assert isinstance(call.node, ast.Call)
        declared = fields.parameters(function.node)[is_method(function) :]
        found = {p.arg: Value(default, function.scope) for p, default, _ in declared if default}
        by_position = (function.node.args.posonlyargs + function.node.args.args)[
            is_method(function) :
        ]
        found |= {p.arg: call.part(a) for p, a in zip(by_position, call.node.args, strict=False)}
        names = {p.arg for p, _, _ in declared}
        found |= {k.arg: call.part(k.value) for k in call.node.keywords if k.arg in names and k.arg}
        if rest := function.node.args.vararg:
            more = ast.Tuple(call.node.args[len(by_position) :])
            found[rest.arg] = call.part(ast.copy_location(more, call.node))
        if rest := function.node.args.kwarg:
            others = [each for each in call.node.keywords if each.arg not in names]
            keys: list[ast.expr | None] = [ast.Constant(k.arg) if k.arg else None for k in others]
            table = ast.Dict(keys, [each.value for each in others])
            found[rest.arg] = call.part(ast.copy_location(table, call.node))
        return {**callee.given, **{(function.body, name): each for name, each in found.items()}}

    def result(self, callee: Value, given: Given) -> Value | None:
        """Return what a function returns, if it names one thing, a closure or a decorator."""
        function = callee.function
        assert function
        returns = (n for n in self.statements(function.body) if isinstance(n, ast.Return))
        results = [node.value for node in returns if node.value and not is_none(node.value)]
        inner = [
            node
            for node in results
            if any(b.is_function for b in function.body.by_name.get(getattr(node, "id", ""), ()))
        ]
        inner += filter(is_mark, results)
        if inner or len(results) == 1:
            return Value((inner or results)[-1], function.body, given)
        return None


def is_method(function: Binding) -> bool:
    """Return whether Python passes the first argument itself."""
    in_class = isinstance(function.scope.node, ast.ClassDef)
    return in_class and "staticmethod" not in map(last_name, function.decorators)


def is_mark(node: ast.expr) -> bool:
    """Return whether an expression looks like `server.tool`, `server.tool(...)` or `tool(...)`."""
    head = node.func if isinstance(node, ast.Call) else node
    is_plain = isinstance(head, ast.Attribute) or (isinstance(head, ast.Name) and head is not node)
    return is_plain and last_name(head) in table.DECORATORS


def is_server_method(function: Binding) -> bool:
    return is_method(function) and function.name in table.METHODS


def _is_unset(binding: Binding) -> bool:
    """Return whether it is like `server: FastMCP | None = None`, where only the type tells."""
    return binding.annotation is not None and is_none(binding.value)
